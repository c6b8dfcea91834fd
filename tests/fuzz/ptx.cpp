// Any text gives a program or an error. A zero byte separates the modules of one link.
#include <cstdint>
#include <tuple>

#include "translator/ptx/program.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::vector<std::string> modules(1);
  for (const uint8_t byte : std::span(data, size)) {
    if (byte == 0) {
      modules.emplace_back();
    } else {
      modules.back().push_back(static_cast<char>(byte));
    }
  }
  const auto linked = heddle::ptx::Program::link(std::move(modules));
  if (!linked) return 0;
  const heddle::ptx::Program& program = **linked;
  std::ignore = program.validate();
  for (const auto& kernel : program.kernels()) std::ignore = program.footprint(kernel);
  return 0;
}
