// Divides the range of one parallel loop among the threads that take part.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "scheduler/pool.h"

namespace heddle::scheduler {

inline constexpr size_t kCacheLine = 64;

// Calls the body on the whole range, in order, on this thread.
void runAlone(uint64_t count, LoopBody body, const LoopOptions& options);

// The range is cut into one part for each participant. Each takes ever shorter runs from its own
// part, and then steals runs from the others. The object is reused from loop to loop.
class Loop {
 public:
  void prepare(uint64_t count, LoopBody body, const LoopOptions& options, unsigned participants);
  // Returns when no run is left to start. At most `participants` threads may call it.
  void participate();

 private:
  struct alignas(kCacheLine) Part {
    std::atomic<uint64_t> next = 0;
    uint64_t end = 0;
    std::atomic<bool> owned = false;
  };

  unsigned choosePart();
  void drain(Part& part);

  LoopBody body_;
  LoopOptions options_;
  unsigned part_count_ = 0;
  std::vector<Part> parts_;
};

}  // namespace heddle::scheduler
