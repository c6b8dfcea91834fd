// Splits a kernel at its points into regions: scalar functions that never wait.
#pragma once

#include <vector>

#include "translator/base/result.h"
#include "translator/gangs/regions/saved_values.h"
#include "translator/optimise/passes.h"

namespace heddle::gangs {

// What one thread runs from a point up to the next that it reaches. The first block holds what is
// to be computed once for all threads, and the last is the only one that returns.
struct Region {
  llvm::Function* code;
  std::vector<uint32_t> next;  // the points that it may reach
  bool may_end = false;        // or its threads may exit

  // Whether, if its threads are in step, it sets Frame::next.
  [[nodiscard]] bool reportsNext() const { return next.size() > (may_end ? 0 : 1); }
};

inline Error refusal(std::string reason) { return {Error::Kind::Unsupported, std::move(reason)}; }

// Replaces the kernel by one region for each point, unless they or the frame would be too large.
Result<std::vector<Region>> buildRegions(const Points& points, const Layout& layout,
                                         FrameAllocator& frame, const optimise::Pipeline& pipeline);

inline uint64_t pointStateOffset(uint32_t point) {
  return sizeof(Frame) + point * sizeof(PointState);
}

}  // namespace heddle::gangs
