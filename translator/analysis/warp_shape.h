// A value that waits in memory would lose its shape. The load that brings it back can carry the
// shape that it has among the lanes of a warp.
#pragma once

#include "translator/analysis/shape_analysis.h"

namespace heddle::analysis {

// `shape` is regular, has the width of a warp, and has no Wrap.
void setWarpShape(llvm::LoadInst& load, const Shape& shape);
bool hasWarpShape(const llvm::Instruction& load);
// What follows from that for these lanes, which may be fewer or more than a warp.
Shape shapeFromWarp(const llvm::LoadInst& load, const Lanes& lanes);

}  // namespace heddle::analysis
