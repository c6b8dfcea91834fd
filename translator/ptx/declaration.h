// Declarations of variables and of functions' parameters, which modules and bodies share.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "translator/ptx/lexer.h"
#include "translator/ptx/program.h"
#include "translator/ptx/type.h"

namespace heddle::ptx {

struct Declaration {
  std::string_view name;
  Space space = Space::Generic;
  Type type = Type::B8;
  std::optional<Variable::Space> opaque;  // .texref, .surfref or .samplerref
  bool managed = false;
  uint32_t lanes = 1;  // .v2, .v4
  uint32_t alignment = 1;
  std::vector<uint64_t> dimensions;  // the first is 0 in `a[]`
  uint64_t size = 0;
  std::optional<uint32_t> count;  // %r<count> declares %r0, %r1, ...
  uint32_t line = 0;

  [[nodiscard]] uint64_t elementSize() const { return uint64_t{bytesOf(type)} * lanes; }
};

struct Signature {
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;

  // Whether a call made with one suits a function that has the other.
  [[nodiscard]] bool matches(const Signature& other) const;
};

inline uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

bool atStateSpace(const Lexer& lexer);
// `.global .align 4 .v2 .f32`, which several names may share.
Declaration parseSpecifiers(Lexer& lexer);
// `name[4][2]` or `name<8>`.
Declaration parseDeclarator(Lexer& lexer, Declaration specifiers);
// `(results) name (parameters)`, where both lists are optional. Returns the name.
std::string_view parseSignature(Lexer& lexer, Signature& signature);

// Passes over `.attribute(...)`, if it is next, and tells whether it has .managed.
bool parseAttributes(Lexer& lexer);
// What follows .pragma.
void skipPragma(Lexer& lexer);
// Passes over one directive between a function's parameters and its body that only guides a GPU's
// compiler, if one is next.
bool skipTuning(Lexer& lexer);

}  // namespace heddle::ptx
