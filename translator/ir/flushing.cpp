#include "translator/ir/flushing.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

namespace heddle::ir {
namespace {

using namespace llvm;
using namespace PatternMatch;

bool isFma(const Value* value) { return match(value, m_Intrinsic<llvm::Intrinsic::fma>()); }

bool isFence(const Value* value) {
  return match(value, m_Intrinsic<llvm::Intrinsic::arithmetic_fence>());
}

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
    // It also drops a sum with +0, if no user reads the sign.
    if (opcode == Instruction::FAdd)
      return value == operand ? number->isZero() : number->isNegZero();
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
  if (isFence(&instruction)) return instruction.getOperand(0);
  return isFma(&instruction) ? nullptr
                             : ConstantFoldInstruction(&instruction, instruction.getDataLayout());
}

}  // namespace

bool flushes(const Function& function) {
  return !function.empty() && function.getDenormalModeRaw() != DenormalMode::getIEEE();
}

void fenceAllOperands(BasicBlock& block) {
  if (!flushes(*block.getParent())) return;
  for (Instruction& instruction : block) {
    if (!isOperation(&instruction)) continue;
    for (Use& operand : instruction.operands()) {
      // An operation whose own operands are fenced does not become a constant.
      if (operand->getType() == instruction.getType() && !isOperation(operand) && !isFence(operand))
        fence(operand);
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

}  // namespace heddle::ir
