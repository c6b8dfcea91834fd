// Where the CPU does the flushing (lower/flushing.h), an operation must really run. LLVM would drop
// `x * 1` or `x - 0`, and fold a fused multiply-add with its subnormals. Its passes can bring a
// constant to an operation by many ways, so while they run, every operand is behind a fence.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/optimise/passes.h"

namespace heddle::optimise {
namespace {

using namespace llvm;
using namespace PatternMatch;

bool flushes(const Function& function) {
  return !function.empty() && function.getDenormalModeRaw() != DenormalMode::getIEEE();
}

bool isFma(const Value* value) { return match(value, m_Intrinsic<llvm::Intrinsic::fma>()); }

bool isOperation(const Value* value) {
  return value->getType()->getScalarType()->isFloatTy() &&
         (isa<BinaryOperator>(value) || isFma(value));
}

// Code generation moves an operation into a choice, if that lets it drop it on one side.
bool isNeutral(const Use& operand) {
  if (isFma(operand.getUser()) && operand.getOperandNo() == 2) return false;
  const unsigned opcode = cast<Instruction>(operand.getUser())->getOpcode();
  const auto is_neutral = [&](const Value* value) {
    const APFloat* number = nullptr;
    if (!match(value, m_APFloat(number))) return false;
    if (opcode == Instruction::FAdd) return number->isNegZero();
    return opcode == Instruction::FSub ? number->isZero() : abs(*number).isExactlyValue(1);
  };
  const auto* choice = dyn_cast<SelectInst>(operand);
  return choice != nullptr ? any_of(choice->operand_values(), is_neutral) : is_neutral(operand);
}

void fence(Use& operand) {
  IRBuilder<> builder(cast<Instruction>(operand.getUser()));
  operand.set(builder.CreateArithmeticFence(operand, operand->getType()));
}

// What the instruction can be replaced with, or null.
Value* withoutFence(Instruction& instruction) {
  if (match(&instruction, m_Intrinsic<llvm::Intrinsic::arithmetic_fence>()))
    return instruction.getOperand(0);
  return isFma(&instruction) ? nullptr
                             : ConstantFoldInstruction(&instruction, instruction.getDataLayout());
}

}  // namespace

void fenceAllOperands(Function& function) {
  if (!flushes(function)) return;
  for (Instruction& instruction : instructions(function)) {
    if (!isOperation(&instruction)) continue;
    for (Use& operand : instruction.operands()) {
      // An operation whose own operands are fenced does not become a constant.
      if (operand->getType() == instruction.getType() && !isOperation(operand)) fence(operand);
    }
  }
}

void fenceOnlyConstants(Function& function) {
  if (!flushes(function)) return;
  for (BasicBlock* block : ReversePostOrderTraversal(&function)) {
    for (Instruction& instruction : make_early_inc_range(*block)) {
      if (Value* plain = withoutFence(instruction)) {
        instruction.replaceAllUsesWith(plain);
        instruction.eraseFromParent();
      } else if (isOperation(&instruction)) {
        const bool folds = all_of(instruction.operand_values(), IsaPred<Constant>);
        for (Use& operand : instruction.operands()) {
          if (operand->getType() == instruction.getType() && (folds || isNeutral(operand)))
            fence(operand);
        }
      }
    }
  }
}

}  // namespace heddle::optimise
