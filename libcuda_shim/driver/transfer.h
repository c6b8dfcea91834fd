// What the driver's copies share with its graphs.
#pragma once

#include "libcuda_shim/device/operation.h"
#include "libcuda_shim/device/status.h"

namespace heddle::device {

Expected<Copy> copyFor(const CUDA_MEMCPY3D& parameters);
cudaMemcpyKind directionOf(CUmemorytype to, CUmemorytype from);

}  // namespace heddle::device
