// The lines of global memory that a block has touched plainly. It claims them when it ends, all in
// a row, because a lock would make each access wait for the cache misses of those before it.
#pragma once

#include <array>
#include <vector>

#include "jit/check/screen/claims.h"
#include "jit/check/screen/history.h"

namespace heddle::check {

class GlobalLines {
 public:
  struct Entry {
    LineClaims* claims;
    uint32_t place;  // in the index
    uint64_t read;
    uint64_t written;
    History::Line history;
  };

  // It stays where it is until the next call.
  [[gnu::always_inline]] Entry& operator[](LineClaims& claims) {
    if (count_ == entries_.size()) [[unlikely]]
      grow();
    const uint32_t place = placeOf(&claims);
    if (isTaken(place)) return entries_[index_[place]];
    __builtin_prefetch(&claims, /*write=*/1);
    index_[place] = count_;
    Entry& entry = entries_[count_++];
    entry.claims = &claims;
    entry.place = place;
    entry.read = entry.written = entry.history.interval = 0;
    return entry;
  }

  // Makes every claim and forgets the lines. False if one of them failed.
  bool claim();

  // For an allocation whose use is WrittenOnce. Returns whether claimWrittenOnce must come next.
  [[gnu::always_inline]] bool writeOnce(Claims& claims, uint64_t line, uint64_t bytes) {
    uint64_t& mask = claims.writtenOnce(line);
    __builtin_prefetch(&mask, /*write=*/1);
    once_[once_count_] = {&claims, &mask, bytes};
    return ++once_count_ == once_.size();
  }
  // Returns an allocation that has been written twice, if one has.
  Claims* claimWrittenOnce();

 private:
  struct OnlyWrite {
    Claims* claims;
    uint64_t* mask;
    uint64_t bytes;
  };

  // Other places hold what earlier blocks left.
  [[nodiscard]] bool isTaken(uint32_t place) const {
    return index_[place] < count_ && entries_[index_[place]].place == place;
  }
  [[nodiscard]] uint32_t placeOf(const LineClaims* claims) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    for (uint32_t place =
             std::bit_cast<uint64_t>(claims) / sizeof(LineClaims) * kGoldenRatio >> shift_;
         ; place = (place + 1) & (index_.size() - 1)) {
      if (!isTaken(place) || entries_[index_[place]].claims == claims) return place;
    }
  }
  void grow();

  uint32_t count_ = 0;
  uint32_t shift_ = 0;
  std::vector<Entry> entries_;
  std::vector<uint32_t> index_;
  size_t once_count_ = 0;
  std::array<OnlyWrite, 256> once_{};
};

}  // namespace heddle::check
