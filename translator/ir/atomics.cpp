#include "translator/ir/atomics.h"

#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "translator/abi.h"
#include "translator/ir/contract.h"

namespace heddle::ir {
namespace {

using namespace llvm;

constexpr const char* kUncontended = "heddle.uncontended";

// The bits that a subnormal keeps are those of `kept`.
Value* flushed(IRBuilderBase& builder, Value* value, Value* kept) {
  constexpr uint32_t kExponent = 0x7f800000;
  Value* bits = builder.CreateBitCast(value, kept->getType());
  Value* is_tiny = builder.CreateIsNull(builder.CreateAnd(bits, kExponent));
  return builder.CreateBitCast(builder.CreateSelect(is_tiny, builder.CreateAnd(bits, kept), bits),
                               value->getType());
}

}  // namespace

bool publishes(const Instruction& instruction) {
  if (getAtomicSyncScopeID(&instruction) != SyncScope::System) return false;
  const auto* store = dyn_cast<StoreInst>(&instruction);
  const auto* update = dyn_cast<AtomicRMWInst>(&instruction);
  const auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction);
  return isa<FenceInst>(instruction) ||
         (store != nullptr && isReleaseOrStronger(store->getOrdering())) ||
         (update != nullptr && isReleaseOrStronger(update->getOrdering())) ||
         (swap != nullptr && isReleaseOrStronger(swap->getSuccessOrdering()));
}

void markUncontended(Instruction& atomic) {
  atomic.setMetadata(kUncontended, MDNode::get(atomic.getContext(), {}));
}

bool needsLock(const Instruction& atomic) {
  return !isPrivateSpace(atomic.getOperand(0)->getType()->getPointerAddressSpace()) &&
         !atomic.hasMetadata(kUncontended);
}

bool mayFlushSubnormals(const AtomicRMWInst& atomic) {
  return atomic.getOperation() == AtomicRMWInst::FAdd && atomic.getType()->isFloatTy() &&
         atomic.getPointerAddressSpace() == ir::kHostSpace;
}

Value* updated(IRBuilderBase& builder, const AtomicRMWInst& atomic, Value* pointer, Value* shared,
               Value* old, Value* operand) {
  constexpr uint32_t kSign = 0x80000000;
  if (!mayFlushSubnormals(atomic)) {
    return buildAtomicRMWValue(atomic.getOperation(), builder, old, operand);
  }
  Value* in_shared =
      builder.CreateICmpULT(builder.CreatePtrDiff(builder.getInt8Ty(), pointer, shared),
                            builder.getInt64(kClusterWindow));
  Type* words = old->getType()->getWithNewType(builder.getInt32Ty());
  Value* kept = builder.CreateSelect(in_shared, Constant::getAllOnesValue(words),
                                     ConstantInt::get(words, kSign));
  Value* sum = builder.CreateFAdd(flushed(builder, old, kept), flushed(builder, operand, kept));
  return flushed(builder, sum, kept);
}

Value* updateAtomically(IRBuilderBase& builder, const AtomicRMWInst& atomic, Value* pointer,
                        function_ref<Value*(Value*)> update) {
  Function* function = builder.GetInsertBlock()->getParent();
  Type* bits = builder.getIntNTy(atomic.getType()->getPrimitiveSizeInBits());
  auto* attempt = BasicBlock::Create(builder.getContext(), "attempt", function);
  builder.CreateBr(attempt);
  builder.SetInsertPoint(attempt);
  LoadInst* seen = builder.CreateAlignedLoad(bits, pointer, atomic.getAlign());
  seen->setAtomic(AtomicOrdering::Monotonic);
  Value* old = builder.CreateBitCast(seen, atomic.getType());
  Value* total = builder.CreateBitCast(update(old), bits);
  Value* swap = builder.CreateAtomicCmpXchg(pointer, seen, total, atomic.getAlign(),
                                            atomic.getOrdering(), AtomicOrdering::Monotonic);
  auto* done = BasicBlock::Create(builder.getContext(), "", function);
  builder.CreateCondBr(builder.CreateExtractValue(swap, 1), done, attempt);
  builder.SetInsertPoint(done);
  return old;
}

}  // namespace heddle::ir
