// Prints docs/instructions.md from the instruction table.
#include <iostream>
#include <map>
#include <string>

#include "translator/ptx/table.h"

namespace heddle::ptx {
namespace {

constexpr const char* kIntroduction = R"(# PTX instructions

<!-- To regenerate: build/bin/heddle_instruction_page > docs/instructions.md -->

Heddle runs PTX for any target, as long as the kernel uses only the forms on this page. A kernel
that reaches a [form that Heddle lacks](#forms-that-heddle-lacks) fails at its launch, with the
instruction and its line. The other kernels of its module still run.

An instruction has exactly one of `{.a|.b}` and at most one of `[.a|.b]`. An operand with `?` may be
left out, and `...` stands for further modifiers or operands.
)";

std::string spell(const ModifierGroup& group) {
  std::string text;
  for (const auto choice : group.choices) text.append(text.empty() ? "." : "|.").append(choice);
  if (group.optional) return "[" + text + "]";
  return group.choices.size() > 1 ? "{" + text + "}" : text;
}

std::string spell(uint32_t index) {
  const Form& form = forms()[index];
  std::string text(form.mnemonic);
  for (const ModifierGroup& group : modifierGroups(index)) text += spell(group);
  if (form.modifiers.ends_with("...")) text += "...";
  if (!form.operands.empty()) text.append("  ").append(form.operands);
  return text;
}

void printPage() {
  std::map<std::string_view, std::string> families;
  std::string lacking;
  for (uint32_t index = 0; index < forms().size(); ++index) {
    const Form& form = forms()[index];
    (form.supported ? families[form.family] : lacking) += "    " + spell(index) + "\n";
  }
  std::cout << kIntroduction << "\n## Forms that run\n";
  for (const auto& [family, lines] : families) std::cout << "\n### `" << family << "`\n\n" << lines;
  std::cout << "\n## Forms that Heddle lacks\n\n"
            << "Where one of these overlaps a form above, the more specific one holds.\n\n"
            << lacking;
}

}  // namespace
}  // namespace heddle::ptx

int main() { heddle::ptx::printPage(); }
