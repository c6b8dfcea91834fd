#include "jit/check/screen/global_lines.h"

#include <utility>

namespace heddle::check {

bool GlobalLines::claim() {
  bool granted = true;
  for (const Entry& entry : std::span(entries_).first(std::exchange(count_, 0))) {
    granted &= entry.claims->claim(entry.read, entry.written);
  }
  return granted;
}

Claims* GlobalLines::claimWrittenOnce() {
  Claims* twice = nullptr;
  for (const auto [claims, mask, bytes] : std::span(once_).first(std::exchange(once_count_, 0))) {
    const uint64_t before = std::atomic_ref(*mask).fetch_or(bytes, std::memory_order_relaxed);
    if ((before & bytes) != 0) twice = claims;
  }
  return twice;
}

void GlobalLines::grow() {
  constexpr size_t kLeast = 128;
  constexpr size_t kPlacesForEach = 8;
  const size_t room = std::max(2 * entries_.size(), kLeast);
  std::vector<uint32_t> index(kPlacesForEach * room, UINT32_MAX);
  entries_.resize(room);
  index_ = std::move(index);
  shift_ = 64 - std::countr_zero(index_.size());
  for (uint32_t number = 0; number < count_; ++number) {
    entries_[number].place = placeOf(entries_[number].claims);
    index_[entries_[number].place] = number;
  }
}

}  // namespace heddle::check
