// A locked operation takes its line of the cache away from all other cores. Many need not.
#pragma once

#include <llvm/IR/Function.h>

namespace heddle::gangs {

// An addition to a tally goes to the worker's own copy, where it has one. An operation that often
// changes nothing, such as a maximum or the claim of a taken slot, first looks whether it would.
// Each user of a swap must take one field of it, as after `prepare`.
void avoidLocks(llvm::Function& kernel);

}  // namespace heddle::gangs
