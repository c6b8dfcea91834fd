#include "translator/analysis/shape.h"

#include <algorithm>
#include <bit>

namespace heddle::analysis {
namespace {

// The largest groups, up to `group`, in which `key` is the same for all lanes.
template <class Key>
unsigned agreeingGroup(unsigned width, unsigned group, Key key) {
  for (unsigned lane = 1; lane < width && group > 1; ++lane) {
    if (lane % group != 0 && key(lane) != key(lane - 1)) group = 1U << std::countr_zero(lane);
  }
  return group;
}

// Gives equal shapes equal offsets: a leader's keeps only its known bits.
Shape canonical(Shape shape) {
  if (shape.varying()) return {};
  if (shape.isConstant()) shape.group = shape.width();
  for (unsigned first = 0; first < shape.width(); first += shape.group) {
    const uint64_t excess = shape.offsets[first] & ~lowMask(shape.known);
    const uint64_t origin = shape.wrap ? shape.wrap->steps[first] : 0;
    for (unsigned lane = first; lane < first + shape.group; ++lane) {
      shape.offsets[lane] = (shape.offsets[lane] - excess) & lowMask(shape.bits);
      if (shape.wrap) shape.wrap->steps[lane] -= origin;
    }
  }
  if (shape.wrap && (static_cast<uint32_t>(shape.wrap->scale) == 0 ||
                     std::ranges::count(shape.wrap->steps, 0) == shape.width())) {
    shape.wrap.reset();
  }
  return shape;
}

template <class Offset>
Shape build(unsigned width, unsigned group, unsigned bits, unsigned known, Offset offset,
            std::optional<Wrap> wrap = {}) {
  Shape shape{group, bits, std::min(known, wrap ? 32 : bits), Offsets(width), std::move(wrap)};
  for (unsigned lane = 0; lane < width; ++lane) shape.offsets[lane] = offset(lane);
  return canonical(std::move(shape));
}

// How many low bits are zero in every lane.
unsigned trailingZeros(const Shape& shape) {
  uint64_t any = 0;
  for (const uint64_t offset : shape.offsets) any |= offset;
  return std::min<unsigned>(shape.known, std::countr_zero(any));
}

}  // namespace

Shape Shape::flat(unsigned width, unsigned group, unsigned bits) {
  return group == 0 ? Shape{} : Shape{group, bits, 0, Offsets(width)};
}

Shape Shape::constant(Offsets values, unsigned bits) {
  const auto width = static_cast<unsigned>(values.size());
  return canonical({width, bits, bits, std::move(values)});
}

int64_t Shape::step(unsigned lane) const {
  return signExtend(offsets[lane] - offsets[leader(lane)], bits);
}

std::pair<int64_t, int64_t> Shape::stepRange() const {
  std::pair<int64_t, int64_t> range;
  for (unsigned lane = 0; lane < width(); ++lane) {
    range = {std::min(range.first, step(lane)), std::max(range.second, step(lane))};
  }
  return range;
}

unsigned Shape::flatGroup() const {
  return agreeingGroup(width(), group, [&](unsigned lane) {
    return std::pair(offsets[lane], wrap ? wrap->steps[lane] : 0);
  });
}

std::optional<uint64_t> Shape::scalar() const {
  return isConstant() && uniform() ? std::optional(offsets[0]) : std::nullopt;
}

unsigned Shape::windowGroup(unsigned low) const {
  if (low > known || wrap) return flatGroup();
  return agreeingGroup(width(), group,
                       [&](unsigned lane) { return offsets[lane] & ~lowMask(low); });
}

namespace shapes {

Shape opaque(const Shape& a, const Shape& b, unsigned bits) {
  return Shape::flat(a.width(), std::min(a.flatGroup(), b.flatGroup()), bits);
}

Shape meet(const Shape& a, const Shape& b, unsigned group) {
  if (a.varying() || b.varying()) return {};
  if (a.isConstant() && a == b) return a;
  if (a.wrap && b.wrap &&
      (a.wrap->is_signed != b.wrap->is_signed || a.wrap->scale != b.wrap->scale)) {
    return {};
  }
  const auto difference = [&](unsigned lane) {
    return (a.offsets[lane] - b.offsets[lane]) & lowMask(a.bits);
  };
  group = agreeingGroup(a.width(), std::min({group, a.group, b.group}), [&](unsigned lane) {
    return std::pair(difference(lane),
                     a.wrap && b.wrap ? a.wrap->steps[lane] - b.wrap->steps[lane] : 0);
  });
  unsigned known = std::min(a.known, b.known);
  for (unsigned lane = 0; lane < a.width(); ++lane) {
    known = std::min<unsigned>(known, std::countr_zero(difference(lane)));
  }
  return build(
      a.width(), group, a.bits, known, [&](unsigned lane) { return a.offsets[lane]; },
      a.wrap ? a.wrap : b.wrap);
}

Shape add(const Shape& a, const Shape& b) {
  if (a.wrap && b.wrap) return opaque(a, b, a.bits);
  return build(
      a.width(), std::min(a.group, b.group), a.bits, std::min(a.known, b.known),
      [&](unsigned lane) { return a.offsets[lane] + b.offsets[lane]; }, a.wrap ? a.wrap : b.wrap);
}

Shape stepsOf(Shape a, unsigned group) {
  a.wrap.reset();
  return add(a, Shape::flat(a.width(), group, a.bits));
}

Shape permute(const Shape& a, const Shape& sources, unsigned group) {
  return build(a.width(), group, a.bits, a.known, [&](unsigned lane) {
    return a.offsets[lane - (lane % group) + (sources.offsets[lane] % group)];
  });
}

Shape scale(const Shape& a, uint64_t factor) {
  auto wrap = a.wrap;
  if (wrap) wrap->scale *= factor;
  return build(
      a.width(), a.group, a.bits, a.known + std::countr_zero(factor),
      [&](unsigned lane) { return a.offsets[lane] * factor; }, std::move(wrap));
}

Shape multiply(const Shape& a, const Shape& b) {
  if (const auto factor = b.scalar()) return scale(a, *factor);
  if (const auto factor = a.scalar()) return scale(b, *factor);
  return build(a.width(), std::min(a.flatGroup(), b.flatGroup()), a.bits,
               std::min(a.known + trailingZeros(b), b.known + trailingZeros(a)),
               [&](unsigned lane) { return a.offsets[lane] * b.offsets[lane]; });
}

Shape shiftRight(const Shape& a, unsigned amount) {
  return build(a.width(), a.windowGroup(a.known), a.bits, a.known - std::min(a.known, amount),
               [&](unsigned lane) { return (a.offsets[lane] & lowMask(a.known)) >> amount; });
}

std::optional<Shape> shiftSteps(const Shape& a, uint64_t amount) {
  if (a.varying() || a.wrap || amount >= a.bits) return std::nullopt;
  for (unsigned lane = 0; lane < a.width(); ++lane) {
    if ((a.step(lane) & lowMask(amount)) != 0) return std::nullopt;
  }
  return build(a.width(), a.group, a.bits, 0,
               [&](unsigned lane) { return a.step(lane) >> amount; });
}

Shape bitwise(Bitwise operation, const Shape& a, const Shape& b) {
  const unsigned low = std::min(a.known, b.known);
  unsigned known = low;
  if (operation == Bitwise::And) {
    const auto fits = [&](const Shape& mask) {
      return mask.isConstant() &&
             std::ranges::all_of(mask.offsets, [&](uint64_t one) { return one <= lowMask(low); });
    };
    known = fits(a) || fits(b) ? a.bits : std::max({low, trailingZeros(a), trailingZeros(b)});
  }
  return build(
      a.width(), std::min(a.windowGroup(low), b.windowGroup(low)), a.bits, known,
      [&](unsigned lane) {
        const uint64_t x = a.offsets[lane] & lowMask(low);
        const uint64_t y = b.offsets[lane] & lowMask(low);
        return operation == Bitwise::And ? x & y : operation == Bitwise::Or ? x | y : x ^ y;
      });
}

Shape divide(const Shape& a, uint64_t divisor) {
  const unsigned low = std::min<unsigned>(a.known, std::countr_zero(divisor));
  return Shape::flat(a.width(), a.windowGroup(low), a.bits);
}

Shape remainder(const Shape& a, uint64_t divisor) {
  const unsigned low = std::min<unsigned>(a.known, std::countr_zero(divisor));
  return build(a.width(), a.windowGroup(low), a.bits, low,
               [&](unsigned lane) { return a.offsets[lane] & lowMask(low); });
}

Shape truncate(const Shape& a, unsigned bits) {
  return build(a.width(), a.wrap && bits > 32 ? a.flatGroup() : a.group, bits, a.known,
               [&](unsigned lane) { return a.offsets[lane]; });
}

Shape extend(const Shape& a, unsigned bits, bool is_signed, bool may_wrap) {
  constexpr int64_t kMaxStep = 1 << 24;
  // The sign is no part of a window.
  const unsigned low = std::min(a.known, a.bits - 1);
  const unsigned exact = a.windowGroup(low);
  Wrap wrap{is_signed, 1, Offsets(a.width())};
  for (unsigned lane = 0; lane < a.width(); ++lane) {
    wrap.steps[lane] = a.step(lane);
    may_wrap &= a.step(lane) > -kMaxStep && a.step(lane) < kMaxStep;
  }
  if (exact == a.group || !may_wrap || a.bits != 32 || bits != 64) {
    return build(a.width(), exact, bits, low,
                 [&](unsigned lane) { return a.offsets[lane] & lowMask(low); });
  }
  return build(
      a.width(), a.group, bits, low,
      [&](unsigned lane) { return a.offsets[a.leader(lane)] + a.step(lane); }, std::move(wrap));
}

Shape less(const Shape& a, const Shape& b, bool strict) {
  // A bound that falls between two windows does not divide either.
  const auto against = [](const Shape& value, const Shape& bound, uint64_t bias) {
    const unsigned aligned =
        trailingZeros(add(bound, Shape::constant(Offsets(bound.width(), bias), bound.bits)));
    const unsigned low = std::min({value.known, aligned, value.bits - 1});
    return std::min(value.windowGroup(low), bound.flatGroup());
  };
  return Shape::flat(a.width(),
                     std::max(against(a, b, strict ? 0 : 1), against(b, a, strict ? 1 : 0)), 1);
}

}  // namespace shapes
}  // namespace heddle::analysis
