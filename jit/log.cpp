// Writes log lines.
#include "jit/log.h"

#include <cstdio>
#include <string>

#include "jit/settings.h"

namespace heddle {

bool logs(LogLevel level) { return level <= settings().log; }

void writeLog(LogLevel level, std::string_view text) {
  std::string line = "heddle: ";
  line.append(kLogLevelNames.at(static_cast<size_t>(level))).append(": ").append(text) += '\n';
  // One call, so that the lines of several threads do not mix.
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace heddle
