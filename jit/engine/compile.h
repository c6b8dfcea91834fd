// Translation and code generation for a target.
#pragma once

#include <string>
#include <string_view>

#include "jit/engine/engine.h"

namespace heddle::jit {

// Call once, before anything else of LLVM.
void initialiseLlvm();

// These are as Engine::check and Engine::compile. Values need their names only in listings.
Result<std::shared_ptr<CheckedKernel>> checkKernel(const ptx::Program& program,
                                                   const ptx::Kernel& kernel,
                                                   const Specialisation& specialisation,
                                                   bool keep_names);
Result<Compiled> compileKernel(const ptx::Program& program, const ptx::Kernel& kernel,
                               const Specialisation& specialisation, std::string_view cpu,
                               Output output, const CompileHints& hints);

}  // namespace heddle::jit
