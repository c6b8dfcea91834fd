// The .section blocks that hold a module's debugging information, assembled into bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "translator/ptx/index.h"

namespace heddle::ptx {

struct Section {
  std::string bytes;
  std::unordered_map<std::string_view, uint64_t> labels;  // the offset of each
  // By offset: the label, variable or section whose address is to be added to the bytes there.
  std::unordered_map<uint64_t, std::string_view> references;
};

// Empty if the module has no section of that name, such as ".debug_str".
Result<Section> assembleSection(const Module& module, std::string_view name);

}  // namespace heddle::ptx
