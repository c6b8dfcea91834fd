// Finds the sizes that a kernel reads, and fits it to given ones.
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "translator/analysis/evolution.h"
#include "translator/analysis/objects.h"
#include "translator/ir/intrinsics.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;

bool holdsFloat(const Instruction& load) { return all_of(load.users(), IsaPred<BitCastInst>); }

}  // namespace

std::optional<SizeField> sizeReadBy(const Instruction& load, const KernelTraits& traits) {
  if (!load.getType()->isIntegerTy()) return std::nullopt;
  const auto bytes = static_cast<uint16_t>(load.getType()->getIntegerBitWidth() / 8);
  for (const uint32_t dimension : {0, 1, 2}) {
    const SizeField side = gridSide(dimension);
    if (analysis::isLaunchField(&load, offsetof(Launch, grid) + side.offset)) return side;
  }
  const auto offset = analysis::parameterOffsetOf(&load);
  if (!offset || !traits.hasParameter(*offset, bytes) || bytes == 0 || bytes > sizeof(uint64_t)) {
    return std::nullopt;
  }
  return SizeField{static_cast<uint32_t>(*offset), bytes};
}

// The grid bounds the blocks' ids even where it is not read.
void findSizes(const Function& kernel, KernelTraits& traits) {
  SmallVector<SizeField> fields{gridSide(0), gridSide(1), gridSide(2)};
  for (const Instruction& load : instructions(kernel)) {
    const auto field = sizeReadBy(load, traits);
    if (field && !holdsFloat(load) && !is_contained(fields, *field)) fields.push_back(*field);
    if (fields.size() == traits.sizes.size()) break;
  }
  copy(fields, traits.sizes.begin());
}

void fitToSizes(Function& kernel, ArrayRef<Size> sizes, const KernelTraits& traits) {
  for (Instruction& load : instructions(kernel)) {
    const auto field = sizeReadBy(load, traits);
    if (!field) continue;
    const auto* size = std::ranges::find(sizes, *field, &Size::field);
    if (size != sizes.end()) load.replaceAllUsesWith(ConstantInt::get(load.getType(), size->value));
  }
}

void markSmallIndices(Function& kernel) {
  constexpr int64_t kSmall = 1 << 30;
  analysis::Evolution evolution(kernel);
  SmallVector<Instruction*> small;
  for (Instruction& wide : instructions(kernel)) {
    if (!isa<SExtInst, ZExtInst>(wide) || !wide.getOperand(0)->getType()->isIntegerTy(32)) continue;
    const auto range =
        evolution.scalars.getSignedRange(evolution.scalars.getSCEV(wide.getOperand(0)));
    if (range.getSignedMin().sge(isa<SExtInst>(wide) ? -kSmall : 0) &&
        range.getSignedMax().slt(kSmall))
      small.push_back(&wide);
  }
  // A leader that is not active may lie below zero.
  for (Instruction* wide : small) {
    auto* marked = new SExtInst(wide->getOperand(0), wide->getType());
    marked->setMetadata(kSmallIndex, MDNode::get(kernel.getContext(), {}));
    ReplaceInstWithInst(wide, marked);
  }
}

}  // namespace heddle::optimise
