// `heddle inspect`: a file's kernels and the tier of each, or their PTX, LLVM IR or assembly.
#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>
#include <vector>

#include "jit/kernel.h"
#include "jit/settings.h"
#include "libcuda_shim/loader/image.h"
#include "libcuda_shim/loader/mapped_file.h"
#include "tools/command/command.h"

namespace heddle::command {
namespace {

using Emit = InspectOptions::Emit;

constexpr uint32_t kUsualBlockThreads = 256;

struct FoundKernel {
  std::shared_ptr<const ptx::Program> program;
  const ptx::Kernel* kernel;
  std::string name;  // demangled
};

std::string demangle(const std::string& name) {
  // Without the prefix, a kernel named f would be taken for the type float.
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

// Keeps the kernels that `wanted` names, mangled or not, or failing that those that contain it.
void select(std::vector<FoundKernel>& kernels, const std::string& wanted) {
  const auto is_named = [&](const FoundKernel& found) {
    return found.kernel->name == wanted || found.name == wanted ||
           found.name.starts_with(wanted + '(') || found.name.starts_with("void " + wanted + '<');
  };
  const bool exact = std::ranges::any_of(kernels, is_named);
  std::erase_if(kernels, [&](const FoundKernel& found) {
    return exact ? !is_named(found) : found.name.find(wanted) == std::string::npos;
  });
}

Dim3 usualBlock(const ptx::Kernel& kernel) {
  if (kernel.required_threads) return *kernel.required_threads;
  const Dim3 most = kernel.max_threads.value_or(Dim3{kUsualBlockThreads, 1, 1});
  return {std::clamp(most[0] * most[1] * most[2], 1U, kUsualBlockThreads), 1, 1};
}

void printPtx(const std::vector<std::string>& modules) {
  for (const std::string& module : modules) {
    std::cout << module << (module.ends_with('\n') ? "" : "\n");
  }
}

// Returns whether the kernel can run.
bool printKernel(const FoundKernel& found, const InspectOptions& options) {
  const Dim3 block = options.block.value_or(usualBlock(*found.kernel));
  const Specialisation specialisation{
      .block = block, .force_threads = settings().mode != Mode::Auto, .tool = settings().tool};
  jit::Listing listing = jit::Listing::None;
  if (options.emit == Emit::Llvm) listing = jit::Listing::Llvm;
  if (options.emit == Emit::Assembly) listing = jit::Listing::Assembly;
  const auto result = jit::inspect(*found.program, *found.kernel, specialisation, listing);

  if (listing != jit::Listing::None) {
    if (result) {
      std::cout << (listing == jit::Listing::Llvm ? "; " : "# ") << found.name << '\n'
                << result->listing << '\n';
    } else {
      fail(kFailure, found.name, ": ", result.error().describe());
    }
  } else if (result) {
    std::cout << '\n'
              << found.name << "\n  block: " << block[0] << ',' << block[1] << ',' << block[2]
              << "\n  tier:  " << (result->traits.tier == Tier::Vector ? "vector" : "threads")
              << "\n  why:   " << result->reason << std::endl;
  } else {
    std::cout << '\n' << found.name << "\n  cannot run: " << result.error().describe() << std::endl;
  }
  return static_cast<bool>(result);
}

// What a file's programs amount to.
struct Contents {
  std::vector<FoundKernel> kernels;
  std::set<uint32_t> targets;
  size_t with_ptx = 0;
  size_t without_ptx = 0;
  std::set<std::string> problems;

  void add(const Result<loader::PtxModules>& modules) {
    if (!modules) {
      if (modules.error().kind == Error::Kind::Unsupported) ++without_ptx;
      problems.insert(modules.error().describe());
      return;
    }
    ++with_ptx;
    const auto program = ptx::Program::link(*modules);
    if (!program) {
      problems.insert(program.error().describe());
      return;
    }
    targets.insert((*program)->target());
    for (const ptx::Kernel& kernel : (*program)->kernels()) {
      kernels.push_back({*program, &kernel, demangle(kernel.name)});
    }
  }

  void printHeading(const std::string& file) const {
    if (targets.empty() && without_ptx == 0) return;
    std::cout << "File:     " << file << "\nPTX:      " << (with_ptx == 0 ? "no" : "yes");
    for (const uint32_t target : targets) std::cout << ", compute_" << target;
    if (with_ptx != 0 && without_ptx != 0) {
      std::cout << "; missing from " << without_ptx << " of " << with_ptx + without_ptx
                << " modules";
    }
    if (!targets.empty()) std::cout << "\nKernels:  " << kernels.size();
    std::cout << std::endl;
  }
};

// Prints each program's PTX as it is stored, also where it is not valid.
int printAllPtx(const std::vector<Result<loader::PtxModules>>& programs, const std::string& file) {
  int status = 0;
  for (const auto& modules : programs) {
    if (modules) {
      printPtx(*modules);
    } else {
      status = fail(kFailure, file, ": ", modules.error().describe());
    }
  }
  return status;
}

}  // namespace

int inspect(const InspectOptions& options) {
  const std::string& path = options.file;
  const loader::MappedFile file(path.c_str());
  if (file.error() == std::errc::invalid_seek)
    return fail(kFailure, path, " is not a regular file");
  if (file.error()) return fail(kFailure, "cannot read ", path, ": ", file.error().message());
  const auto programs = loader::readPrograms(file.bytes());
  if (!programs) return fail(kFailure, path, ": ", programs.error().describe());
  if (programs->empty()) return fail(kFailure, path, " holds no CUDA kernels");
  if (options.emit == Emit::Ptx && options.kernel.empty()) return printAllPtx(*programs, path);

  Contents contents;
  for (const auto& modules : *programs) contents.add(modules);
  if (options.emit == Emit::Summary) contents.printHeading(path);
  int status = 0;
  for (const std::string& problem : contents.problems) status = fail(kFailure, path, ": ", problem);

  if (!options.kernel.empty()) {
    select(contents.kernels, options.kernel);
    if (contents.kernels.empty()) return fail(kFailure, path, " has no kernel ", options.kernel);
  }
  const ptx::Program* printed = nullptr;
  for (const FoundKernel& found : contents.kernels) {
    if (options.emit != Emit::Ptx) {
      if (!printKernel(found, options)) status = kFailure;
    } else if (printed != found.program.get()) {
      printed = found.program.get();
      printPtx({printed->modules().begin(), printed->modules().end()});
    }
  }
  return status;
}

}  // namespace heddle::command
