#include "translator/optimise/turn_count.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace PatternMatch;
using analysis::Algebra;
using analysis::Comparison;
using analysis::Expression;
using analysis::Moment;

// Of unsigned numbers.
struct Division {
  Value* dividend;
  Value* divisor;
};

// (x >> before) * factor >> after, in twice the width, is exact for all x if the factor is less
// than 1 / x too large.
std::optional<Division> divisionByProduct(Value* value) {
  Value* dividend = nullptr;
  uint64_t factor = 0;
  uint64_t before = 0;
  uint64_t after = 0;
  if (!value->getType()->isIntegerTy(32) ||
      !match(value, m_Trunc(m_LShr(m_Mul(m_ZExt(m_Value(dividend)), m_ConstantInt(factor)),
                                   m_ConstantInt(after)))) ||
      !dividend->getType()->isIntegerTy(32) || factor == 0 || !isUInt<32>(factor) || after >= 64) {
    return std::nullopt;
  }
  if (Value* unshifted = nullptr;
      match(dividend, m_LShr(m_Value(unshifted), m_ConstantInt(before))))
    dividend = unshifted;
  const uint64_t divisor = divideCeil(uint64_t{1} << after, factor);
  if (before >= 32 || !isUIntN(32 - before, divisor)) return std::nullopt;
  const uint64_t excess = divisor * factor - (uint64_t{1} << after);
  if (excess << (32 - before) > uint64_t{1} << after) return std::nullopt;
  return Division{dividend, ConstantInt::get(value->getType(), divisor << before)};
}

std::optional<Division> plainDivision(Value* value) {
  Division division{};
  uint64_t amount = 0;
  if (match(value, m_LShr(m_Value(division.dividend), m_ConstantInt(amount)))) {
    const unsigned bits = value->getType()->getIntegerBitWidth();
    return Division{division.dividend,
                    ConstantInt::get(value->getType(), APInt(bits, 1).shl(amount % bits))};
  }
  // Lowering keeps a divisor of zero from trapping.
  const auto is_zero = m_SpecificICmp(CmpInst::ICMP_EQ, m_Value(division.divisor), m_Zero());
  const auto safe = m_Select(is_zero, m_One(), m_Deferred(division.divisor));
  Value* test = nullptr;
  if (match(value, m_UDiv(m_Value(division.dividend), m_Value(division.divisor))) ||
      match(value, m_Select(m_Value(test), m_AllOnes(),
                            m_UDiv(m_Value(division.dividend),
                                   m_CombineAnd(
                                       safe, m_Select(m_Deferred(test), m_Value(), m_Value())))))) {
    return division;
  }
  return std::nullopt;
}

// nvcc divides in 32 bits where both operands fit.
std::optional<Division> bypassedDivision(Value* value, Algebra& algebra) {
  auto* phi = dyn_cast<PHINode>(value);
  if (phi == nullptr || phi->getNumIncomingValues() != 2) return std::nullopt;
  const unsigned side = isa<ZExtInst>(phi->getIncomingValue(0)) ? 0 : 1;
  Value* quotient = nullptr;
  BasicBlock* fork = phi->getIncomingBlock(side)->getSinglePredecessor();
  auto* branch = fork != nullptr ? dyn_cast<BranchInst>(fork->getTerminator()) : nullptr;
  if (branch == nullptr || !branch->isConditional() ||
      !match(phi->getIncomingValue(side), m_ZExt(m_Value(quotient))) ||
      !quotient->getType()->isIntegerTy(32)) {
    return std::nullopt;
  }
  const auto wide = plainDivision(phi->getIncomingValue(1 - side));
  const auto narrow = plainDivision(quotient);
  const auto test = analysis::comparisonOn(*branch, phi->getIncomingBlock(side));
  Value* tested = nullptr;
  const APInt high = APInt::getHighBitsSet(64, 32);
  if (!wide || !narrow || !test || test->predicate != CmpInst::ICMP_EQ ||
      !match(test->left, m_And(m_Value(tested), m_SpecificInt(high))) ||
      !match(test->right, m_Zero())) {
    return std::nullopt;
  }
  Moment moment(algebra);
  const auto fits = [&](Value* whole, Value* part) {
    return algebra.truncate(moment.of(whole), 32) == moment.of(part) &&
           (tested == whole || match(tested, m_c_Or(m_Specific(whole), m_Value())) ||
            MaskedValueIsZero(whole, high, phi->getDataLayout()));
  };
  return fits(wide->dividend, narrow->dividend) && fits(wide->divisor, narrow->divisor)
             ? wide
             : std::nullopt;
}

// A term of the sum that is a quotient.
std::optional<std::pair<Value*, Division>> findQuotient(Value* sum, Algebra& algebra,
                                                        unsigned depth = 0) {
  for (const auto& division :
       {plainDivision(sum), divisionByProduct(sum), bypassedDivision(sum, algebra)}) {
    if (division) return std::pair(sum, *division);
  }
  if (depth > 2 || !match(sum, m_Add(m_Value(), m_Value()))) return std::nullopt;
  const auto first = findQuotient(cast<User>(sum)->getOperand(0), algebra, depth + 1);
  return first ? first : findQuotient(cast<User>(sum)->getOperand(1), algebra, depth + 1);
}

class CountCheck {
 public:
  CountCheck(const PlainLoop& plain, const UnrolledLoop& loop, const Remainder& remainder,
             const Division& division, Algebra& algebra)
      : plain_(plain),
        loop_(loop),
        remainder_(remainder),
        division_(division),
        algebra_(algebra),
        moment_(algebra),
        less_(plain.is_signed ? CmpInst::ICMP_SLT : CmpInst::ICMP_ULT) {}

  bool holds(Value* quotient, const DominatorTree& dominators) {
    if (of(division_.divisor) != of(plain_.step)) return false;
    IRBuilder<> builder(loop_.rest->getLoopPreheader()->getTerminator());
    Type* type = plain_.start->getType();
    Value* second = builder.CreateAdd(plain_.start, plain_.step);
    const auto largest = [&](Value* a, Value* b) {
      return of(builder.CreateBinaryIntrinsic(
          plain_.is_signed ? llvm::Intrinsic::smax : llvm::Intrinsic::umax, a, b));
    };
    const Expression end = largest(plain_.bound, second);
    const auto is_distance = [&](const Expression& to, const Expression& from,
                                 const Expression& less) {
      return of(division_.dividend) == algebra_.subtract(algebra_.subtract(to, from), less);
    };
    const Expression one = of(ConstantInt::get(type, 1));
    // Of constants, nvcc takes the step from the bound instead.
    Value* lowered = builder.CreateSub(plain_.bound, plain_.step);
    const bool is_lowered =
        isSmall(lowered, plain_.is_signed) && isSmall(plain_.step, false) &&
        is_distance(algebra_.add(largest(plain_.start, lowered), of(plain_.step)), of(plain_.start),
                    one);
    if (is_lowered || is_distance(end, of(plain_.start), one) ||
        (is_distance(of(plain_.bound), of(plain_.start), one) && startsBelowBound(dominators))) {
      return sharesOut(of(quotient), true);
    }
    // The same without an overflow.
    const Expression goes_on =
        of(builder.CreateSelect(builder.CreateICmp(less_, second, plain_.bound),
                                ConstantInt::get(type, 1), ConstantInt::get(type, 0)));
    return is_distance(end, of(second), goes_on) &&
           sharesOut(algebra_.add(of(quotient), goes_on), false);
  }

 private:
  Expression of(const Value* value) { return moment_.of(value); }

  bool startsBelowBound(const DominatorTree& dominators) {
    constexpr unsigned kFarthest = 64;
    const auto says_so = [&](const Comparison& test) {
      return test.predicate == less_ && of(test.left) == of(plain_.start) &&
             of(test.right) == of(plain_.bound);
    };
    const auto range_of = [&](const Value* value) {
      return computeConstantRangeIncludingKnownBits(
          value, plain_.is_signed, SimplifyQuery(loop_.rest->getHeader()->getDataLayout()));
    };
    if (range_of(plain_.start).icmp(less_, range_of(plain_.bound))) return true;
    const BasicBlock* header = loop_.rest->getHeader();
    const DomTreeNode* node = dominators.getNode(header)->getIDom();
    for (unsigned i = 0; i < kFarthest && node != nullptr; ++i, node = node->getIDom()) {
      auto* branch = dyn_cast<BranchInst>(node->getBlock()->getTerminator());
      for (unsigned side = 0; branch != nullptr && branch->isConditional() && side < 2; ++side) {
        const auto test = Way{branch, side}.comparison();
        if (test && (says_so(*test) || says_so(test->swapped())) &&
            dominators.dominates({node->getBlock(), branch->getSuccessor(side)}, header))
          return true;
      }
    }
    return false;
  }

  // `last` is the number of the last turn. If it `is_quotient`, the tests may be of the dividend.
  bool sharesOut(const Expression& last, bool is_quotient) {
    const uint64_t most = remainder_.copies - 1;
    const auto is_turns = [&](const Expression& value, uint64_t less) {
      const Expression difference =
          algebra_.subtract(value, algebra_.constant(less + 1, value.bits));
      const unsigned bits = Log2_32(remainder_.copies);
      return algebra_.truncate(difference, bits) == algebra_.truncate(last, bits);
    };
    const auto* step = dyn_cast<ConstantInt>(plain_.step);
    const auto is_dividend = [&](const Value* value, const APInt& limit) {
      return is_quotient && isSmall(plain_.step, false) && of(value) == of(division_.dividend) &&
             limit == most * step->getZExtValue();
    };
    const auto past_rest = loop_.past_rest.comparison();
    const auto past_bulk = loop_.past_bulk.comparison();
    Value* masked = nullptr;
    const APInt* mask = nullptr;
    const APInt* bits = nullptr;
    const APInt* limit = nullptr;
    if (!past_rest || !past_bulk || past_rest->predicate != CmpInst::ICMP_EQ ||
        !match(past_rest->left, m_And(m_Value(masked), m_APInt(mask))) ||
        !match(past_rest->right, m_APInt(bits)) || !match(past_bulk->right, m_APInt(limit))) {
      return false;
    }
    const bool passes_rest =
        (*mask == most && bits->ule(most) && is_turns(of(masked), bits->getZExtValue())) ||
        (*mask == *bits && is_dividend(masked, *mask) && step->getValue().isPowerOf2());
    const auto few = ConstantRange::makeExactICmpRegion(past_bulk->predicate, *limit);
    const bool passes_bulk =
        few.getLower().isZero() && ((few.getUpper() == most && of(past_bulk->left) == last) ||
                                    is_dividend(past_bulk->left, few.getUpper()));
    return is_turns(of(remainder_.turns), 0) && passes_rest && passes_bulk;
  }

  const PlainLoop& plain_;
  const UnrolledLoop& loop_;
  const Remainder& remainder_;
  const Division& division_;
  Algebra& algebra_;
  Moment moment_;
  CmpInst::Predicate less_;
};

}  // namespace

// The rest counts up to it, down from it, or up from its negative.
std::optional<Remainder> findRemainder(const UnrolledLoop& loop, Algebra& algebra) {
  constexpr uint64_t kMostCopies = 16;
  const auto test = loop.rest_again.comparison();
  if (!test || test->predicate != CmpInst::ICMP_NE) return std::nullopt;
  Moment moment(algebra);
  const Expression taken = algebra.unknown(64);  // turns, with this one
  SmallVector<Value*> candidates{test->left, test->right};
  for (const PHINode& phi : loop.rest->getHeader()->phis()) {
    const auto count =
        counted(phi, *loop.rest, algebra.subtract(taken, algebra.constant(1, 64)), moment);
    if (!count) continue;
    moment.define(&phi, *count);
    Value* start = analysis::startOf(phi, *loop.rest);
    match(start, m_Neg(m_Value(start)));
    candidates.push_back(start);
  }
  const Expression left = moment.of(test->left);
  const Expression right = moment.of(test->right);
  for (Value* value : candidates) {
    Value* turns = nullptr;
    uint64_t most = 0;
    if (!match(value, m_And(m_Value(turns), m_ConstantInt(most))) || !isMask_64(most) ||
        most >= kMostCopies || !loop.rest->isLoopInvariant(value)) {
      continue;
    }
    const Expression to_come = algebra.subtract(moment.of(value), taken);
    if (to_come == algebra.subtract(left, right) || to_come == algebra.subtract(right, left))
      return Remainder{value, turns, static_cast<unsigned>(most + 1)};
  }
  return std::nullopt;
}

bool isSmall(const Value* value, bool may_be_negative) {
  constexpr unsigned kBits = 26;
  const auto* number = dyn_cast<ConstantInt>(value);
  return number != nullptr && number->getValue().isSignedIntN(kBits) &&
         (may_be_negative || !number->isNegative());
}

bool countsTurnsOf(const PlainLoop& plain, const UnrolledLoop& loop, const Remainder& remainder,
                   const DominatorTree& dominators, Algebra& algebra) {
  const auto quotient = findQuotient(remainder.turns, algebra);
  return quotient && quotient->first->getType() == plain.start->getType() &&
         CountCheck(plain, loop, remainder, quotient->second, algebra)
             .holds(quotient->first, dominators);
}

}  // namespace heddle::optimise
