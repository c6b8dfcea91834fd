// Runs the translator and LLVM's code generator, and turns LLVM's failures into errors.
#include "jit/engine/compile.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace heddle::jit {
namespace {

struct Target {
  std::string cpu;
  std::string features;
};

Target hostTarget() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.push_back((feature.second ? "+" : "-") + feature.first().str() + ",");
  }
  std::ranges::sort(features);
  Target target{llvm::sys::getHostCPUName().str(), ""};
  for (const auto& feature : features) target.features += feature;
  return target;
}

Target targetFor(std::string_view cpu) {
  // Asked once, because CPUID is slow in a virtual machine.
  static const Target host = hostTarget();
  Target target = cpu.empty() ? host : Target{std::string(cpu), ""};
  // The translator chooses vector widths and gathers itself; LLVM's tuning would undo both.
  target.features += "-prefer-256-bit,+fast-gather";
  return target;
}

std::unique_ptr<llvm::TargetMachine> createMachine(const Target& target) {
  const llvm::Triple triple("x86_64-unknown-linux-gnu");
  std::string problem;
  llvm::TargetOptions options;
  options.TrapUnreachable = true;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, problem)
          ->createTargetMachine(triple, target.cpu, target.features, options, llvm::Reloc::PIC_,
                                llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

// LLVM would end the process otherwise.
[[noreturn]] void throwFailure(void* /*unused*/, const char* reason, bool /*unused*/) {
  throw std::runtime_error(reason);
}

void keepError(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

std::string generate(llvm::Module& module, llvm::TargetMachine& machine, Output output) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (output == Output::Llvm) {
    module.print(stream, nullptr);
  } else if (output != Output::Nothing) {
    // A large frame must not step over the guard at the end of its stack.
    for (auto& function : module) {
      if (!function.isDeclaration()) function.addFnAttr("probe-stack", "inline-asm");
    }
    auto passes = std::make_unique<llvm::legacy::PassManager>();
    machine.addPassesToEmitFile(*passes, stream, nullptr,
                                output == Output::Object ? llvm::CodeGenFileType::ObjectFile
                                                         : llvm::CodeGenFileType::AssemblyFile);
    // After a fatal error LLVM's objects are in no state to be destroyed, so they are let go.
    auto* running = passes.release();
    running->run(module);
    passes.reset(running);
  }
  return std::string(bytes);
}

}  // namespace

void initialiseLlvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  // Scheduling is quadratic in a block's memory accesses, and these CPUs reorder for themselves.
  constexpr std::array kOptions{"heddle", "-disable-post-ra", "-dag-maps-huge-region=100"};
  llvm::cl::ParseCommandLineOptions(kOptions.size(), kOptions.data());
  llvm::install_fatal_error_handler(throwFailure);
  llvm::install_bad_alloc_error_handler(throwFailure);
}

std::string describeTarget(std::string_view cpu) {
  const Target target = targetFor(cpu);
  return target.cpu + " " + target.features;
}

Result<Compiled> compileKernel(const ptx::Program& program, const ptx::Kernel& kernel,
                               const Specialisation& specialisation, std::string_view cpu,
                               Output output) {
  std::string errors;
  const auto machine = createMachine(targetFor(cpu));
  if (specialisation.tool == Tool::Debug) machine->setOptLevel(llvm::CodeGenOptLevel::None);
  auto context = std::make_unique<llvm::LLVMContext>();
  context->setDiagnosticHandlerCallBack(keepError, &errors);
  try {
    auto translation = translate(program, kernel, specialisation, *machine, *context);
    if (!translation) return translation.error();
    llvm::Module& module = *translation->module.release();  // the context deletes it
    module.setTargetTriple(machine->getTargetTriple());
    Compiled compiled{translation->traits, translation->reason, generate(module, *machine, output)};
    if (errors.empty()) return compiled;
  } catch (const std::exception& failure) {
    std::ignore = context.release();
    errors = failure.what();
  }
  return Error{Error::Kind::Internal, "cannot compile kernel " + kernel.name + ": " + errors};
}

}  // namespace heddle::jit
