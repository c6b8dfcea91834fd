// Pools what oneDNN does not, one row of the output at a time.
#include "libcuda_shim/libraries/dnn/arithmetic/pooling.h"

#include <limits>

#include "libcuda_shim/libraries/common/simd.h"
#include "libcuda_shim/libraries/dnn/arithmetic/map.h"

namespace heddle::libraries::dnn {
namespace {

// The tensors are images of pixels, each of `depth` elements. A planar tensor has an image for each
// channel.
template <class T>
class Pooler {
 public:
  Pooler(const Pooling& pooling, const Tensor& x, const Tensor& y)
      : pooling_(pooling),
        sweep_(pooling.window, x, y),
        depth_(usualOrderOf(x) == kChannelsLast ? x.sizes[1] : 1),
        images_(x.sizes[0] * x.sizes[1] / depth_),
        image_size_(x.count(2) * depth_),
        row_size_(sweep_.rowLength() * depth_),
        operations_(16.0 * y.count() * pooling.window.taps()),
        shares_(pooling.takesMaximum() ? 0 : y.count(2) * sizeof(T)) {
    for (int64_t row = 0; row < sweep_.rows() && !pooling.takesMaximum(); ++row) findShares(row);
  }

  void forward(const T* x, T* y) const {
    forEach(images_ * sweep_.rows(), operations_, [&](int64_t index) {
      const T* image = x + index / sweep_.rows() * image_size_;
      const int64_t row = index % sweep_.rows();
      T* result = y + index * row_size_;
      if (pooling_.takesMaximum()) return findMaxima(image, row, result);
      std::fill_n(result, row_size_, 0);
      pair(row, [=](int64_t out, int64_t in) { result[out] += image[in]; });
      divide(row, result, result);
    });
  }

  // Windows overlap, so one piece takes a whole image.
  void backward(const T* x, const T* dy, T* dx) const {
    forEach(images_, operations_, [&](int64_t index) {
      const Scratch memory(2 * row_size_ * sizeof(T));
      T* result = dx + index * image_size_;
      std::fill_n(result, image_size_, 0);
      for (int64_t row = 0; row < sweep_.rows(); ++row) {
        const T* gradients = dy + (index * sweep_.rows() + row) * row_size_;
        T* rest = memory.data<T>();
        if (pooling_.takesMaximum()) {
          std::copy_n(gradients, row_size_, rest);
          route(x + index * image_size_, row, rest, rest + row_size_, result);
        } else {
          divide(row, gradients, rest);
          pair(row, [=](int64_t out, int64_t in) { result[in] += rest[out]; });
        }
      }
    });
  }

 private:
  // Calls body(index in the row, index in the image) for each element of each of a row's windows.
  template <class Body>
  void pair(int64_t row, const Body& body) const {
    const int64_t depth = depth_;
    const int64_t step = sweep_.step();
    sweep_.forEachTap(row, [&](const Tap& tap) {
      if (depth == 1) {
        for (int64_t i = 0; i < tap.count; ++i) body(tap.first + i, tap.source + i * step);
        return;
      }
      vectorised([=] {
        for (int64_t i = 0; i < tap.count; ++i) {
          lanes(depth, [&](int64_t c) {
            body((tap.first + i) * depth + c, (tap.source + i * step) * depth + c);
          });
        }
      });
    });
  }

  void findMaxima(const T* image, int64_t row, T* maxima) const {
    std::fill_n(maxima, row_size_, -std::numeric_limits<T>::infinity());
    pair(row, [=, nans = pooling_.nans == CUDNN_PROPAGATE_NAN](int64_t out, int64_t in) {
      maxima[out] = greater(maxima[out], image[in], nans);
    });
  }

  void route(const T* image, int64_t row, T* rest, T* maxima, T* result) const {
    findMaxima(image, row, maxima);
    pair(row, [=](int64_t out, int64_t in) {
      const bool is_it =
          (image[in] == maxima[out]) | (__builtin_isnan(image[in]) & __builtin_isnan(maxima[out]));
      const T gradient = rest[out];
      result[in] += is_it ? gradient : 0;
      rest[out] = is_it ? 0 : gradient;
    });
  }

  // What each of a row's sums is multiplied by.
  void findShares(int64_t row) {
    T* shares = shares_.data<T>() + row * sweep_.rowLength();
    const bool counts_padding = pooling_.mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
    std::fill_n(shares, sweep_.rowLength(), counts_padding ? pooling_.window.taps() : 0);
    sweep_.forEachTap(row, [&](const Tap& tap) {
      for (int64_t i = 0; i < tap.count && !counts_padding; ++i) ++shares[tap.first + i];
    });
    for (int64_t i = 0; i < sweep_.rowLength(); ++i) shares[i] = 1 / std::max<T>(shares[i], 1);
  }

  void divide(int64_t row, const T* sums, T* means) const {
    const T* shares = shares_.data<T>() + row * sweep_.rowLength();
    for (int64_t i = 0; i < sweep_.rowLength(); ++i) {
      for (int64_t c = i * depth_; c < (i + 1) * depth_; ++c) means[c] = sums[c] * shares[i];
    }
  }

  const Pooling& pooling_;
  Sweep sweep_;
  int64_t depth_;
  int64_t images_;
  int64_t image_size_;
  int64_t row_size_;
  double operations_;
  Scratch shares_;
};

}  // namespace

void Pooling::forward(const View& x, const View& y, Blend blend) const {
  inWorkType(x.tensor.type, [&]<class T>(T) {
    const Input input(x, kDataTypeOf<T>, usualOrderOf(x.tensor));
    const Output output(y, kDataTypeOf<T>, usualOrderOf(x.tensor), blend);
    if (!std::is_same_v<T, float> || !forwardByOneDnn(input, output)) {
      Pooler<T>(*this, x.tensor, y.tensor).forward(input.as<T>(), output.as<T>());
    }
    output.store();
  });
}

void Pooling::backward(const View& x, const View& dy, const View& dx, Blend blend) const {
  inWorkType(dx.tensor.type, [&]<class T>(T) {
    const Order& order = usualOrderOf(dx.tensor);
    const Input input(x, kDataTypeOf<T>, order);
    const Input gradients(dy, kDataTypeOf<T>, order);
    const Output output(dx, kDataTypeOf<T>, order, blend);
    if (!std::is_same_v<T, float> || !backwardByOneDnn(input, gradients, output)) {
      Pooler<T>(*this, dx.tensor, dy.tensor)
          .backward(input.as<T>(), gradients.as<T>(), output.as<T>());
    }
    output.store();
  });
}

}  // namespace heddle::libraries::dnn
