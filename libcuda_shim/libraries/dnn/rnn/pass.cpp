// Multiplies by the input's weights for all steps at once, and by the recurrent ones step by step.
#include "libcuda_shim/libraries/dnn/rnn/pass.h"

#include <cmath>

#include "libcuda_shim/libraries/common/parallel.h"
#include "libcuda_shim/libraries/common/simd.h"
#include "libcuda_shim/libraries/dnn/rnn/cells.h"
#include "libcuda_shim/libraries/dnn/rnn/factor.h"

namespace heddle::libraries::dnn {
namespace {

// A matrix in memory of its own.
template <class T>
class Owned : public Matrix<T> {
 public:
  Owned(int64_t rows, int64_t columns)
      : Matrix<T>{nullptr, rows, columns}, memory_(rows * columns * sizeof(T)) {
    this->data = memory_.data<T>();
  }

 private:
  Scratch memory_;
};

template <class T>
void add(const T* term, int64_t count, T* sum) {
  simd(count, [=](int64_t i) { sum[i] += term[i]; });
}

template <class T>
void addRows(const Matrix<T>& rows, T* sum) {
  if (sum == nullptr) return;
  forEachRun(1, rows.columns, 256, 16.0 * rows.rows * rows.columns,
             [&](int64_t, int64_t first, int64_t count) {
               for (int64_t i = 0; i < rows.rows; ++i) add(rows.row(i) + first, count, sum + first);
             });
}

// Sequences are independent, so workers that each have enough of them need not meet at each step.
int64_t groupFor(const Network& network, const Batch& batch) {
  constexpr int64_t kFewestRanks = 8;
  const int64_t workers = heddleWorkerCount();
  const double operations = 8.0 * batch.rows() * network.hidden * (network.output + 64);
  const bool divides = batch.size() >= workers * kFewestRanks && piecesFor(operations) > 1;
  return divides ? divideUp(batch.size(), workers) : batch.size();
}

}  // namespace

template <class T>
Pass<T>::Pass(const Network& network, const Batch& batch, const Reserve<T>& reserve, int64_t index)
    : network_(network),
      batch_(batch),
      index_(index),
      is_reversed_(index % network.directions == 1),
      parameters_(network.parametersOf(index)),
      saved_(reserve.savedBy(index)),
      output_(reserve.outputOf(index / network.directions)
                  .someColumns(is_reversed_ * network.output, network.output)),
      group_(groupFor(network, batch)) {}

template <class T>
T* Pass<T>::before(int64_t step, int64_t rank, const Matrix<T>& saved,
                   const Matrix<T>& first) const {
  const int64_t earlier = is_reversed_ ? step + 1 : step - 1;
  return rank < batch_.widthAt(earlier) ? saved.row(batch_.firstRow(earlier) + rank)
                                        : first.row(rank);
}

// Calls body(step, ranks) for the steps in turn, with those of a group's ranks that have the step.
template <class T>
template <class Body>
void Pass<T>::forEachStep(bool goes_back, const Body& body) const {
  const int64_t groups = divideUp(batch_.size(), group_);
  forEach(groups, groups > 1 ? HUGE_VAL : 0, [&](int64_t group) {
    for (int64_t turn = 0; turn < batch_.steps(); ++turn) {
      const int64_t step = stepAt(goes_back ? batch_.steps() - 1 - turn : turn);
      const int64_t count = std::min(group_, batch_.widthAt(step) - group * group_);
      if (count > 0) body(step, Ranks{group * group_, count});
    }
  });
}

template <class T>
template <class Body>
void Pass<T>::forEachRank(int64_t count, const Body& body) const {
  forEach(count, group_ < batch_.size() ? 0 : 64.0 * count * saved_.gates.columns, body);
}

template <class T>
void Pass<T>::forward(T* weights, const Matrix<T>& input, const States& first,
                      const States& last) const {
  const int64_t hidden = network_.hidden;
  const int64_t width = saved_.gates.columns;
  if (parameters_.input.rows > 0) {
    multiply(input, parameters_.input.in(weights).transpose(), saved_.gates);
  } else {
    for (int64_t i = 0; i < input.rows * network_.gates(); ++i) {
      std::copy_n(input.row(i / network_.gates()), hidden, saved_.gates.data + i * hidden);
    }
  }
  const Owned<T> h(batch_.size(), network_.output);
  const Owned<T> c(batch_.size(), saved_.states.columns);
  const Owned<T> terms(batch_.size(), width);
  batch_.gatherStates(first.h, index_, h);
  batch_.gatherStates(first.c, index_, c);
  const std::vector<T> zeros(width);
  const auto bias = [&](const Parameter& parameter) -> const T* {
    return parameter.rows > 0 ? weights + parameter.offset : zeros.data();
  };
  const bool is_alone = group_ == batch_.size();
  const Factor<T> recurrent(parameters_.recurrent.in(weights).transpose(), group_, batch_.rows(),
                            is_alone);
  const Factor<T> projection(parameters_.projection.in(weights).transpose(), group_, batch_.rows(),
                             is_alone);
  forEachStep(false, [&](int64_t step, Ranks ranks) {
    const int64_t row = batch_.firstRow(step) + ranks.first;
    const Matrix<T> own_h = h.someRows(ranks.first, ranks.count);
    const Matrix<T> own_terms = network_.cell == CUDNN_GRU
                                    ? saved_.recurrent.someRows(row, ranks.count)
                                    : terms.someRows(ranks.first, ranks.count);
    const Matrix<T> results =
        network_.projects() ? saved_.unprojected.someRows(row, ranks.count) : own_h;
    recurrent.multiply(own_h, own_terms);
    forEachRank(ranks.count, [&](int64_t i) {
      T* state = network_.cell == CUDNN_LSTM ? c.row(ranks.first + i) : own_h.row(i);
      stepCells<T>(network_,
                   {saved_.gates.row(row + i), own_terms.row(i), bias(parameters_.input_bias),
                    bias(parameters_.recurrent_bias), state, results.row(i)});
      std::copy_n(state, saved_.states.columns, saved_.states.row(row + i));
    });
    if (network_.projects()) projection.multiply(results, own_h);
    for (int64_t i = 0; i < ranks.count; ++i) {
      std::copy_n(own_h.row(i), own_h.columns, output_.row(row + i));
    }
  });
  batch_.scatterStates(h, last.h, index_);
  batch_.scatterStates(c, last.c, index_);
}

template <class T>
void Pass<T>::backward(T* weights, const States& first, const Matrix<T>& doutput,
                       const States& dlast, const Matrix<T>& dinput, const States& dfirst) const {
  const int64_t hidden = network_.hidden;
  const bool is_lstm = network_.cell == CUDNN_LSTM;
  const Owned<T> first_state(batch_.size(), hidden);
  const Owned<T> dh(batch_.size(), network_.output);
  const Owned<T> dstate(batch_.size(), hidden);
  const Owned<T> dunprojected(batch_.size(), saved_.unprojected.columns);
  batch_.gatherStates(is_lstm ? first.c : first.h, index_, first_state);
  batch_.gatherStates(dlast.h, index_, dh);
  batch_.gatherStates(dlast.c, index_, dstate);
  const bool is_alone = group_ == batch_.size();
  const Factor<T> recurrent(parameters_.recurrent.in(weights), group_, batch_.rows(), is_alone);
  const Factor<T> projection(parameters_.projection.in(weights), group_, batch_.rows(), is_alone);
  forEachStep(true, [&](int64_t step, Ranks ranks) {
    const int64_t row = batch_.firstRow(step) + ranks.first;
    const Matrix<T> own_dh = dh.someRows(ranks.first, ranks.count);
    for (int64_t i = 0; i < ranks.count; ++i) {
      add(doutput.row(row + i) + is_reversed_ * dh.columns, dh.columns, own_dh.row(i));
      std::copy_n(own_dh.row(i), saved_.dprojected.columns, saved_.dprojected.row(row + i));
    }
    const Matrix<T> dresults =
        network_.projects() ? dunprojected.someRows(ranks.first, ranks.count) : own_dh;
    if (network_.projects()) projection.multiply(own_dh, dresults);
    forEachRank(ranks.count, [&](int64_t i) {
      const T* previous =
          before(step, ranks.first + i, is_lstm ? saved_.states : output_, first_state);
      differentiateCells<T>(network_, {saved_.gates.row(row + i), saved_.recurrent.row(row + i),
                                       saved_.states.row(row + i), previous, dresults.row(i),
                                       saved_.dgates.row(row + i), saved_.drecurrent.row(row + i),
                                       dstate.row(ranks.first + i)});
    });
    recurrent.multiply(recurrentGradients().someRows(row, ranks.count), own_dh);
    if (network_.cell == CUDNN_GRU) add(dstate.row(ranks.first), ranks.count * hidden, own_dh.data);
  });
  batch_.scatterStates(dh, dfirst.h, index_);
  batch_.scatterStates(dstate, dfirst.c, index_);

  if (parameters_.input.rows > 0) {
    return multiply(saved_.dgates, parameters_.input.in(weights), dinput,
                    is_reversed_ ? Sum::Add : Sum::Replace);
  }
  if (!is_reversed_) std::fill_n(dinput.data, dinput.rows * hidden, 0);
  for (int64_t i = 0; i < dinput.rows * network_.gates(); ++i) {
    add(saved_.dgates.data + i * hidden, hidden, dinput.row(i / network_.gates()));
  }
}

template <class T>
void Pass<T>::addGradients(const Matrix<T>& input, const View& first_h, T* dweights) const {
  const Owned<T> first(batch_.size(), network_.output);
  const Owned<T> previous(batch_.rows(), network_.output);
  batch_.gatherStates(first_h, index_, first);
  forEach(batch_.steps(), 32.0 * previous.rows * previous.columns, [&](int64_t step) {
    for (int64_t rank = 0; rank < batch_.widthAt(step); ++rank) {
      std::copy_n(before(step, rank, output_, first), previous.columns,
                  previous.row(batch_.firstRow(step) + rank));
    }
  });
  const auto add_product = [&](const Parameter& parameter, const Matrix<T>& gradients,
                               const Matrix<T>& values) {
    if (parameter.rows > 0) {
      multiply(gradients.transpose(), values, parameter.in(dweights), Sum::Add);
    }
  };
  add_product(parameters_.input, saved_.dgates, input);
  add_product(parameters_.recurrent, recurrentGradients(), previous);
  add_product(parameters_.projection, saved_.dprojected, saved_.unprojected);
  addRows(saved_.dgates, parameters_.input_bias.in(dweights).data);
  addRows(recurrentGradients(), parameters_.recurrent_bias.in(dweights).data);
}

template class Pass<float>;
template class Pass<double>;

}  // namespace heddle::libraries::dnn
