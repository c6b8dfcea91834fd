#include "translator/ir/intrinsics.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <array>
#include <string>
#include <string_view>

#include "translator/abi.h"

namespace heddle {
namespace {

struct Declaration {
  std::string_view name;
  // The result, then the operands: v(oid), b(it), w(ord), d(ouble word), f(loat), p(ointer).
  std::string_view signature;
};

constexpr std::array<Declaration, 26> kDeclarations{{
    {"heddle.thread.id", "ww"},
    {"heddle.block.size", "ww"},
    {"heddle.block.id", "ww"},
    {"heddle.thread.linear", "w"},
    {"heddle.gang.end", "w"},
    {"heddle.block", "p"},
    {"heddle.local.to.generic", "dd"},
    {"heddle.generic.to.local", "dd"},
    {"heddle.is.local", "bd"},
    {"heddle.shared.variable", "ww"},
    {"heddle.dot.product", "wwwbb"},
    {"heddle.odd.fma", "fffff"},
    {"heddle.fragment", "wwdwwb"},
    {"heddle.access", "vdd"},
    {"heddle.check.address", "vdddwdd"},
    {"heddle.check.alignment", "vww"},
    {"heddle.exit", "v"},
    {"heddle.yield", "v"},
    {"heddle.order", "vw"},
    {"heddle.barrier", "wwwwbw"},
    {"heddle.warp.sync", "vww"},
    {"heddle.warp.shuffle", "wwwww"},
    {"heddle.warp.ballot", "wwbw"},
    {"heddle.warp.match", "wwdw"},
    {"heddle.warp.reduce", "wwwww"},
    {"heddle.warp.active", "w"},
}};
constexpr std::string_view kCollective = "heddle.warp.collective.";

llvm::Type* typeOf(char code, llvm::LLVMContext& context) {
  switch (code) {
    case 'b': return llvm::Type::getInt1Ty(context);
    case 'w': return llvm::Type::getInt32Ty(context);
    case 'd': return llvm::Type::getInt64Ty(context);
    case 'f': return llvm::Type::getFloatTy(context);
    case 'p': return llvm::PointerType::get(context, 0);
    default: return llvm::Type::getVoidTy(context);
  }
}

llvm::Function* declare(llvm::Module& module, llvm::StringRef name, llvm::Type* result,
                        std::string_view operands, Intrinsic intrinsic) {
  if (auto* known = module.getFunction(name)) return known;
  llvm::SmallVector<llvm::Type*> types;
  for (const char code : operands) types.push_back(typeOf(code, module.getContext()));
  auto* function = llvm::Function::Create(llvm::FunctionType::get(result, types, false),
                                          llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  if (intrinsic < Intrinsic::Access) {
    function->setDoesNotAccessMemory();
    function->setWillReturn();
    function->setSpeculatable();
  } else if (intrinsic < Intrinsic::Exit) {
    function->setOnlyAccessesInaccessibleMemory();
    function->addFnAttr(llvm::Attribute::NoMerge);
  } else if (intrinsic == Intrinsic::Exit) {
    function->setDoesNotReturn();
  } else {
    function->setConvergent();
    function->addFnAttr(llvm::Attribute::NoMerge);
  }
  return function;
}

}  // namespace

llvm::Function* declareIntrinsic(llvm::Module& module, Intrinsic intrinsic) {
  const auto& [name, signature] = kDeclarations.at(static_cast<size_t>(intrinsic));
  return declare(module, name, typeOf(signature[0], module.getContext()), signature.substr(1),
                 intrinsic);
}

llvm::Function* declareCollective(llvm::Module& module, unsigned inputs, unsigned outputs) {
  auto& context = module.getContext();
  const llvm::SmallVector<llvm::Type*> results(outputs, llvm::Type::getInt32Ty(context));
  const std::string name =
      std::string(kCollective) + std::to_string(inputs) + "." + std::to_string(outputs);
  return declare(module, name, llvm::StructType::get(context, results),
                 "pww" + std::string(inputs, 'w'), Intrinsic::WarpCollective);
}

llvm::CallInst* callIntrinsic(llvm::IRBuilderBase& builder, Intrinsic intrinsic,
                              llvm::ArrayRef<llvm::Value*> arguments) {
  return builder.CreateCall(declareIntrinsic(*builder.GetInsertBlock()->getModule(), intrinsic),
                            arguments);
}

llvm::Value* markWholeWarp(llvm::Value* shuffle) {
  llvm::cast<llvm::CallInst>(shuffle)->setMetadata(kWholeWarp,
                                                   llvm::MDNode::get(shuffle->getContext(), {}));
  return shuffle;
}

llvm::Value* loadInvariant(llvm::IRBuilderBase& builder, llvm::Type* type, llvm::Value* pointer) {
  llvm::LoadInst* load = builder.CreateLoad(type, pointer);
  load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                    llvm::MDNode::get(builder.getContext(), {}));
  return load;
}

llvm::Value* loadBlockField(llvm::IRBuilderBase& builder, size_t offset) {
  llvm::Type* word = builder.getInt64Ty();
  llvm::Value* block =
      builder.CreatePtrToInt(callIntrinsic(builder, Intrinsic::CurrentBlock), word);
  llvm::Value* field = builder.CreateAdd(block, builder.getInt64(offset));
  return loadInvariant(builder, word, builder.CreateIntToPtr(field, builder.getPtrTy()));
}

uint64_t constantOperand(const llvm::Instruction& call, unsigned index) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(call.getOperand(index));
  return constant != nullptr ? constant->getZExtValue() : 0;
}

bool isWholeBlockBarrier(const llvm::Instruction& instruction) {
  if (intrinsicOf(&instruction) != Intrinsic::Barrier) return false;
  const auto* threads = llvm::dyn_cast<llvm::Constant>(instruction.getOperand(1));
  return threads != nullptr && threads->isNullValue() &&
         static_cast<BarrierKind>(constantOperand(instruction, 2)) != BarrierKind::Arrive;
}

std::optional<Intrinsic> intrinsicOf(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
  const auto* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  if (callee == nullptr) return std::nullopt;
  const std::string_view name = callee->getName();
  if (!name.starts_with("heddle.")) return std::nullopt;
  if (name.starts_with(kCollective)) return Intrinsic::WarpCollective;
  for (size_t i = 0; i < kDeclarations.size(); ++i) {
    if (kDeclarations[i].name == name) return static_cast<Intrinsic>(i);
  }
  return std::nullopt;
}

}  // namespace heddle
