// The driver's addresses are integers, and the core's are pointers.
#pragma once

#include <cuda.h>

#include <bit>

namespace heddle::device {

inline void* asPointer(CUdeviceptr address) { return std::bit_cast<void*>(address); }
inline void** asPointer(CUdeviceptr* address) { return reinterpret_cast<void**>(address); }

}  // namespace heddle::device
