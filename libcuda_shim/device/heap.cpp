// Arenas and their free blocks.
#include "libcuda_shim/device/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <iterator>

namespace heddle::device {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kSmallestArena = size_t{64} << 20;
constexpr size_t kMargin = kHugePage;

// The gap after a block absorbs small overruns. After a large block it is wider, so that arrays
// whose size is a power of two do not fall on the same cache sets.
size_t gapAfter(size_t size) { return (size >= size_t{64} << 10 ? 5 : 1) * Heap::kAlignment; }

}  // namespace

std::span<std::byte> Heap::allocate(size_t size) {
  size = roundUp(size, kAlignment) + gapAfter(size);
  auto best = free_by_size_.lower_bound({size, nullptr});
  if (best == free_by_size_.end()) {
    if (!addArena(size)) {
      trim(0);
      if (!addArena(size)) return {};
    }
    best = free_by_size_.lower_bound({size, nullptr});
  }
  const auto [available, start] = *best;
  removeFree(free_.find(start));
  if (available > size) addFree(start + size, available - size);
  return {start, size};
}

void Heap::release(std::span<std::byte> block) {
  std::byte* start = block.data();
  size_t size = block.size();
  if (const auto next = free_.find(start + size); next != free_.end()) {
    size += next->second;
    removeFree(next);
  }
  if (const auto next = free_.lower_bound(start); next != free_.begin()) {
    if (const auto previous = std::prev(next); previous->first + previous->second == start) {
      start = previous->first;
      size += previous->second;
      removeFree(previous);
    }
  }
  addFree(start, size);
  if (size >= kSmallestArena) trim(idle_limit_);
}

bool Heap::addArena(size_t size) {
  size = std::max(roundUp(size, kHugePage), kSmallestArena);
  const size_t mapped = size + 2 * kMargin + kHugePage;
  void* mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return false;
  auto* start =
      std::bit_cast<std::byte*>(roundUp(std::bit_cast<size_t>(mapping) + kMargin, kHugePage));
  madvise(start, size, MADV_HUGEPAGE);  // only a hint: small pages work too
  arenas_.emplace(start, Arena{size, {static_cast<std::byte*>(mapping), mapped}});
  addFree(start, size);
  return true;
}

void Heap::trim(size_t limit) {
  size_t kept = 0;
  for (auto arena = arenas_.begin(); arena != arenas_.end();) {
    const auto [size, mapping] = arena->second;
    const auto block = free_.find(arena->first);
    const bool idle = block != free_.end() && block->second == size;
    if (idle && kept + size > limit) {
      removeFree(block);
      munmap(mapping.data(), mapping.size());
      arena = arenas_.erase(arena);
      continue;
    }
    if (idle) kept += size;
    ++arena;
  }
}

void Heap::addFree(std::byte* start, size_t size) {
  free_.emplace(start, size);
  free_by_size_.emplace(size, start);
}

void Heap::removeFree(FreeBlocks::iterator block) {
  free_by_size_.erase({block->second, block->first});
  free_.erase(block);
}

}  // namespace heddle::device
