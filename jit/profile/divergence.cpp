#include "jit/profile/divergence.h"

#include <algorithm>
#include <span>
#include <utility>

#include "jit/profile/journal.h"

namespace heddle::profile {
namespace {

// Nested branches need 31. Only unstructured flow could leave more.
constexpr size_t kMostSplits = 128;
// Later rounds are taken to gain nothing from regrouping.
constexpr uint64_t kMostRounds = uint64_t{1} << 16;

constexpr uint32_t warpsFor(uint32_t threads) { return (threads + kWarpSize - 1) / kWarpSize; }

}  // namespace

void IdleLanes::settle(uint32_t active) {
  active_ = active;
  std::erase_if(splits_, [&](const Entry& split) { return (split.lanes & ~active) == 0; });
  if (splits_.size() > kMostSplits) splits_.erase(splits_.begin());
  charges_.clear();
  uint32_t idle = ~active;
  for (auto split = splits_.rbegin(); split != splits_.rend(); ++split) {
    if ((split->lanes & active) == 0 || (split->lanes & idle) == 0) continue;
    if (charges_.empty() || charges_.back().branch != split->branch) {
      charges_.push_back({split->branch, 0});
    }
    charges_.back().lanes += countLanes(split->lanes & idle);
    idle &= ~split->lanes;
  }
}

void BranchRounds::add(const Block& block, SampleRecord::Order order, uint32_t warp,
                       WarpMasks masks, Counters& counters) {
  if (order != order_) {
    order_ = order;
    has_diverged_ = false;
    executions_ = {};
    rounds_.clear();
    masks_.clear();
  }
  const uint64_t round = executions_[warp]++;
  regroup(round, masks, counters);
  const uint32_t number = std::min<uint64_t>(round, kLastRound);
  if (masks.diverges() && !std::exchange(has_diverged_, true))
    markFirst(block, {number, warp, masks});
  if (sample_ == nullptr || order <= sample_->order) sample(number, warp, masks);
}

void BranchRounds::regroup(uint64_t round, WarpMasks masks, Counters& counters) {
  if (round >= kMostRounds) {
    counters.divergent_regrouped += masks.diverges() ? 1 : 0;
    return;
  }
  if (round == rounds_.size()) rounds_.emplace_back();
  auto& [taken, others, warps, mixed] = rounds_[round];
  taken += countLanes(masks.taken);
  others += countLanes(masks.active & ~masks.taken);
  ++warps;
  counters.divergent_regrouped -= mixed ? 1 : 0;
  mixed = warpsFor(taken) + warpsFor(others) > warps;
  counters.divergent_regrouped += mixed ? 1 : 0;
}

void BranchRounds::markFirst(const Block& block, const SampleRecord::Mark& mark) {
  bool varies = false;
  if (sample_ == nullptr) {
    sample_ = static_cast<SampleRecord*>(append(Header::Type::Sample, kernel_, sizeof *sample_));
  } else {
    if (order_.launch == sample_->order.launch) varies = sample_->varies |= mark != sample_->mark;
    if (order_ > sample_->order) return;
  }
  *sample_ = {site_, order_, mark, varies, block.id, block.launch->block, 0, {}};
}

void BranchRounds::sample(uint32_t round, uint32_t warp, WarpMasks masks) {
  if (round == masks_.size()) masks_.emplace_back();
  if (masks_[round][warp].diverges()) return;
  masks_[round][warp] = masks;
  if (!has_diverged_) return;
  const std::span kept(sample_->rounds.data(), sample_->round_count);
  if (const auto known = std::ranges::find(kept, round, &SampleRecord::Round::number);
      known != kept.end()) {
    known->warps[warp] = masks;
  } else if (masks.diverges() && kept.size() < sample_->rounds.size()) {
    sample_->rounds[sample_->round_count++] = {round, masks_[round]};
  }
}

}  // namespace heddle::profile
