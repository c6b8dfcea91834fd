// `heddle inspect`: a file's kernels and the tier of each, or their PTX, plan, IR or assembly.
#include <cstring>
#include <vector>

#include "jit/kernel.h"
#include "tools/command/command.h"
#include "tools/command/kernels.h"
#include "translator/base/settings.h"

namespace heddle::command {
namespace {

using Emit = InspectOptions::Emit;

void printPtx(const std::vector<std::string>& modules) {
  for (const std::string& module : modules) {
    std::cout << module << (module.ends_with('\n') ? "" : "\n");
  }
}

void printSummary(const FoundKernel& found, const Dim3& block, const jit::Inspection& inspection) {
  std::cout << '\n'
            << found.name << "\n  block: " << block[0] << ',' << block[1] << ',' << block[2]
            << "\n  tier:  " << nameOf(inspection.traits.tier) << "\n  why:   " << inspection.reason
            << '\n'
            << inspection.listing << std::flush;
}

Result<std::vector<Size>> sizesOf(const ptx::Kernel& kernel, const InspectOptions& options) {
  std::vector<Size> sizes;
  for (uint32_t side = 0; !options.grid.empty() && side < std::tuple_size_v<Dim3>; ++side)
    sizes.push_back({gridSide(side), side < options.grid.size() ? options.grid[side] : 1});
  for (const auto [position, value] : options.arguments) {
    if (position >= kernel.parameters.size() || kernel.parameters[position].size == 0 ||
        kernel.parameters[position].size > sizeof value) {
      return Error{Error::Kind::Unresolved,
                   "it has no integer argument at position " + std::to_string(position)};
    }
    const ptx::Parameter& parameter = kernel.parameters[position];
    Size& size = sizes.emplace_back(Size{{parameter.offset, static_cast<uint8_t>(parameter.size)}});
    std::memcpy(&size.value, &value, parameter.size);
    const unsigned bits = 8 * parameter.size;
    if (bits < 64 && value >> bits != 0 && value >> (bits - 1) != -1) {
      return Error{Error::Kind::Unresolved, "its argument at position " + std::to_string(position) +
                                                " cannot hold " + std::to_string(value)};
    }
  }
  return sizes;
}

// Returns whether the kernel can run, and has what was asked for.
bool printKernel(const FoundKernel& found, const InspectOptions& options) {
  const auto sizes = sizesOf(*found.kernel, options);
  if (!sizes) return fail(kFailure, found.name, ": ", sizes.error().message) == 0;
  const Specialisation specialisation{
      .block = options.block.value_or(usualBlock(*found.kernel)),
      .force_threads = settings().mode != Mode::Auto,
      .verify = options.emit == Emit::Plan || options.emit == Emit::After,
      .tool = options.emit == Emit::Dataflow ? dataflowTool(options.groups) : settings().tool,
      .show = options.emit == Emit::Plan ? Pass::Plan : options.after,
      .sizes = *sizes,
      .cache_bytes = sizes->empty() ? 0 : cachedOutputBytes(settings().workers)};
  jit::Listing listing = jit::Listing::None;
  if (options.emit == Emit::Llvm) listing = jit::Listing::Llvm;
  if (options.emit == Emit::Assembly || options.emit == Emit::Dataflow) {
    listing = jit::Listing::Assembly;
  }
  const auto result =
      jit::inspect(*found.program, *found.kernel, specialisation, listing, options.cpu);

  if (options.emit == Emit::Summary || options.emit == Emit::Plan) {
    if (result) {
      printSummary(found, specialisation.block, *result);
    } else {
      std::cout << '\n'
                << found.name << "\n  cannot run: " << result.error().describe() << std::endl;
    }
    return static_cast<bool>(result);
  }
  if (!result || result->listing.empty()) {
    fail(kFailure, found.name, ": ",
         result ? "its tier has no such pass (" + result->reason + ")" : result.error().describe());
    return false;
  }
  std::cout << (options.emit == Emit::Assembly ? "# " : "; ") << found.name
            << (options.emit == Emit::Dataflow ? ": " + result->reason : "") << '\n'
            << result->listing << '\n';
  return true;
}

void printHeading(const Contents& contents, const std::string& file) {
  const auto& targets = contents.targets;
  const size_t with_ptx = contents.with_ptx;
  const size_t without_ptx = contents.without_ptx;
  if (targets.empty() && without_ptx == 0) return;
  std::cout << "File:     " << file << "\nPTX:      " << (with_ptx == 0 ? "no" : "yes");
  for (const uint32_t target : targets) std::cout << ", compute_" << target;
  if (with_ptx != 0 && without_ptx != 0) {
    std::cout << "; missing from " << without_ptx << " of " << with_ptx + without_ptx << " modules";
  }
  if (!targets.empty()) std::cout << "\nKernels:  " << contents.kernel_count;
  std::cout << std::endl;
}

// Prints each program's PTX as it is stored, also where it is not valid.
int printAllPtx(const Programs& programs, const std::string& file) {
  int status = 0;
  for (const loader::ProgramReader& read : programs.readers) {
    if (const auto modules = read()) {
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
  const auto programs = readFile(path);
  if (!programs) return fail(kFailure, programs.error().message);
  if (options.emit == Emit::Ptx && options.kernel.empty()) return printAllPtx(*programs, path);

  const Contents contents(*programs, options.kernel);
  if (options.emit == Emit::Summary) printHeading(contents, path);
  int status = 0;
  for (const std::string& problem : contents.problems) status = fail(kFailure, path, ": ", problem);

  if (!options.kernel.empty() && !contents.hasSelected()) {
    return fail(kFailure, path, " has no kernel ", options.kernel);
  }
  std::shared_ptr<const ptx::Program> printed;
  contents.forEachSelected([&](const FoundKernel& found) {
    if (options.emit != Emit::Ptx) {
      if (!printKernel(found, options)) status = kFailure;
    } else if (printed != found.program) {
      printed = found.program;
      printPtx({printed->modules().begin(), printed->modules().end()});
    }
  });
  return status;
}

}  // namespace heddle::command
