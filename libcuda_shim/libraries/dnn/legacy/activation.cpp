// Activations and their gradients.
#include "libcuda_shim/libraries/common/simd.h"
#include "libcuda_shim/libraries/dnn/legacy/descriptors.h"

namespace heddle::libraries::dnn {
namespace {

// These gradients need only y, so a program may have overwritten x.
template <class T>
void gradientFromOutput(const ActivationDescriptor& activation, const Runs<T>& runs) {
  const auto each = [&](const auto& slope) {
    simd(runs.count, [=](int64_t i) { runs.result[i] = runs.b[i] * slope(runs.a[i]); });
  };
  const auto alpha = static_cast<T>(activation.coefficient);
  switch (activation.mode) {
    case CUDNN_ACTIVATION_SIGMOID: return each([](T y) { return y * (1 - y); });
    case CUDNN_ACTIVATION_TANH: return each([](T y) { return 1 - y * y; });
    default: return each([=](T y) { return y > 0 ? 1 : y + alpha; });
  }
}

Status set(ActivationDescriptor* activation, cudnnActivationMode_t mode, cudnnNanPropagation_t nans,
           double coefficient) {
  if (!isUpTo(mode, CUDNN_ACTIVATION_SWISH) || !isUpTo(nans, CUDNN_PROPAGATE_NAN)) {
    return bad("there is no such mode");
  }
  *activation = {{}, mode, nans, coefficient, activation->swish_beta};
  return kSuccess;
}

Status get(const ActivationDescriptor* activation, cudnnActivationMode_t* mode,
           cudnnNanPropagation_t* nans, double* coefficient) {
  return answer(mode, activation->mode, nans, activation->nans, coefficient,
                activation->coefficient);
}

Status setSwishBeta(ActivationDescriptor* activation, double beta) {
  activation->swish_beta = beta;
  return kSuccess;
}

Status getSwishBeta(const ActivationDescriptor* activation, double* beta) {
  return answer(beta, activation->swish_beta);
}

constexpr const char* kIdentity = "the identity is only for fused calls";

Status forward(const Handle* handle, const ActivationDescriptor* activation, const void* alpha,
               const TensorDescriptor* x_tensor, const void* x_data, const void* beta,
               const TensorDescriptor* y_tensor, void* y_data) {
  Task task(handle);
  const View x = task.reads(x_tensor, x_data);
  const View y = task.writes(y_tensor, y_data);
  task.requireSameSizes({x, y});
  task.require(activation->mode != CUDNN_ACTIVATION_IDENTITY, kIdentity);
  return task.submit([=, op = activation->forward(), blend = task.blend(alpha, beta, y_tensor)] {
    op.apply(x.tensor.type, y, blend, {x});
  });
}

Status backward(const Handle* handle, const ActivationDescriptor* descriptor, const void* alpha,
                const TensorDescriptor* y_tensor, const void* y_data,
                const TensorDescriptor* dy_tensor, const void* dy_data,
                const TensorDescriptor* x_tensor, const void* x_data, const void* beta,
                const TensorDescriptor* dx_tensor, void* dx_data) {
  Task task(handle);
  const View y = task.reads(y_tensor, y_data);
  const View dy = task.reads(dy_tensor, dy_data);
  const View x = task.reads(x_tensor, x_data);
  const View dx = task.writes(dx_tensor, dx_data);
  task.requireSameSizes({x, y, dy, dx});
  task.require(descriptor->mode != CUDNN_ACTIVATION_IDENTITY, kIdentity);
  return task.submit([=, activation = *descriptor, blend = task.blend(alpha, beta, dx_tensor)] {
    activation.backward(y, dy, x, dx, blend);
  });
}

[[gnu::used]] void exportNames() {
  HEDDLE_DESCRIPTOR(Activation, ActivationDescriptor);
  HEDDLE_EXPORT(cudnnSetActivationDescriptor, set);
  HEDDLE_EXPORT(cudnnGetActivationDescriptor, get);
  HEDDLE_EXPORT(cudnnSetActivationDescriptorSwishBeta, setSwishBeta);
  HEDDLE_EXPORT(cudnnGetActivationDescriptorSwishBeta, getSwishBeta);
  HEDDLE_EXPORT(cudnnActivationForward, forward);
  HEDDLE_EXPORT(cudnnActivationBackward, backward);
}

}  // namespace

Pointwise ActivationDescriptor::forward() const {
  constexpr std::array kModes{CUDNN_POINTWISE_SIGMOID_FWD, CUDNN_POINTWISE_RELU_FWD,
                              CUDNN_POINTWISE_TANH_FWD,    CUDNN_POINTWISE_RELU_FWD,
                              CUDNN_POINTWISE_ELU_FWD,     CUDNN_POINTWISE_IDENTITY,
                              CUDNN_POINTWISE_SWISH_FWD};
  Pointwise op{.mode = kModes[mode], .nans_propagate = nans == CUDNN_PROPAGATE_NAN};
  op.coefficient = mode == CUDNN_ACTIVATION_SWISH ? swish_beta : coefficient;
  if (mode == CUDNN_ACTIVATION_CLIPPED_RELU) op.upper = coefficient;
  return op;
}

void ActivationDescriptor::backward(const View& y, const View& dy, const View& x, const View& dx,
                                    Blend blend) const {
  Pointwise op = forward();
  if (op.mode == CUDNN_POINTWISE_IDENTITY) return copy(dy, dx, blend);
  if (op.mode == CUDNN_POINTWISE_RELU_FWD || op.mode == CUDNN_POINTWISE_SWISH_FWD) {
    op.mode = mode == CUDNN_ACTIVATION_SWISH ? CUDNN_POINTWISE_SWISH_BWD : CUDNN_POINTWISE_RELU_BWD;
    return op.apply(dx.tensor.type, dx, blend, {x, dy});
  }
  inWorkType(dx.tensor.type, [&]<class T>(T) {
    map<T>(dx, blend, {y, dy}, [&](const Runs<T>& runs) { gradientFromOutput(*this, runs); });
  });
}

}  // namespace heddle::libraries::dnn
