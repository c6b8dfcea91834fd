#include "translator/analysis/objects.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include "translator/abi.h"
#include "translator/analysis/loops.h"
#include "translator/ir/access.h"
#include "translator/ir/intrinsics.h"

namespace heddle::analysis {
namespace {

using namespace llvm;
using Kind = Object::Kind;

constexpr size_t kMostObjects = 4;
constexpr uint64_t kUnbounded = Origin::kUnbounded;

// The base and the offset from which a value is loaded, if that memory never changes.
std::pair<const Value*, int64_t> fieldOf(const Value* value) {
  const auto* load = dyn_cast_or_null<LoadInst>(value);
  if (load == nullptr || !load->hasMetadata(LLVMContext::MD_invariant_load)) return {};
  const Value* address = load->getPointerOperand();
  if (const auto* conversion = dyn_cast<IntToPtrInst>(address)) address = conversion->getOperand(0);
  auto [base, offset] = splitConstant(address);
  if (const auto* conversion = dyn_cast<PtrToIntInst>(base)) base = conversion->getOperand(0);
  return {base, offset};
}

bool isBlockField(const Value* value, int64_t field) {
  const auto [base, offset] = fieldOf(value);
  return base != nullptr && offset == field && intrinsicOf(base) == Intrinsic::CurrentBlock;
}

Origin startOf(const Object& object) { return {.objects = {object}, .reach = 0, .zeros = 64}; }

Origin asInteger(const Origin& origin) { return origin.isInteger() ? origin : Origin{}; }

Origin either(Origin a, const Origin& b) {
  // Null, where a pointer may be absent, is no object but is not near one either.
  const bool mixed = a.isInteger() != b.isInteger();
  const auto add = [&](const Object& object) {
    if (!is_contained(a.objects, object)) a.objects.push_back(object);
  };
  // Any other integer may be a pointer that arithmetic has hidden.
  if (mixed && (a.isInteger() ? a : b).reach != 0) add({Kind::Loaded});
  for_each(b.objects, add);
  if (a.unknown || b.unknown || a.objects.size() > kMostObjects) return {.unknown = true};
  a.reach = mixed ? kUnbounded : std::max(a.reach, b.reach);
  a.zeros = std::min(a.zeros, b.zeros);
  return a;
}

// `a` moved by the integer `b`.
Origin moved(Origin a, const Origin& b) {
  a.reach = SaturatingAdd(a.reach, b.reach);
  a.zeros = std::min(a.zeros, b.zeros);
  return a;
}

Origin sum(const Origin& a, const Origin& b) {
  if (a.unknown || b.unknown) return {.unknown = true};
  for (const auto& [pointer, other] : {std::tie(a, b), std::tie(b, a)}) {
    if (other.isInteger()) return moved(pointer, other);
    // The generic address of a shared variable.
    if (other.is(Kind::AnyShared) && pointer.is(Kind::Shared)) return moved(pointer, other);
    if (other.isAll(std::mem_fn(&Object::mayBeInteger)) &&
        pointer.isAll(std::not_fn(&Object::mayBeInteger))) {
      return moved(pointer, {});
    }
  }
  return {.unknown = true};
}

Origin difference(const Origin& a, const Origin& b) {
  if (b.isInteger()) return moved(a, b);
  if (b.is(Kind::AnyShared) && a.isShared()) return moved(a, b);
  // The distance between two objects leads from one into the other.
  return a.objects.size() == 1 && a.objects == b.objects ? Origin{} : Origin{.unknown = true};
}

Origin product(const Origin& a, const Origin& b) {
  return {.reach = SaturatingMultiply(a.reach, b.reach), .zeros = std::min(a.zeros + b.zeros, 64U)};
}

// A loop that ends by a counter of 32 bits has no more iterations than the counter has values.
uint64_t mostIterations(const Loop& loop, const DominatorTree& dominators) {
  const auto is_counter = [&](const Value* value) {
    const auto* phi = dyn_cast<PHINode>(value);
    if (const auto* next = dyn_cast<BinaryOperator>(value)) {
      const auto takes_next = [&](const PHINode& each) {
        return each.getIncomingValueForBlock(loop.getLoopLatch()) == next;
      };
      const auto found = find_if(loop.getHeader()->phis(), takes_next);
      if (found != loop.getHeader()->phis().end()) phi = &*found;
    }
    return phi != nullptr && phi->getParent() == loop.getHeader() &&
           phi->getType()->isIntegerTy(32) && !stepsOf(*phi, loop).empty();
  };
  SmallVector<BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  const bool is_counted = any_of(exiting, [&](const BasicBlock* block) {
    const Value* condition = block->getTerminator()->getOperand(0);
    PatternMatch::match(condition, PatternMatch::m_Not(PatternMatch::m_Value(condition)));
    const auto* test = dyn_cast<ICmpInst>(condition);
    return test != nullptr && dominators.dominates(block, loop.getLoopLatch()) &&
           any_of(test->operand_values(), is_counter);
  });
  return is_counted ? uint64_t{1} << 32 : kUnbounded;
}

Origin ofKnownBits(const Value& value, const DataLayout& data) {
  const KnownBits known = computeKnownBits(&value, data);
  const unsigned bits = ComputeMaxSignificantBits(&value, data);
  return {.reach = known.isNonNegative() ? known.getMaxValue().getLimitedValue()
                   : bits < 64           ? uint64_t{1} << (bits - 1)
                                         : kUnbounded,
          .zeros = known.countMinTrailingZeros()};
}

// As a pointer is put together again after a shuffle. Offsets are scaled after they are joined.
bool joinsHalves(const Value* value) {
  using namespace PatternMatch;
  const auto high = m_Shl(m_Value(), m_SpecificInt(32));
  return value->getType()->isIntegerTy(64) &&
         (match(value, m_c_Or(high, m_Value())) || match(value, m_c_Add(high, m_ZExt(m_Value()))));
}

// As a pointer loses the tag in its top bits.
bool dropsTag(const Value* value) {
  using namespace PatternMatch;
  constexpr unsigned kFewestAddressBits = 47;
  const APInt* bits = nullptr;
  if (!value->getType()->isIntegerTy(64)) return false;
  if (match(value, m_And(m_Value(), m_APInt(bits))))
    return !bits->isNegative() && bits->getActiveBits() >= kFewestAddressBits;
  return match(value, m_Shr(m_Shl(m_Value(), m_ConstantInt()), m_APInt(bits))) &&
         bits->ule(64 - kFewestAddressBits);
}

bool isTracked(const Value& value) {
  return value.getType()->isIntegerTy(32) || value.getType()->isIntegerTy(64);
}

}  // namespace

std::pair<const Value*, int64_t> splitConstant(const Value* value) {
  using namespace PatternMatch;
  int64_t total = 0;
  const Value* rest = nullptr;
  const APInt* constant = nullptr;
  while (match(value, m_c_Add(m_Value(rest), m_APInt(constant))) && constant->isSignedIntN(32)) {
    total += constant->getSExtValue();
    value = rest;
  }
  return {value, total};
}

bool isLaunchField(const Value* value, int64_t field) {
  const auto [base, offset] = fieldOf(value);
  return offset == field && isBlockField(base, offsetof(Block, launch));
}

std::optional<int64_t> parameterOffsetOf(const Value* value) {
  const auto [base, offset] = fieldOf(value);
  return isLaunchField(base, offsetof(Launch, parameters)) ? std::optional(offset) : std::nullopt;
}

std::optional<Object> objectOf(const Value* value) {
  const auto intrinsic = intrinsicOf(value);
  if (intrinsic == Intrinsic::SharedVariable) {
    return Object{Kind::Shared, static_cast<int64_t>(constantOperand(*cast<CallInst>(value), 0))};
  }
  if (const auto* conversion = dyn_cast<PtrToIntInst>(value)) {
    const Value* pointer = conversion->getOperand(0);
    return Object{isa<AllocaInst>(pointer) ? Kind::Local : Kind::Loaded, 0, pointer};
  }
  const auto* call = dyn_cast<CallInst>(value);
  const bool enters = isa<LoadInst, AtomicRMWInst, ExtractValueInst, Argument>(value) ||
                      (call != nullptr && !intrinsic && !call->getCalledFunction()->isIntrinsic());
  if (!enters || !value->getType()->isIntegerTy(64)) return std::nullopt;
  if (isBlockField(value, offsetof(Block, shared))) return Object{Kind::AnyShared};
  const auto [base, offset] = fieldOf(value);
  if (base == nullptr) return Object{Kind::Loaded, 0, value};
  if (isLaunchField(base, offsetof(Launch, parameters))) return Object{Kind::Argument, offset};
  if (isLaunchField(base, offsetof(Launch, variables))) return Object{Kind::Variable, offset};
  return Object{Kind::Loaded, offset, nullptr, base};
}

Origins::Origins(Function& function) : dominators_(function), loops_(dominators_) {
  // Optimistic: a phi starts as its first input, and only ever gets worse.
  const ReversePostOrderTraversal<Function*> order(&function);
  constexpr unsigned kRoundsBeforeWidening = 2;
  bool changed = true;
  for (unsigned round = 0; changed; ++round) {
    changed = false;
    for (const BasicBlock* block : order) {
      for (const Instruction& instruction : *block) {
        if (!isTracked(instruction)) continue;
        Origin origin = infer(instruction);
        // Only 64-bit sums are bounded by their terms.
        if (instruction.getType()->isIntegerTy(32)) origin.reach = kUnbounded;
        const auto [known, fresh] = origins_.try_emplace(&instruction);
        if (!fresh && origin == known->second) continue;
        if (!fresh && isa<PHINode>(instruction) && round >= kRoundsBeforeWidening) {
          origin = either(origin, known->second);
          origin.reach = kUnbounded;
        }
        changed |= isa<PHINode>(instruction) && (fresh || origin != known->second);
        known->second = std::move(origin);
      }
    }
  }
}

Origin Origins::operator[](const Value* value) const {
  if (const auto* constant = dyn_cast<ConstantInt>(value)) {
    return {.reach = constant->getValue().abs().getLimitedValue(),
            .zeros = constant->isZero() ? 64 : constant->getValue().countr_zero()};
  }
  if (isa<Argument>(value) && objectOf(value)) return startOf(*objectOf(value));
  return origins_.lookup(value);
}

bool Origins::isSeen(const Value* value) const {
  return !isa<Instruction>(value) || origins_.contains(value);
}

Origin Origins::infer(const Instruction& instruction) const {
  const auto operand = [&](unsigned index) { return (*this)[instruction.getOperand(index)]; };
  if (const auto object = objectOf(&instruction)) return startOf(*object);
  if (const auto* phi = dyn_cast<PHINode>(&instruction)) return inferPhi(*phi);
  if (const auto* conversion = dyn_cast<CastInst>(&instruction)) return inferCast(*conversion);
  if (const auto* binary = dyn_cast<BinaryOperator>(&instruction)) return inferBinary(*binary);
  if (isa<SelectInst>(instruction)) return either(operand(1), operand(2));
  if (isa<MinMaxIntrinsic>(instruction)) return either(operand(0), operand(1));
  const auto intrinsic = intrinsicOf(&instruction);
  if (intrinsic == Intrinsic::LocalToGeneric || intrinsic == Intrinsic::GenericToLocal) {
    return operand(0);
  }
  if (intrinsic == Intrinsic::WarpShuffle && operand(1).isShared()) return operand(1);
  return {};
}

Origin Origins::inferPhi(const PHINode& phi) const {
  const Loop* loop = loops_.getLoopFor(phi.getParent());
  const bool repeats = loop != nullptr && loop->getHeader() == phi.getParent();
  const auto steps = repeats ? stepsOf(phi, *loop) : SmallVector<Step, 4>();
  if (!steps.empty() && all_of(steps, [&](Step step) { return (*this)[step.value].isInteger(); })) {
    Origin origin = (*this)[phi.getIncomingValueForBlock(loop->getLoopPredecessor())];
    const Origin count{.reach = mostIterations(*loop, dominators_)};
    for (const Step step : steps) {
      if (isSeen(step.value)) origin = moved(origin, product((*this)[step.value], count));
    }
    return origin;
  }
  std::optional<Origin> origin;
  for (const Value* input : phi.incoming_values()) {
    if (isSeen(input)) origin = either(origin.value_or((*this)[input]), (*this)[input]);
  }
  return origin.value_or(Origin{});
}

Origin Origins::inferCast(const CastInst& cast) const {
  if (!isa<SExtInst, ZExtInst, TruncInst>(cast)) return {};
  Origin source = (*this)[cast.getOperand(0)];
  if (isa<TruncInst>(cast)) {
    return source.isShared() || source.unknown ? source : Origin{.zeros = asInteger(source).zeros};
  }
  if (!source.isInteger()) {
    const bool is_start = objectOf(cast.getOperand(0)).has_value();
    if (is_start) source.reach = 0;
    return source;
  }
  Origin origin = ofKnownBits(cast, cast.getDataLayout());
  origin.zeros = std::max(origin.zeros, source.zeros);
  return origin;
}

Origin Origins::inferBinary(const BinaryOperator& operation) const {
  const Origin a = (*this)[operation.getOperand(0)];
  const Origin b = (*this)[operation.getOperand(1)];
  const auto* constant = dyn_cast<ConstantInt>(operation.getOperand(1));
  if (dropsTag(&operation) || (a.isInteger() && b.isInteger() && joinsHalves(&operation)))
    return startOf({Kind::Loaded, 0, &operation});
  switch (operation.getOpcode()) {
    case Instruction::Add: return sum(a, b);
    case Instruction::Sub: return difference(a, b);
    case Instruction::Mul: return product(asInteger(a), asInteger(b));
    case Instruction::Shl: {
      if (constant == nullptr || constant->uge(64)) return {.zeros = asInteger(a).zeros};
      const auto count = static_cast<unsigned>(constant->getZExtValue());
      return product(asInteger(a), {.reach = uint64_t{1} << count, .zeros = count});
    }
    case Instruction::Or:
    case Instruction::Xor: {
      if (!a.isInteger() && !b.isInteger()) return {.unknown = true};
      // A swizzle stays in its object, but a negative mask would lead anywhere.
      Origin origin = sum(a, b);
      origin.reach = origin.isInteger() ? ofKnownBits(operation, operation.getDataLayout()).reach
                     : constant != nullptr && !constant->isNegative() ? origin.reach
                                                                      : kUnbounded;
      return origin;
    }
    case Instruction::And:
      if (!a.isInteger() && constant != nullptr && constant->isNegative()) {
        return moved(a, {.reach = ~constant->getSExtValue() + uint64_t{0}});
      }
      return {.reach = ofKnownBits(operation, operation.getDataLayout()).reach,
              .zeros = std::max(asInteger(a).zeros, asInteger(b).zeros)};
    default:
      return operation.getType()->isIntegerTy(64)
                 ? ofKnownBits(operation, operation.getDataLayout())
                 : Origin{};
  }
}

}  // namespace heddle::analysis
