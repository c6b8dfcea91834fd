// Finds the shape of every value of a function, and the branches on which lanes part.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include <optional>
#include <unordered_map>

#include "translator/analysis/flow.h"
#include "translator/analysis/shape.h"

namespace heddle::analysis {

// Instructions that are taken to have their likely shapes, or the given ones if those are regular.
using Assumptions = llvm::DenseMap<const llvm::Instruction*, Shape>;

class ShapeAnalysis;

// One bit for each lane of a gang.
using LaneSet = __uint128_t;
inline constexpr unsigned kWidestGang = 8 * sizeof(LaneSet);
inline LaneSet firstLanes(unsigned count) {
  return count >= kWidestGang ? ~LaneSet{0} : (LaneSet{1} << count) - 1;
}
inline unsigned countLanes(LaneSet lanes) { return __builtin_popcountg(lanes); }

// The lanes that an analysis compares.
struct Lanes {
  unsigned width = 1;
  unsigned smallest_group = 1;  // a shape with smaller groups counts as varying
  Shape slot;                   // of LinearThreadId
  bool lockstep = false;        // they run each instruction together, so they see the same memory
  bool may_wrap = false;        // shapes may have a Wrap
  const BlockSet* within = nullptr;  // see Flow::diverge
  bool settled_only = false;         // they may see a load differently, unless ir::isSettled
  const Assumptions* likely = nullptr;
  unsigned likely_width = 0;  // if not 0, a likely shape need hold for no more lanes than this
  const ShapeAnalysis* coarse = nullptr;  // one with larger groups, whose regular shapes hold here
};

// Any `width` threads from an aligned slot onwards.
Lanes alignedLanes(unsigned width, unsigned smallest_group);
// All threads of a block: a value is uniform or not.
Lanes blockLanes(const BlockSet* within);
// The same, also where other blocks write what this one reads. A barrier may count on there being
// no such race, but an Order is not the program's own, and may not.
Lanes settledBlockLanes(const BlockSet* within);

// The function must be in LCSSA form.
class ShapeAnalysis {
 public:
  ShapeAnalysis(const Flow& flow, Lanes lanes);

  [[nodiscard]] const Shape& operator[](const llvm::Value* value) const;
  [[nodiscard]] const Lanes& lanes() const { return lanes_; }
  // Whether its shape is only likely, and must be tested.
  [[nodiscard]] bool isAssumed(const llvm::Instruction& instruction) const {
    return assumed_.contains(&instruction);
  }
  // The lanes in which a condition may have the given outcome.
  [[nodiscard]] LaneSet mayBe(const llvm::Value* condition, bool outcome, unsigned depth = 0) const;
  [[nodiscard]] bool diverges(const llvm::BasicBlock* branch) const {
    return branches_.contains(branch);
  }
  [[nodiscard]] bool diverges(const llvm::Loop* loop) const { return loops_.contains(loop); }
  [[nodiscard]] bool isJoin(const llvm::BasicBlock* block) const { return joins_.contains(block); }
  [[nodiscard]] bool isInfluenced(const llvm::BasicBlock* block) const {
    return influenced_.contains(block);
  }

 private:
  struct Round {
    bool is_first;
    llvm::DenseSet<const llvm::Value*> changed;  // in a later one
  };

  [[nodiscard]] bool mayChange(const llvm::Instruction& instruction, const Round& round) const;
  bool visit(const llvm::BasicBlock& block, Round& round);
  Shape assume(const llvm::Instruction& instruction, Shape proven);
  [[nodiscard]] Shape infer(const llvm::Instruction& instruction) const;
  [[nodiscard]] Shape inferPhi(const llvm::PHINode& phi) const;
  [[nodiscard]] Shape inferCall(const llvm::CallInst& call) const;
  [[nodiscard]] Shape inferArithmetic(const llvm::Instruction& instruction) const;
  [[nodiscard]] Shape opaque(const llvm::Instruction& instruction) const;
  [[nodiscard]] std::optional<Shape> fold(const llvm::Instruction& instruction) const;

  const Flow& flow_;
  Lanes lanes_;
  // Constants are entered on demand, and references must stay valid.
  mutable std::unordered_map<const llvm::Value*, Shape> shapes_;
  llvm::DenseSet<const llvm::Instruction*> assumed_;
  BlockSet branches_, joins_, influenced_;
  llvm::SmallPtrSet<const llvm::Loop*, 4> loops_;
};

// Whether a WarpShuffle only permutes the steps of a regular value, in each warp.
bool keepsShape(const llvm::CallInst& shuffle, const ShapeAnalysis& shapes);

// The width of an integer or pointer type, if shapes track such values; else 0.
unsigned trackedBits(const llvm::Type* type);

}  // namespace heddle::analysis
