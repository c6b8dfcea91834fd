#include "jit/compile/entries.h"

#include <array>
#include <cstring>

#include "jit/code.h"
#include "jit/compile/imports.h"
#include "jit/compile/open_engine.h"
#include "jit/dataflow/simulate.h"
#include "jit/execute/fiber.h"
#include "translator/base/settings.h"

namespace heddle::jit {
namespace {

// LLVM recurses as deeply as its input is long, and the caller's stack may be small.
constexpr size_t kCompilerStackBytes = size_t{256} << 20;

// Calls the engine on a stack of that size.
template <class Call>
auto onCompilerStack(const Call& call) {
  decltype(call()) result = Error{Error::Kind::Internal, "out of memory for compiling a kernel"};
  if (const Stack stack(kCompilerStackBytes); stack) {
    callOnStack(stack, [&] {
      try {
        result = call();
      } catch (const std::exception& failure) {
        result = Error{Error::Kind::Internal, failure.what()};
      }
    });
  }
  return result;
}

}  // namespace

Result<Compiled> compile(const Engine& engine, const ptx::Program& program,
                         const ptx::Kernel& kernel, const Specialisation& specialisation,
                         std::string_view cpu, Output output, const CompileHints& hints) {
  return onCompilerStack(
      [&] { return engine.compile(program, kernel, specialisation, cpu, output, hints); });
}

Result<std::shared_ptr<CheckedKernel>> checkFirst(const Engine& engine, const ptx::Program& program,
                                                  const ptx::Kernel& kernel,
                                                  const Specialisation& specialisation) {
  return onCompilerStack([&] { return engine.check(program, kernel, specialisation); });
}

Result<Selectors> findSelectors(const ptx::Kernel& kernel, const std::byte* parameters,
                                CheckedKernel& checked) {
  return onCompilerStack(
      [&] { return Result<Selectors>(checked.findSelectors(kernel, parameters)); });
}

std::string pack(const Compiled& compiled) {
  return std::string(reinterpret_cast<const char*>(&compiled.traits), sizeof(KernelTraits)) +
         compiled.output;
}

CodeResult unpack(const Engine& engine, const ptx::Kernel& kernel, std::string_view entry,
                  std::chrono::nanoseconds compile_time) {
  if (entry.size() < sizeof(KernelTraits)) return Error{Error::Kind::Internal, "short cache entry"};
  Code code{.name = kernel.name, .compile_time = compile_time, .bytes = entry.size()};
  std::memcpy(&code.traits, entry.data(), sizeof(KernelTraits));
  entry.remove_prefix(sizeof(KernelTraits));
  if (code.traits.tier == Tier::Dataflow) {
    const auto loaded = dataflow::load(entry, dataflow::processSetup(), code);
    if (!loaded) return loaded.error();
  } else {
    const Audience audience{settings().tool == Tool::Debug, settings().perf_map, kernel.name};
    auto loaded = engine.load(entry, findImport, audience);
    if (!loaded) return loaded.error();
    code.entry = std::move(*loaded);
  }
  return std::make_shared<const Code>(std::move(code));
}

Result<std::string> compileEntry(const ptx::Program& program, const ptx::Kernel& kernel,
                                 const Specialisation& specialisation, std::string_view cpu) {
  const auto engine = openEngine();
  if (!engine) return engine.error();
  auto compiled = compile(**engine, program, kernel, specialisation, cpu, Output::Object);
  if (!compiled) return compiled.error();
  // Trying these would compile at run time.
  compiled->traits.other_widths = {};
  compiled->traits.sizes = {};
  return pack(*compiled);
}

Result<Inspection> inspect(const ptx::Program& program, const ptx::Kernel& kernel,
                           const Specialisation& specialisation, Listing listing,
                           std::string_view cpu) {
  const auto engine = openEngine();
  if (!engine) return engine.error();
  constexpr std::array kOutputs{Output::Nothing, Output::Llvm, Output::Assembly};
  auto compiled =
      compile(**engine, program, kernel, specialisation, cpu.empty() ? settings().cpu : cpu,
              kOutputs.at(static_cast<size_t>(listing)));
  if (!compiled) return compiled.error();
  return Inspection{compiled->traits, std::move(compiled->reason), std::move(compiled->output)};
}

}  // namespace heddle::jit
