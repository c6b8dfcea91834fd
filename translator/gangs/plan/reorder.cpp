#include "translator/gangs/plan/reorder.h"

#include <llvm/ADT/SetVector.h>

#include "translator/gangs/plan/records.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;
using Order = SmallVector<Instruction*, 0>;

constexpr size_t kShortestBlock = 96;
// So many loads may wait for their first use. The limit keeps the pass linear.
constexpr size_t kMostWaitingLoads = 512;

// Two places of one thread's own.
bool areApartInFrame(const Instruction& load, const Instruction& other) {
  if (!isa<StoreInst>(other) || getLoadStoreAddressSpace(&load) != kFrameSpace) return false;
  const auto [base, offset] = splitDisplacement(getLoadStorePointerOperand(&load));
  const auto [other_base, other_offset] = splitDisplacement(getLoadStorePointerOperand(&other));
  return base == other_base && std::abs(offset - other_offset) >= kLongestRecord;
}

// Keeps the effects in their order, and computes everything else just before its first use.
class LateOrder {
 public:
  explicit LateOrder(ArrayRef<Instruction*> original) : waiting_(from_range, original) {
    for (Instruction* instruction : original) {
      const auto* load = dyn_cast<LoadInst>(instruction);
      if (load != nullptr && load->isSimple() && loads_.size() < kMostWaitingLoads) {
        loads_.push_back(instruction);
      } else if (instruction->mayReadOrWriteMemory() || instruction->mayHaveSideEffects()) {
        place(instruction);
      } else if (isa<ExtractValueInst>(instruction) ||
                 instruction->isUsedOutsideOfBlock(instruction->getParent())) {
        placeWithOperands(instruction);
      }
    }
    for (Instruction* instruction : original) placeWithOperands(instruction);
  }

  [[nodiscard]] const Order& order() const { return order_; }

 private:
  void place(Instruction* effect) {
    for (Value* operand : effect->operands()) placeWithOperands(operand);
    erase_if(loads_, [&](Instruction* load) {
      if (!isCheck(effect) && mustStayInOrder(*load, *effect) && !areApartInFrame(*load, *effect)) {
        placeWithOperands(load);
      }
      return !waiting_.contains(load);
    });
    placeWithOperands(effect);
  }

  // Depth first, without recursion: a chain of sums can be very long.
  void placeWithOperands(Value* root) {
    SmallVector<std::pair<Instruction*, unsigned>> path;
    const auto enter = [&](Value* value) {
      auto* instruction = dyn_cast<Instruction>(value);
      if (waiting_.erase(instruction))
        path.emplace_back(instruction, instruction->getNumOperands());
    };
    for (enter(root); !path.empty();) {
      auto& [instruction, left] = path.back();
      if (left == 0) {
        order_.push_back(path.pop_back_val().first);
      } else {
        enter(instruction->getOperand(--left));  // an addend, the longest chain, comes last
      }
    }
  }

  SmallPtrSet<Instruction*, 32> waiting_;
  SmallVector<Instruction*> loads_;
  Order order_;
};

// The moves to and from the stack, if the vector that was used longest ago gives up its register.
size_t spillCost(ArrayRef<Instruction*> order, const ShapeAnalysis& shapes, unsigned registers) {
  constexpr size_t kStoreCost = 2;
  DenseMap<const Value*, const Instruction*> last_user;
  for (const Instruction* user : order) {
    for (const Value* operand : user->operands()) last_user[operand] = user;
  }
  const auto is_vector = [&](const Value* value) {
    return isa<Instruction>(value) && last_user.contains(value) && shapes[value].varying();
  };
  SmallVector<const Value*, 32> held;
  DenseSet<const Value*> stored;
  size_t cost = 0;
  const auto hold = [&](const Value* value) {
    held.push_back(value);
    if (held.size() <= registers) return;
    if (stored.insert(held.front()).second) cost += kStoreCost;
    held.erase(held.begin());
  };
  for (const Instruction* user : order) {
    for (const Value* operand : make_filter_range(user->operand_values(), is_vector)) {
      if (!is_contained(held, operand)) ++cost;
      erase(held, operand);
      if (last_user[operand] != user) hold(operand);
    }
    if (is_vector(user)) hold(user);
  }
  return cost;
}

}  // namespace

void reorder(Function& region, const GangOptions& options, unsigned registers) {
  const auto is_long = [&](const BasicBlock& block) {
    return block.size() * options.parts() >= kShortestBlock;
  };
  if (none_of(region, is_long)) return;
  const Flow flow(region);
  const ShapeAnalysis shapes(flow, lanesOf(options));
  registers /= options.parts();
  for (BasicBlock& block : make_filter_range(drop_begin(region), is_long)) {
    const auto end = block.getTerminator()->getIterator();
    const Order original(make_pointer_range(make_range(block.getFirstNonPHIIt(), end)));
    const size_t before = spillCost(original, shapes, registers);
    if (before == 0) continue;
    const LateOrder late(original);
    if (4 * spillCost(late.order(), shapes, registers) > 3 * before) continue;
    for (Instruction* instruction : late.order()) instruction->moveBefore(end);
  }
}

}  // namespace heddle::gangs
