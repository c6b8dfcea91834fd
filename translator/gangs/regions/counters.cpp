#include "translator/gangs/regions/counters.h"

#include "translator/analysis/counters.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

bool hasEffect(const Instruction& one) {
  return one.mayHaveSideEffects() ||
         (one.mayReadFromMemory() && !one.hasMetadata(LLVMContext::MD_invariant_load));
}

// The sum that is the block's last effect, if its result can wait.
AtomicRMWInst* lastSum(BasicBlock& block) {
  const auto last = find_if(reverse(block), hasEffect);
  if (last == block.rend() || !analysis::addsToCounter(*last) || last->isUsedInBasicBlock(&block))
    return nullptr;
  return cast<AtomicRMWInst>(&*last);
}

// The same for the threads that come to an idle block by one of its two ways.
AtomicRMWInst* joinedSum(BasicBlock& join) {
  if (any_of(join, hasEffect)) return nullptr;
  const auto can_wait = [&](const User* phi) { return !phi->isUsedInBasicBlock(&join); };
  for (BasicBlock* way : predecessors(&join)) {
    AtomicRMWInst* sum = lastSum(*way);
    if (sum != nullptr && analysis::joinBehind(*sum) == &join && all_of(sum->users(), can_wait))
      return sum;
  }
  return nullptr;
}

// Adds `before` to what the sum's own way gives each phi.
void addBehindJoin(IRBuilderBase& builder, Instruction& sum, Value* before) {
  BasicBlock* join = sum.getParent()->getSingleSuccessor();
  auto* has_added = PHINode::Create(builder.getInt1Ty(), 2, "", join->begin());
  for (BasicBlock* way : predecessors(join))
    has_added->addIncoming(builder.getInt1(way == sum.getParent()), way);
  Value* term = builder.CreateSelect(has_added, before, Constant::getNullValue(sum.getType()));
  for (User* phi : sum.users()) {
    Value* whole = builder.CreateAdd(phi, term);
    phi->replaceUsesWithIf(whole, [&](const Use& use) { return use.getUser() != whole; });
  }
}

Value* fieldOf(IRBuilderBase& builder, Value* counter, size_t offset) {
  return builder.CreatePtrAdd(counter, builder.getInt64(offset));
}

}  // namespace

void gatherCounters(Points& points, FrameAllocator& frame) {
  for (Point& point : points.all) {
    if (point.kind != PointKind::Order) continue;
    BasicBlock& stop = *point.resume->getSinglePredecessor();
    AtomicRMWInst* atomic = lastSum(stop);
    if (atomic == nullptr) atomic = joinedSum(stop);
    if (atomic == nullptr) continue;
    point.counter = frame.allocate(sizeof(Counter), alignof(Counter));
    point.counter_type = atomic->getType();
    IRBuilder<> builder(atomic);
    const auto field = [&](size_t offset) { return frameAddress(builder, point.counter + offset); };
    builder.CreateStore(builder.CreatePtrToInt(atomic->getPointerOperand(), builder.getInt64Ty()),
                        field(offsetof(Counter, address)));
    Value* own = builder.CreateAtomicRMW(AtomicRMWInst::Add, field(offsetof(Counter, sum)),
                                         atomic->getValOperand(), atomic->getAlign(),
                                         AtomicOrdering::Monotonic);
    if (!atomic->use_empty()) {
      builder.SetInsertPoint(point.resume->getFirstInsertionPt());
      Value* before = builder.CreateLoad(own->getType(), field(offsetof(Counter, before)));
      if (atomic->getParent() == &stop) {
        own = builder.CreateAdd(before, own);
      } else {
        addBehindJoin(builder, *atomic, before);
      }
      atomic->replaceAllUsesWith(own);
    }
    atomic->eraseFromParent();
  }
}

// Threads may meet at a join though none has added. Their zero then goes to the sum itself.
void resetCounter(IRBuilderBase& builder, Value* counter) {
  Value* sum = fieldOf(builder, counter, offsetof(Counter, sum));
  builder.CreateStore(builder.getInt64(0), sum);
  builder.CreateStore(sum, fieldOf(builder, counter, offsetof(Counter, address)));
}

void flushCounter(IRBuilderBase& builder, Value* counter, Type* type) {
  Value* address =
      builder.CreateLoad(builder.getPtrTy(), fieldOf(builder, counter, offsetof(Counter, address)));
  Value* sum = builder.CreateLoad(type, fieldOf(builder, counter, offsetof(Counter, sum)));
  Value* before =
      builder.CreateAtomicRMW(AtomicRMWInst::Add, address, sum, {}, AtomicOrdering::Monotonic);
  builder.CreateStore(before, fieldOf(builder, counter, offsetof(Counter, before)));
  resetCounter(builder, counter);
}

}  // namespace heddle::gangs
