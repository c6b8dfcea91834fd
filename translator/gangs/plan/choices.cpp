#include "translator/gangs/plan/choices.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

#include "translator/gangs/plan/speculation.h"
#include "translator/gangs/plan/width.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

constexpr size_t kMostSplits = 64;
constexpr size_t kLongestWay = 32;  // from a choice to its load, in instructions

// Null unless it is a select, or a phi that ends a plain if.
Value* conditionOf(Instruction& choice) {
  if (auto* select = dyn_cast<SelectInst>(&choice)) return select->getCondition();
  BasicBlock* taken = nullptr;
  BasicBlock* other = nullptr;
  BranchInst* branch =
      isa<PHINode>(choice) ? GetIfCondition(choice.getParent(), taken, other) : nullptr;
  return branch != nullptr ? branch->getCondition() : nullptr;
}

struct Chosen {
  LoadInst* load;
  Instruction* choice;
  SmallVector<const Value*, 4> terms;  // that are added to it on the way to the address
};

// Follows sums and multiples back to a choice by data.
bool findChoice(Value* link, Chosen& chosen, unsigned depth = 0) {
  constexpr unsigned kDeepest = 6;
  auto* next = dyn_cast<Instruction>(link);
  if (next == nullptr || next->getParent() != chosen.load->getParent() || depth > kDeepest)
    return false;
  if (const Value* condition = conditionOf(*next)) {
    chosen.choice = next;
    return dependsOnData(condition);
  }
  const bool scales = is_contained({Instruction::Shl, Instruction::Mul}, next->getOpcode()) &&
                      isa<Constant>(next->getOperand(1));
  if (scales || isa<CastInst>(next)) return findChoice(next->getOperand(0), chosen, depth + 1);
  if (next->getOpcode() != Instruction::Add) return false;
  for (const unsigned side : {0, 1}) {
    if (!findChoice(next->getOperand(side), chosen, depth + 1)) continue;
    chosen.terms.push_back(next->getOperand(1 - side));
    return true;
  }
  return false;
}

// One of two addresses that all lanes share has a cheaper form.
bool pays(const Chosen& chosen, const ShapeAnalysis& shapes) {
  auto parts = chosen.terms;
  append_range(parts,
               drop_begin(chosen.choice->operands(), isa<SelectInst>(chosen.choice) ? 1 : 0));
  return shapes[chosen.load->getPointerOperand()].varying() &&
         none_of(parts, [&](const Value* part) { return shapes[part].varying(); }) &&
         !all_of(parts, [&](const Value* part) { return shapes[part].uniform(); });
}

// Whether both sides may run the code between the choice and the load.
bool hasClearWay(const Chosen& chosen) {
  if (chosen.choice->getParent() != chosen.load->getParent()) return false;
  size_t length = 0;
  for (const Instruction* one = chosen.choice; one != chosen.load; one = one->getNextNode()) {
    const auto* call = dyn_cast<CallInst>(one);
    const bool is_bound = one->mayHaveSideEffects() || (call != nullptr && call->isConvergent());
    if (++length > kLongestWay || (is_bound && !isCheck(one))) return false;
  }
  return true;
}

// The select itself stays, for its other users.
void branchAt(SelectInst& select, std::array<ValueToValueMapTy, 2>& copies,
              std::array<Instruction*, 2>& ends) {
  SplitBlockAndInsertIfThenElse(select.getCondition(), &select, &ends[0], &ends[1]);
  copies[0][&select] = select.getTrueValue();
  copies[1][&select] = select.getFalseValue();
}

void findSides(BasicBlock& join, std::array<ValueToValueMapTy, 2>& copies,
               std::array<Instruction*, 2>& ends) {
  for (const auto [side, from] : enumerate(to_vector(predecessors(&join)))) {
    BasicBlock* own = from->getSingleSuccessor() != nullptr ? from : SplitEdge(from, &join);
    ends[side] = own->getTerminator();
    for (PHINode& phi : join.phis()) copies[side][&phi] = phi.getIncomingValueForBlock(own);
  }
}

void split(const Chosen& chosen) {
  std::array<ValueToValueMapTy, 2> copies;
  std::array<Instruction*, 2> ends{};
  auto* select = dyn_cast<SelectInst>(chosen.choice);
  select != nullptr ? branchAt(*select, copies, ends)
                    : findSides(*chosen.load->getParent(), copies, ends);
  BasicBlock& join = *chosen.load->getParent();
  SmallVector<Instruction*> way;
  for (Instruction& one :
       make_range(join.getFirstNonPHIIt(), std::next(chosen.load->getIterator()))) {
    if (&one != select) way.push_back(&one);
  }
  PHINode* loaded = PHINode::Create(chosen.load->getType(), 2, "", join.begin());
  for (const auto [map, end] : zip(copies, ends)) {
    for (Instruction* one : way) {
      Instruction* copy = one->clone();
      copy->insertBefore(end->getIterator());
      RemapInstruction(copy, map, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals);
      map[one] = copy;
    }
    loaded->addIncoming(map[chosen.load], end->getParent());
  }
  chosen.load->replaceAllUsesWith(loaded);
  for (Instruction* one : way) {
    if (one == chosen.load || isCheck(one)) one->eraseFromParent();
  }
}

}  // namespace

bool splitChosenLoads(Function& kernel, const Layout& layout) {
  std::vector<Chosen> found;
  for (Instruction& instruction : instructions(kernel)) {
    Chosen chosen{dyn_cast<LoadInst>(&instruction)};
    if (chosen.load != nullptr && chosen.load->isSimple() &&
        chosen.load->getPointerAddressSpace() == ir::kHostSpace &&
        findChoice(chosen.load->getPointerOperand(), chosen) && hasClearWay(chosen)) {
      found.push_back(std::move(chosen));
    }
  }
  if (found.empty()) return false;
  {
    const LikelyShapes known(kernel, layout);
    std::erase_if(found, [&](const Chosen& chosen) { return !pays(chosen, known.shapes); });
  }
  if (found.empty() || found.size() > kMostSplits) return false;
  for (const Chosen& chosen : found) {
    if (hasClearWay(chosen)) split(chosen);
  }
  return true;
}

}  // namespace heddle::gangs
