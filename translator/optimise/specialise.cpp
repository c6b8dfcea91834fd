// What is decided about a whole module before it is optimised: its constants and its inlining.
#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"
#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

void replace(llvm::CallInst& call, llvm::Value* value) {
  call.replaceAllUsesWith(value);
  call.eraseFromParent();
}

void limit(llvm::CallInst& call, uint64_t end) {
  if (end == 1) return replace(call, llvm::ConstantInt::get(call.getType(), 0));
  call.addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, 0), llvm::APInt(32, end)));
  call.addRetAttr(llvm::Attribute::NoUndef);  // or LLVM would hide the range behind a freeze
}

void specialise(llvm::CallInst& call, Intrinsic intrinsic, const Specialisation& specialisation) {
  const Dim3& block = specialisation.block;
  const auto dimension = [&] {
    return llvm::cast<llvm::ConstantInt>(call.getArgOperand(0))->getZExtValue();
  };
  switch (intrinsic) {
    case Intrinsic::BlockSize:
      return replace(call, llvm::ConstantInt::get(call.getType(), block[dimension()]));
    case Intrinsic::ThreadId: return limit(call, block[dimension()]);
    case Intrinsic::BlockId:
      for (const Size& size : specialisation.sizes) {
        if (size.field == gridSide(dimension())) return limit(call, size.value);
      }
      if (dimension() != 0) return limit(call, 1U << 16);
      return limit(call, (1U << 31) / (specialisation.large ? 1 : block[0]));
    case Intrinsic::LinearThreadId: {
      if (block[1] * block[2] != 1) return limit(call, uint64_t{block[0]} * block[1] * block[2]);
      auto* x = llvm::CallInst::Create(declareIntrinsic(*call.getModule(), Intrinsic::ThreadId),
                                       {llvm::ConstantInt::get(call.getType(), 0)}, "",
                                       call.getIterator());
      replace(call, x);
      return limit(*x, block[0]);
    }
    default: return;
  }
}

}  // namespace

void specialise(llvm::Module& module, const Specialisation& specialisation) {
  for (auto& function : module) {
    // An access to address 0 must fault, not vanish.
    if (!function.isDeclaration()) function.addFnAttr(llvm::Attribute::NullPointerIsValid);
    if (specialisation.block == kAnyBlock) continue;
    for (auto& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      if (const auto intrinsic = intrinsicOf(&instruction)) {
        specialise(llvm::cast<llvm::CallInst>(instruction), *intrinsic, specialisation);
      }
    }
  }
}

bool planInlining(llvm::Module& module, uint64_t most_instructions) {
  llvm::CallGraph graph(module);
  llvm::DenseMap<const llvm::Function*, uint64_t> inlined_size;
  bool recursive = false;
  for (auto component = llvm::scc_begin(&graph); !component.isAtEnd(); ++component) {
    for (const auto* node : *component) {
      auto* function = node->getFunction();
      if (function == nullptr || function->isDeclaration()) continue;
      // A callee may hold a barrier or a warp operation.
      function->setConvergent();
      if (component.hasCycle()) {
        recursive = true;
        continue;
      }
      uint64_t size = function->getInstructionCount();
      for (const auto& [call, callee] : *node) size += inlined_size.lookup(callee->getFunction());
      if (size <= most_instructions) {
        inlined_size[function] = size;
        continue;
      }
      for (const auto& [call, callee] : *node) {
        if (callee->getFunction() != nullptr) inlined_size.erase(callee->getFunction());
      }
    }
  }
  for (auto& function : module) {
    if (!inlined_size.contains(&function) || function.getName() == ir::kKernelName) continue;
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
  return recursive;
}

}  // namespace heddle::optimise
