// A function's body, parsed, with its scopes flattened and its names resolved.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "translator/ptx/declaration.h"
#include "translator/ptx/instruction.h"
#include "translator/ptx/program.h"

namespace heddle::ptx {

struct Register {
  std::string_view name;
  Type type = Type::B32;
};

struct Label {
  enum class Kind : uint8_t { Code, BranchTargets, CallTargets, Prototype };
  Kind kind = Kind::Code;
  std::string_view name;
  uint32_t position = 0;         // Code: the instruction that follows it
  std::vector<Operand> targets;  // labels or functions
  Signature prototype;
};

struct Body {
  uint32_t symbol = 0;
  std::vector<Register> registers;     // those that are used
  std::vector<Declaration> variables;  // in .local, .shared and .param
  std::vector<Operand> results;        // where each of the signature's declarations is
  std::vector<Operand> parameters;
  std::vector<Label> labels;
  std::vector<Instruction> instructions;
  std::vector<SourceLocation> call_sites;  // each may be inlined at an earlier one
};

// The operands of `call (results), callee, (arguments), targets`.
struct Call {
  std::span<const Operand> results;
  const Operand* callee = nullptr;
  std::span<const Operand> arguments;
  const Operand* targets = nullptr;  // of an indirect call: a prototype, a list or a table
};

// Fails only for an instruction that parseBody has not accepted.
std::optional<Call> splitCall(const Instruction& instruction);

Result<Body> parseBody(const Program::Index& index, uint32_t symbol);

// What follows .loc.
struct LocationDirective {
  SourceLocation location;
  std::optional<SourceLocation> inlined_at;
};
LocationDirective parseLocation(Lexer& lexer);

}  // namespace heddle::ptx
