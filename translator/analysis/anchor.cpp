#include "translator/analysis/anchor.h"

#include <llvm/IR/PatternMatch.h>

#include "translator/analysis/loops.h"
#include "translator/ir/access.h"

namespace heddle::analysis {
namespace {

using namespace llvm;

class AnchorFinder {
 public:
  AnchorFinder(const Instruction& access, const Origins& origins, uint64_t slack)
      : access_(access), origins_(origins), slack_(slack) {}

  Anchor find() {
    add(ir::addressOf(access_), 1);
    return std::move(anchor_);
  }

 private:
  static constexpr unsigned kMostSteps = 32;
  static constexpr int64_t kLargestFactor = 1 << 20;

  // Takes the value's bound out of the slack, if there is room.
  bool drop(const Value* value, int64_t factor) {
    const Origin origin = origins_[value];
    const uint64_t reach = SaturatingMultiply(origin.reach, AbsoluteValue(factor));
    if (!origin.isInteger() || reach >= slack_) return false;
    slack_ -= reach;
    return true;
  }

  // The start of a counter whose steps are bounded, if the access is made in each iteration.
  Value* startOf(const PHINode& phi, int64_t factor) {
    const Loop* loop = origins_.loops().getLoopFor(access_.getParent());
    if (loop == nullptr || loop->getHeader() != phi.getParent()) return nullptr;
    const auto steps = stepsOf(phi, *loop);
    const bool is_bounded =
        !steps.empty() &&
        origins_.dominators().dominates(access_.getParent(), loop->getLoopLatch()) &&
        all_of(steps, [&](Step step) { return drop(step.value, factor); });
    return is_bounded ? phi.getIncomingValueForBlock(loop->getLoopPredecessor()) : nullptr;
  }

  void add(Value* value, int64_t factor) {
    using namespace PatternMatch;
    if (drop(value, factor)) return;
    Value* a = nullptr;
    Value* b = nullptr;
    uint64_t constant = 0;
    if (++steps_ <= kMostSteps && std::abs(factor) < kLargestFactor) {
      if (match(value, m_Add(m_Value(a), m_Value(b)))) return add(a, factor), add(b, factor);
      if (match(value, m_Sub(m_Value(a), m_Value(b)))) return add(a, factor), add(b, -factor);
      if (match(value, m_Mul(m_Value(a), m_ConstantInt(constant))) && constant < kLargestFactor) {
        return add(a, factor * static_cast<int64_t>(constant));
      }
      if (match(value, m_Shl(m_Value(a), m_ConstantInt(constant))) && constant < 20) {
        return add(a, factor * (int64_t{1} << constant));
      }
      const auto* phi = dyn_cast<PHINode>(value);
      if (Value* start = phi != nullptr ? startOf(*phi, factor) : nullptr)
        return add(start, factor);
    }
    anchor_.terms.emplace_back(value, factor);
  }

  const Instruction& access_;
  const Origins& origins_;
  uint64_t slack_;
  unsigned steps_ = 0;
  Anchor anchor_;
};

}  // namespace

Anchor anchorOf(const Instruction& access, const Origins& origins, uint64_t slack) {
  return AnchorFinder(access, origins, slack).find();
}

}  // namespace heddle::analysis
