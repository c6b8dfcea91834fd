// The largest PTX that Heddle accepts. Past one of these, a module is invalid, and the error says
// so.
#pragma once

#include <cstdint>

namespace heddle::ptx {

inline constexpr uint64_t kMaxModuleBytes = uint64_t{1} << 30;
inline constexpr uint32_t kMaxNesting = 128;        // of scopes, expressions and array dimensions
inline constexpr uint32_t kMaxRegisters = 1 << 20;  // that one function uses
inline constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 40;
inline constexpr uint64_t kMaxInitialBytes = uint64_t{1} << 29;  // of a module's initialisers
inline constexpr uint32_t kMaxAlignment = 1 << 23;
inline constexpr uint32_t kMaxParameterBytes = 1 << 16;  // of a kernel
inline constexpr uint32_t kMaxFrameBytes = 1 << 26;  // a kernel's .local variables, and each .param

}  // namespace heddle::ptx
