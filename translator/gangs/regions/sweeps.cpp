#include "translator/gangs/regions/sweeps.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/analysis/evolution.h"
#include "translator/analysis/expressions.h"
#include "translator/analysis/loops.h"
#include "translator/ir/access.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;
using namespace PatternMatch;

// The code before the loop runs again in each sweep.
constexpr size_t kLongestPrologue = 80;
constexpr uint64_t kFewestBlocks = 4;

bool mayRepeat(const Instruction& one) {
  return isa<PHINode>(one) || analysis::isPure(one) || isCheck(&one) ||
         match(&one, m_Intrinsic<llvm::Intrinsic::sideeffect>());
}

// Blocks take turns with the worker's shared memory, and none may wait.
bool suitsSweep(const Instruction& one) {
  if (const auto scope = ir::scopeOf(&one)) return scope != ir::Scope::Block;
  return mayRepeat(one) ||
         (isa<LoadInst, StoreInst>(one) && !one.isAtomic() && !ir::mayBeShared(one));
}

bool isAllOfKernel(const Loop& loop, const Function& kernel) {
  size_t outside = 0;
  return loop.getExitingBlock() == loop.getLoopLatch() &&
         all_of(instructions(kernel), [&](const Instruction& one) {
           return loop.contains(&one) ? suitsSweep(one)
                                      : mayRepeat(one) && ++outside <= kLongestPrologue;
         });
}

const APInt* stepOf(const PHINode& phi, const Loop& loop) {
  const auto steps = analysis::stepsOf(phi, loop);
  const APInt* step = nullptr;
  return steps.size() == 1 && !steps[0].subtracted && match(steps[0].value, m_APInt(step))
             ? step
             : nullptr;
}

// Another turn follows if the counter is below `limit` at its start.
struct Bound {
  PHINode* counter;
  APInt step;
  APInt limit;
};

std::optional<Bound> findBound(const Loop& loop) {
  const auto* branch = dyn_cast<BranchInst>(loop.getLoopLatch()->getTerminator());
  const auto test =
      branch != nullptr ? analysis::comparisonOn(*branch, loop.getHeader()) : std::nullopt;
  const APInt* bound = nullptr;
  if (!test || !match(test->right, m_APInt(bound))) return std::nullopt;
  const ConstantRange goes_on = ConstantRange::makeExactICmpRegion(test->predicate, *bound);
  // The counter will prove to be small and positive, so its signedness does not matter.
  const APInt& least = goes_on.getLower();
  if (!(least.isMinSignedValue() || least.isZero()) || goes_on.isEmptySet() ||
      goes_on.getUpper().isNegative())
    return std::nullopt;
  for (PHINode& phi : loop.getHeader()->phis()) {
    const APInt* step = stepOf(phi, loop);
    if (test->left == analysis::nextOf(phi, loop)) return Bound{&phi, *step, goes_on.getUpper()};
    if (test->left == &phi) return Bound{&phi, *step, goes_on.getUpper() + *step};
  }
  return std::nullopt;
}

// Zero unless the counter starts below its step, and stays far from its wrap.
unsigned countSweeps(const Bound& bound, const Loop& loop, ScalarEvolution& scalars) {
  const unsigned bits = std::min(bound.limit.getBitWidth(), 32U) - 2;
  const ConstantRange starts =
      scalars.getUnsignedRange(scalars.getSCEV(analysis::startOf(*bound.counter, loop)));
  if (!bound.step.isIntN(bits) || !bound.limit.isIntN(bits) ||
      starts.getUnsignedMax().uge(bound.step))
    return 0;
  return std::max<uint64_t>(divideCeil(bound.limit.getZExtValue(), bound.step.getZExtValue()), 1);
}

void rewrite(const Loop& loop, const Bound& bound, unsigned sweeps) {
  BasicBlock* before = loop.getLoopPreheader();
  IRBuilder<> builder(before->getTerminator());
  CallInst* sweep = callIntrinsic(builder, Intrinsic::BlockId, {builder.getInt32(2)});
  sweep->addRangeRetAttr({APInt(32, 0), APInt(32, sweeps)});
  Value* counter = nullptr;
  for (PHINode& phi : loop.getHeader()->phis()) {
    Value* gained = builder.CreateMul(builder.CreateZExtOrTrunc(sweep, phi.getType()),
                                      builder.getInt(*stepOf(phi, loop)));
    Value* now = builder.CreateAdd(analysis::startOf(phi, loop), gained);
    phi.setIncomingValueForBlock(before, now);
    if (&phi == bound.counter) counter = now;
  }
  // The first turn is not tested.
  Value* takes_turn =
      builder.CreateICmpULT(counter, builder.getInt(APIntOps::umax(bound.limit, bound.step)));
  auto* done = BasicBlock::Create(builder.getContext(), "done", before->getParent());
  ReturnInst::Create(builder.getContext(), done);
  builder.CreateCondBr(takes_turn, loop.getHeader(), done);
  before->getTerminator()->eraseFromParent();
  auto* latch = cast<BranchInst>(loop.getLoopLatch()->getTerminator());
  latch->setCondition(builder.getInt1(latch->getSuccessor(0) != loop.getHeader()));
}

}  // namespace

unsigned makeSweeps(Function& kernel, const Specialisation& specialisation) {
  const auto side = [&](uint32_t dimension) {
    const auto size = std::ranges::find(specialisation.sizes, gridSide(dimension), &Size::field);
    return size != specialisation.sizes.end() ? size->value : 0;
  };
  if (side(0) < kFewestBlocks || side(2) != 1) return 0;
  analysis::Evolution evolution(kernel);
  if (evolution.loops.getTopLevelLoops().size() != 1) return 0;
  const Loop& loop = *evolution.loops.getTopLevelLoops()[0];
  const auto is_counter = [&](const PHINode& phi) { return stepOf(phi, loop) != nullptr; };
  if (!isAllOfKernel(loop, kernel) || !all_of(loop.getHeader()->phis(), is_counter)) return 0;
  const auto bound = findBound(loop);
  // A shorter step is that of a loop which a block's own threads share out.
  const uint64_t threads = side(0) * specialisation.block[0];
  if (!bound || bound->step.ult(threads)) return 0;
  const unsigned sweeps = countSweeps(*bound, loop, evolution.scalars);
  if (sweeps != 0) rewrite(loop, *bound, sweeps);
  return sweeps;
}

}  // namespace heddle::gangs
