// Compiles a function once for each width of vectors, and chooses among the copies as it runs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "translator/base/platform/cpu.h"

namespace heddle::platform {

// Whether both this machine and `limit`, a value of HEDDLE_CPU, allow the instructions of `level`.
inline bool mayUse(std::string_view level, std::string_view limit) {
  // The empty limit, which stands for the host, is found after every level.
  return hostCanRun(level) &&
         std::ranges::find(kCpuLevels, level) <= std::ranges::find(kCpuLevels, limit);
}

// The function is inlined into each copy. What it calls in turn must be marked always_inline.
template <auto kFunction>
struct Variants;

#ifdef __x86_64__
template <class Returned, class... Parameters, Returned (*kFunction)(Parameters...)>
struct Variants<kFunction> {
  // With fused multiply-adds and conversions of halves, but not the widest vectors.
  static auto* forMediumVectors(std::string_view limit) {
    return mayUse("x86-64-v3", limit) ? withAvx2 : withSse2;
  }
  static auto* forWidestVectors(std::string_view limit) {
    return mayUse("x86-64-v4", limit) ? withAvx512 : forMediumVectors(limit);
  }

 private:
  [[gnu::flatten]] static Returned withSse2(Parameters... arguments) {
    return kFunction(arguments...);
  }
  [[gnu::target("avx2,fma,f16c"), gnu::flatten]] static Returned withAvx2(Parameters... arguments) {
    return kFunction(arguments...);
  }
  [[gnu::target("avx512bw,avx512vl"), clang::min_vector_width(512), gnu::flatten]] static Returned
  withAvx512(Parameters... arguments) {
    return kFunction(arguments...);
  }
};
#else
// Every such CPU has the one width of vectors, fused multiply-adds and conversions of halves.
template <auto kFunction>
struct Variants {
  static auto* forMediumVectors(std::string_view /*limit*/) { return kFunction; }
  static auto* forWidestVectors(std::string_view /*limit*/) { return kFunction; }
};
#endif

}  // namespace heddle::platform
