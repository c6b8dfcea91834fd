// Wraps a function by changing its entry in the loaded library's symbol table, so that dlsym and
// the dynamic linker themselves find the wrapper. No name is exported, and dlsym stays libc's.
#include "libcuda_shim/loader/compilers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <new>
#include <string_view>
#include <vector>

#include "jit/log.h"
#include "libcuda_shim/exports/table.h"

namespace heddle::loader {
namespace {

// nvrtcCompileProgram and nvJitLinkCreate both have this form.
using TakesOptions = int (*)(void* handle, int count, const char* const* options);

// A cubin comes only of a real architecture, and one with debug information keeps its PTX already.
bool needsLineInfo(std::span<const char* const> options) {
  constexpr auto kKeepPtx = std::to_array<std::string_view>(
      {"-lineinfo", "--generate-line-info", "-G", "--device-debug", "-g", "-ptx"});
  bool real = false;
  for (const char* option : options) {
    if (option == nullptr || std::ranges::find(kKeepPtx, option) != kKeepPtx.end()) return false;
    real = real || std::strstr(option, "sm_") != nullptr;
  }
  return real;
}

int withLineInfo(void* handle, int count, const char* const* options, TakesOptions original) {
  std::vector<const char*> extended;
  if (count > 0 && options != nullptr && needsLineInfo({options, options + count})) {
    try {
      extended.assign(options, options + count);
      extended.push_back("-lineinfo");
    } catch (const std::bad_alloc&) {
      extended.clear();
    }
  }
  if (extended.empty()) return original(handle, count, options);
  return original(handle, count + 1, extended.data());
}

// nvJitLink's header calls a name with the version in it, such as __nvJitLinkCreate_13_0.
bool takesOptions(std::string_view name) {
  return name == "nvrtcCompileProgram" || name == "nvJitLinkCreate" ||
         name.starts_with("__nvJitLinkCreate_");
}

// Calls withLineInfo, with the original function as its fourth argument.
struct [[gnu::packed]] Stub {
  uint16_t into_rcx = 0xb948;
  uint64_t original;
  uint16_t into_rax = 0xb848;
  uint64_t wrapper = std::bit_cast<uint64_t>(&withLineInfo);
  uint16_t jump_to_rax = 0xe0ff;
};

// Stores a word where the object may be read-only by now.
bool overwrite(const LoadedObject& object, const uint64_t& place, uint64_t value) {
  const uint64_t page_bytes = getpagesize();
  const uint64_t address = std::bit_cast<uint64_t>(&place) - object.bias;
  const uint64_t page = address - (address % page_bytes);
  int protection = PROT_READ;
  bool sealed = false;
  for (const Elf64_Phdr& segment : object.segments) {
    if (address - segment.p_vaddr >= segment.p_memsz) continue;
    if (segment.p_type == PT_LOAD) {
      if ((segment.p_flags & PF_W) != 0) protection |= PROT_WRITE;
      if ((segment.p_flags & PF_X) != 0) protection |= PROT_EXEC;
    } else if (segment.p_type == PT_GNU_RELRO) {
      sealed = page + page_bytes <= segment.p_vaddr + segment.p_memsz;
    }
  }
  void* start = std::bit_cast<void*>(object.bias + page);
  if (mprotect(start, page_bytes, protection | PROT_WRITE) != 0) return false;
  const_cast<uint64_t&>(place) = value;
  mprotect(start, page_bytes, sealed ? PROT_READ : protection);
  return true;
}

// Moves the references that the dynamic linker has bound to an original function.
int rebind(dl_phdr_info* info, size_t /*size*/, void* data) {
  const auto stubs = *static_cast<std::span<const Stub>*>(data);
  const LoadedObject object = objectOf(*info);
  for (const auto& [table, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    for (const Elf64_Rela& relocation :
         std::span(object.table<Elf64_Rela>(table), object.dynamic(bytes) / sizeof(Elf64_Rela))) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64) continue;
      const auto& slot = *std::bit_cast<const uint64_t*>(object.bias + relocation.r_offset);
      for (const Stub& stub : stubs) {
        if (slot == stub.original) overwrite(object, slot, std::bit_cast<uint64_t>(&stub));
      }
    }
  }
  return 0;
}

bool wrap(const LoadedObject& compiler) {
  const auto* hash = compiler.table<uint32_t>(DT_HASH);
  if (hash == nullptr) return false;
  const char* names = compiler.table<char>(DT_STRTAB);
  std::vector<const Elf64_Sym*> symbols;
  for (const Elf64_Sym& symbol : std::span(compiler.table<Elf64_Sym>(DT_SYMTAB), hash[1])) {
    if (symbol.st_shndx != SHN_UNDEF && takesOptions(names + symbol.st_name) &&
        compiler.contains(compiler.bias + symbol.st_value)) {
      symbols.push_back(&symbol);
    }
  }
  if (symbols.empty()) return true;

  const size_t bytes = symbols.size() * sizeof(Stub);
  void* code = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) return false;
  std::span<const Stub> stubs(static_cast<Stub*>(code), symbols.size());
  for (size_t i = 0; i < symbols.size(); ++i) {
    static_cast<Stub*>(code)[i] = {.original = compiler.bias + symbols[i]->st_value};
  }
  if (mprotect(code, bytes, PROT_READ | PROT_EXEC) != 0) return false;
  for (size_t i = 0; i < symbols.size(); ++i) {
    const uint64_t value = std::bit_cast<uint64_t>(&stubs[i]) - compiler.bias;
    if (!overwrite(compiler, symbols[i]->st_value, value)) return false;
  }
  dl_iterate_phdr(rebind, &stubs);
  return true;
}

}  // namespace

bool isCompiler(const LoadedObject& object) {
  const uint64_t soname = object.dynamic(DT_SONAME);
  if (soname == 0) return false;
  const std::string_view name = object.table<char>(DT_STRTAB) + soname;
  return (name.starts_with("libnvrtc") && !name.starts_with("libnvrtc-builtins")) ||
         name.starts_with("libnvJitLink");
}

bool isInCompiler(const void* address) {
  const auto matches = [](dl_phdr_info* info, size_t /*size*/, void* wanted) -> int {
    const LoadedObject object = objectOf(*info);
    return object.contains(std::bit_cast<uintptr_t>(wanted)) && isCompiler(object) ? 1 : 0;
  };
  return dl_iterate_phdr(matches, const_cast<void*>(address)) != 0;
}

void wrapCompiler(const LoadedObject& compiler) {
  if (wrap(compiler)) return;
  exports::ensureConstructed();
  log(LogLevel::Warn, "cannot wrap ", compiler.path,
      ", so its cubins will hold no PTX unless the program gives it -lineinfo");
}

}  // namespace heddle::loader
