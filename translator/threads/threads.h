// The threads tier: the scalar IR as it is, with its intrinsics turned into calls of the runtime.
#pragma once

#include "translator/abi.h"

namespace llvm {
class Module;
}

namespace heddle::threads {

// Takes IR under the contract of lower/lower.h, in SSA form, with BlockSize folded and Yield
// placed; calls may remain. Leaves a module that defines kEntryName and has neither heddle.*
// intrinsics nor accesses to other address spaces. Sets `tier` and `synchronises` in `traits`.
void buildThreadsTier(llvm::Module& module, const Dim3& block, KernelTraits& traits);

}  // namespace heddle::threads
