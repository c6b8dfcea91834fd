#include "translator/gangs/plan/speculation.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>

#include "translator/gangs/plan/plan.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

// For each block where lanes may meet again, the conditions on which they may have parted.
DenseMap<const BasicBlock*, SmallVector<const Value*, 2>> causesOfJoins(
    const Flow& flow, const ShapeAnalysis& shapes) {
  DenseMap<const BasicBlock*, SmallVector<const Value*, 2>> causes;
  for (const BasicBlock* block : flow.order()) {
    if (!shapes.diverges(block)) continue;
    for (const BasicBlock* join : flow.diverge(block, nullptr).joins) {
      causes[join].push_back(cast<BranchInst>(block->getTerminator())->getCondition());
    }
  }
  return causes;
}

// Follows the addresses that could be regular back to what has to be assumed for them.
class Slicer {
 public:
  Slicer(const Flow& flow, const ShapeAnalysis& general, const ShapeAnalysis& hopeful)
      : flow_(flow), general_(general), hopeful_(hopeful), causes_(causesOfJoins(flow, general)) {}

  void add(const Instruction& access) {
    for (work_ = {{addressOf(access), &access}}; !work_.empty();) {
      const auto [value, user] = work_.pop_back_val();
      const auto* next = dyn_cast<Instruction>(value);
      if (next == nullptr || (general_[next] == hopeful_[next] && !general_[next].varying()))
        continue;
      if (standsForQuotient(*next, *user)) {
        assumed[next] = shapes::stepsOf(hopeful_[next], hopeful_[next].group);
      } else if (seen_.insert(next).second) {
        visit(*next);
      }
    }
  }

  Assumptions assumed;

 private:
  void visit(const Instruction& instruction) {
    if (hopeful_.isAssumed(instruction)) assumed.try_emplace(&instruction);
    for (const Value* operand : instruction.operands()) work_.emplace_back(operand, &instruction);
    const auto* phi = dyn_cast<PHINode>(&instruction);
    if (phi == nullptr) return;
    for (const Value* cause : causes_.lookup(phi->getParent())) work_.emplace_back(cause, phi);
    for (const auto [input, from] : zip(phi->incoming_values(), phi->blocks())) {
      const Instruction* branch = from->getTerminator();
      if (general_[phi].varying() && isa<ConstantInt>(input) && hopeful_.isAssumed(*branch)) {
        assumed.try_emplace(branch);
      }
    }
  }

  // An index that is made of quotients and remainders again is regular far more often than they
  // are. If a loop uses it, it is worth computing in full, to be tested itself.
  bool standsForQuotient(const Instruction& index, const Instruction& user) {
    const Loop* loop = flow_.loops().getLoopFor(user.getParent());
    return loop != nullptr && !loop->contains(&index) && isa<BinaryOperator, CastInst>(index) &&
           !index.isIntDivRem() && trackedBits(index.getType()) > 1 &&
           !hopeful_[&index].varying() && hasQuotient(&index);
  }

  bool hasQuotient(const Value* value) {
    const auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || isa<PHINode>(value) || !general_[value].varying()) return false;
    if (const auto known = has_quotient_.find(value); known != has_quotient_.end())
      return known->second;
    const bool divides = instruction->isIntDivRem() || isa<LShrOperator, AShrOperator>(value);
    const bool answer =
        (divides && hopeful_.isAssumed(*instruction)) ||
        any_of(instruction->operands(), [&](const Value* one) { return hasQuotient(one); });
    return has_quotient_[value] = answer;
  }

  const Flow& flow_;
  const ShapeAnalysis& general_;
  const ShapeAnalysis& hopeful_;
  DenseMap<const BasicBlock*, SmallVector<const Value*, 2>> causes_;
  SmallVector<std::pair<const Value*, const Instruction*>> work_;  // each with its user
  DenseSet<const Instruction*> seen_;
  DenseMap<const Value*, bool> has_quotient_;
};

bool mayRunTwice(const Instruction& instruction) {
  return !instruction.mayHaveSideEffects() || isPrefetch(instruction) || isCheck(&instruction);
}

// Whether the code for its users may read its operands instead, as that for an address or for a
// condition does.
bool isSeenThrough(const Instruction& instruction) {
  return isa<SExtInst, ZExtInst, IntToPtrInst>(instruction) ||
         is_contained({Instruction::Add, Instruction::Shl}, instruction.getOpcode()) ||
         (instruction.getType()->isIntegerTy(1) && !isa<PHINode>(instruction));
}

// The blocks whose code may read the value.
SmallVector<const BasicBlock*> readersOf(const Instruction& value) {
  SmallVector<const BasicBlock*> blocks;
  SmallSetVector<const Instruction*, 8> carriers;
  carriers.insert(&value);
  for (size_t i = 0; i < carriers.size(); ++i) {
    for (const Use& use : carriers[i]->uses()) {
      const auto* user = cast<Instruction>(use.getUser());
      const auto* phi = dyn_cast<PHINode>(user);
      blocks.push_back(phi != nullptr ? phi->getIncomingBlock(use) : user->getParent());
      if (isSeenThrough(*user)) carriers.insert(user);
    }
  }
  return blocks;
}

// Adds the value to the steps at whose start it is live. A phi is live at its own.
void markLive(const Instruction& value, const Flow& flow,
              std::vector<SmallVector<const Value*>>& live) {
  SmallVector<const BasicBlock*> work = readersOf(value);
  if (isa<PHINode>(value)) live[flow.position(value.getParent())].push_back(&value);
  for (BlockSet seen{value.getParent()}; !work.empty();) {
    const BasicBlock* block = work.pop_back_val();
    if (!seen.insert(block).second) continue;
    live[flow.position(block)].push_back(&value);
    append_range(work, predecessors(block));
  }
}

}  // namespace

Assumptions allAssumptions(const Function& region) {
  Assumptions all;
  for (const Instruction& instruction : instructions(region)) all.try_emplace(&instruction);
  return all;
}

LikelyShapes::LikelyShapes(Function& kernel, const Layout& layout)
    : flow(kernel),
      likely(allAssumptions(kernel)),
      shapes(flow, lanesOf(oneVector(layout.lanes), {}, &likely)) {}

Assumptions findUsefulAssumptions(Function& region, const GangOptions& options) {
  const Flow flow(region);
  const ShapeAnalysis general(flow, lanesOf(options));
  SmallVector<const Instruction*> accesses;
  for (const Instruction& access : instructions(region)) {
    const Value* address = addressOf(access);
    if (address != nullptr && general[address].varying()) accesses.push_back(&access);
  }
  if (accesses.empty()) return Assumptions();
  const Assumptions all = allAssumptions(region);
  const ShapeAnalysis hopeful(flow, lanesOf(options, {}, &all));
  erase_if(accesses, [&](const Instruction* one) { return hopeful[addressOf(*one)].varying(); });
  if (accesses.empty()) return Assumptions();
  Slicer slicer(flow, general, hopeful);
  for (const Instruction* access : accesses) slicer.add(*access);
  return std::move(slicer.assumed);
}

BlockSet blocksAfterEffects(const Flow& flow) {
  BlockSet effects;
  for (const BasicBlock* block : flow.order()) {
    if (!all_of(*block, mayRunTwice)) effects.insert(block);
  }
  return blocksAfter(effects);
}

Assumptions chooseAssumptions(Function& region, const GangOptions& options) {
  if (!maySpeculate(options)) return Assumptions();
  Assumptions assumed = findUsefulAssumptions(region, options);
  SmallVector<Instruction*> starts;
  for (BasicBlock& block : region) {
    bool has_effect = false;
    for (Instruction& instruction : block) {
      if (assumed.contains(&instruction) && std::exchange(has_effect, false)) {
        starts.push_back(&instruction);
      }
      has_effect |= !mayRunTwice(instruction);
    }
  }
  for (Instruction* start : reverse(starts)) start->getParent()->splitBasicBlock(start, "assume");
  return assumed;
}

std::vector<Crossing> planCrossings(const Flow& flow, const GangPlan& general,
                                    const GangPlan& speculative) {
  const ShapeAnalysis& likely = speculative.analyses.shapes;
  std::vector<SmallVector<const Value*>> live(general.steps.size());
  BlockSet assuming;
  for (const BasicBlock* block : flow.order()) {
    for (const Instruction& value : *block) {
      if (likely.isAssumed(value)) assuming.insert(block);
      if (value.getType()->isVoidTy() || value.getType()->isStructTy()) continue;
      if (general.analyses.shapes[&value] != likely[&value]) markLive(value, flow, live);
    }
  }
  const BlockSet before_assuming = blocksReaching(assuming);
  std::vector<Crossing> crossings;
  bool may_cut = general.options.cuts;
  const BlockSet too_late = may_cut ? blocksAfterEffects(flow) : BlockSet();
  for (const auto [index, step] : enumerate(general.steps)) {
    SetVector<const Value*> converted(from_range, live[index]);
    for (const unsigned later : step.pending.set_bits()) converted.insert_range(live[later]);
    // Lanes may have had their effects in any earlier step, and wait.
    may_cut &= !too_late.contains(step.block);
    crossings.push_back(
        {.converted = to_vector(converted),
         .enters = live[index].empty() && assuming.contains(step.block) &&
                   step.possible == speculative.steps[index].possible,
         .leaves = converted.empty() && index != 0 && !before_assuming.contains(step.block),
         .cuts = may_cut});
    may_cut &= all_of(*step.block, mayRunTwice);
  }
  return crossings;
}

}  // namespace heddle::gangs
