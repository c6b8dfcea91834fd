// A product of halves that both lie in memory by rows, for CPUs with 32 vectors of 16 floats. B is
// widened as it is used, so the waits for its rows overlap the arithmetic. A vector holds the even
// or the odd columns of two rows of sums.
#pragma once

#include <bit>

#include "jit/routines/matrix_halves.h"

#pragma clang attribute push([[gnu::always_inline]], apply_to = function)

namespace heddle::jit::matrix::by_rows {

inline constexpr size_t kSide = 16;
inline constexpr size_t kRowsAhead = 32;
inline constexpr auto kEachColumn = std::make_index_sequence<kSide>();
using Row = Lanes<float, kSide>;
using Format = FloatFormat<MatrixInput::F16>;

inline Row widen(uint64_t address) {
  Lanes<_Float16, kSide> halves;
  std::memcpy(&halves, std::bit_cast<const void*>(address), sizeof halves);
  return convert<Row>(halves);
}

template <size_t... kLane>
Floats interleave(Row upper, Row lower, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(upper, lower, (kLane / 2) + (kLane % 2 * kSide)...);
}
template <size_t kOdd, size_t... kLane>
Row doubleColumns(Row row, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(row, row, (kLane / 2 * 2) + kOdd...);
}

// Four pairs of rows from two pieces that lie side by side, and back.
using Pairs = Lanes<float, 4 * kSide>;
template <size_t... kLane>
Pairs pairsOf(Floats left, Floats right, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(
      left, right,
      (kLane / 16 * 8) + (kLane % 2 * 4) + (kLane / 2 % 4) + (kLane / 8 % 2 * kWarpSize)...);
}
template <size_t kRight, size_t... kLane>
Floats pieceOf(Pairs pairs, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(
      pairs, pairs, (kLane / 8 * 16) + (kLane / 4 % 2) + (kLane % 4 * 2) + (8 * kRight)...);
}

using WideFragment = std::array<std::array<double, kSide>, kSide / 2>;  // pairs of floats
using TileSums = std::array<std::array<Row, kSide / 2>, 2>;

// The terms come in the same order as in any other product.
inline void addPiece(TileSums& sums, const WideFragment& a, size_t first, uint64_t b,
                     size_t stride) {
#pragma nounroll
  for (size_t turn = 0; turn < 8; ++turn) {
    const size_t k = (turn % 4 * 2) + (turn / 4);
    const Row row = widen(b + ((first + k) * stride));
    // The CPU does not foresee steps as long as a matrix's rows.
    __builtin_prefetch(std::bit_cast<const void*>(b + ((first + k + kRowsAhead) * stride)), 0, 2);
    const Row even = doubleColumns<0>(row, kEachColumn);
    const Row odd = doubleColumns<1>(row, kEachColumn);
#pragma unroll
    for (size_t pair = 0; pair < kSide / 2; ++pair) {
      const auto factors = __builtin_bit_cast(Row, Lanes<double, kSide / 2>(a[pair][first + k]));
      sums[0][pair] = __builtin_elementwise_fma(factors, even, sums[0][pair]);
      sums[1][pair] = __builtin_elementwise_fma(factors, odd, sums[1][pair]);
    }
  }
}

inline void multiply(MatrixProduct product, const Operands& operands) {
  const auto [a, b] = halvesOf(product, operands.a, operands.b);
  const size_t steps = product.depth / 2;
  for (size_t row = 0; row < product.rows; row += 2) {
    alignas(Row) std::array<WideFragment, kMostPieces / 4> left;
    for (size_t step = 0; step < steps; ++step) {
#pragma unroll
      for (size_t pair = 0; pair < kSide / 2; ++pair) {
        const uint64_t upper = a.fragments[(row / 2 * steps) + step] + (2 * pair * a.stride);
        const Floats both = interleave(widen(upper), widen(upper + a.stride), kEachLane);
        std::memcpy(&left[step][pair], &both, sizeof both);
      }
    }
    for (size_t column = 0; column < product.columns; column += 2) {
      const auto piece = [&](size_t lower, size_t right) {
        return product.c().piece(row + lower, column + right);
      };
      TileSums sums;
#pragma unroll
      for (size_t n = 0; n < 4; ++n) {
        const Pairs pairs = pairsOf(Format::start(product, operands.c, piece(n / 2, 0), n % 2),
                                    Format::start(product, operands.c, piece(n / 2, 1), n % 2),
                                    std::make_index_sequence<4 * kSide>());
        std::memcpy(&sums[n % 2][n / 2 * 4], &pairs, sizeof pairs);
      }
#pragma nounroll
      for (size_t step = 0; step < product.depth; ++step) {
        addPiece(sums, left[step / 2], step % 2 * 8, b.fragments[(column / 2 * steps) + (step / 2)],
                 b.stride);
      }
#pragma unroll
      for (size_t lower = 0; lower < 2; ++lower) {
        const auto even = __builtin_bit_cast(std::array<Pairs, 2>, sums[0])[lower];
        const auto odd = __builtin_bit_cast(std::array<Pairs, 2>, sums[1])[lower];
        Format::finish(product, operands.c, operands.d, piece(lower, 0),
                       pieceOf<0>(even, kEachLane), pieceOf<0>(odd, kEachLane));
        Format::finish(product, operands.c, operands.d, piece(lower, 1),
                       pieceOf<1>(even, kEachLane), pieceOf<1>(odd, kEachLane));
      }
    }
  }
}

}  // namespace heddle::jit::matrix::by_rows

#pragma clang attribute pop
