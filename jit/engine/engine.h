// The interface of libheddle-engine.so, which holds the translator and LLVM. It is a library of its
// own so that a process pays for LLVM only when it first runs a kernel.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "translator/abi.h"
#include "translator/base/result.h"
#include "translator/ptx/program.h"
#include "translator/translate.h"

namespace heddle::jit {

// With Nothing, the output is what Specialisation::show asks for. For the dataflow machine,
// Assembly and Object are both its program as text.
enum class Output : uint8_t { Nothing, Llvm, Assembly, Object };

struct Compiled {
  KernelTraits traits;
  std::string reason;
  std::string output;  // empty if the code is not wanted
};

// A kernel whose PTX has been found free of errors, and is ready to be compiled once.
struct CheckedKernel {
  virtual ~CheckedKernel() = default;
  virtual Selectors findSelectors(const ptx::Kernel& kernel, const std::byte* parameters) = 0;

  ptx::Footprint footprint;
  size_t instructions = 0;  // of PTX
  bool uses_cluster = false;
};

struct CompileHints {
  CheckedKernel* checked = nullptr;  // compiling goes on from it
  // If it is set and refuses the traits, no code is generated, which is most of the work.
  std::function<bool(const KernelTraits&)> is_wanted;
};

// The address of a loaded object's entry. The object is unloaded with the last reference.
using Loaded = std::shared_ptr<void>;
using FindRoutine = void* (*)(std::string_view name);

// Who is told about code that is loaded.
struct Audience {
  bool debugger = false;
  bool perf = false;
  std::string_view kernel;  // its name, for perf
};

// Thread-safe. `cpu` is a name that LLVM knows, or empty for the host.
class Engine {
 public:
  // 32 hexadecimal digits.
  [[nodiscard]] virtual std::string digest(std::string_view bytes) const = 0;
  // Differs between any two builds of the engine, and between any two targets.
  [[nodiscard]] virtual std::string identity(std::string_view cpu) const = 0;
  // Fails if compile would fail because of the PTX, in a small part of its time.
  virtual Result<std::shared_ptr<CheckedKernel>> check(
      const ptx::Program& program, const ptx::Kernel& kernel,
      const Specialisation& specialisation) const = 0;
  virtual Result<Compiled> compile(const ptx::Program& program, const ptx::Kernel& kernel,
                                   const Specialisation& specialisation, std::string_view cpu,
                                   Output output, const CompileHints& hints) const = 0;
  virtual Result<Loaded> load(std::string_view object, FindRoutine find_routine,
                              const Audience& audience) const = 0;

 protected:
  ~Engine() = default;
};

inline constexpr const char* kEngineFile = "libheddle-engine.so";
// The library's one export, an EngineEntry.
inline constexpr const char* kEngineEntryName = "heddleEngine";
using EngineEntry = const Engine* (*)();

}  // namespace heddle::jit
