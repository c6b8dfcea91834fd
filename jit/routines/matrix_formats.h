// The registers of a matrix product as vectors of 32 lanes, and the numbers that they may hold.
#pragma once

#include <cstring>
#include <utility>

#include "translator/abi.h"
#include "translator/lower/matrix.h"

// Whatever passes a vector is inlined into a routine, and takes on its instruction set.
#pragma clang diagnostic ignored "-Wpsabi"
#pragma clang attribute push([[gnu::always_inline]], apply_to = function)

namespace heddle::jit::matrix {

template <class T, unsigned kCount = kWarpSize>
using Lanes [[clang::ext_vector_type(kCount)]] = T;
using Words = Lanes<uint32_t>;
using Floats = Lanes<float>;
using Doubles = Lanes<double>;

inline constexpr unsigned kMostPieces = MatrixProduct::kMostPieces;
inline constexpr auto kEachLane = std::make_index_sequence<kWarpSize>();

template <class To, class From>
To convert(From from) {
  return __builtin_convertvector(from, To);
}

inline Words load(const WarpRegister& from) { return __builtin_bit_cast(Words, from); }
inline void store(WarpRegister& to, Words words) { std::memcpy(&to, &words, sizeof to); }

// The registers of C or D, which need not be adjacent, but for the two of a double.
template <class Register>
struct Scattered {
  Register* base;
  const uint32_t* offsets;  // in bytes

  Register& operator[](size_t index) const {
    using Byte = std::conditional_t<std::is_const_v<Register>, const std::byte, std::byte>;
    return *reinterpret_cast<Register*>(reinterpret_cast<Byte*>(base) + offsets[index]);
  }
};
using Sums = Scattered<const WarpRegister>;
using Results = Scattered<WarpRegister>;

struct Operands {
  const WarpRegister* a;
  const WarpRegister* b;
  Sums c;
  Results d;
};

// Every second element.
template <unsigned kFirst, class Vector, size_t... kLane>
auto alternate(Vector pairs, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(pairs, pairs, (2 * kLane) + kFirst...);
}
inline Floats halfOf(Words words, unsigned half) {
  const auto halves = __builtin_bit_cast(Lanes<uint16_t, 2 * kWarpSize>, words);
  const Lanes<uint16_t> bits =
      half == 0 ? alternate<0>(halves, kEachLane) : alternate<1>(halves, kEachLane);
  return convert<Floats>(__builtin_bit_cast(Lanes<_Float16>, bits));
}
inline Words toHalf(Floats values) {
  return convert<Words>(__builtin_bit_cast(Lanes<uint16_t>, convert<Lanes<_Float16>>(values)));
}

// A format says how many elements of A or B are in kWords registers, and how to accumulate them.
// `start` and `finish` work on one piece of C and D: the even columns, then the odd ones.
template <MatrixInput kInput>
struct FloatFormat {
  using Element = float;
  static constexpr unsigned kElements = kInput == MatrixInput::TF32 ? 1 : 2;
  static constexpr unsigned kWords = 1;

  static Floats element(const WarpRegister* from, unsigned i, bool /*is_signed*/) {
    const Words words = load(*from);
    if (kInput == MatrixInput::F16) return halfOf(words, i);
    if (kInput == MatrixInput::TF32) return __builtin_bit_cast(Floats, words & 0xffffe000);
    return __builtin_bit_cast(Floats, i == 0 ? words << 16 : words & 0xffff0000);
  }
  static Floats accumulate(Floats a, Floats b, Floats sum) {
    return __builtin_elementwise_fma(a, b, sum);
  }
  static Floats start(MatrixProduct product, Sums c, size_t piece, unsigned odd) {
    if (product.half_c) return halfOf(load(c[piece]), odd);
    return __builtin_bit_cast(Floats, c[(2 * piece) + odd]);
  }
  static void finish(MatrixProduct product, Sums /*c*/, Results d, size_t piece, Floats even,
                     Floats odd) {
    if (product.half_d) return store(d[piece], toHalf(even) | toHalf(odd) << 16);
    store(d[2 * piece], __builtin_bit_cast(Words, even));
    store(d[(2 * piece) + 1], __builtin_bit_cast(Words, odd));
  }
};

struct DoubleFormat {
  using Element = double;
  using Bits = Lanes<uint64_t>;
  static constexpr unsigned kElements = 1;
  static constexpr unsigned kWords = 2;

  static Doubles element(const WarpRegister* from, unsigned /*i*/, bool /*is_signed*/) {
    return __builtin_bit_cast(Doubles, convert<Bits>(load(from[0])) | convert<Bits>(load(from[1]))
                                                                          << 32);
  }
  static Doubles accumulate(Doubles a, Doubles b, Doubles sum) {
    return __builtin_elementwise_fma(a, b, sum);
  }
  static Doubles start(MatrixProduct /*product*/, Sums c, size_t piece, unsigned odd) {
    return element(&c[kWords * ((2 * piece) + odd)], 0, false);
  }
  static void finish(MatrixProduct /*product*/, Sums /*c*/, Results d, size_t piece, Doubles even,
                     Doubles odd) {
    put(&d[4 * piece], __builtin_bit_cast(Bits, even));
    put(&d[(4 * piece) + kWords], __builtin_bit_cast(Bits, odd));
  }
  static void put(WarpRegister* to, Bits bits) {
    store(to[0], convert<Words>(bits));
    store(to[1], convert<Words>(bits >> 32));
  }
};

// The products' sum cannot overflow, so C is added last.
struct IntegerSums {
  using Element = uint32_t;
  static constexpr unsigned kWords = 1;

  static Words start(MatrixProduct /*product*/, Sums /*c*/, size_t /*piece*/, unsigned /*odd*/) {
    return 0;
  }
  static void finish(MatrixProduct product, Sums c, Results d, size_t piece, Words even,
                     Words odd) {
    store(d[2 * piece], add(product, load(c[2 * piece]), even));
    store(d[(2 * piece) + 1], add(product, load(c[(2 * piece) + 1]), odd));
  }
  static Words add(MatrixProduct product, Words a, Words b) {
    using Signed = Lanes<int32_t>;
    if (!product.saturates) return a + b;
    return convert<Words>(__builtin_elementwise_add_sat(convert<Signed>(a), convert<Signed>(b)));
  }
};

// Of single bits, a word is one element.
template <MatrixInput kInput>
struct BitFormat : IntegerSums {
  static constexpr unsigned kElements = 1;

  static Words element(const WarpRegister* from, unsigned /*i*/, bool /*is_signed*/) {
    return load(*from);
  }
  static Words accumulate(Words a, Words b, Words sum) {
    return sum + __builtin_elementwise_popcount(kInput == MatrixInput::XorBits ? a ^ b : a & b);
  }
};

// An element is a pair of numbers, each widened to 16 bits. Most CPUs multiply and sum such pairs.
template <unsigned kBits>
struct IntegerFormat : IntegerSums {
  using Pairs = Lanes<int16_t, 2 * kWarpSize>;
  static constexpr unsigned kElements = 16 / kBits;

  static Words element(const WarpRegister* from, unsigned i, bool is_signed) {
    const auto sign = static_cast<int16_t>(is_signed ? 1 << (kBits - 1) : 0);
    const auto pairs = __builtin_bit_cast(Pairs, load(*from) >> (i * kBits));
    return __builtin_bit_cast(Words,
                              ((pairs & static_cast<int16_t>((1 << kBits) - 1)) ^ sign) - sign);
  }
  static Words accumulate(Words a, Words b, Words sum) {
    using Wide = Lanes<int32_t, 2 * kWarpSize>;
    const Wide products =
        convert<Wide>(__builtin_bit_cast(Pairs, a)) * convert<Wide>(__builtin_bit_cast(Pairs, b));
    return sum +
           convert<Words>(alternate<0>(products, kEachLane) + alternate<1>(products, kEachLane));
  }
};

}  // namespace heddle::jit::matrix

#pragma clang attribute pop
