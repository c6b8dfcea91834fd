#include "translator/analysis/staging.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/PostDominators.h>

#include <map>

#include "translator/analysis/expressions.h"
#include "translator/ir/access.h"
#include "translator/ir/intrinsics.h"

namespace heddle::analysis {
namespace {

using namespace llvm;

// These bound the time that a trace takes.
constexpr size_t kLongestStretch = 4000;  // instructions
constexpr size_t kMostSteps = 1 << 16;    // blocks that threads pass
constexpr size_t kMostVisits = 1 << 13;

bool isSharedStore(const Instruction& one) {
  const auto access = ir::accessOf(&one);
  return access && access->space == ir::Space::Shared && access->effect == ir::Effect::Write;
}

bool suitsStaging(const Instruction& one) {
  if (const auto access = ir::accessOf(&one)) {
    return isSharedStore(one) || access->space == ir::Space::Local ||
           (access->space == ir::Space::Global && access->effect <= ir::Effect::ReadFixed);
  }
  return !one.isAtomic() && (!isa<CallInst>(one) || isPure(one));
}

// Calls `visit` for what may run between the last barrier and this one, until it returns false.
bool allSinceLastBarrier(Instruction& barrier, function_ref<bool(Instruction&)> visit) {
  size_t count = 0;
  BlockSet seen;
  for (SmallVector<Instruction*> work{&barrier}; !work.empty();) {
    Instruction* one = work.pop_back_val();
    BasicBlock* block = one->getParent();
    while ((one = one->getPrevNode()) != nullptr && !isWholeBlockBarrier(*one)) {
      if (++count > kLongestStretch || !visit(*one)) return false;
    }
    if (one != nullptr) continue;
    for (BasicBlock* before : predecessors(block)) {
      if (seen.insert(before).second) work.push_back(before->getTerminator());
    }
  }
  return true;
}

class Tracer {
 public:
  Tracer(Instruction& barrier, ArrayRef<Instruction*> stores, const Flow& flow)
      : barrier_(barrier),
        end_(barrier.getParent()),
        stores_(stores),
        flow_(flow),
        later_(*end_->getParent()) {}

  std::optional<Staging> run(const Dim3& block) {
    if (!findStretch()) return std::nullopt;
    for (const uint32_t thread : seq(block[0] * block[1] * block[2])) {
      const Dim3 id{thread % block[0], thread / block[0] % block[1], thread / block[0] / block[1]};
      if (!follow(Visit(id, thread))) return std::nullopt;
    }
    for (auto& [place, turns] : visits_) {
      if (!addCopies(*place.first, place.second, turns)) return std::nullopt;
    }
    copy_if(stores_, std::back_inserter(result_.unreached),
            [&](Instruction* store) { return !traced_.contains(store); });
    return std::move(result_);
  }

 private:
  // A block, and where threads go on if they do not know its branch.
  using Place = std::pair<BasicBlock*, BasicBlock*>;
  using Turns = std::vector<std::vector<Visit*>>;

  [[nodiscard]] Loop* loopOf(const BasicBlock* block) const {
    return flow_.loops().getLoopFor(block);
  }

  // It starts where threads come once for each time that they reach the barrier.
  bool findStretch() {
    start_ = end_;
    for (Instruction* store : stores_)
      start_ = flow_.dominators().findNearestCommonDominator(start_, store->getParent());
    while (start_ != nullptr && loopOf(start_) != loopOf(end_)) start_ = flow_.anchor(start_);
    if (start_ == nullptr || !later_.dominates(end_, start_)) return false;
    BlockSet blocks = start_ != end_ ? blocksAfter({start_}, {end_}) : BlockSet();
    if (blocks.contains(start_)) return false;
    for (const BasicBlock* block : blocks) {
      if (any_of(*block, isWholeBlockBarrier)) return false;
      result_.instructions.insert_range(make_pointer_range(*block));
    }
    const auto add_up_to = [&](const Instruction* last, bool is_first) {
      for (const Instruction* one = last->getPrevNode(); one != nullptr; one = one->getPrevNode()) {
        if (isWholeBlockBarrier(*one)) return is_first;
        if (!is_first || !isa<PHINode>(one)) result_.instructions.insert(one);
      }
      return true;
    };
    return add_up_to(&barrier_, start_ == end_) &&
           (start_ == end_ || add_up_to(start_->getTerminator(), true)) &&
           all_of(stores_,
                  [&](Instruction* store) { return result_.instructions.contains(store); });
  }

  [[nodiscard]] BasicBlock* joinOf(BasicBlock* block) const {
    BasicBlock* join = later_.getNode(block)->getIDom()->getBlock();
    const bool stays = join != nullptr && loopOf(join) == loopOf(block) &&
                       flow_.dominators().dominates(block, join);
    return stays && !flow_.loops().isLoopHeader(join) ? join : nullptr;
  }

  const SmallVector<Instruction*>& storesAt(const Place& place) {
    const auto [known, is_new] = stores_at_.try_emplace(place);
    if (!is_new) return known->second;
    BlockSet blocks =
        place.second != nullptr ? blocksAfter({place.first}, {place.second}) : BlockSet();
    blocks.insert(place.first);
    copy_if(stores_, std::back_inserter(known->second),
            [&](Instruction* store) { return blocks.contains(store->getParent()); });
    sort(known->second, [&](Instruction* a, Instruction* b) { return flow_.isBefore(*a, *b); });
    return known->second;
  }

  bool follow(Visit visit) {
    SmallDenseMap<Place, size_t> turns;
    for (BasicBlock* block = start_;
         ++steps_ <= kMostSteps && result_.visits.size() <= kMostVisits;) {
      BasicBlock* next = nullptr;
      BasicBlock* join = nullptr;
      if (block != end_) {
        const auto* branch = dyn_cast<BranchInst>(block->getTerminator());
        if (branch == nullptr) return false;
        const ConstantInt* taken = branch->isConditional()
                                       ? visit.of(branch->getCondition())
                                       : ConstantInt::getTrue(block->getContext());
        next =
            taken != nullptr ? branch->getSuccessor(taken->isOne() ? 0 : 1) : join = joinOf(block);
        if (next == nullptr) return false;
      }
      if (const Place place{block, join}; !storesAt(place).empty()) {
        Turns& all = visits_[place];
        const size_t turn = turns[place]++;
        all.resize(std::max(all.size(), turn + 1));
        all[turn].push_back(&result_.visits.emplace_back(visit));
      }
      if (block == end_) return true;
      if (flow_.loops().isLoopHeader(next)) result_.loops.insert(loopOf(next));
      visit = visit.enter(*next, join == nullptr ? block : nullptr, flow_.dominators());
      block = next;
    }
    return false;
  }

  bool addCopies(BasicBlock& block, BasicBlock* join, const Turns& turns) {
    std::vector<Visit*> visits;
    for (const auto& turn : turns) append_range(visits, turn);
    const size_t first = result_.copies.size();
    for (Instruction* store : storesAt({&block, join})) {
      const auto writes_same = [&](const Copy& copy) {
        Instruction& other = *copy.announcements[0];
        return ir::accessOf(&other)->bytes == ir::accessOf(store)->bytes &&
               all_of(visits, [&](Visit* visit) {
                 return visit->of(ir::addressOf(other)) == visit->of(ir::addressOf(*store));
               });
      };
      // A store that is traced in two ways would belong to two copies.
      if (loopOf(store->getParent()) != loopOf(&block) || !traced_.insert(store).second)
        return false;
      const auto twin = find_if(drop_begin(result_.copies, first), writes_same);
      if (twin != result_.copies.end()) {
        twin->announcements.push_back(store);
      } else if (all_of(visits, [&](Visit* visit) { return claim(*store, *visit); })) {
        result_.copies.push_back({&block, {store}, visits});
      } else {
        return false;
      }
    }
    return true;
  }

  // False unless the cell is known, valid and new.
  bool claim(Instruction& store, Visit& visit) {
    const ir::Access access = *ir::accessOf(&store);
    const ConstantInt* address = visit.of(ir::addressOf(store));
    if (address == nullptr || address->uge(kSharedWindow - access.bytes)) return false;
    const auto from = static_cast<unsigned>(address->getZExtValue());
    if (from % access.alignment != 0 || written_.find_first_in(from, from + access.bytes) >= 0)
      return false;
    written_.set(from, from + access.bytes);
    return true;
  }

  Instruction& barrier_;
  BasicBlock* start_ = nullptr;
  BasicBlock* end_;
  ArrayRef<Instruction*> stores_;
  const Flow& flow_;
  PostDominatorTree later_;
  std::map<Place, SmallVector<Instruction*>> stores_at_;
  MapVector<Place, Turns> visits_;
  SmallPtrSet<const Instruction*, 8> traced_;
  BitVector written_{kSharedWindow};
  size_t steps_ = 0;
  Staging result_;
};

}  // namespace

ConstantInt* Visit::of(Value* value) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr) return dyn_cast<ConstantInt>(value);
  if (const auto* phi = dyn_cast<PHINode>(value)) {
    if (const auto known = phis_.find(phi); known != phis_.end()) return known->second;
    return phi->getNumIncomingValues() == 1 ? of(phi->getIncomingValue(0)) : nullptr;
  }
  if (const auto known = values_.find(value); known != values_.end()) return known->second;
  ConstantInt* result = compute(*instruction);
  return values_[value] = result;
}

ConstantInt* Visit::compute(Instruction& instruction) {
  auto* type = dyn_cast<IntegerType>(instruction.getType());
  const auto intrinsic = intrinsicOf(&instruction);
  if (intrinsic == Intrinsic::ThreadId)
    return ConstantInt::get(type, id_[constantOperand(instruction, 0)]);
  if (intrinsic == Intrinsic::LinearThreadId) return ConstantInt::get(type, thread_);
  if (intrinsic == Intrinsic::SharedVariable) return of(instruction.getOperand(0));
  return foldOperands(instruction, [&](Value* operand) { return of(operand); });
}

Visit Visit::enter(BasicBlock& to, const BasicBlock* from, const DominatorTree& dominators) {
  Visit next(id_, thread_);
  for (const auto& [phi, value] : phis_) {
    if (dominators.dominates(phi->getParent(), &to)) next.phis_[phi] = value;
  }
  for (PHINode& phi : to.phis())
    next.phis_[&phi] = from != nullptr ? of(phi.getIncomingValueForBlock(from)) : nullptr;
  return next;
}

SmallVector<Instruction*> findStagedStores(Instruction& barrier) {
  SmallVector<Instruction*> stores;
  const bool is_staging = allSinceLastBarrier(barrier, [&](Instruction& one) {
    if (isSharedStore(one)) stores.push_back(&one);
    return suitsStaging(one);
  });
  return is_staging ? stores : SmallVector<Instruction*>();
}

std::optional<Staging> traceStaging(Instruction& barrier, ArrayRef<Instruction*> stores,
                                    const Flow& flow, const Dim3& block) {
  return Tracer(barrier, stores, flow).run(block);
}

}  // namespace heddle::analysis
