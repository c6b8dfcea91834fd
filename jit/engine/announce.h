// Tells debuggers and profilers about loaded code.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

namespace heddle::jit {

// The address at which one of the object's exported symbols was loaded, or 0.
using FindSymbol = std::function<uint64_t(std::string_view name)>;

// Shows the object file to gdb through its JIT interface, for as long as the result lives.
std::shared_ptr<void> announceToDebugger(std::string_view object, const FindSymbol& find);

// Adds the object's functions to /tmp/perf-PID.map, under the kernel's name.
void announceToPerf(std::string_view object, const FindSymbol& find, std::string_view kernel);

}  // namespace heddle::jit
