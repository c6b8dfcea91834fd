// Cuts tensors into runs along the result's innermost axis.
#include "libcuda_shim/libraries/dnn/arithmetic/map.h"

#include <algorithm>

#include "libcuda_shim/libraries/common/parallel.h"
#include "libcuda_shim/libraries/common/simd.h"

namespace heddle::libraries::dnn {
namespace {

constexpr size_t kOperands = 4;  // the result is the first
using Steps = std::array<int64_t, kOperands>;

// The operands' axes from the innermost on, joined where they follow each other in all of them.
class Walk {
 public:
  Walk(const View& result, std::initializer_list<View> inputs) : views_{&result} {
    std::ranges::transform(inputs, views_.begin() + 1,
                           [](const View& input) { return input.data ? &input : nullptr; });
    const Order order = orderOf(result.tensor);
    for (int place = result.tensor.rank - 1; place >= 0; --place) add(order[place]);
    rank_ = std::max(rank_, 1);
  }

  // How many elements follow this one in its row, itself included.
  [[nodiscard]] int64_t restOfRow(int64_t index) const { return sizes_[0] - index % sizes_[0]; }

  // The runs that start at that element. One of an absent operand has no data.
  [[nodiscard]] std::array<Run, kOperands> runsAt(int64_t index) const {
    Steps offsets{};
    for (int axis = 0; axis < rank_; index /= sizes_[axis++]) {
      for (size_t i = 0; i < kOperands; ++i) offsets[i] += index % sizes_[axis] * steps_[axis][i];
    }
    std::array<Run, kOperands> runs{};
    for (size_t i = 0; i < kOperands; ++i) {
      if (views_[i] == nullptr) continue;
      const Type type = elementTypeOf(views_[i]->tensor.type);
      runs[i] = {type, advance(views_[i]->data, type, offsets[i]), steps_[0][i]};
    }
    return runs;
  }

 private:
  void add(int axis) {
    const int64_t size = views_[0]->tensor.sizes[axis];
    if (size == 1) return;
    Steps steps{};
    bool joins = rank_ > 0;
    for (size_t i = 0; i < kOperands; ++i) {
      if (views_[i] != nullptr && views_[i]->tensor.sizes[axis] > 1) {
        steps[i] = views_[i]->tensor.strides[axis];
      }
      joins = joins && steps[i] == steps_[rank_ - 1][i] * sizes_[rank_ - 1];
    }
    if (joins) {
      sizes_[rank_ - 1] *= size;
    } else {
      sizes_[rank_] = size;
      steps_[rank_++] = steps;
    }
  }

  std::array<const View*, kOperands> views_{};
  int rank_ = 0;
  Sizes sizes_{1};
  std::array<Steps, CUDNN_DIM_MAX> steps_{};
};

template <class T>
bool isPlain(const Run& run) {
  return run.type == kTypeOf<T> && run.step == 1;
}

template <class T>
const T* load(const Run& run, int64_t count, T* buffer) {
  if (run.data == nullptr || isPlain<T>(run)) return static_cast<const T*>(run.data);
  if (run.step == 0) {
    simd(count, [=, value = readOne<T>(run.type, run.data)](int64_t i) { buffer[i] = value; });
  } else {
    read(run, count, buffer);
  }
  return buffer;
}

template <class T>
void mapRun(const std::array<Run, kOperands>& runs, int64_t count, Blend blend,
            const Kernel<T>& kernel) {
  alignas(64) T buffers[kOperands][kLongestRun];
  T* target = isPlain<T>(runs[0]) ? static_cast<T*>(const_cast<void*>(runs[0].data)) : buffers[0];
  T* result = blend.isPlain() ? target : buffers[0];
  kernel({count, load(runs[1], count, buffers[1]), load(runs[2], count, buffers[2]),
          load(runs[3], count, buffers[3]), result});
  const auto alpha = static_cast<T>(blend.alpha);
  const auto beta = static_cast<T>(blend.beta);
  if (blend.beta != 0) {
    const T* old = load(runs[0], count, buffers[1]);
    simd(count, [=](int64_t i) { target[i] = alpha * result[i] + beta * old[i]; });
  } else if (blend.alpha != 1) {
    simd(count, [=](int64_t i) { target[i] = alpha * result[i]; });
  }
  if (target == buffers[0]) write(target, count, runs[0]);
}

}  // namespace

template <class T>
void map(const View& result, Blend blend, std::initializer_list<View> inputs,
         const Kernel<T>& kernel) {
  const int64_t total = result.tensor.count();
  if (total == 0) return;
  const Walk walk(result, inputs);
  forEachRun(1, total, kLongestRun, 32.0 * total, [&](int64_t, int64_t index, int64_t length) {
    for (const int64_t end = index + length; index < end;) {
      const int64_t count = std::min({kLongestRun, walk.restOfRow(index), end - index});
      mapRun(walk.runsAt(index), count, blend, kernel);
      index += count;
    }
  });
}
template void map(const View&, Blend, std::initializer_list<View>, const Kernel<float>&);
template void map(const View&, Blend, std::initializer_list<View>, const Kernel<double>&);

void copy(const View& from, const View& to, Blend blend) {
  const bool is_wide = workTypeOf(to.tensor.type) == CUDNN_DATA_DOUBLE;
  inWorkType(is_wide ? to.tensor.type : from.tensor.type, [&]<class T>(T) {
    map<T>(to, blend, {from},
           [](const Runs<T>& runs) { std::copy_n(runs.a, runs.count, runs.result); });
  });
}

void fill(const View& result, double value) {
  inWorkType(result.tensor.type, [&]<class T>(T) {
    map<T>(result, {}, {}, [&](const Runs<T>& runs) {
      std::fill_n(runs.result, runs.count, static_cast<T>(value));
    });
  });
}

Input::Input(const View& given, const Tensor& wanted) : View{wanted, given.data} {
  if (data == nullptr || given.tensor.matches(wanted)) return;
  copy_ = Temporary(wanted);
  data = copy_.data;
  copy(given, *this);
}

Output::Output(const View& given, const Tensor& wanted, Blend blend)
    : View{wanted, given.data}, given_(given), blend_(blend) {
  if (data != nullptr && blend.isPlain() && given.tensor.matches(wanted)) return;
  copy_ = Temporary(wanted);
  data = copy_.data;
}

void Output::store() const {
  if (given_.data != nullptr && given_.data != data) copy(*this, given_, blend_);
}

}  // namespace heddle::libraries::dnn
