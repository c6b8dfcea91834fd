// The equations of the four kinds of cell.
#include "libcuda_shim/libraries/dnn/rnn/cells.h"

#include "libcuda_shim/libraries/common/simd.h"

namespace heddle::libraries::dnn {
namespace {

template <class T>
[[gnu::always_inline]] inline T sumAt(const CellStep<T>& step, int64_t i) {
  return step.gates[i] + step.input_bias[i] + (step.recurrent[i] + step.recurrent_bias[i]);
}

// The gates are those of the input, of forgetting, the candidate, and that of the output. As in
// cuDNN, the state is clipped where it is read.
template <class T>
void stepLstm(const CellStep<T>& step, int64_t n, T lowest, T highest) {
  vectorised([=] {
    T* gates = step.gates;
    lanes(2 * n, [&](int64_t i) { gates[i] = sigmoid(sumAt(step, i)); });
    lanes(n, [&](int64_t i) { gates[2 * n + i] = hyperbolicTangent(sumAt(step, 2 * n + i)); });
    lanes(n, [&](int64_t i) { gates[3 * n + i] = sigmoid(sumAt(step, 3 * n + i)); });
    lanes(n, [&](int64_t i) {
      const T previous = clamped(step.state[i], lowest, highest);
      step.state[i] = gates[n + i] * previous + gates[i] * gates[2 * n + i];
      step.output[i] =
          gates[3 * n + i] * hyperbolicTangent(clamped(step.state[i], lowest, highest));
    });
  });
}

template <class T>
void differentiateLstm(const CellGradient<T>& step, int64_t n, T lowest, T highest) {
  simd(n, [=](int64_t i) {
    const T* gates = step.gates + i;
    T* dgates = step.dgates + i;
    const T input = gates[0], forget = gates[n], candidate = gates[2 * n], output = gates[3 * n];
    const auto through_clip = [=](T state, T slope) {
      return state < lowest || state > highest ? 0 : slope;
    };
    const T squashed = hyperbolicTangent(clamped(step.state[i], lowest, highest));
    const T dstate = step.dstate[i] + through_clip(step.state[i], step.doutput[i] * output *
                                                                      (1 - squashed * squashed));
    dgates[0] = dstate * candidate * input * (1 - input);
    const T previous = clamped(step.previous[i], lowest, highest);
    dgates[n] = dstate * previous * forget * (1 - forget);
    dgates[2 * n] = dstate * input * (1 - candidate * candidate);
    dgates[3 * n] = step.doutput[i] * squashed * output * (1 - output);
    step.dstate[i] = through_clip(step.previous[i], dstate * forget);
  });
}

// The gates are those of resetting and of updating, and the candidate.
template <class T>
void stepGru(const CellStep<T>& step, int64_t n) {
  vectorised([=] {
    T* gates = step.gates;
    lanes(2 * n, [&](int64_t i) { gates[i] = sigmoid(sumAt(step, i)); });
    lanes(n, [&](int64_t i) {
      const int64_t last = 2 * n + i;
      const T memory = step.recurrent[last] += step.recurrent_bias[last];
      gates[last] = hyperbolicTangent(gates[last] + step.input_bias[last] + gates[i] * memory);
      step.output[i] = (1 - gates[n + i]) * gates[last] + gates[n + i] * step.state[i];
    });
  });
}

template <class T>
void differentiateGru(const CellGradient<T>& step, int64_t n) {
  simd(n, [=](int64_t i) {
    const T* gates = step.gates + i;
    T* dgates = step.dgates + i;
    T* drecurrent = step.drecurrent + i;
    const T reset = gates[0], update = gates[n], candidate = gates[2 * n];
    const T doutput = step.doutput[i];
    const T dcandidate = doutput * (1 - update) * (1 - candidate * candidate);
    drecurrent[0] = dgates[0] = dcandidate * step.recurrent[2 * n + i] * reset * (1 - reset);
    drecurrent[n] = dgates[n] = doutput * (step.previous[i] - candidate) * update * (1 - update);
    dgates[2 * n] = dcandidate;
    drecurrent[2 * n] = dcandidate * reset;
    step.dstate[i] = doutput * update;
  });
}

}  // namespace

template <class T>
void stepCells(const Network& network, const CellStep<T>& step) {
  const int64_t n = network.hidden;
  switch (network.cell) {
    case CUDNN_LSTM: return stepLstm<T>(step, n, network.lowest, network.highest);
    case CUDNN_GRU: return stepGru(step, n);
    case CUDNN_RNN_TANH:
      return simd(n, [=](int64_t i) {
        step.output[i] = step.gates[i] = hyperbolicTangent(sumAt(step, i));
      });
    case CUDNN_RNN_RELU:
      return simd(n, [=](int64_t i) {
        step.output[i] = step.gates[i] = greater<T>(0, sumAt(step, i), /*nans_propagate=*/true);
      });
  }
}

template <class T>
void differentiateCells(const Network& network, const CellGradient<T>& step) {
  const int64_t n = network.hidden;
  const T* gates = step.gates;
  switch (network.cell) {
    case CUDNN_LSTM: return differentiateLstm<T>(step, n, network.lowest, network.highest);
    case CUDNN_GRU: return differentiateGru(step, n);
    case CUDNN_RNN_TANH:
      return simd(n,
                  [=](int64_t i) { step.dgates[i] = step.doutput[i] * (1 - gates[i] * gates[i]); });
    case CUDNN_RNN_RELU:
      return simd(n, [=](int64_t i) { step.dgates[i] = gates[i] > 0 ? step.doutput[i] : 0; });
  }
}

template void stepCells(const Network&, const CellStep<float>&);
template void stepCells(const Network&, const CellStep<double>&);
template void differentiateCells(const Network&, const CellGradient<float>&);
template void differentiateCells(const Network&, const CellGradient<double>&);

}  // namespace heddle::libraries::dnn
