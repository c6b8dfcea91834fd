#include "translator/lower/observe.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <bit>

#include "translator/lower/address.h"
#include "translator/lower/function.h"
#include "translator/observation.h"

namespace heddle::lower {
namespace {

using ptx::Site;
using Kind = Observation::Kind;

constexpr llvm::StringLiteral kPrefix = "heddle.observe.";

llvm::CallInst* callVoid(llvm::IRBuilder<>& ir, const llvm::Twine& name,
                         llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::SmallVector<llvm::Type*> types;
  for (const auto* argument : arguments) types.push_back(argument->getType());
  auto* type = llvm::FunctionType::get(ir.getVoidTy(), types, false);
  auto* call = ir.CreateCall(
      ir.GetInsertBlock()->getModule()->getOrInsertFunction(name.str(), type), arguments);
  call->getCalledFunction()->setDoesNotThrow();
  return call;
}

void report(Emitter& e, uint32_t site, Observation what, llvm::Value* value) {
  auto& ir = e.ir();
  llvm::Function* callee = callVoid(ir, kPrefix + (what.hasValues() ? "values" : "bits"),
                                    {e.call(Intrinsic::CurrentBlock), ir.getInt32(site),
                                     ir.getInt32(std::bit_cast<uint32_t>(what)), value})
                               ->getCalledFunction();
  // A copy of it, or one for two, would change which lanes report together.
  callee->setConvergent();
  callee->addFnAttr(llvm::Attribute::NoMerge);
  callee->setOnlyAccessesInaccessibleMemory();
}

llvm::Value* guardOf(Emitter& e) {
  const auto& guard = e.instruction().guard;
  return guard ? e.read(*guard, ptx::Type::Pred) : e.ir().getTrue();
}

// A callee's address or a block's site: several entries of a table may name one block.
llvm::Value* destinationOf(Emitter& e, const Site& site) {
  auto& ir = e.ir();
  llvm::Value* destination = ir.getInt64(site.successors.back());
  llvm::Value* const otherwise = destination;
  if (e.instruction().mnemonic == "call") {
    const ptx::Operand& callee = *ptx::splitCall(e.instruction())->callee;
    const bool is_wide = ptx::bitsOf(e.function().body().registers[callee.index].type) == 64;
    destination = ir.CreateNot(
        ir.CreateZExt(e.read(callee, is_wide ? ptx::Type::B64 : ptx::Type::B32), ir.getInt64Ty()));
  } else {
    llvm::Value* index = e.read(0, ptx::Type::U32);
    for (const auto [entry, successor] : llvm::enumerate(site.successors)) {
      destination = ir.CreateSelect(ir.CreateICmpEQ(index, ir.getInt32(entry)),
                                    ir.getInt64(successor), destination);
    }
  }
  return ir.CreateSelect(guardOf(e), destination, otherwise);
}

void reportAccess(Emitter& e, uint32_t number, const Site& site) {
  auto& ir = e.ir();
  const Place place(e, e.operand(site.operand), site.space, site.size);
  if (!place.isHost() && place.space() != ptx::Space::Shared) return;
  llvm::BasicBlock* after = nullptr;
  if (e.instruction().guard) {
    auto* guarded = e.function().newBlock();
    after = e.function().newBlock();
    guarded->moveAfter(ir.GetInsertBlock());
    after->moveAfter(guarded);
    ir.CreateCondBr(guardOf(e), guarded, after);
    ir.SetInsertPoint(guarded);
  }
  const Kind kind = place.space() == ptx::Space::Shared   ? Kind::Shared
                    : place.space() == ptx::Space::Global ? Kind::Global
                                                          : Kind::Generic;
  report(e, number, {kind, site.size}, place.generic());
  if (after == nullptr) return;
  ir.CreateBr(after);
  ir.SetInsertPoint(after);
}

}  // namespace

Observer::Observer(const ptx::Reach& reach) : sites_(ptx::findSites(reach)) {
  for (const auto [number, site] : llvm::enumerate(sites_)) {
    sites_at_.emplace(&reach.bodies[site.body].instructions[site.position], number);
  }
}

void Observer::start(Emitter& e) const {
  report(e, sites_.size(), {Kind::Start, 0}, e.ir().getFalse());
}

void Observer::observe(Emitter& e) const {
  for (const auto& [instruction, number] :
       llvm::make_range(sites_at_.equal_range(&e.instruction()))) {
    const Site& site = sites_[number];
    switch (site.kind) {
      case Site::Kind::Straight:
        report(e, number, {Kind::Straight, site.size}, e.ir().getFalse());
        break;
      case Site::Kind::Branch: report(e, number, {Kind::Branch, site.size}, guardOf(e)); break;
      case Site::Kind::Choice:
        report(e, number, {Kind::Choice, site.size}, destinationOf(e, site));
        break;
      case Site::Kind::Access: reportAccess(e, number, site); break;
    }
  }
}

bool isObservation(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
  const auto* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  return callee != nullptr && callee->getName().starts_with(kPrefix);
}

void observeByThreads(llvm::Module& module) {
  for (auto& function : module) {
    for (auto& call : llvm::make_early_inc_range(llvm::instructions(function))) {
      if (!isObservation(&call)) continue;
      llvm::IRBuilder<> ir(&call);
      llvm::Value* block = call.getOperand(0);
      llvm::Value* thread = ir.CreateCall(declareIntrinsic(module, Intrinsic::LinearThreadId));
      callVoid(ir, "heddle_observe_lane",
               {block, thread, ir.CreateZExt(call.getOperand(3), ir.getInt64Ty())});
      llvm::Value* active = ir.CreateCall(declareIntrinsic(module, Intrinsic::WarpActive));
      callVoid(ir, "heddle_observe_warp",
               {block, thread, call.getOperand(1), call.getOperand(2), active});
      call.eraseFromParent();
    }
  }
}

}  // namespace heddle::lower
