// The one file that includes LLVM's pass builder.
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include "translator/passes/passes.h"

namespace heddle::passes {
namespace {

template <class Unit>
void runOn(Unit& unit, std::string_view passes, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::PassManager<Unit> manager;
  llvm::cantFail(builder.parsePassPipeline(manager, passes));
  if constexpr (std::is_same_v<Unit, llvm::Module>) {
    manager.run(unit, modules);
  } else {
    manager.run(unit, functions);
  }
}

}  // namespace

void Pipeline::run(llvm::Module& module, std::string_view passes) const {
  for (const auto& function : module) check(function, passes);
  runOn(module, passes, machine_);
}

void Pipeline::run(llvm::Function& function, std::string_view passes) const {
  check(function, passes);
  runOn(function, passes, machine_);
}

void Pipeline::check(const llvm::Function& function, std::string_view stage) const {
  if (!verify_ || function.isDeclaration() || !llvm::verifyFunction(function, &llvm::errs()))
    return;
  llvm::errs() << function;
  llvm::report_fatal_error("broken IR before " + llvm::Twine(stage));
}

}  // namespace heddle::passes
