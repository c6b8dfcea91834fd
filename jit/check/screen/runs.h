// A gang's accesses as runs of evenly spaced lanes, and those as masks of the bytes in a line.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "translator/abi.h"
#include "translator/instrument/check/screen_abi.h"

namespace heddle::check {

inline constexpr uint32_t kLineBytes = 64;

// `count` is from 1 to 64.
constexpr uint64_t ones(uint64_t count) { return ~uint64_t{0} >> (64 - count); }

// For each number, the bytes of a line at its multiples.
inline constexpr auto kMultiples = [] {
  std::array<uint64_t, kLineBytes + 1> all{};
  for (uint32_t step = 1; step <= kLineBytes; ++step) {
    for (uint32_t byte = 0; byte < kLineBytes; byte += step) all[step] |= uint64_t{1} << byte;
  }
  return all;
}();

// Of the aligned accesses of this size in a line. A read counts as having a value if its first byte
// has one.
inline uint64_t firstBytes(uint32_t size) { return kMultiples[size]; }

// Calls visit(first, count) for each stretch of set bits.
template <class Visit>
[[gnu::always_inline]] inline void forEachStretch(uint64_t bits, const Visit& visit) {
  while (bits != 0) {
    const uint32_t first = std::countr_zero(bits);
    const uint32_t count = std::countr_one(bits >> first);
    bits &= ~(ones(count) << first);
    visit(first, count);
  }
}

// As heddle_screen_access gets them. A slot stands for a thread, and 32 in a row for a warp.
struct GangAddresses {
  [[nodiscard]] uint64_t of(uint32_t lane) const {
    return addresses[lane >> std::countr_zero(group)] + (int64_t{stride} * (lane & (group - 1)));
  }
  // The addresses up to the last active lane's.
  [[nodiscard]] std::span<const uint64_t> used() const {
    return {addresses, lanes == 0 ? 0 : ((std::bit_width(lanes) - 1U) / group) + 1};
  }
  // Whether each group's lanes form runs.
  [[nodiscard]] bool isEven() const {
    return group > 1 && static_cast<uint32_t>(stride) <= kLineBytes;
  }
  // Calls visit(slot, address) for each active lane.
  template <class Visit>
  [[gnu::always_inline]] void forEachLane(const Visit& visit) const {
    if (group == 1) {
      return forEachStretch(lanes, [&](uint32_t start, uint32_t count) {
        for (uint32_t lane = start; lane != start + count; ++lane) {
          visit(first + lane, addresses[lane]);
        }
      });
    }
    for (uint64_t left = lanes; left != 0;) {
      const uint32_t lane = std::countr_zero(left);
      const uint32_t count = lengthOf(left, lane, group);
      uint64_t address = of(lane);
      for (uint32_t each = 0; each != count; ++each, address += stride) {
        visit(first + lane + each, address);
      }
      left &= ~(ones(count) << lane);
    }
  }
  // Of the stretch of `set` from `lane`, as far as a multiple of `unit` slots.
  [[nodiscard]] uint32_t lengthOf(uint64_t set, uint32_t lane, uint32_t unit) const {
    return std::min<uint32_t>(std::countr_one(set >> lane), unit - ((first + lane) & (unit - 1)));
  }

  uint32_t first;
  uint64_t lanes;
  const uint64_t* addresses;
  uint32_t group;
  int32_t stride;
};

// Lanes of one warp.
struct Run {
  [[nodiscard]] uint64_t last() const { return address + (uint64_t{stride} * (count - 1)); }
  [[nodiscard]] uint64_t end() const { return last() + width; }

  uint64_t address;
  uint32_t stride;  // 0, or from the width up to a line
  uint32_t count;
  uint32_t slot;
  uint32_t width;  // the bytes of each lane
};

// The longest run from the first of `left`. It has no width yet.
[[gnu::always_inline]] inline Run firstRun(const GangAddresses& gang, uint64_t left) {
  const uint32_t lane = std::countr_zero(left);
  const uint32_t slot = gang.first + lane;
  if (gang.isEven()) {
    const uint32_t count = gang.lengthOf(left, lane, std::min(gang.group, kWarpSize));
    return {gang.of(lane), count > 1 ? static_cast<uint32_t>(gang.stride) : 0, count, slot};
  }
  if (gang.group != 1) return {gang.of(lane), 0, 1, slot};
  const uint64_t* next = gang.addresses + lane;
  const uint32_t most = gang.lengthOf(left, lane, kWarpSize);
  if (most == 1 || next[1] - next[0] > kLineBytes) return {*next, 0, 1, slot};
  const uint64_t stride = next[1] - next[0];
  uint32_t count = 2;
  while (count < most && next[count] - next[count - 1] == stride) ++count;
  return {*next, static_cast<uint32_t>(stride), count, slot};
}

// Calls visit(run) for the accesses of `size` bytes in each piece.
template <class Visit>
[[gnu::always_inline]] inline void forEachRun(const GangAddresses& gang,
                                              std::span<const Probe::Piece> pieces, uint32_t size,
                                              const Visit& visit) {
  // The commonest case gets a copy of `visit` in which the run is known to have no gaps.
  const uint32_t dense = pieces[0].bytes;
  if (pieces.size() == 1 && gang.group > 1 && gang.stride == static_cast<int32_t>(dense)) {
    const uint32_t longest = std::min(gang.group, kWarpSize);
    for (uint64_t left = gang.lanes; left != 0;) {
      const uint32_t lane = std::countr_zero(left);
      const uint32_t count = gang.lengthOf(left, lane, longest);
      left &= ~(ones(count) << lane);
      if (dense == 0) __builtin_unreachable();
      visit(Run{gang.of(lane), dense, count, gang.first + lane, dense});
    }
    return;
  }
  for (uint64_t left = gang.lanes; left != 0;) {
    const Run run = firstRun(gang, left);
    left &= ~(ones(run.count) << (run.slot - gang.first));
    for (const auto [offset, bytes] : pieces) {
      const uint32_t width = run.stride == 0 || bytes <= run.stride ? bytes : size;
      for (uint32_t part = 0; part < bytes; part += width) {
        visit(Run{run.address + offset + part, run.stride, run.count, run.slot, width});
      }
    }
  }
}

// Which slot touches each byte of a line: the byte's distance from `origin`, divided by `stride`.
struct Owners {
  [[nodiscard]] uint32_t slotAt(uint32_t byte) const { return (byte - origin) / stride; }
  bool operator==(const Owners&) const = default;

  int32_t origin;
  uint32_t stride;  // 0 if several lanes touch each
};

// What a run does in one line.
struct Touch {
  uint64_t bytes;
  Owners owners;
  uint32_t warp;
};

// Calls visit(line, touch), where lines count from address 0.
template <class Visit>
[[gnu::always_inline]] inline void forEachLine(const Run& run, const Visit& visit) {
  const uint32_t stride = run.stride != 0 ? run.stride : kLineBytes;
  const uint64_t own = ones(run.width);
  const uint64_t pattern = stride == run.width ? ~uint64_t{0} : own * kMultiples[stride];
  const uint64_t last_byte = run.end() - 1;
  const uint32_t start = run.address % kLineBytes;
  Owners owners{static_cast<int32_t>(start - (run.slot * stride)),
                run.stride == 0 && run.count > 1 ? 0 : stride};
  uint64_t bytes = pattern << start;
  for (uint64_t line = run.address / kLineBytes;; ++line) {
    const bool is_last = line == last_byte / kLineBytes;
    if (is_last) bytes &= ones((last_byte % kLineBytes) + 1);
    visit(line, Touch{bytes, owners, run.slot / kWarpSize});
    if (is_last) return;
    owners.origin -= kLineBytes;
    bytes = pattern;
    if (stride != run.width) {
      const uint32_t phase = -static_cast<uint32_t>(owners.origin) % stride;
      if (phase != 0) bytes = own >> phase | pattern << (stride - phase);
    }
  }
}

}  // namespace heddle::check
