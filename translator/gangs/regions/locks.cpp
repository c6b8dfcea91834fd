#include "translator/gangs/regions/locks.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "translator/abi.h"
#include "translator/ir/atomics.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

// Beyond so many, the added branches would take too long to compile.
constexpr size_t kMostChanged = 64;

void addToOwnCopy(AtomicRMWInst& sum) {
  const uint64_t index =
      mdconst::extract<ConstantInt>(sum.getMetadata(ir::kTallied)->getOperand(0))->getZExtValue();
  IRBuilder<> builder(sum.getFunction()->front().getTerminator());
  if (sum.getParent()->isEntryBlock()) builder.SetInsertPoint(&sum);
  const auto field = [&](size_t offset) {
    return loadBlockField(builder,
                          offsetof(Block, tallies) + (index * sizeof(TallyWindow)) + offset);
  };
  Value* start = field(offsetof(TallyWindow, start));
  Value* bytes = field(offsetof(TallyWindow, bytes));
  Value* copy = field(offsetof(TallyWindow, copy));
  builder.SetInsertPoint(&sum);
  Value* pointer = sum.getPointerOperand();
  Value* offset = builder.CreateSub(builder.CreatePtrToInt(pointer, builder.getInt64Ty()), start);
  Instruction* inside = nullptr;
  Instruction* outside = nullptr;
  SplitBlockAndInsertIfThenElse(builder.CreateICmpULT(offset, bytes), sum.getIterator(), &inside,
                                &outside);
  sum.moveBefore(outside->getIterator());
  builder.SetInsertPoint(inside);
  Value* own = builder.CreateIntToPtr(builder.CreateAdd(copy, offset), pointer->getType());
  Instruction* twin = builder.Insert(sum.clone());
  twin->setOperand(0, own);
  twin->setDebugLoc(sum.getDebugLoc());
  ir::markUncontended(*twin);
}

// A relaxed operation that leaves what it found is a load.
bool mayBeIdle(const Instruction& one) {
  using Update = AtomicRMWInst;
  if (const auto* swap = dyn_cast<AtomicCmpXchgInst>(&one))
    return swap->getSuccessOrdering() == AtomicOrdering::Monotonic;
  const auto* update = dyn_cast<Update>(&one);
  return update != nullptr && update->getOrdering() == AtomicOrdering::Monotonic &&
         is_contained({Update::Min, Update::Max, Update::UMin, Update::UMax, Update::And,
                       Update::Or, Update::Xchg},
                      update->getOperation());
}

Value* recentLocks(IRBuilderBase& builder) {
  Value* block =
      builder.CreatePtrToInt(callIntrinsic(builder, Intrinsic::CurrentBlock), builder.getInt64Ty());
  return builder.CreateIntToPtr(
      builder.CreateAdd(block, builder.getInt64(offsetof(Block, recent_locks))),
      builder.getPtrTy());
}

// A line that is read and then written travels twice. So where several lanes of a gang look in
// vain, the next gangs do not look: eight for each further lane.
constexpr uint32_t kForEachLock = 8;
constexpr uint32_t kTooManyLocks = 3 * kForEachLock;

Value* isWorthLooking(IRBuilderBase& builder) {
  Value* cell = recentLocks(builder);
  Value* count = builder.CreateLoad(builder.getInt32Ty(), cell);
  Value* is_worth = builder.CreateICmpULT(count, builder.getInt32(kTooManyLocks));
  builder.CreateStore(builder.CreateSelect(is_worth, builder.getInt32(0),
                                           builder.CreateSub(count, builder.getInt32(1))),
                      cell);
  return is_worth;
}

void countLock(IRBuilderBase& builder) {
  ir::markUncontended(*builder.CreateAtomicRMW(AtomicRMWInst::Add, recentLocks(builder),
                                               builder.getInt32(kForEachLock), {},
                                               AtomicOrdering::Monotonic));
}

void lookFirst(Instruction& atomic) {
  BasicBlock* before = atomic.getParent();
  BasicBlock* locked = before->splitBasicBlock(&atomic, "lock");
  BasicBlock* after = locked->splitBasicBlock(atomic.getNextNode());
  auto* look = BasicBlock::Create(atomic.getContext(), "look", atomic.getFunction(), locked);
  auto* in_vain = BasicBlock::Create(atomic.getContext(), "", atomic.getFunction(), locked);
  before->getTerminator()->eraseFromParent();
  IRBuilder<> builder(before);
  builder.CreateCondBr(isWorthLooking(builder), look, locked);
  builder.SetInsertPoint(in_vain);
  countLock(builder);
  builder.CreateBr(locked);

  builder.SetInsertPoint(look);
  builder.SetCurrentDebugLocation(atomic.getDebugLoc());
  Value* operand = atomic.getOperand(1);
  LoadInst* seen = builder.CreateLoad(operand->getType(), atomic.getOperand(0));
  seen->setAtomic(AtomicOrdering::Monotonic);
  const auto* update = dyn_cast<AtomicRMWInst>(&atomic);
  Value* expected = update == nullptr ? builder.CreateICmpEQ(seen, operand) : builder.getTrue();
  Value* left = update == nullptr
                    ? atomic.getOperand(2)
                    : buildAtomicRMWValue(update->getOperation(), builder, seen, operand);
  builder.CreateCondBr(builder.CreateAnd(builder.CreateICmpNE(left, seen), expected), in_vain,
                       after);

  const auto join = [&](Instruction& result, Value* otherwise) {
    if (result.use_empty()) return;
    PHINode* either = PHINode::Create(result.getType(), 2, "", after->begin());
    result.replaceAllUsesWith(either);
    either->addIncoming(&result, locked);
    either->addIncoming(otherwise, look);
  };
  if (update != nullptr) return join(atomic, seen);
  for (User* user : atomic.users()) {
    auto* field = cast<ExtractValueInst>(user);
    field->moveAfter(&atomic);
    join(*field, field->getIndices()[0] == 0 ? seen : expected);
  }
}

}  // namespace

void avoidLocks(Function& kernel) {
  SmallVector<Instruction*> found;
  for (Instruction& one : instructions(kernel)) {
    if (one.hasMetadata(ir::kTallied) || (mayBeIdle(one) && ir::needsLock(one)))
      found.push_back(&one);
  }
  if (found.size() > kMostChanged) return;
  for (Instruction* one : found)
    mayBeIdle(*one) ? lookFirst(*one) : addToOwnCopy(*cast<AtomicRMWInst>(one));
}

}  // namespace heddle::gangs
