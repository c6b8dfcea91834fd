// The translator's front door: one PTX kernel to optimised LLVM IR, ready for code generation.
#pragma once

#include <memory>
#include <string>

#include "translator/abi.h"
#include "translator/base/result.h"
#include "translator/ptx/program.h"
#include "translator/selectors.h"
#include "translator/specialisation.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace heddle {

namespace lower {
struct Lowered;
}
namespace target {
class Target;
}

struct Translation {
  std::unique_ptr<llvm::Module> module;  // defines kEntryName, and calls only routines
  KernelTraits traits;
  std::string reason;   // why it has this tier, for people
  std::string shown;    // for Specialisation::show: IR, or the plan's remarks
  std::string program;  // for the dataflow machine, as text; the module is then fit for nothing
};

// The first step, which finds every error that the PTX can cause.
Result<lower::Lowered> lowerFor(const ptx::Program& program, const ptx::Kernel& kernel,
                                const Specialisation& specialisation, llvm::LLVMContext& context);

// By the parameters of some launch. It leaves `lowered` fit for the other steps.
Selectors findSelectors(const ptx::Kernel& kernel, const std::byte* parameters,
                        lower::Lowered& lowered, const target::Target& target);

// The other steps.
Result<Translation> translate(const ptx::Program& program, const ptx::Kernel& kernel,
                              lower::Lowered lowered, const Specialisation& specialisation,
                              const target::Target& target);

}  // namespace heddle
