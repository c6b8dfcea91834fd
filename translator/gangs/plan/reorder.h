// Reorders long blocks for a CPU's few registers. A thread that keeps a tile of sums advances them
// all in turn, which suits a GPU. Here each is better finished while it is in a register:
//
//   %a1 = fma .., %a0          %a1 = fma .., %a0
//   %b1 = fma .., %b0          %a2 = fma .., %a1
//   %a2 = fma .., %a1    =>    store %a2
//   %b2 = fma .., %b1          %b1 = fma .., %b0
//   store %a2                  %b2 = fma .., %b1
//   store %b2                  store %b2
#pragma once

#include "translator/gangs/plan/options.h"

namespace heddle::gangs {

void reorder(llvm::Function& region, const GangOptions& options, unsigned registers);

}  // namespace heddle::gangs
