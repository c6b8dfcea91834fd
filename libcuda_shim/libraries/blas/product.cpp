// Computes products, a tile of the result on each worker.
#include "libcuda_shim/libraries/blas/product.h"

#include <bit>
#include <climits>

#include "libcuda_shim/libraries/blas/tile_product.h"
#include "libcuda_shim/libraries/common/scratch.h"
#include "libcuda_shim/libraries/common/simd.h"

namespace heddle::libraries::blas {
namespace {

using Activation = Epilogue::Activation;
using Bias = Epilogue::Bias;

template <class T>
using Column = std::array<T, kRunLength>;

// GELU by its approximation with tanh, as cuBLAS computes it, or its derivative.
template <class T>
[[gnu::always_inline]] inline T gelu(T x, bool derivative) {
  constexpr T kScale = 0.7978845608028654;
  constexpr T kCubic = 0.044715;
  const T share = sigmoid(2 * kScale * (x + kCubic * x * x * x));
  if (!derivative) return x * share;
  return share + x * share * (1 - share) * 2 * kScale * (1 + 3 * kCubic * x * x);
}

// For part of one column, whose first row is a multiple of 8.
template <class T>
void activate(const Epilogue& epilogue, const Tile& tile, int64_t column, T* values) {
  const Matrix& auxiliary = epilogue.auxiliary;
  const bool has_auxiliary = auxiliary.arrays.data != nullptr;
  const auto mask = [&](int64_t i) -> std::byte& {
    return *auxiliary.arrays.at(CUDA_R_8I, tile.item,
                                (tile.row + i) / 8 + column * auxiliary.leading);
  };
  switch (epilogue.activation) {
    case Activation::None: return;
    case Activation::Relu:
      for (int64_t i = 0; has_auxiliary && i < tile.rows; ++i) {
        const std::byte earlier = i % 8 == 0 ? std::byte{} : mask(i);
        mask(i) = earlier | std::byte{values[i] > 0} << i % 8;
      }
      for (int64_t i = 0; i < tile.rows; ++i) values[i] = std::max<T>(values[i], 0);
      return;
    case Activation::ReluGradient:
      for (int64_t i = 0; i < tile.rows; ++i) {
        if ((mask(i) >> i % 8 & std::byte{1}) == std::byte{}) values[i] = 0;
      }
      return;
    case Activation::Gelu:
      if (has_auxiliary) write(values, tile.rows, auxiliary.column(tile.item, tile.row, column));
      return simd(tile.rows, [=](int64_t i) { values[i] = gelu(values[i], false); });
    case Activation::GeluGradient:
      Column<T> inputs;
      read(auxiliary.column(tile.item, tile.row, column), tile.rows, inputs.data());
      simd(tile.rows, [values, &inputs](int64_t i) { values[i] *= gelu(inputs[i], true); });
  }
}

// A value for each of the tile's rows: from the column if it has data, and else `otherwise`.
template <class T>
Column<T> forRows(const Matrix& column, const Tile& tile, T otherwise) {
  Column<T> values;
  std::fill_n(values.begin(), tile.rows, otherwise);
  if (column.arrays.data != nullptr) {
    read(column.column(tile.item, tile.row, 0), tile.rows, values.data());
  }
  return values;
}

template <class T>
bool readsC(const Product& product, T beta) {
  return beta != 0 || product.betas.arrays.data != nullptr;
}

// Notes the largest magnitude, and then scales the values for a type of eight bits.
template <class T>
void scaleResult(const Scales& scales, int64_t count, T* values) {
  if (scales.largest != nullptr) {
    // The bits of a magnitude are ordered as it is, and those of a NaN come last.
    uint32_t largest = 0;
    for (int64_t i = 0; i < count; ++i) {
      largest = std::max(largest,
                         std::bit_cast<uint32_t>(__builtin_fabsf(static_cast<float>(values[i]))));
    }
    __atomic_fetch_max(reinterpret_cast<uint32_t*>(scales.largest), largest, __ATOMIC_RELAXED);
  }
  for (int64_t i = 0; scales.d != nullptr && i < count; ++i) values[i] *= *scales.d;
}

// Turns a tile of A B into that of D.
template <class T>
void finish(const Product& product, const Tile& tile, T alpha, T beta, T* sums) {
  const Epilogue& epilogue = product.epilogue;
  const Scales& scales = product.scales;
  Column<T> alphas = forRows(product.alphas, tile, alpha);
  for (int64_t i = 0; scales.a != nullptr && i < tile.rows; ++i) {
    alphas[i] *= scales.a[scales.a_by_rows ? tile.row + i : 0];
  }
  const Column<T> betas = forRows(product.betas, tile, beta);
  const Column<T> bias =
      forRows<T>(epilogue.bias_use == Bias::Add ? epilogue.bias : Matrix(), tile, 0);
  const bool reads_c = readsC(product, beta);
  for (int64_t j = tile.column; j < tile.column + tile.columns; ++j, sums += tile.rows) {
    const RealOf<T> b_scale = scales.b != nullptr ? scales.b[scales.b_by_columns ? j : 0] : 1;
    simd(tile.rows,
         [&, sums, b_scale](int64_t i) { sums[i] = alphas[i] * b_scale * sums[i] + bias[i]; });
    if (reads_c) {
      Column<T> old;
      read(product.c.column(tile.item, tile.row, j), tile.rows, old.data());
      simd(tile.rows, [&, sums](int64_t i) { sums[i] += betas[i] * old[i]; });
    }
    if constexpr (!kIsComplex<T>) {
      activate(epilogue, tile, j, sums);
      scaleResult(scales, tile.rows, sums);
    }
    write(sums, tile.rows, product.d.column(tile.item, tile.row, j));
  }
}

// Stores the sum of each row as the gradient of the bias.
void sumRows(const Matrix& matrix, int64_t batch, int64_t rows, int64_t columns, const Matrix& to) {
  const int64_t runs = divideUp(rows, kRunLength);
  forEach(batch * runs, 8.0 * batch * rows * columns, [&](int64_t index) {
    const int64_t row = index % runs * kRunLength;
    const int64_t count = std::min(kRunLength, rows - row);
    Column<double> sums{};
    Column<double> terms;
    for (int64_t j = 0; j < columns; ++j) {
      read(matrix.column(index / runs, row, j), count, terms.data());
      for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
    }
    write(sums.data(), count, to.column(index / runs, row, 0));
  });
}

// Whether all of it can be done in place.
bool isPlain(const Product& product, Type type, bool reads_c) {
  const auto& [activation, auxiliary, bias_use, bias] = product.epilogue;
  const Matrix& c = product.c;
  const Matrix& d = product.d;
  const bool c_is_d = !c.transposed && c.arrays.data == d.arrays.data && c.leading == d.leading &&
                      c.arrays.stride == d.arrays.stride;
  return product.a.type == type && d.type == type && !d.transposed && (c_is_d || !reads_c) &&
         product.alphas.arrays.data == nullptr && activation == Activation::None &&
         bias_use != Bias::Add;
}

bool canReach(const Job& job, const Scales& scales, int64_t m, int64_t n) {
  const auto optional = [](const float* scale, int64_t count = 1) {
    return arrayOf(scale, scale != nullptr ? count : 0);
  };
  return job.allows(std::array{optional(scales.a, scales.a_by_rows ? m : 1),
                               optional(scales.b, scales.b_by_columns ? n : 1), optional(scales.d),
                               written(optional(scales.largest))});
}

// Whether the device can reach all the arrays that the product uses, given its factors.
bool canReach(const Job& job, const Product& product, bool reads_operands, bool reads_c) {
  const auto& [activation, auxiliary, bias_use, bias] = product.epilogue;
  const int64_t m = product.m;
  const int64_t n = product.n;
  const auto used_if = [&](bool used, const Matrix& matrix, int64_t rows, int64_t columns,
                           bool is_written = false) {
    Access access = matrix.access(rows, columns, used ? product.batch : 0);
    access.is_written = is_written;
    return access;
  };
  const bool is_mask = activation == Activation::Relu || activation == Activation::ReluGradient;
  const bool is_forward = activation == Activation::Relu || activation == Activation::Gelu;
  return canReach(job, product.scales, m, n) &&
         job.allows(std::array{
             used_if(reads_operands || bias_use == Bias::SumOfA, product.a, m, product.k),
             used_if(reads_operands || bias_use == Bias::SumOfB, product.b, product.k, n),
             used_if(reads_c, product.c, m, n), used_if(true, product.d, m, n, true),
             used_if(product.alphas.arrays.data != nullptr, product.alphas, m, 1),
             used_if(product.betas.arrays.data != nullptr, product.betas, m, 1),
             used_if(bias_use != Bias::None, bias, bias_use == Bias::SumOfB ? n : m, 1,
                     bias_use != Bias::Add),
             used_if(auxiliary.arrays.data != nullptr, auxiliary, is_mask ? divideUp(m, 8) : m, n,
                     is_forward)});
}

// False after a fault.
template <class T>
bool multiply(const Job& job, const Product& product) {
  if (!job.allows(std::array{product.alpha.access(), product.beta.access()})) return false;
  const T alpha = readOne<T>(product.scale, product.alpha.data());
  const T beta = readOne<T>(product.scale, product.beta.data());
  const int64_t k = alpha != 0 || product.alphas.arrays.data != nullptr ? product.k : 0;
  if (!canReach(job, product, k > 0, readsC(product, beta))) return false;

  if (k > 0 && isPlain(product, kTypeOf<T>, readsC(product, beta))) {
    forEachTile(product.size(), INT_MAX,
                [&](const Tile& tile) { multiplyInPlace(product, tile, alpha, beta); });
    return true;
  }
  if (product.scales.largest != nullptr) *product.scales.largest = 0;
  forEachTile(product.size(), kRunLength, [&](const Tile& tile) {
    const Scratch sums(tile.rows * tile.columns * sizeof(T));
    if (k > 0) {
      multiplyInto(product, tile, sums.data<T>());
    } else {
      std::fill_n(sums.data<T>(), tile.rows * tile.columns, T());
    }
    finish(product, tile, alpha, beta, sums.data<T>());
  });
  return true;
}

void run(const Job& job, const Product& product) {
  bool done = false;
  withWorkType(product.compute, [&]<class T>(T /*zero*/) { done = multiply<T>(job, product); });
  if (!done) return;
  const Matrix& bias = product.epilogue.bias;
  switch (product.epilogue.bias_use) {
    case Bias::SumOfD: return sumRows(product.d, product.batch, product.m, product.n, bias);
    case Bias::SumOfA: return sumRows(product.a, product.batch, product.m, product.k, bias);
    case Bias::SumOfB:
      return sumRows(product.b.transpose(), product.batch, product.n, product.k, bias);
    default: return;
  }
}

}  // namespace

Type computeType(unsigned compute, Type input) {
  switch (compute) {
    case 64:
    case 65: return kH;
    // The fast and emulated forms allow less precision, and do not demand it.
    case 68:
    case 69:
    case 74:
    case 75:
    case 77:
    case 78: return isComplex(input) ? kC : kS;
    case 70:
    case 71:
    case 79: return isComplex(input) ? kZ : kD;
    case 72:
    case 73: return CUDA_R_32I;
    // Before CUDA 11 the argument was a data type.
    default: return compute <= CUDA_R_32I ? static_cast<Type>(compute) : CUDA_R_4I;
  }
}

bool hasSupportedTypes(const Product& product) {
  const Type input = product.a.type;
  const Type output = product.d.type;
  if (isFp8(input)) {
    const Type old = product.c.type;
    const bool is_half = old == kH || old == CUDA_R_16BF;
    return isFp8(product.b.type) && product.compute == kS && product.scale == kS &&
           (old == output ? is_half || old == kS : is_half && isFp8(output));
  }
  if (product.b.type != input || product.c.type != output) return false;
  switch (product.compute) {
    case CUDA_R_32I:
      return input == CUDA_R_8I && (output == CUDA_R_32I || output == CUDA_R_8I) &&
             (product.scale == CUDA_R_32I || product.scale == kS);
    case kS:
      if (product.scale != kS) return false;
      if (input == kH || input == CUDA_R_16BF) return output == input || output == kS;
      return (input == kS || input == CUDA_R_8I) && output == kS;
    case kH:
    case kD:
    case kC:
    case kZ: return input == product.compute && output == input && product.scale == input;
    default: return false;
  }
}

Status submit(const Handle& handle, const Product& product) {
  return handle.submit([product](const Job& job) { run(job, product); });
}

}  // namespace heddle::libraries::blas
