// The shape in which nvcc unrolls a loop whose number of turns only the run can tell:
//
//   last = (bound - 1 - start) / step
//   repeat (last + 1) % copies times: body         the rest
//   if (last >= copies - 1)                        the junction
//     do body, body, ... while (counter < bound)   the bulk
#pragma once

#include <optional>

#include "translator/analysis/expressions.h"
#include "translator/analysis/flow.h"
#include "translator/analysis/loops.h"

namespace heddle::optimise {

// The end of a path that neither forks nor joins nor has an effect.
struct Arrival {
  llvm::BasicBlock* from;
  llvm::BasicBlock* at;

  [[nodiscard]] llvm::Value* inputOf(const llvm::PHINode& phi) const {
    return phi.getIncomingValueForBlock(from);
  }
};

// One of the two ways that a branch can go.
struct Way {
  llvm::BranchInst* branch;
  unsigned side;

  [[nodiscard]] Way other() const { return {branch, 1 - side}; }
  [[nodiscard]] Arrival follow() const;
  [[nodiscard]] std::optional<analysis::Comparison> comparison() const {
    return analysis::comparisonOn(*branch, branch->getSuccessor(side));
  }
};

struct UnrolledLoop {
  const llvm::Loop* rest;
  const llvm::Loop* bulk;
  Way past_rest;
  Way past_bulk;
  Way rest_again;  // their back edges
  Way bulk_again;
};

// The loops must be in LLVM's simplified form. Nothing is known yet of their bodies and their
// tests.
std::optional<UnrolledLoop> findUnrolledLoop(const llvm::Loop& rest, const llvm::LoopInfo& loops);

// Whether each turn adds the same to a phi of the loop's header.
bool isCounter(const llvm::PHINode& phi, const llvm::Loop& loop);
// Its value after so many turns, if it is such a counter.
std::optional<analysis::Expression> counted(const llvm::PHINode& phi, const llvm::Loop& loop,
                                            const analysis::Expression& turns,
                                            analysis::Moment& moment);

}  // namespace heddle::optimise
