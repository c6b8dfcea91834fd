// Pure instructions: scalar code on the leaders of a regular result, else vector code.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "translator/gangs/widen/gang.h"
#include "translator/ir/flushing.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

bool isImmediate(const Instruction& instruction, unsigned operand) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr && call->paramHasAttr(operand, Attribute::ImmArg);
}

unsigned operandCount(const Instruction& instruction) {
  return instruction.getNumOperands() - (isa<CallInst>(instruction) ? 1 : 0);
}

// The immediates of element-wise intrinsics either allow poison or select a class of floats.
Value* immediate(const Instruction& instruction, unsigned operand) {
  Value* value = instruction.getOperand(operand);
  return value->getType()->isIntegerTy(1) ? ConstantInt::getFalse(value->getType()) : value;
}

// Thread ids can make each lane's floats constant, and LLVM mostly folds those as if the CPU kept
// subnormals.
bool wouldFoldWithoutFlushing(const Instruction& instruction, ArrayRef<Value*> operands) {
  return operands[0]->getType()->isFPOrFPVectorTy() && !isa<BitCastInst>(instruction) &&
         all_of(operands, IsaPred<Constant>) && ir::flushes(*instruction.getFunction());
}

// A leader may be inactive, with operands that the scalar code had ruled out.
void guardDivisor(IRBuilderBase& builder, const Instruction& division, Values& operands) {
  Type* type = division.getType();
  Value* bad = builder.CreateIsNull(operands[1]);
  if (isSignedDivision(division)) {
    Value* least = builder.getInt(APInt::getSignedMinValue(type->getIntegerBitWidth()));
    bad = builder.CreateOr(
        bad, builder.CreateAnd(builder.CreateICmpEQ(operands[0], least),
                               builder.CreateICmpEQ(operands[1], Constant::getAllOnesValue(type))));
  }
  operands[1] = builder.CreateSelect(bad, ConstantInt::get(type, 1), operands[1]);
}

bool dividesSafely(const Gang& gang, const Instruction& division) {
  const Shape& divisor = gang.shapes[division.getOperand(1)];
  return divisor.isConstant() && none_of(divisor.offsets, [&](uint64_t one) {
           return one == 0 || one == lowMask(divisor.bits);
         });
}

// A double holds any 32-bit quotient closely enough to truncate it, and its division is a vector
// instruction. A divisor that all lanes share is inverted once: a little too large, so that a
// multiple's product is not below its quotient.
Value* divideAsDoubles(Gang& gang, const Instruction& division, ArrayRef<Value*> operands,
                       unsigned part) {
  constexpr double kAlmostOne = 1 + 0x1p-40;
  IRBuilderBase& builder = gang.builder;
  const auto widened = [&](Value* value) {
    Type* real = value->getType()->getWithNewType(builder.getDoubleTy());
    return isSignedDivision(division) ? builder.CreateSIToFP(value, real)
                                      : builder.CreateUIToFP(value, real);
  };
  Value* exact = widened(operands[0]);
  const Value* divisor = division.getOperand(1);
  if (gang.shapes[divisor].flatGroup() >= gang.lanes()) {
    Value* shared = widened(gang.lane(divisor, part * gang.lanes()));
    Value* inverse = builder.CreateFDiv(ConstantFP::get(shared->getType(), kAlmostOne), shared);
    exact = builder.CreateFMul(exact, builder.CreateVectorSplat(gang.lanes(), inverse));
  } else {
    exact = builder.CreateFDiv(exact, widened(operands[1]));
  }
  Type* type = operands[0]->getType();
  // A signed conversion is the cheaper one, and only a division by one can pass its range.
  Value* quotient = builder.CreateFreeze(builder.CreateFPToSI(exact, type));
  if (!isSignedDivision(division)) {
    Value* by_one = builder.CreateICmpEQ(operands[1], ConstantInt::get(type, 1));
    quotient = builder.CreateSelect(by_one, operands[0], quotient);
  }
  if (is_contained({Instruction::SDiv, Instruction::UDiv}, division.getOpcode())) return quotient;
  return builder.CreateSub(operands[0], builder.CreateMul(quotient, operands[1]));
}

// Whether it is one of several choices between bytes, which then pay for joining the parts.
bool isInChainOfBytes(const Instruction& instruction) {
  return isa<MinMaxIntrinsic>(instruction) && instruction.getType()->isIntegerTy(8) &&
         (any_of(instruction.operands(), IsaPred<MinMaxIntrinsic>) ||
          any_of(instruction.users(), IsaPred<MinMaxIntrinsic>));
}

// One operation for all parts. Between two such, LLVM drops the splitting and joining.
Values joinedParts(Gang& gang, const Instruction& instruction) {
  IRBuilderBase& builder = gang.builder;
  Values operands;
  for (unsigned i = 0; i < operandCount(instruction); ++i) {
    operands.push_back(concatenateVectors(builder, gang.parts(instruction.getOperand(i))));
  }
  Value* whole = applyLaneWise(builder, instruction, operands, operands[0]->getType());
  Values parts;
  for (unsigned from = 0; from < gang.width(); from += gang.lanes()) {
    parts.push_back(
        builder.CreateShuffleVector(whole, createSequentialMask(from, gang.lanes(), 0)));
  }
  return parts;
}

// Logic on predicates works on masks or on vectors, whichever its operands are at hand as.
void widenLogic(Gang& gang, const Instruction& instruction) {
  bool as_bits = true;
  bool as_parts = true;
  for (const Value* operand : instruction.operands()) {
    if (!gang.shapes[operand].varying()) continue;
    as_bits &= gang.hasBits(operand);
    as_parts &= gang.hasParts(operand);
  }
  if (as_parts) gang.define(&instruction, Varying{varyingParts(gang, instruction)});
  if (as_bits || !as_parts) {
    IRBuilderBase& builder = gang.builder;
    Values operands;
    for (const Value* operand : instruction.operands()) operands.push_back(gang.bits(operand));
    Value* bits =
        isa<SelectInst>(instruction)
            ? builder.CreateOr(builder.CreateAnd(operands[0], operands[1]),
                               builder.CreateAnd(builder.CreateNot(operands[0]), operands[2]))
            : applyLaneWise(builder, instruction, operands, gang.maskType());
    gang.define(&instruction, Mask{bits});
  }
}

// The mask of a strided value's comparison with a uniform bound, from a table, in scalar code.
class BoundTest {
 public:
  BoundTest(Gang& gang, const ICmpInst& compare)
      : gang_(gang),
        value_(compare.getOperand(0)),
        bound_(compare.getOperand(1)),
        predicate_(compare.getPredicate()) {
    if (gang.shapes[value_].uniform()) {
      std::swap(value_, bound_);
      predicate_ = compare.getSwappedPredicate();
    }
  }

  Value* bits() {
    constexpr uint64_t kLongestTable = 256;
    const Shape& shape = gang_.shapes[value_];
    if (shape.varying() || shape.bits > 32 || shape.group != gang_.width() ||
        !gang_.shapes[bound_].uniform()) {
      return nullptr;
    }
    const unsigned low = std::min(shape.known, shape.bits - 1);
    if (shape.windowGroup(low) != shape.group) return nullptr;
    const auto [least, most] = std::ranges::minmax(shape.offsets);
    if (most - least >= kLongestTable) return nullptr;
    IRBuilderBase& builder = gang_.builder;
    SmallVector<Constant*> below;
    for (uint64_t count = 0; count <= most - least + 1; ++count) {
      LaneSet mask = 0;
      for (const auto [lane, offset] : enumerate(shape.offsets)) {
        mask |= static_cast<LaneSet>(offset - least < count) << lane;
      }
      below.push_back(gang_.constantMask(mask));
    }
    Constant* table = ConstantArray::get(ArrayType::get(gang_.maskType(), below.size()), below);
    const auto wide = [&](Value* narrow) {
      return builder.CreateIntCast(narrow, builder.getInt64Ty(), ICmpInst::isSigned(predicate_));
    };
    const unsigned lowest = find(shape.offsets, least) - shape.offsets.begin();
    Value* room = builder.CreateSub(wide(gang_.lane(bound_, 0)), wide(gang_.lane(value_, lowest)));
    const auto less = [&](uint64_t bias) {
      Value* count = builder.CreateAdd(room, builder.getInt64(bias));
      count = builder.CreateBinaryIntrinsic(llvm::Intrinsic::smin, count,
                                            builder.getInt64(below.size() - 1));
      count = builder.CreateBinaryIntrinsic(llvm::Intrinsic::smax, count, builder.getInt64(0));
      Value* entry = builder.CreateGEP(gang_.maskType(), constantTable(gang_, table), count);
      return loadInvariant(builder, gang_.maskType(), entry);
    };
    if (ICmpInst::isEquality(predicate_)) {
      Value* equal = builder.CreateXor(less(0), less(1));
      return predicate_ == ICmpInst::ICMP_EQ ? equal : builder.CreateNot(equal);
    }
    Value* mask = less(ICmpInst::isLE(predicate_) || ICmpInst::isGT(predicate_) ? 1 : 0);
    return ICmpInst::isLT(predicate_) || ICmpInst::isLE(predicate_) ? mask
                                                                    : builder.CreateNot(mask);
  }

 private:
  Gang& gang_;
  const Value* value_;
  const Value* bound_;
  CmpInst::Predicate predicate_;
};

}  // namespace

Value* applyLaneWise(IRBuilderBase& builder, const Instruction& instruction,
                     ArrayRef<Value*> inputs, Type* result) {
  Values operands(inputs);
  if (wouldFoldWithoutFlushing(instruction, inputs)) {
    operands[0] = builder.CreateArithmeticFence(inputs[0], inputs[0]->getType());
  }
  const unsigned opcode = instruction.getOpcode();
  if (isa<BinaryOperator, UnaryOperator>(instruction))
    return builder.CreateNAryOp(opcode, operands, "",
                                instruction.getMetadata(LLVMContext::MD_fpmath));
  if (const auto* compare = dyn_cast<CmpInst>(&instruction)) {
    return builder.CreateCmp(compare->getPredicate(), operands[0], operands[1]);
  }
  if (isa<SelectInst>(instruction))
    return builder.CreateSelect(operands[0], operands[1], operands[2]);
  if (isa<FreezeInst>(instruction)) return builder.CreateFreeze(operands[0]);
  if (isa<IntToPtrInst, PtrToIntInst, PtrToAddrInst>(instruction)) {
    return builder.CreateZExtOrTrunc(operands[0], result);
  }
  if (isa<CastInst>(instruction)) {
    return builder.CreateCast(static_cast<Instruction::CastOps>(opcode), operands[0], result);
  }
  return builder.CreateIntrinsic(result, cast<IntrinsicInst>(instruction).getIntrinsicID(),
                                 operands);
}

bool isSignedDivision(const Instruction& division) {
  return is_contained({Instruction::SDiv, Instruction::SRem}, division.getOpcode());
}

void widenRegular(Gang& gang, const Instruction& instruction) {
  const Shape& shape = gang.shapes[&instruction];
  Regular wide;
  for (unsigned leader = 0; leader < gang.width(); leader += shape.group) {
    Values operands;
    for (unsigned i = 0; i < operandCount(instruction); ++i) {
      operands.push_back(isImmediate(instruction, i)
                             ? immediate(instruction, i)
                             : gang.lane(instruction.getOperand(i), leader));
    }
    if (instruction.isIntDivRem() && !gang.allActive() && !dividesSafely(gang, instruction)) {
      guardDivisor(gang.builder, instruction, operands);
    }
    wide.leaders.push_back(
        applyLaneWise(gang.builder, instruction, operands, gang.scalarType(instruction.getType())));
    if (!shape.wrap) continue;
    Value* index = operands[0];
    Value* far_from_wrap = gang.builder.getInt32(1U << 30);
    const auto index_of = [&](unsigned i) {
      const Value* operand = instruction.getOperand(i);
      return gang.shapes[operand].wrap ? gang.wrapIndex(operand, leader) : far_from_wrap;
    };
    if (isa<SelectInst>(instruction)) {
      index = gang.builder.CreateSelect(operands[0], index_of(1), index_of(2));
    } else if (!index->getType()->isIntegerTy(32)) {
      index = index_of(gang.shapes[instruction.getOperand(0)].wrap ? 0 : 1);
    }
    wide.indices.push_back(index);
  }
  gang.define(&instruction, std::move(wide));
}

Values varyingParts(Gang& gang, const Instruction& instruction) {
  SmallVector<Values, 3> inputs;
  for (unsigned i = 0; i < operandCount(instruction); ++i) {
    const Value* operand = instruction.getOperand(i);
    if (isImmediate(instruction, i)) {
      inputs.emplace_back(gang.partCount(), immediate(instruction, i));
    } else {
      inputs.push_back(gang.parts(operand));
    }
  }
  const bool as_doubles = instruction.isIntDivRem() && !dividesSafely(gang, instruction);
  Values result;
  for (unsigned part = 0; part < gang.partCount(); ++part) {
    Values operands;
    for (const Values& input : inputs) operands.push_back(input[part]);
    const unsigned bits = instruction.getType()->getScalarSizeInBits();
    if (instruction.isShift() && isa<Constant>(operands[1])) {
      // An oversized amount in an inactive lane would be poison.
      operands[1] =
          gang.builder.CreateURem(operands[1], ConstantInt::get(operands[1]->getType(), bits));
    }
    result.push_back(as_doubles ? divideAsDoubles(gang, instruction, operands, part)
                                : applyLaneWise(gang.builder, instruction, operands,
                                                gang.partType(instruction.getType())));
  }
  return result;
}

Value* constantTable(Gang& gang, Constant* elements) {
  Module& module = *gang.builder.GetInsertBlock()->getModule();
  for (GlobalVariable& known : module.globals()) {
    if (known.isConstant() && known.hasInitializer() && known.getInitializer() == elements)
      return &known;
  }
  return new GlobalVariable(module, elements->getType(), true, GlobalValue::PrivateLinkage,
                            elements, "table");
}

void widenArithmetic(Gang& gang, const Instruction& instruction) {
  const Shape& shape = gang.shapes[&instruction];
  if (shape.isConstant()) return;
  if (!shape.varying()) return widenRegular(gang, instruction);
  if (instruction.getType()->isIntegerTy(1) &&
      (instruction.isBitwiseLogicOp() || isa<SelectInst, FreezeInst>(instruction))) {
    return widenLogic(gang, instruction);
  }
  if (instruction.isIntDivRem() && instruction.getType()->getIntegerBitWidth() > 32 &&
      !dividesSafely(gang, instruction)) {
    const auto results = gang.eachLane(
        {instruction.getOperand(0), instruction.getOperand(1)}, instruction.getType(),
        [&](ArrayRef<Value*> operands) {
          return Values{applyLaneWise(gang.builder, instruction, operands, instruction.getType())};
        });
    return gang.defineResults(instruction, results);
  }
  if (gang.partCount() > 1 && isInChainOfBytes(instruction)) {
    return gang.define(&instruction, Varying{joinedParts(gang, instruction)});
  }
  gang.define(&instruction, Varying{varyingParts(gang, instruction)});
  const auto* compare = dyn_cast<ICmpInst>(&instruction);
  if (Value* bits = compare != nullptr ? BoundTest(gang, *compare).bits() : nullptr) {
    gang.define(&instruction, Mask{bits});
  }
}

}  // namespace heddle::gangs
