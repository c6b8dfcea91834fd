// A butterfly leaves one value in all lanes of a warp, bit for bit, since partners combine the same
// two operands. A broadcast behind it says so, and what follows is computed once for the warp:
//
//   %b = fadd %a, shuffle(%a, lane ^ 16)
//   ...                                       ...
//   %f = fadd %e, shuffle(%e, lane ^ 1)   =>  %f = shuffle(fadd %e, shuffle(%e, lane ^ 1), 0)
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "translator/gangs/regions/prepare.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

constexpr unsigned kAllBits = kWarpSize - 1;

bool isShuffle(const Instruction& instruction) {
  return intrinsicOf(&instruction) == Intrinsic::WarpShuffle;
}

const Value* withoutBitCasts(const Value* value) {
  while (const auto* bits = dyn_cast<BitCastInst>(value)) value = bits->getOperand(0);
  return value;
}

class Symmetries {
 public:
  explicit Symmetries(const ShapeAnalysis& shapes) : shapes_(shapes) {}

  // Returns whether the instruction ends a butterfly. Its operands must have been visited.
  bool visit(const Instruction& instruction) {
    block_ = instruction.getParent();
    unsigned bits = 0;
    if (isShuffle(instruction)) {
      if (partnerBit(instruction) != 0) bits = free_bits_.lookup(instruction.getOperand(1));
    } else if (isLaneWise(instruction)) {
      bits = kAllBits;
      for (const Value* operand : instruction.operands()) {
        if (!shapes_[operand].uniform()) bits &= free_bits_.lookup(operand);
      }
    }
    const unsigned gained = instruction.isCommutative() && isLaneWise(instruction)
                                ? pairing(instruction.getOperand(0), instruction.getOperand(1))
                                : 0;
    const bool is_binary = instruction.getNumOperands() == (isa<CallInst>(instruction) ? 3 : 2);
    free_bits_[&instruction] = bits | (is_binary ? gained : 0);
    return bits != kAllBits && free_bits_[&instruction] == kAllBits;
  }

 private:
  // The one bit in which each lane's source differs from the lane. Zero if there is none, or if
  // the shuffle is in another block: a lane may since have taken a lock that the others wait for.
  [[nodiscard]] unsigned partnerBit(const Instruction& shuffle) const {
    const Shape& source = shapes_[shuffle.getOperand(2)];
    if (!source.isConstant() || constantOperand(shuffle, 0) != ~0U || shuffle.getParent() != block_)
      return 0;
    const uint64_t bit = source.offsets[0];
    const auto pairs = [&](unsigned lane) { return source.offsets[lane] == (lane ^ bit); };
    return has_single_bit(bit) && bit < kWarpSize && all_of(seq(kWarpSize), pairs) ? bit : 0;
  }

  // The bit of the lane's number across which the partner's `a` is this lane's `b`, or zero.
  [[nodiscard]] unsigned pairing(const Value* a, const Value* b, unsigned depth = 0) const {
    constexpr unsigned kDeepest = 4;
    a = withoutBitCasts(a);
    b = withoutBitCasts(b);
    if (a == b) return shapes_[a].uniform() ? kAllBits : 0;
    const auto* first = dyn_cast<Instruction>(a);
    const auto* second = dyn_cast<Instruction>(b);
    const auto reads = [&](const Instruction* shuffle, const Value* value) {
      return shuffle != nullptr && isShuffle(*shuffle) &&
             withoutBitCasts(shuffle->getOperand(1)) == value;
    };
    if (reads(first, b)) return partnerBit(*first);
    if (reads(second, a)) return partnerBit(*second);
    if (first == nullptr || second == nullptr || depth == kDeepest || !isLaneWise(*first) ||
        !first->isSameOperationAs(second)) {
      return 0;
    }
    unsigned bits = kAllBits;
    for (const auto [left, right] : zip(first->operands(), second->operands())) {
      bits &= pairing(left, right, depth + 1);
    }
    return bits;
  }

  const ShapeAnalysis& shapes_;
  const BasicBlock* block_ = nullptr;  // of the instruction that is being visited
  // The bits of the lane's number on which each value does not depend.
  DenseMap<const Value*, unsigned> free_bits_;
};

void broadcast(Instruction& value) {
  IRBuilder<> builder(value.getNextNode());
  const SmallVector<Use*> uses(make_pointer_range(value.uses()));
  Type* bits = builder.getIntNTy(value.getType()->getScalarSizeInBits());
  Value* word = builder.CreateZExt(builder.CreateBitCast(&value, bits), builder.getInt32Ty());
  Value* zero = builder.getInt32(0);
  word = markWholeWarp(
      callIntrinsic(builder, Intrinsic::WarpShuffle, {builder.getInt32(~0U), word, zero, zero}));
  Value* same = builder.CreateBitCast(builder.CreateTrunc(word, bits), value.getType());
  for (Use* use : uses) use->set(same);
}

}  // namespace

void broadcastButterflies(Function& kernel, const Layout& layout) {
  if (!layout.hasWholeWarps() || none_of(instructions(kernel), isShuffle)) {
    return;
  }
  const Flow flow(kernel);
  const ShapeAnalysis shapes(flow, alignedLanes(kWarpSize, kWarpSize));
  // Lanes that pass a shuffle by may pair it with any later one.
  if (any_of(kernel, [&](const BasicBlock& block) {
        return shapes.isInfluenced(&block) && any_of(block, isShuffle);
      })) {
    return;
  }
  Symmetries symmetries(shapes);
  SmallVector<Instruction*> ends;
  for (BasicBlock* block : flow.order()) {
    if (shapes.isInfluenced(block) && succ_empty(block)) break;  // the warp has lost lanes
    if (shapes.isInfluenced(block)) continue;
    for (Instruction& instruction : *block) {
      if (symmetries.visit(instruction) && instruction.getType()->getScalarSizeInBits() <= 32)
        ends.push_back(&instruction);
    }
  }
  for (Instruction* end : ends) broadcast(*end);
}

}  // namespace heddle::gangs
