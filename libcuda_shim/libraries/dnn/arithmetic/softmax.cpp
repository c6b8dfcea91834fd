// Takes a block of lines through each step of softmax together. oneDNN's softmax would lose NaNs.
#include "libcuda_shim/libraries/dnn/arithmetic/softmax.h"

#include <cmath>

#include "libcuda_shim/libraries/common/parallel.h"
#include "libcuda_shim/libraries/common/simd.h"
#include "libcuda_shim/libraries/dnn/arithmetic/map.h"

namespace heddle::libraries::dnn {
namespace {

constexpr int64_t kMostLines = 256;

// Lines whose elements are `step` apart. They follow each other if that is 1, and else lie side by
// side. Functions take an element's index and its line.
struct Block {
  template <class Body>
  void forEachElement(const Body& body) const {
    if (step != 1) return across(body);
    vectorised([=, *this] {
      for (int64_t line = 0; line < lines; ++line) {
        lanes(length, [&](int64_t i) { body(first + line * length + i, line); });
      }
    });
  }

  // With a line in each lane.
  template <class Body>
  void across(const Body& body) const {
    vectorised([=, *this] {
      for (int64_t i = 0; i < length; ++i) {
        lanes(lines, [&](int64_t line) { body(first + i * step + line, line); });
      }
    });
  }

  template <class T, class Term>
  void sum(T* sums, const Term& term) const {
    if (step == 1) {
      return vectorised([=, *this] {
        for (int64_t line = 0; line < lines; ++line) {
          const int64_t start = first + line * length;
          sums[line] = sumOfLanes<T>(length, [&](int64_t i) { return term(start + i, line); });
        }
      });
    }
    std::fill_n(sums, lines, 0);
    across([=](int64_t i, int64_t line) { sums[line] += term(i, line); });
  }

  template <class T>
  void findLargest(T* tops, const T* x) const {
    if (step == 1) {
      return vectorised([=, *this] {
        for (int64_t line = 0; line < lines; ++line) {
          tops[line] = largestOf(x + first + line * length, length);
        }
      });
    }
    std::copy_n(x + first, lines, tops);
    across([=](int64_t i, int64_t line) { tops[line] = greater(tops[line], x[i], true); });
  }

  int64_t first, lines, length, step;
};

template <class Body>
void forEachBlock(const Tensor& tensor, bool spans_image, const Body& body) {
  constexpr int64_t kBlockElements = 4096;
  const int64_t length = spans_image ? tensor.count(1) : tensor.sizes[1];
  const int64_t step = spans_image || usualOrderOf(tensor) == kChannelsLast ? 1 : tensor.count(2);
  // Lines that lie side by side are those of one image.
  const int64_t images = step == 1 ? 1 : tensor.sizes[0];
  const int64_t lines = tensor.count() / length / images;
  const int64_t most = std::clamp<int64_t>(kBlockElements / length, step == 1 ? 1 : 64, kMostLines);
  const int64_t blocks = divideUp(lines, most);
  forEach(images * blocks, 64.0 * tensor.count(), [&](int64_t index) {
    const int64_t line = index % blocks * most;
    body(Block{index / blocks * lines * length + (step == 1 ? line * length : line),
               std::min(most, lines - line), length, step});
  });
}

template <class T>
void normalise(const Block& block, bool is_logarithmic, const T* x, T* y) {
  alignas(64) T memory[2][kMostLines];
  T* tops = memory[0];
  T* sums = memory[1];
  block.findLargest(tops, x);
  if (is_logarithmic) {
    block.sum(sums, [=](int64_t i, int64_t n) { return exponential(x[i] - tops[n]); });
    std::transform(sums, sums + block.lines, sums, [](T sum) { return std::log(sum); });
    return block.forEachElement([=](int64_t i, int64_t n) { y[i] = x[i] - tops[n] - sums[n]; });
  }
  block.forEachElement([=](int64_t i, int64_t n) { y[i] = exponential(x[i] - tops[n]); });
  block.sum(sums, [=](int64_t i, int64_t) { return y[i]; });
  simd(block.lines, [=](int64_t n) { sums[n] = 1 / sums[n]; });
  block.forEachElement([=](int64_t i, int64_t n) { y[i] *= sums[n]; });
}

template <class T>
void differentiate(const Block& block, bool is_logarithmic, const T* y, const T* dy, T* dx) {
  alignas(64) T memory[kMostLines];
  T* sums = memory;
  if (is_logarithmic) {
    block.sum(sums, [=](int64_t i, int64_t) { return dy[i]; });
    block.forEachElement(
        [=](int64_t i, int64_t n) { dx[i] = dy[i] - exponential(y[i]) * sums[n]; });
  } else {
    block.sum(sums, [=](int64_t i, int64_t) { return y[i] * dy[i]; });
    block.forEachElement([=](int64_t i, int64_t n) { dx[i] = y[i] * (dy[i] - sums[n]); });
  }
}

}  // namespace

void Softmax::forward(const View& x, const View& y, Blend blend) const {
  inWorkType(x.tensor.type, [&]<class T>(T) {
    const Input input(x, kDataTypeOf<T>, usualOrderOf(x.tensor));
    const Output output(y, input.tensor, blend);
    forEachBlock(input.tensor, spans_image, [&](const Block& block) {
      normalise(block, is_logarithmic, input.as<T>(), output.as<T>());
    });
    output.store();
  });
}

void Softmax::backward(const View& y, const View& dy, const View& dx, Blend blend) const {
  inWorkType(y.tensor.type, [&]<class T>(T) {
    const Input values(y, kDataTypeOf<T>, usualOrderOf(y.tensor));
    const Input gradients(dy, values.tensor);
    const Output output(dx, values.tensor, blend);
    forEachBlock(values.tensor, spans_image, [&](const Block& block) {
      differentiate(block, is_logarithmic, values.as<T>(), gradients.as<T>(), output.as<T>());
    });
    output.store();
  });
}

}  // namespace heddle::libraries::dnn
