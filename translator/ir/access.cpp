#include "translator/ir/access.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>

#include <bit>

#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"

namespace heddle::ir {
namespace {

constexpr const char* kSettled = "heddle.settled";

}  // namespace

void announce(llvm::IRBuilderBase& builder, llvm::Value* address, const Access& access) {
  callIntrinsic(builder, Intrinsic::Access,
                {builder.CreateZExt(address, builder.getInt64Ty()),
                 builder.getInt64(std::bit_cast<uint64_t>(access))});
}

std::optional<Access> accessOf(const llvm::Value* value) {
  if (intrinsicOf(value) != Intrinsic::Access) return std::nullopt;
  return std::bit_cast<Access>(constantOperand(*llvm::cast<llvm::Instruction>(value), 1));
}

llvm::Value* addressOf(const llvm::Instruction& access) { return access.getOperand(0); }

void order(llvm::IRBuilderBase& builder, Scope scope) {
  callIntrinsic(builder, Intrinsic::Order, {builder.getInt32(static_cast<uint32_t>(scope))});
}

std::optional<Scope> scopeOf(const llvm::Value* value) {
  if (intrinsicOf(value) != Intrinsic::Order) return std::nullopt;
  return static_cast<Scope>(constantOperand(*llvm::cast<llvm::Instruction>(value), 0));
}

void markGlobal(llvm::Instruction& access) {
  access.setMetadata(
      llvm::LLVMContext::MD_noalias_addrspace,
      llvm::MDBuilder(access.getContext())
          .createRange(llvm::APInt(32, kSharedSpace), llvm::APInt(32, kSharedSpace + 1)));
}

bool mayBeShared(const llvm::Instruction& access) {
  return llvm::getLoadStoreAddressSpace(&access) != kFrameSpace &&
         !access.hasMetadata(llvm::LLVMContext::MD_noalias_addrspace);
}

void markSettled(llvm::LoadInst& load) {
  load.setMetadata(kSettled, llvm::MDNode::get(load.getContext(), {}));
}

bool isSettled(const llvm::LoadInst& load) {
  return load.getPointerAddressSpace() != ir::kHostSpace ||
         load.hasMetadata(llvm::LLVMContext::MD_invariant_load) || load.hasMetadata(kSettled);
}

}  // namespace heddle::ir
