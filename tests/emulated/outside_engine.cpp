// The engine of the emulated fuzzer. LLVM is some fifty times slower under QEMU, so this has
// kernels compiled by outside_compiler.cpp, which is not emulated. The real engine loads them.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <mutex>

#include "tests/emulated/messages.h"
#include "translator/base/platform/cpu.h"

namespace heddle::test {
namespace {

[[noreturn]] void fail(const char* what) {
  std::fprintf(stderr, "the outside engine cannot %s\n", what);
  std::abort();
}

const jit::Engine& openRealEngine() {
  void* library = dlopen(HEDDLE_ENGINE, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) fail("open " HEDDLE_ENGINE);
  return *reinterpret_cast<jit::EngineEntry>(dlsym(library, jit::kEngineEntryName))();
}

// Returns a socket to the compiler, which ends when that is closed.
int startCompiler() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail("make a socket");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
  std::string path = HEDDLE_OUTSIDE_COMPILER;
  const std::array<char*, 2> arguments{path.data(), nullptr};
  if (posix_spawn(nullptr, path.c_str(), &actions, nullptr, arguments.data(), environ) != 0)
    fail("start " HEDDLE_OUTSIDE_COMPILER);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  return ends[0];
}

class OutsideEngine final : public jit::Engine {
 public:
  [[nodiscard]] std::string digest(std::string_view bytes) const override {
    return real_.digest(bytes);
  }
  [[nodiscard]] std::string identity(std::string_view cpu) const override {
    return digest("outside " + real_.identity(cpu));
  }
  Result<std::shared_ptr<jit::CheckedKernel>> check(
      const ptx::Program& program, const ptx::Kernel& kernel,
      const Specialisation& specialisation) const override {
    return real_.check(program, kernel, specialisation);
  }
  Result<jit::Loaded> load(std::string_view object, jit::FindRoutine find_routine,
                           const jit::Audience& audience) const override {
    return real_.load(object, find_routine, audience);
  }

  Result<jit::Compiled> compile(const ptx::Program& program, const ptx::Kernel& kernel,
                                const Specialisation& specialisation, std::string_view cpu,
                                jit::Output output,
                                const jit::CompileHints& /*hints*/) const override {
    const std::scoped_lock lock(mutex_);
    const bool is_base_level = (cpu.empty() ? hostLevel() : cpu) == kCpuLevels.front();
    send(to_, Request{output, is_base_level, program.modules().size()});
    forEachField(specialisation, [&](const auto& field) { return send(to_, field), true; });
    send(to_, kernel.name);
    for (const std::string& module : program.modules()) send(to_, module);
    Reply traits;
    jit::Compiled compiled;
    if (std::fflush(to_) != 0 || !receive(from_, traits) || !receive(from_, compiled.reason) ||
        !receive(from_, compiled.output)) {
      fail("get an answer from " HEDDLE_OUTSIDE_COMPILER);
    }
    if (!traits) return Error{Error::Kind::Internal, compiled.reason};
    compiled.traits = *traits;
    return compiled;
  }

 private:
  const jit::Engine& real_ = openRealEngine();
  const int socket_ = startCompiler();
  FILE* const to_ = fdopen(socket_, "w");
  FILE* const from_ = fdopen(socket_, "r");
  mutable std::mutex mutex_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] const jit::Engine* heddleEngine() {
  static const OutsideEngine engine;
  return &engine;
}

}  // namespace heddle::test
