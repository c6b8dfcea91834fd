// The allocator behind all memory that the APIs hand out: best fit within huge-page arenas.
// Its books are kept apart from the memory, out of reach of a kernel's stray writes.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <utility>

namespace heddle::device {

constexpr size_t roundUp(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// Not thread-safe.
class Heap {
 public:
  static constexpr size_t kAlignment = 256;

  // Unused arenas of up to `idle_limit` bytes in all are kept, as their pages are already mapped.
  explicit Heap(size_t idle_limit) : idle_limit_(idle_limit) {}

  // At least `size` bytes aligned to kAlignment, or nothing if the system refuses. The memory on
  // both sides is readable, as real programs read slightly past their arrays.
  std::span<std::byte> allocate(size_t size);
  void release(std::span<std::byte> block);

 private:
  using FreeBlocks = std::map<std::byte*, size_t>;

  bool addArena(size_t size);
  void trim(size_t limit);
  void addFree(std::byte* start, size_t size);
  void removeFree(FreeBlocks::iterator block);

  struct Arena {
    size_t size;
    std::span<std::byte> mapping;  // with its margins, which also keep arenas from merging
  };
  size_t idle_limit_;
  std::map<std::byte*, Arena> arenas_;
  FreeBlocks free_;
  std::set<std::pair<size_t, std::byte*>> free_by_size_;
};

}  // namespace heddle::device
