// Brings the channels of each position together, and works on them as a row.
#include "libcuda_shim/libraries/dnn/arithmetic/response_norm.h"

#include <cmath>

#include "libcuda_shim/libraries/common/parallel.h"
#include "libcuda_shim/libraries/common/simd.h"
#include "libcuda_shim/libraries/dnn/arithmetic/map.h"

namespace heddle::libraries::dnn {
namespace {

// Calls body(runs) with each row of a, of b unless that is absent, and of the result.
template <class Body>
void mapRows(const View& a, const View& b, const View& result, Blend blend, const Body& body) {
  const int64_t length = a.tensor.sizes[1];
  inWorkType(a.tensor.type, [&]<class T>(T) {
    const Input first(a, kDataTypeOf<T>, kChannelsLast);
    const Input second(b, kDataTypeOf<T>, kChannelsLast);
    const Output output(result, kDataTypeOf<T>, kChannelsLast, blend);
    forEach(a.tensor.count() / length, 64.0 * a.tensor.count(), [&](int64_t row) {
      const auto at = [&](const View& view) {
        return view.data != nullptr ? view.as<T>() + row * length : nullptr;
      };
      body(Runs<T>{length, at(first), at(second), nullptr, at(output)});
    });
    output.store();
  });
}

// sums[c] = term(c - behind) + ... + term(c + n - 1 - behind), of those in the row.
template <class T, class Term>
void sumWindows(int64_t count, int64_t n, int64_t behind, T* sums, const Term& term) {
  std::fill_n(sums, count, 0);
  for (int64_t shift = -behind; shift < n - behind; ++shift) {
    const int64_t first = std::max<int64_t>(0, -shift);
    simd(count - std::abs(shift), [=](int64_t i) { sums[first + i] += term(first + i + shift); });
  }
}

// Gives each channel's base, and that to the power of -beta.
template <class T>
void findScales(const ResponseNorm& norm, const T* x, int64_t count, T* bases, T* powers) {
  sumWindows(count, norm.n, (norm.n - 1) / 2, bases, [=](int64_t c) { return x[c] * x[c]; });
  const auto k = static_cast<T>(norm.k);
  const auto factor = static_cast<T>(norm.alpha / norm.n);
  simd(count, [=](int64_t c) { bases[c] = k + factor * bases[c]; });
  // Nearly every network has this exponent, whose power is two roots.
  if (norm.beta == 0.75) {
    return simd(count,
                [=](int64_t c) { powers[c] = 1 / std::sqrt(bases[c] * std::sqrt(bases[c])); });
  }
  for (int64_t c = 0; c < count; ++c) powers[c] = std::pow(bases[c], static_cast<T>(-norm.beta));
}

}  // namespace

void ResponseNorm::forward(const View& x, const View& y, Blend blend) const {
  mapRows(x, {}, y, blend, [&]<class T>(const Runs<T>& runs) {
    const Scratch memory(runs.count * sizeof(T));
    T* powers = memory.data<T>();
    findScales(*this, runs.a, runs.count, powers, powers);
    simd(runs.count, [=](int64_t c) { runs.result[c] = runs.a[c] * powers[c]; });
  });
}

void ResponseNorm::backward(const View& x, const View& dy, const View& dx, Blend blend) const {
  mapRows(x, dy, dx, blend, [&]<class T>(const Runs<T>& runs) {
    const Scratch memory(3 * runs.count * sizeof(T));
    T* terms = memory.data<T>();
    T* powers = terms + runs.count;
    T* sums = powers + runs.count;
    findScales(*this, runs.a, runs.count, terms, powers);
    simd(runs.count, [=](int64_t c) { terms[c] = runs.b[c] * runs.a[c] * powers[c] / terms[c]; });
    // A channel is in the windows of those in its own window's mirror image.
    sumWindows(runs.count, n, n / 2, sums, [=](int64_t c) { return terms[c]; });
    simd(runs.count, [=, factor = static_cast<T>(2 * alpha * beta / n)](int64_t c) {
      runs.result[c] = runs.b[c] * powers[c] - factor * runs.a[c] * sums[c];
    });
  });
}

}  // namespace heddle::libraries::dnn
