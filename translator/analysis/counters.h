// A counter is one integer in global memory that all threads of a block add to, as when they claim
// places in a list. Cores contend for it, so a block does better to add its whole sum at once.
#pragma once

#include "translator/abi.h"
#include "translator/analysis/flow.h"

namespace heddle::analysis {

// Whether it is a relaxed atomic sum, at an address that depends on the arguments and the block.
bool addsToCounter(const llvm::Instruction& instruction);

// The next block, if that joins other paths and only its phis take the sum's result: as where one
// lane adds for its warp. Threads do better to wait for each other there.
llvm::BasicBlock* joinBehind(llvm::Instruction& sum);

// Those at which it pays for the block's threads to wait for each other.
llvm::SmallVector<llvm::Instruction*> findBusyCounters(const Flow& flow, const Dim3& block);

}  // namespace heddle::analysis
