// The kernels of a file, for the subcommands that translate them.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "libcuda_shim/loader/image.h"
#include "translator/ptx/program.h"

namespace heddle::command {

using Programs = std::vector<Result<loader::PtxModules>>;

// Never empty. An error's message names the file.
Result<Programs> readFile(const std::string& path);

struct FoundKernel {
  std::shared_ptr<const ptx::Program> program;
  const ptx::Kernel* kernel;
  std::string name;  // demangled
};

// What a file's programs amount to.
struct Contents {
  explicit Contents(const Programs& programs);
  // Keeps the kernels that `wanted` names, mangled or not, or failing that those that contain it.
  void select(const std::string& wanted);

  std::vector<FoundKernel> kernels;
  std::set<uint32_t> targets;
  size_t with_ptx = 0;
  size_t without_ptx = 0;
  std::set<std::string> problems;
};

// 256 threads along x, or what the kernel's launch bounds demand.
Dim3 usualBlock(const ptx::Kernel& kernel);

}  // namespace heddle::command
