// Selectors are arguments that choose among a long kernel's parts, as the tag of a tensor's type
// does. Code for given values of them is a fraction of the whole, and so is its time to compile.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <optional>

#include "translator/sizes.h"

namespace heddle {

// Stored in the code cache as bytes.
struct Selectors {
  std::array<SizeField, 32> fields{};  // then empty ones
  // About so many selections take as long to compile as the whole kernel. 0 if it has no selectors.
  uint64_t affordable = 0;
};

// A selector with a large value is more likely a length or a pointer, and is left open.
inline std::optional<Size> selectorIn(const std::byte* parameters, SizeField field) {
  constexpr uint64_t kLargestValue = 255;
  if (field.home != SizeField::Home::Parameters || field.bytes == 0) return std::nullopt;
  Size size{field};
  std::memcpy(&size.value, parameters + field.offset, field.bytes);
  return size.value <= kLargestValue ? std::optional(size) : std::nullopt;
}

}  // namespace heddle
