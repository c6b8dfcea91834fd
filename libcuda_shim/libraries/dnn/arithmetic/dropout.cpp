// Draws each element's fate from its index.
#include "libcuda_shim/libraries/dnn/arithmetic/dropout.h"

#include "libcuda_shim/libraries/common/parallel.h"
#include "libcuda_shim/libraries/common/simd.h"

namespace heddle::libraries::dnn {
namespace {

// The generator SplitMix64, at that place in the sequence of that seed.
[[gnu::always_inline]] inline uint64_t randomWord(uint64_t seed, uint64_t index) {
  uint64_t word = seed + (index + 1) * 0x9e3779b97f4a7c15;
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

}  // namespace

uint64_t Dropout::nextKey() const {
  return probability > 0 ? randomWord(state->seed, state->masks++) : 0;
}

template <class T>
void Dropout::apply(uint64_t key, const T* x, int64_t count, T* y) const {
  const auto threshold = static_cast<uint64_t>(probability * 0x1p32);
  const T scale = probability < 1 ? 1 / (1 - T{probability}) : 0;
  forEachRun(1, count, 1024, 64.0 * count, [&](int64_t, int64_t first, int64_t length) {
    simd(length, [=](int64_t i) {
      const T kept = x[first + i] * scale;
      y[first + i] = randomWord(key, first + i) >> 32 >= threshold ? kept : 0;
    });
  });
}
template void Dropout::apply(uint64_t, const float*, int64_t, float*) const;
template void Dropout::apply(uint64_t, const double*, int64_t, double*) const;

}  // namespace heddle::libraries::dnn
