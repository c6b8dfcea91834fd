// The one file that includes LLVM's pass builder.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/ScopedPrinter.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/FixIrreducible.h>
#include <llvm/Transforms/Utils/Mem2Reg.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include "translator/ir/flushing.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

// LLVM's fix-irreducible drops a phi's input if a block branches to two entries of a cycle and only
// one of the edges is redirected. So each such edge first gets a block of its own.
struct SplitIrreducibleEdges : llvm::PassInfoMixin<SplitIrreducibleEdges> {
  static llvm::PreservedAnalyses run(llvm::Function& function,
                                     llvm::FunctionAnalysisManager& analyses) {
    llvm::ReversePostOrderTraversal<const llvm::Function*> order(&function);
    if (!llvm::containsIrreducibleCFG<const llvm::BasicBlock*>(
            order, analyses.getResult<llvm::LoopAnalysis>(function))) {
      return llvm::PreservedAnalyses::all();
    }
    llvm::SplitAllCriticalEdges(function);
    return llvm::PreservedAnalyses::none();
  }
};

// LLVM's mem2reg walks all the blocks below each variable's stores, which is quadratic in a long
// function. SSAUpdater visits only those between its stores and its loads.
struct PromoteVariables : llvm::PassInfoMixin<PromoteVariables> {
  static llvm::PreservedAnalyses run(llvm::Function& function,
                                     llvm::FunctionAnalysisManager& analyses) {
    constexpr size_t kManyBlocks = 1000;
    if (function.size() < kManyBlocks) return llvm::PromotePass().run(function, analyses);
    llvm::SmallVector<llvm::AllocaInst*> variables;
    for (llvm::Instruction& instruction : function.getEntryBlock()) {
      auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      if (variable != nullptr && isOnlyLoadedAndStored(*variable)) variables.push_back(variable);
    }
    for (llvm::AllocaInst* variable : variables) promote(*variable);
    return llvm::PreservedAnalyses::none();
  }

  static bool isOnlyLoadedAndStored(const llvm::AllocaInst& variable) {
    return llvm::isAllocaPromotable(&variable) &&
           llvm::all_of(variable.users(), llvm::IsaPred<llvm::LoadInst, llvm::StoreInst>);
  }

  // A variable that is not set reads as zero. SSAUpdater's poison would spread from an inactive
  // lane to a whole mask, and for each undef LLVM's later passes walk up the whole dominator tree.
  static void promote(llvm::AllocaInst& variable) {
    llvm::Constant* zero = llvm::Constant::getNullValue(variable.getAllocatedType());
    auto* unset = new llvm::StoreInst(zero, &variable, std::next(variable.getIterator()));
    llvm::SmallVector<llvm::Instruction*> accesses;
    for (llvm::User* user : variable.users()) {
      if (llvm::isa<llvm::UndefValue>(user->getOperand(0))) user->setOperand(0, zero);
      accesses.push_back(llvm::cast<llvm::Instruction>(user));
    }
    llvm::SSAUpdater updater;
    llvm::LoadAndStorePromoter({unset}, updater).run(accesses);
    variable.eraseFromParent();
  }
};

bool parseOwnPass(llvm::StringRef name, llvm::FunctionPassManager& manager,
                  llvm::ArrayRef<llvm::PassBuilder::PipelineElement> /*inner*/) {
  if (name == "promote") {
    manager.addPass(PromoteVariables());
    return true;
  }
  if (name != "make-reducible") return false;
  manager.addPass(SplitIrreducibleEdges());
  manager.addPass(llvm::FixIrreduciblePass());
  return true;
}

template <class Unit>
void runOn(Unit& unit, std::string_view passes, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerPipelineParsingCallback(parseOwnPass);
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
  for (auto& function : module) llvm::for_each(function, ir::fenceAllOperands);
  runOn(module, passes, target.machine());
  llvm::for_each(module, ir::fenceOnlyConstants);
}

void Pipeline::run(llvm::Function& function, std::string_view passes) const {
  check(function, passes);
  llvm::for_each(function, ir::fenceAllOperands);
  runOn(function, passes, target.machine());
  ir::fenceOnlyConstants(function);
}

void Pipeline::finish(Pass pass, const llvm::Module& module) const {
  for (const auto& function : module) check(function, kPassNames.at(static_cast<size_t>(pass)));
  show(pass, [&] { return llvm::to_string(module); });
}

void Pipeline::show(Pass pass, llvm::function_ref<std::string()> describe) const {
  if (pass == specialisation.show) shown_ = describe();
}

void Pipeline::check(const llvm::Function& function, std::string_view stage) const {
  if (!specialisation.verify || function.isDeclaration() ||
      !llvm::verifyFunction(function, &llvm::errs()))
    return;
  llvm::errs() << function;
  llvm::report_fatal_error("broken IR at " + llvm::Twine(stage));
}

}  // namespace heddle::optimise
