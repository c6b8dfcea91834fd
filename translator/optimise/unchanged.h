// Finds the loads of arrays that the kernel only reads, and marks them with ir::kUnchanged.
#pragma once

#include "translator/abi.h"
#include "translator/analysis/effects.h"

namespace heddle::optimise {

// Whether it calls what may reach memory with no announcement, and then goes on.
bool callsOpaquely(const llvm::Instruction& instruction);

// Whether the kernel writes global memory through its own arguments alone.
bool writesOnlyArguments(const llvm::Function& kernel, const analysis::ModuleEffects& effects);
// Whether it may learn that someone else has written memory meanwhile.
bool mayAcquire(const llvm::Function& kernel);

// The kernel must be at ir::Stage::Announced, and write only through the arguments that `guards`
// name.
void markUnchangedLoads(llvm::Function& kernel, const analysis::ModuleEffects& effects,
                        const Guards& guards);

}  // namespace heddle::optimise
