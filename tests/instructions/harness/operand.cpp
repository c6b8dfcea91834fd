#include "tests/instructions/harness/operand.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <utility>

namespace heddle::instructions {
namespace {

// The standard fixes this engine's output, but not that of its distributions.
using Random = std::mt19937_64;
constexpr size_t kMostEdges = 64;
static_assert(2 * kMostEdges * kMostEdges == kCases);

uint64_t ones(unsigned count) { return count == 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }
uint64_t signBit(const Kind& kind) { return uint64_t{1} << (kind.element_bits - 1); }
int topExponent(const Kind& kind) {
  return (1 << (kind.element_bits - 1 - kind.fraction_bits)) - 1;
}

// 2^exponent, held between zero and infinity.
uint64_t power(const Kind& kind, int exponent) {
  const int biased = std::clamp(exponent + topExponent(kind) / 2, 0, topExponent(kind));
  return static_cast<uint64_t>(biased) << kind.fraction_bits;
}

std::vector<uint64_t> floatEdges(const Kind& kind) {
  const uint64_t normal = uint64_t{1} << kind.fraction_bits;
  const uint64_t infinity = power(kind, topExponent(kind));
  const uint64_t one = power(kind, 0);
  const uint64_t two = power(kind, 1);
  const int digits = static_cast<int>(kind.fraction_bits) + 1;
  std::vector<uint64_t> edges{0,
                              1,
                              3,
                              normal / 2,
                              normal - 1,
                              normal,
                              normal + 1,
                              one - 1,
                              one,
                              one + 1,
                              two - 1,
                              two,
                              one + normal / 2,
                              two + normal / 4,
                              two + normal / 2,
                              infinity - 1,
                              infinity,
                              infinity + 1,
                              infinity + normal / 2,
                              power(kind, 16) - normal / 2048};
  for (const int exponent : {-1, -digits, digits, 7, 15, 16, 31, 32, 63, 64}) {
    edges.push_back(power(kind, exponent));
  }
  for (size_t i = 0, count = edges.size(); i < count; ++i)
    edges.push_back(edges[i] | signBit(kind));
  return edges;
}

std::vector<uint64_t> edgesOf(const Kind& kind) {
  if (kind.fraction_bits != 0) return floatEdges(kind);
  if (kind.name == "count") {
    return {0,  1,  2,  7,  8,   15,  16,  17,  24,      30,         31,        32,
            33, 63, 64, 65, 127, 255, 256, 257, 0x10001, 0x80000000, 0xffffffff};
  }
  std::vector<uint64_t> edges;
  for (const uint64_t small : {0, 1, 2, 9, 2049, 2051, 65519, 65520, 0x1000001, 0x7f80ff01}) {
    edges.insert(edges.end(), {small, ~small});
  }
  for (const unsigned bit : {7, 8, 15, 16, 23, 24, 31, 32, 53, 63}) {
    edges.insert(edges.end(), {ones(bit), ones(bit) + 1, ~ones(bit), ~ones(bit) - 1});
  }
  return edges;
}

// Often with a run of zeros at the end, give or take one: those are the ties and near ties.
uint64_t randomDigits(Random& random, unsigned count) {
  const uint64_t digits = random() & ones(count);
  if (random() % 2 == 0) return digits;
  const uint64_t shortened = digits & ~ones(random() % (count + 1));
  constexpr std::array<int, 4> kNudges{0, 0, 1, -1};
  return (shortened + kNudges[random() % 4]) & ones(count);
}

uint64_t randomFloat(const Kind& kind, Random& random) {
  const int bias = topExponent(kind) / 2;
  // Ranges of exponents: all, ordinary, those of integers and halves, and where formats end.
  const std::array<std::pair<int, int>, 8> ranges{{{-bias, bias},
                                                   {-3, 3},
                                                   {-3, 12},
                                                   {-26, 17},
                                                   {0, std::min(bias, 65)},
                                                   {-bias, 3 - bias},
                                                   {std::min(bias, 127) - 1, std::min(bias, 128)},
                                                   {-151, -124}}};
  const auto [low, high] = ranges[random() % ranges.size()];
  const uint64_t scale = power(kind, low + static_cast<int>(random() % (high - low + 1)));
  const uint64_t sign = random() & signBit(kind);
  return sign | scale | randomDigits(random, kind.fraction_bits);
}

uint64_t randomElement(const Kind& kind, Random& random) {
  if (kind.fraction_bits != 0) return randomFloat(kind, random);
  if (kind.name == "count") return random() % 70;
  const unsigned length = random() % 2 == 0 ? kind.bits : 1 + random() % kind.bits;
  const uint64_t digits = randomDigits(random, length);
  return random() % 4 == 0 ? ~digits : digits;
}

// From -7 to 7, so that a matrix product is exact in any order and in any format.
uint64_t smallWholes(const Kind& kind, Random& random) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < kind.bits; shift += kind.element_bits) {
    const uint64_t size = random() % 8;
    if (size == 0) continue;
    const int exponent = static_cast<int>(std::bit_width(size)) - 1;
    const uint64_t fraction = size << (kind.fraction_bits - exponent) & ones(kind.fraction_bits);
    value |= ((random() & signBit(kind)) | power(kind, exponent) | fraction) << shift;
  }
  return kind.name == "tf32#" ? value | (random() & ones(13)) : value;  // bits that must not count
}

// The metadata of a sparse matrix: two places out of four, which for tf32 are one element's.
uint64_t sparsePlaces(const Kind& kind, Random& random) {
  constexpr std::array<uint64_t, 6> kPairs{0b0100, 0b1110, 0b1000, 0b1001, 0b1100, 0b1101};
  uint64_t value = 0;
  for (unsigned shift = 0; shift < kind.bits; shift += 4) {
    value |= kPairs[random() % (kind.name == "places_tf32" ? 2 : kPairs.size())] << shift;
  }
  return value;
}

// Makes some addends cancel the product of the first two inputs, which leaves its rounding error.
template <typename Real, typename Bits>
void cancelProducts(const Kind& kind, std::vector<uint64_t>& addends) {
  const std::vector<uint64_t> a = inputValues(kind, 0);
  const std::vector<uint64_t> b = inputValues(kind, 1);
  for (size_t i = kCases / 2; i < kCases; i += 8) {
    const Real product =
        std::bit_cast<Real>(static_cast<Bits>(a[i])) * std::bit_cast<Real>(static_cast<Bits>(b[i]));
    if (!std::isnan(product)) addends[i] = std::bit_cast<Bits>(-product);
  }
}

}  // namespace

Kind::Kind(std::string type) : name(std::move(type)) {
  if (name == "pred" || name == "count" || name.starts_with("places")) return;
  least_normal_is_zero = name.ends_with('~');
  if (least_normal_is_zero) name.pop_back();
  element_bits = std::max(16, std::stoi(name.substr(name.find_first_of("123456789"))));
  bits = name.find("x2") != std::string::npos ? 2 * element_bits : element_bits;
  if (name.starts_with("bf16")) fraction_bits = 7;
  if (name.starts_with("f16")) fraction_bits = 10;
  if (name == "f32" || name.ends_with("f32#")) fraction_bits = 23;
  if (name == "f64" || name == "f64#") fraction_bits = 52;
}

std::vector<uint64_t> inputValues(const Kind& kind, unsigned slot) {
  Random random(slot + 10 * kind.bits + 1000 * kind.fraction_bits + 100000 * kind.name.size());
  std::vector<uint64_t> values(kCases);
  if (kind.name.ends_with('#') || kind.name.starts_with("places")) {
    const auto next = kind.name.ends_with('#') ? smallWholes : sparsePlaces;
    for (uint64_t& value : values) value = next(kind, random);
    return values;
  }
  const std::vector<uint64_t> edges = edgesOf(kind);
  for (size_t i = 0; i < kCases; ++i) {
    const std::array<size_t, 3> edge{i % kMostEdges, i / kMostEdges, random()};
    const uint64_t element = i < kCases / 2 ? edges[edge[std::min(slot, 2U)] % edges.size()]
                                            : randomElement(kind, random);
    values[i] = kind.name == "pred" ? random() % 2 : element & ones(kind.element_bits);
    if (kind.bits > kind.element_bits) values[i] |= randomElement(kind, random) << 16;
  }
  if (slot == 2 && kind.name == "f32") cancelProducts<float, uint32_t>(kind, values);
  if (slot == 2 && kind.name == "f64") cancelProducts<double, uint64_t>(kind, values);
  return values;
}

uint64_t normalised(const Kind& kind, uint64_t value) {
  if (kind.fraction_bits == 0) return value;
  const uint64_t magnitude = signBit(kind) - 1;
  for (unsigned shift = 0; shift < kind.bits; shift += kind.element_bits) {
    const uint64_t size = value >> shift & magnitude;
    if (size > power(kind, topExponent(kind))) value |= ones(kind.element_bits) << shift;
    if (kind.least_normal_is_zero && size == ones(kind.fraction_bits) + 1) value ^= size << shift;
  }
  return value;
}

double numberOf(const Kind& kind, uint64_t element) {
  const uint64_t fraction = element & ones(kind.fraction_bits);
  const int exponent = static_cast<int>(element >> kind.fraction_bits) & topExponent(kind);
  const double sign = (element & signBit(kind)) != 0 ? -1 : 1;
  if (exponent == topExponent(kind)) return fraction == 0 ? sign * INFINITY : NAN;
  const uint64_t digits = exponent == 0 ? 2 * fraction : fraction + ones(kind.fraction_bits) + 1;
  return sign * std::ldexp(static_cast<double>(digits),
                           exponent - topExponent(kind) / 2 - static_cast<int>(kind.fraction_bits));
}

}  // namespace heddle::instructions
