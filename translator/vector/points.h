// The points at which a kernel's threads are suspended, so that others can run.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include <vector>

#include "translator/vector/frame_ir.h"

namespace heddle::vector {

// Threads stop on the one edge that leads to `resume`.
struct Point {
  PointKind kind;
  llvm::BasicBlock* resume;
  uint32_t line = 0;
  bool votes = false;     // a barrier with a reduction
  bool aligned = false;   // all live threads stop here together
  bool complete = false;  // and none has exited
};

struct Points {
  std::vector<Point> all;  // the first is the kernel's start
  // Every point is aligned, so a block is at one point at a time and needs no scheduler.
  bool in_step = false;
  llvm::DenseSet<const llvm::Value*> uniform;  // over the block
};

// The most points that findPoints can find.
size_t maxPoints(const llvm::Function& kernel);

// Replaces each barrier and Yield by a point. So too each warp operation whose lanes may not arrive
// together: after a spin loop, or on divergent paths that may have to pair with each other.
// The kernel must be in LCSSA form with simplified loops, and stays so.
Points findPoints(llvm::Function& kernel);

}  // namespace heddle::vector
