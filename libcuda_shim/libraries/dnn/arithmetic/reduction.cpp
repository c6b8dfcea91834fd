// Reduces rows, after the reduced axes have been brought together.
#include "libcuda_shim/libraries/dnn/arithmetic/reduction.h"

#include <algorithm>
#include <cmath>

#include "libcuda_shim/libraries/common/parallel.h"
#include "libcuda_shim/libraries/common/simd.h"
#include "libcuda_shim/libraries/dnn/arithmetic/map.h"

namespace heddle::libraries::dnn {
namespace {

template <class T, class Term>
double sumOf(const T* row, int64_t count, const Term& term) {
  return vectorised(
      [=] { return sumOfLanes<double>(count, [=](int64_t i) { return term(row[i]); }); });
}

template <class T>
double combine(cudnnReduceTensorOp_t op, const T* row, int64_t count) {
  if (op == CUDNN_REDUCE_TENSOR_NORM1) {
    return sumOf(row, count, [](double x) { return std::abs(x); });
  }
  if (op == CUDNN_REDUCE_TENSOR_NORM2) {
    return std::sqrt(sumOf(row, count, [](double x) { return x * x; }));
  }
  if (op == CUDNN_REDUCE_TENSOR_ADD || op == CUDNN_REDUCE_TENSOR_AVG) {
    const double sum = sumOf(row, count, [](double x) { return x; });
    return op == CUDNN_REDUCE_TENSOR_ADD ? sum : sum / static_cast<double>(count);
  }
  double product = 1;
  for (int64_t i = 0; i < count; ++i) {
    if (row[i] != 0 || op == CUDNN_REDUCE_TENSOR_MUL) product *= row[i];
  }
  return product;
}

// The first of the best elements.
template <class T>
int64_t choose(const Reduction& reduction, const T* row, int64_t count) {
  const auto merit = [&](T x) {
    if (reduction.op == CUDNN_REDUCE_TENSOR_AMAX) return std::abs(x);
    return reduction.op == CUDNN_REDUCE_TENSOR_MAX ? x : -x;
  };
  int64_t best = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (std::isnan(row[i]) && reduction.nans_propagate) return i;
    if (merit(row[i]) > merit(row[best]) || std::isnan(row[best])) best = i;
  }
  return best;
}

}  // namespace

void Reduction::apply(const View& x, const View& result, Blend blend, uint32_t* indices) const {
  Order order = kPlanar;
  std::ranges::stable_partition(order, [&](int axis) { return result.tensor.sizes[axis] > 1; });
  const int64_t rows = result.tensor.count();
  const int64_t length = x.tensor.count() / rows;
  const Output values(result, CUDNN_DATA_DOUBLE, kPlanar, blend);
  inWorkType(x.tensor.type, [&]<class T>(T) {
    const Input input(x, kDataTypeOf<T>, order);
    forEach(rows, 32.0 * x.tensor.count(), [&](int64_t index) {
      const T* row = input.as<T>() + index * length;
      double& value = values.as<double>()[index];
      if (chooses()) {
        const int64_t best = choose(*this, row, length);
        value = op == CUDNN_REDUCE_TENSOR_AMAX ? std::abs(row[best]) : row[best];
        if (indices != nullptr) indices[index] = static_cast<uint32_t>(best);
      } else {
        value = combine(op, row, length);
      }
    });
  });
  values.store();
}

}  // namespace heddle::libraries::dnn
