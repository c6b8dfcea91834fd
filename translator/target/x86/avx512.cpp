#include "translator/target/x86/avx512.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

namespace heddle::target {
namespace {

using namespace llvm;
using namespace PatternMatch;

// Calls llvm.x86.avx512.NAME.ps.BITS, or .pd, on a scalar or vector of at most 512 bits. `mask_at`
// says where its pass-through and mask go among the `operands`, of which floats come first.
Value* call(IRBuilderBase& builder, StringRef name, SmallVector<Value*> operands,
            unsigned mask_at) {
  Type* type = operands[0]->getType();
  const auto* vector = dyn_cast<FixedVectorType>(type);
  const unsigned count = vector != nullptr ? vector->getNumElements() : 1;
  const unsigned bits = type->getScalarSizeInBits();
  const unsigned lanes = std::max(bit_ceil(count), 128 / bits);
  for (Value*& operand : operands) {
    if (operand->getType() != type) continue;
    operand =
        vector != nullptr
            ? builder.CreateShuffleVector(operand, createSequentialMask(0, count, lanes - count))
            : builder.CreateInsertElement(FixedVectorType::get(type, lanes), operand, uint64_t{0});
  }
  const std::string stem = ("llvm.x86.avx512." + name).str();
  const char* precision = bits == 32 ? "s" : "d";
  const auto id = llvm::Intrinsic::lookupIntrinsicID(
      vector != nullptr ? stem + ".p" + precision + "." + std::to_string(bits * lanes)
                        : stem + ".s" + precision);
  // The scalar form of a function of one operand has another, for its upper lanes.
  if (vector == nullptr && (operands.size() == 1 || !operands[1]->getType()->isVectorTy())) {
    operands.insert(operands.begin(), operands.front());
  }
  if (vector == nullptr) mask_at = 2;
  operands.insert(operands.begin() + mask_at,
                  {Constant::getNullValue(operands[0]->getType()),
                   Constant::getAllOnesValue(builder.getIntNTy(std::max(lanes, 8U)))});
  constexpr unsigned kCurrentRounding = 4;
  if (llvm::Intrinsic::getType(builder.getContext(), id)->getNumParams() > operands.size()) {
    operands.push_back(builder.getInt32(kCurrentRounding));
  }
  Value* result = builder.CreateIntrinsic(id, operands);
  return vector != nullptr ? builder.CreateShuffleVector(result, createSequentialMask(0, count, 0))
                           : builder.CreateExtractElement(result, uint64_t{0});
}

// Whether it is a minimum or a maximum for vrange. Against a constant, LLVM's own code is as short.
bool suitsRange(const IntrinsicInst& call) {
  return is_contained({llvm::Intrinsic::maximumnum, llvm::Intrinsic::minimumnum},
                      call.getIntrinsicID()) &&
         !isa<Constant>(call.getOperand(1)) && call.getType()->getPrimitiveSizeInBits() <= 512;
}

// Whether it is surely no signalling NaN. A running maximum then waits for nothing but the last.
bool isQuiet(const Value* x, unsigned depth = 0) {
  constexpr unsigned kDeepest = 4;
  if (isa<BinaryOperator, SIToFPInst, UIToFPInst, PoisonValue>(x) || match(x, m_NonNaN()))
    return true;
  if (const auto* source = dyn_cast<IntrinsicInst>(x)) {
    return source->getIntrinsicID() == llvm::Intrinsic::fma || suitsRange(*source) ||
           source->getCalledFunction()->getName().starts_with("llvm.x86.avx512.mask.range");
  }
  return depth < kDeepest && isa<PHINode, ShuffleVectorInst, ExtractElementInst>(x) &&
         all_of(
             cast<User>(x)->operand_values(),
             [&](const Value* one) {
               return one->getType()->isIntegerTy() || isQuiet(one, depth + 1);
             });
}

// vrange orders zeros and passes over a quiet NaN, as PTX does. It returns a signalling one.
Value* extreme(IRBuilderBase& builder, const IntrinsicInst& choice) {
  constexpr unsigned kSignOfResult = 4;
  const auto quiet = [&](Value* x) -> Value* {
    return isQuiet(x) ? x : builder.CreateUnaryIntrinsic(llvm::Intrinsic::canonicalize, x);
  };
  const unsigned largest = choice.getIntrinsicID() == llvm::Intrinsic::maximumnum ? 1 : 0;
  return call(builder, "mask.range",
              {quiet(choice.getOperand(0)), quiet(choice.getOperand(1)),
               builder.getInt32(kSignOfResult | largest)},
              3);
}

// A division and a square root keep the one divider busy for longer than a whole step of an N-body
// kernel takes. The estimate and one Newton step are within rsqrt.approx's bound.
Value* reciprocalRoot(IRBuilderBase& builder, Value* x) {
  Value* y = call(builder, "rsqrt14", {x}, 1);
  Value* root = builder.CreateFMul(x, y);
  Value* error = builder.CreateFMA(builder.CreateFNeg(root), y, ConstantFP::get(x->getType(), 1));
  Value* half = builder.CreateFMul(y, ConstantFP::get(x->getType(), 0.5));
  // The estimate is exact for zero and infinity, where the step would give NaN.
  return builder.CreateSelect(builder.CreateFCmpORD(root, root), builder.CreateFMA(half, error, y),
                              y);
}

// A polynomial in Horner's form, at another point. Null if it is none.
Value* polynomialAt(IRBuilderBase& builder, Value* polynomial, Value* x) {
  Value* rest = nullptr;
  Constant* term = nullptr;
  if (isa<Constant>(polynomial)) return polynomial;
  if (!match(polynomial,
             m_Intrinsic<llvm::Intrinsic::fma>(m_Value(rest), m_Value(), m_Constant(term)))) {
    return nullptr;
  }
  Value* highest = cast<User>(polynomial)->getOperand(1);
  rest = isa<Constant>(highest) ? highest : polynomialAt(builder, rest, x);
  return rest != nullptr ? builder.CreateFMA(rest, x, term) : nullptr;
}

// The subject of a clamp to constants.
Value* unclamped(Value* value) {
  Value* x = nullptr;
  const APFloat* bound = nullptr;
  CmpPredicate predicate;
  const bool clamps = match(value, m_Select(m_FCmp(predicate, m_Value(x), m_APFloat(bound)),
                                            m_Constant(), m_Deferred(x))) &&
                      cast<User>(value)->getOperand(1) ==
                          cast<User>(cast<User>(value)->getOperand(0))->getOperand(1) &&
                      (predicate == FCmpInst::FCMP_OGT
                           ? bound->convertToFloat() >= 128
                           : predicate == FCmpInst::FCMP_OLT && bound->convertToFloat() <= -152);
  return clamps ? unclamped(x) : value;
}

// ex2, as lower/approximate.cpp spells it, splits its operand into a whole number and a fraction,
// and scales the fraction's power. Each of those is one instruction here, and needs no clamp.
Value* exponential(IRBuilderBase& builder, Instruction& result) {
  constexpr unsigned kToNearest = 8;
  Value* fraction = nullptr;
  Value* rounded = nullptr;
  Value* bounded = nullptr;
  const auto sum =
      m_BitCast(m_CombineAnd(m_Value(rounded), m_FAdd(m_Value(bounded), m_SpecificFP(0x1.8p23))));
  const auto power = [](auto exponent) { return m_BitCast(m_Shl(exponent, m_Constant())); };
  const bool scales =
      match(&result,
            m_c_FMul(m_c_FMul(m_Value(fraction), power(m_Sub(m_Add(sum, m_Constant()), m_Value()))),
                     power(m_Value()))) ||
      match(&result,
            m_BitCast(m_c_Add(m_Shl(sum, m_SpecificInt(23)), m_BitCast(m_Value(fraction)))));
  if (!scales || !cast<Instruction>(rounded)->hasMetadata(LLVMContext::MD_fpmath)) return nullptr;
  Value* x = unclamped(bounded);
  Value* rest = call(builder, "mask.reduce", {x, builder.getInt32(kToNearest)}, 2);
  fraction = polynomialAt(builder, fraction, rest);
  if (fraction == nullptr) return nullptr;
  Value* whole = builder.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, x);
  Value* scaled = call(builder, "mask.scalef", {fraction, whole}, 2);
  // If it flushes, it then chooses between that, zero and a NaN, which this one keeps by itself.
  for (User* user : result.users()) {
    const auto is_x = m_Specific(x);
    if (!match(user, m_Select(m_SpecificFCmp(FCmpInst::FCMP_OGE, is_x, m_SpecificFP(-126)),
                              m_Specific(&result),
                              m_Select(m_SpecificFCmp(FCmpInst::FCMP_OLT, is_x, m_PosZeroFP()),
                                       m_PosZeroFP(), is_x)))) {
      continue;
    }
    user->setOperand(0, builder.CreateFCmpUGE(x, ConstantFP::get(x->getType(), -126)));
    user->setOperand(2, Constant::getNullValue(x->getType()));
  }
  return scaled;
}

bool isSaturated(Value* value) {
  Value* x = nullptr;
  const auto above = [&](auto subject, auto bound) {
    return m_SpecificFCmp(FCmpInst::FCMP_OGT, subject, bound);
  };
  Value* y = nullptr;
  return match(value, m_Select(above(m_Value(x), m_FPOne()), m_FPOne(), m_Deferred(x))) &&
         match(x, m_Select(above(m_Value(y), m_PosZeroFP()), m_Deferred(y), m_PosZeroFP()));
}

// expf's `fma.rm`, as lower/rounding.cpp spells it: the nearest sum, less the sign of its error.
Value* flooredSum(IRBuilderBase& builder, Instruction& bits) {
  Value* nearest = nullptr;
  Value* x = nullptr;
  const APFloat* factor = nullptr;
  const APFloat* addend = nullptr;
  Value* error = nullptr;
  if (!match(&bits, m_c_Add(m_AShr(m_BitCast(m_Value(error)), m_SpecificInt(31)),
                            m_BitCast(m_Value(nearest)))) ||
      !match(nearest,
             m_Intrinsic<llvm::Intrinsic::fma>(m_Value(x), m_APFloat(factor), m_APFloat(addend)))) {
    return nullptr;
  }
  const SmallVector<Value*, 3> terms(cast<CallInst>(nearest)->args());
  const bool is_floor =
      nearest->getType()->getScalarType()->isFloatTy() && isSaturated(x) && factor->isInteger() &&
      2 * std::abs(factor->convertToFloat()) < addend->convertToFloat() &&
      addend->convertToFloat() < 0x1p100F &&
      match(error,
            m_Intrinsic<llvm::Intrinsic::fma>(m_Specific(x), m_Specific(terms[1]),
                                              m_FSub(m_Specific(terms[2]), m_Specific(nearest))));
  if (!is_floor) return nullptr;
  return builder.CreateBitCast(directedFma(builder, terms, Direction::Down), bits.getType());
}

Value* replacementFor(Instruction& instruction) {
  IRBuilder<> builder(&instruction);
  if (!instruction.getType()->isFPOrFPVectorTy()) return flooredSum(builder, instruction);
  if (Value* power = exponential(builder, instruction)) return power;
  Value* x = nullptr;
  if (instruction.hasMetadata(LLVMContext::MD_fpmath) &&
      instruction.getType()->getScalarType()->isFloatTy() &&
      match(&instruction, m_FDiv(m_FPOne(), m_Sqrt(m_Value(x))))) {
    return reciprocalRoot(builder, x);
  }
  const auto* choice = dyn_cast<IntrinsicInst>(&instruction);
  return choice != nullptr && suitsRange(*choice) ? extreme(builder, *choice) : nullptr;
}

}  // namespace

// Only scalars and the widest vectors can have a rounding of their own.
Value* directedFma(IRBuilderBase& builder, ArrayRef<Value*> operands, Direction direction) {
  constexpr unsigned kLanes = 16;
  const auto* vector = dyn_cast<FixedVectorType>(operands[0]->getType());
  SmallVector<Value*, 4> arguments(operands);
  arguments.push_back(builder.getInt32(static_cast<uint32_t>(direction)));
  if (vector == nullptr)
    return builder.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vfmadd_f32, arguments);
  const unsigned count = vector->getNumElements();
  for (Value*& argument : drop_end(arguments)) {
    argument =
        builder.CreateShuffleVector(argument, createSequentialMask(0, count, kLanes - count));
  }
  Value* result = builder.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vfmadd_ps_512, arguments);
  return builder.CreateShuffleVector(result, createSequentialMask(0, count, 0));
}

void useAvx512(Module& module) {
  for (Function& function : module) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      if (Value* replacement = replacementFor(instruction)) {
        instruction.replaceAllUsesWith(replacement);
        instruction.eraseFromParent();
      }
    }
  }
}

}  // namespace heddle::target
