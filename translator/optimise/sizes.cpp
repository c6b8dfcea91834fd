// Finds the sizes that a kernel reads, and fits it to given ones.
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <set>

#include "translator/analysis/evolution.h"
#include "translator/analysis/objects.h"
#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using Home = SizeField::Home;

bool holdsFloat(const Instruction& load) { return all_of(load.users(), IsaPred<BitCastInst>); }

std::optional<SizeField> storedSizeReadBy(const LoadInst& load, uint8_t bytes,
                                          const KernelTraits& traits) {
  using Kind = analysis::Object::Kind;
  const auto* pointer = dyn_cast<IntToPtrInst>(load.getPointerOperand());
  if (pointer == nullptr || !load.isSimple() || load.getPointerAddressSpace() != ir::kHostSpace)
    return std::nullopt;
  const auto [start, offset] = analysis::splitConstant(pointer->getOperand(0));
  const auto object = analysis::objectOf(start);
  if (!object || !isUInt<32>(offset) || !isUInt<16>(object->offset)) return std::nullopt;
  const auto field = [&](Home home) {
    return SizeField{static_cast<uint32_t>(offset), bytes, home,
                     static_cast<uint16_t>(object->offset)};
  };
  if (object->kind == Kind::Variable && load.hasMetadata(LLVMContext::MD_invariant_load))
    return field(Home::Constant);
  if (object->kind == Kind::Argument && traits.hasParameter(object->offset, sizeof(uint64_t)))
    return field(Home::Pointee);
  return std::nullopt;
}

}  // namespace

std::optional<SizeField> sizeReadBy(const Instruction& load, const KernelTraits& traits) {
  const unsigned bits = load.getType()->isIntegerTy() ? load.getType()->getIntegerBitWidth() : 0;
  if (!isa<LoadInst>(load) || !is_contained({8, 16, 32, 64}, bits)) return std::nullopt;
  const auto bytes = static_cast<uint8_t>(bits / 8);
  for (const uint32_t dimension : {0, 1, 2}) {
    const SizeField side = gridSide(dimension);
    if (analysis::isLaunchField(&load, offsetof(Launch, grid) + side.offset)) return side;
  }
  const auto offset = analysis::parameterOffsetOf(&load);
  if (!offset) return storedSizeReadBy(cast<LoadInst>(load), bytes, traits);
  if (!traits.hasParameter(*offset, bytes)) return std::nullopt;
  return SizeField{static_cast<uint32_t>(*offset), bytes};
}

// The grid bounds the blocks' ids even where it is not read.
void findSizes(const Function& kernel, KernelTraits& traits) {
  std::set<SizeField> read;
  for (const Instruction& load : instructions(kernel)) {
    const auto field = sizeReadBy(load, traits);
    if (field && !holdsFloat(load)) read.insert(*field);
  }
  SmallVector<SizeField> fields{gridSide(0), gridSide(1), gridSide(2)};
  for (const Home home : {Home::Parameters, Home::Constant, Home::Pointee})
    copy_if(read, std::back_inserter(fields), [&](SizeField one) { return one.home == home; });
  copy(ArrayRef(fields).take_front(traits.sizes.size()), traits.sizes.begin());
}

void forgetPointees(KernelTraits& traits) {
  std::ranges::fill(std::ranges::remove(traits.sizes, Home::Pointee, &SizeField::home),
                    SizeField{});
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
