// Refuses the addresses that a GPU refuses, at the least cost.
//
// An access needs no code if it stays within the margin of a pointer argument or a module variable,
// and keeps its alignment: the launch checks that argument once, as a guard. Any other gets
//
//   call heddle.check.address(%anchor, %range.start, %range.bytes, span, margin, %address)
//   call heddle.check.alignment(%address, alignment)
//
// which each tier turns into a comparison, and a call of the runtime where that fails.
#pragma once

#include "translator/abi.h"
#include "translator/analysis/effects.h"
#include "translator/specialisation.h"

namespace heddle::optimise {

// The module must be at ir::Stage::Announced.
void checkAddresses(llvm::Module& module, const analysis::ModuleEffects& effects,
                    const Specialisation& specialisation, KernelTraits& traits);

// Takes the module to ir::Stage::Ordered.
void forgetAnnouncements(llvm::Module& module);

}  // namespace heddle::optimise
