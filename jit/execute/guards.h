// Checks, once for a launch, what a kernel's code takes for granted of its arguments.
#pragma once

#include <cstring>
#include <map>
#include <span>
#include <vector>

#include "jit/code.h"
#include "translator/abi.h"

namespace heddle::jit {

template <class Word = uint64_t>
Word wordAt(const std::byte* place) {
  Word word = 0;
  std::memcpy(&word, place, sizeof word);
  return word;
}

FailedGuards checkGuards(const Guards& guards, const Launch& launch);
// See PointerGuard.
bool argumentsAreApart(const Guards& guards, const Launch& launch);
// No size has this value. It stands for one in memory that is not the device's own, or that the
// launch may write.
inline constexpr uint64_t kUnknownSize = uint64_t{1} << 63;

// Reads a launch's sizes. Those that are stored side by side share the look-ups of allocations.
class LaunchSizes {
 public:
  LaunchSizes(const Guards& guards, const Launch& launch) : guards_(guards), launch_(launch) {}
  Size of(SizeField field);

 private:
  [[nodiscard]] std::span<const std::byte> memoryOf(SizeField field) const;

  const Guards& guards_;
  const Launch& launch_;
  SizeField last_stored_{};
  std::span<const std::byte> memory_;  // in which that lies
};

// The code, or else the variant for the launch's selection, or one whose guards it passes. That may
// have to be compiled first. The library keeps it.
Result<const Code*> codeFor(const Code& code, const Launch& launch);

// The arguments of one launch, and the allocations that they lay in then. Later launches of a
// kernel mostly fail the same guards as its first.
class SampleArguments {
 public:
  explicit SampleArguments(std::span<const std::byte> parameters);

  [[nodiscard]] FailedGuards check(const Guards& guards) const;
  [[nodiscard]] const std::byte* parameters() const { return parameters_.data(); }

 private:
  std::vector<std::byte> parameters_;
  std::map<uint64_t, uint64_t> allocations_;  // by address
};

}  // namespace heddle::jit
