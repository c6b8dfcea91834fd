// A bounds-checked view of a 64-bit little-endian ELF file: a host object or a cubin.
#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace heddle::loader {

using Bytes = std::span<const std::byte>;

// The part of `bytes` at `offset`, if all of it is there.
inline std::optional<Bytes> slice(Bytes bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.subspan(offset, size);
}

template <class T>
std::optional<T> read(Bytes bytes, uint64_t offset = 0) {
  const auto part = slice(bytes, offset, sizeof(T));
  if (!part) return std::nullopt;
  T value;
  std::memcpy(&value, part->data(), sizeof(T));
  return value;
}

inline std::string_view asText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// The text from `offset` to the next zero byte, or to the end.
std::string_view stringAt(Bytes bytes, uint64_t offset);

struct Section {
  std::string_view name;
  Elf64_Shdr header{};
  Bytes contents;  // empty if it takes no room in the file

  // The contents from an address onwards; empty if the address is not in this section.
  [[nodiscard]] Bytes from(uint64_t address) const {
    const uint64_t offset = address - header.sh_addr;
    return offset < contents.size() ? contents.subspan(offset) : Bytes{};
  }
};

class Elf {
 public:
  static bool hasMagic(Bytes file) { return asText(file).starts_with(ELFMAG); }
  // Nothing if the header or a section lies outside the file. The bytes must outlive the result.
  static std::optional<Elf> parse(Bytes file);

  [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
  [[nodiscard]] std::span<const Section> sections() const { return sections_; }
  [[nodiscard]] const Section* find(std::string_view name) const;
  // The section that holds the file's bytes for an address, or null.
  [[nodiscard]] const Section* sectionAt(uint64_t address) const;

 private:
  Elf64_Ehdr header_{};
  std::vector<Section> sections_;
};

}  // namespace heddle::loader
