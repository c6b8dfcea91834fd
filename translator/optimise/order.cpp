#include "translator/optimise/order.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <deque>

#include "translator/analysis/blocks.h"
#include "translator/analysis/counters.h"
#include "translator/analysis/hazards.h"
#include "translator/analysis/shape_analysis.h"
#include "translator/instrument/observe.h"
#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"
#include "translator/ir/routines.h"
#include "translator/optimise/passes.h"
#include "translator/optimise/tallies.h"
#include "translator/optimise/unchanged.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace analysis;
using Between = Hazard::Between;
using ir::Scope;

// The widest Order that each function may reach, also through its calls.
using Reached = DenseMap<const Function*, Scope>;

bool waitsForThreads(const Instruction& instruction) {
  return intrinsicOf(&instruction) >= Intrinsic::Barrier || deviceCallee(instruction) != nullptr ||
         lower::isObservation(&instruction);
}

// A loaded value that decides whether a barrier is reached must be the same in all threads.
void settleLoadsThatGuardBarriers(const Flow& flow) {
  BlockSet barriers;
  for (const BasicBlock* block : flow.order()) {
    if (any_of(*block, isWholeBlockBarrier)) barriers.insert(block);
  }
  if (barriers.empty()) return;
  const BlockSet within = blocksReaching(barriers);
  const ShapeAnalysis shapes(flow, blockLanes(&within));
  SmallVector<Value*> work;
  for (BasicBlock* block : flow.order()) {
    if (block->getTerminator()->getNumSuccessors() > 1 && !shapes.diverges(block) &&
        any_of(flow.diverge(block, &within).influenced,
               [&](const BasicBlock* each) { return barriers.contains(each); })) {
      work.push_back(block->getTerminator());
    }
  }
  SmallPtrSet<const Value*, 32> seen;
  while (!work.empty()) {
    auto* next = dyn_cast<Instruction>(work.pop_back_val());
    if (next == nullptr || !seen.insert(next).second) continue;
    if (auto* load = dyn_cast<LoadInst>(next)) ir::markSettled(*load);
    append_range(work, next->operand_values());
  }
}

// The checker holds a lock from its call before an access until the access has ended, so a thread
// must stop before that call.
Instruction* startOfAccess(Instruction* access) {
  Instruction* earlier = access;
  do {
    BasicBlock* before = earlier->getParent()->getSinglePredecessor();
    const bool steps_back = earlier->getParent() == access->getParent() && before != nullptr;
    earlier = earlier->getPrevNode() != nullptr ? earlier->getPrevNode()
              : steps_back                      ? before->getTerminator()
                                                : nullptr;
  } while (
      earlier != nullptr &&
      (!earlier->mayHaveSideEffects() ||
       PatternMatch::match(earlier, PatternMatch::m_Intrinsic<llvm::Intrinsic::sideeffect>())));
  return earlier != nullptr && routineOf(earlier) == Routine::CheckAccess ? earlier : access;
}

class Placer {
 public:
  Placer(Function& function, const ModuleEffects& effects, const Dim3& block)
      : flow_(function), hazards_(findHazards(flow_, effects, block)) {}

  // Threads that wait for each other behind a counter can add to it together. This comes first.
  void meetAtCounters(const Dim3& block) {
    for (Instruction* counter : findBusyCounters(flow_, block)) {
      BasicBlock* join = joinBehind(*counter);
      const bool waits_there = join != nullptr && !flow_.loops().isLoopHeader(join);
      mark(waits_there ? &*join->getFirstNonPHIIt() : counter->getNextNode(), Scope::Block);
    }
  }

  // Gives each hazard its Order, and returns the widest.
  std::optional<Scope> cover(bool aliased) {
    // activemask shows which lanes are in step, as a hazard does.
    for (Instruction& instruction : instructions(*flow_.order().front()->getParent())) {
      if (intrinsicOf(&instruction) == Intrinsic::WarpActive) mark(&instruction, Scope::Warp);
    }
    if (hazards_.empty()) return widest_;
    // A wider Order serves narrower hazards, and a later one serves more of those that follow.
    std::ranges::sort(hazards_, [&](const Hazard& a, const Hazard& b) {
      if (a.between != b.between) return a.between > b.between;
      if ((a.carrier == nullptr) != (b.carrier == nullptr)) return a.carrier == nullptr;
      return flow_.isBefore(*a.later, *b.later);
    });
    if (hazards_.front().between >= Between::WarpsInGlobal) settleLoadsThatGuardBarriers(flow_);
    for (const Hazard& hazard : hazards_) {
      const Scope scope = hazard.between >= Between::WarpsInGlobal      ? Scope::Block
                          : hazard.between == Between::Lanes || aliased ? Scope::Warp
                                                                        : Scope::WarpIfAliased;
      cover(hazard, scope);
    }
    return widest_;
  }

  // Adds an Order wherever threads meet again after some of them may have stopped at one.
  void rejoin(const Reached& reached) {
    for (BasicBlock* block : flow_.order()) {
      for (const Instruction& instruction : *block) {
        const auto callee = reached.find(deviceCallee(instruction));
        if (callee != reached.end()) widen(stops_[block], callee->second);
      }
    }
    for (bool changed = !stops_.empty(); changed;) {
      changed = false;
      for (const BasicBlock* branch : reverse(flow_.order())) {
        if (!shapes().diverges(branch)) continue;
        const Divergence paths = flow_.diverge(branch, &within_);
        std::optional<Scope> scope;
        for (const BasicBlock* block : paths.influenced) {
          if (const auto stop = stops_.lookup(block)) widen(scope, *stop);
        }
        for (const BasicBlock* join : paths.joins) changed |= scope && rejoinAt(*join, *scope);
      }
    }
  }

  void insertOrders() {
    for (const auto& [block, marks] : marks_) {
      for (const auto& [before, scope] : marks) {
        IRBuilder<> builder(startOfAccess(before));
        ir::order(builder, scope);
      }
    }
    // LLVM would sink a load into the block that uses it, where other threads' stores come first.
    for (BasicBlock* block : flow_.order()) {
      const auto reads = [](const Instruction& instruction) {
        const auto access = ir::accessOf(&instruction);
        return access && access->effect <= ir::Effect::ReadFixed;
      };
      if (hazards_.empty() || none_of(*block, reads)) continue;
      IRBuilder<>(block->getTerminator()).CreateIntrinsic(llvm::Intrinsic::sideeffect, {});
    }
  }

 private:
  // The part of a block from behind `after` up to `last`. Null stands for the block's start.
  struct Stretch {
    const Instruction* after;
    Instruction* last;
  };

  static void widen(std::optional<Scope>& scope, Scope other) {
    scope = std::max(scope.value_or(other), other);
  }

  // Of the threads that have something left to wait for.
  const ShapeAnalysis& shapes() {
    if (shapes_) return *shapes_;
    BlockSet targets;
    for (const auto& [block, scope] : stops_) {
      if (scope == Scope::Block) targets.insert(block);
    }
    for (const Hazard& hazard : hazards_) targets.insert(hazard.later->getParent());
    for (const BasicBlock* block : flow_.order()) {
      if (any_of(*block, waitsForThreads)) targets.insert(block);
    }
    within_ = blocksReaching(targets);
    return shapes_.emplace(flow_, settledBlockLanes(&within_));
  }

  // Adds what every thread passes on its way to `last`, from behind `after` or else from the header
  // of `loop`, latest first.
  void addStretches(Instruction* last, const Instruction* after, const Loop* loop,
                    SmallVectorImpl<Stretch>& stretches) const {
    const BasicBlock* first = after != nullptr ? after->getParent() : loop->getHeader();
    for (BasicBlock* block = last->getParent(); flow_.position(block) >= flow_.position(first);) {
      stretches.push_back({block == first ? after : nullptr, last});
      if (block == first) break;
      block = flow_.dominators().getNode(block)->getIDom()->getBlock();
      last = block->getTerminator();
    }
  }

  [[nodiscard]] bool hasOrder(const Stretch& stretch, Scope scope) const {
    const auto* marks = marks_.find(stretch.last->getParent());
    return marks != marks_.end() && any_of(reverse(marks->second), [&](const auto& mark) {
             return mark.second >= scope && !stretch.last->comesBefore(mark.first) &&
                    (stretch.after == nullptr || stretch.after->comesBefore(mark.first));
           });
  }

  // Whether an Order in this block costs no more than one more barrier among the kernel's own.
  bool isCheap(const BasicBlock* block) {
    const Loop* loop = flow_.loops().getLoopFor(block);
    return !shapes().isInfluenced(block) &&
           (loop == nullptr || any_of(loop->blocks(), [](const BasicBlock* each) {
              return any_of(*each, isWholeBlockBarrier);
            }));
  }

  void cover(const Hazard& hazard, Scope scope) {
    SmallVector<Stretch> stretches;
    if (hazard.carrier == nullptr) {
      addStretches(hazard.later, hazard.earlier, nullptr, stretches);
    } else {
      addStretches(hazard.later, nullptr, hazard.carrier, stretches);
      addStretches(hazard.carrier->getLoopLatch()->getTerminator(), hazard.earlier, nullptr,
                   stretches);
    }
    if (any_of(stretches, [&](const Stretch& each) { return hasOrder(each, scope); })) return;
    Instruction* best =
        std::ranges::min(stretches, {}, [&](const Stretch& each) {
          const BasicBlock* block = each.last->getParent();
          return std::pair(flow_.loops().getLoopDepth(block), shapes().isInfluenced(block));
        }).last;
    // A GPU's warps drift too far apart on global memory for programs to count on more.
    if (hazard.between != Between::WarpsInGlobal || isCheap(best->getParent())) mark(best, scope);
  }

  bool rejoinAt(const BasicBlock& join, Scope scope) {
    auto* first = const_cast<Instruction*>(&*find_if(join, [](const Instruction& instruction) {
      return instruction.mayReadOrWriteMemory() || instruction.isTerminator();
    }));
    if (isWholeBlockBarrier(*first) || hasOrder({nullptr, first}, scope)) return false;
    mark(first, scope);
    return true;
  }

  void mark(Instruction* before, Scope scope) {
    Scope& known = marks_[before->getParent()][before];
    known = std::max(known, scope);
    widen(stops_[before->getParent()], scope);
    widen(widest_, scope);
  }

  const Flow flow_;
  std::vector<Hazard> hazards_;
  BlockSet within_;
  std::optional<ShapeAnalysis> shapes_;
  // The instructions that get an Order before them, by block.
  MapVector<const BasicBlock*, MapVector<Instruction*, Scope>> marks_;
  DenseMap<const BasicBlock*, std::optional<Scope>> stops_;
  std::optional<Scope> widest_;
};

void addCallers(const Module& module, Reached& reached) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const Function& callee : module) {
      if (!reached.contains(&callee)) continue;
      for (const User* call : callee.users()) {
        const Scope scope = reached.at(&callee);
        const auto [known, fresh] = reached.try_emplace(cast<CallInst>(call)->getFunction(), scope);
        changed |= fresh || known->second < scope;
        known->second = std::max(known->second, scope);
      }
    }
  }
}

// False if there are too many.
bool guardArguments(const Module& module, const ModuleEffects& effects, KernelTraits& traits) {
  for (const Function& function : module) {
    for (const Instruction& instruction : instructions(function)) {
      const Effects* access = effects.of(instruction);
      if (access == nullptr || access->access.effect == ir::Effect::ReadFixed) continue;
      for (const Object& object : access->objects) {
        if (object.kind != Object::Kind::Argument) continue;
        PointerGuard* guard = traits.guardAt(object.offset);
        if (guard == nullptr) return false;
        guard->accessed = true;
        guard->written |= access->writes();
      }
    }
  }
  return true;
}

}  // namespace

void orderAccesses(Module& module, const ModuleEffects& effects,
                   const Specialisation& specialisation, KernelTraits& traits) {
  const bool aliased = specialisation.aliased || !guardArguments(module, effects, traits);
  const bool gathers_sums =
      traits.tier == Tier::Vector && specialisation.tool == Tool::None && !specialisation.quick;
  Function& kernel = *module.getFunction(ir::kKernelName);
  const bool knows_writes = !aliased && writesOnlyArguments(kernel, effects);
  if (!knows_writes || mayAcquire(kernel)) forgetPointees(traits);
  if (knows_writes) markUnchangedLoads(kernel, effects, traits.guards);
  if (!aliased) {
    traits.free_dimensions = findFreeDimensions(kernel, effects);
    if (gathers_sums) markTallies(kernel, effects, traits.guards);
  }
  std::deque<Placer> placers;
  Reached reached;
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    Placer& placer = placers.emplace_back(function, effects, specialisation.block);
    if (gathers_sums && &function == &kernel) {
      placer.meetAtCounters(specialisation.block);
    }
    if (const auto scope = placer.cover(aliased)) reached[&function] = *scope;
  }
  addCallers(module, reached);
  for (Placer& placer : placers) placer.rejoin(reached);
  for (Placer& placer : placers) placer.insertOrders();
  const Function* order = declareIntrinsic(module, Intrinsic::Order);
  const auto needs_guard = [](const User* call) {
    return ir::scopeOf(call) == Scope::WarpIfAliased;
  };
  traits.guards.apart = any_of(order->users(), needs_guard);
}

void orderEveryAccess(const Module& ordered, Module& module) {
  std::optional<Scope> widest;
  for (const Function& function : ordered) {
    for (const Instruction& instruction : instructions(function)) {
      widest = std::max(widest, ir::scopeOf(&instruction));
    }
  }
  if (widest < Scope::Warp) return;
  for (Function& function : module) {
    for (Instruction& instruction : instructions(function)) {
      const auto access = ir::accessOf(&instruction);
      const bool may_be_shared = access && !access->joined && access->space != ir::Space::Local;
      if (may_be_shared || deviceCallee(instruction) != nullptr) {
        IRBuilder<> builder(&instruction);
        ir::order(builder, *widest);
      }
    }
  }
}

}  // namespace heddle::optimise
