// Finds a kernel's selectors (translator/selectors.h), by what one launch's arguments cut off.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <map>
#include <set>

#include "translator/analysis/expressions.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;

// A selection must leave at most one of so many parts of the kernel, and each selector spare one.
constexpr size_t kSharesLeft = 3;
constexpr size_t kSharesSpared = 50;
constexpr size_t kMostSelections = 32;

class Survey {
 public:
  Survey(Function& kernel, const KernelTraits& traits, const std::byte* parameters)
      : kernel_(kernel), traits_(traits), parameters_(parameters) {
    const DominatorTree dominators(kernel);
    for (const DomTreeNode* node : post_order(dominators.getRootNode())) {
      size_t size = node->getBlock()->size();
      for (const DomTreeNode* child : *node) size += dominated_[child->getBlock()];
      dominated_[node->getBlock()] = size;
    }
  }

  struct Cut {
    size_t left = 0;                     // instructions
    std::map<SizeField, size_t> spared;  // by the branches on each field
  };

  // What remains if these fields are known.
  Cut cut(function_ref<bool(SizeField)> is_known) {
    Cut result;
    SmallSetVector<BasicBlock*, 32> reached;
    reached.insert(&kernel_.getEntryBlock());
    for (size_t i = 0; i < reached.size(); ++i) {
      BasicBlock* block = reached[i];
      result.left += block->size();
      fields_.clear();
      BasicBlock* taken = decide(*block->getTerminator());
      if (taken == nullptr || !all_of(fields_, is_known)) {
        reached.insert_range(successors(block));
        continue;
      }
      reached.insert(taken);
      for (const BasicBlock* other : successors(block)) {
        if (other == taken || other->getUniquePredecessor() == nullptr) continue;
        for (const SizeField field : fields_) result.spared[field] += dominated_[other];
      }
    }
    return result;
  }

 private:
  // Null unless small arguments decide it. They are added to fields_.
  ConstantInt* valueOf(Value* value, unsigned depth = 0) {
    constexpr unsigned kDeepest = 6;
    auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || depth > kDeepest) return dyn_cast<ConstantInt>(value);
    const auto field = sizeReadBy(*instruction, traits_);
    if (!field)
      return analysis::foldOperands(*instruction,
                                    [&](Value* one) { return valueOf(one, depth + 1); });
    const auto size = selectorIn(parameters_, *field);
    if (!size) return nullptr;
    fields_.insert(*field);
    return ConstantInt::get(cast<IntegerType>(value->getType()), size->value);
  }

  BasicBlock* decide(Instruction& branch) {
    ConstantInt* value = branch.getNumSuccessors() > 1 ? valueOf(branch.getOperand(0)) : nullptr;
    if (value == nullptr) return nullptr;
    if (auto* table = dyn_cast<SwitchInst>(&branch))
      return table->findCaseValue(value)->getCaseSuccessor();
    return branch.getSuccessor(value->isOne() ? 0 : 1);
  }

  Function& kernel_;
  const KernelTraits& traits_;
  const std::byte* parameters_;
  DenseMap<const BasicBlock*, size_t> dominated_;  // the instructions that each block dominates
  std::set<SizeField> fields_;
};

}  // namespace

Selectors findSelectors(Function& kernel, const KernelTraits& traits, const std::byte* parameters) {
  const size_t whole = kernel.getParent()->getInstructionCount();
  Survey survey(kernel, traits, parameters);
  Selectors selectors;
  size_t count = 0;
  for (const auto [field, spared] : survey.cut([](SizeField) { return true; }).spared) {
    if (spared >= whole / kSharesSpared && count < selectors.fields.size())
      selectors.fields[count++] = field;
  }
  const size_t left =
      whole - kernel.getInstructionCount() +
      survey.cut([&](SizeField field) { return is_contained(selectors.fields, field); }).left;
  // The time to compile grows faster than the code.
  selectors.affordable = std::min(2 * whole / left, kMostSelections);
  return count != 0 && whole >= kSharesLeft * left ? selectors : Selectors{};
}

}  // namespace heddle::optimise
