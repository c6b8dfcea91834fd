// Widens factors of halves, from their fragments' registers or from memory.
#pragma once

#include <array>

#include "jit/routines/matrix_formats.h"

#pragma clang attribute push([[gnu::always_inline]], apply_to = function)

namespace heddle::jit::matrix {

// A factor of halves, in registers or in memory.
struct HalfFactor {
  Tiling tiling;
  const WarpRegister* registers;
  const uint64_t* fragments = nullptr;  // see MatrixProduct::in_memory
  size_t stride = 0;
  bool crosswise = false;
};

inline std::array<HalfFactor, 2> halvesOf(MatrixProduct product, const WarpRegister* a,
                                          const WarpRegister* b) {
  if (!product.in_memory) return {{{product.a(), a}, {product.b(), b}}};
  const auto* fragments = reinterpret_cast<const uint64_t*>(a) + 1;
  return {{{product.a(), nullptr, fragments, (*a)[0], product.a_by_columns != 0},
           {product.b(), nullptr, fragments + (product.a().pieces() / 4), (*a)[1],
            product.b_by_rows != 0}}};
}

using HalfPiece = Lanes<_Float16, 2 * kWarpSize>;  // eight rows of eight

inline HalfPiece loadPiece(const std::byte* start, size_t stride) {
  using Row = Lanes<uint32_t, 4>;
  const auto join = []<size_t... kLane>(auto low, auto high,
                                        std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(low, high, kLane...);
  };
  const auto two = [&](size_t row) {
    std::array<Row, 2> both;
    for (const size_t i : {0, 1}) std::memcpy(&both[i], start + ((row + i) * stride), sizeof(Row));
    return join(both[0], both[1], std::make_index_sequence<8>());
  };
  const auto four = [&](size_t row) {
    return join(two(row), two(row + 2), std::make_index_sequence<16>());
  };
  return __builtin_bit_cast(HalfPiece, join(four(0), four(4), kEachLane));
}

// A piece's two elements in each lane. Those of B are in the order of sortColumns.
template <bool kIsB, bool kCrosswise, size_t... kLane>
void widenPiece(HalfPiece piece, Floats* to, std::index_sequence<kLane...> /*lanes*/) {
  constexpr auto kAt = [](size_t lane, size_t i) {
    const size_t line = kIsB ? (lane % 4 * 2) + (lane / 4 % 2) : lane / 4;
    const size_t k = (2 * (kIsB ? lane / 8 : lane % 4)) + i;
    return kCrosswise ? (8 * k) + line : (8 * line) + k;
  };
  to[0] = convert<Floats>(__builtin_shufflevector(piece, piece, kAt(kLane, 0)...));
  to[1] = convert<Floats>(__builtin_shufflevector(piece, piece, kAt(kLane, 1)...));
}

template <bool kIsB>
void widenHalves(const HalfFactor& factor, Floats* to) {
  const auto [tiling, registers, fragments, stride, crosswise] = factor;
  const auto for_each_piece = [&](auto widen) {
    for (size_t line = 0; line < tiling.across; ++line) {
#pragma nounroll
      for (size_t step = 0; step < tiling.along; ++step, to += 2) widen(line, step);
    }
  };
  const auto start = [&](size_t line, size_t step, size_t row, size_t column) {
    const uint64_t fragment = fragments[(line / 2 * (tiling.along / 2)) + (step / 2)];
    return reinterpret_cast<const std::byte*>(fragment + (row % 2 * 8 * stride) +
                                              (column % 2 * 16));
  };
  if (registers != nullptr) {
    for_each_piece([&](size_t line, size_t step) {
      widenPiece<kIsB, false>(__builtin_bit_cast(HalfPiece, registers[tiling.piece(line, step)]),
                              to, kEachLane);
    });
  } else if (crosswise) {
    // The lines' pieces lie side by side, and their rows may all compete for one set of the cache.
    for (size_t step = 0; step < tiling.along; ++step) {
#pragma nounroll
      for (size_t line = 0; line < tiling.across; ++line) {
        widenPiece<kIsB, true>(loadPiece(start(line, step, step, line), stride),
                               to + (2 * ((line * tiling.along) + step)), kEachLane);
      }
    }
  } else {
    for_each_piece([&](size_t line, size_t step) {
      widenPiece<kIsB, false>(loadPiece(start(line, step, line, step), stride), to, kEachLane);
    });
  }
}

}  // namespace heddle::jit::matrix

#pragma clang attribute pop
