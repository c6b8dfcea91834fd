#include "translator/ptx/scopes.h"

#include <charconv>
#include <string>
#include <utility>

#include "translator/ptx/limits.h"

namespace heddle::ptx {

void Scopes::enter(uint32_t line) {
  if (depth() == kMaxNesting) {
    failAt(line, "scopes nest deeper than the limit of " + std::to_string(kMaxNesting));
  }
  scopes_.push_back({.parent = current_, .depth = depth() + 1});
  current_ = scopes_.size() - 1;
}

void Scopes::leave() { current_ = scopes_[current_].parent; }

Operand Scopes::allocate(const Declaration& declaration, std::string_view name, uint32_t line) {
  if (declaration.space != Space::Reg) {
    body_.variables.push_back(declaration);
    return {.kind = Operand::Kind::Local,
            .index = static_cast<uint32_t>(body_.variables.size() - 1),
            .name = name};
  }
  const auto add_register = [&]() -> Operand {
    if (body_.registers.size() == kMaxRegisters) {
      failAt(line,
             "a function uses more registers than the limit of " + std::to_string(kMaxRegisters));
    }
    body_.registers.push_back({name, declaration.type});
    return {.kind = Operand::Kind::Register,
            .index = static_cast<uint32_t>(body_.registers.size() - 1),
            .name = name};
  };
  if (declaration.lanes == 1) return add_register();
  Operand vector{.kind = Operand::Kind::Vector, .name = name};
  while (vector.elements.size() < declaration.lanes) vector.elements.push_back(add_register());
  return vector;
}

Operand Scopes::declare(const Declaration& declaration) {
  if (declaration.count) {
    if (!scopes_[current_].ranges.try_emplace(declaration.name, declaration).second) {
      failAt(declaration.line, quote(declaration.name) + " is declared twice");
    }
    return {};
  }
  Operand operand = allocate(declaration, declaration.name, declaration.line);
  if (declaration.name != "_") bind(declaration.name, operand, declaration.line);
  return operand;
}

void Scopes::bind(std::string_view name, const Operand& operand, uint32_t line) {
  if (!scopes_[current_].names.try_emplace(name, operand).second) {
    failAt(line, quote(name) + " is declared twice");
  }
}

const Operand* Scopes::findIn(Scope& scope, std::string_view name, uint32_t line) {
  if (const auto found = scope.names.find(name); found != scope.names.end()) return &found->second;
  // A range's own name may end in digits, so each split is tried.
  constexpr size_t kMostDigits = 10;
  for (size_t digits = 1; digits < name.size() && digits <= kMostDigits; ++digits) {
    const size_t split = name.size() - digits;
    uint32_t number = 0;
    if (std::from_chars(&name[split], name.end(), number).ec != std::errc{}) break;
    const auto range = scope.ranges.find(name.substr(0, split));
    const bool is_padded = digits > 1 && name[split] == '0';
    if (range != scope.ranges.end() && !is_padded && number < range->second.count) {
      return &(scope.names[name] = allocate(range->second, name, line));
    }
  }
  return nullptr;
}

const Operand* Scopes::find(std::string_view name, uint32_t line) {
  for (uint32_t scope = current_;; scope = scopes_[scope].parent) {
    const Operand* found = findIn(scopes_[scope], name, line);
    if (found != nullptr || scope == 0) return found;
  }
}

void Scopes::defineLabel(Label label, uint32_t line) {
  if (!scopes_[current_].labels.try_emplace(label.name, body_.labels.size()).second) {
    failAt(line, "the label " + quote(label.name) + " is defined twice");
  }
  body_.labels.push_back(std::move(label));
}

Operand Scopes::referToLabel(std::string_view name, uint32_t line) {
  label_uses_.push_back({current_, line});
  return {.kind = Operand::Kind::Label,
          .index = static_cast<uint32_t>(label_uses_.size() - 1),
          .name = name};
}

void Scopes::resolve(Operand& operand) const {
  if (operand.kind != Operand::Kind::Label) return;
  const LabelUse use = label_uses_[operand.index];
  for (uint32_t scope = use.scope; scope != 0; scope = scopes_[scope].parent) {
    const auto& labels = scopes_[scope].labels;
    if (const auto found = labels.find(operand.name); found != labels.end()) {
      operand.index = found->second;
      return;
    }
  }
  failAt(use.line, "undefined label " + quote(operand.name));
}

}  // namespace heddle::ptx
