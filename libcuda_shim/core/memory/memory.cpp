// The registry of address ranges, and the calls that allocate and free them.
#include "libcuda_shim/core/memory/memory.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <deque>
#include <iterator>
#include <map>
#include <mutex>

#include "jit/check/hooks.h"
#include "jit/memory/ranges.h"
#include "libcuda_shim/core/capture_rules.h"
#include "libcuda_shim/core/context.h"
#include "libcuda_shim/core/device.h"
#include "libcuda_shim/core/memory/heap.h"

namespace heddle::device {
namespace {

std::atomic<bool> had_huge_range = false;
// Counts the times that a range was removed or changed.
alignas(64) constinit std::atomic<uint64_t> range_changes = 1;

check::Origin originOf(const Allocation& allocation) {
  if (allocation.mapped || allocation.imported) return check::Origin::Mapped;
  if (allocation.variable) return check::Origin::Variable;
  constexpr std::array kOrigins{check::Origin::Device, check::Origin::Managed,
                                check::Origin::Pinned, check::Origin::Registered};
  return kOrigins.at(static_cast<size_t>(allocation.kind));
}

jit::AllocationFacts findAllocation(uint64_t address);

struct AddressSpace {
  using Ranges = std::map<const std::byte*, Allocation>;

  AddressSpace() {
    jit::setAllocationFinder(findAllocation);
    Context::setMemoryReleaser(releaseRangesOf);
  }

  void add(Allocation allocation) {
    allocation.id = newBufferId();
    ranges.emplace(allocation.base, allocation);
    used += allocation.block.size();
    noteSpan(allocation.size);
    if (allocation.kind == MemoryKind::Registered) jit::admit(allocation.base, allocation.size);
    if (check::isOn()) check::allocated(allocation.base, allocation.size, originOf(allocation));
  }

  // The checker can tell a use after a free only until the memory is handed out again.
  void quarantine(std::span<std::byte> block) {
    while (quarantined_bytes > check::kQuarantineBytes) {
      heap.release(quarantined.front());
      quarantined_bytes -= quarantined.front().size();
      quarantined.pop_front();
    }
    quarantined.push_back(block);
    quarantined_bytes += block.size();
  }

  Ranges::iterator remove(Ranges::iterator range) {
    ++range_changes;
    const std::span<std::byte> block = range->second.block;
    if (check::isOn()) check::freed(range->first);
    if (range->second.kind == MemoryKind::Registered) jit::revoke(range->first);
    if (range->second.unshare != nullptr) range->second.unshare(range->second);
    if (!block.empty()) check::isOn() ? quarantine(block) : heap.release(block);
    used -= block.size();
    return ranges.erase(range);
  }

  // The last range that overlaps the bytes from `first` to `last`.
  [[nodiscard]] const Allocation* overlapping(const std::byte* first, const std::byte* last) const {
    const auto next = ranges.upper_bound(last);
    if (next == ranges.begin()) return nullptr;
    const Allocation& range = std::prev(next)->second;
    return range.base + range.size > first ? &range : nullptr;
  }

  [[nodiscard]] size_t available() const { return total - std::min(used, total); }

  const size_t total = totalMemory();
  std::mutex mutex;
  Heap heap{total / 8};
  Ranges ranges;
  size_t used = 0;
  std::deque<std::span<std::byte>> quarantined;
  size_t quarantined_bytes = 0;
};

// Mappings count as one allocation, since they may adjoin or show the same pages. Each launch asks
// about its arguments, so a thread keeps its answers, and launches in many streams need no lock.
jit::AllocationFacts findAllocation(uint64_t address) {
  struct Answer {
    uint64_t address;
    uint64_t changes;
    jit::AllocationFacts allocation;
  };
  static constinit thread_local std::array<Answer, 31> answers{};
  Answer& answer = answers[address % answers.size()];
  if (answer.address == address && answer.changes == range_changes) return answer.allocation;

  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  const auto* byte = std::bit_cast<const std::byte*>(address);
  const Allocation* range = space.overlapping(byte, byte);
  if (range == nullptr) return {};
  const bool is_own = !range->mapped && !range->imported;
  const bool on_device = range->kind == MemoryKind::Device || range->kind == MemoryKind::Managed;
  answer = {address,
            range_changes,
            {is_own ? range->id : UINT64_MAX,
             is_own && on_device ? range->size - (byte - range->base) : 0}};
  return answer.allocation;
}

Allocation describe(const Context& context, MemoryKind kind, size_t size, unsigned flags) {
  return {.size = size,
          .kind = kind,
          .flags = flags,
          .device = context.device().ordinal(),
          .context = handleOf(context)};
}

Status allocate(const Allocation& wanted, void*& pointer, size_t alignment = 1) {
  HEDDLE_CHECK(refuseIfUnsafe());
  pointer = wanted.size != 0 ? allocateRange(wanted, alignment) : nullptr;
  return pointer != nullptr || wanted.size == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

Status refuseFree(const void* pointer) {
  if (check::isOn()) check::refusedFree(pointer);
  return cudaErrorInvalidValue;
}

// Queued work may still use the memory, so this waits for each context that can reach it.
Status releaseWhenIdle(Context& context, const Allocation& allocation) {
  HEDDLE_CHECK(refuseIfUnsafe());
  HEDDLE_CHECK(context.synchronise());
  const auto owner = find<Context>(allocation.context);
  for (const auto& other : Context::all()) {
    const bool involved =
        allocation.kind != MemoryKind::Device || (owner && other->reaches(*owner));
    if (involved && other.get() != &context) other->drain();
  }
  releaseRange(allocation.base);
  return cudaSuccess;
}

}  // namespace

std::byte* allocateRange(Allocation wanted, size_t alignment) {
  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  if (wanted.size > space.available()) return nullptr;
  alignment = std::max(alignment, alignmentFor(wanted.size));
  wanted.block = space.heap.allocate(wanted.size + (alignment > Heap::kAlignment ? alignment : 0));
  if (wanted.block.empty()) return nullptr;
  wanted.base =
      std::bit_cast<std::byte*>(roundUp(std::bit_cast<size_t>(wanted.block.data()), alignment));
  space.add(wanted);
  return wanted.base;
}

bool adoptRange(const Allocation& allocation) {
  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  if (space.overlapping(allocation.base, allocation.base + allocation.size - 1) != nullptr) {
    return false;
  }
  space.add(allocation);
  return true;
}

void releaseRange(const void* base) {
  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  const auto range = space.ranges.find(static_cast<const std::byte*>(base));
  if (range != space.ranges.end()) space.remove(range);
}

Status freeVariable(const Allocation& range, const void* pointer,
                    const scheduler::Ticket& last_use) {
  return range.free != nullptr && range.base == pointer ? range.free(range, last_use)
                                                        : cudaErrorInvalidValue;
}

void releaseRangesOf(const Context& context) {
  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  for (auto range = space.ranges.begin(); range != space.ranges.end();) {
    const bool owned = range->second.context == handleOf(context) && !range->second.variable;
    range = owned ? space.remove(range) : std::next(range);
  }
}

std::optional<Allocation> findRange(const void* address) {
  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  const auto* byte = static_cast<const std::byte*>(address);
  const Allocation* range = space.overlapping(byte, byte);
  return range != nullptr ? std::optional(*range) : std::nullopt;
}

bool updateRange(const void* base, const std::function<bool(Allocation&)>& change) {
  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  const auto range = space.ranges.find(static_cast<const std::byte*>(base));
  ++range_changes;
  return range != space.ranges.end() && change(range->second);
}

void renewRange(const void* base, size_t size) {
  updateRange(base, [size](Allocation& range) {
    range.size = size;
    noteSpan(size);
    range.freed = false;
    range.sync_memops = false;
    range.advice = nullptr;
    range.id = newBufferId();
    return true;
  });
}

bool canAccess(const Allocation& range, const void* address, size_t size, bool written) {
  const int needed = written ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
  std::optional<Allocation> next;
  for (const Allocation* part = &range; part->access >= needed; part = &*next) {
    if (size <= part->bytesFrom(address)) return true;
    if (!part->mapped) break;
    size -= part->bytesFrom(address);
    address = part->base + part->size;
    next = findRange(address);
    if (!next || !next->mapped) break;
  }
  return false;
}

uint64_t newBufferId() {
  static constinit std::atomic<uint64_t> last = 0;
  return ++last;
}

bool chargeMemory(size_t size) {
  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  if (size > space.available()) return false;
  space.used += size;
  return true;
}

void refundMemory(size_t size) {
  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  space.used -= size;
}

bool hasHadHugeRange() { return had_huge_range; }

void noteSpan(size_t size) {
  if (size > UINT32_MAX) had_huge_range = true;
}

Expected<int> ownerAt(const CUmemLocation& location) {
  switch (location.type) {
    case CU_MEM_LOCATION_TYPE_DEVICE:
      if (findDevice(location.id) == nullptr) return cudaErrorInvalidDevice;
      return location.id;
    case CU_MEM_LOCATION_TYPE_HOST:
    case CU_MEM_LOCATION_TYPE_HOST_NUMA: return cudaCpuDeviceId;
    default: return cudaErrorInvalidValue;
  }
}

Status checkHandleTypes(int types) {
  if ((types & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) == 0) return cudaSuccess;
  return unsupported("sharing memory by anything but a file descriptor");
}

Status checkAccessList(const CUmemAccessDesc* list, size_t count) {
  if (list == nullptr || count == 0) return cudaErrorInvalidValue;
  for (const auto& [location, flags] : std::span(list, count)) {
    HEDDLE_CHECK(ownerAt(location).status());
    if (flags != CU_MEM_ACCESS_FLAGS_PROT_NONE && flags != CU_MEM_ACCESS_FLAGS_PROT_READ &&
        flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
      return cudaErrorInvalidValue;
    }
  }
  return cudaSuccess;
}

void getMemoryInfo(Context& /*context*/, size_t* free_bytes, size_t* total_bytes) {
  auto& space = immortal<AddressSpace>();
  const std::scoped_lock lock(space.mutex);
  if (free_bytes != nullptr) *free_bytes = space.available();
  if (total_bytes != nullptr) *total_bytes = space.total;
}

Status allocateDevice(Context& context, void*& pointer, size_t size) {
  return allocate(describe(context, MemoryKind::Device, size, 0), pointer);
}

Status allocatePitched(Context& context, void*& pointer, size_t& pitch, size_t width, size_t height,
                       size_t depth) {
  if (width > totalMemory()) return cudaErrorMemoryAllocation;
  pitch = roundUp(width, Heap::kAlignment);
  size_t size = 0;
  if (__builtin_mul_overflow(pitch, height, &size) || __builtin_mul_overflow(size, depth, &size)) {
    return cudaErrorMemoryAllocation;
  }
  return allocateDevice(context, pointer, size);
}

Status allocateManaged(Context& context, void*& pointer, size_t size, unsigned flags) {
  if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost) return cudaErrorInvalidValue;
  return allocate(describe(context, MemoryKind::Managed, size, flags), pointer);
}

Status allocatePinned(Context& context, void*& pointer, size_t size, unsigned flags) {
  constexpr unsigned kKnown =
      cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
  if ((flags & ~kKnown) != 0) return cudaErrorInvalidValue;
  // Programs pass pinned buffers to direct I/O, which needs whole pages.
  return allocate(describe(context, MemoryKind::Pinned, size, flags | cudaHostAllocMapped), pointer,
                  size >= kPage ? kPage : 1);
}

Status freeDevice(Context& context, void* pointer) {
  if (pointer == nullptr) return refuseIfUnsafe();
  const auto range = findRange(pointer);
  if (range && range->variable) return freeVariable(*range, pointer, {});
  if (!range || range->base != pointer) return refuseFree(pointer);
  if (range->pool != nullptr) return range->free(*range, {});
  if (range->onHost() || range->freed || range->imported) return refuseFree(pointer);
  return releaseWhenIdle(context, *range);
}

Status freePinned(Context& context, void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  const auto range = findRange(pointer);
  if (!range || range->base != pointer || range->kind != MemoryKind::Pinned ||
      range->pool != nullptr || range->variable) {
    return refuseFree(pointer);
  }
  return releaseWhenIdle(context, *range);
}

Status registerHost(Context& context, void* pointer, size_t size, unsigned flags) {
  constexpr unsigned kKnown = cudaHostRegisterPortable | cudaHostRegisterMapped |
                              cudaHostRegisterIoMemory | cudaHostRegisterReadOnly;
  const bool wraps = size > ~std::bit_cast<size_t>(pointer);
  if (pointer == nullptr || size == 0 || wraps || (flags & ~kKnown) != 0)
    return cudaErrorInvalidValue;
  if (const auto known = findRange(pointer); known && known->kind != MemoryKind::Registered) {
    return cudaErrorInvalidValue;
  }
  Allocation range =
      describe(context, MemoryKind::Registered, size, flags | cudaHostRegisterMapped);
  range.base = static_cast<std::byte*>(pointer);
  return adoptRange(range) ? cudaSuccess : cudaErrorHostMemoryAlreadyRegistered;
}

Status unregisterHost(Context& context, void* pointer) {
  const auto range = findRange(pointer);
  if (!range) return pointer != nullptr ? cudaErrorHostMemoryNotRegistered : cudaErrorInvalidValue;
  if (range->base != pointer || range->kind != MemoryKind::Registered) return cudaErrorInvalidValue;
  return releaseWhenIdle(context, *range);
}

Status getMappedPointer(Context& /*context*/, void*& mapped, void* pointer, unsigned flags) {
  const auto range = findRange(pointer);
  if (flags != 0 || !range || range->kind == MemoryKind::Device) return cudaErrorInvalidValue;
  mapped = pointer;
  return cudaSuccess;
}

Status getHostFlags(Context& /*context*/, unsigned& flags, void* pointer) {
  const auto range = findRange(pointer);
  if (!range || !range->onHost()) return cudaErrorInvalidValue;
  flags = range->flags;
  return cudaSuccess;
}

}  // namespace heddle::device
