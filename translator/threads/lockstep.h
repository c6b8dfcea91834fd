// Where the lanes of a warp wait for each other although the program does not ask for it.
#pragma once

#include <vector>

namespace llvm {
class Instruction;
class Module;
}  // namespace llvm

namespace heddle::threads {

// Lanes converge before each of these instructions, and are there at the same site.
using Site = std::vector<llvm::Instruction*>;

// Code written before Volta counts on a warp's lanes doing volatile accesses in step, and
// activemask on their being together wherever control flow allows. Both hold if lanes stop at these
// sites and those at the earliest site always go first.
//
// Accesses outside shared memory count only if `any_space` is set.
std::vector<Site> findLockstepSites(llvm::Module& module, bool any_space);

}  // namespace heddle::threads
