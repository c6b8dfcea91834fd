// Stores that are marked as ir::kStreamed go past the cache where they fill its lines:
//
//   store %a, %p              if (%p is a multiple of 64) both, with !nontemporal
//   store %b, %p + 32    =>   else both, as they were
#pragma once

namespace llvm {
class Module;
}  // namespace llvm

namespace heddle::gangs {

// For widened code. The entry then ends with a fence, which makes them visible to other cores.
void streamStores(llvm::Module& module);

}  // namespace heddle::gangs
