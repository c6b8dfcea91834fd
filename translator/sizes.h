// A launch's sizes: the sides of its grid, the integers among its arguments, and those that it
// reads at fixed places in memory which stays the same while it runs. Code that is fitted to them
// holds them as constants, and serves only the launches that have them.
#pragma once

#include <compare>
#include <cstdint>

namespace heddle {

struct SizeField {
  enum class Home : uint8_t {
    Parameters,
    Grid,
    Constant,  // the variable whose address is at `base` in Launch::variables
    Pointee,   // what the word at `base` in the parameters points to
  };

  uint32_t offset = 0;  // from the start of its home
  uint8_t bytes = 0;    // at most 8
  Home home = Home::Parameters;
  uint16_t base = 0;  // in bytes

  auto operator<=>(const SizeField&) const = default;
};

// Stored in the code cache as bytes.
struct Size {
  SizeField field;
  uint64_t value = 0;

  auto operator<=>(const Size&) const = default;
};

constexpr SizeField gridSide(uint32_t dimension) {
  return {4 * dimension, 4, SizeField::Home::Grid};
}

}  // namespace heddle
