// Hands out runs of a loop's indices.
#include "scheduler/loop.h"

#include <algorithm>

namespace heddle::scheduler {
namespace {

// The part that this thread had last time, whose data its cache may still hold.
thread_local unsigned usual_part = 0;

bool cancelled(const LoopOptions& options) {
  return options.cancelled && options.cancelled->load(std::memory_order_relaxed);
}

// An eighth of what is left: few runs in all, and short ones at the end, where balance matters.
uint64_t runLength(uint64_t left, const LoopOptions& options) {
  if (options.ascending) return 1;
  return std::min(left, std::max({left / 8, options.grain, uint64_t{1}}));
}

}  // namespace

void runAlone(uint64_t count, LoopBody body, const LoopOptions& options) {
  for (uint64_t begin = 0; begin < count && !cancelled(options);) {
    const uint64_t end = begin + runLength(count - begin, options);
    body(begin, end);
    begin = end;
  }
}

void Loop::prepare(uint64_t count, LoopBody body, const LoopOptions& options,
                   unsigned participants) {
  body_ = body;
  options_ = options;
  part_count_ = options.ascending ? 1 : participants;
  if (parts_.size() < part_count_) parts_ = std::vector<Part>(part_count_);
  const uint64_t share = count / part_count_;
  const uint64_t longer_parts = count % part_count_;
  uint64_t begin = 0;
  for (unsigned i = 0; i < part_count_; ++i) {
    parts_[i].next.store(begin, std::memory_order_relaxed);
    begin += share + (i < longer_parts ? 1 : 0);
    parts_[i].end = begin;
    parts_[i].owned.store(false, std::memory_order_relaxed);
  }
}

void Loop::participate() {
  const unsigned first = choosePart();
  for (unsigned i = 0; i < part_count_; ++i) drain(parts_[(first + i) % part_count_]);
}

unsigned Loop::choosePart() {
  if (part_count_ == 1) return 0;
  unsigned part = usual_part % part_count_;
  while (parts_[part].owned.exchange(true, std::memory_order_relaxed)) {
    part = (part + 1) % part_count_;
  }
  usual_part = part;
  return part;
}

void Loop::drain(Part& part) {
  uint64_t begin = part.next.load(std::memory_order_relaxed);
  while (begin < part.end && !cancelled(options_)) {
    const uint64_t end = begin + runLength(part.end - begin, options_);
    if (part.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) {
      body_(begin, end);
      begin = end;
    }
  }
}

}  // namespace heddle::scheduler
