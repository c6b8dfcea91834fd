#include "translator/analysis/likely_shape.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <cmath>

namespace heddle::analysis {
namespace {

using namespace llvm;

// How far apart the lanes of each group are, of a value that derives from regular ones.
struct Spread {
  double span;
  unsigned group;
};

double spanOf(const Instruction& instruction, double a, double b,
              std::optional<uint64_t> constant) {
  const unsigned bits = instruction.getType()->getIntegerBitWidth();
  const int amount = static_cast<int>(constant.value_or(0) % bits);
  switch (instruction.getOpcode()) {
    case Instruction::Add:
    case Instruction::Sub: return a + b;
    case Instruction::Mul:
      return constant ? a * std::abs(static_cast<double>(signExtend(*constant, bits))) : HUGE_VAL;
    case Instruction::Shl: return constant ? std::ldexp(a, amount) : HUGE_VAL;
    case Instruction::UDiv:
    case Instruction::SDiv:
      return constant > 0 ? a / std::abs(static_cast<double>(signExtend(*constant, bits)))
                          : HUGE_VAL;
    case Instruction::LShr:
    case Instruction::AShr: return constant ? std::ldexp(a, -amount) : HUGE_VAL;
    default: return HUGE_VAL;
  }
}

std::optional<Spread> spreadOf(const Value* value, const ShapeAnalysis& shapes, unsigned depth);

std::optional<Spread> spreadOfResult(const Instruction& instruction, const ShapeAnalysis& shapes,
                                     unsigned depth = 0) {
  constexpr unsigned kDeepest = 8;
  if (depth > kDeepest || !isa<BinaryOperator, CastInst, FreezeInst, ICmpInst>(instruction) ||
      !instruction.getType()->isIntegerTy() || trackedBits(instruction.getType()) == 0) {
    return std::nullopt;
  }
  const auto a = spreadOf(instruction.getOperand(0), shapes, depth + 1);
  if (!a || instruction.getNumOperands() == 1) return a;
  const auto b = spreadOf(instruction.getOperand(1), shapes, depth + 1);
  if (!b) return b;
  return Spread{spanOf(instruction, a->span, b->span, shapes[instruction.getOperand(1)].scalar()),
                std::min(a->group, b->group)};
}

std::optional<Spread> spreadOf(const Value* value, const ShapeAnalysis& shapes, unsigned depth) {
  const Shape& shape = shapes[value];
  if (!shape.varying()) {
    const auto [least, most] = shape.stepRange();
    const unsigned lanes = shapes.lanes().likely_width;
    const double share = lanes != 0 ? static_cast<double>(lanes) / shape.width() : 1;
    return Spread{share * (static_cast<double>(most) - static_cast<double>(least)), shape.group};
  }
  const auto* instruction = dyn_cast<Instruction>(value);
  return instruction != nullptr ? spreadOfResult(*instruction, shapes, depth) : std::nullopt;
}

// The steps of one operand, if the other has none.
std::optional<Shape> stepsOfOne(const Shape& a, const Shape& b) {
  if (a.varying() || b.varying() || a.isFlat() == b.isFlat()) return std::nullopt;
  return shapes::stepsOf(a.isFlat() ? b : a, std::min(a.group, b.group));
}

bool isRemainder(const Value* value) {
  using namespace PatternMatch;
  if (isa<CastInst>(value)) return isRemainder(cast<CastInst>(value)->getOperand(0));
  if (const auto* select = dyn_cast<SelectInst>(value)) return isRemainder(select->getFalseValue());
  return match(value, m_IRem(m_Value(), m_Value())) ||
         match(value, m_Sub(m_Value(), m_Mul(m_Value(), m_Value())));
}

// What an index must be multiplied by for the access that it ends in to be contiguous: 1 if it
// counts elements, and their size if it counts bytes. Zero if no access was found.
uint64_t factorForAccess(const Value& index, unsigned depth = 0) {
  constexpr unsigned kDeepest = 12;
  const auto leads_on = [](const User* user) {
    return isa<PHINode, CastInst, SelectInst>(user) ||
           Operator::getOpcode(user) == Instruction::Add;
  };
  for (const User* user : index.users()) {
    if (getLoadStorePointerOperand(user) == &index)
      return getLoadStoreType(user)->getScalarSizeInBits() / 8;
    if (is_contained({Instruction::Shl, Instruction::Mul}, Operator::getOpcode(user)) &&
        isa<Constant>(user->getOperand(1)))
      return 1;
  }
  // The sum of all axes' terms is a phi, which is the shortest way on.
  const auto next = find_if(index.users(), IsaPred<PHINode>);
  const auto other = next != index.user_end() ? next : find_if(index.users(), leads_on);
  return depth < kDeepest && other != index.user_end() ? factorForAccess(**other, depth + 1) : 0;
}

std::optional<Shape> likelyBinary(const Instruction& instruction, const ShapeAnalysis& shapes) {
  const auto result = spreadOfResult(instruction, shapes);
  if (!result) return std::nullopt;
  const Shape& a = shapes[instruction.getOperand(0)];
  const Shape& b = shapes[instruction.getOperand(1)];
  Shape flat = Shape::flat(shapes.lanes().width, result->group, trackedBits(instruction.getType()));
  const double span = spreadOf(instruction.getOperand(0), shapes, 1)->span;
  const auto constant = b.scalar();
  const auto exceeds_span = [&](uint64_t number) { return static_cast<double>(number) > span; };
  if (instruction.isIntDivRem()) {
    if (a.varying() && constant && result->span < 1) return flat;  // a quotient of a quotient
    if (a.varying() || a.wrap || !b.isFlat() || (constant && !exceeds_span(*constant))) return {};
    return is_contained({Instruction::UDiv, Instruction::SDiv}, instruction.getOpcode())
               ? flat
               : stepsOfOne(a, b);
  }
  if (isa<LShrOperator, AShrOperator>(instruction)) {
    if (auto steps = constant ? shapes::shiftSteps(a, *constant) : std::nullopt) return steps;
    // A shift by an argument ends a division by multiplication.
    return b.isFlat() && (!constant || result->span < 1) ? std::optional(flat) : std::nullopt;
  }
  if (instruction.getOpcode() == Instruction::Mul) {
    // The index along a tensor's last axis, times that axis's stride.
    const auto steps =
        isRemainder(instruction.getOperand(a.isFlat() ? 1 : 0)) ? stepsOfOne(a, b) : std::nullopt;
    if (!steps) return std::nullopt;
    const uint64_t factor = std::max<uint64_t>(factorForAccess(instruction), 1);
    return shapes::stepsOf(shapes::scale(*steps, factor), steps->group);
  }
  if (!instruction.isBitwiseLogicOp()) return std::nullopt;
  if (!constant) return stepsOfOne(a, b);
  const bool masks = instruction.getOpcode() == Instruction::And;
  if (exceeds_span(*constant & -*constant)) return masks ? flat : stepsOfOne(a, b);
  return masks && isMask_64(*constant) && exceeds_span(*constant + 1) ? stepsOfOne(a, b)
                                                                      : std::nullopt;
}

}  // namespace

std::optional<Shape> likelyShape(const Instruction& instruction, const Shape& proven,
                                 const ShapeAnalysis& shapes) {
  const unsigned width = shapes.lanes().width;
  if (isa<ICmpInst>(instruction)) {
    if (proven.uniform() || proven.isConstant() || !spreadOfResult(instruction, shapes)) return {};
    return Shape::flat(width, width, 1);
  }
  if (!proven.varying() || trackedBits(instruction.getType()) <= 1) return std::nullopt;
  const auto operand = [&](unsigned index) -> const Shape& {
    return shapes[instruction.getOperand(index)];
  };
  if (isa<MinMaxIntrinsic>(instruction)) return stepsOfOne(operand(0), operand(1));
  if (isa<SelectInst>(instruction)) {
    return operand(0).uniform() ? stepsOfOne(operand(1), operand(2)) : std::nullopt;
  }
  return isa<BinaryOperator>(instruction) ? likelyBinary(instruction, shapes) : std::nullopt;
}

const BasicBlock* unlikelySuccessor(const BranchInst& branch) {
  using namespace PatternMatch;
  const Instruction* argument = nullptr;
  if (!branch.isConditional() ||
      !match(branch.getCondition(),
             m_SpecificICmp(CmpInst::ICMP_EQ, m_Instruction(argument), m_Zero())) ||
      !argument->hasMetadata(LLVMContext::MD_invariant_load) ||
      !argument->getType()->isIntegerTy(32)) {
    return nullptr;
  }
  return branch.getSuccessor(0);
}

}  // namespace heddle::analysis
