// Hands a grid's blocks to the pool's threads.
#include <sched.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <new>

#include "jit/execute/guards.h"
#include "jit/execute/handover.h"
#include "jit/execute/worker.h"
#include "scheduler/pool.h"
#include "translator/base/platform/processor.h"
#include "translator/base/settings.h"

namespace heddle::jit {
namespace {

// Pauses in a row, with no block joining or leaving those that wait, after which a thread starts
// one more block.
constexpr uint64_t kPatience = 256;
constexpr uint64_t kPausesBetweenYields = 32;
// Neighbours that wait for each other do so more cheaply on one core. But each needs a runner.
constexpr uint64_t kLongestWaitingRun = 16;

// How many blocks are kept alive while they wait on memory.
struct LiveBlocks {
  uint64_t eager = 1;  // by each thread, without first losing its patience
  uint64_t most = 1;   // by all threads together, beyond those
  // The sum of what each thread had when it last lost its patience. It is exact if all are stuck.
  std::atomic<uint64_t> waiting = 0;
};

// One thread's share of a launch. Usually that is one runner. While its blocks wait on memory it
// starts others beside them, since those may be what they are waiting for.
class WorkerShare {
 public:
  explicit WorkerShare(Grid& grid) : grid_(grid) {}
  ~WorkerShare() {
    for (auto& runner : runners_) worker_.giveBack(std::move(runner));
  }

  void run(BlockRange blocks) {
    start(blocks);
    while (waiting_ != 0 && !grid_.stopped) resumeWaiting();
  }

  // `participant` is this thread's number among those that take blocks from `order`.
  void run(BlockOrder& order, unsigned participant, LiveBlocks& limits) {
    while (!grid_.stopped) {
      const bool has_room =
          waiting_ < limits.eager || (pauses_ >= kPatience && countWaiting(limits) < limits.most);
      const auto blocks = has_room ? order.next(participant) : std::nullopt;
      if (blocks) limits.most > 1 ? startEach(*blocks) : start(*blocks);
      if (waiting_ == 0) {
        if (blocks) continue;
        return;
      }
      order.release(participant);
      if (!blocks || waiting_ >= limits.eager) resumeWaiting();
    }
  }

 private:
  uint64_t countWaiting(LiveBlocks& live) {
    if (counted_ != waiting_) live.waiting += waiting_ - std::exchange(counted_, waiting_);
    return live.waiting;
  }

  // Runs the blocks until they end or one waits.
  void start(BlockRange blocks) {
    const bool is_new = waiting_ == runners_.size();
    Runner& runner = is_new ? *runners_.emplace_back(worker_.takeRunner()) : *runners_[waiting_];
    is_new || grid_.handover != nullptr ? join(runner, blocks) : runner.assign(blocks);
    if (resume(runner)) return;
    ++waiting_;
    pauses_ = 0;
  }

  // A block that waits does not hold up the next, which another thread may be waiting for.
  void startEach(BlockRange blocks) {
    for (uint64_t block = blocks.begin; block < blocks.end && !grid_.stopped; ++block) {
      start({block, block + 1});
    }
  }

  void resumeWaiting() {
    for (size_t turn = 0, count = std::exchange(waiting_, 0); turn < count; ++turn) {
      if (grid_.stopped || resume(*runners_[turn])) {
        pauses_ = 0;
      } else {
        std::swap(runners_[waiting_++], runners_[turn]);
        backOff();
      }
    }
  }

  void join(Runner& runner, BlockRange blocks) {
    Handover* const handover = grid_.handover;
    if (!runner.join(grid_, handover != nullptr ? handover->codeOf(blocks.begin) : grid_.code)) {
      throw std::bad_alloc();
    }
    tallies_.lendTo(runner);
    runner.assign(blocks);
  }

  bool resume(Runner& runner) {
    if (grid_.handover == nullptr || &runner.code() != &grid_.code) return worker_.resume(runner);
    const auto outcome = grid_.handover->time([&] { return worker_.resume(runner); });
    if (outcome != Handover::Outcome::Undone) return outcome == Handover::Outcome::Ended;
    join(runner, {0, 1});
    return resume(runner);
  }

  // The awaited thread may be queued behind this one on the same core. Other kernels pause only to
  // let their own threads take turns.
  void backOff() {
    if (!grid_.code.traits.waits_on_memory && !grid_.options.cooperative) return;
    if (++pauses_ % kPausesBetweenYields == 0) {
      sched_yield();
    } else {
      platform::pause();
    }
  }

  Grid& grid_;
  Worker& worker_ = Worker::current();
  TallyCopies tallies_{grid_.tallies};
  boost::container::small_vector<std::unique_ptr<Runner>, 1> runners_;
  size_t waiting_ = 0;  // of those runners, which come first, by their age
  size_t counted_ = 0;  // in LiveBlocks::waiting
  uint64_t pauses_ = 0;
};

template <class... Blocks>
void work(Grid& grid, Blocks&&... blocks) {
  try {
    WorkerShare(grid).run(std::forward<Blocks>(blocks)...);
  } catch (const std::bad_alloc&) {
    grid.stop({Fault::Kind::OutOfMemory,
               "kernel " + grid.code.name + ": out of memory for its stacks and local memory"});
    if (grid.handover != nullptr) grid.handover->endTrial();
  }
  // For stores that go past the cache, which a release alone does not order.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

template <class Body>
void inParallel(uint64_t count, const Grid& grid, const Body& body) {
  if (count == 1) return body(0, 1);
  const unsigned workers = settings().workers;
  scheduler::Pool::instance(workers).parallelFor(
      count, body, {.max_participants = workers, .cancelled = &grid.stopped});
}

uint64_t residentBlocks(const Grid& grid) {
  const GpuModel& gpu = Worker::model();
  const auto [x, y, z] = grid.launch.block;
  const size_t shared = grid.code.traits.static_shared_bytes + grid.launch.dynamic_shared_bytes;
  const int each = std::max(gpu.occupancy(static_cast<int>(x * y * z), shared), 1);
  return uint64_t{1} * gpu.multiprocessors * each / grid.blocksTogether();
}

bool blocksAreIndependent(const Grid& grid) {
  const KernelTraits& traits = grid.code.traits;
  for (size_t dimension = 0; dimension < grid.launch.grid.size(); ++dimension) {
    if (grid.launch.grid[dimension] > 1 && (traits.free_dimensions >> dimension & 1) == 0)
      return false;
  }
  return argumentsAreApart(traits.guards, grid.launch);
}

// Blocks that a GPU would hold at once may all wait for each other.
LiveBlocks liveBlocksFor(const Grid& grid, uint64_t blocks, uint64_t resident, unsigned workers) {
  if (grid.options.cooperative) return {(blocks + workers - 1) / workers, blocks};
  return {.most = grid.code.traits.waits_on_memory ? resident : 1};
}

// See BlockOrder::Options.
uint64_t queuedRunFor(const Grid& grid, uint64_t blocks) {
  // Quick code may give way after any block.
  if (grid.options.cooperative || (grid.handover != nullptr && blocks > 1)) return 1;
  return grid.code.traits.waits_on_memory ? kLongestWaitingRun : 0;
}

// Blocks that run together count as one here.
void runBlocks(Grid& grid, uint64_t blocks) {
  const uint64_t queued_run = queuedRunFor(grid, blocks);
  const auto workers = static_cast<unsigned>(std::min<uint64_t>(blocks, settings().workers));
  const auto [x, y, z] = grid.launch.block;
  grid.tallies = findTallies(grid.code.traits, grid.launch, blocks / workers * x * y * z);
  // A worker makes copies of tallies for each share that it takes, so it must take only one.
  if (queued_run == 0 && grid.tallies.empty() &&
      (blocks == 1 || blocks <= residentBlocks(grid) || blocksAreIndependent(grid))) {
    // No order would show. The pool gives each worker long runs, and those that it had last time.
    return inParallel(blocks, grid,
                      [&](uint64_t begin, uint64_t end) { work(grid, BlockRange{begin, end}); });
  }
  const uint64_t resident = residentBlocks(grid);
  BlockOrder order({blocks, resident, workers, queued_run}, grid.stopped);
  LiveBlocks limits = liveBlocksFor(grid, blocks, resident, workers);
  inParallel(workers, grid, [&](uint64_t participant, uint64_t /*end*/) {
    work(grid, order, static_cast<unsigned>(participant), limits);
  });
}

}  // namespace

void runGridAlone(Grid& grid, uint64_t blocks) {
  const uint64_t resident = residentBlocks(grid);
  BlockOrder order({.blocks = blocks, .resident = resident, .queued_run = 1}, grid.stopped);
  LiveBlocks limits = liveBlocksFor(grid, blocks, resident, 1);
  work(grid, order, 0U, limits);
}

void runGrid(Grid& grid, uint64_t blocks) {
  using Clock = std::chrono::steady_clock;
  const Code& code = grid.code;
  const bool tuning = grid.may_tune && code.tuner != nullptr && !code.tuner->isSettled() &&
                      blocks > 1 && !grid.options.cooperative;
  const auto start = tuning ? Clock::now() : Clock::time_point();
  runBlocks(grid, blocks / grid.blocksTogether());
  if (tuning && !grid.fault) code.tuner->afterLaunch(Clock::now() - start);
}

}  // namespace heddle::jit
