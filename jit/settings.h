// The HEDDLE_* variables, read once at first use.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jit/log.h"

namespace heddle {

enum class Mode : uint8_t { Auto, Threads, Sequential };

struct Settings {
  unsigned workers = 1;
  Mode mode = Mode::Auto;
  std::string cpu;  // empty for the host
  bool cache = true;
  std::string cache_dir;
  LogLevel log = LogLevel::Warn;
  // One message for each bad value, naming the variable and what it accepts. While there is one,
  // CUDA's initialisation fails.
  std::vector<std::string> problems;
};

const Settings& settings();

}  // namespace heddle
