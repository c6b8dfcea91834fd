// Runners: the fibers on which blocks run, each with the memory that one block needs.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jit/code.h"
#include "jit/execute/block_order.h"
#include "jit/execute/block_threads.h"
#include "jit/execute/cluster.h"
#include "jit/execute/fiber.h"
#include "jit/execute/tallies.h"
#include "jit/kernel.h"

namespace heddle::check {
struct LaunchChecker;
class BlockChecker;
class LaunchScreen;
class BlockScreen;
}  // namespace heddle::check

namespace heddle::jit {

class Handover;

// A launch in progress, shared by the threads that run it.
struct Grid {
  const Code& code;
  const Launch& launch;
  const RunOptions& options;
  std::atomic<bool> stopped = false;
  std::optional<Fault> fault;  // written by whoever sets `stopped`
  std::shared_ptr<check::LaunchChecker> checker;
  check::LaunchScreen* screen = nullptr;
  Handover* handover = nullptr;  // set if `code` is quick code
  bool may_tune = true;
  TallyArrays tallies;

  void stop(Fault cause) {
    if (!stopped.exchange(true)) fault = std::move(cause);
  }
  // How many blocks run as one: a cluster, if the kernel uses it.
  [[nodiscard]] uint32_t blocksTogether() const {
    return code.traits.uses_cluster ? clusterSize(launch) : 1;
  }
  // A masked move that reaches into a page which was never touched takes a slow path, every time.
  [[nodiscard]] size_t touchedSharedBytes() const {
    return code.traits.static_shared_bytes + launch.dynamic_shared_bytes + (2 * kSharedMargin);
  }
};

// Runs the grid's `blocks` blocks on the pool, and returns when they have ended or it has stopped.
void runGrid(Grid& grid, uint64_t blocks);
// The same on the calling thread alone, so that the order is always the same.
void runGridAlone(Grid& grid, uint64_t blocks);

// Belongs to one thread, and is reused from launch to launch. Every Block that generated code sees
// is a Runner.
class Runner : public Block {
 public:
  explicit Runner(uint32_t worker_index);

  // Readies it for some code of the grid's kernel. False if there is no memory for that.
  bool join(Grid& grid, const Code& code);
  bool joinAsMember(Grid& grid, const Code& code, Cluster& cluster, uint32_t own_rank);
  // Gives it blocks to run, in order, when it is next resumed; or clusters, if it hosts them.
  void assign(BlockRange blocks);
  // Returns true once its blocks have ended or the grid has stopped, and false if one is waiting.
  bool resume();

  // These are called on the runner's own fibers.
  void pause() { fiber_.switchTo(resumer_); }
  [[noreturn]] void finish();
  [[noreturn]] void fail(Fault::Kind kind, std::string cause);
  [[nodiscard]] Grid& grid() const { return *grid_; }
  [[nodiscard]] const Code& code() const { return *code_; }
  BlockThreads& threads() { return threads_; }
  [[nodiscard]] const Stack& stack() const { return stack_; }
  [[nodiscard]] const Stack& runningStack() const;
  [[nodiscard]] bool isLocal(uint64_t address) const;

  // The one whose block it runs. Null unless the kernel uses its cluster.
  [[nodiscard]] Cluster* cluster() const { return cluster_; }

  std::shared_ptr<check::BlockChecker> checker;
  std::shared_ptr<check::BlockScreen> screen;
  std::vector<Barrier> barriers;  // the vector tier's, once the block has come to a named one

 private:
  bool prepare(Grid& grid, const Code& code);
  [[nodiscard]] bool hostsClusters() const {
    return grid_->code.traits.uses_cluster && cluster_ == nullptr;
  }
  void runBlocks();

  Grid* grid_ = nullptr;
  const Code* code_ = nullptr;
  BlockRange blocks_;
  bool finished_ = false;
  Fiber fiber_;
  Fiber resumer_;
  Stack stack_;
  Mapping shared_;
  Mapping scratch_;
  BlockThreads threads_{*this};
  Cluster* cluster_ = nullptr;
  std::unique_ptr<Cluster> hosted_;
};

// For memory that code reaches by 32-bit offsets.
Mapping mapWindow(size_t bytes);

inline Runner& runnerOf(Block* block) { return *static_cast<Runner*>(block); }

// Says that all of the block's threads are waiting on memory, so that something else may run. Does
// not return if the launch has faulted.
void relax(Block* block);

// The position of a linear index in a grid or a block.
inline Dim3 positionOf(uint64_t index, const Dim3& shape) {
  const uint64_t row = index / shape[0];
  return {static_cast<uint32_t>(index % shape[0]), static_cast<uint32_t>(row % shape[1]),
          static_cast<uint32_t>(row / shape[1])};
}

// "[x,y,z]", as CUDA's messages have it.
std::string describePosition(const Dim3& position);

}  // namespace heddle::jit
