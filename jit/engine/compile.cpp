// Runs the translator and LLVM's code generator, and turns LLVM's failures into errors.
#include "jit/engine/compile.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <mutex>
#include <stdexcept>

#include "translator/base/platform/cpu.h"
#include "translator/ir/huge.h"
#include "translator/lower/lower.h"
#include "translator/target/target.h"

namespace heddle::jit {
namespace {

// Making a target's tables takes as long as compiling a small kernel, so idle ones are kept.
class Targets {
 public:
  using Owner = std::unique_ptr<target::Target>;

  static Owner take(std::string_view cpu, llvm::CodeGenOptLevel level) {
    const std::scoped_lock lock(instance().mutex_);
    auto kept = instance().idle_.extract({std::string(cpu), level});
    if (kept) return std::move(kept.mapped());
    auto made = std::make_unique<target::Target>(cpu);
    made->machine().setOptLevel(level);
    return made;
  }

  // A machine keeps the choices that LLVM has made for its level.
  static void giveBack(std::string_view cpu, Owner target) {
    const std::scoped_lock lock(instance().mutex_);
    const llvm::CodeGenOptLevel level = target->machine().getOptLevel();
    instance().idle_.emplace(std::pair(std::string(cpu), level), std::move(target));
  }

 private:
  static Targets& instance() {
    static Targets& never_destroyed = *new Targets;
    return never_destroyed;
  }

  std::mutex mutex_;
  std::multimap<std::pair<std::string, llvm::CodeGenOptLevel>, Owner> idle_;
};

struct LoweredKernel : CheckedKernel {
  Selectors findSelectors(const ptx::Kernel& kernel, const std::byte* parameters) override {
    Targets::Owner target = Targets::take("", llvm::CodeGenOptLevel::Default);
    const Selectors found = heddle::findSelectors(kernel, parameters, lowered, *target);
    Targets::giveBack("", std::move(target));
    return found;
  }

  std::unique_ptr<llvm::LLVMContext> context = std::make_unique<llvm::LLVMContext>();
  lower::Lowered lowered;
};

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
  } else {
    if (llvm::any_of(module, ir::isTooLargeToOptimise))
      machine.setOptLevel(llvm::CodeGenOptLevel::None);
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
  target::initialise();
  // Scheduling is quadratic in a block's memory accesses, and these CPUs reorder for themselves. To
  // save registers it would also finish a gang's vectors one by one, each a chain of waits.
  constexpr std::array kOptions{"heddle", "-enable-misched=false", "-disable-post-ra",
                                "-dag-maps-huge-region=100"};
  llvm::cl::ParseCommandLineOptions(kOptions.size(), kOptions.data());
  llvm::install_fatal_error_handler(throwFailure);
  llvm::install_bad_alloc_error_handler(throwFailure);
}

Result<std::shared_ptr<CheckedKernel>> checkKernel(const ptx::Program& program,
                                                   const ptx::Kernel& kernel,
                                                   const Specialisation& specialisation,
                                                   bool keep_names) {
  auto checked = std::make_shared<LoweredKernel>();
  checked->context->setDiscardValueNames(!keep_names);
  auto lowered = lowerFor(program, kernel, specialisation, *checked->context);
  if (!lowered) return lowered.error();
  checked->footprint = lowered->footprint;
  checked->instructions = lowered->instructions;
  checked->uses_cluster = lowered->uses_cluster;
  checked->lowered = std::move(*lowered);
  return {std::move(checked)};
}

Result<Compiled> compileKernel(const ptx::Program& program, const ptx::Kernel& kernel,
                               const Specialisation& specialisation, std::string_view cpu,
                               Output output, const CompileHints& hints) {
  if (hints.checked == nullptr) {
    const auto own = checkKernel(program, kernel, specialisation, output != Output::Object);
    if (!own) return own.error();
    return compileKernel(program, kernel, specialisation, cpu, output,
                         {own->get(), hints.is_wanted});
  }
  auto& begun = static_cast<LoweredKernel&>(*hints.checked);
  std::string errors;
  // LLVM's passes ask the target for costs, and the host's must not show in simulated cycles.
  const bool simulated = isDataflow(specialisation.tool);
  if (simulated) cpu = kCpuLevels.front();
  const bool hurries = specialisation.tool == Tool::Debug || specialisation.quick;
  const auto level = hurries ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Default;
  Targets::Owner owner = Targets::take(cpu, level);
  const target::Target& target = *owner;
  auto context = std::move(begun.context);
  context->setDiagnosticHandlerCallBack(keepError, &errors);
  try {
    auto translation = translate(program, kernel, std::move(begun.lowered), specialisation, target);
    if (!translation) return translation.error();
    if (simulated && output > Output::Llvm) {
      return Compiled{translation->traits, translation->reason, std::move(translation->program)};
    }
    llvm::Module& module = *translation->module.release();  // the context deletes it
    const bool generates =
        output != Output::Nothing && (!hints.is_wanted || hints.is_wanted(translation->traits));
    Compiled compiled{
        translation->traits, translation->reason,
        generates ? generate(module, target.machine(), output) : std::move(translation->shown)};
    if (errors.empty()) {
      if (target.machine().getOptLevel() == level) Targets::giveBack(cpu, std::move(owner));
      return compiled;
    }
  } catch (const std::exception& failure) {
    std::ignore = context.release();
    errors = failure.what();
  }
  return Error{Error::Kind::Internal, "cannot compile kernel " + kernel.name + ": " + errors};
}

}  // namespace heddle::jit
