// Reads archives and writes cubins.
#include "libcuda_shim/loader/containers.h"

#include <ar.h>

#include <charconv>

#include "libcuda_shim/loader/fatbin.h"

namespace heddle::loader {

Result<std::vector<Bytes>> archiveMembers(Bytes archive) {
  if (!asText(archive).starts_with(ARMAG)) return damagedImage("it is not a static library");
  std::vector<Bytes> members;
  for (uint64_t offset = SARMAG; const auto header = read<ar_hdr>(archive, offset);) {
    uint64_t size = UINT64_MAX;
    std::from_chars(std::begin(header->ar_size), std::end(header->ar_size), size);
    const auto member = slice(archive, offset + sizeof(ar_hdr), size);
    if (!member) return damagedImage("a static library is cut short");
    if (Elf::hasMagic(*member)) members.push_back(*member);
    offset += sizeof(ar_hdr) + size + (size % 2);
  }
  return members;
}

Result<std::string> writeCubin(const PtxModules& modules) {
  if (modules.size() + 2 >= SHN_LORESERVE) {
    return Error{Error::Kind::InvalidPtx, "a link has more modules than a cubin has sections"};
  }
  std::string file(sizeof(Elf64_Ehdr), '\0');
  std::string names(1, '\0');
  std::vector<Elf64_Shdr> sections(1);
  // The name is added first, because the last section's contents are the names.
  const auto add = [&](const std::string& name, uint32_t type, const std::string& contents) {
    const auto name_offset = static_cast<uint32_t>(names.size());
    names.append(name).push_back('\0');
    sections.push_back({.sh_name = name_offset,
                        .sh_type = type,
                        .sh_offset = file.size(),
                        .sh_size = contents.size(),
                        .sh_addralign = 1});
    file += contents;
  };
  for (const std::string& module : modules) {
    add(".nv_debug_ptx_txt." + std::to_string(sections.size()), SHT_PROGBITS, module);
  }
  add(".shstrtab", SHT_STRTAB, names);
  file.resize((file.size() + alignof(Elf64_Shdr) - 1) / alignof(Elf64_Shdr) * alignof(Elf64_Shdr));

  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_EXEC,
      .e_machine = EM_CUDA,
      .e_version = EV_CURRENT,
      .e_shoff = file.size(),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(sections.size()),
      .e_shstrndx = static_cast<uint16_t>(sections.size() - 1)};
  std::memcpy(file.data(), &header, sizeof header);
  return file.append(asText(std::as_bytes(std::span(sections))));
}

}  // namespace heddle::loader
