// The names that a function's body declares, in nested scopes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "translator/ptx/body.h"

namespace heddle::ptx {

// Adds the registers, variables and labels that it is told of to a Body. Throws Failure.
class Scopes {
 public:
  explicit Scopes(Body& body) : body_(body), scopes_(1) {}

  void enter(uint32_t line);
  void leave();
  [[nodiscard]] uint32_t depth() const { return scopes_[current_].depth; }

  // Returns the operand that the name stands for. The names of %r<8> are made at their first use.
  Operand declare(const Declaration& declaration);
  void bind(std::string_view name, const Operand& operand, uint32_t line);
  const Operand* find(std::string_view name, uint32_t line);

  void defineLabel(Label label, uint32_t line);
  // A label may be defined later, so the operand is good only after `resolve`.
  Operand referToLabel(std::string_view name, uint32_t line);
  void resolve(Operand& operand) const;

 private:
  struct Scope {
    uint32_t parent = 0;
    uint32_t depth = 0;
    std::unordered_map<std::string_view, Operand> names;
    std::unordered_map<std::string_view, Declaration> ranges;
    std::unordered_map<std::string_view, uint32_t> labels;
  };
  struct LabelUse {
    uint32_t scope = 0;
    uint32_t line = 0;
  };

  Operand allocate(const Declaration& declaration, std::string_view name, uint32_t line);
  const Operand* findIn(Scope& scope, std::string_view name, uint32_t line);

  Body& body_;
  std::vector<Scope> scopes_;
  uint32_t current_ = 0;
  std::vector<LabelUse> label_uses_;
};

}  // namespace heddle::ptx
