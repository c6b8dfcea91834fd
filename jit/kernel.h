// Compiled kernels and how to run them. Free of LLVM, which is loaded at the first compilation.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "translator/abi.h"
#include "translator/base/result.h"
#include "translator/ptx/program.h"
#include "translator/translate.h"

namespace heddle::dataflow {
class Simulation;
}  // namespace heddle::dataflow

namespace heddle::profile {
class Rehearsal;
}  // namespace heddle::profile

namespace heddle::jit {

// Why a launch stopped early.
struct Fault {
  enum class Kind : uint8_t {
    IllegalAddress,
    MisalignedAddress,
    Trap,
    Assertion,
    StackOverflow,
    Deadlock,
    OutOfMemory,
  };
  Kind kind = Kind::Trap;
  std::string message;  // names the kernel, the block and the cause
};

// A kernel's machine code for one specialisation.
class Code;
using CodeResult = Result<std::shared_ptr<const Code>>;
const KernelTraits& traitsOf(const Code& code);

// A kernel for one specialisation, whose code may still be on its way.
class Variant;
uint32_t staticSharedBytesOf(const Variant& variant);
bool hasCode(const Variant& variant);
// Waits until the code is there. It fails only by a fault of Heddle's own, or for lack of memory.
const CodeResult& awaitCode(const Variant& variant);

class Source;

// Whether a launch of this shape is likely to take less time than compiling its kernel in full.
bool suitsQuickCode(const Dim3& grid, const Dim3& block);
// Tells of a kernel that the program has registered, long before its module is loaded.
void countRegisteredKernel();

// One program's compiled kernels: found in memory, else on disk, else compiled. Thread-safe.
// Each `kernel` is one of source().kernels().
class Library {
 public:
  explicit Library(std::shared_ptr<Source> source);
  explicit Library(std::shared_ptr<const ptx::Program> program);
  ~Library();

  [[nodiscard]] Source& source() const;
  // Reports every error that the PTX causes, and leaves any compiling to the compile service. Later
  // calls take no lock. The variant lives as long as the library. Here Specialisation::quick only
  // allows quick code, which gives way to the full code when that is worth having.
  // If a launch's `parameters` are given, the code that is made first is one that serves them.
  Result<const Variant*> request(const ptx::Kernel& kernel, const Specialisation& specialisation,
                                 const std::byte* parameters = nullptr);
  // The same, but this waits for the code, and asks for no quick code on its own. If a launch's
  // parameters have deferred it, only `codeFor` leads to an entry.
  CodeResult code(const ptx::Kernel& kernel, const Specialisation& specialisation);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct RunOptions {
  bool cooperative = false;                    // keeps every block alive until all have ended
  uint64_t stack_bytes = 1024;                 // cudaLimitStackSize
  profile::Rehearsal* rehearsal = nullptr;     // set by the profiler
  dataflow::Simulation* simulation = nullptr;  // set by the simulator
};

// Runs the whole grid on the pool, with the caller as one of its workers, and returns when it has
// ended. May be called from any thread, the pool's own included, and from several at once.
std::optional<Fault> run(const Code& code, const Launch& launch, const RunOptions& options = {});

enum class Listing : uint8_t { None, Llvm, Assembly };
struct Inspection {
  KernelTraits traits;
  std::string reason;
  std::string listing;
};
// Translates a kernel without loading it, for `cpu` (one of kCpuLevels), or else for HEDDLE_CPU.
Result<Inspection> inspect(const ptx::Program& program, const ptx::Kernel& kernel,
                           const Specialisation& specialisation, Listing listing,
                           std::string_view cpu = {});

// Sets the size of the heap behind malloc in kernels. Fails once that heap is in use.
bool setDeviceHeapSize(uint64_t bytes);
// Frees that heap and restores its default size. No kernel may be running.
void resetDeviceHeap();
// Writes what kernels have printed to standard output. The shim calls it where CUDA flushes.
void flushDeviceOutput();

}  // namespace heddle::jit
