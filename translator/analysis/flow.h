// The order in which a gang visits a function's blocks, and how far a divergent branch reaches.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include <vector>

namespace heddle::analysis {

using BlockSet = llvm::SmallPtrSet<const llvm::BasicBlock*, 16>;

// What happens between a branch that lanes take differently and the place where they meet again.
struct Divergence {
  llvm::SmallVector<const llvm::BasicBlock*> joins;       // reached along separate paths
  llvm::SmallVector<const llvm::Loop*> loops;             // left in different iterations
  llvm::SmallVector<const llvm::BasicBlock*> influenced;  // run by only some of the lanes
};

// The function must be reducible, with its loops in LLVM's simplified form.
class Flow {
 public:
  explicit Flow(llvm::Function& function);

  // Topological but for back edges. A loop's blocks are adjacent, and so are those that a block
  // dominates within its loop.
  [[nodiscard]] llvm::ArrayRef<llvm::BasicBlock*> order() const { return order_; }
  [[nodiscard]] unsigned position(const llvm::BasicBlock* block) const {
    return positions_.lookup(block);
  }
  [[nodiscard]] bool isBefore(const llvm::Instruction& a, const llvm::Instruction& b) const {
    return a.getParent() == b.getParent() ? a.comesBefore(&b)
                                          : position(a.getParent()) < position(b.getParent());
  }
  // The nearest dominator that runs just once for each time that `block` may: null for the entry.
  [[nodiscard]] llvm::BasicBlock* anchor(const llvm::BasicBlock* block) const {
    return anchors_.lookup(block);
  }
  [[nodiscard]] const llvm::LoopInfo& loops() const { return loops_; }
  [[nodiscard]] const llvm::DominatorTree& dominators() const { return dominators_; }

  // Lanes that leave `within`, if it is given, are of no further interest.
  [[nodiscard]] Divergence diverge(const llvm::BasicBlock* branch, const BlockSet* within) const;

 private:
  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  std::vector<llvm::BasicBlock*> order_;
  llvm::DenseMap<const llvm::BasicBlock*, unsigned> positions_;
  llvm::DenseMap<const llvm::BasicBlock*, llvm::BasicBlock*> anchors_;
};

// The blocks from which one of `targets` can be reached without entering one of `stops`.
BlockSet blocksReaching(const BlockSet& targets, const BlockSet& stops = {});
// The blocks that can follow one of `sources` without entering one of `stops`.
BlockSet blocksAfter(const BlockSet& sources, const BlockSet& stops = {});

}  // namespace heddle::analysis
