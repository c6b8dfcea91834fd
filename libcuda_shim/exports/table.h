// The API table: every public name of the runtime and the driver, and the thunk that serves it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace heddle::exports {

inline constexpr int kOldestRuntime = 11;
inline constexpr int kNewestRuntime = 13;

struct Row {
  std::string_view name;
  void (*definition)() = nullptr;  // null if Heddle lacks it
  uint8_t oldest = 0;              // runtime rows: the major versions that have the name
  uint8_t newest = 0;
  uint16_t since = 0;  // driver rows: the CUDA version that brought the name

  [[nodiscard]] bool isRuntime() const { return oldest != 0; }
  [[nodiscard]] bool usesPerThreadStream() const {
    return name.ends_with("_ptsz") || name.ends_with("_ptds");
  }
};

// The runtime's rows, then the driver's, each sorted by name. Usable before any constructor has
// run.
std::span<const Row> rows();
std::span<const Row> driverRows();
// The row for `name` in that major version of the runtime, or null.
const Row* findRuntimeRow(std::string_view name, int major);

// What a program built for that runtime calls to reach the row's definition.
void* thunkOf(const Row& row, int major = kNewestRuntime);

// Stands in for an entry point of a runtime that is newer than the table.
int refuseUnknownEntry(const char* name);

// Runs the library's constructors if that has not happened yet. A preloaded library is initialised
// after the program's own libraries, whose constructors already register kernels.
void ensureConstructed();

}  // namespace heddle::exports
