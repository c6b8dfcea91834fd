#include "translator/gangs/regions/frame_ir.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

constexpr std::array<llvm::StringLiteral, 3> kSetOperations{"frame.set.test", "frame.set.insert",
                                                            "frame.set.erase"};

llvm::Module& moduleOf(llvm::IRBuilderBase& builder) {
  return *builder.GetInsertBlock()->getModule();
}

}  // namespace

void inheritFloatMode(llvm::Function& part, const llvm::Function& whole) {
  const llvm::Attribute mode = whole.getFnAttribute("denormal-fp-math");
  if (mode.isValid()) part.addFnAttr(mode);
}

bool isPrefetch(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  return call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::prefetch;
}

bool isLaneWise(const llvm::Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction))
    return llvm::isTriviallyVectorizable(call->getIntrinsicID()) && !call->getType()->isStructTy();
  return llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst, llvm::CmpInst,
                   llvm::SelectInst>(instruction);
}

llvm::Value* slotOf(llvm::IRBuilderBase& builder) {
  return builder.CreateCall(declareIntrinsic(moduleOf(builder), Intrinsic::LinearThreadId));
}

llvm::Value* frameAddress(llvm::IRBuilderBase& builder, uint64_t offset) {
  return builder.CreateIntToPtr(builder.getInt32(offset), builder.getPtrTy(kFrameSpace));
}

llvm::Value* slotAddress(llvm::IRBuilderBase& builder, uint64_t array, uint64_t element_bytes) {
  auto* element = builder.CreateMul(slotOf(builder), builder.getInt32(element_bytes));
  return builder.CreateIntToPtr(builder.CreateAdd(element, builder.getInt32(array)),
                                builder.getPtrTy(kFrameSpace));
}

llvm::Value* callSetOperation(llvm::IRBuilderBase& builder, SetOperation operation, uint64_t set) {
  auto* result = operation == SetOperation::Test ? builder.getInt1Ty() : builder.getVoidTy();
  auto callee = moduleOf(builder).getOrInsertFunction(
      kSetOperations[static_cast<size_t>(operation)], result, builder.getInt32Ty());
  llvm::cast<llvm::Function>(callee.getCallee())->addFnAttr(llvm::Attribute::NoMerge);
  return builder.CreateCall(callee, builder.getInt32(set));
}

std::optional<SetOperation> setOperationOf(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
  if (call == nullptr) return std::nullopt;
  const auto* found = llvm::find(kSetOperations, call->getCalledOperand()->getName());
  if (found == kSetOperations.end()) return std::nullopt;
  return static_cast<SetOperation>(found - kSetOperations.begin());
}

}  // namespace heddle::gangs
