// The kinds of operand that a form names, and the values that its inputs take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace heddle::instructions {

// Each form runs once in each of this many threads.
inline constexpr size_t kCases = 8192;

// A PTX type or "count", as forms.txt writes it. A floating-point type with # takes small whole
// numbers, and "places" is the metadata of a sparse matrix.
struct Kind {
  explicit Kind(std::string type);

  std::string name;
  unsigned bits = 32;          // in memory; bytes are held in 16 bits, and predicates in 32
  unsigned element_bits = 32;  // half of that in a pair
  unsigned fraction_bits = 0;  // of a floating-point element
  bool least_normal_is_zero = false;
};

// The values of the input at `slot` in a form. The first half pairs each
// edge value of slot 0 with each of slot 1, and the rest is random. Every machine gets the same.
std::vector<uint64_t> inputValues(const Kind& kind, unsigned slot);

// `value`, without what PTX leaves open: all NaNs become one, and so may two tiny numbers.
uint64_t normalised(const Kind& kind, uint64_t value);

// A floating-point element as a number.
double numberOf(const Kind& kind, uint64_t element);

}  // namespace heddle::instructions
