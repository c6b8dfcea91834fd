// Staging is a stretch up to a barrier in which a block only copies from global to shared memory.
// Where thread ids alone decide which cells are written, a run of each thread's way through the
// stretch finds every store that will happen, however nvcc has unrolled and peeled its loops.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "translator/abi.h"
#include "translator/analysis/flow.h"

namespace heddle::analysis {

// One thread at one place in its run.
class Visit {
 public:
  Visit(const Dim3& id, uint32_t thread) : id_(id), thread_(thread) {}

  // Null unless the thread's id decides it.
  llvm::ConstantInt* of(llvm::Value* value);
  // The same thread, once it has taken an edge. With no block `from`, it is not known which.
  [[nodiscard]] Visit enter(llvm::BasicBlock& to, const llvm::BasicBlock* from,
                            const llvm::DominatorTree& dominators);

 private:
  llvm::ConstantInt* compute(llvm::Instruction& instruction);

  Dim3 id_;
  uint32_t thread_;  // in its block
  llvm::SmallDenseMap<const llvm::PHINode*, llvm::ConstantInt*, 8> phis_;
  llvm::DenseMap<const llvm::Value*, llvm::ConstantInt*> values_;
};

// Stores that write the same cell in each visit of a block. They lie in it, or behind its branch
// if data decides that. No other store of the stretch writes those cells.
struct Copy {
  llvm::BasicBlock* block;
  llvm::SmallVector<llvm::Instruction*, 2> announcements;  // in program order
  std::vector<Visit*> visits;                              // turn by turn
};

struct Staging {
  llvm::SmallPtrSet<const llvm::Instruction*, 32> instructions;
  std::vector<Copy> copies;
  llvm::SmallVector<llvm::Instruction*> unreached;  // stores that no thread comes to
  llvm::SmallPtrSet<llvm::Loop*, 4> loops;          // that have been seen to end
  std::deque<Visit> visits;
};

// The announced stores to shared memory since the last barrier. None unless that is staging.
llvm::SmallVector<llvm::Instruction*> findStagedStores(llvm::Instruction& barrier);

// All of the block's threads must reach the barrier together.
std::optional<Staging> traceStaging(llvm::Instruction& barrier,
                                    llvm::ArrayRef<llvm::Instruction*> stores, const Flow& flow,
                                    const Dim3& block);

}  // namespace heddle::analysis
