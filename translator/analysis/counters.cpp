#include "translator/analysis/counters.h"

#include <llvm/IR/Instructions.h>

#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"

namespace heddle::analysis {
namespace {

using namespace llvm;

// Whether it is the same throughout a block's run.
bool isFixed(const Value* value, unsigned depth = 0) {
  constexpr unsigned kDeepest = 12;
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr) return isa<Constant>(value);
  if (const auto intrinsic = intrinsicOf(value)) {
    return intrinsic == Intrinsic::BlockId || intrinsic == Intrinsic::CurrentBlock;
  }
  const bool is_pure = isa<BinaryOperator, CastInst, GetElementPtrInst>(instruction) ||
                       instruction->hasMetadata(LLVMContext::MD_invariant_load);
  return is_pure && depth < kDeepest &&
         all_of(instruction->operands(), [&](const Value* one) { return isFixed(one, depth + 1); });
}

bool readsGlobalMemory(const BasicBlock* block) {
  return any_of(*block, [](const Instruction& one) {
    return isa<LoadInst>(one) && getLoadStoreAddressSpace(&one) == ir::kHostSpace && !isFixed(&one);
  });
}

// Whether it goes over a grid's elements. Threads then make about as many turns, and each turn
// takes long enough for them to meet in it, also if few of them count.
bool walksGrid(const Loop& loop) {
  const BasicBlock* exiting = loop.getExitingBlock();
  const auto* test = exiting != nullptr && loop.isOutermost()
                         ? dyn_cast<ICmpInst>(exiting->getTerminator()->getOperand(0))
                         : nullptr;
  return test != nullptr && test->isRelational() &&
         (isFixed(test->getOperand(0)) || isFixed(test->getOperand(1))) &&
         any_of(loop.blocks(), readsGlobalMemory);
}

}  // namespace

bool addsToCounter(const Instruction& instruction) {
  const auto* atomic = dyn_cast<AtomicRMWInst>(&instruction);
  return atomic != nullptr && atomic->getOperation() == AtomicRMWInst::Add &&
         atomic->getOrdering() == AtomicOrdering::Monotonic &&
         atomic->getPointerAddressSpace() == ir::kHostSpace && isFixed(atomic->getPointerOperand());
}

BasicBlock* joinBehind(Instruction& sum) {
  BasicBlock* join = sum.getParent()->getSingleSuccessor();
  const auto is_joined = [&](const Use& use) {
    const auto* phi = dyn_cast<PHINode>(use.getUser());
    return phi != nullptr && phi->getIncomingBlock(use) == sum.getParent();
  };
  const auto rest = make_range(std::next(sum.getIterator()), sum.getParent()->end());
  const bool suits = join != nullptr && join->hasNPredecessors(2) && !sum.use_empty() &&
                     all_of(sum.uses(), is_joined) &&
                     none_of(rest, std::mem_fn(&Instruction::mayReadOrWriteMemory));
  return suits ? join : nullptr;
}

SmallVector<Instruction*> findBusyCounters(const Flow& flow, const Dim3& block) {
  constexpr unsigned kFewestThreads = 128;
  constexpr size_t kMostCounters = 4;
  SmallVector<Instruction*> counters;
  for (BasicBlock* each : flow.order()) {
    const Loop* loop = flow.loops().getLoopFor(each);
    for (Instruction& instruction : *each) {
      // A kernel with barriers can gather its sums itself.
      if (intrinsicOf(&instruction) == Intrinsic::Barrier) return {};
      if (addsToCounter(instruction) && (loop == nullptr || walksGrid(*loop)))
        counters.push_back(&instruction);
    }
  }
  if (block[0] * block[1] * block[2] < kFewestThreads || counters.size() > kMostCounters) return {};
  return counters;
}

}  // namespace heddle::analysis
