#include "translator/analysis/loops.h"

#include <llvm/IR/PatternMatch.h>

namespace heddle::analysis {

using namespace llvm;

SmallVector<Step, 4> stepsOf(const PHINode& phi, const Loop& loop) {
  constexpr size_t kLongestChain = 256;
  const BasicBlock* latch = loop.getLoopLatch();
  if (latch == nullptr || phi.getNumIncomingValues() != 2) return {};
  // A search of the sums, since the phi may be in either operand of each.
  SmallVector<Step, 4> steps;
  size_t budget = kLongestChain;
  const auto leads_back = [&](const auto& self, const Value* link) -> bool {
    if (link == &phi) return true;
    const auto* sum = dyn_cast<BinaryOperator>(link);
    if (sum == nullptr || !loop.contains(sum) || budget == 0) return false;
    --budget;
    const bool subtracts = sum->getOpcode() == Instruction::Sub;
    const unsigned sides = subtracts ? 1 : sum->getOpcode() == Instruction::Add ? 2 : 0;
    for (unsigned side = 0; side < sides; ++side) {
      if (!self(self, sum->getOperand(side))) continue;
      steps.push_back({sum->getOperand(1 - side), subtracts});
      return true;
    }
    return false;
  };
  leads_back(leads_back, phi.getIncomingValueForBlock(latch));
  return steps;
}

std::optional<Comparison> comparisonOn(const BranchInst& branch, const BasicBlock* successor) {
  using namespace PatternMatch;
  Value* condition = branch.getCondition();
  const bool holds =
      (branch.getSuccessor(0) == successor) != match(condition, m_Not(m_Value(condition)));
  const auto* compare = dyn_cast<ICmpInst>(condition);
  if (compare == nullptr) return std::nullopt;
  const Comparison comparison{holds ? compare->getPredicate() : compare->getInversePredicate(),
                              compare->getOperand(0), compare->getOperand(1)};
  return isa<Constant>(comparison.left) ? comparison.swapped() : comparison;
}

}  // namespace heddle::analysis
