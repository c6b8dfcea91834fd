// A thread of a grid-stride loop jumps by the whole grid, so each gang touches a few lines of many
// far pages. Where the grid is known and the turns share nothing but counters, a worker takes all
// its blocks through one turn before the next, and so sweeps memory in order:
//
//   for (i = id; i < n; i += threads) body(i)    =>    i = id + sweep * threads; if (i < n) body(i)
#pragma once

#include "translator/specialisation.h"

namespace llvm {
class Function;
}  // namespace llvm

namespace heddle::gangs {

// Returns the number of sweeps, or 0 if the kernel is unchanged. The block's id along z, which was
// 0, then stands for the sweep. Loops must be in LLVM's simplified form, and dead code is left.
unsigned makeSweeps(llvm::Function& kernel, const Specialisation& specialisation);

}  // namespace heddle::gangs
