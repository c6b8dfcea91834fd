// Sends the calls of a CUDA runtime that is linked into a loaded object to Heddle's own.
#pragma once

#include <link.h>

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

namespace heddle::loader {

struct LoadedObject {
  const char* path = nullptr;  // empty for the main program
  uintptr_t bias = 0;          // what to add to an address in the file
  std::span<const Elf64_Phdr> segments;

  [[nodiscard]] bool contains(uintptr_t address) const;
  [[nodiscard]] std::string_view soname() const;
  // Whether the text is in the name of a symbol or library that the object has or needs.
  [[nodiscard]] bool mentions(std::string_view text) const;
  // The value of an entry in the dynamic section, or 0.
  [[nodiscard]] uint64_t dynamic(int64_t tag) const;
  // What such an entry points to, or null.
  template <class T>
  [[nodiscard]] const T* table(int64_t tag) const {
    const uint64_t value = dynamic(tag);
    // The dynamic linker adds the bias itself, unless the section is read-only.
    return std::bit_cast<const T*>(value != 0 && value < bias ? value + bias : value);
  }
};

inline LoadedObject objectOf(const dl_phdr_info& info) {
  return {info.dlpi_name, info.dlpi_addr, {info.dlpi_phdr, info.dlpi_phnum}};
}

// Redirects all the entry points of the object's runtime, or none and says why. Does nothing if it
// has no runtime. Must come before the object's constructors, and may come before the library's.
void redirect(const LoadedObject& object);

}  // namespace heddle::loader
