// Speculation. Many addresses are regular in most gangs, but not provably: behind a quotient, a
// clamp, or a loop that nvcc has unrolled. Such a region gets a second copy that assumes the likely
// shapes and tests each where it arises. A gang starts there. If a test fails, it converts its live
// values and runs that block again in the general copy, until it holds nothing that was assumed.
#pragma once

#include "translator/gangs/plan/schedule.h"

namespace heddle::gangs {

class GangPlan;

inline bool maySpeculate(const GangOptions& options) {
  return options.width > 1 && !options.compact && !options.unrolled && options.solo == nullptr;
}

// For an analysis that assumes all it can.
Assumptions allAssumptions(const llvm::Function& region);

// The instructions whose likely shapes make an address regular.
Assumptions findUsefulAssumptions(llvm::Function& region, const GangOptions& options);
// Those, if the region is to speculate. Blocks are split so that nothing before one of them has an
// effect.
Assumptions chooseAssumptions(llvm::Function& region, const GangOptions& options);

BlockSet blocksAfterEffects(const Flow& flow);

// How a gang changes copies at the start of a step.
struct Crossing {
  llvm::SmallVector<const llvm::Value*> converted;  // the live values whose shapes differ
  bool enters = false;  // a gang with all its lanes returns to the speculative copy
  bool leaves = false;  // the general copy is as good from here on
  bool cuts = false;    // nothing has had an effect yet, so the gang may start again: see cuts.h
};

// One for each step.
std::vector<Crossing> planCrossings(const Flow& flow, const GangPlan& general,
                                    const GangPlan& speculative);

// The likely shapes of a whole kernel's values, in one vector.
struct LikelyShapes {
  LikelyShapes(llvm::Function& kernel, const Layout& layout);

  const Flow flow;
  const Assumptions likely;
  const ShapeAnalysis shapes;
};

}  // namespace heddle::gangs
