// Logic, shifts, bit fields and byte permutation.
#include <span>

#include "translator/lower/integer.h"

namespace heddle::lower {
namespace {

using ptx::Type;

Expr countAt(Emitter& e, size_t position) { return source(e, position, Type::U32); }

// With .wrap, counts are modulo 32. With .clamp, the shifts see to large ones.
Expr wrappedCountAt(Emitter& e, size_t position) {
  return has(e, "wrap") ? countAt(e, position) & 31 : countAt(e, position);
}

// The `count` lowest bits, in the type of `model`.
Expr lowMask(Expr model, Expr count) { return ~shiftLeft(model.like(-1), count); }

// The `count` lowest bits of `a`, extended by its signedness.
Expr extendLowBits(Expr a, Expr count) {
  if (!a.isSigned()) return a & lowMask(a, count);
  const Expr unused = count.like(a.bits()) - atMost(count, a.bits());
  return shiftRight(shiftLeft(a, unused), unused);
}

// The function of `inputs` whose truth table is `table`. The first input picks the table's half.
Expr truthTable(unsigned table, std::span<const Expr> inputs) {
  const unsigned half = 1U << (inputs.size() - 1);
  const unsigned all = (1U << half) - 1;
  const unsigned when_set = table >> half & all;
  const unsigned when_clear = table & all;
  const Expr first = inputs.front();
  const auto rest = [&](unsigned part) {
    if (part == 0 || part == all) return first.like(part == 0 ? 0 : -1);
    return truthTable(part, inputs.subspan(1));
  };
  if (when_set == when_clear) return rest(when_set);
  if ((when_set ^ when_clear) == all) return first ^ rest(when_clear);
  return (first & rest(when_set)) | (~first & rest(when_clear));
}

// Each mode of prmt is four selectors of the generic form, of which c picks one.
Expr permuteSelector(const Emitter& e, Expr c) {
  constexpr auto kModes = std::to_array<std::pair<std::string_view, uint64_t>>({
      {"f4e", 0x6543'5432'4321'3210},
      {"b4e", 0x0123'7012'6701'5670},
      {"rc8", 0x3333'2222'1111'0000},
      {"ecl", 0x3333'3222'3211'3210},
      {"ecr", 0x3210'2210'1110'0000},
      {"rc16", 0x3232'1010'3232'1010},
  });
  for (const auto& [mode, selectors] : kModes) {
    if (!has(e, mode)) continue;
    return select(equal(c & 2, 0), c.like(selectors), selectors >> 32) >> ((c & 1) << 4);
  }
  return c;
}

}  // namespace

void lowerAnd(Emitter& e) { setResult(e, source(e, 1) & source(e, 2)); }
void lowerOr(Emitter& e) { setResult(e, source(e, 1) | source(e, 2)); }
void lowerXor(Emitter& e) { setResult(e, source(e, 1) ^ source(e, 2)); }
void lowerNot(Emitter& e) { setResult(e, ~source(e, 1)); }

void lowerCnot(Emitter& e) {
  const Expr a = source(e, 1);
  setResult(e, equal(a, 0).resized(a.bits()));
}

void lowerLop3(Emitter& e) {
  const ptx::Operand& table = instructionOf(e).operands[4];
  if (table.kind != ptx::Operand::Kind::Integer) reject(e, "the truth table must be a constant");
  const Expr d = truthTable(table.value & 0xff, sources<3>(e));
  if (operandCount(e) == 6) {
    const Expr q = source(e, 5, Type::Pred);
    setSecondResult(e, has(e, "and") ? ~equal(d, 0) & q : ~equal(d, 0) | q);
  }
  setResult(e, d);
}

void lowerShl(Emitter& e) { setResult(e, shiftLeft(source(e, 1), countAt(e, 2))); }
void lowerShr(Emitter& e) { setResult(e, shiftRight(source(e, 1), countAt(e, 2))); }

void lowerShf(Emitter& e) {
  const auto [low, high, count] = sources<3>(e);
  const bool left = has(e, "l");
  const Expr wrapped = left ? funnelLeft(high, low, count) : funnelRight(high, low, count);
  setResult(e, has(e, "wrap") ? wrapped : select(count < 32, wrapped, left ? low : high));
}

void lowerPopc(Emitter& e) { setResult(e, countOnes(source(e, 1)).resized(32), Type::U32); }
void lowerClz(Emitter& e) { setResult(e, countLeadingZeros(source(e, 1)).resized(32), Type::U32); }
void lowerBrev(Emitter& e) { setResult(e, reverseBits(source(e, 1))); }

void lowerBfind(Emitter& e) {
  Expr a = source(e, 1);
  const unsigned top = a.bits() - 1;
  if (a.isSigned()) a = a ^ (a >> top);
  const Expr zeros = countLeadingZeros(a).resized(32);
  const Expr d = has(e, "shiftamt") ? select(equal(a, 0), -1, zeros) : zeros.like(top) - zeros;
  setResult(e, d, Type::U32);
}

void lowerFns(Emitter& e) {
  const auto [mask, base, offset] = sources<3>(e);
  // A search downwards is one upwards in the mirror image.
  const Expr downwards = offset.asSigned() < 0;
  const Expr mirror = select(downwards, base.like(31), 0);
  const Expr reach = select(equal(offset, 0), mask.like(1), -1);
  const Expr candidates =
      select(downwards, reverseBits(mask), mask) & shiftLeft(reach, base ^ mirror);
  const Expr wanted = max(abs(offset), 1);
  // Bisects for the highest position with too few candidates below it.
  Expr position = base.like(0);
  for (unsigned step = 16; step > 0; step /= 2) {
    const Expr next = position + step;
    position = select(countOnes(candidates & ~(mask.like(-1) << next)) < wanted, next, position);
  }
  setResult(e, select(countOnes(candidates) < wanted, -1, position ^ mirror));
}

void lowerBfe(Emitter& e) {
  const Expr shifted = shiftRight(source(e, 1), countAt(e, 2) & 0xff);
  setResult(e, extendLowBits(shifted, countAt(e, 3) & 0xff));
}

void lowerBfi(Emitter& e) {
  const auto [a, b] = sources<2>(e);
  const Expr position = countAt(e, 3) & 0xff;
  const Expr mask = shiftLeft(lowMask(a, countAt(e, 4) & 0xff), position);
  setResult(e, (shiftLeft(a, position) & mask) | (b & ~mask));
}

void lowerSzext(Emitter& e) { setResult(e, extendLowBits(source(e, 1), wrappedCountAt(e, 2))); }

void lowerBmsk(Emitter& e) {
  const Expr position = wrappedCountAt(e, 1);
  setResult(e, shiftLeft(lowMask(position, wrappedCountAt(e, 2)), position));
}

void lowerPrmt(Emitter& e) {
  const auto [a, b, c] = sources<3>(e);
  const Expr selectors = permuteSelector(e, c);
  Expr d = a.like(0);
  for (unsigned i = 0; i < 4; ++i) {
    const Expr selector = selectors >> (4 * i);
    const Expr word = select(equal(selector & 4, 0), a, b) >> ((selector & 3) << 3);
    const Expr byte = select(equal(selector & 8, 0), word, word.asSigned().field(7, 1));
    d = d | (byte & 0xff) << (8 * i);
  }
  setResult(e, d);
}

}  // namespace heddle::lower
