// Shows that the branches around an unrolled loop share out the turns of a plain one.
#pragma once

#include "translator/optimise/unrolled_loop.h"

namespace heddle::optimise {

// How many turns the rest takes: `turns` modulo the number of copies in the bulk.
struct Remainder {
  llvm::Value* value;
  llvm::Value* turns;
  unsigned copies;
};
std::optional<Remainder> findRemainder(const UnrolledLoop& loop, analysis::Algebra& algebra);

// do { ...; counter += step; } while (counter < bound)
struct PlainLoop {
  llvm::Value* start;
  llvm::Value* step;
  llvm::Value* bound;
  bool is_signed;
};

// Whether it is a constant so small that a sum of as many as a loop has copies does not overflow.
bool isSmall(const llvm::Value* value, bool may_be_negative);

// Whether Remainder::turns is that loop's number of turns, and each of the two unrolled loops is
// passed just if it has none to take. This leaves dead code in the first one's preheader.
bool countsTurnsOf(const PlainLoop& plain, const UnrolledLoop& loop, const Remainder& remainder,
                   const llvm::DominatorTree& dominators, analysis::Algebra& algebra);

}  // namespace heddle::optimise
