// Reads an ELF file's section table.
#include "libcuda_shim/loader/elf.h"

#include <algorithm>

namespace heddle::loader {
namespace {

// Longer names are cut, so that a file of many sections with one endless name is read quickly.
constexpr uint64_t kMaxSectionName = 256;

}  // namespace

std::string_view stringAt(Bytes bytes, uint64_t offset) {
  if (offset >= bytes.size()) return {};
  const std::string_view rest = asText(bytes.subspan(offset));
  return rest.substr(0, rest.find('\0'));
}

std::optional<Elf> Elf::parse(Bytes file) {
  const auto header = read<Elf64_Ehdr>(file);
  if (!header || !hasMagic(file) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
      header->e_ident[EI_DATA] != ELFDATA2LSB) {
    return std::nullopt;
  }
  Elf elf;
  elf.header_ = *header;
  if (header->e_shoff == 0) return elf;

  // Numbers too large for the header are kept in the first section.
  const auto first = read<Elf64_Shdr>(file, header->e_shoff);
  if (!first) return std::nullopt;
  const uint64_t count = header->e_shnum != 0 ? header->e_shnum : first->sh_size;
  const uint64_t names = header->e_shstrndx != SHN_XINDEX ? header->e_shstrndx : first->sh_link;
  if (names >= count) return std::nullopt;

  for (uint64_t index = 0; index < count; ++index) {
    const auto entry = read<Elf64_Shdr>(file, header->e_shoff + (index * sizeof(Elf64_Shdr)));
    if (!entry) return std::nullopt;
    // A cubin has section types of its own that take no room, as SHT_NOBITS does.
    const bool stored = entry->sh_type != SHT_NOBITS && entry->sh_type != SHT_NULL;
    const auto contents = stored ? slice(file, entry->sh_offset, entry->sh_size) : Bytes{};
    if (!contents && entry->sh_type < SHT_LOPROC) return std::nullopt;
    elf.sections_.push_back({{}, *entry, contents.value_or(Bytes{})});
  }
  const Bytes strings = elf.sections_[names].contents;
  for (Section& section : elf.sections_) {
    const uint64_t offset = section.header.sh_name;
    section.name =
        stringAt(strings.first(std::min(strings.size(), offset + kMaxSectionName)), offset);
  }
  return elf;
}

const Section* Elf::find(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() ? &*found : nullptr;
}

const Section* Elf::sectionAt(uint64_t address) const {
  const auto found = std::ranges::find_if(sections_, [&](const Section& section) {
    return (section.header.sh_flags & SHF_ALLOC) != 0 && !section.from(address).empty();
  });
  return found != sections_.end() ? &*found : nullptr;
}

}  // namespace heddle::loader
