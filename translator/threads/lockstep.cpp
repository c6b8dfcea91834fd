// Finds the sites at which a warp converges, and orders them so that lanes that lag catch up.
#include "translator/threads/lockstep.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>

#include "translator/lower/intrinsics.h"
#include "translator/lower/lower.h"

namespace heddle::threads {
namespace {

class SiteFinder {
 public:
  SiteFinder(llvm::Function& function, bool any_space, std::vector<Site>& sites)
      : loops_(llvm::DominatorTree(function)), any_space_(any_space), sites_(sites) {
    for (auto* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
      auto* loop = loops_.getLoopFor(block);
      members_[loop].push_back(block);
      if (loops_.isLoopHeader(block)) members_[loop->getParentLoop()].push_back(block);
    }
  }

  // Visits a loop, or the function if it is null, in reverse post-order with inner loops whole.
  void visit(const llvm::Loop* loop) {
    const size_t sites_before = sites_.size();
    for (auto* block : members_.lookup(loop)) {
      const llvm::Loop* innermost = loops_.getLoopFor(block);
      innermost == loop ? visit(*block) : visit(innermost);
    }
    if (loop == nullptr || sites_.size() == sites_before) return;
    // Otherwise a lane that skips a site would start its next iteration ahead of the others.
    llvm::SmallVector<llvm::BasicBlock*> latches;
    loop->getLoopLatches(latches);
    Site& site = sites_.emplace_back();
    for (auto* latch : latches) site.push_back(latch->getTerminator());
  }

 private:
  [[nodiscard]] bool isInStep(const llvm::Instruction& instruction) const {
    const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction);
    return pointer != nullptr && (instruction.isAtomic() || instruction.isVolatile()) &&
           (any_space_ || pointer->getType()->getPointerAddressSpace() == lower::kSharedSpace);
  }

  // One site lies before each access that is in step, and one between it and whatever follows.
  void visit(llvm::BasicBlock& block) {
    bool after_access = false;
    for (auto& instruction : block) {
      const bool in_step = isInStep(instruction);
      if (!instruction.mayReadOrWriteMemory() && !instruction.isTerminator()) continue;
      if (in_step || after_access || intrinsicOf(&instruction) == Intrinsic::WarpActive) {
        sites_.push_back({&instruction});
      }
      after_access = in_step;
    }
  }

  llvm::LoopInfo loops_;
  // A loop's own blocks and the headers of the loops directly in it.
  llvm::DenseMap<const llvm::Loop*, std::vector<llvm::BasicBlock*>> members_;
  bool any_space_;
  std::vector<Site>& sites_;
};

// Callees come before their callers, so that lanes that skip a call wait for those that make it.
void visitCallsFirst(llvm::Function& function, bool any_space,
                     llvm::SmallPtrSetImpl<llvm::Function*>& seen, std::vector<Site>& sites) {
  if (function.isDeclaration() || !seen.insert(&function).second) return;
  for (auto& block : function) {
    for (auto& instruction : block) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (auto* callee = call != nullptr ? call->getCalledFunction() : nullptr) {
        visitCallsFirst(*callee, any_space, seen, sites);
      }
    }
  }
  SiteFinder(function, any_space, sites).visit(nullptr);
}

}  // namespace

std::vector<Site> findLockstepSites(llvm::Module& module, bool any_space) {
  std::vector<Site> sites;
  llvm::SmallPtrSet<llvm::Function*, 8> seen;
  visitCallsFirst(*module.getFunction(lower::kKernelName), any_space, seen, sites);
  return sites;
}

}  // namespace heddle::threads
