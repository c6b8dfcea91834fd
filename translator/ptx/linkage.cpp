#include "translator/ptx/linkage.h"

#include <algorithm>

#include "translator/ptx/body.h"
#include "translator/ptx/index.h"

namespace heddle::ptx {
namespace {

void findUndefined(const Program::Index& index, const Operand& operand, NameSet& names) {
  for (const Operand& element : operand.elements) findUndefined(index, element, names);
  if (operand.kind != Operand::Kind::Symbol) return;
  const Symbol& symbol = index.symbols[operand.index];
  // An external array in shared memory is the launch's dynamic shared memory.
  if (!symbol.defined && symbol.declaration.space != Space::Shared) names.emplace(symbol.name);
}

}  // namespace

Result<NameSet> undefinedNames(const Program& program) {
  const Program::Index& index = program.index();
  NameSet names;
  for (uint32_t id = 0; id < index.symbols.size(); ++id) {
    const Symbol& symbol = index.symbols[id];
    if (!symbol.missing.empty()) names.emplace(symbol.missing);
    if (symbol.in_initialiser && !symbol.defined) names.emplace(symbol.name);
    if (!symbol.hasBody()) continue;
    const auto body = parseBody(index, id);
    if (!body) return body.error();
    for (const Instruction& instruction : body->instructions) {
      for (const Operand& operand : instruction.operands) findUndefined(index, operand, names);
    }
  }
  return names;
}

bool exportsAnyOf(const Program& program, const NameSet& names) {
  return std::ranges::any_of(program.index().symbols, [&](const Symbol& symbol) {
    return symbol.defined && symbol.linkage != Symbol::Linkage::Internal &&
           names.contains(symbol.name);
  });
}

const Kernel* kernelAt(const Program& program, uint64_t address) {
  const std::vector<uint32_t>& symbols = program.index().kernel_symbols;
  const auto found = std::ranges::lower_bound(symbols, address, {}, functionToken);
  if (found == symbols.end() || functionToken(*found) != address) return nullptr;
  return &program.kernels()[found - symbols.begin()];
}

}  // namespace heddle::ptx
