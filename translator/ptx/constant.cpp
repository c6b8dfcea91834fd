#include "translator/ptx/constant.h"

#include <array>
#include <bit>
#include <charconv>
#include <limits>
#include <string>
#include <utility>

#include "translator/abi.h"
#include "translator/ptx/limits.h"

namespace heddle::ptx {
namespace {

using Kind = Constant::Kind;

Constant ofReal(double value) { return {Kind::Float64, std::bit_cast<uint64_t>(value)}; }
Constant ofTruth(bool value) { return {Kind::Signed, value ? 1U : 0U}; }

template <class T, class... Base>
T convertDigits(std::string_view digits, const Token& token, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base...);
  if (error != std::errc{} || end != digits.end()) {
    failAt(token.line, "bad number " + quote(token.text));
  }
  return value;
}

Constant literal(const Token& token) {
  std::string_view text = token.text;
  const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | ('a' - 'A') : 0;
  if ((prefix == 'f' && text.size() == 10) || (prefix == 'd' && text.size() == 18)) {
    return {prefix == 'f' ? Kind::Float32 : Kind::Float64,
            convertDigits<uint64_t>(text.substr(2), token, 16)};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    return ofReal(convertDigits<double>(text, token));
  }
  const bool is_unsigned = text.ends_with('U');
  if (is_unsigned) text.remove_suffix(1);
  int base = text.starts_with('0') ? 8 : 10;
  if (prefix == 'x' || prefix == 'b') {
    base = prefix == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  const auto value = convertDigits<uint64_t>(text, token, base);
  return {
      is_unsigned || value > std::numeric_limits<int64_t>::max() ? Kind::Unsigned : Kind::Signed,
      value};
}

// 0 for a token that is no binary operator.
int precedenceOf(const Token& token) {
  static constexpr std::array<std::pair<std::string_view, int>, 18> kPrecedence{{
      {"||", 1},
      {"&&", 2},
      {"|", 3},
      {"^", 4},
      {"&", 5},
      {"==", 6},
      {"!=", 6},
      {"<", 7},
      {">", 7},
      {"<=", 7},
      {">=", 7},
      {"<<", 8},
      {">>", 8},
      {"+", 9},
      {"-", 9},
      {"*", 10},
      {"/", 10},
      {"%", 10},
  }};
  if (token.kind != Token::Kind::Punctuation || token.text == "," || token.text == ";") return 0;
  for (const auto& [text, precedence] : kPrecedence) {
    if (text == token.text) return precedence;
  }
  return 0;
}

template <class T>
std::optional<bool> compare(std::string_view op, T a, T b) {
  if (op == "==") return a == b;
  if (op == "!=") return a != b;
  if (op == "<") return a < b;
  if (op == ">") return a > b;
  if (op == "<=") return a <= b;
  if (op == ">=") return a >= b;
  return std::nullopt;
}

Constant applyToReals(const Token& op, double a, double b) {
  if (const auto truth = compare(op.text, a, b)) return ofTruth(*truth);
  if (op.text == "+") return ofReal(a + b);
  if (op.text == "-") return ofReal(a - b);
  if (op.text == "*") return ofReal(a * b);
  if (op.text == "/") return ofReal(a / b);
  failAt(op.line, quote(op.text) + " needs integers");
}

Constant divide(const Token& op, Kind kind, uint64_t a, uint64_t b) {
  if (b == 0) failAt(op.line, "division by zero in a constant");
  if (op.text == "%") return {Kind::Signed, a % b};  // PTX takes both as unsigned
  if (kind == Kind::Unsigned) return {kind, a / b};
  const auto divisor = static_cast<int64_t>(b);
  return {kind, divisor == -1 ? -a : static_cast<uint64_t>(static_cast<int64_t>(a) / divisor)};
}

Constant shift(std::string_view op, Constant value, uint64_t count) {
  count %= 64;
  if (op == "<<") return {value.kind, value.bits << count};
  if (value.kind == Kind::Unsigned) return {value.kind, value.bits >> count};
  return {value.kind, static_cast<uint64_t>(static_cast<int64_t>(value.bits) >> count)};
}

Constant applyBinary(const Token& op, Constant left, Constant right) {
  if (!left.isInteger() || !right.isInteger()) return applyToReals(op, left.real(), right.real());
  const Kind kind = left.kind == right.kind ? left.kind : Kind::Unsigned;
  const uint64_t a = left.bits;
  const uint64_t b = right.bits;
  const auto truth = kind == Kind::Signed
                         ? compare(op.text, static_cast<int64_t>(a), static_cast<int64_t>(b))
                         : compare(op.text, a, b);
  if (truth) return ofTruth(*truth);
  if (op.text == "||") return ofTruth(a != 0 || b != 0);
  if (op.text == "&&") return ofTruth(a != 0 && b != 0);
  switch (op.text[0]) {
    case '+': return {kind, a + b};
    case '-': return {kind, a - b};
    case '*': return {kind, a * b};
    case '&': return {kind, a & b};
    case '|': return {kind, a | b};
    case '^': return {kind, a ^ b};
    case '<':
    case '>': return shift(op.text, left, b);
    default: return divide(op, kind, a, b);
  }
}

Constant negate(Constant value) {
  if (value.isInteger()) return {value.kind, -value.bits};
  return {value.kind, value.bits ^ (uint64_t{1} << (value.kind == Kind::Float32 ? 31 : 63))};
}

uint64_t integerOf(Constant value, const Lexer& lexer) {
  if (!value.isInteger()) lexer.fail("expected an integer, found a floating-point constant");
  return value.bits;
}

Constant parseConditional(Lexer& lexer, uint32_t depth);

Constant parseUnary(Lexer& lexer, uint32_t depth) {
  if (++depth > kMaxNesting) {
    lexer.fail("an expression nests deeper than the limit of " + std::to_string(kMaxNesting));
  }
  if (lexer.at(Token::Kind::Number)) return literal(lexer.next());
  if (lexer.accept("WARP_SZ")) return {Kind::Signed, kWarpSize};
  if (lexer.accept("+")) return parseUnary(lexer, depth);
  if (lexer.accept("-")) return negate(parseUnary(lexer, depth));
  if (lexer.accept("!")) return ofTruth(integerOf(parseUnary(lexer, depth), lexer) == 0);
  if (lexer.accept("~")) return {Kind::Unsigned, ~integerOf(parseUnary(lexer, depth), lexer)};
  if (!lexer.accept("(")) lexer.failExpected("a value");
  if (lexer.at(".s64") || lexer.at(".u64")) {
    const Kind kind = lexer.next().text == ".s64" ? Kind::Signed : Kind::Unsigned;
    lexer.expect(")");
    return {kind, integerOf(parseUnary(lexer, depth), lexer)};
  }
  const Constant value = parseConditional(lexer, depth);
  lexer.expect(")");
  return value;
}

Constant parseBinary(Lexer& lexer, int lowest, uint32_t depth) {
  Constant left = parseUnary(lexer, depth);
  while (precedenceOf(lexer.peek()) >= lowest) {
    const Token op = lexer.next();
    left = applyBinary(op, left, parseBinary(lexer, precedenceOf(op) + 1, depth + 1));
  }
  return left;
}

Constant parseConditional(Lexer& lexer, uint32_t depth) {
  const Constant condition = parseBinary(lexer, 1, depth);
  if (!lexer.accept("?")) return condition;
  const Constant if_true = parseConditional(lexer, depth + 1);
  lexer.expect(":");
  const Constant if_false = parseConditional(lexer, depth + 1);
  return integerOf(condition, lexer) != 0 ? if_true : if_false;
}

}  // namespace

double Constant::real() const {
  switch (kind) {
    case Kind::Signed: return static_cast<double>(static_cast<int64_t>(bits));
    case Kind::Unsigned: return static_cast<double>(bits);
    case Kind::Float32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    default: return std::bit_cast<double>(bits);
  }
}

std::optional<uint64_t> Constant::as(Type type) const {
  if (isInteger() && type != Type::F32 && type != Type::F64) return bits;
  switch (type) {
    case Type::F32:
    case Type::B32:
    case Type::TF32:
      return kind == Kind::Float32 ? bits : std::bit_cast<uint32_t>(static_cast<float>(real()));
    case Type::F64:
    case Type::B64: return kind == Kind::Float64 ? bits : std::bit_cast<uint64_t>(real());
    default: return std::nullopt;
  }
}

Constant parseConstant(Lexer& lexer) { return parseConditional(lexer, 0); }

uint64_t parseInteger(Lexer& lexer) { return integerOf(parseConstant(lexer), lexer); }

uint64_t parseOffset(Lexer& lexer) {
  return lexer.at("+") || lexer.at("-") ? parseInteger(lexer) : 0;
}

uint64_t parseCount(Lexer& lexer, uint64_t limit, std::string_view what) {
  if (!lexer.at(Token::Kind::Number)) lexer.failExpected(what);
  const uint64_t count = integerOf(literal(lexer.peek()), lexer);
  if (count > limit)
    lexer.fail(std::string(what) + " is over the limit of " + std::to_string(limit));
  lexer.next();
  return count;
}

}  // namespace heddle::ptx
