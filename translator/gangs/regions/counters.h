// Where a block's threads wait for each other behind a counter (analysis/counters.h), they add to
// one in the frame instead, and the entry adds their sum before it resumes them:
//
//   %old = atomicrmw add %p, %v          %own = atomicrmw add frame.sum, %v
//   <point>                        =>    <point>: frame.before = atomicrmw add %p, frame.sum
//                                        %old = add frame.before, %own
#pragma once

#include "translator/gangs/regions/frame_ir.h"
#include "translator/gangs/regions/points.h"

namespace heddle::gangs {

// Its place in the frame.
struct Counter {
  uint64_t address;
  uint64_t sum;
  uint64_t before;
};

void gatherCounters(Points& points, FrameAllocator& frame);

// For the entry. `counter` points to the Counter.
void resetCounter(llvm::IRBuilderBase& builder, llvm::Value* counter);
void flushCounter(llvm::IRBuilderBase& builder, llvm::Value* counter, llvm::Type* type);

}  // namespace heddle::gangs
