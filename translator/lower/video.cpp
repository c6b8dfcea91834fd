// The video instructions: arithmetic on selected bytes and halves of 32-bit registers.
#include <algorithm>
#include <string>
#include <vector>

#include "translator/lower/integer.h"

namespace heddle::lower {
namespace {

using ptx::Type;

// What .b2, .h0 or .b3210 selects. Without a selector, it is the whole register.
struct Parts {
  unsigned bits = 32;
  std::vector<unsigned> indices{0};  // the last digit comes first
};

// `registers` is how many 32-bit registers the digits may reach into.
Parts partsOf(Emitter& e, size_t position, const Parts& otherwise, unsigned registers = 1) {
  const std::string_view selector = instructionOf(e).operands[position].selector;
  if (selector.empty()) return otherwise;
  Parts parts{selector[0] == 'b' ? 8U : 16U, {}};
  for (size_t i = selector.size() - 1; i > 0; --i) parts.indices.push_back(selector[i] - '0');
  const size_t count = parts.indices.size();
  const bool is_mask = position == 0 && otherwise.bits < 32;
  const bool valid = (selector[0] == 'b' || selector[0] == 'h') &&
                     (otherwise.bits == 32 || parts.bits == otherwise.bits) &&
                     (is_mask ? count > 0 : count == otherwise.indices.size()) &&
                     std::ranges::all_of(parts.indices, [&](unsigned i) {
                       return i < registers * 32 / parts.bits;
                     });
  if (valid) return parts;
  reject(e, "." + std::string(selector) + " is not a selector of this operand");
  return otherwise;
}

bool isComparison(const Emitter& e) { return instructionOf(e).mnemonic.starts_with("vset"); }

// Of the operand at `position`. A comparison's result is unsigned, and has no type of its own.
bool isSignedAt(const Emitter& e, size_t position) {
  if (!isComparison(e)) return ptx::isSigned(typeAt(e, position));
  return position > 0 && ptx::isSigned(typeAt(e, position - 1));
}

Expr wordAt(Emitter& e, size_t position) { return source(e, position, Type::B32); }

// The selected part of a or b, as a signed 64-bit value.
Expr scalarSource(Emitter& e, size_t position) {
  const Parts part = partsOf(e, position, {});
  const Expr word = wordAt(e, position).asInteger(isSignedAt(e, position));
  return word.field(part.indices[0] * part.bits, part.bits).resized(64).asSigned();
}

// The primary operation and .sat, on signed values with room to spare.
Expr primary(const Emitter& e, Expr a, Expr b, unsigned result_bits) {
  const std::string_view name = instructionOf(e).mnemonic;
  const auto operate = [&] {
    if (name.starts_with("vadd")) return a + b;
    if (name.starts_with("vsub")) return a - b;
    if (name.starts_with("vabsdiff")) return abs(a - b);
    if (name.starts_with("vmin")) return min(a, b);
    if (name.starts_with("vmax")) return max(a, b);
    if (name.starts_with("vavrg")) return select(a + b >= 0, a + b + 1, a + b) >> 1;
    if (isComparison(e)) {
      const auto relation = instructionOf(e).which({"eq", "ne", "lt", "le", "gt", "ge"});
      return a.like(compare(relation, a, b).resized(a.bits()));
    }
    const Expr count = has(e, "wrap") ? b & 31 : min(b, 32);
    // The manual gives the intermediate result 34 bits.
    return name == "vshl" ? (a << count).field(0, 34) : a >> count;
  };
  return has(e, "sat") ? clampToRange(operate(), result_bits, isSignedAt(e, 0)) : operate();
}

// `word`, with the part at `index` replaced by the lowest bits of `part`.
Expr merged(Expr word, Expr part, unsigned index, unsigned bits) {
  const uint64_t mask = ((uint64_t{1} << bits) - 1) << (index * bits);
  return (word & ~mask) | (part << (index * bits) & mask);
}

}  // namespace

void lowerScalarVideo(Emitter& e) {
  const Parts target = partsOf(e, 0, {});
  const Expr t = primary(e, scalarSource(e, 1), scalarSource(e, 2), target.bits);
  const auto secondary = [&] {
    if (operandCount(e) < 4) return t;
    const Expr c = wordAt(e, 3).asInteger(isSignedAt(e, 0)).resized(64);
    if (has(e, "add")) return t + c;
    if (has(e, "min")) return min(t, c);
    return has(e, "max") ? max(t, c) : merged(c, t, target.indices[0], target.bits);
  };
  setResult(e, secondary().resized(32));
}

void lowerVmad(Emitter& e) {
  const auto& operands = instructionOf(e).operands;
  const bool negate_product = operands[1].negated != operands[2].negated;
  const bool is_signed =
      isSignedAt(e, 1) || isSignedAt(e, 2) || negate_product || operands[3].negated;
  Expr product = scalarSource(e, 1) * scalarSource(e, 2);
  // An unsigned product may not fit. Then only its lowest bits count, unless it saturates anyway.
  if (has(e, "sat") && !isSignedAt(e, 1) && !isSignedAt(e, 2)) {
    product = min(product.asUnsigned(), uint64_t{1} << 62);
  }
  const Expr c = wordAt(e, 3).asInteger(is_signed).resized(64);
  Expr t = (operands[3].negated ? -c : c) + (negate_product ? -product : product);
  if (has(e, "po")) t = t + 1;
  if (has(e, "shr7")) t = t >> 7;
  if (has(e, "shr15")) t = t >> 15;
  setResult(e, (has(e, "sat") ? clampToRange(t, 32, is_signed) : t).resized(32));
}

void lowerPackedVideo(Emitter& e) {
  const bool quad = instructionOf(e).mnemonic.ends_with('4');
  const Parts of_a = quad ? Parts{8, {0, 1, 2, 3}} : Parts{16, {0, 1}};
  const Parts of_b = quad ? Parts{8, {4, 5, 6, 7}} : Parts{16, {2, 3}};
  const unsigned bits = of_a.bits;
  const std::array words{wordAt(e, 1), wordAt(e, 2)};
  const auto element = [&](size_t position, unsigned lane) {
    const unsigned at = partsOf(e, position, position == 1 ? of_a : of_b, 2).indices[lane] * bits;
    return words[at / 32].asInteger(isSignedAt(e, position)).field(at % 32, bits).asSigned();
  };
  Expr d = wordAt(e, 3);
  for (const unsigned lane : partsOf(e, 0, of_a).indices) {
    const Expr t = primary(e, element(1, lane), element(2, lane), bits);
    d = has(e, "add") ? d + t : merged(d, t, lane, bits);
  }
  setResult(e, d);
}

}  // namespace heddle::lower
