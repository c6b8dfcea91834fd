// The names of a module's files.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace heddle::ptx {

struct Module;

// The path that .file gives, or "?" if the module has no file of that number.
std::string fileName(const Module& module, uint32_t number);

// The name under which a debugger knows the module's PTX.
inline std::string fileNameOf(std::string_view module) {
  return "module-" + std::to_string(std::hash<std::string_view>{}(module) % 100'000'000) + ".ptx";
}

}  // namespace heddle::ptx
