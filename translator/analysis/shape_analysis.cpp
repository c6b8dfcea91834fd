#include "translator/analysis/shape_analysis.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <numeric>

#include "translator/abi.h"
#include "translator/analysis/likely_shape.h"
#include "translator/analysis/warp_shape.h"
#include "translator/ir/access.h"
#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"

namespace heddle::analysis {

using namespace llvm;

unsigned trackedBits(const Type* type) {
  if (type->isPointerTy()) return ir::isPrivateSpace(type->getPointerAddressSpace()) ? 32 : 64;
  return type->isIntegerTy() && type->getIntegerBitWidth() <= 64 ? type->getIntegerBitWidth() : 0;
}

bool keepsShape(const CallInst& shuffle, const ShapeAnalysis& shapes) {
  return shuffle.hasMetadata(kWholeWarp) && shapes[shuffle.getArgOperand(2)].isConstant() &&
         shapes[shuffle.getArgOperand(1)].group >= kWarpSize;
}

Lanes alignedLanes(unsigned width, unsigned smallest_group) {
  Shape slot{width, 32, Log2_32(width), Offsets(width)};
  std::iota(slot.offsets.begin(), slot.offsets.end(), 0);
  return {width, smallest_group, std::move(slot)};
}

Lanes blockLanes(const BlockSet* within) {
  return {.width = 2, .smallest_group = 2, .within = within};
}

Lanes settledBlockLanes(const BlockSet* within) {
  Lanes lanes = blockLanes(within);
  lanes.settled_only = true;
  return lanes;
}

ShapeAnalysis::ShapeAnalysis(const Flow& flow, Lanes lanes)
    : flow_(flow), lanes_(std::move(lanes)) {
  // Optimistic: a phi starts as its first input, and only ever gets worse.
  for (bool changed = true, is_first = true; changed; is_first = false) {
    changed = false;
    Round round{is_first};
    for (const BasicBlock* block : flow.order()) changed |= visit(*block, round);
    changed &= !flow.loops().empty();
  }
}

const Shape& ShapeAnalysis::operator[](const Value* value) const {
  const auto [entry, fresh] = shapes_.try_emplace(value);
  if (!fresh || isa<Argument>(value)) return entry->second;
  const unsigned bits = trackedBits(value->getType());
  const auto* integer = dyn_cast<ConstantInt>(value);
  if (bits != 0 && (integer != nullptr || isa<UndefValue>(value))) {
    const uint64_t number = integer != nullptr ? integer->getZExtValue() : 0;
    return entry->second = Shape::constant(Offsets(lanes_.width, number), bits);
  }
  return entry->second = Shape::flat(lanes_.width, lanes_.width, bits);
}

LaneSet ShapeAnalysis::mayBe(const Value* condition, bool outcome, unsigned depth) const {
  using namespace PatternMatch;
  const Shape& shape = (*this)[condition];
  if (shape.isConstant()) {
    LaneSet lanes = 0;
    for (const auto [lane, value] : enumerate(shape.offsets))
      lanes |= LaneSet{value == outcome} << lane;
    return lanes;
  }
  const Value* a = nullptr;
  const Value* b = nullptr;
  if (++depth > 6) return firstLanes(kWidestGang);
  if (match(condition, m_Not(m_Value(a)))) return mayBe(a, !outcome, depth);
  const bool is_and = match(condition, m_LogicalAnd(m_Value(a), m_Value(b)));
  if (!is_and && !match(condition, m_LogicalOr(m_Value(a), m_Value(b))))
    return firstLanes(kWidestGang);
  const LaneSet first = mayBe(a, outcome, depth);
  const LaneSet second = mayBe(b, outcome, depth);
  return is_and == outcome ? first & second : first | second;
}

// Other shapes rest on their operands alone, which come earlier in a round.
bool ShapeAnalysis::mayChange(const Instruction& instruction, const Round& round) const {
  return round.is_first || isa<PHINode>(instruction) ||
         (lanes_.likely != nullptr && lanes_.likely->contains(&instruction)) ||
         any_of(instruction.operand_values(),
                [&](const Value* one) { return round.changed.contains(one); });
}

bool ShapeAnalysis::visit(const BasicBlock& block, Round& round) {
  bool changed = false;
  for (const Instruction& instruction : block) {
    if (instruction.getType()->isVoidTy() || !mayChange(instruction, round)) continue;
    const auto known = shapes_.find(&instruction);
    if (known != shapes_.end() && known->second.varying()) continue;
    const Shape* given = lanes_.coarse != nullptr ? &(*lanes_.coarse)[&instruction] : nullptr;
    Shape shape = given != nullptr && !given->varying() ? *given : infer(instruction);
    if (shape.group < lanes_.smallest_group) {
      shape = lanes_.width == 1 ? Shape::flat(1, 1, trackedBits(instruction.getType())) : Shape{};
    }
    if (lanes_.likely != nullptr) shape = assume(instruction, std::move(shape));
    const auto [entry, fresh] = shapes_.try_emplace(&instruction);
    // Only a back edge can carry a change to a block that is visited already.
    if (!fresh && shape == entry->second) continue;
    changed = true;
    if (!round.is_first) round.changed.insert(&instruction);
    entry->second = std::move(shape);
  }
  const auto* branch = dyn_cast<BranchInst>(block.getTerminator());
  if (branch != nullptr && lanes_.likely != nullptr && lanes_.likely->contains(branch) &&
      unlikelySuccessor(*branch) != nullptr) {
    assumed_.insert(branch);
  }
  if (branch == nullptr || !branch->isConditional() || (*this)[branch->getCondition()].uniform() ||
      !branches_.insert(&block).second) {
    return changed;
  }
  const Divergence divergence = flow_.diverge(&block, lanes_.within);
  joins_.insert_range(divergence.joins);
  loops_.insert_range(divergence.loops);
  influenced_.insert_range(divergence.influenced);
  return true;
}

Shape ShapeAnalysis::assume(const Instruction& instruction, Shape proven) {
  const auto given = lanes_.likely->find(&instruction);
  if (given == lanes_.likely->end()) return proven;
  const bool is_given =
      !given->second.varying() && proven.varying() &&
      any_of(instruction.operands(), [&](const Value* one) { return (*this)[one].varying(); });
  auto likely = is_given ? given->second : likelyShape(instruction, proven, *this);
  if (!likely) {
    assumed_.erase(&instruction);
    return proven;
  }
  assumed_.insert(&instruction);
  return std::move(*likely);
}

Shape ShapeAnalysis::infer(const Instruction& instruction) const {
  if (const auto* phi = dyn_cast<PHINode>(&instruction)) return inferPhi(*phi);
  if (auto folded = fold(instruction)) return std::move(*folded);
  if (const auto* call = dyn_cast<CallInst>(&instruction)) return inferCall(*call);
  if (isa<AtomicRMWInst, AtomicCmpXchgInst, AllocaInst>(instruction)) return {};
  if (const auto* load = dyn_cast<LoadInst>(&instruction)) {
    if (hasWarpShape(*load)) return shapeFromWarp(*load, lanes_);
    const bool may_change =
        (load->isAtomic() && !lanes_.lockstep) || (lanes_.settled_only && !ir::isSettled(*load));
    return may_change ? Shape{} : opaque(instruction);
  }
  if (any_of(instruction.operands(), [&](const Value* one) { return (*this)[one].varying(); })) {
    return {};
  }
  if (isa<SelectInst>(instruction)) {
    return shapes::meet((*this)[instruction.getOperand(1)], (*this)[instruction.getOperand(2)],
                        (*this)[instruction.getOperand(0)].flatGroup());
  }
  const bool tracked = trackedBits(instruction.getType()) != 0 &&
                       trackedBits(instruction.getOperand(0)->getType()) != 0;
  return tracked ? inferArithmetic(instruction) : opaque(instruction);
}

Shape ShapeAnalysis::inferPhi(const PHINode& phi) const {
  const unsigned group = isJoin(phi.getParent()) ? 0 : lanes_.width;
  std::optional<Shape> shape;
  if (const auto known = shapes_.find(&phi); known != shapes_.end()) shape = known->second;
  for (const auto [input, from] : zip(phi.incoming_values(), phi.blocks())) {
    const Instruction* branch = from->getTerminator();
    if (isAssumed(*branch) && isa<ConstantInt>(input) && branch->getSuccessor(0) == phi.getParent())
      continue;
    const bool unseen = isa<Instruction>(input) && !shapes_.contains(input);
    if (unseen || isa<UndefValue>(input)) continue;
    shape = shapes::meet(shape ? *shape : (*this)[input], (*this)[input], group);
  }
  return shape ? *shape : Shape::flat(lanes_.width, group, trackedBits(phi.getType()));
}

Shape ShapeAnalysis::inferCall(const CallInst& call) const {
  const auto intrinsic = intrinsicOf(&call);
  if (!intrinsic) return call.doesNotAccessMemory() ? opaque(call) : Shape{};
  const auto per_warp = [&](bool holds) {
    return Shape::flat(lanes_.width, holds && lanes_.width >= kWarpSize ? kWarpSize : 0, 32);
  };
  const auto same_in_warp = [&](unsigned operand) {
    return (*this)[call.getArgOperand(operand)].flatGroup() >= kWarpSize;
  };
  switch (*intrinsic) {
    case Intrinsic::LinearThreadId: return lanes_.slot;
    case Intrinsic::ThreadId: return {};
    case Intrinsic::WarpShuffle: {
      // Among a block's threads, whole warps that all have one value keep it.
      if (lanes_.slot.varying() && call.hasMetadata(kWholeWarp) &&
          (*this)[call.getArgOperand(1)].uniform())
        return Shape::flat(lanes_.width, lanes_.width, 32);
      if (keepsShape(call, *this)) {
        return shapes::permute((*this)[call.getArgOperand(1)], (*this)[call.getArgOperand(2)],
                               kWarpSize);
      }
      // Lanes that read one lane get one value.
      const unsigned alike = std::min((*this)[call.getArgOperand(2)].flatGroup(), kWarpSize);
      return lanes_.coarse != nullptr ? Shape::flat(lanes_.width, alike, 32)
                                      : per_warp(same_in_warp(2));
    }
    case Intrinsic::WarpBallot:
    case Intrinsic::WarpReduce: return per_warp(same_in_warp(0));
    case Intrinsic::WarpActive: return per_warp(true);
    case Intrinsic::WarpMatch:
    case Intrinsic::WarpCollective: return {};
    default: return opaque(call);
  }
}

Shape ShapeAnalysis::inferArithmetic(const Instruction& instruction) const {
  const unsigned bits = trackedBits(instruction.getType());
  const Shape& a = (*this)[instruction.getOperand(0)];
  if (isa<CastInst, FreezeInst>(instruction)) {
    if (bits == a.bits) return a;
    if (bits < a.bits) return shapes::truncate(a, bits);
    const bool is_small = instruction.hasMetadata(kSmallIndex);
    Shape wide = shapes::extend(a, bits, isa<SExtInst>(instruction), lanes_.may_wrap || is_small);
    if (is_small) wide.wrap.reset();
    return wide;
  }
  if (!isa<BinaryOperator, ICmpInst>(instruction)) return opaque(instruction);
  const Shape& b = (*this)[instruction.getOperand(1)];
  if (const auto* compare = dyn_cast<ICmpInst>(&instruction)) {
    if (compare->isEquality()) {
      return Shape::flat(lanes_.width, shapes::add(a, shapes::scale(b, ~0ULL)).flatGroup(), 1);
    }
    const auto predicate = compare->getPredicate();
    return shapes::less(a, b, ICmpInst::isLT(predicate) || ICmpInst::isGE(predicate));
  }
  const auto amount = b.scalar();
  switch (instruction.getOpcode()) {
    case Instruction::Add: return shapes::add(a, b);
    case Instruction::Sub: return shapes::add(a, shapes::scale(b, ~0ULL));
    case Instruction::Mul: return shapes::multiply(a, b);
    case Instruction::And: return shapes::bitwise(shapes::Bitwise::And, a, b);
    case Instruction::Or: return shapes::bitwise(shapes::Bitwise::Or, a, b);
    case Instruction::Xor:
      if (amount == lowMask(bits)) return shapes::add(shapes::scale(a, ~0ULL), b);
      return shapes::bitwise(shapes::Bitwise::Xor, a, b);
    case Instruction::Shl:
      if (amount && *amount < bits) return shapes::scale(a, 1ULL << *amount);
      break;
    case Instruction::LShr:
    case Instruction::AShr:
      if (amount && *amount < bits) return shapes::shiftRight(a, *amount);
      break;
    case Instruction::UDiv:
      if (amount) return shapes::divide(a, *amount);
      break;
    case Instruction::URem:
      if (amount) return shapes::remainder(a, *amount);
      break;
    default: break;
  }
  return opaque(instruction);
}

Shape ShapeAnalysis::opaque(const Instruction& instruction) const {
  unsigned group = lanes_.width;
  for (const Value* operand : instruction.operands()) {
    group = std::min(group, (*this)[operand].flatGroup());
  }
  return Shape::flat(lanes_.width, group, trackedBits(instruction.getType()));
}

// Evaluates, lane by lane, an integer instruction whose operands are constant in each.
std::optional<Shape> ShapeAnalysis::fold(const Instruction& instruction) const {
  const unsigned bits = trackedBits(instruction.getType());
  if (bits == 0 || !instruction.getType()->isIntegerTy() ||
      !isa<BinaryOperator, ICmpInst, CastInst, SelectInst, IntrinsicInst>(instruction)) {
    return std::nullopt;
  }
  SmallVector<const Shape*, 4> inputs;
  for (const Value* operand : instruction.operands()) {
    if (isa<Function>(operand)) continue;
    if (!operand->getType()->isIntegerTy() || !(*this)[operand].isConstant()) return std::nullopt;
    inputs.push_back(&(*this)[operand]);
  }
  Offsets values(lanes_.width);
  SmallVector<Constant*, 4> operands;
  for (unsigned lane = 0; lane < lanes_.width; ++lane) {
    const auto repeats = [&](const Shape* one) {
      return one->offsets[lane] == one->offsets[lane - 1];
    };
    if (lane != 0 && all_of(inputs, repeats)) {
      values[lane] = values[lane - 1];
      continue;
    }
    operands.clear();
    for (const auto [index, operand] : enumerate(instruction.operands())) {
      operands.push_back(index < inputs.size()
                             ? ConstantInt::get(operand->getType(), inputs[index]->offsets[lane])
                             : cast<Constant>(operand));
    }
    const Constant* result =
        ConstantFoldInstOperands(&instruction, operands, instruction.getDataLayout());
    if (!isa_and_nonnull<ConstantInt, UndefValue>(result)) return std::nullopt;
    if (const auto* integer = dyn_cast<ConstantInt>(result)) values[lane] = integer->getZExtValue();
  }
  return Shape::constant(std::move(values), bits);
}

}  // namespace heddle::analysis
