// LLVM's scalar evolution of a function, with the analyses that it needs.
#pragma once

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

#include "translator/ir/flushing.h"

namespace heddle::analysis {

struct Evolution {
  explicit Evolution(llvm::Function& function)
      : dominators(function),
        loops(dominators),
        library(function.getParent()->getTargetTriple()),
        functions(library),
        assumptions(function),
        scalars(function, functions, assumptions, dominators, loops) {}

  // To unroll one loop, LLVM may walk the whole function, so there is a limit to their number.
  [[nodiscard]] bool mayUnroll() const {
    constexpr unsigned kMostUnrolled = 64;
    return unrolled < kMostUnrolled;
  }

  // Keeps the analyses and LCSSA form. The loop is gone if it had no more turns than `copies`.
  void unroll(llvm::Loop& loop, unsigned copies) {
    const llvm::TargetTransformInfo costs(scalars.getDataLayout());
    llvm::OptimizationRemarkEmitter remarks(loop.getHeader()->getParent());
    llvm::for_each(llvm::make_pointee_range(loop.getOutermostLoop()->blocks()),
                   ir::fenceAllOperands);
    UnrollLoop(&loop, {.Count = copies, .Force = true}, &loops, &scalars, &dominators, &assumptions,
               &costs, &remarks, /*PreserveLCSSA=*/true);
    ++unrolled;
  }

  llvm::DominatorTree dominators;
  llvm::LoopInfo loops;
  const llvm::TargetLibraryInfoImpl library;
  llvm::TargetLibraryInfo functions;
  llvm::AssumptionCache assumptions;
  llvm::ScalarEvolution scalars;
  unsigned unrolled = 0;
};

}  // namespace heddle::analysis
