#include "translator/optimise/unrolled_loop.h"

#include "translator/ir/intrinsics.h"

namespace heddle::optimise {
namespace {

using namespace llvm;

bool onlyComputes(const BasicBlock& block) {
  return all_of(block,
                [](const Instruction& one) { return isa<PHINode>(one) || analysis::isPure(one); });
}

std::optional<Way> wayTo(const BasicBlock* target, BasicBlock& from) {
  auto* branch = dyn_cast<BranchInst>(from.getTerminator());
  if (branch == nullptr || !branch->isConditional()) return std::nullopt;
  return Way{branch, branch->getSuccessor(0) == target ? 0U : 1U};
}

// The back edge of a loop that ends nowhere else, and in which no thread waits for another.
std::optional<Way> findBackEdge(const Loop& loop) {
  const auto waits = [](const BasicBlock* block) {
    return any_of(*block, [](const Instruction& one) {
      const auto* call = dyn_cast<CallInst>(&one);
      return intrinsicOf(&one) >= Intrinsic::Exit || (one.isAtomic() && !isa<AtomicRMWInst>(one)) ||
             (call != nullptr && !call->getCalledFunction()->isDeclaration());
    });
  };
  if (!loop.isInnermost() || loop.getExitingBlock() != loop.getLoopLatch() ||
      any_of(loop.blocks(), waits))
    return std::nullopt;
  return wayTo(loop.getHeader(), *loop.getLoopLatch());
}

// The last fork before the loop.
std::optional<Way> findWayInto(const Loop& loop) {
  BasicBlock* block = loop.getLoopPreheader();
  for (BasicBlock* before = nullptr; onlyComputes(*block); block = before) {
    before = block->getSinglePredecessor();
    if (before == nullptr) break;
    if (before->getSingleSuccessor() == nullptr) return wayTo(block, *before);
  }
  return std::nullopt;
}

// The fork that follows the junction.
BranchInst* findFork(BasicBlock* block) {
  while (onlyComputes(*block)) {
    BasicBlock* next = block->getSingleSuccessor();
    if (next == nullptr) return dyn_cast<BranchInst>(block->getTerminator());
    if (next->getSinglePredecessor() == nullptr) break;
    block = next;
  }
  return nullptr;
}

}  // namespace

Arrival Way::follow() const {
  Arrival end{branch->getParent(), branch->getSuccessor(side)};
  while (end.at->getSinglePredecessor() != nullptr && end.at->getSingleSuccessor() != nullptr &&
         onlyComputes(*end.at)) {
    end = {end.at, end.at->getSingleSuccessor()};
  }
  return end;
}

std::optional<UnrolledLoop> findUnrolledLoop(const Loop& rest, const LoopInfo& loops) {
  const auto rest_again = findBackEdge(rest);
  const auto into_rest = rest_again ? findWayInto(rest) : std::nullopt;
  if (!rest_again || !into_rest) return std::nullopt;
  BasicBlock* junction = rest_again->other().follow().at;
  if (junction != into_rest->other().follow().at || !junction->hasNPredecessors(2))
    return std::nullopt;
  BranchInst* fork = findFork(junction);
  for (unsigned side = 0; fork != nullptr && side < 2; ++side) {
    const Way into_bulk{fork, side};
    const BasicBlock* header = into_bulk.follow().at;
    const Loop* bulk = loops.getLoopFor(header);
    if (!loops.isLoopHeader(header) || bulk->getParentLoop() != rest.getParentLoop()) continue;
    const auto bulk_again = findBackEdge(*bulk);
    if (bulk_again && bulk_again->other().follow().at == into_bulk.other().follow().at)
      return UnrolledLoop{&rest,       bulk,       into_rest->other(), into_bulk.other(),
                          *rest_again, *bulk_again};
  }
  return std::nullopt;
}

bool isCounter(const PHINode& phi, const Loop& loop) {
  const auto steps = analysis::stepsOf(phi, loop);
  return !steps.empty() && all_of(steps, [&](const analysis::Step& step) {
    return !step.subtracted && loop.isLoopInvariant(step.value);
  });
}

std::optional<analysis::Expression> counted(const PHINode& phi, const Loop& loop,
                                            const analysis::Expression& turns,
                                            analysis::Moment& moment) {
  if (!isCounter(phi, loop)) return std::nullopt;
  analysis::Algebra& algebra = moment.algebra();
  analysis::Expression sum = moment.of(analysis::startOf(phi, loop));
  for (const analysis::Step& step : analysis::stepsOf(phi, loop))
    sum = algebra.add(sum, algebra.multiply(moment.of(step.value), turns));
  return sum;
}

}  // namespace heddle::optimise
