// Converts elements.
#include "libcuda_shim/libraries/common/elements.h"

#include <cuda_fp8.h>

#include <array>
#include <bit>

#include "libcuda_shim/libraries/common/simd.h"

namespace heddle::libraries {
namespace {

struct BFloat16 {
  explicit BFloat16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    bits = __builtin_isnan(value) ? 0x7fff : (word + 0x7fff + ((word >> 16) & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

// NVIDIA's conversion from one is a long function, so its results are kept.
template <class Nvidias>
struct Fp8 {
  explicit Fp8(float value) : bits(Nvidias(value).__x) {}
  operator float() const {
    static const auto kValues = [] {
      std::array<float, 256> values{};
      for (int i = 0; i < 256; ++i)
        values[i] = static_cast<float>(std::bit_cast<Nvidias>(static_cast<uint8_t>(i)));
      return values;
    }();
    return kValues[bits];
  }

  uint8_t bits;
};

template <class To, class From>
To convertOne(From value) {
  if constexpr (std::is_same_v<To, int8_t>) {
    return static_cast<To>(__builtin_rint(__builtin_fmin(__builtin_fmax(value, -128), 127)));
  } else if constexpr (std::is_same_v<To, int32_t>) {
    return static_cast<To>(__builtin_llrint(value));
  } else {
    return static_cast<To>(value);
  }
}

// Conversions of 16-bit floats gain the most from the CPU's own instructions.
template <class Narrow, class Wide>
constexpr bool kIsHalfOf = sizeof(Narrow) == 2 && std::is_same_v<Wide, float>;

template <class From, class To>
void convert(const From* from, int64_t from_step, To* to, int64_t to_step, int64_t count) {
  const auto one = [=](int64_t i) { to[i * to_step] = convertOne<To>(from[i * from_step]); };
  if constexpr (kIsHalfOf<From, To> || kIsHalfOf<To, From>) {
    if (from_step != 1 || to_step != 1) return simd(count, one);
    simd(count, [=](int64_t i) { to[i] = convertOne<To>(from[i]); });
  } else {
    for (int64_t i = 0; i < count; ++i) one(i);
  }
}

// Calls visit with a pointer to the run's elements.
template <class T, class Visit>
void withElements(const Run& run, const Visit& visit) {
  void* data = const_cast<void*>(run.data);
  if constexpr (!kIsComplex<T>) {
    switch (run.type) {
      case CUDA_R_8I: return visit(static_cast<int8_t*>(data));
      case CUDA_R_32I: return visit(static_cast<int32_t*>(data));
      case CUDA_R_8F_E4M3: return visit(static_cast<Fp8<__nv_fp8_e4m3>*>(data));
      case CUDA_R_8F_E5M2: return visit(static_cast<Fp8<__nv_fp8_e5m2>*>(data));
      case CUDA_R_16BF: return visit(static_cast<BFloat16*>(data));
      case kH: return visit(static_cast<_Float16*>(data));
      case kS: return visit(static_cast<float*>(data));
      default: return visit(static_cast<double*>(data));
    }
  } else {
    visit(static_cast<T*>(data));
  }
}

}  // namespace

template <class T>
void read(const Run& from, int64_t count, T* to) {
  withElements<T>(from, [&](const auto* elements) { convert(elements, from.step, to, 1, count); });
}

template <class T>
void write(const T* from, int64_t count, const Run& to) {
  withElements<T>(to, [&](auto* elements) { convert(from, 1, elements, to.step, count); });
}

template void read(const Run&, int64_t, float*);
template void read(const Run&, int64_t, double*);
template void read(const Run&, int64_t, ComplexFloat*);
template void read(const Run&, int64_t, ComplexDouble*);
template void write(const float*, int64_t, const Run&);
template void write(const double*, int64_t, const Run&);
template void write(const ComplexFloat*, int64_t, const Run&);
template void write(const ComplexDouble*, int64_t, const Run&);

}  // namespace heddle::libraries
