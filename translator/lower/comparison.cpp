// Comparison and selection.
#include "translator/lower/floating.h"
#include "translator/lower/integer.h"
#include "translator/lower/rounding.h"

namespace heddle::lower {
namespace {

using ptx::Type;

// a CmpOp b, for each element of `type`.
std::vector<Expr> comparisons(Emitter& e, Type type) {
  const std::string_view relation =
      instructionOf(e).which({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ",
                              "neu", "ltu", "leu", "gtu", "geu", "num", "nan"});
  std::vector<Expr> results = elementsOf(e, 1, type);
  const std::vector<Expr> b = elementsOf(e, 2, type);
  for (size_t i = 0; i < b.size(); ++i) results[i] = compare(relation, results[i], b[i]);
  return results;
}

// t BoolOp c, if the instruction has a BoolOp.
Expr combined(Emitter& e, Expr t) {
  if (operandCount(e) < 4) return t;
  const Expr c = source(e, 3, Type::Pred);
  if (has(e, "and")) return t & c;
  return has(e, "or") ? t | c : t ^ c;
}

}  // namespace

void lowerSetp(Emitter& e) {
  const std::vector<Expr> t = comparisons(e, typeAt(e));
  const Expr p = combined(e, t[0]);
  if (instructionOf(e).operands[0].kind == ptx::Operand::Kind::Pair) {
    setSecondResult(e, combined(e, t.size() == 2 ? t[1] : ~t[0]));
  }
  setResult(e, p, Type::Pred);
}

void lowerSet(Emitter& e) {
  const std::vector<Expr> t = comparisons(e, typeAt(e, 1));
  const Type element = elementOf(typeAt(e));
  const auto truth = [&](Expr condition) {
    const Expr holds = combined(e, condition);
    if (!ptx::isFloat(element)) return holds.asSigned().resized(ptx::bitsOf(element) / t.size());
    return select(holds, roundedTo(element, holds.like(1), Rounding::Nearest), 0);
  };
  setResult(e, t.size() == 2 ? join(truth(t[1]), truth(t[0])) : truth(t[0]));
}

void lowerSelp(Emitter& e) {
  const auto [a, b] = sources<2>(e);
  setResult(e, select(source(e, 3, Type::Pred), a, b));
}

void lowerSlct(Emitter& e) {
  const auto [a, b] = sources<2>(e);
  setResult(e, select(elementsOf(e, 3, typeAt(e, 1))[0] >= 0, a, b));
}

}  // namespace heddle::lower
