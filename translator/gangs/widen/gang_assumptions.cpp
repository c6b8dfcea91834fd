// The tests of speculative code: see plan/speculation.h.
#include "translator/gangs/widen/gang.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

// Whether `test` holds for each group that has an active lane.
Value* forAllGroups(Gang& gang, const Instruction& instruction,
                    function_ref<Value*(unsigned leader)> test) {
  const unsigned group = gang.shapes[&instruction].group;
  Values tests;
  for (unsigned leader = 0; leader < gang.width(); leader += group) {
    Value* holds = test(leader);
    tests.push_back(
        gang.builder.CreateOr(holds, gang.builder.CreateNot(gang.anyActive(leader, group))));
  }
  return gang.builder.CreateAnd(tests);
}

// The lanes have one quotient if their leader's remainder leaves room for them.
Value* testQuotient(Gang& gang, const Instruction& division, unsigned leader) {
  IRBuilderBase& builder = gang.builder;
  const bool is_signed = isSignedDivision(division);
  // The divisor's groups may be smaller than the dividend's, and so have other leaders.
  const auto [least, most] =
      shapes::stepsOf(gang.shapes[division.getOperand(0)], gang.shapes[&division].group)
          .stepRange();
  const uint64_t largest = lowMask(division.getType()->getIntegerBitWidth() - (is_signed ? 1 : 0));
  if (std::cmp_greater(most, largest)) return builder.getFalse();
  const auto number = [&](uint64_t value) { return ConstantInt::get(division.getType(), value); };
  Value* dividend = gang.lane(division.getOperand(0), leader);
  Value* divisor = gang.lane(division.getOperand(1), leader);
  // An inactive leader may have a divisor that traps.
  const auto larger = is_signed ? llvm::Intrinsic::smax : llvm::Intrinsic::umax;
  Value* safe =
      gang.allActive() ? divisor : builder.CreateBinaryIntrinsic(larger, divisor, number(1));
  Value* rest =
      builder.CreateBinOp(is_signed ? Instruction::SRem : Instruction::URem, dividend, safe);
  Value* farthest = number(most);
  const Shape& shape = gang.shapes[division.getOperand(0)];
  if (gang.options.cuts && !gang.allActive() && gang.shapes[&division].group == gang.width() &&
      all_of(seq(gang.width()),
             [&](unsigned lane) { return shape.step(lane) == lane * shape.step(1); }) &&
      least == 0) {
    farthest =
        builder.CreateMul(builder.CreateZExtOrTrunc(gang.lastActiveLane(), division.getType()),
                          number(shape.step(1)));
  }
  Values tests{builder.CreateICmpULE(dividend, number(largest - most)),
               builder.CreateICmpUGT(builder.CreateSub(divisor, rest), farthest)};
  if (least != 0) tests.push_back(builder.CreateICmpUGE(rest, number(-least)));
  if (is_signed) tests.push_back(builder.CreateIsNotNeg(divisor));
  return builder.CreateAnd(tests);
}

// The lanes keep their steps, shifted, if they do not wrap around.
Value* testShift(Gang& gang, const Instruction& shift, unsigned leader) {
  IRBuilderBase& builder = gang.builder;
  const auto [least, most] = gang.shapes[shift.getOperand(0)].stepRange();
  const uint64_t largest = lowMask(shift.getType()->getIntegerBitWidth());
  const auto number = [&](uint64_t value) {
    return ConstantInt::get(shift.getType(), value & largest);
  };
  const uint64_t lowest = isa<AShrOperator>(shift) ? ~(largest / 2) : 0;
  Value* above = builder.CreateAdd(gang.lane(shift.getOperand(0), leader), number(least - lowest));
  return builder.CreateICmpULE(above, number(largest - most + least));
}

// A test of scalars, for an instruction with regular operands. Null if there is none.
Value* testScalars(Gang& gang, const Instruction& instruction) {
  IRBuilderBase& builder = gang.builder;
  const auto operand = [&](unsigned index) { return instruction.getOperand(index); };
  const auto is_flat = [&](unsigned index) { return gang.shapes[operand(index)].isFlat(); };
  if (instruction.isIntDivRem()) {
    return forAllGroups(gang, instruction,
                        [&](unsigned leader) { return testQuotient(gang, instruction, leader); });
  }
  if (const auto* compare = dyn_cast<ICmpInst>(&instruction)) {
    Value* all = gang.allActive() ? testExtremes(gang, *compare, true) : nullptr;
    return all != nullptr ? builder.CreateOr(all, testExtremes(gang, *compare, false)) : nullptr;
  }
  // The assumed shape has no Wrap.
  if (any_of(instruction.operands(),
             [&](Value* one) { return gang.shapes[one].wrap.has_value(); })) {
    return nullptr;
  }
  if (isa<LShrOperator, AShrOperator>(instruction) && !gang.shapes[&instruction].isFlat()) {
    return forAllGroups(gang, instruction,
                        [&](unsigned leader) { return testShift(gang, instruction, leader); });
  }
  if (isa<SelectInst>(instruction)) {
    return builder.CreateICmpEQ(gang.lane(operand(0), 0), builder.getInt1(is_flat(2)));
  }
  if (instruction.getOpcode() != Instruction::Mul) return nullptr;
  const unsigned flat = is_flat(0) ? 0 : 1;
  if (gang.shapes[operand(1 - flat)].step(1) != 1) return nullptr;
  Value* assumed = ConstantInt::getSigned(instruction.getType(), gang.shapes[&instruction].step(1));
  return forAllGroups(gang, instruction, [&](unsigned leader) {
    return builder.CreateICmpEQ(gang.lane(operand(flat), leader), assumed);
  });
}

// Whether the active lanes hold what the instruction's definition says.
Value* testLanes(Gang& gang, const Instruction& instruction, const Values& actual) {
  IRBuilderBase& builder = gang.builder;
  Values differences;
  for (const auto [part, found, assumed] : enumerate(actual, gang.parts(&instruction))) {
    Value* bits = builder.CreateXor(found, assumed);
    differences.push_back(gang.allActive()
                              ? bits
                              : builder.CreateSelect(gang.partMask(gang.mask(), part), bits,
                                                     Constant::getNullValue(bits->getType())));
  }
  return builder.CreateNot(
      builder.CreateOrReduce(builder.CreateIsNotNull(builder.CreateOr(differences))));
}

}  // namespace

Value* countLanesAsAssumed(Gang& gang, const Instruction& instruction) {
  IRBuilderBase& builder = gang.builder;
  Values differences;
  for (const auto [found, assumed] : zip(varyingParts(gang, instruction), gang.parts(&instruction)))
    differences.push_back(builder.CreateFreeze(builder.CreateICmpNE(found, assumed)));
  Value* astray = builder.CreateAnd(gang.joinBits(differences), gang.mask());
  return builder.CreateZExtOrTrunc(
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, astray, builder.getFalse()),
      builder.getInt32Ty());
}

Value* widenAssumed(Gang& gang, const Instruction& instruction) {
  if (const auto* branch = dyn_cast<BranchInst>(&instruction)) {
    return gang.builder.CreateIsNull(gang.bits(branch->getCondition()));
  }
  if (none_of(instruction.operands(),
              [&](const Value* one) { return gang.shapes[one].varying(); })) {
    widenRegular(gang, instruction);
    Value* holds = testScalars(gang, instruction);
    return holds != nullptr ? holds : testLanes(gang, instruction, varyingParts(gang, instruction));
  }
  const Values actual = varyingParts(gang, instruction);
  Regular wide;
  for (unsigned leader = 0; leader < gang.width(); leader += gang.shapes[&instruction].group) {
    wide.leaders.push_back(gang.builder.CreateExtractElement(actual[leader / gang.lanes()], 0UL));
  }
  gang.define(&instruction, std::move(wide));
  return testLanes(gang, instruction, actual);
}

}  // namespace heddle::gangs
