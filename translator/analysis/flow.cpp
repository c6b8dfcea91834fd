#include "translator/analysis/flow.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>

#include <map>

namespace heddle::analysis {

using namespace llvm;

Flow::Flow(Function& function) : dominators_(function), loops_(dominators_) {
  // The order is a walk of the dominator tree, in which the blocks that follow a loop hang from its
  // header, behind its body.
  DenseMap<const BasicBlock*, SmallVector<BasicBlock*, 2>> children;
  DenseMap<const BasicBlock*, SmallVector<BasicBlock*, 2>> after_loop;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    const auto* dominator = dominators_.getNode(block)->getIDom();
    if (dominator == nullptr) continue;
    const Loop* left = nullptr;
    for (const Loop* loop = loops_.getLoopFor(dominator->getBlock());
         loop != nullptr && !loop->contains(block); loop = loop->getParentLoop()) {
      left = loop;
    }
    anchors_[block] = left != nullptr ? left->getLoopPreheader() : dominator->getBlock();
    (left != nullptr ? after_loop[left->getHeader()] : children[dominator->getBlock()])
        .push_back(block);
  }
  SmallVector<BasicBlock*> stack{&function.getEntryBlock()};
  while (!stack.empty()) {
    BasicBlock* block = stack.pop_back_val();
    positions_[block] = order_.size();
    order_.push_back(block);
    append_range(stack, reverse(after_loop[block]));
    append_range(stack, reverse(children[block]));
  }
}

Divergence Flow::diverge(const BasicBlock* branch, const BlockSet* within) const {
  Divergence result;
  // Each block that lanes have reached, with the block where their common path began.
  std::map<unsigned, const BasicBlock*> frontier;
  const auto reach = [&](const BasicBlock* block, const BasicBlock* path) {
    if (within != nullptr && !within->contains(block)) return;
    const auto [entry, fresh] = frontier.try_emplace(position(block), path);
    if (fresh || entry->second == path) return;
    entry->second = block;
    result.joins.push_back(block);
  };
  const auto exits_of = [](const Loop* loop) {
    SmallVector<BasicBlock*> exits;
    loop->getUniqueExitBlocks(exits);
    return exits;
  };
  const auto leave = [&](const BasicBlock* block, const BasicBlock* path) {
    const Loop* repeated = nullptr;
    for (const BasicBlock* next : successors(block)) {
      if (position(next) > position(block)) {
        reach(next, path != nullptr ? path : next);
      } else {
        repeated = loops_.getLoopFor(next);
      }
    }
    if (repeated == nullptr || frontier.empty()) return;
    // Some lanes go round again while others are outside already.
    result.loops.push_back(repeated);
    append_range(result.influenced, repeated->blocks());
    for (const BasicBlock* exit : exits_of(repeated)) {
      reach(exit, exit);
      result.joins.push_back(exit);
    }
  };

  leave(branch, nullptr);
  while (frontier.size() > 1) {
    const auto [at, path] = *frontier.begin();
    frontier.erase(frontier.begin());
    const BasicBlock* block = order_[at];
    if (loops_.isLoopHeader(block)) {
      const Loop* loop = loops_.getLoopFor(block);
      append_range(result.influenced, loop->blocks());
      for (const BasicBlock* exit : exits_of(loop)) reach(exit, path);
    } else {
      result.influenced.push_back(block);
      leave(block, path);
    }
  }
  return result;
}

BlockSet blocksReaching(const BlockSet& targets, const BlockSet& stops) {
  BlockSet found = targets;
  SmallVector<const BasicBlock*> work(targets.begin(), targets.end());
  while (!work.empty()) {
    const BasicBlock* block = work.pop_back_val();
    if (stops.contains(block)) continue;
    for (const BasicBlock* before : predecessors(block)) {
      if (found.insert(before).second) work.push_back(before);
    }
  }
  return found;
}

BlockSet blocksAfter(const BlockSet& sources, const BlockSet& stops) {
  BlockSet found;
  SmallVector<const BasicBlock*> work(sources.begin(), sources.end());
  while (!work.empty()) {
    for (const BasicBlock* next : successors(work.pop_back_val())) {
      if (!stops.contains(next) && found.insert(next).second) work.push_back(next);
    }
  }
  return found;
}

}  // namespace heddle::analysis
