// Which threads meet at each point, and what they have in common there.
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "translator/gangs/regions/points.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

bool isStop(const Point& point) { return point.kind != PointKind::Start; }
bool isBarrier(const Point& point) { return point.kind == PointKind::Barrier; }
bool isOrder(const Point& point) { return point.kind == PointKind::Order; }
bool partsWarps(const Point& point) {
  return isStop(point) && !isBarrier(point) && !isOrder(point);
}

// Values that depend on memory which may change while a block's gangs read it in turn.
DenseSet<const Value*> findUnsettled(const Function& kernel) {
  DenseSet<const Value*> unsettled;
  SmallVector<const Value*> work;
  for (const Instruction& instruction : instructions(kernel)) {
    const auto* load = dyn_cast<LoadInst>(&instruction);
    if (load != nullptr && !load->hasMetadata(LLVMContext::MD_invariant_load) &&
        load->getPointerAddressSpace() != kFrameSpace) {
      work.push_back(load);
    }
  }
  while (!work.empty()) {
    const Value* value = work.pop_back_val();
    if (unsettled.insert(value).second) append_range(work, value->users());
  }
  return unsettled;
}

// The blocks that some threads may run after others have left for good.
BlockSet findDepleted(const Function& kernel, const ShapeAnalysis& shapes, const BlockSet& within) {
  const auto unsettled = findUnsettled(kernel);
  BlockSet partings;
  for (const BasicBlock* block : within) {
    const bool exits =
        any_of(successors(block), [&](auto* next) { return !within.contains(next); });
    if (exits && (shapes.diverges(block) || shapes.isInfluenced(block) ||
                  unsettled.contains(block->getTerminator()))) {
      partings.insert(block);
    }
  }
  return blocksAfter(partings);
}

DenseSet<const Value*> uniformValues(const Function& kernel, const ShapeAnalysis& shapes) {
  DenseSet<const Value*> uniform;
  for (const Instruction& instruction : instructions(kernel)) {
    if (!instruction.getType()->isVoidTy() && shapes[&instruction].uniform()) {
      uniform.insert(&instruction);
    }
  }
  return uniform;
}

// Threads fall out of step in the regions that lead to the `partial` points, at which only some of
// them may stop. They stay so until the next barrier, which all reach in the same order.
void findStretchesInStep(MutableArrayRef<Point> points, const BlockSet& partial) {
  const BlockSet barriers = resumesOf(points, isBarrier);
  BlockSet ends;
  for (const BasicBlock* resume : partial) ends.insert(resume->getSinglePredecessor());
  const BlockSet parting = blocksReaching(ends, resumesOf(points, isStop));
  const BlockSet scattered = blocksAfter(parting, barriers);
  // Those who wait at one Order came in step, if nothing else has held any of them up.
  const BlockSet held_up = blocksAfter(resumesOf(points, partsWarps), barriers);
  for (Point& point : points) {
    point.aligned = !partsWarps(point) && !held_up.contains(point.resume);
    point.alone = !scattered.contains(point.resume);
    point.in_step = point.alone && !parting.contains(point.resume);
  }
}

}  // namespace

void classifyPoints(Function& kernel, Points& points) {
  const Flow flow(kernel);
  const auto stops = MutableArrayRef(points.all).drop_front();
  std::ranges::sort(stops, {}, [&](const Point& point) { return flow.position(point.resume); });
  const BlockSet within = blocksReaching(resumesOf(stops, isStop));
  const ShapeAnalysis shapes(flow, blockLanes(&within));
  points.uniform = uniformValues(kernel, shapes);
  points.parts_warps = any_of(stops, partsWarps);
  // One barrier that threads pass unequally often puts them out of step at all others.
  points.all.front().in_step = none_of(stops, [&](const Point& point) {
    return isBarrier(point) && shapes.isInfluenced(point.resume);
  });
  if (!points.all.front().in_step) return;

  BlockSet partial = resumesOf(stops, partsWarps);
  if (any_of(stops, isOrder)) {
    const ShapeAnalysis settled(flow, settledBlockLanes(&within));
    points.settled = uniformValues(kernel, settled);
    partial.insert_range(resumesOf(stops, [&](const Point& point) {
      return isOrder(point) && settled.isInfluenced(point.resume);
    }));
  }
  findStretchesInStep(points.all, partial);
  // A thread that is bound for other points alone is lost to these.
  const BlockSet gathering = resumesOf(stops, [](const Point& point) { return point.alone; });
  const BlockSet depleted = findDepleted(kernel, shapes, blocksReaching(gathering));
  for (Point& point : stops) point.complete = point.alone && !depleted.contains(point.resume);
}

void findWarpShapes(Function& kernel, Points& points) {
  // Lanes that have been parted may see different active masks.
  const auto asks_for_mask = [](const Instruction& one) {
    return intrinsicOf(&one) == Intrinsic::WarpActive;
  };
  if (points.all.size() == 1 || (points.parts_warps && any_of(instructions(kernel), asks_for_mask)))
    return;
  const BlockSet within = blocksReaching(resumesOf(points.all, isStop));
  Lanes lanes = alignedLanes(kWarpSize, 2);
  lanes.within = &within;
  lanes.settled_only = true;
  const Flow flow(kernel);
  const ShapeAnalysis shapes(flow, lanes);
  for (const Instruction& value : instructions(kernel)) {
    if (!value.getType()->isVoidTy() && !shapes[&value].varying() && !shapes[&value].isConstant())
      points.in_warp[&value] = shapes[&value];
  }
}

}  // namespace heddle::gangs
