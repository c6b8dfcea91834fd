// Unrolls two kinds of short loop, whose length rests on sizes that nvcc does not know:
//
//   for (i = threadIdx.x; i < 1024; i += blockDim.x) tile[i] = ...
//   for (step = warpSize / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0, sum, step);
//
// The first has a few turns that all threads take, and perhaps one more under a mask. Unrolled, its
// accesses have plain footprints and shapes. The second climbs a tree, as reductions, scans and
// sorts do. Each of its levels then has fixed permutations, strides and masks.
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "translator/analysis/evolution.h"
#include "translator/ir/intrinsics.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using analysis::Evolution;

constexpr unsigned kMostTurns = 8;
// In instructions.
constexpr size_t kLongestUnrolled = 800;
constexpr size_t kMostAdded = 2400;

// The comparison that ends the block, if it is one of a thread's id.
const ICmpInst* testOfThread(const BasicBlock& block, ScalarEvolution& scalars) {
  const auto is_thread = [](const SCEV* part) {
    const auto* leaf = dyn_cast<SCEVUnknown>(part);
    const auto intrinsic = leaf != nullptr ? intrinsicOf(leaf->getValue()) : std::nullopt;
    return intrinsic == Intrinsic::ThreadId || intrinsic == Intrinsic::LinearThreadId;
  };
  const auto* branch = dyn_cast<BranchInst>(block.getTerminator());
  const auto* test = branch != nullptr && branch->isConditional()
                         ? dyn_cast<ICmpInst>(branch->getCondition())
                         : nullptr;
  const auto has_thread = [&](Value* side) {
    return SCEVExprContains(scalars.getSCEV(side), is_thread);
  };
  return test != nullptr && any_of(test->operands(), has_thread) ? test : nullptr;
}

bool isShared(const Loop& loop, ScalarEvolution& scalars) {
  const auto meets_others = [](const Instruction& one) {
    const auto intrinsic = intrinsicOf(&one);
    return one.isAtomic() || one.isVolatile() || intrinsic == Intrinsic::Barrier ||
           (intrinsic && isWarpOperation(*intrinsic));
  };
  return loop.isInnermost() && loop.getExitingBlock() != nullptr &&
         none_of(loop.blocks(),
                 [&](const BasicBlock* block) { return any_of(*block, meets_others); }) &&
         testOfThread(*loop.getExitingBlock(), scalars) != nullptr;
}

// Whether the loop has a known length though its counter has no fixed step, as when it doubles.
bool climbsTree(const Loop& loop, ScalarEvolution& scalars) {
  const ICmpInst* test = loop.getLatchCmpInst();
  return test != nullptr && scalars.getSmallConstantTripCount(&loop) != 0 &&
         none_of(test->operands(), [&](Value* side) {
           return scalars.hasComputableLoopEvolution(scalars.getSCEV(side), &loop);
         });
}

// Decides the branches that the ranges of thread ids decide.
bool foldBranches(Function& kernel) {
  Evolution evolution(kernel);
  ScalarEvolution& scalars = evolution.scalars;
  SmallVector<std::pair<BranchInst*, bool>> decided;
  for (BasicBlock& block : kernel) {
    const ICmpInst* test = testOfThread(block, scalars);
    if (test == nullptr) continue;
    const auto range_of = [&](unsigned side) {
      const SCEV* value = scalars.getSCEV(test->getOperand(side));
      return scalars.getSignedRange(value).intersectWith(scalars.getUnsignedRange(value));
    };
    for (const bool outcome : {true, false}) {
      if (range_of(0).icmp(outcome ? test->getPredicate() : test->getInversePredicate(),
                           range_of(1)))
        decided.emplace_back(cast<BranchInst>(block.getTerminator()), outcome);
    }
  }
  for (const auto& [branch, outcome] : decided) {
    branch->setCondition(ConstantInt::getBool(kernel.getContext(), outcome));
  }
  return !decided.empty();
}

// Unrolls no loop that lies in another which it unrolls. `added` counts the new instructions.
bool unrollLoops(Function& kernel, size_t& added) {
  Evolution evolution(kernel);
  const size_t before = added;
  SmallVector<Loop*> pending(evolution.loops.rbegin(), evolution.loops.rend());
  while (!pending.empty()) {
    Loop* loop = pending.pop_back_val();
    const bool suits = isShared(*loop, evolution.scalars) || climbsTree(*loop, evolution.scalars);
    const unsigned turns = suits ? evolution.scalars.getSmallConstantMaxTripCount(loop) : 0;
    size_t size = 0;
    for (const BasicBlock* block : loop->blocks()) size += turns * block->size();
    if (turns == 0 || turns > kMostTurns || size > kLongestUnrolled || added + size > kMostAdded) {
      append_range(pending, loop->getSubLoops());
      continue;
    }
    evolution.unroll(*loop, turns);
    added += size;
  }
  return added != before;
}

}  // namespace

// nvcc puts the turns that its own unrolling leaves over before the loop, behind branches.
void unrollShortLoops(Function& kernel, const Pipeline& pipeline) {
  const auto clean_up = [&] {
    removeUnreachableBlocks(kernel);
    pipeline.run(kernel, "early-cse,adce,loop-simplify,lcssa");
  };
  if (foldBranches(kernel)) clean_up();
  for (size_t added = 0; unrollLoops(kernel, added);) {
    foldBranches(kernel);
    clean_up();
  }
}

}  // namespace heddle::optimise
