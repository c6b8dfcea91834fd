#include "jit/engine/announce.h"

#include <elf.h>
#include <fcntl.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#include <unistd.h>

#include <mutex>
#include <span>
#include <sstream>
#include <string>

#include "translator/abi.h"

// LLVM defines them, and gdb finds them by name.
extern "C" jit_descriptor __jit_debug_descriptor;
extern "C" void __jit_debug_register_code();

namespace heddle::jit {
namespace {

// A copy of an object file that has been linked, in which sections have their addresses.
class Image {
 public:
  Image(std::string_view object, const FindSymbol& find) : bytes_(object) {
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(bytes_.data());
    sections_ = {reinterpret_cast<Elf64_Shdr*>(&bytes_[header.e_shoff]), header.e_shnum};
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_SYMTAB) continue;
      symbols_ = {reinterpret_cast<const Elf64_Sym*>(&bytes_[section.sh_offset]),
                  section.sh_size / sizeof(Elf64_Sym)};
      names_ = &bytes_[sections_[section.sh_link].sh_offset];
    }
    for (const Elf64_Sym& symbol : symbols_) {
      if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL && symbol.st_shndx != SHN_UNDEF) {
        sections_[symbol.st_shndx].sh_addr = find(nameOf(symbol)) - symbol.st_value;
      }
    }
  }
  Image(const Image&) = delete;

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::span<const Elf64_Sym> symbols() const { return symbols_; }
  [[nodiscard]] std::string_view nameOf(const Elf64_Sym& symbol) const {
    return names_ + symbol.st_name;
  }
  [[nodiscard]] uint64_t addressOf(const Elf64_Sym& symbol) const {
    return sections_[symbol.st_shndx].sh_addr + symbol.st_value;
  }

 private:
  std::string bytes_;
  std::span<Elf64_Shdr> sections_;
  std::span<const Elf64_Sym> symbols_;
  const char* names_ = nullptr;
};

// ORC's own plugin never takes an object back, and a later kernel may reuse its addresses.
class Registration {
 public:
  Registration(std::string_view object, const FindSymbol& find) : image_(object, find) {
    const std::scoped_lock lock(mutex);
    entry_ = {.next_entry = __jit_debug_descriptor.first_entry,
              .symfile_addr = image_.bytes().data(),
              .symfile_size = image_.bytes().size()};
    if (entry_.next_entry != nullptr) entry_.next_entry->prev_entry = &entry_;
    __jit_debug_descriptor.first_entry = &entry_;
    notify(JIT_REGISTER_FN);
  }

  ~Registration() {
    const std::scoped_lock lock(mutex);
    if (entry_.next_entry != nullptr) entry_.next_entry->prev_entry = entry_.prev_entry;
    (entry_.prev_entry != nullptr ? entry_.prev_entry->next_entry
                                  : __jit_debug_descriptor.first_entry) = entry_.next_entry;
    notify(JIT_UNREGISTER_FN);
  }

 private:
  void notify(jit_actions_t action) {
    __jit_debug_descriptor.relevant_entry = &entry_;
    __jit_debug_descriptor.action_flag = action;
    __jit_debug_register_code();
  }

  static inline std::mutex mutex;
  Image image_;
  jit_code_entry entry_{};
};

}  // namespace

std::shared_ptr<void> announceToDebugger(std::string_view object, const FindSymbol& find) {
  return std::make_shared<Registration>(object, find);
}

void announceToPerf(std::string_view object, const FindSymbol& find, std::string_view kernel) {
  const Image image(object, find);
  const std::string title = llvm::demangle(kernel);
  std::ostringstream lines;
  for (const Elf64_Sym& symbol : image.symbols()) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    lines << std::hex << image.addressOf(symbol) << ' ' << symbol.st_size << ' ' << title;
    std::string_view part = image.nameOf(symbol);
    if (part != kEntryName) lines << " [" << llvm::demangle(part.substr(part.find('.') + 1)) << ']';
    lines << '\n';
  }
  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  const int file =
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  std::ignore = write(file, lines.view().data(), lines.view().size());
  close(file);
}

}  // namespace heddle::jit
