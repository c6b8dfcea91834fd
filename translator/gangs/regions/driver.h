// The kernel's entry: for each block, it calls the regions in the order that its threads reach
// them.
#pragma once

#include "translator/gangs/regions/regions.h"

namespace heddle::gangs {

// Each region's code must be widened. For `sweeps`, see sweeps.h.
void buildEntry(llvm::Module& module, const Points& points, llvm::ArrayRef<Region> regions,
                const Layout& layout, unsigned sweeps = 0);

}  // namespace heddle::gangs
