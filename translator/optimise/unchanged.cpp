#include "translator/optimise/unchanged.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace analysis;

// Whether it may write global memory other than through an argument.
bool writesElsewhere(const Instruction& instruction, const ModuleEffects& effects) {
  if (callsOpaquely(instruction)) return true;
  const Effects* access = effects.of(instruction);
  if (access == nullptr || access->access.effect <= ir::Effect::ReadFixed) return false;
  if (is_contained({ir::Space::Shared, ir::Space::Local}, access->access.space)) return false;
  return access->objects.empty() || any_of(access->objects, [](const Object& object) {
           return object.kind == Object::Kind::Loaded || object.kind == Object::Kind::Variable;
         });
}

bool readsUnchanged(const Effects& access, const Guards& guards) {
  const auto is_only_read = [&](const Object& object) {
    return object.kind == Object::Kind::Argument &&
           none_of(guards.all(), [&](const PointerGuard& guard) {
             return guard.offset == object.offset && guard.written;
           });
  };
  return !access.objects.empty() && all_of(access.objects, is_only_read);
}

bool acquires(const Instruction& instruction) {
  if (isa<AtomicRMWInst, AtomicCmpXchgInst, LoadInst>(instruction) && instruction.isAtomic()) {
    return !instruction.use_empty() &&
           !ir::isPrivateSpace(instruction.getOperand(0)->getType()->getPointerAddressSpace());
  }
  return isa<FenceInst>(instruction);
}

}  // namespace

bool callsOpaquely(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr && !intrinsicOf(call) && !isa<IntrinsicInst>(call) &&
         (deviceCallee(*call) != nullptr || (call->mayWriteToMemory() && !call->doesNotReturn()));
}

bool writesOnlyArguments(const Function& kernel, const ModuleEffects& effects) {
  return none_of(instructions(kernel),
                 [&](const Instruction& one) { return writesElsewhere(one, effects); });
}

bool mayAcquire(const Function& kernel) { return any_of(instructions(kernel), acquires); }

void markUnchangedLoads(Function& kernel, const ModuleEffects& effects, const Guards& guards) {
  DenseSet<const Value*> bases;
  for (Instruction& instruction : instructions(kernel)) {
    const Effects* access = effects.of(instruction);
    if (access != nullptr && ir::accessOf(&instruction) && readsUnchanged(*access, guards)) {
      bases.insert(splitConstant(ir::addressOf(instruction)).first);
    }
    const auto* pointer =
        isa<LoadInst>(instruction) ? dyn_cast<IntToPtrInst>(instruction.getOperand(0)) : nullptr;
    if (pointer != nullptr && bases.contains(splitConstant(pointer->getOperand(0)).first)) {
      instruction.setMetadata(ir::kUnchanged, MDNode::get(kernel.getContext(), {}));
    }
  }
}

}  // namespace heddle::optimise
