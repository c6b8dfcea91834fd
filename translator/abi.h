// The contract between generated code and the runtime that calls it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "translator/sizes.h"

namespace heddle {

using Dim3 = std::array<uint32_t, 3>;

inline constexpr uint32_t kWarpSize = 32;
inline constexpr uint32_t kMaxBlockThreads = 1024;

// A shared address is an offset from Block::shared; static variables come first, from offset 0.
// The buffer is readable and writable from kSharedMargin bytes below offset 0 to kSharedMargin
// bytes past the window, so vector code may touch the neighbours of a valid address.
inline constexpr uint32_t kSharedWindow = 256 * 1024;
inline constexpr uint32_t kSharedMargin = 4096;

// In a kernel that uses its cluster, Block::shared is the same in all of the cluster's blocks, and
// each block's window starts at its rank times the stride. So a shared address names its block.
inline constexpr uint32_t kMaxClusterBlocks = 16;
inline constexpr uint32_t kWindowStride = 2 * kSharedWindow;
inline constexpr uint32_t kClusterWindow = kMaxClusterBlocks * kWindowStride;

// A block has the barriers that PTX can name, and then one for each warpgroup.
inline constexpr uint32_t kNamedBarriers = 16;
inline constexpr uint32_t kWarpgroupThreads = 4 * kWarpSize;
inline constexpr uint32_t kBarriers = kNamedBarriers + (kMaxBlockThreads / kWarpgroupThreads);

// Device memory lies in one range, with a margin on each side in which every access faults. So an
// address that is less than the margin away from one in the range needs no check of its own.
inline constexpr uint64_t kWideMargin = uint64_t{1} << 44;
inline constexpr uint64_t kNarrowMargin = uint64_t{1} << 21;

// Constant while a launch runs.
struct Launch {
  Dim3 grid;
  Dim3 block;
  uint32_t dynamic_shared_bytes;
  const std::byte* parameters;     // laid out as ptx::Kernel::parameters says; aligned to 64
  const uint64_t* variables;       // the address of each of ptx::Program::variables()
  uint64_t grid_id;                // %gridid
  std::array<uint32_t, 4> envreg;  // %envreg0 to 3; cooperative groups find their workspace there
  void* host;                      // the launcher's own state, for routines
  Dim3 cluster{1, 1, 1};           // in blocks; it divides the grid
  uint32_t explicit_cluster = 0;   // %is_explicit_cluster
};

// Where a worker gathers its additions to some bytes of an array: see optimise/tallies.h.
struct TallyWindow {
  uint64_t start = 0;
  uint64_t bytes = 0;
  uint64_t copy = 0;
};
inline constexpr uint32_t kMostTallies = 4;

// One running block.
struct Block {
  const Launch* launch;
  std::byte* shared;   // aligned to 4096
  std::byte* scratch;  // KernelTraits::scratch_bytes for the vector tier; aligned to 64
  Dim3 id;
  uint32_t worker;  // %smid
  // The range that holds device memory.
  uint64_t device_start = 0;
  uint64_t device_bytes = 0;
  uint32_t rank = 0;                                // in its cluster, if KernelTraits::uses_cluster
  std::array<TallyWindow, kMostTallies> tallies{};  // in the order of their PointerGuards
  uint32_t recent_locks = 0;  // a hint that code keeps for itself: see gangs/regions/locks.cpp

  // The block's own part of `shared`.
  [[nodiscard]] std::byte* window() const { return shared + (size_t{rank} * kWindowStride); }
};

// The vector tier's entry: runs `count` blocks, from block->id onwards along x, and keeps
// block->id current.
using VectorEntry = void (*)(Block* block, uint32_t count);

// The name of a compiled kernel's entry, in either tier.
inline constexpr const char* kEntryName = "heddle_entry";

// A routine that computes on a whole warp's registers, such as a matrix product.
using WarpRegister = std::array<uint32_t, kWarpSize>;
using WarpRoutine = void (*)(uint32_t selector, const WarpRegister* in, WarpRegister* out);

enum class BarrierKind : uint8_t { Sync, Arrive, Count, And, Or };
enum class WarpReduction : uint8_t {
  Add,
  MinSigned,
  MaxSigned,
  MinUnsigned,
  MaxUnsigned,
  And,
  Or,
  Xor
};

enum class Tier : uint8_t { Vector, Threads, Dataflow };
constexpr const char* nameOf(Tier tier) {
  return tier == Tier::Vector ? "vector" : tier == Tier::Threads ? "threads" : "dataflow";
}

// What a kernel's code takes for granted of one word of its parameters.
struct PointerGuard {
  uint16_t offset = 0;
  uint8_t alignment = 1;
  bool known : 1 = false;  // it points into the range that holds device memory
  // Arguments are apart if none that is written shares an allocation with another that is accessed.
  bool accessed : 1 = false;
  bool written : 1 = false;
  uint8_t tally_bytes : 4 = 0;  // of each element, if the kernel only adds to them
};

inline constexpr uint32_t kKeptRungs = 5;  // of a ladder: see optimise/ladders.cpp

// Each launch checks these. If one fails, it runs code that does without: see Specialisation.
struct Guards {
  std::array<PointerGuard, 48> pointers{};
  uint8_t count = 0;
  bool wide_margins = false;  // device memory has kWideMargin
  bool apart = false;         // the arguments are apart
  uint8_t ladder_count = 0;
  std::array<uint16_t, 4> ladders{};  // the offsets of 32-bit arguments of at most kKeptRungs

  [[nodiscard]] std::span<const PointerGuard> all() const { return {pointers.data(), count}; }
};

// What the runtime must know to run a compiled kernel. Stored in the code cache as bytes.
struct KernelTraits {
  Tier tier = Tier::Threads;
  bool synchronises = false;  // threads tier: its threads may wait for each other, so need fibers
  bool waits_on_memory = false;      // has a spin loop, so its blocks must start in ascending order
  uint32_t static_shared_bytes = 0;  // dynamic shared memory starts here
  uint32_t local_bytes = 0;          // the stack that one thread needs, recursion aside
  uint32_t parameter_bytes = 0;
  bool recursive = false;
  bool flushes_subnormals = false;  // it must run with the CPU set to treat them as zeros
  uint64_t scratch_bytes = 0;
  // Gang widths that may be faster than the translator's choice, the likeliest first; then zeros.
  std::array<uint8_t, 4> other_widths{};
  Guards guards;
  // As bits, the dimensions along which blocks may run in any order if the arguments are apart.
  uint8_t free_dimensions = 0;
  bool uses_cluster = false;           // its blocks meet, or reach each other's shared memory
  std::array<SizeField, 192> sizes{};  // those that other code could be fitted to; then empty ones

  [[nodiscard]] bool hasOtherWidth(size_t index) const {
    return index < other_widths.size() && other_widths[index] != 0;
  }
  [[nodiscard]] bool hasParameter(int64_t offset, size_t bytes) const {
    return offset >= 0 && offset + bytes <= parameter_bytes;
  }
  // The guard of a word of the parameters, which is added if it is new. Null if there is no room.
  PointerGuard* guardAt(int64_t offset) {
    for (PointerGuard& guard : std::span(guards.pointers).first(guards.count)) {
      if (guard.offset == offset) return &guard;
    }
    if (guards.count == guards.pointers.size() || !hasParameter(offset, sizeof(uint64_t)))
      return nullptr;
    return &(guards.pointers[guards.count++] = {static_cast<uint16_t>(offset)});
  }
};

}  // namespace heddle
