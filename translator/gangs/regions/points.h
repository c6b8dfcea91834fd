// The points at which a kernel's threads are suspended, so that others can run.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include <vector>

#include "translator/gangs/regions/frame_ir.h"

namespace heddle::gangs {

// Threads stop on the one edge that leads to `resume`.
struct Point {
  PointKind kind;
  llvm::BasicBlock* resume;
  uint32_t line = 0;
  bool votes = false;     // a barrier with a reduction
  bool aligned = false;   // the threads that stop here do so together, and go on together
  bool alone = false;     // and no other thread waits elsewhere meanwhile
  bool complete = false;  // and none has exited
  // The threads that resume here all reach one point next, or exit. They need no scheduler for
  // that.
  bool in_step = false;
  // See counters.h. The type is null if the point has none.
  llvm::Type* counter_type = nullptr;
  uint64_t counter = 0;
};

struct Points {
  std::vector<Point> all;    // in the order of Flow, so the first is the kernel's start
  bool parts_warps = false;  // lanes of a warp may wait at a point while others run on
  // Over the block. Where other blocks write what this one reads, only `settled` ones surely are.
  llvm::DenseSet<const llvm::Value*> uniform;
  llvm::DenseSet<const llvm::Value*> settled;
  // The other values that are regular among the lanes of a warp which stop at an aligned point.
  llvm::DenseMap<const llvm::Value*, Shape> in_warp{};

  [[nodiscard]] bool needScheduler() const {
    return llvm::any_of(all, [](const Point& point) { return !point.in_step; });
  }
  // Whether one copy of the value serves all threads that stop at the point.
  [[nodiscard]] bool isUniformAt(const Point& point, const llvm::Value* value) const {
    return point.aligned && (point.kind == PointKind::Order ? settled : uniform).contains(value);
  }
};

BlockSet resumesOf(llvm::ArrayRef<Point> points, llvm::function_ref<bool(const Point&)> wanted);

// Fills in what is known of the threads at each point, but for Points::in_warp, and sorts the
// points.
void classifyPoints(llvm::Function& kernel, Points& points);
// Fills in Points::in_warp.
void findWarpShapes(llvm::Function& kernel, Points& points);

// Whether the kernel keeps the lanes of a warp in step anywhere.
bool hasOrderOfWarps(const llvm::Function& kernel);
// Where an Order of a warp stands next to a loop and all threads pass it, widens it to the block.
// It then ends the loop's region, whose gangs can stay narrow.
void isolateLoops(llvm::Function& kernel);

// The most points that findPoints can find.
size_t maxPoints(const llvm::Function& kernel);

// Replaces each barrier, Yield and Order of the block by a point. So too each warp operation whose
// lanes may not arrive together: after a spin loop, or on divergent paths that may have to pair
// with each other. An Order of a warp becomes one only where such an operation has parted its
// lanes. The kernel must be in LCSSA form with simplified loops, and stays so. For code that
// runs one lane after another, every warp operation becomes a point.
Points findPoints(llvm::Function& kernel, bool lanes_in_step = true);

}  // namespace heddle::gangs
