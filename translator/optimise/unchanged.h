// Finds the loads of arrays that the kernel only reads, and marks them with ir::kUnchanged.
#pragma once

#include "translator/abi.h"
#include "translator/analysis/effects.h"

namespace heddle::optimise {

// Whether it calls what may reach memory with no announcement, and then goes on.
bool callsOpaquely(const llvm::Instruction& instruction);

// Whether the kernel sees global memory change only where it writes through its own arguments.
bool changesOnlyArguments(const llvm::Function& kernel, const analysis::ModuleEffects& effects);

// The kernel must be at ir::Stage::Announced, and `guards` say which arguments it writes through.
void markUnchangedLoads(llvm::Function& kernel, const analysis::ModuleEffects& effects,
                        const Guards& guards);

}  // namespace heddle::optimise
