// Screens accesses to shared memory.
#include "jit/check/screen/block.h"

namespace heddle::check {
namespace {

constexpr Window kEndless{0, UINT64_MAX};

// What the lanes read of shared memory. It is endless unless they form aligned runs.
Window hullOf(const Probe& probe, const GangAddresses& gang) {
  if (!gang.isEven()) return kEndless;
  uint64_t all = gang.stride;
  uint64_t least = UINT64_MAX;
  uint64_t most = 0;
  for (uint64_t left = gang.lanes; left != 0;) {
    const uint32_t lane = std::countr_zero(left);
    const uint32_t count = gang.lengthOf(left, lane, gang.group);
    all |= gang.of(lane);
    least = std::min(least, gang.of(lane));
    most = std::max(most, gang.of(lane + count - 1));
    left &= ~(ones(count) << lane);
  }
  const bool is_aligned = (all & ~uint64_t{kSharedWindow - probe.site.size}) == 0;
  return is_aligned ? Window{least, most - least + probe.span} : kEndless;
}

}  // namespace

// Whether accesses to shared memory are aligned, and touch only the bytes that bytes_of(line)
// gives.
template <class BytesOf>
bool BlockScreen::keepsTo(const Probe& probe, const GangAddresses& gang,
                          const BytesOf& bytes_of) const {
  const uint32_t size = probe.site.size;
  uint64_t all = 0;
  uint64_t missing = 0;
  for (const auto [offset, bytes] : (*table_)[probe.pieces]) {
    uint64_t held = ~uint64_t{0};
    gang.forEachLane([&](uint32_t /*slot*/, uint64_t address) {
      address += offset;
      all |= address;
      held &= bytes_of(address / kLineBytes % kSharedLines) >> (address % kLineBytes);
    });
    missing |= ones(bytes) & ~held;
  }
  return (all & ~uint64_t{kSharedWindow - size}) == 0 && missing == 0;
}

// Of aligned runs in shared memory: whether each piece finds all written from its start to its end.
bool BlockScreen::spansWritten(const Probe& probe, const GangAddresses& gang) const {
  uint64_t missing = 0;
  for (uint64_t left = gang.lanes; left != 0;) {
    const uint32_t lane = std::countr_zero(left);
    const uint32_t count = gang.lengthOf(left, lane, gang.group);
    left &= ~(ones(count) << lane);
    for (const auto [offset, bytes] : (*table_)[probe.pieces]) {
      const uint64_t start = gang.of(lane) + offset;
      const uint64_t last = gang.of(lane + count - 1) + offset + bytes - 1;
      if (last >= kSharedWindow) return false;
      uint64_t wanted = ~uint64_t{0} << (start % kLineBytes);
      for (uint64_t line = start / kLineBytes; line != last / kLineBytes; ++line) {
        missing |= std::exchange(wanted, ~uint64_t{0}) & ~shared_written_[line];
      }
      missing |= wanted & ones((last % kLineBytes) + 1) & ~shared_written_[last / kLineBytes];
    }
  }
  return missing == 0;
}

// The stretch of written shared memory that holds `offset`, or enough of it.
Window BlockScreen::writtenAround(uint64_t offset) const {
  constexpr uint64_t kFurthest = 16 << 10;
  if (offset >= kSharedWindow) return {};
  const uint64_t word = shared_written_[offset / kLineBytes];
  const uint32_t byte = offset % kLineBytes;
  uint64_t end = offset + std::countr_one(word >> byte);
  if (end == offset) return {};
  for (uint32_t run = kLineBytes; run == kLineBytes && end % kLineBytes == 0 &&
                                  end < std::min<uint64_t>(offset + kFurthest, kSharedWindow);
       end += run) {
    run = std::countr_one(shared_written_[end / kLineBytes]);
  }
  uint64_t start = offset + 1 - std::countl_one(word << (kLineBytes - 1 - byte));
  for (uint32_t run = kLineBytes;
       run == kLineBytes && start % kLineBytes == 0 && start != 0 && offset - start < kFurthest;
       start -= run) {
    run = std::countl_one(shared_written_[(start / kLineBytes) - 1]);
  }
  return {start, end - start};
}

// The run's address is an offset.
[[gnu::always_inline]] inline void BlockScreen::accessShared(const Probe& probe, const Run& run) {
  const CheckSite site = probe.site;
  require(run.address < kSharedWindow && run.end() <= kSharedWindow, kOutside);
  forEachLine(run, [&](uint64_t line, const Touch& touch) __attribute__((always_inline)) {
    require((touch.bytes & ~shared_bytes_[line]) == 0, kOutside);
    if (site.action == Action::Write) {
      shared_written_[line] |= touch.bytes;
      return require(shared_history_.write(shared_lines_[line], touch), kRace);
    }
    const uint64_t unwritten = touch.bytes & ~shared_written_[line];
    if (unwritten != 0 && (site.action == Action::Update || !site.may_ignore_value)) {
      require(site.action == Action::Read && (unwritten & firstBytes(site.size)) == 0, kUnwritten);
    }
    if (site.action == Action::Update) {
      require(shared_history_.update(shared_lines_[line], touch.bytes), kRace);
    } else if (!probe.is_settled && !probe.is_overwritten) {
      require(shared_history_.read(shared_lines_[line], touch), kRace);
    }
  });
}

void BlockScreen::accessShared(uint32_t number, const GangAddresses& gang) {
  const Probe& probe = probes_[number];
  if (probe.hasWindow()) {
    const Window hull = hullOf(probe, gang);
    if (!last_opened_.holds(hull)) {
      last_opened_ = writtenAround(gang.of(std::countr_zero(gang.lanes)));
    }
    openSharedWindow(number, last_opened_, 0);
    const auto written = [&](uint64_t line) { return shared_written_[line]; };
    if (last_opened_.holds(hull)) return;
    if (hull.size != kEndless.size ? spansWritten(probe, gang) : keepsTo(probe, gang, written)) {
      return;
    }
  } else if (probe.site.action == Action::Update && !gang.isEven()) {
    const auto updated = [&](uint64_t line) {
      return shared_history_.updated(shared_lines_[line]);
    };
    if (keepsTo(probe, gang, updated)) return;
  }
  forEachRunOf(probe, gang,
               [&](const Run& run) __attribute__((always_inline)) { accessShared(probe, run); });
}

void BlockScreen::screenShared(const Step& step) {
  switch (step.kind) {
    case Step::Kind::Access: return accessShared(step.number, step.gang);
    case Step::Kind::Barrier: return shared_history_.startInterval();
    case Step::Kind::WarpSync: return shared_history_.syncWarp(step.number);
  }
}

void BlockScreen::leaveTrail() {
  trail_.leave([&](const Step& followed) { screenShared(followed); });
}

void BlockScreen::stepOffTrail(const Step& step) {
  leaveTrail();
  screenShared(step);
  trail_.extend(step, step.kind == Step::Kind::Access ? windows_[step.number] : Window());
}

void BlockScreen::accessSharedGenerically(uint32_t number, Run run) {
  leaveTrail();
  trail_.end();
  const Probe& probe = probes_[number];
  const auto shared = std::bit_cast<uint64_t>(runner_.shared);
  run.address -= shared;
  accessShared(probe, run);
  if (probe.hasWindow() && (probe.is_settled || probe.is_overwritten)) {
    openSharedWindow(number, writtenAround(run.address), shared);
  }
}

}  // namespace heddle::check
