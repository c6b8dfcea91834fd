#include "jit/execute/tallies.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "jit/execute/guards.h"

namespace heddle::jit {
namespace {

// A copy is cleared and read through, which must cost less than a lock for each thread.
constexpr uint64_t kBytesForEachThread = 32;
constexpr uint64_t kLargestCopy = 1 << 20;

template <class Element>
void addCopy(const std::vector<uint64_t>& copy, Element* to) {
  using Word = std::array<Element, sizeof(uint64_t) / sizeof(Element)>;
  for (const uint64_t word : copy) {
    for (const Element sum : std::bit_cast<Word>(word)) {
      if (sum != 0) std::atomic_ref(*to).fetch_add(sum, std::memory_order_relaxed);
      ++to;
    }
  }
}

}  // namespace

TallyArrays findTallies(const KernelTraits& traits, const Launch& launch, uint64_t threads) {
  TallyArrays arrays;
  for (const PointerGuard& guard : traits.guards.all()) {
    const uint64_t start = wordAt(launch.parameters + guard.offset);
    // What passes for an absent array may be the offset from a pointer that arithmetic has hidden.
    if (start == 0 && guard.accessed) return {};
    if (guard.tally_bytes == 0) continue;
    const uint64_t bytes = allocationAt(start).room / guard.tally_bytes * guard.tally_bytes;
    const bool pays = start % guard.tally_bytes == 0 &&
                      bytes <= std::min(threads * kBytesForEachThread, kLargestCopy);
    arrays.push_back({{start, pays ? bytes : 0}, guard.tally_bytes});
  }
  const bool may_copy = std::ranges::any_of(arrays, &TallyArray::bytes) &&
                        !traits.waits_on_memory && argumentsAreApart(traits.guards, launch);
  return may_copy ? arrays : TallyArrays();
}

TallyCopies::TallyCopies(const TallyArrays& arrays) : arrays_(arrays) {
  for (const TallyArray& array : arrays)
    copies_.emplace_back((array.bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t));
}

TallyCopies::~TallyCopies() {
  for (size_t i = 0; i < copies_.size(); ++i) {
    if (arrays_[i].element_bytes == sizeof(uint32_t)) {
      addCopy(copies_[i], std::bit_cast<uint32_t*>(arrays_[i].start));
    } else {
      addCopy(copies_[i], std::bit_cast<uint64_t*>(arrays_[i].start));
    }
  }
}

void TallyCopies::lendTo(Block& block) const {
  block.tallies = {};
  for (size_t i = 0; i < copies_.size(); ++i)
    block.tallies[i] = {arrays_[i].start, arrays_[i].bytes,
                        std::bit_cast<uint64_t>(copies_[i].data())};
}

}  // namespace heddle::jit
