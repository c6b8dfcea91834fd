#include "translator/gangs/plan/strides.h"

#include <llvm/IR/IntrinsicInst.h>

namespace heddle::gangs {

using namespace llvm;

namespace {

// A step that only the run knows, such as a tensor's stride. It is usually that of a dense array,
// or zero.
constexpr int64_t kAnyStride = INT64_MIN;

void include(SmallVectorImpl<int64_t>& strides, uint64_t stride) {
  constexpr size_t kMostGuesses = 6;
  const auto value = static_cast<int64_t>(stride);
  if (strides.size() < kMostGuesses && !is_contained(strides, value)) strides.push_back(value);
}

}  // namespace

int64_t accessBytes(const Instruction& access) {
  const Type* type = getLoadStoreType(&access);
  return static_cast<int64_t>(
      (type->isPointerTy() ? trackedBits(type) : type->getPrimitiveSizeInBits()) / 8);
}

StrideGuesses::StrideGuesses(const Flow& flow, const ShapeAnalysis& shapes, unsigned lanes)
    : shapes_(shapes), lanes_(lanes) {
  // The second pass sees what back edges bring.
  for (int pass = flow.loops().empty() ? 1 : 0; pass < 2; ++pass) {
    for (const BasicBlock* block : flow.order()) {
      for (const Instruction& instruction : *block) {
        if (instruction.getType()->isVoidTy() || !shapes[&instruction].varying()) continue;
        Strides strides = infer(instruction);
        guesses_[&instruction] = std::move(strides);
      }
    }
  }
}

std::optional<int64_t> StrideGuesses::forAccess(const Instruction& access) const {
  const Strides strides = of(getLoadStorePointerOperand(&access));
  if (is_contained(strides, accessBytes(access))) return accessBytes(access);
  return isa<LoadInst>(access) && strides == Strides{0} ? std::optional<int64_t>(0) : std::nullopt;
}

bool StrideGuesses::mayStep(const Instruction& access, int64_t stride) const {
  const Strides strides = of(getLoadStorePointerOperand(&access));
  return is_contained(strides, stride) || is_contained(strides, kAnyStride);
}

std::optional<int64_t> StrideGuesses::shortStride(const Instruction& access) const {
  const int64_t size = accessBytes(access);
  for (const int64_t stride : of(getLoadStorePointerOperand(&access))) {
    if (stride > size && stride <= 4 * size && stride % size == 0) return stride;
  }
  return std::nullopt;
}

bool StrideGuesses::isClustered(const Instruction& access) const {
  const int64_t farthest = 2 * accessBytes(access);
  return any_of(of(getLoadStorePointerOperand(&access)),
                [&](int64_t stride) { return stride >= -farthest && stride <= farthest; });
}

StrideGuesses::Strides StrideGuesses::of(const Value* value) const {
  const Shape& shape = shapes_[value];
  if (shape.varying()) return guesses_.lookup(value);
  if (lanes_ == 1) return {0};
  const auto stride = static_cast<uint64_t>(shape.step(1));
  if (static_cast<uint64_t>(shape.step(lanes_ - 1)) != stride * (lanes_ - 1)) return {kAnyStride};
  return {shape.step(1)};
}

StrideGuesses::Strides StrideGuesses::infer(const Instruction& instruction) const {
  if (isa<BinaryOperator>(instruction)) return inferBinary(instruction);
  if (isa<CastInst, FreezeInst>(instruction)) return of(instruction.getOperand(0));
  if (isa<LoadInst>(instruction)) {
    return of(instruction.getOperand(0)) == Strides{0} ? Strides{0} : Strides{};
  }
  if (!isa<PHINode, SelectInst, ICmpInst, MinMaxIntrinsic>(instruction)) return {};
  // A choice that depends on data differs from lane to lane; one that depends on ids seldom does.
  Strides result;
  for (const Value* operand : instruction.operands()) {
    const bool unseen = shapes_[operand].varying() && !guesses_.contains(operand);
    if (unseen || isa<Function, UndefValue>(operand)) continue;
    const Strides strides = of(operand);
    if (strides.empty()) return {};
    if (operand->getType() != instruction.getType()) continue;
    for (const int64_t stride : strides) include(result, stride);
  }
  return isa<ICmpInst>(instruction) ? Strides{0} : result;
}

StrideGuesses::Strides StrideGuesses::inferBinary(const Instruction& instruction) const {
  const auto factor = shapes_[instruction.getOperand(1)].scalar();
  // A shift by an argument ends a division by multiplication.
  if (isa<LShrOperator>(instruction) && !factor && shapes_[instruction.getOperand(1)].uniform() &&
      isa<AddOperator>(instruction.getOperand(0))) {
    return {0};
  }
  const bool keeps_steps = is_contained(
      {Instruction::Add, Instruction::Sub, Instruction::Or, Instruction::Mul, Instruction::Shl},
      instruction.getOpcode());
  // A thread's id times a size is a row's start. A remainder times a size is a tensor's last axis.
  const bool scales_by_uniform =
      any_of(instruction.operands(), [&](const Value* one) { return shapes_[one].uniform(); }) &&
      any_of(instruction.operands(), [&](const Value* one) { return shapes_[one].varying(); });
  Strides result;
  for (const uint64_t a : of(instruction.getOperand(0))) {
    for (const uint64_t b : of(instruction.getOperand(1))) {
      const bool flat = a == 0 && b == 0;
      if (is_contained({a, b}, static_cast<uint64_t>(kAnyStride))) {
        if (keeps_steps) include(result, kAnyStride);
        continue;
      }
      switch (instruction.getOpcode()) {
        case Instruction::Add:
        case Instruction::Or:
        case Instruction::Xor: include(result, a + b); break;
        case Instruction::Sub: include(result, a - b); break;
        case Instruction::Mul:
          if (factor || flat) {
            include(result, a * factor.value_or(0));
          } else if (scales_by_uniform) {
            include(result, kAnyStride);
          }
          break;
        case Instruction::Shl:
          if (factor || flat) include(result, a << factor.value_or(0) % 64);
          break;
        case Instruction::And:  // keeps the low bits, or the high ones
          include(result, a + b);
          include(result, 0);
          break;
        case Instruction::URem:
        case Instruction::SRem:
          if (b == 0) include(result, a);
          break;
        case Instruction::LShr:
        case Instruction::AShr:
          if (factor && *factor < 64 && a != 0 && (a & lowMask(*factor)) == 0)
            include(result, static_cast<int64_t>(a) >> *factor);
          // A division by multiplication, or a shift that leaves all lanes of a vector equal.
          if (!factor || *factor >= Log2_32(lanes_) || flat) include(result, 0);
          break;
        default:
          if (b == 0) include(result, 0);
          break;
      }
    }
  }
  return result;
}

}  // namespace heddle::gangs
