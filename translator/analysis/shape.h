// How a value differs from lane to lane of a gang, and the arithmetic of such shapes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace heddle::analysis {

using Offsets = std::vector<uint64_t>;

// A strided 32-bit index that was widened to 64 bits, and may have wrapped between two lanes.
// Such a lane holds `scale * (extend(x + steps[lane]) - extend(x) - steps[lane])` more than its
// offset says, where x is the index in the lane's leader, and steps count from there.
struct Wrap {
  bool is_signed = false;
  uint64_t scale = 1;
  Offsets steps;

  bool operator==(const Wrap&) const = default;
};

// A shape is varying or regular. In a regular one the lanes form groups (the gang, warps or rows)
// whose first lane is their leader, and every lane differs from its leader by a constant. So one
// scalar for each group is the whole value.
struct Shape {
  unsigned group = 0;  // lanes in a group, a power of two; 0 if varying
  unsigned bits = 0;   // of the integer; 0 for other types, whose offsets are all zero
  unsigned known = 0;  // each lane equals its offset in this many low bits
  Offsets offsets;     // one for each lane, modulo 2^bits
  std::optional<Wrap> wrap;

  static Shape flat(unsigned width, unsigned group, unsigned bits);
  static Shape constant(Offsets values, unsigned bits);

  [[nodiscard]] bool varying() const { return group == 0; }
  [[nodiscard]] bool isConstant() const { return group != 0 && bits != 0 && known == bits; }
  [[nodiscard]] unsigned width() const { return offsets.size(); }
  [[nodiscard]] unsigned leader(unsigned lane) const { return lane & ~(group - 1); }
  // The lane's signed difference from its leader.
  [[nodiscard]] int64_t step(unsigned lane) const;
  [[nodiscard]] std::pair<int64_t, int64_t> stepRange() const;  // the least and the most
  // The largest groups in which all lanes are equal; 0 if varying.
  [[nodiscard]] unsigned flatGroup() const;
  [[nodiscard]] bool isFlat() const { return group != 0 && flatGroup() == group; }
  [[nodiscard]] bool uniform() const { return group != 0 && flatGroup() == width(); }
  // The value, if it is the same constant in all lanes.
  [[nodiscard]] std::optional<uint64_t> scalar() const;
  // The largest groups whose lanes provably differ in the low `low` bits alone; 0 if none.
  [[nodiscard]] unsigned windowGroup(unsigned low) const;

  bool operator==(const Shape&) const = default;
};

inline uint64_t lowMask(unsigned bits) { return bits >= 64 ? ~0ULL : (1ULL << bits) - 1; }
inline int64_t signExtend(uint64_t value, unsigned bits) {
  return bits == 0 ? 0 : static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

// Each takes regular shapes, and gives a sound one: perhaps varying, or with tiny groups.
namespace shapes {

enum class Bitwise : uint8_t { And, Or, Xor };

Shape opaque(const Shape& a, const Shape& b, unsigned bits);  // any pure function of a and b
Shape meet(const Shape& a, const Shape& b, unsigned group);   // a or b, chosen for each group
Shape stepsOf(Shape a, unsigned group);  // a's steps, from any leaders and with no Wrap
// Each lane takes the value of the one in its group that `sources` names. `a` has no Wrap.
Shape permute(const Shape& a, const Shape& sources, unsigned group);
Shape add(const Shape& a, const Shape& b);
Shape scale(const Shape& a, uint64_t factor);
Shape multiply(const Shape& a, const Shape& b);
Shape shiftRight(const Shape& a, unsigned amount);
// The same if no group wraps around and its steps lose no bits, else nothing.
std::optional<Shape> shiftSteps(const Shape& a, uint64_t amount);
Shape bitwise(Bitwise operation, const Shape& a, const Shape& b);
Shape divide(const Shape& a, uint64_t divisor);  // unsigned
Shape remainder(const Shape& a, uint64_t divisor);
Shape truncate(const Shape& a, unsigned bits);
Shape extend(const Shape& a, unsigned bits, bool is_signed, bool may_wrap);
// a < b if `strict`, else a <= b, with either signedness.
Shape less(const Shape& a, const Shape& b, bool strict);

}  // namespace shapes
}  // namespace heddle::analysis
