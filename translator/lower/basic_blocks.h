// What the rewrites of PTX instructions share. Each looks at one basic block at a time.
#pragma once

#include <span>
#include <vector>

#include "translator/ptx/body.h"

namespace heddle::lower {

inline bool isPlainRegister(const ptx::Operand& operand) {
  return operand.kind == ptx::Operand::Kind::Register && operand.value == 0 && !operand.negated;
}

inline std::vector<std::span<ptx::Instruction>> basicBlocksOf(ptx::Body& body) {
  const std::span all(body.instructions);
  std::vector<bool> begins_block(all.size() + 1);
  begins_block.back() = true;
  for (const ptx::Label& label : body.labels) {
    if (label.kind == ptx::Label::Kind::Code) begins_block[label.position] = true;
  }
  std::vector<std::span<ptx::Instruction>> blocks;
  for (size_t first = 0, end = 1; first < all.size(); ++end) {
    const std::string_view last = all[end - 1].mnemonic;
    if (!begins_block[end] && last != "bra" && last != "brx") continue;
    blocks.push_back(all.subspan(first, end - first));
    first = end;
  }
  return blocks;
}

}  // namespace heddle::lower
