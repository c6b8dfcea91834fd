#include "translator/analysis/evaluator.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include "translator/analysis/loops.h"
#include "translator/analysis/objects.h"
#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"

namespace heddle::analysis {
namespace {

using namespace llvm;

// With an unknown shape, two warps stand for them all.
unsigned threadsOf(const Dim3& block) {
  return block[0] != 0 ? block[0] * block[1] * block[2] : 2 * kWarpSize;
}

bool isTracked(const Value* value) {
  return value->getType()->isIntegerTy() && trackedBits(value->getType()) != 0;
}

// One thread's result. A known integer is held with its sign extended, whatever its type.
int64_t foldBinary(unsigned opcode, int64_t a, int64_t b, unsigned bits) {
  const uint64_t x = a & lowMask(bits);
  const uint64_t y = b & lowMask(bits);
  switch (opcode) {
    case Instruction::Mul: return signExtend(x * y, bits);
    case Instruction::And: return a & b;
    case Instruction::Or: return a | b;
    case Instruction::Xor: return a ^ b;
    case Instruction::Shl: return y < bits ? signExtend(x << y, bits) : 0;
    case Instruction::LShr: return y < bits ? signExtend(x >> y, bits) : 0;
    case Instruction::AShr: return y < bits ? a >> y : 0;
    case Instruction::UDiv: return y != 0 ? signExtend(x / y, bits) : 0;
    case Instruction::URem: return y != 0 ? signExtend(x % y, bits) : 0;
    case Instruction::SDiv: return b == -1 ? signExtend(-x, bits) : b != 0 ? a / b : 0;
    default: return b != 0 && b != -1 ? a % b : 0;
  }
}

// Whether it has bits only where the other has its trailing zeros.
bool liesBelow(const Footprint& low, const Footprint& high) {
  const uint64_t divisor = high.divisor();
  return low.range().least >= 0 && std::cmp_less(low.range().most, divisor & -divisor);
}

bool holds(CmpInst::Predicate predicate, int64_t a, int64_t b) {
  return ICmpInst::compare(APInt(64, a), APInt(64, b), predicate);
}

}  // namespace

Evaluator::Evaluator(const Flow& flow, const ShapeAnalysis& shapes, const Dim3& block)
    : flow_(flow),
      shapes_(shapes),
      block_(block),
      algebra_(threadsOf(block)),
      all_(~Threads() >> (kMaxBlockThreads - threadsOf(block))) {}

void Evaluator::enter(const BasicBlock& block) { last_visit_[&block] = ++visits_; }

void Evaluator::define(const PHINode& phi, Footprint footprint) {
  known_[&phi] = {last_visit_.lookup(phi.getParent()), std::move(footprint)};
}

Footprint Evaluator::of(const Value* value) {
  if (const auto* constant = dyn_cast<ConstantInt>(value);
      constant != nullptr && isTracked(value)) {
    return {constant->getSExtValue()};
  }
  const auto* instruction = dyn_cast<Instruction>(value);
  const uint64_t visit = instruction != nullptr ? last_visit_.lookup(instruction->getParent()) : 0;
  if (const auto known = known_.find(value);
      known != known_.end() && known->second.visit == visit) {
    return known->second.footprint;
  }
  Footprint footprint =
      instruction != nullptr && isTracked(value) ? compute(*instruction) : algebra_.unknown({});
  known_[value] = {visit, footprint};
  return footprint;
}

Threads Evaluator::mayBe(const Value* condition, bool outcome, unsigned depth) {
  using namespace PatternMatch;
  constexpr unsigned kDeepest = 6;
  if (const Footprint value = of(condition); value.isKnown()) {
    if (value.isConstant()) return (value.offset != 0) == outcome ? all_ : Threads();
    Threads threads;
    for (unsigned thread = 0; thread < algebra_.threads(); ++thread) {
      threads[thread] = (value.at(thread) != 0) == outcome;
    }
    return threads;
  }
  const Value* a = nullptr;
  const Value* b = nullptr;
  if (++depth > kDeepest) return all_;
  if (match(condition, m_Not(m_Value(a)))) return mayBe(a, !outcome, depth);
  const bool is_and = match(condition, m_LogicalAnd(m_Value(a), m_Value(b)));
  if (!is_and && !match(condition, m_LogicalOr(m_Value(a), m_Value(b)))) return all_;
  const Threads first = mayBe(a, outcome, depth);
  const Threads second = mayBe(b, outcome, depth);
  return is_and == outcome ? first & second : first | second;
}

const Loop* Evaluator::loopOf(const Instruction& instruction) const {
  return flow_.loops().getLoopFor(instruction.getParent());
}

Footprint Evaluator::opaque(const Instruction& instruction) {
  Symbol symbol{Agreement::Block, loopOf(instruction)};
  if (!shapes_[&instruction].uniform()) {
    const bool is_pure = isa<BinaryOperator, CastInst, ICmpInst, MinMaxIntrinsic>(instruction);
    // A warp's lanes load together.
    const auto* load = dyn_cast<LoadInst>(&instruction);
    const auto* address = load != nullptr && load->getPointerAddressSpace() != ir::kLocalSpace
                              ? dyn_cast<IntToPtrInst>(load->getPointerOperand())
                              : nullptr;
    symbol.agreement = is_pure || address != nullptr ? Agreement::Warp : Agreement::Thread;
    for (const Value* operand : (address != nullptr ? address : &instruction)->operands()) {
      if (symbol.agreement == Agreement::Thread || isa<Function>(operand)) break;
      symbol.agreement = std::min(symbol.agreement, of(operand).agreement());
    }
  }
  const KnownBits bits = computeKnownBits(&instruction, instruction.getDataLayout());
  const ConstantRange range = computeConstantRange(&instruction, /*ForSigned=*/true)
                                  .intersectWith(ConstantRange::fromKnownBits(bits, true));
  // A sum that leaves its type is taken not to wrap, so the type's own limits say nothing.
  if (!range.isEmptySet() && !range.getSignedMin().isMinSignedValue()) {
    symbol.range = Interval::of(range.getSignedMin().getSExtValue())
                       .hull(Interval::of(range.getSignedMax().getSExtValue()));
  }
  return algebra_.unknown(symbol, uint64_t{1} << std::min(bits.countMinTrailingZeros(), 31U));
}

Footprint Evaluator::wrapped(const Footprint& value, const Type& type) {
  const unsigned bits = type.getIntegerBitWidth();
  const auto [least, most] = value.range();
  if (bits == 64 || (isIntN(bits, least) && isIntN(bits, most))) return value;
  if (value.isKnown()) {
    return algebra_.tabulate([&](unsigned thread) { return signExtend(value.at(thread), bits); });
  }
  // Narrow types do wrap, and so may a sum whose known part is near its type's limits.
  const auto [low, high] = Footprint{value.offset, value.table}.range();
  return bits == 32 && isIntN(bits - 1, low) && isIntN(bits - 1, high) ? value
                                                                       : algebra_.unknown({});
}

// The result in each thread, if all operands are known there.
std::optional<Footprint> Evaluator::fold(const Instruction& instruction) {
  const auto* extreme = dyn_cast<MinMaxIntrinsic>(&instruction);
  if (!isTracked(instruction.getOperand(0))) return std::nullopt;
  const Footprint a = of(instruction.getOperand(0));
  if (!a.isKnown()) return std::nullopt;
  const Footprint b = isa<CastInst>(instruction) ? Footprint{} : of(instruction.getOperand(1));
  if (!b.isKnown()) return std::nullopt;
  const unsigned bits = trackedBits(instruction.getOperand(0)->getType());
  const auto result = [&](unsigned thread) -> int64_t {
    const int64_t x = a.at(thread);
    const int64_t y = b.at(thread);
    if (extreme != nullptr) return holds(extreme->getPredicate(), x, y) ? x : y;
    if (const auto* compare = dyn_cast<ICmpInst>(&instruction)) {
      return holds(compare->getPredicate(), x, y) ? -1 : 0;
    }
    if (isa<ZExtInst>(instruction)) return static_cast<int64_t>(x & lowMask(bits));
    return foldBinary(instruction.getOpcode(), x, y, bits);
  };
  return a.isConstant() && b.isConstant() ? Footprint{result(0)} : algebra_.tabulate(result);
}

// Divisions and masks by a constant, where the terms are multiples that they leave whole. So a
// counter that advances by the block's size keeps its row and column in a tile.
std::optional<Footprint> Evaluator::foldBelowTerms(const BinaryOperator& operation) {
  const auto* constant = dyn_cast<ConstantInt>(operation.getOperand(1));
  if (constant == nullptr || !constant->getValue().isSignedIntN(31)) return std::nullopt;
  const int64_t by = constant->getSExtValue();
  const Footprint a = of(operation.getOperand(0));
  const unsigned opcode = operation.getOpcode();
  const unsigned bits = trackedBits(operation.getType());
  const bool shifts = operation.isShift();
  // Signed division rounds towards zero, and the others take a negative number for a large one.
  const bool has_sign = opcode == Instruction::AShr || operation.isBitwiseLogicOp();
  if ((!has_sign && a.range().least < 0) || (shifts && (by < 0 || by > 30))) return std::nullopt;
  const int64_t unit = shifts                         ? int64_t{1} << by
                       : operation.isBitwiseLogicOp() ? NextPowerOf2(by < 0 ? ~by : by)
                                                      : by;
  if (unit <= 0 || a.stride() % unit != 0 || (by < 0 && opcode != Instruction::And)) {
    return std::nullopt;
  }
  const bool divides = shifts || opcode == Instruction::UDiv || opcode == Instruction::SDiv;
  Footprint result = algebra_.tabulate([&](unsigned thread) {
    const int64_t own = a.at(thread);
    if (operation.isBitwiseLogicOp()) return foldBinary(opcode, own, by, bits);
    const int64_t quotient = divideFloorSigned(own, unit);
    return divides ? quotient : own - quotient * unit;
  });
  const bool keeps_terms = operation.isBitwiseLogicOp() && (opcode != Instruction::And || by < 0);
  if (divides || keeps_terms) result.terms = a.terms;
  for (Term& term : result.terms) term.factor /= divides ? unit : 1;
  return result;
}

Footprint Evaluator::multiply(const Footprint& a, const Footprint& b, const Instruction& at) {
  if (a.isConstant()) return algebra_.scale(b, a.offset);
  if (b.isConstant()) return algebra_.scale(a, b.offset);
  Symbol symbol{std::min(a.agreement(), b.agreement()), loopOf(at)};
  if (a.range().least >= 0 && b.range().least >= 0) symbol.range.least = 0;
  return algebra_.unknown(symbol, SaturatingMultiply(a.divisor(), b.divisor()));
}

Footprint Evaluator::computeBinary(const BinaryOperator& operation) {
  const Footprint a = of(operation.getOperand(0));
  const Footprint b = of(operation.getOperand(1));
  const Type& type = *operation.getType();
  const unsigned opcode = operation.getOpcode();
  if (opcode == Instruction::Add) return wrapped(algebra_.add(a, b), type);
  if (opcode == Instruction::Sub) return wrapped(algebra_.add(a, algebra_.scale(b, -1)), type);
  if (auto folded = fold(operation)) return std::move(*folded);
  if (opcode == Instruction::Mul) return wrapped(multiply(a, b, operation), type);
  if (opcode == Instruction::Shl) {
    if (!b.isConstant() || b.offset < 0 || b.offset > 30) return opaque(operation);
    return wrapped(algebra_.scale(a, int64_t{1} << b.offset), type);
  }
  // nvcc spells a sum this way if its terms have no bits in common.
  const bool may_add = opcode == Instruction::Or || opcode == Instruction::Xor;
  if (may_add && (liesBelow(a, b) || liesBelow(b, a))) return wrapped(algebra_.add(a, b), type);
  auto folded = type.isIntegerTy(1) ? std::nullopt : foldBelowTerms(operation);
  return folded ? std::move(*folded) : opaque(operation);
}

Footprint Evaluator::computeSelect(const SelectInst& select) {
  const Footprint condition = of(select.getCondition());
  if (condition.isConstant()) return of(select.getOperand(condition.offset != 0 ? 1 : 2));
  const Footprint a = of(select.getTrueValue());
  const Footprint b = of(select.getFalseValue());
  if (!condition.isKnown() || a.terms != b.terms) {
    return algebra_.either(a, b, {condition.agreement(), loopOf(select)});
  }
  Footprint chosen = algebra_.tabulate(
      [&](unsigned thread) { return (condition.at(thread) != 0 ? a : b).at(thread); });
  chosen.terms = a.terms;
  return chosen;
}

Footprint Evaluator::threadId(const CallInst& call) {
  if (block_[0] == 0) return algebra_.unknown({.range = {0, kMaxBlockThreads - 1}});
  if (intrinsicOf(&call) == Intrinsic::LinearThreadId) {
    return algebra_.tabulate([](unsigned thread) { return thread; });
  }
  const uint64_t dimension = constantOperand(call, 0);
  const std::array below{1U, block_[0], block_[0] * block_[1]};
  return algebra_.tabulate(
      [&](unsigned thread) { return thread / below[dimension] % block_[dimension]; });
}

Footprint Evaluator::computeCall(const CallInst& call) {
  const auto intrinsic = intrinsicOf(&call);
  if (intrinsic == Intrinsic::ThreadId || intrinsic == Intrinsic::LinearThreadId) {
    return threadId(call);
  }
  auto folded = isa<MinMaxIntrinsic>(call) ? fold(call) : std::nullopt;
  return folded ? std::move(*folded) : opaque(call);
}

Footprint Evaluator::compute(const Instruction& instruction) {
  if (const auto object = objectOf(&instruction)) {
    // A shared address counts from the start of shared memory, also if it is generic.
    if (object->isShared()) return {object->offset};
    if (object->kind != Object::Kind::Argument && object->kind != Object::Kind::Variable) {
      return opaque(instruction);
    }
    Footprint& word = launch_words_[{static_cast<int>(object->kind), object->offset}];
    if (word.isKnown()) word = algebra_.unknown({Agreement::Block});
    return word;
  }
  if (const auto* binary = dyn_cast<BinaryOperator>(&instruction)) return computeBinary(*binary);
  if (const auto* select = dyn_cast<SelectInst>(&instruction)) return computeSelect(*select);
  if (const auto* call = dyn_cast<CallInst>(&instruction)) return computeCall(*call);
  if (isa<SExtInst, TruncInst>(instruction)) {
    const Footprint source = of(instruction.getOperand(0));
    const bool narrows = isa<TruncInst>(instruction) && trackedBits(instruction.getType()) < 32;
    return narrows && !source.isKnown() ? opaque(instruction)
                                        : wrapped(source, *instruction.getType());
  }
  if (isa<ZExtInst>(instruction)) {
    const Footprint source = of(instruction.getOperand(0));
    const bool is_word = instruction.getOperand(0)->getType()->isIntegerTy(32);
    if (source.range().least >= 0 || (is_word && !source.isKnown())) return source;
  }
  auto folded = isa<ICmpInst, ZExtInst>(instruction) ? fold(instruction) : std::nullopt;
  return folded ? std::move(*folded) : opaque(instruction);
}

Footprint Evaluator::merge(const PHINode& phi, ArrayRef<Input> inputs) {
  const Symbol choice{shapes_.isJoin(phi.getParent()) ? Agreement::Thread : Agreement::Block,
                      loopOf(phi)};
  Input merged = inputs.front();
  for (const Input& input : inputs.drop_front()) {
    Footprint& value = merged.value;
    if (value != input.value && value.terms == input.value.terms &&
        (merged.threads & input.threads).none()) {
      Footprint each = algebra_.tabulate([&](unsigned thread) {
        return (input.threads[thread] ? input.value : value).at(thread);
      });
      value = {each.offset, each.table, value.terms};
    } else {
      value = algebra_.either(value, input.value, choice);
    }
    merged.threads |= input.threads;
  }
  return merged.value;
}

Footprint Evaluator::iteration(const Loop& loop) {
  return algebra_.unknown({Agreement::Block, &loop, {.least = 0}});
}

Footprint Evaluator::inIteration(const PHINode& phi, const Footprint& start,
                                 const Footprint& count) {
  const Loop& loop = *loopOf(phi);
  const auto is_fixed = [&](const auto& self, const Value* value, unsigned depth) -> bool {
    if (loop.isLoopInvariant(value)) return true;
    const auto* inside = cast<Instruction>(value);
    return depth != 0 && isa<BinaryOperator, CastInst>(inside) &&
           all_of(inside->operands(), [&](const Value* one) { return self(self, one, depth - 1); });
  };
  const auto steps = stepsOf(phi, loop);
  if (steps.empty() || trackedBits(phi.getType()) < 32) return opaque(phi);
  Footprint total;
  for (const auto [step, subtracted] : steps) {
    if (!is_fixed(is_fixed, step, 3)) return opaque(phi);
    total = algebra_.add(total, subtracted ? algebra_.scale(of(step), -1) : of(step));
  }
  return algebra_.add(start, multiply(count, total, phi));
}

Footprint Evaluator::afterLoop(const Footprint& value, const Loop& loop) {
  Footprint result{value.offset, value.table};
  for (const Term& term : value.terms) {
    Footprint part{.terms = {term}};
    if (Symbol symbol = *term.symbol; symbol.loop != nullptr && loop.contains(symbol.loop)) {
      symbol.loop = loop.getParentLoop();
      if (shapes_.diverges(&loop)) symbol.agreement = Agreement::Thread;
      part = algebra_.scale(algebra_.unknown(symbol), term.factor);
    }
    result = algebra_.add(result, part);
  }
  return result;
}

}  // namespace heddle::analysis
