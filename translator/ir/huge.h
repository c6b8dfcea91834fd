// Functions on which LLVM would take more than linear time.
#pragma once

#include <llvm/IR/Function.h>

namespace heddle::ir {

inline constexpr uint64_t kMostOptimisedBlocks = 8000;

// LLVM's usual register allocator takes time in proportion to a function's blocks times its values:
// minutes for ten times this much. Its fast one is linear, and keeps values in memory between
// blocks.
inline bool isTooLargeToOptimise(const llvm::Function& function) {
  constexpr uint64_t kLargestProduct = 150'000'000;
  const uint64_t blocks = function.size();
  return blocks > kMostOptimisedBlocks || blocks * function.getInstructionCount() > kLargestProduct;
}

// Whether it would still be so after LLVM's passes that move code, which are slow on it too.
inline bool isTooLargeToTidy(const llvm::Function& function) {
  return function.size() > kMostOptimisedBlocks &&
         function.getInstructionCount() > 20 * kMostOptimisedBlocks;
}

}  // namespace heddle::ir
