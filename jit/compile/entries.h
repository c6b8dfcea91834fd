// Calls the engine to make a kernel's entry, and to load one. An entry is what the cache and
// bundles keep: the kernel's traits, then its object file or its dataflow program.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "jit/engine/engine.h"
#include "jit/kernel.h"

namespace heddle::jit {

// Engine::compile and Engine::check, on a stack that is large enough, and without exceptions.
Result<Compiled> compile(const Engine& engine, const ptx::Program& program,
                         const ptx::Kernel& kernel, const Specialisation& specialisation,
                         std::string_view cpu, Output output, const CompileHints& hints = {});
Result<std::shared_ptr<CheckedKernel>> checkFirst(const Engine& engine, const ptx::Program& program,
                                                  const ptx::Kernel& kernel,
                                                  const Specialisation& specialisation);
Result<Selectors> findSelectors(const ptx::Kernel& kernel, const std::byte* parameters,
                                CheckedKernel& checked);

std::string pack(const Compiled& compiled);
CodeResult unpack(const Engine& engine, const ptx::Kernel& kernel, std::string_view entry,
                  std::chrono::nanoseconds compile_time = {});

// An entry for a bundle, which is never tuned.
Result<std::string> compileEntry(const ptx::Program& program, const ptx::Kernel& kernel,
                                 const Specialisation& specialisation, std::string_view cpu);

}  // namespace heddle::jit
