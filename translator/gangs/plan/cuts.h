// A flat index over short rows, as in a convolution's output, keeps no shape through a whole gang.
// Where loops follow, a gang that fails a test of speculation.h therefore starts again without the
// lanes from the first that failed. Those begin the next gang, so gangs start at any slot.
#pragma once

#include "translator/gangs/plan/options.h"

namespace heddle::gangs {

// Whether that would pay in a kernel's only region, at some width.
bool suitsCuts(llvm::Function& region, const Layout& layout, bool may_wrap);

// Lets the gangs of such a region be cut, if their options allow it. Unless its width `is_fixed`, a
// wide gang gets narrower.
void allowCuts(GangOptions& options, const Layout& layout, bool is_fixed);

// Sends the lanes from the gang's end on to `exit`. The first block gets Intrinsic::GangEnd.
void addGangEnd(llvm::Function& region, llvm::BasicBlock& exit);

}  // namespace heddle::gangs
