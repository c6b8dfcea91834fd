#pragma once

#include "translator/analysis/effects.h"
#include "translator/specialisation.h"

namespace heddle::optimise {

// Marks as ir::kStreamed the stores to the arguments that the launch only writes, if they come to
// Specialisation::cache_bytes. The module must be at ir::Stage::Announced.
void markStreamedStores(llvm::Function& kernel, const analysis::ModuleEffects& effects,
                        const Specialisation& specialisation);

}  // namespace heddle::optimise
