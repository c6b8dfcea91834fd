// Hands out runs of a loop's indices.
#include "scheduler/loop.h"

#include <algorithm>
#include <bit>

namespace heddle::scheduler {
namespace {

bool cancelled(const LoopOptions& options) {
  return options.cancelled && options.cancelled->load(std::memory_order_relaxed);
}

// A quarter of what is left: few runs in all, and short ones at the end, where balance matters.
uint64_t runLength(uint64_t left, const LoopOptions& options) {
  if (options.ascending) return 1;
  return std::min(left, std::max({left / 4, options.grain, uint64_t{1}}));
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
  participants_ = participants;
  const unsigned part_count = options.ascending ? 1 : participants;
  share_ = count / part_count;
  longer_parts_ = count % part_count;
  step_bits_ = std::bit_width(share_ >> 31);
  if (++round_ == 0 || parts_.size() < participants) {
    round_ = 1;
    parts_ = std::vector<Part>(participants);
    groups_ = std::vector<Group>(groupsFor(participants));
  }
}

unsigned Loop::sizeOf(unsigned group) const {
  return std::min(kGroupSize, participants_ - (group * kGroupSize));
}

void Loop::participate(unsigned own) {
  if (options_.ascending) return drain(0);
  const unsigned group = own / kGroupSize;
  const unsigned place = own % kGroupSize;
  const unsigned groups = groupsFor(participants_);
  if (groups == 1) return drainGroup(0, place);
  // Each member goes on to another group, so that thieves spread out.
  const auto visit = [&](unsigned next) {
    std::atomic<uint32_t>& drained_in = groups_[next].drained_in;
    const auto is_drained = [&] { return drained_in.load(std::memory_order_relaxed) == round_; };
    if (is_drained()) return;
    drainGroup(next, place);
    if (!is_drained()) drained_in.store(round_, std::memory_order_relaxed);
  };
  visit(group);
  for (unsigned i = 0; i < groups - 1; ++i)
    visit((group + 1 + (place + i) % (groups - 1)) % groups);
}

void Loop::drainGroup(unsigned group, unsigned place) {
  const unsigned size = sizeOf(group);
  const unsigned first = group * kGroupSize;
  drain(first + (place % size));
  // The others' words lie in other cores' caches, so they are asked for all at once.
  for (unsigned i = 0; i < size; ++i) __builtin_prefetch(&parts_[first + i]);
  for (unsigned i = 1; i < size; ++i) drain(first + ((place + i) % size));
}

void Loop::drain(unsigned part) {
  const uint64_t start = (part * share_) + std::min<uint64_t>(part, longer_parts_);
  const uint64_t length = share_ + (part < longer_parts_ ? 1 : 0);
  const uint64_t all_steps = length == 0 ? 0 : ((length - 1) >> step_bits_) + 1;
  const auto index = [&](uint64_t steps) {
    return steps < all_steps ? steps << step_bits_ : length;
  };
  std::atomic<Progress>& progress = parts_[part].progress;
  for (Progress seen = progress.load(std::memory_order_relaxed); !cancelled(options_);) {
    const uint32_t steps = seen.round == round_ ? seen.steps : 0;
    if (steps == all_steps) return;
    const uint64_t run = runLength(length - index(steps), options_);
    const Progress next{round_, static_cast<uint32_t>(steps + ((run - 1) >> step_bits_) + 1)};
    if (progress.compare_exchange_weak(seen, next, std::memory_order_relaxed)) {
      body_(start + index(steps), start + index(next.steps));
      seen = next;
    }
  }
}

}  // namespace heddle::scheduler
