// The .approx functions, within the PTX manual's error bounds. The polynomials are minimax fits
// whose first term is exact, so that ex2 of a whole number and lg2 of a power of two are exact.
#include <iterator>
#include <numbers>

#include "translator/lower/emitter.h"
#include "translator/lower/exponential.h"
#include "translator/lower/floating.h"

namespace heddle::lower {
namespace {

using ptx::Type;

// Added to a small float, this rounds it to a whole number and leaves that in the lowest bits.
constexpr double kRounder = 0x1.8p23;
constexpr int kFractionBits = 23;

// The constant term comes first.
Expr polynomial(Expr x, std::initializer_list<double> coefficients) {
  auto next = std::rbegin(coefficients);
  Expr total = x.like(*next);
  while (++next != std::rend(coefficients)) total = fma(total, x, *next);
  return total;
}

// The bits that multiply a float by 2^exponent when they are added to its own.
Expr exponentBits(Expr exponent) { return exponent << kFractionBits; }

Expr exp2NearZero(Expr x) {
  return polynomial(
      x, {1, 0.693147182, 0.240226477, 0.0555033237, 0.00961843692, 0.00133988785, 0.000153533751});
}

constexpr int kTwoBiases = 2 * 127;

// `fraction` times a power of two that may not be a normal float. Its exponent plus kTwoBiases is
// in the lowest bits of `rounded`.
std::pair<Expr, Expr> asTwoFactors(Expr fraction, Expr rounded) {
  const Expr half = rounded.asSigned() >> 1;
  return {fraction * exponentBits(rounded.asSigned() - half).asFloat(),
          exponentBits(half).asFloat()};
}

// Two floats whose product is e^x: see exponential.h. At the lowest x they are zeros, since some
// CPUs are slow where a product underflows. The first is subnormal only if the product is 0 anyway.
std::pair<Expr, Expr> factorsOfExp(Expr x) {
  constexpr double kBiasedRounder = kRounder + kTwoBiases;
  constexpr double kLog2eHigh = std::numbers::log2e_v<float>;
  const Expr bounded = clamp(x, -176, 176);
  const Expr rounded = fma(bounded, kLog2eHigh, kBiasedRounder);
  const Expr high = fma(bounded, kLog2eHigh, x.like(kBiasedRounder) - rounded);
  return asTwoFactors(exp2NearZero(fma(bounded, std::numbers::log2e - kLog2eHigh, high)), rounded);
}

Expr exp2(Expr x, bool flush) {
  const Expr bounded = flush ? atMost(x, 128) : clamp(x, -152, 128);
  const Expr rounded = (bounded + kRounder).withinUlps(2);  // for a Target to know it by
  const Expr fraction = exp2NearZero(bounded - (rounded - kRounder));
  if (flush) {
    const Expr scaled = (fraction.asSigned() + exponentBits(rounded.asSigned())).asFloat();
    return select(x >= -126, scaled, atLeast(x, 0)).known(Fact::NotSubnormal);
  }
  const auto [partly, rest] = asTwoFactors(fraction, rounded.asSigned() + kTwoBiases);
  return partly * rest;
}

Expr log2(Expr x, bool flush) {
  const Expr subnormal = flush ? equal(x.like(0), 1) : x < 0x1p-126;
  const Expr bits = select(subnormal, x * 0x1p24, x).asSigned();
  // x = 2^exponent * (1 + f), where 1 + f is within a factor of the root of 2 from 1.
  const Expr exponent = (bits - x.like(std::numbers::sqrt2 / 2).asSigned()) >> kFractionBits;
  const Expr f = (bits - exponentBits(exponent)).asFloat() - 1;
  const Expr slope = polynomial(f, {1.4426949, -0.721352816, 0.480923235, -0.360239595, 0.287098497,
                                    -0.248877347, 0.234044477, -0.145812824});
  const Expr regular = fma(f, slope, select(subnormal, exponent - 24, exponent).toFloat(32));
  const Expr outside =
      select(equal(x, 0), x.like(-kInfinity), std::numeric_limits<double>::quiet_NaN());
  return select(x > 0, select(x < kInfinity, regular, x), outside).known(Fact::NotSubnormal);
}

// Sine or cosine, given the function on [-pi/2, pi/2]. Both change sign with each half turn.
Expr periodic(Expr x, Expr (*near_zero)(Expr)) {
  // Both parts are positive, which keeps the sign of a zero.
  constexpr double kPiHigh = 0x1.921fb4p1;
  constexpr double kPiLow = std::numbers::pi - kPiHigh;
  const Expr rounded = fma(x, std::numbers::inv_pi, kRounder);
  const Expr half_turns = rounded - kRounder;
  const Expr rest = fma(half_turns, -kPiLow, fma(half_turns, -kPiHigh, x));
  return (clamp(near_zero(rest), -1, 1).asUnsigned() ^ rounded.asUnsigned() << 31).asFloat();
}

Expr sineNearZero(Expr x) {
  return x * polynomial(x * x, {1, -0.166666597, 0.00833306555, -0.000198095193, 2.60558568e-06});
}

Expr cosineNearZero(Expr x) {
  return polynomial(x * x, {1, -0.499999315, 0.0416639782, -0.00138558424, 2.31923495e-05});
}

// Lambert's continued fraction to seven terms, which passes 1 just before 5.
Expr tanh(Expr x) {
  const Expr bounded = clamp(x, -5, 5);
  const Expr square = bounded * bounded;
  const Expr ratio =
      polynomial(square, {135135, 17325, 378, 1}) / polynomial(square, {135135, 62370, 3150, 28});
  // A subnormal passes through, also while the CPU flushes.
  return select(abs(x) < 0x1p-126, x, clamp(bounded * ratio, -1, 1));
}

Expr upperWord(Expr x) { return (x.asUnsigned() & 0xffffffff00000000).asFloat(); }

// Sets the result to 1 / denominator(a). The .ftz.f64 forms use and give only a double's upper
// word.
void reciprocal(Emitter& e, Expr (*denominator)(Expr), float ulps) {
  mapFloats(e, [&](Floats x) {
    const Expr one = x[0].like(1);
    if (typeAt(e) != Type::F64) return (one / denominator(x[0])).withinUlps(ulps);
    return has(e, "ftz") ? upperWord(one / denominator(upperWord(x[0]))) : one / denominator(x[0]);
  });
}

}  // namespace

// The manual defines the quotient as if a divisor above 2^126 were infinite.
void lowerApproximateDiv(Emitter& e) {
  mapFloats(e, [](Floats x) {
    return (x[0] / select(abs(x[1]) > 0x1p126, x[1] * kInfinity, x[1])).withinUlps(2);
  });
}

void lowerApproximateRcp(Emitter& e) {
  reciprocal(e, [](Expr x) { return x; }, 1);
}

void lowerRsqrt(Emitter& e) { reciprocal(e, sqrt, 2); }

void lowerSin(Emitter& e) {
  mapFloats(e, [](Floats x) { return periodic(x[0], sineNearZero); });
}

void lowerCos(Emitter& e) {
  mapFloats(e, [](Floats x) { return periodic(x[0], cosineNearZero); });
}

void lowerLg2(Emitter& e) {
  mapFloats(e, [&](Floats x) { return log2(x[0], has(e, "ftz")); });
}

void lowerEx2(Emitter& e) {
  if (operandCount(e) == kExponentialOperands) {
    const auto [rest, scale] = factorsOfExp(source(e, 2, Type::F32));
    e.write(1, scale.known(Fact::NotSubnormal).value(), Type::F32);
    return setResult(e, rest.known(Fact::NotSubnormal));
  }
  // A subnormal source gives 1, flushed or not.
  if (typeAt(e) == Type::F32) return setResult(e, exp2(source(e, 1, Type::F32), has(e, "ftz")));
  // What a float would flush is zero as an f16 too.
  mapFloats(e, [](Floats x) { return exp2(x[0], true); });
}

void lowerTanh(Emitter& e) {
  mapFloats(e, [](Floats x) { return tanh(x[0]); });
}

}  // namespace heddle::lower
