#include "jit/execute/guards.h"

#include <sys/auxv.h>

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <cstring>

#include "jit/memory/ranges.h"

namespace heddle::jit {
namespace {

// An optional argument is often null. That is as safe as the device range's margin, unless the
// program itself lies at a low address, as one that is not position-independent does.
bool nullHasMargin() {
  static const bool has = getauxval(AT_PHDR) > kWideMargin;
  return has;
}

uint64_t idOfAllocation(uint64_t address) { return allocationAt(address).id; }

template <class FindAllocation>
bool areApart(const Guards& guards, const std::byte* parameters, FindAllocation find_allocation) {
  struct Use {
    uint64_t allocation;
    bool written;
  };
  boost::container::static_vector<Use, std::tuple_size_v<decltype(guards.pointers)>> uses;
  for (const PointerGuard& guard : guards.all()) {
    const uint64_t address = wordAt(parameters + guard.offset);
    if (!guard.accessed || address == 0) continue;
    const uint64_t allocation = find_allocation(address);
    const auto clashes = [&](const Use& use) {
      return use.allocation == allocation && (use.written || guard.written);
    };
    // A pointer just outside its allocation, as for indices from 1, may lead into any.
    if (allocation == 0 || std::ranges::any_of(uses, clashes)) return false;
    uses.push_back({allocation, guard.written});
  }
  return true;
}

template <class FindAllocation>
FailedGuards failuresOf(const Guards& guards, const std::byte* parameters,
                        FindAllocation find_allocation) {
  const DeviceRange& device = deviceRange();
  const auto fails = [&](const PointerGuard& guard) {
    const uint64_t address = wordAt(parameters + guard.offset);
    return (address & (guard.alignment - 1)) != 0 ||
           (guard.known && !device.contains(address) && (address != 0 || !nullHasMargin()));
  };
  const auto is_tall = [&](uint16_t offset) {
    return wordAt<uint32_t>(parameters + offset) > kKeptRungs;
  };
  return {
      .foreign = (guards.wide_margins && device.margin != kWideMargin) ||
                 std::ranges::any_of(guards.all(), fails),
      .aliased = guards.apart && !areApart(guards, parameters, find_allocation),
      .tall = std::ranges::any_of(std::span(guards.ladders).first(guards.ladder_count), is_tall)};
}

}  // namespace

bool argumentsAreApart(const Guards& guards, const Launch& launch) {
  return areApart(guards, launch.parameters, idOfAllocation);
}

// Empty if the launch may write it.
std::span<const std::byte> LaunchSizes::memoryOf(SizeField field) const {
  const bool is_pointee = field.home == SizeField::Home::Pointee;
  const uint64_t address = is_pointee ? wordAt(launch_.parameters + field.base)
                                      : launch_.variables[field.base / sizeof(uint64_t)];
  const AllocationFacts home = allocationAt(address);
  const auto may_write = [&](const PointerGuard& guard) {
    if (!guard.written) return false;
    const uint64_t allocation = idOfAllocation(wordAt(launch_.parameters + guard.offset));
    return allocation == 0 || allocation == home.id;
  };
  if (is_pointee && std::ranges::any_of(guards_.all(), may_write)) return {};
  return {std::bit_cast<const std::byte*>(address), home.room};
}

Size LaunchSizes::of(SizeField field) {
  using enum SizeField::Home;
  const std::byte* start =
      field.home == Grid ? reinterpret_cast<const std::byte*>(&launch_.grid) : launch_.parameters;
  if (field.home == Constant || field.home == Pointee) {
    if (field.home != last_stored_.home || field.base != last_stored_.base)
      memory_ = memoryOf(field);
    last_stored_ = field;
    if (memory_.size() < uint64_t{field.offset} + field.bytes) return {field, kUnknownSize};
    start = memory_.data();
  }
  Size size{field};
  std::memcpy(&size.value, start + field.offset, field.bytes);
  return size;
}

FailedGuards checkGuards(const Guards& guards, const Launch& launch) {
  return failuresOf(guards, launch.parameters, idOfAllocation);
}

Result<const Code*> codeFor(const Code& code, const Launch& launch) {
  const auto failed = checkGuards(code.traits.guards, launch);
  if (!failed && !code.deferred && !code.selected) return &code;
  const auto other = code.selected ? code.selected(launch)
                     : failed      ? code.unguarded(failed)
                                   : code.deferred();
  return other ? codeFor(**other, launch) : other.error();
}

SampleArguments::SampleArguments(std::span<const std::byte> parameters)
    : parameters_(parameters.begin(), parameters.end()) {
  for (size_t offset = 0; offset + sizeof(uint64_t) <= parameters.size();
       offset += sizeof(uint64_t)) {
    const uint64_t word = wordAt(&parameters[offset]);
    allocations_[word] = idOfAllocation(word);
  }
}

FailedGuards SampleArguments::check(const Guards& guards) const {
  return failuresOf(guards, parameters_.data(), [&](uint64_t address) {
    const auto known = allocations_.find(address);
    return known != allocations_.end() ? known->second : 0;
  });
}

}  // namespace heddle::jit
