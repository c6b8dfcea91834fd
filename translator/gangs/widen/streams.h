// Stores that are marked as ir::kStreamed go past the cache where they fill its lines:
//
//   store %a, %p              if (%p is a multiple of 64) both, with !nontemporal
//   store %b, %p + 32    =>   else both, as they were
#pragma once

namespace llvm {
class Function;
}  // namespace llvm

namespace heddle::gangs {

// For widened code. Other cores may not see such stores until their worker has passed a fence.
void streamStores(llvm::Function& function);

}  // namespace heddle::gangs
