#include "translator/analysis/expressions.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "translator/analysis/shape.h"
#include "translator/ir/access.h"

namespace heddle::analysis {

using namespace llvm;

namespace {

// The first word of a Name.
enum Kind : uint8_t { kUnknown, kValue, kProduct, kChoice, kHighHalf, kHalves, kOperation };

uint64_t identity(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

unsigned Algebra::numberOf(Polynomial polynomial, unsigned bits) {
  for (auto& [monomial, factor] : polynomial) factor &= lowMask(bits);
  std::erase_if(polynomial, [](const auto& term) { return term.second == 0; });
  const auto [entry, fresh] = numbers_.try_emplace(std::move(polynomial), numbers_.size());
  if (fresh) polynomials_.push_back(&entry->first);
  return entry->second;
}

Expression Algebra::make(unsigned bits, const Polynomial& whole, const Polynomial& low) {
  return {bits, numberOf(bits <= low_bits_ ? low : whole, bits),
          numberOf(low, std::min(bits, low_bits_))};
}

Algebra::Polynomial Algebra::named(const Name& name) {
  return {{{symbols_.try_emplace(name, symbols_.size()).first->second}, 1}};
}

Expression Algebra::constant(uint64_t value, unsigned bits) {
  const Polynomial polynomial{{{}, value}};
  return make(bits, polynomial, polynomial);
}

Expression Algebra::symbol(const Name& name, unsigned bits) {
  const Polynomial polynomial = named(name);
  return make(bits, polynomial, polynomial);
}

Expression Algebra::unknown(unsigned bits) { return symbol({kUnknown, symbols_.size()}, bits); }

Expression Algebra::add(const Expression& a, const Expression& b) {
  const auto sum = [&](unsigned first, unsigned second) {
    Polynomial result = *polynomials_[first];
    for (const auto& [monomial, factor] : *polynomials_[second]) result[monomial] += factor;
    return result;
  };
  return make(a.bits, sum(a.whole, b.whole), sum(a.low, b.low));
}

Expression Algebra::subtract(const Expression& a, const Expression& b) {
  return add(a, multiply(b, constant(~0ULL, b.bits)));
}

Algebra::Polynomial Algebra::product(unsigned a, unsigned b) {
  constexpr size_t kMostTerms = 64;
  constexpr size_t kHighestDegree = 8;
  Polynomial result;
  for (const auto& [first, first_factor] : *polynomials_[a]) {
    for (const auto& [second, second_factor] : *polynomials_[b]) {
      Monomial both;
      std::ranges::merge(first, second, std::back_inserter(both));
      result[both] += first_factor * second_factor;
      if (result.size() > kMostTerms || both.size() > kHighestDegree)
        return named({kProduct, std::min(a, b), std::max(a, b)});
    }
  }
  return result;
}

Expression Algebra::multiply(const Expression& a, const Expression& b) {
  return make(a.bits, product(a.whole, b.whole), product(a.low, b.low));
}

Expression Algebra::bitwise(unsigned opcode, const Expression& a, const Expression& b) {
  const auto result = [&](unsigned first, unsigned second, unsigned bits) {
    return named({kOperation, opcode, bits, std::min(first, second), std::max(first, second)});
  };
  return make(a.bits, result(a.whole, b.whole, a.bits),
              result(a.low, b.low, std::min(a.bits, low_bits_)));
}

Expression Algebra::truncate(const Expression& a, unsigned bits) {
  return make(bits, *polynomials_[a.whole], *polynomials_[a.low]);
}

Expression Algebra::highHalf(const Expression& a) {
  const Expression high = symbol({kHighHalf, a.bits, a.whole}, a.bits / 2);
  joined_.try_emplace({kHalves, high.bits, truncate(a, high.bits).whole, high.whole}, a);
  return high;
}

Expression Algebra::join(const Expression& low, const Expression& high) {
  const Name name{kHalves, low.bits, low.whole, high.whole};
  return joined_.try_emplace(name, symbol(name, 2 * low.bits)).first->second;
}

Expression Algebra::choice(ArrayRef<std::pair<unsigned, Expression>> inputs) {
  Name name{kChoice};
  for (const auto& [condition, value] : inputs) name.insert(name.end(), {condition, value.whole});
  return symbol(name, inputs[0].second.bits);
}

Expression Algebra::withLowBitsOf(const Expression& a) {
  return make(a.bits, named({kUnknown, symbols_.size()}), *polynomials_[a.low]);
}

Expression Algebra::extend(const Expression& narrow, Expression wide) const {
  if (narrow.bits >= low_bits_) wide.low = narrow.low;
  return wide;
}

unsigned bitsOf(const Type* type) { return type->isIntegerTy() ? type->getIntegerBitWidth() : 64; }

ConstantInt* foldOperands(Instruction& instruction, function_ref<ConstantInt*(Value*)> value_of) {
  if (!instruction.getType()->isIntegerTy() ||
      !isa<BinaryOperator, CastInst, ICmpInst, SelectInst, FreezeInst, MinMaxIntrinsic>(
          instruction))
    return nullptr;
  SmallVector<Constant*, 3> operands;
  for (Value* operand : instruction.operands()) {
    operands.push_back(isa<Function>(operand) ? cast<Constant>(operand) : value_of(operand));
    if (operands.back() == nullptr) return nullptr;
  }
  return dyn_cast_or_null<ConstantInt>(
      ConstantFoldInstOperands(&instruction, operands, instruction.getDataLayout()));
}

bool isPure(const Instruction& instruction) {
  return instruction.hasMetadata(LLVMContext::MD_invariant_load) ||
         !(isa<PHINode, AllocaInst>(instruction) || instruction.mayReadFromMemory() ||
           instruction.mayHaveSideEffects());
}

Expression Moment::of(const Value* value, unsigned depth) {
  constexpr unsigned kDeepest = 32;
  if (const auto known = known_.find(value); known != known_.end()) return known->second;
  const unsigned bits = bitsOf(value->getType());
  if (const auto* number = dyn_cast<ConstantInt>(value))
    return algebra_->constant(number->getZExtValue(), bits);
  if (depth > kDeepest) return algebra_->unknown(bits);
  const auto* instruction = dyn_cast<Instruction>(value);
  if (isa<PHINode>(value) && instruction->getNumOperands() == 1)
    return of(instruction->getOperand(0), depth + 1);
  const Expression result = instruction != nullptr && isPure(*instruction)
                                ? evaluate(*instruction, depth + 1)
                                : algebra_->symbol({kValue, identity(value)}, bits);
  return known_[value] = result;
}

Algebra::Name Moment::nameOf(const Instruction& instruction, unsigned depth) {
  Algebra::Name operands;
  for (const Use& operand : instruction.operands()) {
    const bool is_address = operand->getType()->isPointerTy() ||
                            (ir::accessOf(&instruction) && operand.getOperandNo() == 0);
    const Expression expression = of(operand, depth);
    operands.push_back(is_address ? expression.low : expression.whole);
  }
  uint64_t variety = 0;
  if (const auto* compare = dyn_cast<CmpInst>(&instruction)) {
    variety = operands[0] > operands[1] ? compare->getSwappedPredicate() : compare->getPredicate();
  } else if (const auto* field = dyn_cast<ExtractValueInst>(&instruction)) {
    variety = field->getIndices()[0];
  } else if (const auto* element = dyn_cast<GetElementPtrInst>(&instruction)) {
    variety = identity(element->getSourceElementType());
  } else if (const auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
    variety = update->getOperation();
  }
  if (instruction.isCommutative() || isa<CmpInst>(instruction))
    std::sort(operands.begin(), operands.begin() + 2);
  Algebra::Name name{kOperation, instruction.getOpcode(), variety, identity(instruction.getType())};
  append_range(name, operands);
  for (const Value* operand : instruction.operands()) name.push_back(identity(operand->getType()));
  return name;
}

Expression Moment::evaluate(const Instruction& instruction, unsigned depth) {
  using namespace PatternMatch;
  Algebra& algebra = *algebra_;
  const unsigned bits = bitsOf(instruction.getType());
  const auto operand = [&](unsigned index) { return of(instruction.getOperand(index), depth); };
  const auto symbol = [&] { return algebra.symbol(nameOf(instruction, depth), bits); };
  uint64_t amount = 0;
  if (match(&instruction, m_Shl(m_Value(), m_ConstantInt(amount))) && amount < bits)
    return algebra.multiply(operand(0), algebra.constant(1ULL << amount, bits));
  if (match(&instruction, m_Xor(m_Value(), m_AllOnes())))
    return algebra.subtract(operand(1), operand(0));
  const Value* low = nullptr;
  const Value* high = nullptr;
  if (match(&instruction, m_Trunc(m_LShr(m_Value(high), m_SpecificInt(bits)))) &&
      bitsOf(high->getType()) == 2 * bits)
    return algebra.highHalf(of(high, depth));
  if (match(&instruction,
            m_c_Or(m_ZExt(m_Value(low)), m_Shl(m_ZExt(m_Value(high)), m_SpecificInt(bits / 2)))) &&
      2 * bitsOf(low->getType()) == bits && high->getType() == low->getType())
    return algebra.join(of(low, depth), of(high, depth));
  if (instruction.getOpcode() == Instruction::Or &&
      haveNoCommonBitsSet(instruction.getOperand(0), instruction.getOperand(1),
                          SimplifyQuery(instruction.getDataLayout())))
    return algebra.add(operand(0), operand(1));
  switch (instruction.getOpcode()) {
    case Instruction::Add: return algebra.add(operand(0), operand(1));
    case Instruction::Sub: return algebra.subtract(operand(0), operand(1));
    case Instruction::Mul: return algebra.multiply(operand(0), operand(1));
    case Instruction::Trunc: return algebra.truncate(operand(0), bits);
    case Instruction::IntToPtr: return operand(0);
    case Instruction::SExt:
    case Instruction::ZExt: return algebra.extend(operand(0), symbol());
    case Instruction::And:
    case Instruction::Or:
    case Instruction::Xor: return algebra.bitwise(instruction.getOpcode(), operand(0), operand(1));
    default: return symbol();
  }
}

}  // namespace heddle::analysis
