// Settles a race that a GPU nearly always decides one way, so that programs ship with it:
//
//   __syncthreads();  int turn = shared_turn;  ...work...  if (threadIdx.x == 0) shared_turn++;
//
// Warps leave a barrier together, so all read the old value. Here thread 0 would reach its store
// before later threads start. A second barrier after the load gives them the old value too.
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "translator/lower/intrinsics.h"
#include "translator/lower/lower.h"
#include "translator/lower/observe.h"
#include "translator/passes/passes.h"

namespace heddle::passes {
namespace {

using namespace llvm;

// Whether a store to the load's address can follow it with no barrier or warp operation between.
bool isOverwrittenInRegion(const LoadInst& load) {
  SmallPtrSet<const BasicBlock*, 16> seen;
  SmallVector<const Instruction*> starts{&load};
  while (!starts.empty()) {
    const Instruction* next = starts.pop_back_val();
    for (; !next->isTerminator() && intrinsicOf(next) < Intrinsic::Barrier;
         next = next->getNextNode()) {
      const auto* store = dyn_cast<StoreInst>(next);
      if (store != nullptr && store->getPointerOperand() == load.getPointerOperand()) return true;
    }
    if (!next->isTerminator()) continue;
    for (const BasicBlock* successor : successors(next)) {
      if (seen.insert(successor).second) starts.push_back(&successor->front());
    }
  }
  return false;
}

// The last such load of a shared variable among those that directly follow the barrier, or null.
LoadInst* lastRacingLoad(Instruction& barrier) {
  LoadInst* last = nullptr;
  for (Instruction* next = barrier.getNextNode();
       next != nullptr && (!next->mayHaveSideEffects() || lower::isObservation(next));
       next = next->getNextNode()) {
    auto* load = dyn_cast<LoadInst>(next);
    if (load != nullptr && load->getPointerAddressSpace() == lower::kSharedSpace &&
        isa<Constant>(load->getPointerOperand()) && isOverwrittenInRegion(*load)) {
      last = load;
    }
  }
  return last;
}

}  // namespace

bool isWholeBlockBarrier(const Instruction& barrier) {
  const auto* threads = dyn_cast<Constant>(barrier.getOperand(1));
  const auto kind = cast<ConstantInt>(barrier.getOperand(2))->getZExtValue();
  return threads != nullptr && threads->isNullValue() &&
         static_cast<BarrierKind>(kind) != BarrierKind::Arrive;
}

void orderLateStores(Module& module) {
  SmallVector<std::pair<Instruction*, Instruction*>>
      repeats;  // a barrier, and what its copy follows
  bool races = false;
  for (Function& function : module) {
    for (Instruction& barrier : instructions(function)) {
      if (intrinsicOf(&barrier) != Intrinsic::Barrier) continue;
      if (!isWholeBlockBarrier(barrier)) return;
      Instruction* load = lastRacingLoad(barrier);
      races |= load != nullptr;
      repeats.emplace_back(&barrier, load != nullptr ? load : &barrier);
    }
  }
  if (!races) return;
  // All are repeated, because warps on different paths may meet at different barrier instructions.
  for (const auto& [barrier, position] : repeats) barrier->clone()->insertAfter(position);
}

}  // namespace heddle::passes
