#include "translator/target/x86/avx2.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

namespace heddle::target {
namespace {

using namespace llvm;
using namespace PatternMatch;

// LLVM would make a masked store of a blend with what memory holds, which is slow on AMD's cores.
void keepBlend(StoreInst& store) {
  const auto* blend = dyn_cast<SelectInst>(store.getValueOperand());
  if (blend != nullptr && blend->getType()->isVectorTy() &&
      any_of(blend->operands(), IsaPred<LoadInst>)) {
    store.setVolatile(true);
  }
}

// A choice between narrowed words would have to narrow its condition too, as for a bfloat16's NaN.
void chooseBeforeNarrowing(SelectInst& choice) {
  const auto* test = dyn_cast<CmpInst>(choice.getCondition());
  if (test == nullptr || !test->getType()->isVectorTy()) return;
  IRBuilder<> builder(&choice);
  Type* words = test->getType()->getWithNewType(builder.getInt32Ty());
  const auto wide = [&](Value* narrow) -> Value* {
    Value* source = nullptr;
    if (match(narrow, m_OneUse(m_Trunc(m_Value(source)))) && source->getType() == words)
      return source;
    return isa<Constant>(narrow) ? builder.CreateZExt(narrow, words) : nullptr;
  };
  if (test->getOperand(0)->getType()->getScalarSizeInBits() != 32 ||
      !choice.getType()->getScalarType()->isIntegerTy(16)) {
    return;
  }
  Value* yes = wide(choice.getTrueValue());
  Value* no = wide(choice.getFalseValue());
  if (yes == nullptr || no == nullptr) return;
  choice.replaceAllUsesWith(
      builder.CreateTrunc(builder.CreateSelect(choice.getCondition(), yes, no), choice.getType()));
  choice.eraseFromParent();
}

// The low and the high halves of words share the shuffle that crosses 128 bits.
void splitPairs(TruncInst& high) {
  Value* words = nullptr;
  IRBuilder<> builder(&high);
  if (high.getType() != FixedVectorType::get(builder.getInt16Ty(), 8) ||
      high.getSrcTy()->getScalarSizeInBits() != 32 ||
      !match(high.getOperand(0), m_LShr(m_Value(words), m_SpecificInt(16))) ||
      !isa<Instruction>(words)) {
    return;
  }
  const auto low = find_if(words->users(), [&](const User* user) {
    return isa<TruncInst>(user) && user->getType() == high.getType() && !user->use_empty();
  });
  if (low == words->user_end()) return;
  builder.SetInsertPoint(*cast<Instruction>(words)->getInsertionPointAfterDef());
  Value* halves = builder.CreateBitCast(words, FixedVectorType::get(builder.getInt16Ty(), 16));
  halves =
      builder.CreateShuffleVector(halves, {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15});
  low->replaceAllUsesWith(builder.CreateShuffleVector(halves, createSequentialMask(0, 8, 0)));
  high.replaceAllUsesWith(builder.CreateShuffleVector(halves, createSequentialMask(8, 8, 0)));
}

// Of two scalars, LLVM would branch on a sign. The fence keeps it from making them scalars again.
void chooseInVector(IntrinsicInst& choice) {
  if (!is_contained({llvm::Intrinsic::maximumnum, llvm::Intrinsic::minimumnum},
                    choice.getIntrinsicID()) ||
      !(choice.getType()->isFloatTy() || choice.getType()->isDoubleTy()) ||
      any_of(choice.args(), IsaPred<Constant>)) {
    return;
  }
  IRBuilder<> builder(&choice);
  Type* type =
      FixedVectorType::get(choice.getType(), 128 / choice.getType()->getScalarSizeInBits());
  const auto widened = [&](unsigned index) {
    return builder.CreateInsertElement(type, choice.getArgOperand(index), uint64_t{0});
  };
  Value* chosen = builder.CreateBinaryIntrinsic(choice.getIntrinsicID(), widened(0), widened(1));
  choice.replaceAllUsesWith(
      builder.CreateExtractElement(builder.CreateArithmeticFence(chosen, type), uint64_t{0}));
  choice.eraseFromParent();
}

}  // namespace

void tuneForAvx2(Module& module) {
  for (Function& function : module) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      if (auto* store = dyn_cast<StoreInst>(&instruction)) {
        keepBlend(*store);
      } else if (auto* choice = dyn_cast<SelectInst>(&instruction)) {
        chooseBeforeNarrowing(*choice);
      } else if (auto* narrowing = dyn_cast<TruncInst>(&instruction)) {
        splitPairs(*narrowing);
      } else if (auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
        chooseInVector(*call);
      }
    }
  }
}

}  // namespace heddle::target
