// Convolutions, their gradients and their algorithms. Every algorithm runs the same code.
#include "libcuda_shim/libraries/dnn/legacy/convolution.h"

#include <chrono>

#include "libcuda_shim/libraries/common/simd.h"

namespace heddle::libraries::dnn {
namespace {

constexpr ByRole<int> kAlgorithmCounts{CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                                       CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT,
                                       CUDNN_CONVOLUTION_FWD_ALGO_COUNT};

// The three kinds differ only in the type of `algo`.
using Performance = cudnnConvolutionFwdAlgoPerf_t;

Status check(const Convolution& convolution, int algorithm) {
  if (!isUpTo(algorithm, kAlgorithmCounts[convolution.result] - 1)) {
    return bad("there is no such algorithm");
  }
  const char* problem = convolution.problem();
  return problem != nullptr ? bad(problem) : kSuccess;
}

float millisecondsOf(const Convolution& convolution) {
  ByRole<Temporary> tensors;
  for (const Role role : {kX, kW, kY}) {
    tensors[role] = Temporary(convolution.tensors[role]);
    fill(tensors[role], 0);
  }
  const auto start = std::chrono::steady_clock::now();
  convolution.run({tensors[kX].data, tensors[kW].data, tensors[kY].data}, {});
  return std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
}

// The calls for one result. They take the two other tensors first, in the order of their roles.
template <Role kResult>
struct Calls {
  template <Role kRole>
  using Given = const std::conditional_t<kRole == kW, FilterDescriptor, TensorDescriptor>*;
  static constexpr Role kFirst = rolesFor(kResult)[0];
  static constexpr Role kSecond = rolesFor(kResult)[1];
  using First = Given<kFirst>;
  using Second = Given<kSecond>;
  using Result = Given<kResult>;

  template <class T>
  static ByRole<T> byRole(const T& first, const T& second, const T& result) {
    ByRole<T> all;
    all[kFirst] = first;
    all[kSecond] = second;
    all[kResult] = result;
    return all;
  }

  static Convolution describe(First a, Second b, const ConvolutionDescriptor* descriptor,
                              Result result) {
    const auto [x, w, y] = byRole<Tensor>(*a, *b, *result);
    return descriptor->with(kResult, x, w, y);
  }

  static Status run(const Handle* handle, const void* alpha, First a, const void* a_data, Second b,
                    const void* b_data, const ConvolutionDescriptor* descriptor, int algorithm,
                    void* /*workspace*/, size_t /*workspace_bytes*/, const void* beta,
                    Result result, void* result_data) {
    Task task(handle);
    const Convolution convolution = describe(a, b, descriptor, result);
    task.check(check(convolution, algorithm));
    const auto data = byRole(task.reads(a, a_data).data, task.reads(b, b_data).data,
                             task.writes(result, result_data).data);
    return task.submit(
        [=, blend = task.blend(alpha, beta, result)] { convolution.run(data, blend); });
  }

  static Status workspace(const Handle* /*handle*/, First a, Second b,
                          const ConvolutionDescriptor* descriptor, Result result, int algorithm,
                          size_t* bytes) {
    const Status status = check(describe(a, b, descriptor, result), algorithm);
    return status != kSuccess ? status : answer(bytes, 0);
  }

  static Status algorithms(const Handle* /*handle*/, int* count) {
    return answer(count, kAlgorithmCounts[kResult]);
  }

  // Offers algorithm 1, which on a GPU too is deterministic and takes every shape.
  template <bool kTimes>
  static Status find(const Handle* /*handle*/, First a, Second b,
                     const ConvolutionDescriptor* descriptor, Result result, int requested,
                     int* returned, Performance* performances) {
    const Convolution convolution = describe(a, b, descriptor, result);
    if (const Status status = check(convolution, 1); status != kSuccess) return status;
    if (requested < 1) return bad("no algorithm is requested");
    const Performance performance{.algo = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                  .status = kSuccess,
                                  .time = kTimes ? millisecondsOf(convolution) : -1,
                                  .determinism = CUDNN_DETERMINISTIC,
                                  .mathType = descriptor->math};
    return answer(performances, performance, returned, 1);
  }

  static Status findWithData(const Handle* handle, First a, const void* /*a_data*/, Second b,
                             const void* /*b_data*/, const ConvolutionDescriptor* descriptor,
                             Result result, void* /*result_data*/, int requested, int* returned,
                             Performance* performances, void* /*workspace*/, size_t /*bytes*/) {
    return find<true>(handle, a, b, descriptor, result, requested, returned, performances);
  }
};

// y = activation(alpha1 * sums + alpha2 * z + bias), where z may be absent.
template <class T>
void finish(const View& sums, const std::array<double, 2>& alphas, const View& z, const View& bias,
            const Pointwise& activation, const View& y) {
  const auto alpha1 = static_cast<T>(alphas[0]);
  const auto alpha2 = static_cast<T>(alphas[1]);
  map<T>(y, {}, {sums, bias, z}, [&](const Runs<T>& runs) {
    simd(runs.count, [=](int64_t i) {
      runs.result[i] = alpha1 * runs.a[i] + runs.b[i] + (runs.c ? alpha2 * runs.c[i] : 0);
    });
    activation(Runs<T>{runs.count, runs.result, nullptr, nullptr, runs.result});
  });
}

Status fused(const Handle* handle, const void* alpha1, const TensorDescriptor* x_tensor,
             const void* x_data, const FilterDescriptor* w_tensor, const void* w_data,
             const ConvolutionDescriptor* descriptor, int algorithm, void* /*workspace*/,
             size_t /*workspace_bytes*/, const void* alpha2, const TensorDescriptor* z_tensor,
             const void* z_data, const TensorDescriptor* bias_tensor, const void* bias_data,
             const ActivationDescriptor* activation, const TensorDescriptor* y_tensor,
             void* y_data) {
  Task task(handle);
  const Tensor sums = packed(*y_tensor, workTypeOf(x_tensor->type), usualOrderOf(*y_tensor));
  const Convolution convolution = descriptor->with(kY, *x_tensor, *w_tensor, sums);
  task.check(check(convolution, algorithm));
  const std::array alphas{task.factor(alpha1, y_tensor), task.factor(alpha2, y_tensor)};
  const View x = task.reads(x_tensor, x_data);
  const View w = task.reads(w_tensor, w_data);
  const View z = alphas[1] != 0 ? task.reads(z_tensor, z_data) : View{};
  const View bias = task.reads(bias_tensor, bias_data);
  const View y = task.writes(y_tensor, y_data);
  task.requireSameSizes({y, z});
  task.require(bias_tensor->broadcastsTo(*y_tensor), "the bias does not suit the output");
  return task.submit([=, op = activation->forward()] {
    const Temporary result(sums);
    convolution.run({x.data, w.data, result.data}, {});
    inWorkType(sums.type, [&]<class T>(T) { finish<T>(result, alphas, z, bias, op, y); });
  });
}

#define HEDDLE_CONVOLUTION(name, role)                                                  \
  HEDDLE_EXPORT(cudnnConvolution##name, Calls<role>::run);                              \
  HEDDLE_EXPORT(cudnnGetConvolution##name##WorkspaceSize, Calls<role>::workspace);      \
  HEDDLE_EXPORT(cudnnGetConvolution##name##AlgorithmMaxCount, Calls<role>::algorithms); \
  HEDDLE_EXPORT(cudnnGetConvolution##name##Algorithm_v7, Calls<role>::find<false>);     \
  HEDDLE_EXPORT(cudnnFindConvolution##name##Algorithm, Calls<role>::find<true>);        \
  HEDDLE_EXPORT(cudnnFindConvolution##name##AlgorithmEx, Calls<role>::findWithData)

[[gnu::used]] void exportNames() {
  HEDDLE_CONVOLUTION(Forward, kY);
  HEDDLE_CONVOLUTION(BackwardData, kX);
  HEDDLE_CONVOLUTION(BackwardFilter, kW);
  HEDDLE_EXPORT(cudnnConvolutionBiasActivationForward, fused);
}

}  // namespace
}  // namespace heddle::libraries::dnn
