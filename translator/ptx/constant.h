// Constant expressions, with C's operators on 64-bit integers and doubles.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "translator/ptx/lexer.h"
#include "translator/ptx/type.h"

namespace heddle::ptx {

struct Constant {
  enum class Kind : uint8_t { Signed, Unsigned, Float32, Float64 };
  Kind kind = Kind::Signed;
  uint64_t bits = 0;

  [[nodiscard]] bool isInteger() const { return kind <= Kind::Unsigned; }
  [[nodiscard]] double real() const;
  // Its bits as a value of `type`, if it can be one. An integer is not yet truncated.
  [[nodiscard]] std::optional<uint64_t> as(Type type) const;
};

Constant parseConstant(Lexer& lexer);
uint64_t parseInteger(Lexer& lexer);
// What follows a name in `name + 4` or `name - 4`; 0 if neither sign does.
uint64_t parseOffset(Lexer& lexer);
// One integer literal, up to `limit`. `what` names it in messages.
uint64_t parseCount(Lexer& lexer, uint64_t limit, std::string_view what);

}  // namespace heddle::ptx
