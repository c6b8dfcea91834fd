#include "translator/gangs/regions/saved_values.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>

#include "translator/analysis/shape_analysis.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

// Recomputing pays less for its own sake than because it keeps a value's shape.
constexpr unsigned kMaxRecomputeCost = 96;

struct Recipe {
  unsigned cost = 1;
  const Instruction* varying_input = nullptr;  // at most one, so it never adds to what is saved
};

class Planner {
 public:
  explicit Planner(const Points& points) : points_(points), live_(points.all.size()) {
    for (const auto [index, point] : enumerate(points.all)) point_at_[point.resume] = index;
  }

  std::vector<LiveValues> plan(const Layout& layout, FrameAllocator& frame) {
    Function* kernel = points_.all.front().resume->getParent();
    for (BasicBlock* block : ReversePostOrderTraversal<Function*>(kernel)) {
      for (Instruction& instruction : *block) {
        findRecipe(instruction);
        findLiveness(instruction);
      }
    }
    std::vector<LiveValues> result(live_.size());
    for (size_t point = 0; point < live_.size(); ++point) {
      DenseSet<const Instruction*> seen;
      for (Instruction* value : live_[point]) restore(*value, point, result[point], seen);
    }
    place(result, layout, frame);
    return result;
  }

 private:
  // A set of values that are never saved at the same point, and so can share a place.
  struct Group {
    BitVector points;
    uint64_t bytes;
    bool uniform;
    unsigned parent;
    uint64_t place = 0;
  };

  void findRecipe(const Instruction& instruction) {
    if (!isRepeatable(instruction)) return;
    Recipe recipe;
    for (const Value* operand : instruction.operands()) {
      const auto* input = dyn_cast<Instruction>(operand);
      if (input == nullptr) continue;
      const Instruction* varying = points_.uniform.contains(input) ? nullptr : input;
      if (const auto known = recipes_.find(input); known != recipes_.end()) {
        recipe.cost += points_.uniform.contains(input) ? 1 : known->second.cost;
        varying = known->second.varying_input;
      }
      if (varying == nullptr) continue;
      if (recipe.varying_input != nullptr || !isAddressArithmetic(instruction)) return;
      recipe.varying_input = varying;
    }
    const bool uniform = points_.uniform.contains(&instruction);
    if (uniform) recipe.cost = uniformCost(instruction);
    if (recipe.cost <= (recipe.varying_input != nullptr ? 12 : kMaxRecomputeCost)) {
      recipes_[&instruction] = recipe;
    }
  }

  unsigned uniformCost(const Instruction& instruction) const {
    unsigned cost = instruction.isIntDivRem() ? kMaxRecomputeCost : 1;
    for (const Value* operand : instruction.operands()) {
      const auto known = recipes_.find(dyn_cast<Instruction>(operand));
      if (known != recipes_.end()) cost += known->second.cost;
    }
    return cost;
  }

  static bool isAddressArithmetic(const Instruction& instruction) {
    switch (instruction.getOpcode()) {
      case Instruction::Add:
      case Instruction::Shl:
      case Instruction::SExt:
      case Instruction::ZExt:
      case Instruction::IntToPtr: return true;
      default: return false;
    }
  }

  void findLiveness(Instruction& value) {
    SmallVector<const BasicBlock*> work;
    for (const Use& use : value.uses()) {
      const auto* phi = dyn_cast<PHINode>(use.getUser());
      work.push_back(phi != nullptr ? phi->getIncomingBlock(use)
                                    : cast<Instruction>(use.getUser())->getParent());
    }
    BlockSet seen{value.getParent()};
    while (!work.empty()) {
      const BasicBlock* block = work.pop_back_val();
      if (!seen.insert(block).second) continue;
      if (const auto point = point_at_.find(block); point != point_at_.end()) {
        live_[point->second].push_back(&value);
      }
      append_range(work, predecessors(block));
    }
  }

  // Other threads may stop at other points while some wait at an Order, so what those have in
  // common needs a place of its own.
  [[nodiscard]] bool isKeptApart(const Saved& saved, size_t point) const {
    return saved.uniform && !points_.all[point].alone;
  }
  [[nodiscard]] std::pair<const Value*, unsigned> keyOf(const Saved& saved, size_t point) const {
    return {saved.value, isKeptApart(saved, point) ? 2 + point : saved.uniform};
  }

  void restore(Instruction& value, size_t point, LiveValues& result,
               DenseSet<const Instruction*>& seen) {
    if (!seen.insert(&value).second) return;
    if (!recipes_.contains(&value)) {
      const Saved& saved = result.saved.emplace_back(
          Saved{&value, 0, points_.isUniformAt(points_.all[point], &value)});
      const auto [entry, fresh] = group_of_.try_emplace(keyOf(saved, point), groups_.size());
      if (fresh) {
        groups_.push_back({BitVector(live_.size(), isKeptApart(saved, point)),
                           savedBytes(value.getType()), saved.uniform, entry->second});
      }
      groups_[entry->second].points.set(point);
      return;
    }
    for (Value* operand : value.operands()) {
      if (auto* input = dyn_cast<Instruction>(operand)) restore(*input, point, result, seen);
    }
    result.recomputed.push_back(&value);
  }

  Group& root(unsigned group) {
    while (groups_[group].parent != group) group = groups_[group].parent;
    return groups_[group];
  }

  static bool merge(Group& into, Group& from) {
    if (&into == &from || into.uniform != from.uniform || into.bytes != from.bytes ||
        into.points.anyCommon(from.points)) {
      return false;
    }
    into.points |= from.points;
    from.parent = into.parent;
    return true;
  }

  // Looks through phis that are never saved themselves, such as those behind a loop.
  void mergeWithInputs(unsigned group, const Value* value, unsigned depth) {
    const auto* phi = dyn_cast<PHINode>(value);
    if (phi == nullptr || depth == 0) return;
    for (const Value* input : phi->incoming_values()) {
      const auto* other = group_of_.find({input, groups_[group].uniform});
      if (other != group_of_.end()) {
        merge(root(group), root(other->second));
      } else {
        mergeWithInputs(group, input, depth - 1);
      }
    }
  }

  void place(std::vector<LiveValues>& result, const Layout& layout, FrameAllocator& frame) {
    for (const auto& [key, group] : group_of_) mergeWithInputs(group, key.first, 3);
    SmallVector<Group*> placed;
    for (auto [index, group] : enumerate(groups_)) {
      if (group.parent != index) continue;
      Group* next = &group;
      if (any_of(placed, [&](Group* earlier) { return merge(*earlier, *next); })) continue;
      group.place = group.uniform ? frame.allocate(group.bytes, 16)
                                  : frame.allocate(group.bytes * layout.arrayLength() + 64);
      placed.push_back(&group);
    }
    for (const auto [point, values] : enumerate(result)) {
      for (Saved& saved : values.saved)
        saved.place = root(group_of_.lookup(keyOf(saved, point))).place;
    }
  }

  const Points& points_;
  DenseMap<const BasicBlock*, size_t> point_at_;
  DenseMap<const Instruction*, Recipe> recipes_;
  std::vector<std::vector<Instruction*>> live_;
  MapVector<std::pair<const Value*, unsigned>, unsigned> group_of_;
  std::vector<Group> groups_;
};

}  // namespace

uint64_t savedBytes(const Type* type) {
  const uint64_t bits = type->isPointerTy() ? trackedBits(type) : type->getPrimitiveSizeInBits();
  return std::max<uint64_t>(4, PowerOf2Ceil(bits) / 8);
}

bool isRepeatable(const Instruction& instruction) {
  if (instruction.getType()->isVoidTy() || instruction.getType()->isStructTy()) return false;
  if (isa<LoadInst>(instruction)) return instruction.hasMetadata(LLVMContext::MD_invariant_load);
  if (const auto* call = dyn_cast<CallInst>(&instruction)) {
    return call->doesNotAccessMemory() && call->hasFnAttr(Attribute::Speculatable);
  }
  return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, FreezeInst>(instruction);
}

std::vector<LiveValues> planSavedValues(const Points& points, const Layout& layout,
                                        FrameAllocator& frame) {
  if (points.all.size() == 1) return {{}};
  return Planner(points).plan(layout, frame);
}

}  // namespace heddle::gangs
