// The heap behind malloc and free in kernels.
#include "jit/runtime/heap.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "jit/check/hooks.h"
#include "jit/kernel.h"
#include "jit/runtime/context.h"
#include "jit/runtime/fault.h"
#include "jit/runtime/routine.h"

namespace heddle::jit {
namespace {

constexpr uint64_t kDefaultHeapBytes = uint64_t{8} << 20;
constexpr uint64_t kAlignment = 16;

// Best fit, with the records kept outside the heap, where a kernel's overrun cannot damage them.
class Heap {
 public:
  bool resize(uint64_t bytes) {
    if (!memory_) bytes_ = bytes;
    return !memory_;
  }

  uint64_t allocate(uint64_t bytes) {
    if (!memory_ && !map()) return 0;
    if (bytes > wholePages(bytes_)) return 0;
    if (!check::isOn()) return take(bytes);
    uint64_t address = take(bytes + kAlignment);
    if (address == 0) {
      for (const auto& [start, size] : std::exchange(quarantined_, {})) recycle(start, size);
      address = take(bytes + kAlignment);
    }
    if (address != 0) check::allocated(std::bit_cast<void*>(address), bytes, check::Origin::Heap);
    return address;
  }

  bool release(uint64_t address) {
    const auto used = used_.extract(address);
    if (!used) return false;
    if (check::isOn()) {
      check::freed(std::bit_cast<void*>(address));
      quarantined_[address] = used.mapped();
    } else {
      recycle(address, used.mapped());
    }
    return true;
  }

  [[nodiscard]] uint64_t bytesFrom(uint64_t address) const {
    const auto next = used_.upper_bound(address);
    if (next == used_.begin()) return 0;
    const auto [start, bytes] = *std::prev(next);
    return std::max(start + bytes, address) - address;
  }

  void reset() {
    while (!used_.empty()) release(used_.begin()->first);
    *this = Heap();
  }

 private:
  using Ranges = std::map<uint64_t, uint64_t>;  // sizes by address

  uint64_t take(uint64_t bytes) {
    bytes = (std::max<uint64_t>(bytes, 1) + kAlignment - 1) / kAlignment * kAlignment;
    const auto best = free_by_size_.lower_bound({bytes, 0});
    if (best == free_by_size_.end()) return 0;
    const uint64_t address = best->second;
    const uint64_t available = removeFree(free_.find(address));
    if (available > bytes) addFree(address + bytes, available - bytes);
    used_[address] = bytes;
    return address;
  }

  void recycle(uint64_t address, uint64_t bytes) {
    if (const auto next = free_.find(address + bytes); next != free_.end()) {
      bytes += removeFree(next);
    }
    if (auto before = free_.lower_bound(address); before != free_.begin()) {
      --before;
      if (before->first + before->second == address) {
        address = before->first;
        bytes += removeFree(before);
      }
    }
    addFree(address, bytes);
  }

  bool map() {
    // One page more than is handed out, since programs read slightly past their arrays.
    // The checker leaves a gap after each block.
    const size_t bytes = wholePages(bytes_) * (check::isOn() ? 2 : 1);
    memory_ = Mapping(Stack::kGuardBytes, bytes + wholePages(1), Stack::kGuardBytes);
    if (memory_) addFree(reinterpret_cast<uint64_t>(memory_.begin()), bytes);
    return static_cast<bool>(memory_);
  }

  void addFree(uint64_t address, uint64_t bytes) {
    free_[address] = bytes;
    free_by_size_.emplace(bytes, address);
  }

  uint64_t removeFree(Ranges::iterator range) {
    const auto [address, bytes] = *range;
    free_by_size_.erase({bytes, address});
    free_.erase(range);
    return bytes;
  }

  uint64_t bytes_ = kDefaultHeapBytes;
  Mapping memory_;
  Ranges used_;
  Ranges free_;
  Ranges quarantined_;  // freed, and kept from reuse for the checker
  std::set<std::pair<uint64_t, uint64_t>> free_by_size_;
};

constinit std::mutex heap_mutex;

Heap& sharedHeap() {
  static Heap& never_destroyed = *new Heap;
  return never_destroyed;
}

template <class Action>
auto withHeap(const Action& action) {
  const std::scoped_lock lock(heap_mutex);
  return action(sharedHeap());
}

uint64_t deviceMalloc(Block* /*block*/, uint64_t bytes) { return allocateOnHeap(bytes); }

void deviceFree(Block* block, uint64_t address) {
  if (address != 0 && !releaseToHeap(address)) {
    raiseFault(block, Fault::Kind::IllegalAddress,
               "free of an address that malloc did not return, or that is already free");
  }
}

HEDDLE_ROUTINE(heddle_malloc, deviceMalloc);
HEDDLE_ROUTINE(heddle_free, deviceFree);

}  // namespace

uint64_t allocateOnHeap(uint64_t bytes) {
  return withHeap([&](Heap& heap) { return heap.allocate(bytes); });
}

bool releaseToHeap(uint64_t address) {
  return withHeap([&](Heap& heap) { return heap.release(address); });
}

size_t heapBytesFrom(uint64_t address) {
  return withHeap([&](Heap& heap) { return heap.bytesFrom(address); });
}

bool setDeviceHeapSize(uint64_t bytes) {
  return withHeap([&](Heap& heap) { return heap.resize(bytes); });
}

void resetDeviceHeap() {
  withHeap([](Heap& heap) { heap.reset(); });
}

}  // namespace heddle::jit
