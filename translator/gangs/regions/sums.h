// A product whose sums come from the frame and go back to it updates them where they lie:
//
//   %c = load frame.sum
//   %d = product %a, %b, %c     =>     update %a, %b, !places
//   store %d, frame.sum
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "translator/analysis/flow.h"

namespace heddle::gangs {

// The metadata of an update: for each register of the sums, its array's place in the frame.
inline constexpr const char* kSumPlaces = "heddle.places";

// Whether it is a product that can update the results of its block's last collective, as its sums.
bool continuesLastProduct(const llvm::CallInst& call);

// A region's accesses to the arrays of its saved values, with their places.
using SavedAccesses = llvm::DenseMap<const llvm::Value*, uint32_t>;

// The region must lead to one point alone. `cyclic` are its blocks that may run more than once.
void updateSumsInPlace(llvm::Function& region, const SavedAccesses& saved,
                       const analysis::BlockSet& cyclic);

}  // namespace heddle::gangs
