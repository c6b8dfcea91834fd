// How a loop's counters advance, and what its branches test.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Instructions.h>

#include <optional>

namespace heddle::analysis {

// For a phi of the header of a loop in LLVM's simplified form: its first value, and its next.
inline llvm::Value* startOf(const llvm::PHINode& phi, const llvm::Loop& loop) {
  return phi.getIncomingValueForBlock(loop.getLoopPreheader());
}
inline llvm::Value* nextOf(const llvm::PHINode& phi, const llvm::Loop& loop) {
  return phi.getIncomingValueForBlock(loop.getLoopLatch());
}

// The terms by which a loop's phi advances in each iteration; none if it is not a sum of them.
struct Step {
  const llvm::Value* value;
  bool subtracted;
};
llvm::SmallVector<Step, 4> stepsOf(const llvm::PHINode& phi, const llvm::Loop& loop);

struct Comparison {
  llvm::CmpInst::Predicate predicate;
  llvm::Value* left;
  llvm::Value* right;

  [[nodiscard]] Comparison swapped() const {
    return {llvm::CmpInst::getSwappedPredicate(predicate), right, left};
  }
};
// The comparison that holds where a conditional branch goes to `successor`, with any constant
// second.
std::optional<Comparison> comparisonOn(const llvm::BranchInst& branch,
                                       const llvm::BasicBlock* successor);

}  // namespace heddle::analysis
