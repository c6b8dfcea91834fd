#include "translator/gangs/plan/flatten.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "translator/gangs/plan/speculation.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

constexpr size_t kLongestArm = 8;  // in instructions

bool isCheap(const Instruction& one) {
  return isa<BinaryOperator, UnaryOperator, CmpInst, CastInst, SelectInst, MinMaxIntrinsic>(one) &&
         !one.isIntDivRem() && one.getOpcode() != Instruction::FDiv &&
         isSafeToSpeculativelyExecute(&one);
}

// A comparison of thread ids mostly has one outcome in a gang, and so has one with a constant,
// which tends to look for special values.
bool comparesData(const Value* condition, const ShapeAnalysis& shapes) {
  const auto* test = dyn_cast<CmpInst>(condition);
  return test != nullptr && none_of(test->operands(), IsaPred<Constant>) &&
         any_of(test->operands(), [&](const Value* side) { return shapes[side].varying(); });
}

bool isArm(const BasicBlock& block) {
  return block.getSinglePredecessor() != nullptr && block.getSingleSuccessor() != nullptr &&
         hasNItemsOrLess(drop_end(block), kLongestArm) && all_of(drop_end(block), isCheap);
}

void flatten(BranchInst& branch) {
  BasicBlock* head = branch.getParent();
  // For each outcome, the last block before the two ways meet.
  std::array<BasicBlock*, 2> lasts{};
  std::array<BasicBlock*, 2> joins{};
  for (const unsigned way : {0U, 1U}) {
    BasicBlock* next = branch.getSuccessor(way);
    lasts[way] = isArm(*next) ? next : head;
    joins[way] = lasts[way] == next ? next->getSingleSuccessor() : next;
  }
  BasicBlock* join = joins[0];
  if (join != joins[1] || lasts[0] == lasts[1]) return;
  SmallVector<BasicBlock*, 2> arms(lasts.begin(), lasts.end());
  erase(arms, head);
  for (BasicBlock* arm : arms)
    head->splice(branch.getIterator(), arm, arm->begin(), arm->getTerminator()->getIterator());
  IRBuilder<> builder(&branch);
  for (PHINode& phi : join->phis()) {
    Value* chosen =
        builder.CreateSelect(branch.getCondition(), phi.getIncomingValueForBlock(lasts[0]),
                             phi.getIncomingValueForBlock(lasts[1]));
    for (const BasicBlock* last : lasts) phi.removeIncomingValue(last, /*DeletePHIIfEmpty=*/false);
    phi.addIncoming(chosen, head);
  }
  builder.CreateBr(join);
  branch.eraseFromParent();
  for (BasicBlock* arm : arms) arm->eraseFromParent();
  MergeBlockIntoPredecessor(join);
}

}  // namespace

void flattenBranches(Function& kernel, const Layout& layout) {
  const auto has_arm = [](const BasicBlock& block) {
    return any_of(successors(&block), [](const BasicBlock* next) { return isArm(*next); });
  };
  if (none_of(kernel, has_arm)) return;
  SmallVector<BranchInst*> found;  // the inner ones first
  {
    const LikelyShapes known(kernel, layout);
    for (BasicBlock* block : reverse(known.flow.order())) {
      auto* branch = dyn_cast<BranchInst>(block->getTerminator());
      if (branch != nullptr && known.shapes.diverges(block) &&
          comparesData(branch->getCondition(), known.shapes))
        found.push_back(branch);
    }
  }
  for (BranchInst* branch : found) flatten(*branch);
}

}  // namespace heddle::gangs
