#include "jit/check/screen/screen.h"

#include "translator/base/log.h"

namespace heddle::check {
namespace {

// They keep their memory from launch to launch.
struct SpareLines {
  std::mutex mutex;
  std::list<GlobalLines> all;
};

SpareLines& spareLines() {
  static SpareLines& never_destroyed = *new SpareLines;
  return never_destroyed;
}

}  // namespace

bool LaunchScreen::passes(const jit::Code& code, const Launch& launch,
                          const jit::RunOptions& options, uint64_t blocks) {
  // The last one claims all accesses, so it cannot misjudge an allocation.
  constexpr int kMostAttempts = 4;
  static std::atomic<uint64_t> attempts = 0;
  for (int count = 1;; ++count) {
    attempt_ = ++attempts;
    claims_all_ = count == kMostAttempts;
    for (Claims* claims : std::exchange(misjudged_, {})) claims->expectWrites();
    for (auto& [end, claims] : claims_) {
      if (claims_all_) claims.expectWrites();
    }
    jit::Grid grid{code, launch, options};
    grid.screen = this;
    jit::runGrid(grid, blocks);
    takeBackLines();
    const bool passed = !grid.stopped && std::ranges::none_of(claims_, [](const auto& each) {
      return each.second.region->freed.load();
    });
    for (auto& [end, claims] : claims_) passed ? claims.keep() : claims.undo();
    presence.share();
    if (passed) return true;
    if (misjudged_.empty()) {
      log(LogLevel::Info, "the screen leaves a launch to the checker: ",
          grid.fault && !grid.fault->message.empty() ? grid.fault->message : "kernel " + code.name);
      return false;
    }
  }
}

Claims* LaunchScreen::claimsAt(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto next = claims_.upper_bound(address);
  if (next != claims_.end() && next->second.region->contains(address, 1)) return &next->second;
  const auto region = findRegion(address);
  if (region == nullptr) return nullptr;
  Claims& claims = claims_.try_emplace(region->base + region->size, region).first->second;
  if (claims_all_) claims.expectWrites();
  return &claims;
}

GlobalLines& LaunchScreen::lendLines() {
  auto& [mutex, spare] = spareLines();
  const std::scoped_lock lock(mutex);
  if (spare.empty()) spare.emplace_back();
  lent_.splice(lent_.end(), spare, spare.begin());
  return lent_.back();
}

void LaunchScreen::takeBackLines() {
  for (GlobalLines& lines : lent_) {
    lines.claim();
    lines.claimWrittenOnce();
  }
  auto& [mutex, spare] = spareLines();
  const std::scoped_lock lock(mutex);
  spare.splice(spare.begin(), lent_);
}

void LaunchScreen::misjudge(Claims& claims) {
  const std::scoped_lock lock(mutex_);
  misjudged_.push_back(&claims);
  if (claims.use() == Claims::Use::WrittenOnce) use_of_writes_ = Claims::Use::Written;
}

}  // namespace heddle::check
