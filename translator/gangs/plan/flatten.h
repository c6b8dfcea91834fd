// Turns a short branch on data into selects, as in `a > b || (a == b && i < j)`. Some lane of a
// gang nearly always takes it, so to test for that costs more than it can save.
#pragma once

#include "translator/gangs/regions/frame_ir.h"

namespace heddle::gangs {

// Needs and keeps LCSSA form.
void flattenBranches(llvm::Function& kernel, const Layout& layout);

}  // namespace heddle::gangs
