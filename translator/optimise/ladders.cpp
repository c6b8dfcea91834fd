// Cuts ladders down to their first rungs. A ladder is a loop that was unrolled to a generous limit
// and leaves when an argument's count is reached, as frameworks walk a tensor's axes.
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "translator/analysis/objects.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;

// Shorter ladders cost little, and a launch may well climb them to the top.
constexpr size_t kFewestRungs = 20;
constexpr size_t kFewestInstructionsOfRung = 6;

// What is computed from one 32-bit argument and constants alone.
struct Derived {
  SmallVector<Instruction*> instructions;  // each after its operands
  SmallVector<BranchInst*> branches;
};

MapVector<int64_t, Derived> deriveFromArguments(Function& kernel) {
  MapVector<int64_t, Derived> derived;
  DenseMap<const Value*, int64_t> sources;
  const auto source_of = [&](const Instruction& instruction) -> std::optional<int64_t> {
    if (isa<LoadInst>(instruction) && instruction.getType()->isIntegerTy(32))
      return analysis::parameterOffsetOf(&instruction);
    if (!isa<BinaryOperator, ICmpInst, SelectInst, MinMaxIntrinsic, BranchInst>(instruction))
      return std::nullopt;
    std::optional<int64_t> source;
    for (const Value* operand : instruction.operands()) {
      if (isa<ConstantInt, Function, BasicBlock>(operand)) continue;
      const auto own = sources.find(operand);
      if (own == sources.end() || source.value_or(own->second) != own->second) return std::nullopt;
      source = own->second;
    }
    return source;
  };
  for (BasicBlock* block : ReversePostOrderTraversal(&kernel)) {
    for (Instruction& instruction : *block) {
      const auto source = source_of(instruction);
      if (!source) continue;
      if (auto* branch = dyn_cast<BranchInst>(&instruction)) {
        derived[*source].branches.push_back(branch);
      } else {
        sources[&instruction] = *source;
        derived[*source].instructions.push_back(&instruction);
      }
    }
  }
  return derived;
}

// The successor of each block whose branch the argument decides.
DenseMap<const BasicBlock*, BasicBlock*> decide(const Derived& derived, uint32_t argument) {
  DenseMap<const Value*, Constant*> values;
  for (Instruction* instruction : derived.instructions) {
    SmallVector<Constant*, 3> operands;
    for (Value* operand : instruction->operands())
      operands.push_back(isa<Constant>(operand) ? cast<Constant>(operand) : values.lookup(operand));
    if (isa<LoadInst>(instruction)) {
      values[instruction] = ConstantInt::get(instruction->getType(), argument);
    } else if (!is_contained(operands, nullptr)) {
      values[instruction] =
          ConstantFoldInstOperands(instruction, operands, instruction->getDataLayout());
    }
  }
  DenseMap<const BasicBlock*, BasicBlock*> ways;
  for (const BranchInst* branch : derived.branches) {
    if (const auto* holds = dyn_cast_or_null<ConstantInt>(values.lookup(branch->getCondition())))
      ways[branch->getParent()] = branch->getSuccessor(holds->isOne() ? 0 : 1);
  }
  return ways;
}

using Edges = DenseSet<std::pair<const BasicBlock*, const BasicBlock*>>;

// Adds the edges that threads may take with this argument. Returns how many instructions they
// reach.
size_t walk(const Function& kernel, const Derived& derived, uint32_t argument, Edges& taken) {
  const auto ways = decide(derived, argument);
  SmallSetVector<const BasicBlock*, 32> reached;
  reached.insert(&kernel.getEntryBlock());
  size_t instructions = 0;
  for (size_t i = 0; i < reached.size(); ++i) {
    const BasicBlock* block = reached[i];
    instructions += block->size();
    for (const BasicBlock* next : successors(block)) {
      if (const BasicBlock* way = ways.lookup(block); way != nullptr && way != next) continue;
      taken.insert({block, next});
      reached.insert(next);
    }
  }
  return instructions;
}

// Each step up a ladder adds work. A choice among cases only exchanges it.
std::optional<Edges> edgesOfFirstRungs(const Function& kernel, const Derived& derived) {
  if (derived.branches.size() < kFewestRungs) return std::nullopt;
  Edges taken;
  walk(kernel, derived, 0, taken);
  size_t below = walk(kernel, derived, 1, taken);
  Edges ignored;
  for (uint32_t count = 2; count <= kFewestRungs; ++count) {
    const size_t reached = walk(kernel, derived, count, count <= kKeptRungs ? taken : ignored);
    if (reached < below + kFewestInstructionsOfRung) return std::nullopt;
    below = reached;
  }
  return taken;
}

}  // namespace

void shortenLadders(Function& kernel, KernelTraits& traits) {
  Guards& guards = traits.guards;
  for (const auto& [offset, derived] : deriveFromArguments(kernel)) {
    if (guards.ladder_count == guards.ladders.size()) break;
    if (!traits.hasParameter(offset, sizeof(uint32_t))) continue;
    const auto taken = edgesOfFirstRungs(kernel, derived);
    if (!taken) continue;
    guards.ladders[guards.ladder_count++] = static_cast<uint16_t>(offset);
    for (BranchInst* branch : derived.branches) {
      const auto takes = [&](unsigned way) {
        return taken->contains({branch->getParent(), branch->getSuccessor(way)});
      };
      if (takes(0) != takes(1))
        branch->setCondition(ConstantInt::getBool(kernel.getContext(), takes(0)));
    }
  }
  if (guards.ladder_count != 0) removeUnreachableBlocks(kernel);
}

}  // namespace heddle::optimise
