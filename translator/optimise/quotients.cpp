// Compilers and libraries divide by a known number with a product and shifts. The quotient of a
// flat index then has no shape that a gang could test on scalars, so this finds the division again:
//
//   %product = mul (zext %i), 1374389535
//   %row = lshr %product, 38             =>     %row = udiv %i, 200
//
// It follows the arithmetic rather than each spelling, and needs it exact for every dividend that
// may occur.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/analysis/evolution.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace PatternMatch;
using Wide = __int128;

struct Range {
  Wide least;
  Wide most;

  [[nodiscard]] bool fits(unsigned bits, bool is_signed) const {
    const Wide end = Wide{1} << (is_signed ? bits - 1 : bits);
    return least >= (is_signed ? -end : 0) && most < end;
  }
};

// A value whose low `bits` are those of floor(dividend * factor / 2^shift).
struct Scaled {
  Value* dividend;  // of 64 bits
  Wide factor;
  unsigned shift;
  unsigned bits;

  [[nodiscard]] Wide at(Wide number) const { return number * factor >> shift; }
};

// What has the same low 32 bits.
Value* wordOf(Value* value) {
  Value* source = nullptr;
  const bool converts =
      match(value, m_CombineOr(m_ZExtOrSExt(m_Value(source)), m_Trunc(m_Value(source))));
  return converts && source->getType()->getIntegerBitWidth() >= 32 ? wordOf(source) : value;
}

// The error grows with the dividend and with the remainder, so few dividends need a test.
std::optional<uint32_t> divisorOf(const Scaled& scaled, Range dividends) {
  if (scaled.factor <= 0) return std::nullopt;
  const Wide divisor = ((Wide{1} << scaled.shift) + scaled.factor - 1) / scaled.factor;
  if (divisor > INT32_MAX || isPowerOf2_64(divisor)) return std::nullopt;
  const auto is_exact = [&](Wide end, int sign) {
    const Wide last = std::max(end, divisor);
    return all_of(std::array{divisor, last, last - (last + 1) % divisor}, [&](Wide size) {
      return scaled.at(sign * size) + (sign < 0 ? 1 : 0) == sign * size / divisor;
    });
  };
  if (!is_exact(dividends.most, 1) || (dividends.least < 0 && !is_exact(-dividends.least, -1)))
    return std::nullopt;
  return divisor;
}

class Finder {
 public:
  explicit Finder(Function& kernel) : kernel_(kernel) {}

  void visit(Instruction& instruction) {
    if (!instruction.getType()->isIntegerTy(32) && !instruction.getType()->isIntegerTy(64)) return;
    Value* a = nullptr;
    Value* b = nullptr;
    if (match(&instruction, m_AddLike(m_Value(a), m_Value(b))) &&
        (roundsToZero(instruction, a, b) || roundsToZero(instruction, b, a)))
      return;
    const auto scaled = follow(instruction);
    if (!scaled) return;
    Value* value = &instruction;
    if (scaled->shift != 0 && !instruction.isCast() && rangeOf(scaled->dividend).least >= 0)
      value = replace(instruction, *scaled);
    known_.try_emplace(value, *scaled);
  }

  [[nodiscard]] bool hasFound() const { return has_found_; }

 private:
  Range rangeOf(Value* dividend) {
    if (!evolution_) evolution_.emplace(kernel_);
    const auto range = evolution_->scalars.getSignedRange(evolution_->scalars.getSCEV(dividend));
    return {range.getSignedMin().getSExtValue(), range.getSignedMax().getSExtValue()};
  }

  std::optional<Scaled> scaledOf(const Value* value) const {
    const auto found = known_.find(value);
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
  }

  // Whether all of the value's bits, read so, are the number.
  bool isWhole(const Value* value, const Scaled& scaled, bool is_signed) {
    const auto [least, most] = rangeOf(scaled.dividend);
    const auto [low, high] = std::minmax({scaled.at(least), scaled.at(most)});
    return scaled.bits == value->getType()->getIntegerBitWidth() &&
           Range{low, high}.fits(scaled.bits, is_signed);
  }

  std::optional<Scaled> follow(Instruction& instruction) {
    const unsigned bits = instruction.getType()->getIntegerBitWidth();
    Value* a = nullptr;
    Value* b = nullptr;
    const APInt* constant = nullptr;
    if (bits == 64 && match(&instruction, m_Mul(m_Value(a), m_APInt(constant))) &&
        constant->isSignedIntN(34))
      return Scaled{a, constant->getSExtValue(), 0, bits};
    if (match(&instruction, m_AddLike(m_Value(a), m_Value(b)))) {
      const auto sum = ofSum(a, b);
      return sum ? sum : ofSum(b, a);
    }
    const bool shifts = match(&instruction, m_Shr(m_Value(), m_APInt(constant)));
    if (!shifts && !isa<TruncInst, ZExtInst, SExtInst>(instruction)) return std::nullopt;
    a = instruction.getOperand(0);
    auto scaled = scaledOf(a);
    if (!scaled || (shifts && (constant->uge(scaled->bits) || scaled->shift >= 64)))
      return std::nullopt;
    const unsigned amount = shifts ? constant->getZExtValue() : 0;
    const bool is_whole = !isa<TruncInst>(instruction) &&
                          isWhole(a, *scaled, isa<SExtInst, AShrOperator>(instruction));
    scaled->bits = is_whole ? bits : std::min(bits, scaled->bits - amount);
    scaled->shift += amount;
    return scaled;
  }

  // A factor of 33 bits adds the dividend to the product's high word, or takes their mean.
  std::optional<Scaled> ofSum(Value* high, Value* other) {
    auto scaled = scaledOf(high);
    if (!scaled || scaled->shift != 32 || scaled->bits < 32) return std::nullopt;
    Value* dividend = wordOf(scaled->dividend);
    Value* whole = nullptr;
    const bool halves = high->getType()->isIntegerTy(32) &&
                        match(other, m_LShr(m_Sub(m_Value(whole), m_Specific(high)), m_One())) &&
                        wordOf(whole) == dividend && rangeOf(scaled->dividend).fits(32, false) &&
                        Range{scaled->factor, scaled->factor}.fits(32, false);
    if (!halves && wordOf(other) != dividend) return std::nullopt;
    return Scaled{scaled->dividend, scaled->factor + (Wide{1} << 32), halves ? 33U : 32U, 32};
  }

  // Whether it is 1 for a negative dividend, and else 0.
  bool isSign(Value* value, Value* dividend) {
    Value* source = nullptr;
    match(value, m_TruncOrSelf(m_Value(value)));
    const unsigned bits = value->getType()->getIntegerBitWidth();
    if (!match(value, m_LShr(m_Value(source), m_SpecificInt(bits - 1)))) return false;
    if (bits == 32 && wordOf(source) == wordOf(dividend)) return true;
    const auto scaled = scaledOf(source);
    return scaled && scaled->dividend == dividend && scaled->factor > 0 &&
           isWhole(source, *scaled, true);
  }

  bool roundsToZero(Instruction& sum, Value* floor, Value* sign) {
    const auto scaled = scaledOf(floor);
    return scaled && scaled->shift != 0 && rangeOf(scaled->dividend).fits(32, true) &&
           isSign(sign, scaled->dividend) && replace(sum, *scaled) != &sum;
  }

  // Returns what now has the instruction's value.
  Value* replace(Instruction& instruction, const Scaled& scaled) {
    const Range range = rangeOf(scaled.dividend);
    const bool is_signed = range.least < 0;
    if (scaled.bits < instruction.getType()->getIntegerBitWidth() || !range.fits(32, is_signed))
      return &instruction;
    const auto divisor = divisorOf(scaled, range);
    if (!divisor) return &instruction;
    IRBuilder<> builder(&instruction);
    Value* quotient =
        builder.CreateBinOp(is_signed ? Instruction::SDiv : Instruction::UDiv,
                            builder.CreateTrunc(wordOf(scaled.dividend), builder.getInt32Ty()),
                            builder.getInt32(*divisor));
    quotient = builder.CreateIntCast(quotient, instruction.getType(), is_signed);
    instruction.replaceAllUsesWith(quotient);
    has_found_ = true;
    return quotient;
  }

  Function& kernel_;
  std::optional<analysis::Evolution> evolution_;
  DenseMap<const Value*, Scaled> known_;
  bool has_found_ = false;
};

}  // namespace

bool findQuotients(Function& kernel) {
  Finder finder(kernel);
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&kernel)) {
    for (Instruction& instruction : *block) finder.visit(instruction);
  }
  return finder.hasFound();
}

}  // namespace heddle::optimise
