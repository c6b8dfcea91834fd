// The contract of the routine for atomics on 16-bit floats, which the IR has no values for:
//   i32 heddle_atomic_half(i64 address, i32 value, i32 HalfAtomic, i32 is_bfloat)
#pragma once

#include <cstdint>

namespace heddle {

enum class HalfAtomic : uint8_t { Add, Min, Max };

}  // namespace heddle
