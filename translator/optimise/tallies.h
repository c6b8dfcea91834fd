// A tally is an array of integers that a kernel only adds to, such as a histogram. Nothing in the
// kernel can tell when the sums arrive, so each worker may gather its own and add them once.
#pragma once

#include "translator/abi.h"
#include "translator/analysis/effects.h"

namespace heddle::optimise {

// Notes the tallies in the guards, which must list all arguments that are accessed, and gives their
// additions ir::kTallied. That holds for launches whose arguments are apart.
void markTallies(llvm::Function& kernel, const analysis::ModuleEffects& effects, Guards& guards);

}  // namespace heddle::optimise
