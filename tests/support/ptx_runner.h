// Runs PTX text directly, without the CUDA APIs:
//
//   std::vector<uint32_t> out(64);
//   PtxRunner runner(kPtxHeader + std::string(R"(.entry k(.param .u64 out, .param .u32 n)
//   {...})")); const Outcome outcome = runner.run("k", {.block = {64, 1, 1}}, out.data(), 7U);
//   ASSERT_TRUE(outcome.ok()) << outcome;
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "jit/kernel.h"

namespace heddle::test {

inline constexpr const char* kPtxHeader = ".version 8.0\n.target sm_86\n.address_size 64\n";

struct Config {
  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  uint32_t dynamic_shared_bytes = 0;
  // As in Specialisation, whose `verify` is always on.
  bool force_threads = false;
  uint32_t gang_width = 0;
  uint32_t vector_lanes = 0;
  bool large = false;
  Tool tool = Tool::None;
  bool quick = false;
  jit::RunOptions options;
  Dim3 cluster{1, 1, 1};
  // To the grid, and to the arguments of 4 or 8 bytes that fit in 4. Any output then counts as
  // large.
  bool fitted = false;
  // Then also to the integers in memory that its general code names.
  bool fits_memory = false;

  [[nodiscard]] Specialisation specialisation() const {
    return {.block = block,
            .force_threads = force_threads,
            .gang_width = gang_width,
            .vector_lanes = vector_lanes,
            .verify = true,
            .large = large,
            .tool = tool,
            .quick = quick};
  }
};

struct Outcome {
  std::optional<Error> error;  // from linking or compiling; then nothing ran
  std::optional<jit::Fault> fault;
  Tier tier = Tier::Threads;

  [[nodiscard]] bool ok() const { return !error && !fault; }
};
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// What a runner's kernels may use: all of the process's memory, or only what they could on a GPU.
enum class Memory : uint8_t { Any, Device };

// Linked modules with their variables, which keep their values from run to run. An error in
// linking is reported by each run.
class PtxRunner {
 public:
  explicit PtxRunner(std::string module, Memory memory = Memory::Any);
  explicit PtxRunner(std::vector<std::string> modules, Memory memory = Memory::Any);

  // Each argument has exactly the size of its parameter. A host pointer is a global address.
  template <class... Arguments>
    requires(std::is_trivially_copyable_v<Arguments> && ...)
  Outcome run(std::string_view kernel, const Config& config, const Arguments&... arguments) {
    return runWithBytes(kernel, config, {std::as_bytes(std::span(&arguments, 1))...});
  }
  Outcome runWithBytes(std::string_view kernel, const Config& config,
                       const std::vector<std::span<const std::byte>>& arguments);

  // `cpu` is as for jit::inspect.
  [[nodiscard]] Result<jit::Inspection> inspect(std::string_view kernel, const Config& config,
                                                jit::Listing listing = jit::Listing::None,
                                                std::string_view cpu = {}) const;

  // The memory of a module-scope variable, which must exist.
  template <class T>
  T* variable(std::string_view name) {
    return reinterpret_cast<T*>(addresses_.at((*program_)->findVariable(name).value()));
  }

 private:
  [[nodiscard]] Result<const ptx::Kernel*> findKernel(std::string_view name) const;
  void allocateVariables();

  Memory memory_;
  Result<std::shared_ptr<const ptx::Program>> program_;
  std::unique_ptr<jit::Library> library_;
  std::vector<std::vector<std::byte>> storage_;
  std::vector<uint64_t> addresses_;
};

}  // namespace heddle::test
