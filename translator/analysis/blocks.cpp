#include "translator/analysis/blocks.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include <map>

#include "translator/ir/contract.h"
#include "translator/ir/intrinsics.h"

namespace heddle::analysis {
namespace {

using namespace llvm;

constexpr uint8_t kAllDimensions = 7;
constexpr uint8_t kNotLinear = 8;
// Accesses that are so many bytes or so many blocks' steps apart can only meet those of
// neighbouring blocks, which a GPU runs at once.
constexpr int64_t kNearBytes = 256;
constexpr int64_t kNearBlocks = 4;

// For each value that depends on the block's index, the dimensions that it is linear in.
using Dependences = DenseMap<const Value*, uint8_t>;

Dependences findDependences(const Function& kernel) {
  Dependences dependences;
  SmallVector<const Value*> work;
  for (const Instruction& instruction : instructions(kernel)) {
    if (intrinsicOf(&instruction) != Intrinsic::BlockId) continue;
    dependences[&instruction] = 1 << constantOperand(instruction, 0);
    work.push_back(&instruction);
  }
  const auto depends = [&](const Value* value) { return dependences.contains(value); };
  while (!work.empty()) {
    const Value* value = work.pop_back_val();
    for (const User* user : value->users()) {
      const unsigned opcode = cast<Instruction>(user)->getOpcode();
      const bool scales = opcode == Instruction::Mul || opcode == Instruction::Shl;
      const bool keeps = opcode == Instruction::Add || opcode == Instruction::Sub ||
                         isa<SExtInst, ZExtInst>(user) ||
                         (scales && !all_of(user->operand_values(), depends)) ||
                         (isa<PHINode>(user) && user->getNumOperands() == 1);
      const uint8_t gained = keeps ? dependences.lookup(value) : kNotLinear;
      uint8_t& known = dependences[user];
      if ((known | gained) != std::exchange(known, known | gained)) work.push_back(user);
    }
  }
  return dependences;
}

// An address as a constant plus multiples of values.
struct Sum {
  explicit Sum(const Value* address) { add(address, 1, 0); }

  void add(const Value* value, uint64_t factor, unsigned depth) {
    using namespace PatternMatch;
    constexpr unsigned kDeepest = 10;
    const Value* left = nullptr;
    const Value* right = nullptr;
    const APInt* number = nullptr;
    const bool may_split = depth++ < kDeepest && value->getType()->getScalarSizeInBits() >= 32;
    if (match(value, m_APInt(number)) && number->isSignedIntN(64)) {
      constant += factor * number->getSExtValue();
    } else if (may_split && match(value, m_Add(m_Value(left), m_Value(right)))) {
      add(left, factor, depth);
      add(right, factor, depth);
    } else if (may_split && match(value, m_ZExtOrSExt(m_Value(left)))) {
      add(left, factor, depth);
    } else if (may_split && match(value, m_c_Mul(m_Value(left), m_APInt(number))) &&
               number->isSignedIntN(32)) {
      add(left, factor * number->getSExtValue(), depth);
    } else if (may_split && match(value, m_Shl(m_Value(left), m_APInt(number))) &&
               number->ult(32)) {
      add(left, factor << number->getZExtValue(), depth);
    } else {
      terms[value] += factor;
    }
  }

  std::map<const Value*, uint64_t> terms;
  uint64_t constant = 0;
};

// From one block to the next along x. It is 0 unless that is known, and the least step of any side.
uint64_t stepOf(const Sum& address, const Dependences& dependences) {
  uint64_t along_x = 0;
  uint64_t least = UINT32_MAX;
  for (const auto& [value, factor] : address.terms) {
    const bool follows_x = (dependences.lookup(value) & 1) != 0;
    if (intrinsicOf(value) != Intrinsic::BlockId) {
      if (follows_x) return 0;
      continue;
    }
    const uint64_t step = AbsoluteValue(static_cast<int64_t>(factor));
    least = std::min(least, step);
    if (follows_x) along_x = step;
  }
  return along_x == least ? along_x : 0;
}

bool areAtOnePlace(ArrayRef<const Instruction*> accesses, const Dependences& dependences) {
  const Sum first(ir::addressOf(*accesses.front()));
  const uint64_t near = std::max<uint64_t>(kNearBytes, kNearBlocks * stepOf(first, dependences));
  return all_of(accesses, [&](const Instruction* each) {
    const Sum other(ir::addressOf(*each));
    return other.terms == first.terms && other.constant - first.constant + near <= 2 * near;
  });
}

// Routines, surfaces and device functions may do anything.
bool hasHiddenEffects(const BasicBlock& block) {
  bool announced = false;
  return any_of(block, [&](const Instruction& instruction) {
    const auto access = ir::accessOf(&instruction);
    if (access) announced = access->effect >= ir::Effect::Write;
    if (const auto* call = dyn_cast<CallInst>(&instruction)) {
      return !intrinsicOf(call) && !call->getCalledFunction()->isIntrinsic() &&
             !call->onlyReadsMemory() && !call->doesNotReturn();
    }
    return !announced && isa<StoreInst, AtomicRMWInst>(instruction) &&
           !isa<AllocaInst>(instruction.getOperand(isa<StoreInst>(instruction) ? 1 : 0)
                                ->stripInBoundsConstantOffsets());
  });
}

}  // namespace

uint8_t findFreeDimensions(const Function& kernel, const ModuleEffects& effects) {
  if (any_of(kernel, hasHiddenEffects)) return 0;
  std::map<int64_t, SmallVector<const Instruction*>> accesses;  // by argument
  for (const Instruction& instruction : instructions(kernel)) {
    const Effects* access = effects.of(instruction);
    if (access == nullptr || access->global == Effects::Use{}) continue;
    if (access->objects.size() == 1 && access->objects[0].kind == Object::Kind::Argument) {
      accesses[access->objects[0].offset].push_back(&instruction);
    } else if (access->access.effect != ir::Effect::ReadFixed) {
      return 0;
    }
  }
  const auto dependences = findDependences(kernel);
  uint8_t free = kAllDimensions;
  for (const auto& [argument, all] : accesses) {
    if (none_of(all, [&](const Instruction* each) { return effects.of(*each)->writes(); }))
      continue;
    const Effects& first = *effects.of(*all.front());
    const auto commutes = [&](const Instruction* each) {
      return effects.of(*each)->access.kind == first.access.kind;
    };
    if (first.access.kind != 0 && !first.uses_old_value && all_of(all, commutes)) continue;
    const uint8_t dimensions = dependences.lookup(ir::addressOf(*all.front()));
    if ((dimensions & kNotLinear) != 0 || !areAtOnePlace(all, dependences)) return 0;
    free &= dimensions;
  }
  return free;
}

}  // namespace heddle::analysis
