// The addresses that kernels may use. Nearly all lie in one reserved range, the device range, so
// that checking an address is one comparison. The others, such as registered host memory, are
// admitted one range at a time. All of this is thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle::jit {

struct AddressRange {
  uint64_t start = 0;
  uint64_t bytes = 0;

  [[nodiscard]] bool contains(uint64_t address) const { return address - start < bytes; }
};

struct DeviceRange : AddressRange {
  // The addresses on each side that fault: kWideMargin, or kNarrowMargin if the process may not
  // reserve that much, as under `ulimit -v`.
  uint64_t margin = 0;
};
const DeviceRange& deviceRange();

// Addresses that kernels may use, and that fault until they are given memory with mprotect or mmap.
// The size is whole pages. They start at `hint` if that is free. Null if there is no room.
std::byte* reserveAddresses(size_t bytes, size_t alignment, const void* hint = nullptr);
// Gives back what one call of reserveAddresses returned, and drops its memory.
void releaseAddresses(void* start, size_t bytes);

// Lets kernels use memory from elsewhere, until it is revoked by its start. Ranges do not overlap.
void admit(const void* start, size_t bytes);
void revoke(const void* start);
// Whether the address lies on a page of an admitted range, since a GPU maps whole pages too.
bool isAdmitted(uint64_t address);

struct AllocationFacts {
  // The same for addresses that may lead to the same memory, or 0 if CUDA does not know the
  // address.
  uint64_t id = 0;
  // The bytes from the address to its end, if it is this process's device or managed memory. Else
  // 0.
  uint64_t room = 0;
};
// Until one is set, any two addresses may lead to the same memory.
using AllocationFinder = AllocationFacts (*)(uint64_t address);
void setAllocationFinder(AllocationFinder finder);
AllocationFacts allocationAt(uint64_t address);

}  // namespace heddle::jit
