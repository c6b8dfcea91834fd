// A division and a square root keep the CPU's one divider busy for longer than a whole step of an
// N-body kernel takes. AVX-512's estimate and one Newton step are within rsqrt.approx's bound.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/passes/passes.h"

namespace heddle::passes {
namespace {

using namespace llvm;

Value* estimate(IRBuilderBase& builder, Value* x) {
  const auto* vector = dyn_cast<FixedVectorType>(x->getType());
  const unsigned count = vector != nullptr ? vector->getNumElements() : 1;
  const unsigned lanes = std::max(count, 4U);
  Value* input = vector != nullptr
                     ? builder.CreateShuffleVector(x, createSequentialMask(0, count, lanes - count))
                     : builder.CreateVectorSplat(lanes, x);
  Value* all = Constant::getAllOnesValue(builder.getIntNTy(std::max(lanes, 8U)));
  const auto id = llvm::Intrinsic::lookupIntrinsicID("llvm.x86.avx512.rsqrt14.ps." +
                                                     std::to_string(32 * lanes));
  Value* result =
      builder.CreateIntrinsic(id, {input, Constant::getNullValue(input->getType()), all});
  return vector != nullptr ? builder.CreateShuffleVector(result, createSequentialMask(0, count, 0))
                           : builder.CreateExtractElement(result, uint64_t{0});
}

Value* reciprocalRoot(IRBuilderBase& builder, Value* x) {
  Value* y = estimate(builder, x);
  Value* root = builder.CreateFMul(x, y);
  Value* error = builder.CreateFMA(builder.CreateFNeg(root), y, ConstantFP::get(x->getType(), 1));
  Value* half = builder.CreateFMul(y, ConstantFP::get(x->getType(), 0.5));
  // The estimate is exact for zero and infinity, where the step would give NaN.
  return builder.CreateSelect(builder.CreateFCmpORD(root, root), builder.CreateFMA(half, error, y),
                              y);
}

}  // namespace

void useEstimates(Module& module) {
  using namespace PatternMatch;
  for (Function& function : module) {
    for (Instruction& quotient : make_early_inc_range(instructions(function))) {
      Value* x = nullptr;
      if (!quotient.hasMetadata(LLVMContext::MD_fpmath) ||
          !quotient.getType()->getScalarType()->isFloatTy() ||
          !match(&quotient, m_FDiv(m_FPOne(), m_Sqrt(m_Value(x))))) {
        continue;
      }
      IRBuilder<> builder(&quotient);
      quotient.replaceAllUsesWith(reciprocalRoot(builder, x));
      quotient.eraseFromParent();
    }
  }
}

}  // namespace heddle::passes
