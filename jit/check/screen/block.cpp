// Starts blocks, screens their barriers and warp operations, and passes on their accesses.
#include "jit/check/screen/block.h"

#include <new>

#include "jit/execute/routine.h"

namespace heddle::check {

void BlockScreen::doubt(const char* what) { runner_.fail(jit::Fault::Kind::Trap, what); }

void BlockScreen::join(const ScreenTable& table) {
  attempt_ = runner_.grid().screen->attempt();
  global_lines_ = &runner_.grid().screen->lendLines();
  use_of_writes_ = runner_.grid().screen->useOfWrites();
  table_ = &table;
  probes_ = table[table.probes];
  const auto [x, y, z] = runner_.launch->block;
  threads_ = x * y * z;
  slot_words_ = ((2 * threads_) + 63) / 64;
  windows_.assign(probes_.size(), {});
  last_claims_.assign(probes_.size(), nullptr);
  known_claims_.clear();
  shared_windows_.clear();
  locals_.clear();
  trail_.clear();
  for (const auto [first, count] : shared_variables_) {
    std::fill_n(&shared_bytes_[first], count, 0);
    std::fill_n(&shared_written_[first], count, 0);
  }
  shared_variables_.clear();
  for (const auto& [name, offset, own_size] : table[table.shared]) {
    const uint32_t end = offset + (own_size != 0 ? own_size : runner_.launch->dynamic_shared_bytes);
    if (end == offset) continue;
    require(end <= kSharedWindow, "its shared memory is too large");
    const uint32_t first = offset / kLineBytes;
    shared_variables_.emplace_back(first, ((end - 1) / kLineBytes) + 1 - first);
    for (uint32_t byte = offset; byte < end;) {
      const uint32_t count = std::min(end - byte, kLineBytes - (byte % kLineBytes));
      shared_bytes_[byte / kLineBytes] |= ones(count) << (byte % kLineBytes);
      byte += count;
    }
  }
}

void BlockScreen::startBlock() {
  for (const auto [first, count] : shared_variables_)
    std::fill_n(&shared_written_[first], count, 0);
  for (const uint32_t number : shared_windows_) windows_[number] = {};
  shared_windows_.clear();
  for (Local& local : locals_) std::ranges::fill(local.copies, Local::Copy());
  last_opened_ = {};
  trail_.startBlock();
  shared_history_.startInterval();
  global_history_.startInterval();
  barrier_ = kNoBarrier;
  for (Slots* set : {&ending_, &ended_before_, &absent_}) std::fill_n(set->data(), slot_words_, 0);
}

void BlockScreen::runBlocks(uint32_t count, const ScreenTable& table, VectorEntry entry) {
  jit::Grid& grid = runner_.grid();
  if (attempt_ != grid.screen->attempt()) join(table);
  require(!grid.code.traits.waits_on_memory || grid.screen->presence.keepAlone(grid),
          "it may wait for another launch");
  for (const uint32_t end = runner_.id[0] + count; runner_.id[0] != end; ++runner_.id[0]) {
    startBlock();
    entry(&runner_, 1);
    requireEndingsWentOn();
    claimWrittenOnce();
    require(global_lines_->claim(), kBlocksRace);
  }
}

void BlockScreen::access(uint32_t number, const GangAddresses& gang) {
  const Probe& probe = probes_[number];
  if (gang.lanes == 0) return;
  if (probe.kind != Probe::Kind::Access) return markLocal(probe, gang);
  if (probe.site.space == Space::Local) return accessLocal(probe, gang);
  probe.site.space == Space::Shared ? take({Step::Kind::Access, number, gang})
                                    : accessHost(number, gang);
}

void BlockScreen::requireEndingsWentOn() {
  require(std::ranges::none_of(std::span(ended_before_).first(slot_words_), std::identity()),
          "a thread may have gone round a barrier");
}

// All threads that pass a barrier do so before any passes the next.
void BlockScreen::passBarrier(uint32_t first, uint64_t lanes, uint32_t site) {
  if (lanes == 0) return;
  const uint32_t word = first / 64;
  lanes <<= first % 64;
  if (barrier_ == kNoBarrier || (passed_[word] & lanes) != 0) {
    requireEndingsWentOn();
    for (uint32_t each = 0; each < slot_words_; ++each) {
      ended_before_[each] = std::exchange(ending_[each], 0);
      passed_[each] = 0;
    }
    barrier_ = site;
    global_history_.startInterval();
    take({Step::Kind::Barrier});
  }
  require(site == barrier_, "threads wait at different barriers");
  require((absent_[word] & lanes) == 0, "a warp operation names lanes that wait at a barrier");
  passed_[word] |= lanes;
  ended_before_[word] &= ~lanes;
}

void BlockScreen::meetInWarps(uint32_t first, uint64_t lanes, WarpRules rules,
                              const uint32_t* members, const uint32_t* sources) {
  require(first % kWarpSize == 0 && (absent_[first / 64] >> (first % 64) & lanes) == 0,
          "the lanes of a warp come to an operation apart");
  for (uint32_t offset = 0; offset < 64; offset += kWarpSize) {
    const auto active = static_cast<uint32_t>(lanes >> offset);
    const uint32_t start = first + offset;
    if (active == 0) continue;
    require(active == ~0U || !rules.needs_all, "a matrix product lacks lanes");
    uint32_t named = members == nullptr ? ~0U : 0;
    bool names_all = true;
    for (const uint32_t lane : jit::Bits(members != nullptr || active != ~0U ? active : 0)) {
      const uint32_t own = members != nullptr ? members[offset + lane] : ~0U;
      const uint32_t group = own & active;
      require((own >> lane & 1) != 0, "a lane is not in its own mask");
      // Those that it names then agree with the first, which names them all.
      require(members == nullptr || members[offset + *jit::Bits(group)] == own,
              "lanes name each other with different masks");
      require(!rules.names_lane || (group >> (sources[offset + lane] % kWarpSize) & 1) != 0,
              "a shuffle reads a lane that takes no part");
      if (members != nullptr && lane == *jit::Bits(group)) {
        require((named & group) == 0, "lanes name each other with different masks");
        named |= own;
      }
      names_all &= group == active;
    }
    absent_[start / 64] |= uint64_t{named & ~active} << (start % 64);
    if (rules.orders && names_all && active == jit::lowBits(threads_ - start)) {
      global_history_.syncWarp(start / kWarpSize);
      take({Step::Kind::WarpSync, start / kWarpSize});
    }
  }
}

namespace {

BlockScreen& screenOf(Block* block) { return *jit::runnerOf(block).screen; }

// An exception cannot pass through the kernel's code.
template <class Work>
void whileMemoryLasts(Block* block, const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the runner must not end here
  }
  jit::runnerOf(block).fail(jit::Fault::Kind::OutOfMemory, "out of memory");
}

void runBlocks(Block* block, uint32_t count, const ScreenTable* table, VectorEntry entry) {
  jit::Runner& runner = jit::runnerOf(block);
  whileMemoryLasts(block, [&] {
    if (!runner.screen) runner.screen = std::make_shared<BlockScreen>(runner);
    runner.screen->runBlocks(count, *table, entry);
  });
}
Window* windows(Block* block) { return screenOf(block).windows(); }
void access(Block* block, uint32_t first, uint64_t lanes, uint32_t probe, const uint64_t* addresses,
            uint32_t group, int32_t stride) {
  whileMemoryLasts(
      block, [&] { screenOf(block).access(probe, {first, lanes, addresses, group, stride}); });
}
void barrier(Block* block, uint32_t first, uint64_t lanes, uint32_t site) {
  whileMemoryLasts(block, [&] { screenOf(block).passBarrier(first, lanes, site); });
}
void ending(Block* block, uint32_t first, uint64_t lanes) { screenOf(block).mayEnd(first, lanes); }
void warp(Block* block, uint32_t first, uint64_t lanes, WarpRules rules, const uint32_t* members,
          const uint32_t* sources) {
  whileMemoryLasts(block,
                   [&] { screenOf(block).meetInWarps(first, lanes, rules, members, sources); });
}

HEDDLE_ROUTINE(ScreenBlocks, runBlocks);
HEDDLE_ROUTINE(ScreenWindows, windows);
HEDDLE_ROUTINE(ScreenAccess, access);
HEDDLE_ROUTINE(ScreenBarrier, barrier);
HEDDLE_ROUTINE(ScreenEnding, ending);
HEDDLE_ROUTINE(ScreenWarp, warp);

}  // namespace
}  // namespace heddle::check
