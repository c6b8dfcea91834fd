// The name under which a debugger knows a module's PTX.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace heddle::ptx {

inline std::string fileNameOf(std::string_view module) {
  return "module-" + std::to_string(std::hash<std::string_view>{}(module) % 100'000'000) + ".ptx";
}

}  // namespace heddle::ptx
