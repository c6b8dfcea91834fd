// The products of wmma and mma. They work on vectors of 32 lanes, in the fragments' own layout, so
// that the same code suits each width of the CPU's vectors.
#include "translator/lower/matrix.h"

#include <bit>
#include <cstring>
#include <utility>

#include "jit/execute/routine.h"
#include "jit/routines/matrix_by_rows.h"
#include "jit/routines/sparse_matrix.h"
#include "translator/abi.h"
#include "translator/base/platform/byte_products.h"
#include "translator/base/platform/processor.h"
#include "translator/base/platform/variants.h"
#include "translator/base/settings.h"

#pragma clang attribute push([[gnu::always_inline]], apply_to = function)

namespace heddle::jit::matrix {
namespace {

// From a piece of B: for each quarter in turn, its even columns and then its odd ones.
template <class Vector, size_t... kLane>
Vector sortColumns(Vector piece, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(piece, piece, (kLane % 4 * 8) + (kLane & 4) + (kLane / 8)...);
}

// Gives each lane what one quarter of its row of A holds.
template <unsigned kQuarter, class Vector, size_t... kLane>
Vector spreadQuarter(Vector piece, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(piece, piece, (kLane / 4 * 4) + kQuarter...);
}

// Gives each row the same four columns.
template <class Element, size_t... kLane>
Lanes<Element> repeatColumns(const Element* columns, std::index_sequence<kLane...> /*lanes*/) {
  Lanes<Element, 4> four;
  std::memcpy(&four, columns, sizeof four);
  return __builtin_shufflevector(four, four, kLane % 4 ...);
}

// How many of a register's elements follow each other in a sum, the last one first. For bfloat16
// that is the order of the CPUs that multiply pairs.
template <class Format>
constexpr unsigned kRun = std::is_same_v<Format, FloatFormat<MatrixInput::BF16>> ? 2 : 1;

template <class Format, unsigned kQuarter = 0, class Vector, class Sum>
void accumulateQuarters(const Vector* a, const typename Format::Element (*b)[kWarpSize], Sum& even,
                        Sum& odd) {
#pragma unroll
  for (unsigned i = kRun<Format>; i-- > 0;) {
    const Vector rows = spreadQuarter<kQuarter>(a[i], kEachLane);
    even = Format::accumulate(rows, repeatColumns(&b[i][8 * kQuarter], kEachLane), even);
    odd = Format::accumulate(rows, repeatColumns(&b[i][(8 * kQuarter) + 4], kEachLane), odd);
  }
  if constexpr (kQuarter < 3) accumulateQuarters<Format, kQuarter + 1>(a, b, even, odd);
}

// A and B as vectors of elements, line by line.
template <class Format>
struct Factors {
  using Vector = Lanes<typename Format::Element>;
  static constexpr unsigned kElements = Format::kElements;

  Factors(MatrixProduct product, const WarpRegister* a, const WarpRegister* b) {
    if constexpr (std::is_same_v<Format, FloatFormat<MatrixInput::F16>>) {
      const auto [left, right] = halvesOf(product, a, b);
      widenHalves<false>(left, rows);
      widenHalves<true>(right, reinterpret_cast<Floats*>(columns));
    } else {
      unpack(product, a, b);
    }
  }

  void unpack(MatrixProduct product, const WarpRegister* a, const WarpRegister* b) {
    Vector* row = rows;
    for (unsigned line = 0; line < product.rows; ++line) {
#pragma nounroll
      for (unsigned step = 0; step < product.depth; ++step) {
        const WarpRegister* piece = a + (Format::kWords * product.a().piece(line, step));
        for (unsigned i = 0; i < kElements; ++i)
          *row++ = Format::element(piece, i, product.signed_a);
      }
    }
    constexpr bool kFlips = requires { Format::kFlipsRows; };
#pragma nounroll
    for (unsigned piece = 0; piece < product.b().pieces(); ++piece, b += Format::kWords) {
      WarpRegister sorted[Format::kWords];
      for (unsigned i = 0; i < Format::kWords; ++i)
        store(sorted[i], sortColumns(load(b[i]), kEachLane));
      for (unsigned i = 0; i < kElements; ++i) {
        const Vector elements = Format::element(sorted, i, product.signed_b && !kFlips);
        std::memcpy(columns[(piece * kElements) + i], &elements, sizeof elements);
      }
    }
    if constexpr (kFlips) {
      for (unsigned line = 0; line < product.columns; ++line) {
        excess[line] = Format::excessOf(product, columns + (line * product.depth));
      }
    }
  }

  Vector rows[kMostPieces * kElements];
  alignas(Vector) Format::Element columns[kMostPieces * kElements][kWarpSize];
  std::array<uint32_t, 8> excess[MatrixProduct::kLongestSide];  // see ByteFormat
};

// The sums of kRows by kColumns pieces advance together.
template <class Format, unsigned kRows = 1, unsigned kColumns = 1>
void multiplyAs(MatrixProduct product, const Operands& operands) {
  constexpr unsigned kElements = Format::kElements;
  constexpr unsigned kPieces = kRows * kColumns;
  const auto [a, b, c, d] = operands;
  const Factors<Format> factors(product, a, b);
  const unsigned depth = product.depth * kElements;
  for (unsigned column = 0; column < product.columns; column += kColumns) {
    for (unsigned row = 0; row < product.rows; row += kRows) {
      const auto piece = [&](unsigned n) {
        return product.c().piece(row + (n % kRows), column + (n / kRows));
      };
      decltype(Format::start(product, c, 0, 0)) sums[kPieces][2];
#pragma unroll
      for (unsigned n = 0; n < 2 * kPieces; ++n) {
        sums[n / 2][n % 2] = Format::start(product, c, piece(n / 2), n % 2);
        if constexpr (requires { Format::kFlipsRows; }) {
          sums[n / 2][n % 2] -=
              repeatColumns(&factors.excess[column + (n / 2 / kRows)][n % 2 * 4], kEachLane);
        }
      }
#pragma nounroll
      for (unsigned step = 0; step < depth; step += kRun<Format>) {
#pragma unroll
        for (unsigned n = 0; n < kPieces; ++n) {
          accumulateQuarters<Format>(&factors.rows[((row + (n % kRows)) * depth) + step],
                                     &factors.columns[((column + (n / kRows)) * depth) + step],
                                     sums[n][0], sums[n][1]);
        }
      }
#pragma unroll
      for (unsigned n = 0; n < kPieces; ++n)
        Format::finish(product, c, d, piece(n), sums[n][0], sums[n][1]);
    }
  }
}

void multiplyDoubles(MatrixProduct product, const Operands& operands) {
  using platform::FloatMode;
  const auto rounding = static_cast<MatrixRounding>(product.rounding);
  const bool is_directed = rounding != MatrixRounding::Nearest;
  const FloatMode usual = is_directed ? FloatMode::current() : FloatMode();
  if (is_directed) usual.with(rounding).enter();
  multiplyAs<DoubleFormat>(product, operands);
  if (is_directed) usual.enter();
}

void multiply(MatrixProduct product, const Operands& operands) {
  using enum MatrixInput;
  switch (static_cast<MatrixInput>(product.input)) {
    case F16: return multiplyAs<FloatFormat<F16>>(product, operands);
    case BF16: return multiplyAs<FloatFormat<BF16>>(product, operands);
    case TF32: return multiplyAs<FloatFormat<TF32>>(product, operands);
    case F64: return multiplyDoubles(product, operands);
    case Int8: return multiplyAs<IntegerFormat<8>>(product, operands);
    case Int4: return multiplyAs<IntegerFormat<4>>(product, operands);
    case XorBits: return multiplyAs<BitFormat<XorBits>>(product, operands);
    case AndBits: return multiplyAs<BitFormat<AndBits>>(product, operands);
  }
}

#ifdef HEDDLE_WITH_BYTE_PRODUCTS
template <auto kAddProducts, class Vector, size_t... kLane>
Vector byHalves(Words a, Words b, Vector sum, std::index_sequence<kLane...> /*half*/) {
  auto low = __builtin_shufflevector(sum, sum, kLane...);
  auto high = __builtin_shufflevector(sum, sum, 16 + kLane...);
  kAddProducts(low, __builtin_shufflevector(a, a, kLane...),
               __builtin_shufflevector(b, b, kLane...));
  kAddProducts(high, __builtin_shufflevector(a, a, 16 + kLane...),
               __builtin_shufflevector(b, b, 16 + kLane...));
  return __builtin_shufflevector(low, high, kLane..., 16 + kLane...);
}

// Unsigned bytes of A by signed ones of B. A signed A gets 128 added to each byte, and the sums
// start without the excess that this causes.
struct ByteFormat : IntegerSums {
  static constexpr unsigned kElements = 1;
  static constexpr bool kFlipsRows = true;
  static constexpr uint32_t kTops = 0x80808080;

  static Words element(const WarpRegister* from, unsigned /*i*/, bool is_signed) {
    return load(*from) ^ (is_signed ? kTops : 0);
  }
  // For the even columns of a line of sorted pieces, then the odd ones.
  static std::array<uint32_t, 8> excessOf(MatrixProduct product,
                                          const uint32_t (*pieces)[kWarpSize]) {
    Words sums = 0;
#pragma nounroll
    for (unsigned step = 0; step < product.depth; ++step) {
      sums =
          accumulate(product.signed_a ? kTops : 0, __builtin_bit_cast(Words, pieces[step]), sums);
    }
    const auto quarters = __builtin_bit_cast(std::array<Lanes<uint32_t, 8>, 4>, sums);
    return __builtin_bit_cast(std::array<uint32_t, 8>,
                              (quarters[0] + quarters[1]) + (quarters[2] + quarters[3]));
  }
  static Words accumulate(Words a, Words b, Words sum) {
    return byHalves<platform::addByteProducts>(a, b, sum, std::make_index_sequence<16>());
  }
};

// With two rows of pieces in registers. False if the product has no such code.
template <unsigned kColumns>
bool multiplyTiles(MatrixProduct product, const Operands& operands) {
  using enum MatrixInput;
  const auto as = [&]<class Format>(Format /*format*/) {
    multiplyAs<Format, 2, kColumns>(product, operands);
    return true;
  };
  switch (static_cast<MatrixInput>(product.input)) {
    case F16: return as(FloatFormat<F16>());
    case BF16: return as(FloatFormat<BF16>());
    case TF32: return as(FloatFormat<TF32>());
    case Int8: return product.signed_b && as(ByteFormat());
    default: return false;
  }
}

// Pairs of bfloat16, as they lie. The CPU rounds as BF16's FloatFormat does, but drops subnormals.
struct PairFormat : FloatFormat<MatrixInput::BF16> {
  using Element = uint32_t;
  static constexpr unsigned kElements = 1;

  static Words element(const WarpRegister* from, unsigned /*i*/, bool /*is_signed*/) {
    return load(*from);
  }
  static Floats accumulate(Words a, Words b, Floats sum) {
    return byHalves<platform::addPairProducts>(a, b, sum, std::make_index_sequence<16>());
  }
  // Whether all numbers are zero or so large that no sum can be subnormal.
  static bool suits(MatrixProduct product, const Operands& operands) {
    using Pairs = Lanes<uint16_t, 2 * kWarpSize>;
    // Doubling drops the sign, and a zero less one is the largest of all.
    Pairs factor = UINT16_MAX;
    for (unsigned i = 0; i < product.a().pieces() + product.b().pieces(); ++i) {
      const auto pairs = __builtin_bit_cast(Pairs, operands.a[i]);
      factor = __builtin_elementwise_min(factor, pairs + pairs - 1);
    }
    Words sum = UINT32_MAX;
    for (unsigned i = 0; i < 2 * product.c().pieces(); ++i) {
      sum = __builtin_elementwise_min(sum, (2 * load(operands.c[i])) - 1);
    }
    constexpr uint32_t kLeastFactor = std::bit_cast<uint32_t>(0x1p-50F) >> 16;
    constexpr uint32_t kLeastSum = std::bit_cast<uint32_t>(0x1p-100F);
    return __builtin_reduce_min(factor) >= 2 * kLeastFactor &&
           __builtin_reduce_min(sum) >= 2 * kLeastSum;
  }
};
#endif

// mma.m8n8k4 on halves is four products, each by lanes 4q to 4q + 3 and the four 16 above them.
void multiplyQuads(uint32_t selector, const WarpRegister* in, WarpRegister* out) {
  const auto product = std::bit_cast<MatrixProduct>(selector);
  const auto half = [](const WarpRegister* from, unsigned lane, unsigned i) {
    return std::bit_cast<_Float16>(static_cast<uint16_t>(from[i / 2][lane] >> (i % 2 * 16)));
  };
  std::fill_n(out, product.half_d ? 4 : 8, WarpRegister{});
  for (unsigned position = 0; position < 4 * 8 * 8; ++position) {
    const unsigned quad = position / 64 * 4;
    const unsigned row = position / 8 % 8;
    const unsigned column = position % 8;
    const auto factor = [&](const WarpRegister* from, bool crosswise, unsigned line, unsigned k) {
      const unsigned lanes = quad + (line / 4 * 16);
      return crosswise ? half(from, lanes + k, line % 4) : half(from, lanes + (line % 4), k);
    };
    // The lane and the element that hold this position of C or D.
    const auto holder = [&](bool of_halves) {
      const unsigned lanes = quad + (row / 4 * 16);
      return of_halves ? std::pair(lanes + (row % 4), column)
                       : std::pair(lanes + (row & 1) + (column & 2), (column & 5) + (row & 2));
    };
    const auto [c_lane, c] = holder(product.half_c);
    float sum = product.half_c ? half(in + 4, c_lane, c) : std::bit_cast<float>(in[4 + c][c_lane]);
    for (unsigned k = 0; k < 4; ++k) {
      sum += static_cast<float>(factor(in, product.a_by_columns, row, k)) *
             static_cast<float>(factor(in + 2, product.b_by_rows, column, k));
    }
    const auto [d_lane, d] = holder(product.half_d);
    if (product.half_d) {
      out[d / 2][d_lane] |= uint32_t{std::bit_cast<uint16_t>(static_cast<_Float16>(sum))}
                            << (d % 2 * 16);
    } else {
      out[d][d_lane] = std::bit_cast<uint32_t>(sum);
    }
  }
}

}  // namespace
}  // namespace heddle::jit::matrix

#pragma clang attribute pop

namespace heddle::jit::matrix {
namespace {

using Multiplier = void (*)(MatrixProduct product, const Operands& operands);

Multiplier anyProduct() {
  static const Multiplier routine = platform::Variants<multiply>::forWidestVectors(settings().cpu);
  return routine;
}

#ifdef HEDDLE_WITH_BYTE_PRODUCTS
HEDDLE_WITH_BYTE_PRODUCTS void usualProduct(MatrixProduct product, const Operands& operands) {
  if (product.in_memory && product.b_by_rows && !product.a_by_columns)
    return by_rows::multiply(product, operands);
  const bool done =
      product.rows % 2 == 0 && (product.columns % 2 == 0 ? multiplyTiles<2>(product, operands)
                                                         : multiplyTiles<1>(product, operands));
  if (!done) anyProduct()(product, operands);
}

HEDDLE_WITH_PAIR_PRODUCTS bool multiplyPairs(MatrixProduct product, const Operands& operands) {
  if (!PairFormat::suits(product, operands)) return false;
  multiplyAs<PairFormat, 2, 2>(product, operands);
  return true;
}

void productWithPairs(MatrixProduct product, const Operands& operands) {
  const bool done = static_cast<MatrixInput>(product.input) == MatrixInput::BF16 &&
                    !product.sparse && product.rows % 2 == 0 && product.columns % 2 == 0 &&
                    multiplyPairs(product, operands);
  if (!done) usualProduct(product, operands);
}
#endif

Multiplier bestProduct() {
#ifdef HEDDLE_WITH_BYTE_PRODUCTS
  if (platform::hasFastPairProducts(settings().cpu)) return productWithPairs;
  if (platform::hasByteProducts(settings().cpu)) return usualProduct;
#endif
  return anyProduct();
}

void multiplyKeepingSubnormals(MatrixProduct product, const Operands& operands) {
  static const Multiplier best = bestProduct();
  if (!product.cpu_flushes) return best(product, operands);
  platform::FloatMode().enter();
  best(product, operands);
  platform::FloatMode().flushingSubnormals().enter();
}

void matrixProduct(uint32_t selector, const WarpRegister* in, WarpRegister* out) {
  static constexpr auto kAdjacent = [] {
    std::array<uint32_t, 2UL * kMostPieces> offsets{};
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = i * sizeof(WarpRegister);
    return offsets;
  }();
  const auto product = std::bit_cast<MatrixProduct>(selector);
  const unsigned words = static_cast<MatrixInput>(product.input) == MatrixInput::F64 ? 2 : 1;
  const WarpRegister* b = in + (words * product.a().pieces() >> product.sparse);
  const WarpRegister* c = product.in_memory ? in + ((product.scalars() + kWarpSize - 1) / kWarpSize)
                                            : b + size_t{words * product.b().pieces()};
  WarpRegister dense[kMostPieces];
  if (product.sparse) {
    const WarpRegister& metadata = c[product.c().pieces() * (product.half_c ? 1UL : 2UL)];
    const unsigned unit_bits =
        static_cast<MatrixInput>(product.input) >= MatrixInput::Int8 ? 8 : 16;
    expandSparse({in, b}, unit_bits, metadata, product.metadata_lanes, dense);
    in = dense;
  }
  multiplyKeepingSubnormals(product, {in, b, {c, kAdjacent.data()}, {out, kAdjacent.data()}});
}

void matrixUpdate(uint32_t selector, const WarpRegister* in, WarpRegister* sums,
                  const uint32_t* offsets) {
  const auto product = std::bit_cast<MatrixProduct>(selector);
  multiplyKeepingSubnormals(product,
                            {in, in + product.a().pieces(), {sums, offsets}, {sums, offsets}});
}

HEDDLE_ROUTINE(MatrixUpdate, matrixUpdate);
HEDDLE_ROUTINE(MatrixProduct, matrixProduct);
HEDDLE_ROUTINE(QuadProducts, platform::Variants<multiplyQuads>::forMediumVectors(settings().cpu));

}  // namespace
}  // namespace heddle::jit::matrix
