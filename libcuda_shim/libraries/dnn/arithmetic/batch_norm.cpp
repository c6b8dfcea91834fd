// Normalises a few channels at a time, so that a second pass finds them in the cache.
#include "libcuda_shim/libraries/dnn/arithmetic/batch_norm.h"

#include <cmath>
#include <vector>

#include "libcuda_shim/libraries/common/parallel.h"
#include "libcuda_shim/libraries/common/simd.h"
#include "libcuda_shim/libraries/dnn/arithmetic/map.h"

namespace heddle::libraries::dnn {
namespace {

// Some channels of a packed batch, which is `rows` by `channels` by `plane` elements. There are
// several only if they are the innermost axis.
struct Slab {
  // Calls body(band, first row, end) on bands that cover the rows.
  template <class Body>
  void forEachBand(const Body& body) const {
    const int64_t length = divideUp(rows, bands());
    forEach(bands(), operations(), [&](int64_t band) {
      body(band, std::min(rows, band * length), std::min(rows, (band + 1) * length));
    });
  }

  // Calls body(index, channel) for each element.
  template <class Body>
  void forEachElement(const Body& body) const {
    forEachBand([&](int64_t, int64_t begin, int64_t end) {
      vectorised([=, *this] {
        for (int64_t row = begin; row < end; ++row) {
          const int64_t start = (row * channels + first) * plane;
          if (plane == 1) {
            lanes(count, [&](int64_t i) { body(start + i, first + i); });
          } else {
            lanes(plane, [&](int64_t i) { body(start + i, first); });
          }
        }
      });
    });
  }

  // For each channel in turn, the sum of u(index, channel); then those of u times v.
  template <class U, class V>
  std::vector<double> sums(const U& u, const V& v) const {
    std::vector<double> parts(bands() * 2 * count);
    forEachBand([&](int64_t band, int64_t begin, int64_t end) {
      double* plain = &parts[band * 2 * count];
      if (plane > 1) return sumPlanes(begin, end, u, v, plain);
      // The sums are in memory, so each update takes several rows.
      const int64_t rest = end - (end - begin) % 4;
      sumRows<4>(begin, rest, u, v, plain);
      sumRows<1>(rest, end, u, v, plain);
    });
    for (int64_t band = 1; band < bands(); ++band) {
      simd(2 * count,
           [all = parts.data(), start = band * 2 * count](int64_t i) { all[i] += all[start + i]; });
    }
    return parts;
  }

  template <class U, class V>
  void sumPlanes(int64_t begin, int64_t end, const U& u, const V& v, double* sums) const {
    vectorised([=, *this] {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t start = (row * channels + first) * plane;
        double product = 0;
        sums[0] += sumOfLanes<double>(plane, [&](int64_t i) {
#pragma clang fp reassociate(on)
          const double term = u(start + i, first);
          product += term * v(start + i, first);
          return term;
        });
        sums[1] += product;
      }
    });
  }

  template <int kRows, class U, class V>
  void sumRows(int64_t begin, int64_t end, const U& u, const V& v, double* sums) const {
    vectorised([=, *this] {
      for (int64_t row = begin; row < end; row += kRows) {
        lanes(count, [&](int64_t i) {
          double plain = sums[i];
          double product = sums[count + i];
#pragma unroll
          for (int k = 0; k < kRows; ++k) {
            const int64_t index = (row + k) * channels + first + i;
            const double term = u(index, first + i);
            plain += term;
            product += term * v(index, first + i);
          }
          sums[i] = plain;
          sums[count + i] = product;
        });
      }
    });
  }

  [[nodiscard]] double population() const { return static_cast<double>(rows * plane); }
  [[nodiscard]] double operations() const { return 32 * population() * static_cast<double>(count); }
  // Many planes keep the workers busy without being cut.
  [[nodiscard]] int64_t bands() const {
    constexpr int64_t kFewestElements = 128;  // of a channel, since each band has sums of its own
    const int64_t wanted = divideUp(piecesFor(operations()), divideUp(channels, count));
    return std::min({wanted, rows, divideUp(rows * plane, kFewestElements)});
  }

  int64_t rows, channels, plane;
  int64_t first = 0;
  int64_t count = channels;
};

template <class T>
class Normaliser {
 public:
  explicit Normaliser(const BatchNorm& norm)
      : norm_(norm),
        order_(norm.is_spatial ? usualOrderOf(norm.x.tensor) : kPlanar),
        x_(norm.x, kType, order_),
        scale_(norm.scale, kType),
        factors_(scale_.tensor) {}

  void train(const View& y, Blend blend, double momentum) const {
    const Output output(y, kType, order_, blend);
    const Input bias(norm_.bias, kType);
    const Output means(norm_.saved_mean, scale_.tensor);
    const Output inverses(norm_.saved_inverse_deviation, scale_.tensor);
    const Temporary variances(scale_.tensor);
    forEachSlab([&](const Slab& slab) {
      measure(slab, means.as<T>(), inverses.as<T>(), variances.as<T>());
      normalise(slab, means.as<T>(), inverses.as<T>(), bias.as<T>(), output.as<T>());
    });
    for (const Output* result : {&output, &means, &inverses}) result->store();
    const Blend moving{momentum, 1 - momentum};
    if (norm_.running_mean.data != nullptr) copy(means, norm_.running_mean, moving);
    if (norm_.running_variance.data != nullptr) copy(variances, norm_.running_variance, moving);
  }

  void infer(const View& y, Blend blend) const {
    const Output output(y, kType, order_, blend);
    const Input bias(norm_.bias, kType);
    const Input means(norm_.running_mean, kType);
    const Temporary inverses(scale_.tensor);
    map<T>(inverses, {}, {norm_.running_variance}, [&](const Runs<T>& runs) {
      for (int64_t i = 0; i < runs.count; ++i) runs.result[i] = inverseDeviation(runs.a[i]);
    });
    forEachSlab([&](const Slab& slab) {
      normalise(slab, means.as<T>(), inverses.as<T>(), bias.as<T>(), output.as<T>());
    });
    output.store();
  }

  void backward(const BatchNorm::Gradients& gradients) const {
    const Input dy(gradients.dy, kType, order_);
    const Output dx(gradients.dx, kType, order_, gradients.data_blend);
    const Output dscale(gradients.scale, scale_.tensor, gradients.parameter_blend);
    const Output dbias(gradients.bias, scale_.tensor, gradients.parameter_blend);
    const Temporary means(scale_.tensor);
    const Temporary inverses(scale_.tensor);
    const bool is_saved = norm_.saved_mean.data != nullptr;
    if (is_saved) {
      copy(norm_.saved_mean, means);
      copy(norm_.saved_inverse_deviation, inverses);
    }
    forEachSlab([&](const Slab& slab) {
      if (!is_saved) measure(slab, means.as<T>(), inverses.as<T>(), nullptr);
      differentiate(slab, means.as<T>(), inverses.as<T>(), dy.as<T>(), dx.as<T>(), dscale.as<T>(),
                    dbias.as<T>());
    });
    for (const Output* result : {&dx, &dscale, &dbias}) result->store();
  }

 private:
  static constexpr DataType kType = kDataTypeOf<T>;

  template <class Body>
  void forEachSlab(const Body& body) const {
    const int64_t channels = scale_.tensor.count();
    const int64_t plane = norm_.is_spatial && order_ == kPlanar ? x_.tensor.count(2) : 1;
    const Slab whole{x_.tensor.count() / channels / plane, channels, plane};
    const int64_t width = plane == 1 ? 1024 : 1;
    forEach(divideUp(channels, width), whole.operations(), [&](int64_t index) {
      body(Slab{whole.rows, channels, plane, index * width,
                std::min(width, channels - index * width)});
    });
  }

  [[nodiscard]] T inverseDeviation(double variance) const {
    return static_cast<T>(1 / std::sqrt(variance + norm_.epsilon));
  }

  // One pass is exact enough, because it sums distances from a channel's first element, in double.
  void measure(const Slab& slab, T* means, T* inverses, T* unbiased_variances) const {
    const T* x = x_.as<T>();
    const int64_t end = slab.first + slab.count;
    for (int64_t c = slab.first; c < end; ++c) {
      means[c] = std::isfinite(x[c * slab.plane]) ? x[c * slab.plane] : 0;
    }
    const auto distance = [=](int64_t i, int64_t c) { return double{x[i]} - means[c]; };
    const std::vector<double> sums = slab.sums(distance, distance);
    const double n = slab.population();
    for (int64_t c = slab.first; c < end; ++c) {
      const double shift = sums[c - slab.first] / n;
      const double variance = std::max(sums[slab.count + c - slab.first] / n - shift * shift, 0.0);
      means[c] = static_cast<T>(means[c] + shift);
      inverses[c] = inverseDeviation(variance);
      if (unbiased_variances != nullptr) {
        unbiased_variances[c] = static_cast<T>(variance * n / std::max(n - 1, 1.0));
      }
    }
  }

  const T* factorsFor(const Slab& slab, const T* inverses) const {
    for (int64_t c = slab.first; c < slab.first + slab.count; ++c) {
      factors_.as<T>()[c] = scale_.as<T>()[c] * inverses[c];
    }
    return factors_.as<T>();
  }

  void normalise(const Slab& slab, const T* means, const T* inverses, const T* bias, T* y) const {
    const T* x = x_.as<T>();
    const T* factors = factorsFor(slab, inverses);
    slab.forEachElement(
        [=](int64_t i, int64_t c) { y[i] = (x[i] - means[c]) * factors[c] + bias[c]; });
  }

  void differentiate(const Slab& slab, const T* means, const T* inverses, const T* dy, T* dx,
                     T* dscale, T* dbias) const {
    const T* x = x_.as<T>();
    const std::vector<double> sums =
        slab.sums([=](int64_t i, int64_t) { return dy[i]; },
                  [=](int64_t i, int64_t c) { return x[i] - means[c]; });
    for (int64_t i = 0; i < slab.count; ++i) {
      dbias[slab.first + i] = static_cast<T>(sums[i]);
      dscale[slab.first + i] = static_cast<T>(sums[slab.count + i] * inverses[slab.first + i]);
    }
    const T* factors = factorsFor(slab, inverses);
    const auto share = static_cast<T>(1 / slab.population());
    slab.forEachElement([=](int64_t i, int64_t c) {
      const T normal = (x[i] - means[c]) * inverses[c];
      dx[i] = factors[c] * (dy[i] - share * (dbias[c] + normal * dscale[c]));
    });
  }

  const BatchNorm& norm_;
  Order order_;
  Input x_;
  Input scale_;
  Temporary factors_;
};

}  // namespace

void BatchNorm::train(const View& y, Blend blend, double momentum) const {
  inWorkType(x.tensor.type, [&]<class T>(T) { Normaliser<T>(*this).train(y, blend, momentum); });
}

void BatchNorm::infer(const View& y, Blend blend) const {
  inWorkType(x.tensor.type, [&]<class T>(T) { Normaliser<T>(*this).infer(y, blend); });
}

void BatchNorm::backward(const Gradients& gradients) const {
  inWorkType(x.tensor.type, [&]<class T>(T) { Normaliser<T>(*this).backward(gradients); });
}

}  // namespace heddle::libraries::dnn
