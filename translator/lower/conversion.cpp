// cvt and cvt.pack.
#include <cmath>

#include "translator/lower/floating.h"
#include "translator/lower/integer.h"
#include "translator/lower/rounding.h"

namespace heddle::lower {
namespace {

using ptx::Type;

// In cvt, .ftz applies to f32 alone.
Expr flushedIfAsked(const Emitter& e, Type type, Expr a) {
  return type == Type::F32 && has(e, "ftz") ? flushed(type, a) : a;
}

// An integer, or the exact value of any floating-point format.
Expr sourceValue(Emitter& e, size_t position) {
  const Type type = typeAt(e, 1);
  return valueOf(type, flushedIfAsked(e, type, source(e, position, type)));
}

// One source, converted to the floating-point format `type`.
Expr converted(Emitter& e, size_t position, Type type) {
  const Rounding mode = roundingOf(e);
  Expr a = sourceValue(e, position);
  if (!a.isFloat()) return roundedTo(type, has(e, "sat") ? clamp(a, 0, 1) : a, mode);
  if (!instructionOf(e).which({"rni", "rzi", "rmi", "rpi"}).empty()) a = roundedToWhole(a, mode);
  if (has(e, "satfinite")) {
    const double largest = type == Type::F16 ? 0x1.ffcp15 : 0x1.fep127;
    a = clamp(a, -largest, largest);
  }
  const Expr d = roundedTo(type, limited(e, a), mode);
  // What comes from a flushed float needs no second flush.
  return typeAt(e, 1) == Type::F32 ? d : flushedIfAsked(e, type, d);
}

// A float, rounded to the nearest finite element of the pair `type`.
Expr roundedToFloat8(Type type, Expr a) {
  const bool e4m3 = type == Type::E4M3x2;
  const int fraction_bits = e4m3 ? 3 : 2;
  const int bias = e4m3 ? 7 : 15;
  const int dropped = 23 - fraction_bits;
  const Expr size = atMost(select(isNan(a), 0, abs(a)), e4m3 ? 448 : 57344);
  const Expr bits = size.asUnsigned();
  const Expr rounded = (bits + ((1 << (dropped - 1)) - 1) + (bits >> dropped & 1)) >> dropped;
  const Expr subnormal =
      roundEven(size * std::ldexp(1, bias - 1 + fraction_bits)).toInteger(32, false);
  const Expr magnitude =
      select(size < std::ldexp(1, 1 - bias), subnormal, rounded - ((127 - bias) << fraction_bits));
  return select(isNan(a), 0x7f, (a.asUnsigned() >> 24 & 0x80) | magnitude).resized(8);
}

// The exact value of the element in the high byte of `a`. An e5m2 is the high byte of a half.
Expr valueOfFloat8(Type type, Expr a) {
  if (type == Type::E5M2x2) return valueOf(Type::F16, a & 0xff00);
  const Expr magnitude = a & 0x7f00;
  const Expr half = select(equal(magnitude, 0x7f00), 0x7fff, (a & 0x8000) | magnitude >> 1);
  return valueOf(Type::F16, half) * 256;  // the biases differ by 8
}

}  // namespace

void lowerIntegerToInteger(Emitter& e) {
  const unsigned bits = ptx::bitsOf(typeAt(e));
  const Expr a = sourceValue(e, 1);
  setResult(e, (has(e, "sat") ? clampToRange(a, bits, ptx::isSigned(typeAt(e))) : a).resized(bits));
}

void lowerFloatToInteger(Emitter& e) {
  const unsigned bits = ptx::bitsOf(typeAt(e));
  const bool is_signed = ptx::isSigned(typeAt(e));
  const unsigned digits = is_signed ? bits - 1 : bits;
  const double limit = std::ldexp(1, static_cast<int>(digits));
  Expr a = sourceValue(e, 1);
  if (roundingOf(e) != Rounding::Zero) a = roundedToWhole(a, roundingOf(e));
  const Expr in_range = atLeast(select(a < limit, a, 0), is_signed ? -limit : 0);
  const Expr d =
      select(a >= limit, ~uint64_t{0} >> (64 - digits), in_range.toInteger(bits, is_signed));
  const bool nan_is_zero = a.bits() < 64 && bits < 64;
  setResult(e, nan_is_zero ? d : select(isNan(a), uint64_t{1} << (bits - 1), d));
}

void lowerToFloat(Emitter& e) { setResult(e, converted(e, 1, typeAt(e))); }

void lowerToFloatPair(Emitter& e) {
  const Type element = elementOf(typeAt(e));
  setResult(e, join(converted(e, 1, element), converted(e, 2, element)));
}

void lowerToFloat8(Emitter& e) {
  const auto low_first = typeAt(e, 1) == Type::F32
                             ? std::vector{sourceValue(e, 2), sourceValue(e, 1)}
                             : elementsOf(e, 1, Type::F16x2);
  const auto element = [&](size_t i) {
    return roundedToFloat8(typeAt(e), limited(e, low_first[i]));
  };
  setResult(e, join(element(1), element(0)));
}

void lowerFromFloat8(Emitter& e) {
  const Expr pair = source(e, 1, Type::U16);
  const auto element = [&](Expr a) {
    return roundedTo(Type::F16, limited(e, valueOfFloat8(typeAt(e, 1), a)), Rounding::Nearest);
  };
  setResult(e, join(element(pair), element(pair << 8)));
}

// A tf32 is a float whose lowest 13 bits do not count.
void lowerToTf32(Emitter& e) {
  constexpr uint32_t kDropped = 0x1fff;
  constexpr double kLargest = 0x1.ffcp127;
  Expr a = limited(e, sourceValue(e, 1));
  if (has(e, "satfinite")) a = clamp(a, -kLargest, kLargest);
  Expr bits = a.asUnsigned();
  if (has(e, "rna")) bits = bits + (kDropped / 2 + 1);
  if (has(e, "rn")) bits = bits + kDropped / 2 + (bits >> 13 & 1);
  setResult(e, select(isNan(a), 0x7fffffff, bits) & ~kDropped);
}

void lowerCvtPack(Emitter& e) {
  const unsigned bits = ptx::bitsOf(typeAt(e));
  const bool is_signed = ptx::nameOf(typeAt(e)).starts_with('s');
  const auto part = [&](size_t position) {
    return clampToRange(source(e, position, Type::S32), bits, is_signed) & ((1U << bits) - 1);
  };
  const Expr pair = part(1) << bits | part(2);
  setResult(e, bits == 16 ? pair : source(e, 3, Type::B32) << (2 * bits) | pair, Type::U32);
}

}  // namespace heddle::lower
