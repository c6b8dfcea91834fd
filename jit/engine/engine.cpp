// The engine library's entry point and identity.
#include "jit/engine/engine.h"

#include <elf.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

#include <span>

#include "jit/engine/compile.h"
#include "jit/engine/link.h"
#include "translator/target/target.h"

namespace heddle::jit {

// This library's own ELF header, defined by the linker.
[[gnu::visibility("hidden")]] extern const Elf64_Ehdr kElfHeader asm("__ehdr_start");

namespace {

// The library's notes, among them the build id: the linker's hash of the whole file.
std::string buildNotes() {
  const auto* base = reinterpret_cast<const char*>(&kElfHeader);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(base + kElfHeader.e_phoff);
  std::string notes;
  for (const Elf64_Phdr& segment : std::span(segments, kElfHeader.e_phnum)) {
    if (segment.p_type == PT_NOTE) notes.append(base + segment.p_vaddr, segment.p_filesz);
  }
  return notes;
}

class LlvmEngine final : public Engine {
 public:
  LlvmEngine() { initialiseLlvm(); }

  [[nodiscard]] std::string digest(std::string_view bytes) const override {
    const auto hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
    return llvm::utohexstr(hash.high64, true, 16) + llvm::utohexstr(hash.low64, true, 16);
  }

  [[nodiscard]] std::string identity(std::string_view cpu) const override {
    return digest(buildNotes() + target::describe(cpu));
  }

  Result<std::shared_ptr<CheckedKernel>> check(
      const ptx::Program& program, const ptx::Kernel& kernel,
      const Specialisation& specialisation) const override {
    return checkKernel(program, kernel, specialisation, /*keep_names=*/false);
  }

  Result<Compiled> compile(const ptx::Program& program, const ptx::Kernel& kernel,
                           const Specialisation& specialisation, std::string_view cpu,
                           Output output, const CompileHints& hints) const override {
    return compileKernel(program, kernel, specialisation, cpu, output, hints);
  }

  Result<Loaded> load(std::string_view object, FindRoutine find_routine,
                      const Audience& audience) const override {
    return linkObject(object, find_routine, audience);
  }
};

}  // namespace

// Programs launch kernels from their static destructors, so none of this library's may ever run.
// The linker sends their registrations here.
int ignoreDestructor(void (*)(void*), void*, void*) asm("__wrap___cxa_atexit");
int ignoreDestructor(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) {
  return 0;
}

extern "C" [[gnu::visibility("default")]] const Engine* heddleEngine() {
  static const LlvmEngine engine;
  return &engine;
}

}  // namespace heddle::jit
