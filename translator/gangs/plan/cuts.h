// A flat index over short rows, as in a convolution's output, keeps no shape through a whole gang.
// Where loops follow, a gang that fails a test of speculation.h therefore starts again without the
// lanes from the first that failed. Those begin the next gang, so gangs start at any slot.
#pragma once

#include "translator/gangs/plan/options.h"

namespace heddle::gangs {

inline constexpr unsigned kMostPartsWithCuts = 4;

// Whether that would pay in a kernel's only region, at some width.
bool suitsCuts(llvm::Function& region, const Layout& layout, bool may_wrap);

// Sends the lanes from the gang's end on to `exit`. The first block gets a call that stands for the
// slot of that end.
void addGangEnd(llvm::Function& region, llvm::BasicBlock& exit);
bool isGangEnd(const llvm::Instruction& instruction);

}  // namespace heddle::gangs
