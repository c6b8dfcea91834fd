#include "jit/compile/fitter.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "jit/execute/guards.h"

namespace heddle::jit {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostCases = 8;
constexpr unsigned kMostTrials = 4;
constexpr size_t kMostKept = 16;
constexpr auto kLeastPatience = 20ms;
// Timing a launch that is shorter would show, so only one in so many is timed.
constexpr auto kShortLaunch = 10us;
constexpr int kShortLaunchesForEachTimed = 16;
constexpr auto kShortestGainer = 2us;  // most of a shorter launch's time is not the kernel's

// A null pointer passes for a size, and is worth knowing too.
bool isPointer(const Size& size) {
  const auto number = static_cast<int64_t>(size.value);
  return number < INT32_MIN || number > UINT32_MAX;
}

bool saysLittle(const Size& size) {
  return size.field.home == SizeField::Home::Grid && size.value == 1;
}

// The fields that take the most values. All cases have the same ones.
template <class Cases>
std::vector<SizeField> mostVaried(const Cases& cases) {
  std::vector<SizeField> fields;
  size_t most = 0;
  for (size_t index = 0; index < cases.front().sizes.size(); ++index) {
    std::set<Size> values;
    for (const auto& each : cases) values.insert(each.sizes[index]);
    if (values.size() > most) fields.clear();
    most = std::max(most, values.size());
    if (values.size() == most) fields.push_back(values.begin()->field);
  }
  return fields;
}

// Fitted code that is as fast stays, since the tuner has yet to work on it.
std::optional<bool> fittedCodeWins(const Tally& tally, Fitter::Duration spent) {
  constexpr double kClearRatio = 1.7;
  const bool is_clear = std::max(tally.ratio(), 1 / tally.ratio()) >= kClearRatio;
  const bool is_enough = is_clear ? tally.pairs() >= 2 : tally.pairs() >= 8;
  return is_enough && spent >= 20ms ? std::optional(tally.ratio() < 1.02) : std::nullopt;
}

}  // namespace

Fitter::Fitter(const KernelTraits& traits, Duration patience, Source source)
    : source_(std::move(source)),
      guards_(traits.guards),
      has_code_(!source_.kept.empty()),
      patience_(patience),
      trials_left_(kMostTrials),
      fields_(traits.sizes.begin(), std::ranges::find(traits.sizes, SizeField{})) {
  for (const Sizes& sizes : source_.kept) kept_.push_back({sizes, nullptr});
}

LaunchChooser::Turn Fitter::choose(const Launch& launch) {
  const bool is_timed = untimed_.load(std::memory_order_relaxed) <= 0;
  if (!is_timed) untimed_.fetch_sub(1, std::memory_order_relaxed);
  if (!is_timed && !has_code_.load(std::memory_order_relaxed)) return {.may_tune = true};

  const std::scoped_lock lock(mutex_);
  if (const Code* code = keptFor(launch)) return {.code = code};
  if (trial_ != nullptr && trial_->delivered && has(launch, trial_->sizes)) {
    // The two open by turns, in case the launches' work rises or falls.
    const bool is_fitted = ++trial_->turns / 2 % 2 != 0;
    return {.code = is_fitted ? trial_->code.get() : nullptr, .is_timed = true, .on_trial = true};
  }
  if (!is_timed || (trials_left_ == 0 && trial_ == nullptr)) return {.may_tune = true};
  return {.is_timed = true, .may_tune = caseOf(launch).is_tried && trial_ == nullptr};
}

bool Fitter::has(const Launch& launch, const Sizes& sizes) const {
  LaunchSizes own(guards_, launch);
  return std::ranges::all_of(sizes, [&](Size size) { return own.of(size.field) == size; });
}

const Code* Fitter::keptFor(const Launch& launch) {
  const auto found =
      std::ranges::find_if(kept_, [&](const Fitted& one) { return has(launch, one.sizes); });
  if (found == kept_.end()) return nullptr;
  if (found->code == nullptr) found->code = source_.cached(found->sizes);
  if (found->code != nullptr) return found->code.get();
  kept_.erase(found);  // the cache has dropped it
  return nullptr;
}

Fitter::Case& Fitter::caseOf(const Launch& launch) {
  const auto known =
      std::ranges::find_if(cases_, [&](const Case& one) { return has(launch, one.sizes); });
  if (known != cases_.end()) return *known;
  Case fresh;
  std::vector<SizeField> pointers;
  LaunchSizes own(guards_, launch);
  for (const SizeField field : fields_) {
    if (isPointer(fresh.sizes.emplace_back(own.of(field)))) pointers.push_back(field);
  }
  cases_.push_back(std::move(fresh));
  if (pointers.empty() && cases_.size() <= kMostCases) return cases_.back();
  leaveOpen(pointers.empty() ? mostVaried(cases_) : pointers);
  return caseOf(launch);
}

// Joins the cases that differ in these fields alone.
void Fitter::leaveOpen(const std::vector<SizeField>& fields) {
  const auto is_open = [&](SizeField field) { return std::ranges::count(fields, field) != 0; };
  std::erase_if(fields_, is_open);
  for (Case& each : std::exchange(cases_, {})) {
    std::erase_if(each.sizes, [&](const Size& size) { return is_open(size.field); });
    auto same = std::ranges::find(cases_, each.sizes, &Case::sizes);
    if (same == cases_.end()) same = cases_.insert(same, {each.sizes});
    same->spent += each.spent;
    same->launches += each.launches;
  }
}

void Fitter::afterLaunch(const Launch& launch, const Turn& turn, Duration took) {
  const std::scoped_lock lock(mutex_);
  if (turn.on_trial) {
    if (trial_ != nullptr && trial_->delivered) count(turn.code != nullptr, took);
    return;
  }
  const int stands_for = took < kShortLaunch ? kShortLaunchesForEachTimed : 1;
  untimed_.store(stands_for - 1, std::memory_order_relaxed);
  Case& own = caseOf(launch);
  own.spent += took * stands_for;
  own.launches += stands_for;
  if (trial_ != nullptr) {
    // Its sizes may no longer come.
    if (trial_->delivered && (trial_->idle += took * stands_for) >= 4 * patience_) endTrial(false);
    return;
  }
  if (own.launches < 2 || own.spent < patience_ || own.is_tried || trials_left_ == 0) return;
  if (own.spent < own.launches * kShortestGainer || std::ranges::all_of(own.sizes, saysLittle)) {
    own.is_tried = true;
  } else {
    order(own);
  }
}

// The work may outlast the fitter.
void Fitter::order(Case& hot) {
  hot.is_tried = true;
  --trials_left_;
  patience_ *= 2;
  trial_ = std::make_shared<Trial>(hot.sizes);
  source_.defer([trial = trial_, make = source_.compiled] {
    trial->code = make(trial->sizes);
    trial->delivered = true;
  });
}

void Fitter::count(bool fitted, Duration took) {
  Trial& trial = *trial_;
  if (trial.code == nullptr) return endTrial(false);
  trial.idle = {};
  trial.spent += trial.last[fitted ? 1 : 0] = std::max(took, Duration(1));
  const auto [general, own] = trial.last;
  if (general == Duration::zero() || own == Duration::zero()) return;
  trial.last = {};
  trial.tally.add(static_cast<double>(general.count()), static_cast<double>(own.count()), 1);
  if (const auto wins = fittedCodeWins(trial.tally, trial.spent)) endTrial(*wins);
}

// After a clear gain, others are likely too, and it is known what they cost.
void Fitter::reward() {
  constexpr double kClearGain = 0.75;
  if (trial_->tally.ratio() > kClearGain || kept_.size() >= kMostKept) return;
  ++trials_left_;
  patience_ = std::clamp<Duration>(2 * trial_->code->compile_time, kLeastPatience,
                                   std::max<Duration>(patience_ / 2, kLeastPatience));
}

void Fitter::endTrial(bool keeps) {
  if (keeps) {
    std::erase_if(cases_, [&](const Case& one) { return one.sizes == trial_->sizes; });
    kept_.push_front({trial_->sizes, trial_->code});
    has_code_ = true;
    reward();
    std::vector<Sizes> newest;
    for (const Fitted& one : kept_ | std::views::take(kMostKept)) newest.push_back(one.sizes);
    source_.defer([keep = source_.keep, newest] { keep(newest); });
  } else {
    losers_.push_back(trial_->code);
  }
  trial_.reset();
}

}  // namespace heddle::jit
