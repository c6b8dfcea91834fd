#include "translator/gangs/widen/narrow_loads.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/gangs/widen/set_bits.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

bool isNarrowLoad(const Instruction& instruction) {
  using namespace PatternMatch;
  return match(&instruction, m_Intrinsic<llvm::Intrinsic::masked_load>()) &&
         instruction.getType()->getScalarSizeInBits() < 32;
}

void expand(Instruction& load, Value* buffer) {
  auto* type = cast<FixedVectorType>(load.getType());
  Value* pointer = load.getOperand(0);
  Value* mask = load.getOperand(1);
  BasicBlock* before = load.getParent();
  BasicBlock* after = before->splitBasicBlock(&load);
  BasicBlock* loop = BasicBlock::Create(load.getContext(), "element", after->getParent(), after);
  before->getTerminator()->eraseFromParent();

  IRBuilder<> builder(before);
  Value* wanted =
      builder.CreateFreeze(builder.CreateBitCast(mask, builder.getIntNTy(type->getNumElements())));
  Value* in_page =
      builder.CreateAnd(builder.CreatePtrToInt(pointer, builder.getInt64Ty()), kSmallestPage - 1);
  Value* crosses = builder.CreateICmpUGT(
      in_page, builder.getInt64(kSmallestPage - (type->getPrimitiveSizeInBits() / 8)));
  // With no element wanted, the pointer may be anything.
  Value* wants_some = builder.CreateIsNotNull(wanted);
  Value* usual = builder.CreateSelect(wants_some, pointer, buffer);
  // The mask may be hard to predict, so it is not what the first branch tests.
  BasicBlock* rare = BasicBlock::Create(load.getContext(), "crosses", after->getParent(), loop);
  builder.CreateCondBr(crosses, rare, after,
                       MDBuilder(load.getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(rare);
  builder.CreateCondBr(wants_some, loop, after);
  Value* again = forSetBits(builder, loop, wanted, [&](Value* index, Value* /*rest*/) {
    Type* element = type->getElementType();
    Value* own =
        builder.CreateAlignedLoad(element, builder.CreateGEP(element, pointer, index), Align(1));
    builder.CreateStore(own, builder.CreateGEP(element, buffer, index));
  });
  builder.CreateCondBr(again, loop, after);

  builder.SetInsertPoint(&load);
  PHINode* source = builder.CreatePHI(pointer->getType(), 3);
  source->addIncoming(usual, before);
  source->addIncoming(buffer, rare);
  source->addIncoming(buffer, loop);
  Value* whole = builder.CreateAlignedLoad(type, source, Align(1));
  load.replaceAllUsesWith(builder.CreateSelect(mask, whole, load.getOperand(2)));
  load.eraseFromParent();
}

}  // namespace

void expandNarrowLoads(Function& function) {
  const SmallVector<Instruction*> loads(
      make_pointer_range(make_filter_range(instructions(function), isNarrowLoad)));
  SmallDenseMap<Type*, Value*> buffers;
  // Backwards, because a split moves all that follows it in its block.
  for (Instruction* load : reverse(loads)) {
    Value*& buffer = buffers[load->getType()];
    if (buffer == nullptr) {
      buffer = IRBuilder<>(&function.front().front()).CreateAlloca(load->getType());
    }
    expand(*load, buffer);
  }
}

}  // namespace heddle::gangs
