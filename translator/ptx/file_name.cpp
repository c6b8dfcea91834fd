#include "translator/ptx/file_name.h"

#include <charconv>

#include "translator/ptx/index.h"

namespace heddle::ptx {

// nvcc writes a path as a C string, with bytes outside ASCII in octal.
std::string fileName(const Module& module, uint32_t number) {
  const auto found = module.files.find(number);
  if (found == module.files.end()) return "?";
  std::string plain;
  for (std::string_view text = found->second; !text.empty();) {
    const bool is_escape = text.front() == '\\' && text.size() > 1;
    if (is_escape) text.remove_prefix(1);
    unsigned code = text.front();
    const std::string_view digits = text.substr(0, is_escape ? 3 : 0);
    const char* end = std::from_chars(digits.begin(), digits.end(), code, 8).ptr;
    plain += static_cast<char>(code);
    text.remove_prefix(end != digits.begin() ? end - digits.begin() : 1);
  }
  return plain;
}

}  // namespace heddle::ptx
