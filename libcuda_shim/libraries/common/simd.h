// Loops that run on the CPU's widest vectors, and the functions that can be used in them.
#pragma once

#include <bit>
#include <cstdint>

#include "translator/base/platform/variants.h"

namespace heddle::libraries {

template <class Body>
[[gnu::always_inline]] inline auto callCopyOf(const Body& original) {
  // No store can change a copy's captures, so they stay in registers.
  const Body body = original;
  [[clang::always_inline]] return body();
}

// Runs the body, whose loops are `lanes` and `sumOfLanes`, in code for this CPU.
template <class Body>
auto vectorised(const Body& body) {
  static const auto kRun = platform::Variants<callCopyOf<Body>>::forWidestVectors("");
  return kRun(body);
}

// Calls body(i) for each i below `count`. No call may touch what another one writes.
template <class Body>
[[gnu::always_inline]] inline void lanes(int64_t count, const Body& body) {
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
  for (int64_t i = 0; i < count; ++i) [[clang::always_inline]]
    body(i);
}

template <class T, class Term>
[[gnu::always_inline]] inline T sumOfLanes(int64_t count, const Term& term) {
  T sum = 0;
#pragma clang loop interleave(disable) unroll(disable)
  for (int64_t i = 0; i < count; ++i) {
#pragma clang fp reassociate(on)
    [[clang::always_inline]] sum += term(i);
  }
  return sum;
}

// This passes over NaNs, which is why the compiler would not vectorise a plain loop.
template <class T>
[[gnu::always_inline]] inline T largestOf(const T* values, int64_t count) {
  constexpr int64_t kLanes = 64 / sizeof(T);
  using Vector [[gnu::vector_size(64)]] = T;
  Vector tops = Vector{} - static_cast<T>(__builtin_inf());
  for (; count >= kLanes; count -= kLanes, values += kLanes) {
    Vector next;
    __builtin_memcpy(&next, values, sizeof next);
    tops = next > tops ? next : tops;
  }
  T top = __builtin_reduce_max(tops);
  for (int64_t i = 0; i < count; ++i) top = values[i] > top ? values[i] : top;
  return top;
}

template <class Body>
void simd(int64_t count, const Body& body) {
  vectorised([=] { lanes(count, body); });
}

// e^x is 2^exponent * (1 + rest). Needs |x| < 200.
struct SplitPower {
  [[gnu::always_inline]] explicit SplitPower(float x) {
    constexpr float kRounder = 0x1.8p23F;
    const float shifted = x * 1.44269504F + kRounder;
    const float whole = shifted - kRounder;
    exponent = std::bit_cast<int32_t>(shifted) - std::bit_cast<int32_t>(kRounder);
    // ln 2 in two parts, of which the first multiplies exactly.
    const float r = x - whole * 0.693359375F + whole * 2.12194440e-4F;
    const float tail = 1 / 24.F + r * (1 / 120.F + r * (1 / 720.F + r * (1 / 5040.F)));
    rest = r + r * r * (0.5F + r * (1 / 6.F + r * tail));
  }
  [[gnu::always_inline]] static float twoTo(int32_t exponent) {
    return std::bit_cast<float>(static_cast<uint32_t>(exponent + 127) << 23);
  }

  int32_t exponent;
  float rest;
};

// A NaN stays one.
template <class T>
[[gnu::always_inline]] inline T clamped(T x, T low, T high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

[[gnu::always_inline]] inline float exponential(float x) {
  const SplitPower power(clamped(x, -105.F, 89.F));
  // Two factors reach the subnormals and infinity.
  const int32_t half = power.exponent >> 1;
  return (1 + power.rest) * SplitPower::twoTo(half) * SplitPower::twoTo(power.exponent - half);
}
inline double exponential(double x) { return __builtin_exp(x); }

// Needs x < 88.
[[gnu::always_inline]] inline float exponentialMinusOne(float x) {
  const SplitPower power(clamped(x, -20.F, 88.F));
  const float scale = SplitPower::twoTo(power.exponent);
  return power.rest * scale + (scale - 1);
}
inline double exponentialMinusOne(double x) { return __builtin_expm1(x); }

template <class T>
[[gnu::always_inline]] inline T sigmoid(T x) {
  return 1 / (1 + exponential(-x));
}

template <class T>
[[gnu::always_inline]] inline T hyperbolicTangent(T x) {
  const T power = exponentialMinusOne(-2 * __builtin_elementwise_abs(x));
  return __builtin_elementwise_copysign(power / (power + 2), x);
}

// The greater one. Of a NaN and a number, the NaN only if NaNs propagate.
template <class T>
[[gnu::always_inline]] inline T greater(T a, T b, bool nans_propagate) {
  return (b > a) | __builtin_isnan(nans_propagate ? b : a) ? b : a;
}

}  // namespace heddle::libraries
