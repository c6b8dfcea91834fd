#include "libcuda_shim/libraries/sparse/sums.h"

#include <bit>
#include <span>
#include <vector>

namespace heddle::libraries::sparse {
namespace {

// Calls add(column, entry of a, entry of b) for the union of two rows, with -1 for a missing entry.
template <class Add>
void merge(const Rows& a, const Rows& b, int64_t row, const Add& add) {
  const int64_t a_end = a.end(row);
  const int64_t b_end = b.end(row);
  for (int64_t i = a.begin(row), j = b.begin(row); i < a_end || j < b_end;) {
    const int64_t in_a = i < a_end ? a.columns[i] : INT64_MAX;
    const int64_t in_b = j < b_end ? b.columns[j] : INT64_MAX;
    add(std::min(in_a, in_b), in_a <= in_b ? i : -1, in_b <= in_a ? j : -1);
    i += in_a <= in_b ? 1 : 0;
    j += in_b <= in_a ? 1 : 0;
  }
}

// A product needs arrays as wide as its right operand. If most of that one's columns are empty,
// this numbers the others anew.
struct Narrowed {
  explicit Narrowed(const Rows& rows) : columns(rows.columns), width(rows.width) {
    if (rows.width <= 2 * rows.count) return;
    const int64_t first = rows.begin(0);
    const int64_t last = rows.begin(rows.height);
    for (int64_t at = first; at < last; ++at) originals.push_back(rows.columns[at]);
    std::ranges::sort(originals);
    originals.erase(std::ranges::unique(originals).begin(), originals.end());
    numbers.resize(last);
    for (int64_t at = first; at < last; ++at) {
      numbers[at] = std::ranges::lower_bound(originals, rows.columns[at]) - originals.begin();
    }
    columns = {numbers.data(), /*is_wide=*/true};
    width = std::ssize(originals);
  }

  [[nodiscard]] int64_t originalOf(int64_t column) const {
    return originals.empty() ? column : originals[column];
  }

  Indices columns;
  int64_t width;
  std::vector<int64_t> originals;
  std::vector<int64_t> numbers;
};

// The columns that one row of a product has met.
class ColumnSet {
 public:
  explicit ColumnSet(int64_t width) : words_(width / 64 + 1), used_(words_.size() + 1) {}

  void add(int64_t column) {
    uint64_t& word = words_[column >> 6];
    used_[used_count_] = column >> 6;
    used_count_ += word == 0 ? 1 : 0;
    word |= uint64_t{1} << (column & 63);
  }

  // Both empty the set. The second visits its columns in order.
  int64_t takeCount() {
    int64_t count = 0;
    while (used_count_ > 0) count += std::popcount(std::exchange(words_[used_[--used_count_]], 0));
    return count;
  }
  template <class Visit>
  void takeEach(const Visit& visit) {
    const std::span used(used_.data(), std::exchange(used_count_, 0));
    std::ranges::sort(used);
    for (const int64_t index : used) {
      for (uint64_t word = std::exchange(words_[index], 0); word != 0; word &= word - 1) {
        visit(index * 64 + std::countr_zero(word));
      }
    }
  }

 private:
  std::vector<uint64_t> words_;
  std::vector<int64_t> used_;  // the words that are not zero
  size_t used_count_ = 0;
};

// Calls visit(entry of a, entry of b, column) for each term of a row of the product.
template <class Visit>
void forEachTerm(const Rows& a, const Rows& b, const Indices columns, int64_t row,
                 const Visit& visit) {
  for (int64_t i = a.begin(row), end = a.end(row); i < end; ++i) {
    const int64_t inner = a.columns[i];
    for (int64_t j = b.begin(inner), last = b.end(inner); j < last; ++j) visit(i, j, columns[j]);
  }
}

// Each run clears arrays of that width, so there must not be more runs than that is worth.
double costOfEntry(const Rows& a, const Rows& b, int64_t width) {
  const double terms = 1 + static_cast<double>(b.count) / static_cast<double>(b.height + 1);
  constexpr double kCheapWidth = 1 << 17;
  const double cost = kEntryCost * terms / std::max(1.0, static_cast<double>(width) / kCheapWidth);
  return a.count > 0 ? cost : 0;
}

}  // namespace

template <class T>
Computed sumOf(Factors<T> factors, Operand<T> a, Operand<T> b) {
  Computed sum{Rows::ofSize(a.rows.height, a.rows.width)};
  Rows& rows = sum.rows;
  const Rows& larger = a.rows.count > b.rows.count ? a.rows : b.rows;
  larger.forEachRun(2 * kEntryCost, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      int64_t length = 0;
      merge(a.rows, b.rows, row, [&](int64_t, int64_t, int64_t) { ++length; });
      rows.lengths()[row] = length;
    }
  });
  rows.layOut(/*has_sources=*/false);
  if (a.values == nullptr && b.values == nullptr) return sum;
  sum.values = Scratch(rows.count * sizeof(T));
  rows.forEachRun(2 * kEntryCost, [&](int64_t first, int64_t last) {
    for (int64_t row = first, at = rows.begin(first); row < last; ++row) {
      merge(a.rows, b.rows, row, [&](int64_t column, int64_t i, int64_t j) {
        rows.columns.set(at, column);
        sum.values.data<T>()[at++] = (i >= 0 ? factors.alpha * a.values[i] : T(0)) +
                                     (j >= 0 ? factors.beta * b.values[j] : T(0));
      });
    }
  });
  return sum;
}

template <class T>
Computed productOf(Operand<T> a, Operand<T> b) {
  Computed product{Rows::ofSize(a.rows.height, b.rows.width)};
  Rows& rows = product.rows;
  const Narrowed narrowed(b.rows);
  const double cost = costOfEntry(a.rows, b.rows, narrowed.width);
  a.rows.forEachRun(cost, [&](int64_t first, int64_t last) {
    ColumnSet met(narrowed.width);
    for (int64_t row = first; row < last; ++row) {
      forEachTerm(a.rows, b.rows, narrowed.columns, row,
                  [&](int64_t, int64_t, int64_t column) { met.add(column); });
      rows.lengths()[row] = met.takeCount();
    }
  });
  rows.layOut(/*has_sources=*/false);
  product.values = Scratch(rows.count * sizeof(T));
  const bool has_values = a.values != nullptr && b.values != nullptr;
  a.rows.forEachRun(cost, [&](int64_t first, int64_t last) {
    ColumnSet met(narrowed.width);
    std::vector<T> sums(narrowed.width);
    for (int64_t row = first, at = rows.begin(first); row < last; ++row) {
      forEachTerm(a.rows, b.rows, narrowed.columns, row, [&](int64_t i, int64_t j, int64_t column) {
        met.add(column);
        if (has_values) sums[column] += a.values[i] * b.values[j];
      });
      met.takeEach([&](int64_t column) {
        rows.columns.set(at, narrowed.originalOf(column));
        product.values.data<T>()[at++] = std::exchange(sums[column], 0);
      });
    }
  });
  return product;
}

void storeComputedValues(const Job& job, const Computed& computed, Type compute, const Sparse& to) {
  const Dense values = Dense::vector(to.values, computed.rows.count, to.type);
  values.check(job, Use::Write);
  withWorkType(compute, [&]<class T>(T /*zero*/) {
    write(computed.values.data<T>(), values.rows, {values.type, values.values});
  });
}

#define HEDDLE_INSTANTIATE(T)                                  \
  template Computed sumOf(Factors<T>, Operand<T>, Operand<T>); \
  template Computed productOf(Operand<T>, Operand<T>)
HEDDLE_INSTANTIATE(float);
HEDDLE_INSTANTIATE(double);
HEDDLE_INSTANTIATE(ComplexFloat);
HEDDLE_INSTANTIATE(ComplexDouble);

}  // namespace heddle::libraries::sparse
