// Canonical forms of values, which show that two pieces of code compute the same. An integer is a
// polynomial in symbols. Any other result is a symbol, named by its operation and its operands.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Instructions.h>

#include <map>
#include <vector>

namespace heddle::analysis {

// Equal numbers stand for equal polynomials.
struct Expression {
  unsigned bits = 0;
  unsigned whole = 0;
  // Modulo 2^32, where an index is the same whether it was widened before or after a sum.
  unsigned low = 0;

  bool operator==(const Expression&) const = default;
};

// Makes expressions. Arithmetic wraps at the width of the first operand.
class Algebra {
 public:
  using Name = std::vector<uint64_t>;

  // Without `joins_wraps`, Expression::low is the whole value.
  explicit Algebra(bool joins_wraps) : low_bits_(joins_wraps ? 32 : 64) {}

  Expression constant(uint64_t value, unsigned bits);
  Expression symbol(const Name& name, unsigned bits);
  Expression unknown(unsigned bits);  // a new symbol

  Expression add(const Expression& a, const Expression& b);
  Expression subtract(const Expression& a, const Expression& b);
  Expression multiply(const Expression& a, const Expression& b);
  Expression bitwise(unsigned opcode, const Expression& a, const Expression& b);
  Expression truncate(const Expression& a, unsigned bits);
  // A value that is taken apart and joined again is the same.
  Expression highHalf(const Expression& a);
  Expression join(const Expression& low, const Expression& high);
  // One of several values, each under the condition whose number it comes with.
  Expression choice(llvm::ArrayRef<std::pair<unsigned, Expression>> inputs);
  // An unknown value, but for Expression::low.
  Expression withLowBitsOf(const Expression& a);
  // The symbol `wide`, with the low bits of the value that was extended to make it.
  [[nodiscard]] Expression extend(const Expression& narrow, Expression wide) const;

 private:
  using Monomial = std::vector<unsigned>;  // of symbols, in order
  using Polynomial = std::map<Monomial, uint64_t>;

  unsigned numberOf(Polynomial polynomial, unsigned bits);
  Expression make(unsigned bits, const Polynomial& whole, const Polynomial& low);
  Polynomial product(unsigned a, unsigned b);
  Polynomial named(const Name& name);

  unsigned low_bits_;
  std::map<Polynomial, unsigned> numbers_;
  std::vector<const Polynomial*> polynomials_;
  std::map<Name, unsigned> symbols_;
  std::map<Name, Expression> joined_;
};

// The expressions of a function's values at one moment. A phi or a read of memory is a symbol of
// its own, unless it has been defined.
class Moment {
 public:
  explicit Moment(Algebra& algebra) : algebra_(&algebra) {}

  [[nodiscard]] Algebra& algebra() const { return *algebra_; }
  void define(const llvm::Value* value, const Expression& expression) {
    known_[value] = expression;
  }
  Expression of(const llvm::Value* value, unsigned depth = 0);
  // What the instruction does, and to what. An address counts by its low bits.
  Algebra::Name nameOf(const llvm::Instruction& instruction, unsigned depth = 0);

 private:
  Expression evaluate(const llvm::Instruction& instruction, unsigned depth);

  Algebra* algebra_;
  llvm::DenseMap<const llvm::Value*, Expression> known_;
};

// The width of a type's expressions.
unsigned bitsOf(const llvm::Type* type);
// Whether its result depends on its operands alone, and it has no effect.
bool isPure(const llvm::Instruction& instruction);

// The result of integer arithmetic, given its operands. Null for anything else, or if one is null.
llvm::ConstantInt* foldOperands(llvm::Instruction& instruction,
                                llvm::function_ref<llvm::ConstantInt*(llvm::Value*)> value_of);

}  // namespace heddle::analysis
