// Each pointwise function, written once for floats and doubles.
#include "libcuda_shim/libraries/dnn/arithmetic/pointwise.h"

#include <cmath>
#include <numbers>

#include "libcuda_shim/libraries/common/simd.h"

namespace heddle::libraries::dnn {
namespace {

// A function that is common enough to get code for each width of vectors.
template <class T, class Function>
void wide(const Runs<T>& runs, const Function& function) {
  const T* b = runs.b != nullptr ? runs.b : runs.a;
  simd(runs.count,
       [=](int64_t i) { [[clang::always_inline]] runs.result[i] = function(runs.a[i], b[i]); });
}

template <class T, class Function>
void narrow(const Runs<T>& runs, const Function& function) {
  const T* b = runs.b != nullptr ? runs.b : runs.a;
  for (int64_t i = 0; i < runs.count; ++i) runs.result[i] = function(runs.a[i], b[i]);
}

template <class T>
T normalDistribution(T x) {
  return std::erfc(-x / std::numbers::sqrt2_v<T>) / 2;
}
template <class T>
T normalDensity(T x) {
  return std::exp(-x * x / 2) * std::numbers::inv_sqrtpi_v<T> / std::numbers::sqrt2_v<T>;
}

// The approximate GELU is x * sigmoid(x * (kLinear + kCubic * x * x)).
template <class T>
constexpr T kLinear = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
template <class T>
constexpr T kCubic = kLinear<T> * T(0.044715);

template <class T>
void arithmetic(const Pointwise& op, const Runs<T>& runs) {
  const bool nans = op.nans_propagate;
  switch (op.mode) {
    case CUDNN_POINTWISE_ADD: return wide(runs, [](T x, T b) { return x + b; });
    case CUDNN_POINTWISE_SUB: return wide(runs, [](T x, T b) { return x - b; });
    case CUDNN_POINTWISE_MUL: return wide(runs, [](T x, T b) { return x * b; });
    case CUDNN_POINTWISE_MAX: return wide(runs, [=](T x, T b) { return greater(x, b, nans); });
    case CUDNN_POINTWISE_MIN: return wide(runs, [=](T x, T b) { return -greater(-x, -b, nans); });
    case CUDNN_POINTWISE_EXP: return wide(runs, [](T x, T) { return exponential(x); });
    case CUDNN_POINTWISE_DIV: return narrow(runs, [](T x, T b) { return x / b; });
    case CUDNN_POINTWISE_ADD_SQUARE: return narrow(runs, [](T x, T b) { return x + b * b; });
    case CUDNN_POINTWISE_MOD: return narrow(runs, [](T x, T b) { return std::fmod(x, b); });
    case CUDNN_POINTWISE_POW: return narrow(runs, [](T x, T b) { return std::pow(x, b); });
    case CUDNN_POINTWISE_ATAN2: return narrow(runs, [](T x, T b) { return std::atan2(x, b); });
    case CUDNN_POINTWISE_SQRT: return narrow(runs, [](T x, T) { return std::sqrt(x); });
    case CUDNN_POINTWISE_RSQRT: return narrow(runs, [](T x, T) { return 1 / std::sqrt(x); });
    case CUDNN_POINTWISE_ABS: return narrow(runs, [](T x, T) { return std::abs(x); });
    case CUDNN_POINTWISE_CEIL: return narrow(runs, [](T x, T) { return std::ceil(x); });
    case CUDNN_POINTWISE_FLOOR: return narrow(runs, [](T x, T) { return std::floor(x); });
    case CUDNN_POINTWISE_COS: return narrow(runs, [](T x, T) { return std::cos(x); });
    case CUDNN_POINTWISE_SIN: return narrow(runs, [](T x, T) { return std::sin(x); });
    case CUDNN_POINTWISE_TAN: return narrow(runs, [](T x, T) { return std::tan(x); });
    case CUDNN_POINTWISE_LOG: return narrow(runs, [](T x, T) { return std::log(x); });
    case CUDNN_POINTWISE_ERF: return narrow(runs, [](T x, T) { return std::erf(x); });
    case CUDNN_POINTWISE_NEG: return narrow(runs, [](T x, T) { return -x; });
    case CUDNN_POINTWISE_RECIPROCAL: return narrow(runs, [](T x, T) { return 1 / x; });
    default: std::copy_n(runs.a, runs.count, runs.result);
  }
}

template <class T>
void relu(const Pointwise& op, const Runs<T>& runs) {
  const auto lower = static_cast<T>(op.lower);
  const auto upper = static_cast<T>(op.upper);
  const auto slope = static_cast<T>(op.slope);
  const bool nans = op.nans_propagate;
  if (op.mode == CUDNN_POINTWISE_RELU_BWD) {
    wide(runs, [=](T x, T dy) {
      const T below = slope == 0 ? 0 : slope * dy;
      return x > lower ? (x < upper ? dy : 0) : below;
    });
  } else if (slope == 0 && nans) {
    wide(runs, [=](T x, T) { return clamped(x, lower, upper); });
  } else if (slope == 0) {
    wide(runs, [=](T x, T) { return std::min(x > lower ? x : lower, upper); });
  } else {
    wide(runs,
         [=](T x, T) { return x < lower ? lower + slope * (x - lower) : std::min(x, upper); });
  }
}

template <class T>
void activation(const Pointwise& op, const Runs<T>& runs) {
  const auto k = static_cast<T>(op.coefficient);
  switch (op.mode) {
    case CUDNN_POINTWISE_TANH_FWD: return wide(runs, [](T x, T) { return hyperbolicTangent(x); });
    case CUDNN_POINTWISE_SIGMOID_FWD: return wide(runs, [](T x, T) { return sigmoid(x); });
    case CUDNN_POINTWISE_SWISH_FWD: return wide(runs, [=](T x, T) { return x * sigmoid(k * x); });
    case CUDNN_POINTWISE_ELU_FWD:
      return wide(runs, [=](T x, T) { return x > 0 ? x : k * exponentialMinusOne(x); });
    case CUDNN_POINTWISE_GELU_FWD:
      return narrow(runs, [](T x, T) { return x * normalDistribution(x); });
    case CUDNN_POINTWISE_GELU_APPROX_TANH_FWD:
      return wide(runs, [](T x, T) { return x * sigmoid(x * (kLinear<T> + kCubic<T> * x * x)); });
    case CUDNN_POINTWISE_SOFTPLUS_FWD:
      return narrow(runs, [=](T x, T) {
        return (std::max<T>(k * x, 0) + std::log1p(std::exp(-std::abs(k * x)))) / k;
      });
    default: return relu(op, runs);
  }
}

template <class T>
void gradient(const Pointwise& op, const Runs<T>& runs) {
  const auto k = static_cast<T>(op.coefficient);
  switch (op.mode) {
    case CUDNN_POINTWISE_TANH_BWD:
      return narrow(runs, [](T x, T dy) { return 4 * dy * sigmoid(2 * x) * sigmoid(-2 * x); });
    case CUDNN_POINTWISE_SIGMOID_BWD:
      return narrow(runs, [](T x, T dy) { return dy * sigmoid(x) * sigmoid(-x); });
    case CUDNN_POINTWISE_SWISH_BWD:
      return wide(runs, [=](T x, T dy) {
        const T gate = sigmoid(k * x);
        return dy * gate * (1 + k * x * (1 - gate));
      });
    case CUDNN_POINTWISE_ELU_BWD:
      return narrow(runs, [=](T x, T dy) { return x > 0 ? dy : dy * k * exponential(x); });
    case CUDNN_POINTWISE_GELU_BWD:
      return narrow(runs,
                    [](T x, T dy) { return dy * (normalDistribution(x) + x * normalDensity(x)); });
    case CUDNN_POINTWISE_GELU_APPROX_TANH_BWD:
      return narrow(runs, [](T x, T dy) {
        const T gate = sigmoid(x * (kLinear<T> + kCubic<T> * x * x));
        return dy * gate * (1 + x * (1 - gate) * (kLinear<T> + 3 * kCubic<T> * x * x));
      });
    case CUDNN_POINTWISE_SOFTPLUS_BWD:
      return narrow(runs, [=](T x, T dy) { return dy * sigmoid(k * x); });
    default: return relu(op, runs);
  }
}

template <class T>
void logic(const Pointwise& op, const Runs<T>& runs) {
  switch (op.mode) {
    case CUDNN_POINTWISE_CMP_EQ: return narrow(runs, [](T x, T b) { return x == b; });
    case CUDNN_POINTWISE_CMP_NEQ: return narrow(runs, [](T x, T b) { return x != b; });
    case CUDNN_POINTWISE_CMP_GT: return narrow(runs, [](T x, T b) { return x > b; });
    case CUDNN_POINTWISE_CMP_GE: return narrow(runs, [](T x, T b) { return x >= b; });
    case CUDNN_POINTWISE_CMP_LT: return narrow(runs, [](T x, T b) { return x < b; });
    case CUDNN_POINTWISE_CMP_LE: return narrow(runs, [](T x, T b) { return x <= b; });
    case CUDNN_POINTWISE_LOGICAL_AND: return narrow(runs, [](T x, T b) { return x && b; });
    case CUDNN_POINTWISE_LOGICAL_OR: return narrow(runs, [](T x, T b) { return x || b; });
    case CUDNN_POINTWISE_LOGICAL_NOT: return narrow(runs, [](T x, T) { return !x; });
    default:
      for (int64_t i = 0; i < runs.count; ++i) runs.result[i] = runs.c[i] ? runs.a[i] : runs.b[i];
  }
}

template <class T>
const T* scaled(const T* run, int64_t count, double scale, T* buffer) {
  if (run == nullptr || scale == 1) return run;
  // XLA passes uninitialised memory with a scale of 0.
  if (scale == 0) {
    std::fill_n(buffer, count, 0);
  } else {
    simd(count, [=](int64_t i) { buffer[i] = static_cast<T>(scale) * run[i]; });
  }
  return buffer;
}

}  // namespace

template <class T>
void Pointwise::operator()(const Runs<T>& given) const {
  alignas(64) T buffers[2][kLongestRun];
  Runs<T> runs = given;
  runs.a = scaled(runs.a, runs.count, scales[0], buffers[0]);
  runs.b = scaled(runs.b, runs.count, scales[1], buffers[1]);
  if (mode < CUDNN_POINTWISE_RELU_FWD) return arithmetic(*this, runs);
  if (mode < CUDNN_POINTWISE_RELU_BWD) return activation(*this, runs);
  if (mode < CUDNN_POINTWISE_CMP_EQ) return gradient(*this, runs);
  logic(*this, runs);
}
template void Pointwise::operator()(const Runs<float>&) const;
template void Pointwise::operator()(const Runs<double>&) const;

void Pointwise::apply(DataType type, const View& result, Blend blend,
                      std::initializer_list<View> inputs) const {
  inWorkType(type, [&]<class T>(T) { map<T>(result, blend, inputs, std::cref(*this)); });
}

int Pointwise::operands() const {
  const auto within = [&](int first, int last) { return first <= mode && mode <= last; };
  if (mode == CUDNN_POINTWISE_BINARY_SELECT) return 3;
  if (mode == CUDNN_POINTWISE_SQRT || mode == CUDNN_POINTWISE_LOGICAL_NOT ||
      within(CUDNN_POINTWISE_ABS, CUDNN_POINTWISE_RECIPROCAL) ||
      within(CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_GELU_APPROX_TANH_FWD)) {
    return 1;
  }
  const bool is_binary = mode == CUDNN_POINTWISE_ATAN2 ||
                         within(CUDNN_POINTWISE_ADD, CUDNN_POINTWISE_SUB) ||
                         within(CUDNN_POINTWISE_RELU_BWD, CUDNN_POINTWISE_GELU_APPROX_TANH_BWD) ||
                         within(CUDNN_POINTWISE_CMP_EQ, CUDNN_POINTWISE_CMP_LE) ||
                         within(CUDNN_POINTWISE_LOGICAL_AND, CUDNN_POINTWISE_LOGICAL_OR);
  return is_binary ? 2 : 0;
}

}  // namespace heddle::libraries::dnn
