#include "jit/memory/ranges.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <fstream>
#include <map>
#include <mutex>
#include <utility>

#include "jit/memory/free_ranges.h"
#include "translator/abi.h"

namespace heddle::jit {
namespace {

constexpr uint64_t kPage = 4096;
// With its margins, three eighths of a process's addresses. Allocators reserve many times the
// device's memory.
constexpr uint64_t kLargestRange = uint64_t{1} << 44;
constexpr uint64_t kModestRange = uint64_t{1} << 35;

// Without MAP_NORESERVE, the system counts the memory when mprotect makes it writable.
std::byte* mapNothing(void* start, uint64_t bytes, int flags = 0) {
  void* mapping = mmap(start, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  return mapping != MAP_FAILED ? static_cast<std::byte*>(mapping) : nullptr;
}

int64_t residentBytes() {
  int64_t size = 0;
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * static_cast<int64_t>(kPage);
}

// Linux keeps one record for a reservation, but an emulator may keep one for each of its pages.
bool reservingTakesMemory() {
  const int64_t before = residentBytes();
  std::byte* trial = mapNothing(nullptr, kModestRange);
  if (trial == nullptr) return true;
  const int64_t taken = residentBytes() - before;
  munmap(trial, kModestRange);
  return std::cmp_greater(taken, kModestRange / kPage * sizeof(uint32_t));
}

// The largest that the system allows. Under a limit on addresses, most are left to the program.
DeviceRange reserveDeviceRange() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  const uint64_t most = reservingTakesMemory() ? kModestRange : kLargestRange;
  for (uint64_t bytes = std::bit_floor(std::min<uint64_t>(most, limit.rlim_cur / 4));
       bytes > kNarrowMargin; bytes /= 2) {
    const uint64_t margin = bytes >= kWideMargin ? kWideMargin : kNarrowMargin;
    if (const std::byte* start = mapNothing(nullptr, bytes + 2 * margin)) {
      return {{std::bit_cast<uint64_t>(start) + margin, bytes}, margin};
    }
  }
  return {};
}

// Where the device range has no room.
std::byte* reserveElsewhere(size_t bytes, size_t alignment) {
  std::byte* wider = mapNothing(nullptr, bytes + alignment);
  if (wider == nullptr) return nullptr;
  const size_t lead = -std::bit_cast<size_t>(wider) % alignment;
  if (lead != 0) munmap(wider, lead);
  munmap(wider + lead + bytes, alignment - lead);
  admit(wider + lead, bytes);
  return wider + lead;
}

struct RangeRegistry {
  RangeRegistry() { free.add(range.start, range.bytes); }

  const DeviceRange range = reserveDeviceRange();
  std::mutex mutex;
  FreeRanges free;
  std::map<uint64_t, uint64_t> admitted;  // sizes by start
  std::atomic<uint64_t> revocations = 0;
};

RangeRegistry& registry() {
  static RangeRegistry& never_destroyed = *new RangeRegistry;
  return never_destroyed;
}

// The admitted ranges that a thread found last, so that a kernel's accesses need no lock.
struct Recent {
  std::array<AddressRange, 8> pages;
  size_t found = 0;
  uint64_t revocations = 0;
};
thread_local constinit Recent recent;

constinit std::atomic<AllocationFinder> allocation_finder{
    [](uint64_t) { return AllocationFacts{.id = 1}; }};

}  // namespace

const DeviceRange& deviceRange() { return registry().range; }

std::byte* reserveAddresses(size_t bytes, size_t alignment, const void* hint) {
  {
    const std::scoped_lock lock(registry().mutex);
    const auto wanted = std::bit_cast<uint64_t>(hint);
    if (wanted % alignment == 0 && registry().free.takeAt(wanted, bytes)) {
      return std::bit_cast<std::byte*>(wanted);
    }
    if (const auto start = registry().free.take(bytes, alignment)) {
      return std::bit_cast<std::byte*>(*start);
    }
  }
  return reserveElsewhere(bytes, alignment);
}

void releaseAddresses(void* start, size_t bytes) {
  if (!deviceRange().contains(std::bit_cast<uint64_t>(start))) {
    revoke(start);
    munmap(start, bytes);
  } else if (mapNothing(start, bytes, MAP_FIXED) != nullptr) {
    const std::scoped_lock lock(registry().mutex);
    registry().free.add(std::bit_cast<uint64_t>(start), bytes);
  }
}

void admit(const void* start, size_t bytes) {
  const std::scoped_lock lock(registry().mutex);
  registry().admitted[std::bit_cast<uint64_t>(start)] = bytes;
}

void revoke(const void* start) {
  const std::scoped_lock lock(registry().mutex);
  registry().revocations += registry().admitted.erase(std::bit_cast<uint64_t>(start));
}

bool isAdmitted(uint64_t address) {
  RangeRegistry& known = registry();
  Recent& own = recent;
  if (const uint64_t now = known.revocations; now != own.revocations) own = {.revocations = now};
  const auto has = [&](const AddressRange& pages) { return pages.contains(address); };
  if (std::ranges::any_of(own.pages, has)) return true;

  const std::scoped_lock lock(known.mutex);
  const auto next = known.admitted.upper_bound(address | (kPage - 1));
  if (next == known.admitted.begin()) return false;
  const auto [start, bytes] = *std::prev(next);
  const uint64_t first = start / kPage * kPage;
  AddressRange& pages = own.pages[own.found++ % own.pages.size()];
  pages = {first, (start - first + bytes + kPage - 1) / kPage * kPage};
  return has(pages);
}

void setAllocationFinder(AllocationFinder finder) { allocation_finder = finder; }

AllocationFacts allocationAt(uint64_t address) {
  return allocation_finder.load(std::memory_order_relaxed)(address);
}

}  // namespace heddle::jit
