// Finds the loops whose exit may depend on what another thread stores.
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "translator/ir/intrinsics.h"
#include "translator/ir/routines.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;

const Value* stripBitCasts(const Value* value) {
  while (const auto* cast = dyn_cast<BitCastInst>(value)) value = cast->getOperand(0);
  return value;
}

// A compare-and-swap that retries with the value it saw fails only because another has succeeded.
bool retriesWithWhatItSaw(const AtomicCmpXchgInst& swap, const Loop& loop) {
  const auto* expected = dyn_cast<PHINode>(stripBitCasts(swap.getCompareOperand()));
  if (expected == nullptr || expected->getParent() != loop.getHeader()) return false;
  const auto* seen = dyn_cast<ExtractValueInst>(
      stripBitCasts(expected->getIncomingValueForBlock(loop.getLoopLatch())));
  if (seen == nullptr || seen->getAggregateOperand() != &swap) return false;
  const auto* branch = dyn_cast<BranchInst>(loop.getLoopLatch()->getTerminator());
  if (branch == nullptr || !branch->isConditional()) return false;
  if (const auto* success = dyn_cast<ExtractValueInst>(branch->getCondition())) {
    return success->getAggregateOperand() == &swap;
  }
  const auto* test = dyn_cast<CmpInst>(branch->getCondition());
  return test != nullptr && all_of(test->operands(), [&](const Value* side) {
           return stripBitCasts(side) == expected || stripBitCasts(side) == seen;
         });
}

bool readsSynchronising(const Instruction& instruction) {
  return (instruction.isAtomic() || routineOf(&instruction) == Routine::ClusterPassed) &&
         !instruction.use_empty();
}

// An mbarrier, like anything else that is acquired at the scope of a block, is signalled from
// within the cluster, which one worker runs.
bool mayPollOtherWorker(const Instruction& instruction) {
  if (!instruction.isAtomic() || instruction.use_empty()) return false;
  if (getAtomicSyncScopeID(&instruction) != SyncScope::SingleThread) return true;
  if (const auto* load = dyn_cast<LoadInst>(&instruction)) {
    return !isAcquireOrStronger(load->getOrdering());
  }
  const auto* update = dyn_cast<AtomicRMWInst>(&instruction);
  return update == nullptr || !isAcquireOrStronger(update->getOrdering());
}

bool isDeviceCall(const Value* value) {
  const auto* call = dyn_cast<CallInst>(value);
  return call != nullptr && call->getCalledFunction() != nullptr &&
         !call->getCalledFunction()->isDeclaration();
}

class SpinTest {
 public:
  SpinTest(const Loop& loop, bool calls_may_poll) : loop_(loop), calls_may_poll_(calls_may_poll) {}

  bool waits() {
    bool polled = false;
    // A polled value may reach the exit test through memory: a local, or a broadcast.
    bool relays = isa<AllocaInst>(loop_.getHeader()->getParent()->front().front());
    for (const auto* block : loop_.blocks()) {
      for (const auto& instruction : *block) {
        const auto* store = dyn_cast<StoreInst>(&instruction);
        polled |= polls(&instruction);
        relays |= intrinsicOf(&instruction) >= Intrinsic::Barrier || isDeviceCall(&instruction) ||
                  (store != nullptr && polls(store->getValueOperand()));
      }
    }
    if (!polled) return false;
    SmallVector<BasicBlock*> exiting;
    loop_.getExitingBlocks(exiting);
    if (exiting.empty()) return true;
    for (const auto* block : exiting) visitControlOf(block), visit(block->getTerminator());
    while (!work_.empty()) {
      const Instruction* next = work_.pop_back_val();
      if (polls(next)) return true;
      if (relays && isa<LoadInst>(next) && !next->hasMetadata(LLVMContext::MD_invariant_load)) {
        return true;
      }
      for (const Value* operand : next->operands()) visit(operand);
      if (isa<PHINode>(next) && next->getParent() != loop_.getHeader()) visitAllBranches();
    }
    return false;
  }

 private:
  bool polls(const Value* value) const {
    if (const auto* swap = dyn_cast<AtomicCmpXchgInst>(value)) {
      if (retriesWithWhatItSaw(*swap, loop_)) return false;
    }
    const auto* instruction = dyn_cast<Instruction>(value);
    return instruction != nullptr &&
           (readsSynchronising(*instruction) || (calls_may_poll_ && isDeviceCall(value)));
  }

  void visit(const Value* value) {
    const auto* instruction = dyn_cast<Instruction>(value);
    if (instruction != nullptr && loop_.contains(instruction) && seen_.insert(instruction).second) {
      work_.push_back(instruction);
    }
  }

  // An exit that not every iteration passes depends on the branches that lead to it.
  void visitControlOf(const BasicBlock* block) {
    if (block != loop_.getHeader() && block != loop_.getLoopLatch()) visitAllBranches();
  }

  void visitAllBranches() {
    if (std::exchange(branches_visited_, true)) return;
    for (const auto* block : loop_.blocks()) visit(block->getTerminator());
  }

  const Loop& loop_;
  bool calls_may_poll_;
  bool branches_visited_ = false;
  SmallPtrSet<const Instruction*, 16> seen_;
  SmallVector<const Instruction*> work_;
};

bool alwaysPassesBlockBarrier(const Loop& loop, const DominatorTree& dominators) {
  return any_of(loop.blocks(), [&](const BasicBlock* block) {
    return dominators.dominates(block, loop.getLoopLatch()) &&
           any_of(*block, [](const Instruction& instruction) {
             if (intrinsicOf(&instruction) != Intrinsic::Barrier) return false;
             const auto* threads = dyn_cast<Constant>(instruction.getOperand(1));
             return threads != nullptr && threads->isNullValue();
           });
  });
}

// Whether each iteration polls other cells than the last, as in probing a hash table or looking
// back over earlier blocks. Such a loop seldom waits.
bool movesOn(const Loop& loop) {
  SmallPtrSet<const Value*, 16> moving;
  SmallVector<const Value*> work(make_pointer_range(loop.getHeader()->phis()));
  while (!work.empty()) {
    const auto* next = cast<Instruction>(work.pop_back_val());
    if (!loop.contains(next) || !moving.insert(next).second) continue;
    copy_if(next->users(), std::back_inserter(work),
            IsaPred<BinaryOperator, CastInst, SelectInst, GetElementPtrInst>);
  }
  return all_of(loop.blocks(), [&](const BasicBlock* block) {
    return all_of(*block, [&](const Instruction& one) {
      return !isDeviceCall(&one) &&
             (!readsSynchronising(one) || moving.contains(one.getOperand(0)));
    });
  });
}

struct Spinning {
  const Loop* loop;
  bool has_barrier;
  bool moves_on;
};

// Makes only one in so many iterations pass the back edge's block.
void makeRare(BasicBlock* edge, BasicBlock* header) {
  constexpr uint32_t kPatience = 64;
  BasicBlock* rare = edge->splitBasicBlock(edge->begin());
  BasicBlock* latch = rare->splitBasicBlock(rare->getTerminator());
  IRBuilder<> builder(&header->front());
  PHINode* turns = builder.CreatePHI(builder.getInt32Ty(), 2);
  edge->getTerminator()->eraseFromParent();
  builder.SetInsertPoint(edge);
  Value* next = builder.CreateAdd(turns, builder.getInt32(1));
  builder.CreateCondBr(builder.CreateIsNull(builder.CreateAnd(next, kPatience - 1)), rare, latch);
  for (BasicBlock* from : predecessors(header))
    turns->addIncoming(from == latch ? next : builder.getInt32(0), from);
}

void mark(const Loop& loop, bool has_barrier, bool moves_on) {
  Module& module = *loop.getHeader()->getModule();
  BasicBlock* latch = loop.getLoopLatch();
  // The mark goes on the back edge alone, so that a thread which need not wait never meets it.
  auto* edge = BasicBlock::Create(module.getContext(), "spin", latch->getParent());
  if (has_barrier) {
    auto* block = CallInst::Create(declareIntrinsic(module, Intrinsic::CurrentBlock), "", edge);
    CallInst::Create(declareRoutine(module, Routine::Relax), {block}, "", edge);
  } else {
    CallInst::Create(declareIntrinsic(module, Intrinsic::Yield), "", edge);
  }
  BranchInst::Create(loop.getHeader(), edge);
  latch->getTerminator()->replaceSuccessorWith(loop.getHeader(), edge);
  loop.getHeader()->replacePhiUsesWith(latch, edge);
  if (moves_on && !has_barrier) makeRare(edge, loop.getHeader());
}

// A sleep lets other threads run, but may last no time. Where a spin loop has that job, a thread
// that need not wait is better off without it.
void dropSleeps(Function& function, const LoopInfo& loops, ArrayRef<Spinning> spinning) {
  // A device function may be called in a loop.
  SmallPtrSet<const Loop*, 8> served(from_range, map_range(spinning, std::mem_fn(&Spinning::loop)));
  if (!served.empty() && function.use_empty()) served.insert(nullptr);
  for (Instruction& one : make_early_inc_range(instructions(function))) {
    if (intrinsicOf(&one) == Intrinsic::Yield && served.contains(loops.getLoopFor(one.getParent())))
      one.eraseFromParent();
  }
}

}  // namespace

bool markSpinLoops(Module& module) {
  const bool any_poll = any_of(module, [](const Function& function) {
    return any_of(instructions(function), readsSynchronising);
  });
  if (!any_poll) return false;
  SmallVector<Function*> defined;
  for (auto& function : module) {
    if (!function.isDeclaration()) defined.push_back(&function);
  }
  bool found = false;
  bool polls_others = false;
  for (auto* function : defined) {
    const DominatorTree dominators(*function);
    const LoopInfo loops(dominators);
    // A device function may be called in a loop.
    polls_others |= any_of(*function, [&](const BasicBlock& block) {
      return (defined.size() > 1 || loops.getLoopFor(&block) != nullptr) &&
             any_of(block, mayPollOtherWorker);
    });
    SmallVector<Spinning> spinning;
    for (const Loop* loop : loops.getLoopsInPreorder()) {
      if (SpinTest(*loop, defined.size() > 1).waits()) {
        spinning.push_back({loop, alwaysPassesBlockBarrier(*loop, dominators), movesOn(*loop)});
      }
    }
    dropSleeps(*function, loops, spinning);
    for (const auto& [loop, has_barrier, moves_on] : spinning) mark(*loop, has_barrier, moves_on);
    found |= !spinning.empty();
  }
  return found && polls_others;
}

}  // namespace heddle::optimise
