// Where the CPU does the flushing (lower/flushing.h), an operation must really run. LLVM would drop
// `x * 1` or `x - 0`, and fold a fused multiply-add with its subnormals, so it is not shown those
// constants.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;

bool isFma(const Instruction& instruction) {
  using namespace PatternMatch;
  return match(&instruction, m_Intrinsic<llvm::Intrinsic::fma>());
}

bool isNeutral(const APFloat& number, const Instruction& operation) {
  const unsigned opcode = operation.getOpcode();
  if (opcode == Instruction::FAdd || opcode == Instruction::FSub) return number.isZero();
  return abs(number).isExactlyValue(1);
}

// Inlining and unrolling bring the constants of calls, variables and phis to other operations. Sums
// start from +0, which matters only where it is subtracted.
bool mayReachOperation(const Use& use, bool callees_subtract) {
  using namespace PatternMatch;
  const auto* user = cast<Instruction>(use.getUser());
  const auto* callee = isa<CallInst>(user) ? cast<CallInst>(user)->getCalledFunction() : nullptr;
  const bool carries =
      isa<PHINode, SelectInst>(user) || (callee != nullptr && !callee->empty()) ||
      (isa<StoreInst>(user) && isa<AllocaInst>(getUnderlyingObject(user->getOperand(1))));
  if (!carries || !isa<ConstantInt, ConstantFP>(use) || use->getType()->getScalarSizeInBits() != 32)
    return false;
  const APFloat& number =
      cast<ConstantFP>(
          ConstantExpr::getBitCast(cast<Constant>(use), Type::getFloatTy(use->getContext())))
          ->getValue();
  const auto is_subtracted = [](const Value* value) {
    return any_of(value->users(), [&](const User* each) {
      return match(each, m_FSub(m_Value(), m_Specific(value)));
    });
  };
  if (!number.isPosZero())
    return abs(number).isExactlyValue(1) || (number.isNegZero() && isa<ConstantFP>(use));
  if (isa<CallInst, StoreInst>(user)) return callees_subtract;
  return is_subtracted(user) || any_of(user->users(), [&](const User* each) {
           return isa<BitCastInst>(each) && is_subtracted(each);
         });
}

void hideCarriedConstants(Function& function, bool callees_subtract) {
  const auto is_carried = [&](const Use& use) { return mayReachOperation(use, callees_subtract); };
  for (Instruction& instruction : instructions(function)) {
    for (Use& use : make_filter_range(instruction.operands(), is_carried)) {
      const auto* phi = dyn_cast<PHINode>(&instruction);
      IRBuilder<> builder(phi != nullptr ? phi->getIncomingBlock(use)->getTerminator()
                                         : &instruction);
      Value* number = builder.CreateBitCast(use, builder.getFloatTy());
      Value* hidden = builder.CreateBitCast(
          builder.CreateArithmeticFence(number, number->getType()), use->getType());
      phi != nullptr
          ? cast<PHINode>(instruction).setIncomingValueForBlock(phi->getIncomingBlock(use), hidden)
          : use.set(hidden);
    }
  }
}

void hideConstants(Function& function) {
  DenseMap<const Value*, Constant*> known;
  for (BasicBlock* block : ReversePostOrderTraversal(&function)) {
    for (Instruction& instruction : *block) {
      SmallVector<Constant*, 4> operands;
      for (Value* operand : instruction.operands()) {
        operands.push_back(isa<Constant>(operand) ? cast<Constant>(operand)
                                                  : known.lookup(operand));
      }
      const bool folds = !is_contained(operands, nullptr) && !instruction.mayReadOrWriteMemory() &&
                         !isa<PHINode>(instruction) && !instruction.getType()->isVoidTy();
      const bool computes = instruction.getType()->isFloatTy() &&
                            (isa<BinaryOperator>(instruction) || isFma(instruction));
      if (folds && !(computes && isFma(instruction))) {
        known[&instruction] =
            ConstantFoldInstOperands(&instruction, operands, function.getDataLayout());
      } else if (computes) {
        for (const auto [index, operand] : enumerate(operands)) {
          auto* number = dyn_cast_or_null<ConstantFP>(operand);
          if (number == nullptr || (!folds && !isNeutral(number->getValue(), instruction)))
            continue;
          instruction.setOperand(
              index, IRBuilder<>(&instruction).CreateArithmeticFence(number, number->getType()));
        }
      }
    }
  }
}

}  // namespace

void keepFlushingOperations(Module& module) {
  const bool callees_subtract = any_of(module, [](const Function& function) {
    return !function.use_empty() && any_of(instructions(function), [](const Instruction& each) {
      return each.getOpcode() == Instruction::FSub;
    });
  });
  for (Function& function : module) {
    if (function.getDenormalModeRaw() == DenormalMode::getIEEE()) continue;
    hideConstants(function);
    hideCarriedConstants(function, callees_subtract);
  }
}

}  // namespace heddle::optimise
