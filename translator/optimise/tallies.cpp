#include "translator/optimise/tallies.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include "translator/analysis/counters.h"
#include "translator/ir/atomics.h"
#include "translator/ir/contract.h"
#include "translator/optimise/unchanged.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace analysis;

// Whether it may reach a tally other than through an argument, or tell others that sums are ready.
bool mayReveal(const Instruction& instruction, const Effects* access) {
  const auto is_open = [](const Object& object) {
    return object.kind == Object::Kind::Loaded || object.kind == Object::Kind::Variable;
  };
  if (ir::publishes(instruction) || callsOpaquely(instruction)) return true;
  if (isa<LoadInst, StoreInst>(instruction) && instruction.isAtomic())
    return !ir::isPrivateSpace(getLoadStoreAddressSpace(&instruction));
  return access != nullptr && access->global != Effects::Use{} &&
         (access->objects.empty() || any_of(access->objects, is_open));
}

// The addition that is announced, if nothing uses what it found.
AtomicRMWInst* blindSumOf(Instruction& announcement, const Effects& access) {
  if (access.access.effect != ir::Effect::Update || access.objects.size() != 1) return nullptr;
  Instruction* next = announcement.getNextNode();
  while (!next->isTerminator() && !next->mayReadOrWriteMemory()) next = next->getNextNode();
  auto* sum = dyn_cast<AtomicRMWInst>(next);
  const bool is_blind = sum != nullptr && sum->getOperation() == AtomicRMWInst::Add &&
                        sum->getOrdering() == AtomicOrdering::Monotonic && sum->use_empty();
  return is_blind ? sum : nullptr;
}

}  // namespace

void markTallies(Function& kernel, const ModuleEffects& effects, Guards& guards) {
  // By the arguments' offsets. Any other access counts as null.
  SmallDenseMap<int64_t, SmallVector<AtomicRMWInst*>> uses;
  for (Instruction& instruction : instructions(kernel)) {
    const Effects* access = effects.of(instruction);
    if (mayReveal(instruction, access)) return;
    if (access == nullptr) continue;
    for (const Object& object : access->objects) {
      if (object.kind == Object::Kind::Argument)
        uses[object.offset].push_back(blindSumOf(instruction, *access));
    }
  }
  uint32_t count = 0;
  IRBuilder<> builder(kernel.getContext());
  for (PointerGuard& guard : std::span(guards.pointers).first(guards.count)) {
    auto& sums = uses[guard.offset];
    if (count == kMostTallies || is_contained(sums, nullptr) ||
        !all_equal(map_range(sums, std::mem_fn(&Value::getType))))
      continue;
    erase_if(sums, [](const AtomicRMWInst* sum) { return addsToCounter(*sum); });
    if (sums.empty()) continue;
    guard.tally_bytes = sums[0]->getType()->getIntegerBitWidth() / 8;
    MDNode* index =
        MDNode::get(kernel.getContext(), ConstantAsMetadata::get(builder.getInt32(count++)));
    for (AtomicRMWInst* sum : sums) sum->setMetadata(ir::kTallied, index);
  }
}

}  // namespace heddle::optimise
