// The loop over a mask's lanes.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace heddle::gangs {

// Fills `loop` with `body`, which gets the number of each set bit of `bits` and those that are
// still to come. There must be one. Returns the condition for the branch back, which the caller
// adds.
inline llvm::Value* forSetBits(llvm::IRBuilderBase& builder, llvm::BasicBlock* loop,
                               llvm::Value* bits,
                               llvm::function_ref<void(llvm::Value*, llvm::Value*)> body) {
  builder.SetInsertPoint(loop);
  llvm::PHINode* left = builder.CreatePHI(bits->getType(), 2);
  left->addIncoming(bits, loop->getSinglePredecessor());
  llvm::Value* current = builder.CreateZExtOrTrunc(
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, left, builder.getTrue()),
      builder.getInt64Ty());
  llvm::Value* rest =
      builder.CreateAnd(left, builder.CreateSub(left, llvm::ConstantInt::get(bits->getType(), 1)));
  body(current, rest);
  left->addIncoming(rest, builder.GetInsertBlock());
  return builder.CreateIsNotNull(rest);
}

}  // namespace heddle::gangs
