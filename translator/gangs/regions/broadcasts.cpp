// Libraries pass a value that the whole block shares through a shuffle, so that a GPU keeps it in a
// scalar register. Each warp then has the same result, provided that it is whole. If such a value
// bounds a loop, the barriers in it would otherwise seem to be passed unequally often.
#include <llvm/IR/InstIterator.h>

#include "translator/gangs/regions/prepare.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

bool mayBeBroadcast(const Instruction& call) {
  if (intrinsicOf(&call) != Intrinsic::WarpShuffle || call.hasMetadata(kWholeWarp)) return false;
  const auto* members = dyn_cast<ConstantInt>(call.getOperand(0));
  return members != nullptr && members->isMinusOne() && isa<ConstantInt>(call.getOperand(2));
}

// Drops the marks that do not hold. Returns whether others may have rested on them.
bool confirm(const Flow& flow, SmallVectorImpl<Instruction*>& marked) {
  const ShapeAnalysis shapes(flow, blockLanes(nullptr));
  const auto* loss = find_if(flow.order(), [&](const BasicBlock* block) {
    return succ_empty(block) && shapes.isInfluenced(block);
  });
  bool has_misled = false;
  erase_if(marked, [&](Instruction* shuffle) {
    const BasicBlock* block = shuffle->getParent();
    const bool is_uniform = shapes[shuffle->getOperand(1)].uniform();
    if (is_uniform && !shapes.isInfluenced(block) &&
        flow.position(block) < loss - flow.order().begin())
      return false;
    shuffle->setMetadata(kWholeWarp, nullptr);
    has_misled |= is_uniform;
    return true;
  });
  return has_misled;
}

}  // namespace

void markBroadcasts(Function& kernel, const Layout& layout) {
  constexpr unsigned kMostRounds = 3;
  SmallVector<Instruction*> marked(
      make_pointer_range(make_filter_range(instructions(kernel), mayBeBroadcast)));
  if (marked.empty() || !layout.hasWholeWarps()) return;
  for_each(marked, markWholeWarp);
  const Flow flow(kernel);
  for (unsigned round = 0; round < kMostRounds; ++round) {
    if (!confirm(flow, marked)) return;
  }
  for (Instruction* shuffle : marked) shuffle->setMetadata(kWholeWarp, nullptr);
}

}  // namespace heddle::gangs
