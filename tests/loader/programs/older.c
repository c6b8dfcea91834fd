// Compiled with an older runtime's own headers. Checks their layout, then runs the kernel.
#include <cuda_runtime_api.h>

int runKernel(void);

static int attribute(enum cudaDeviceAttr which) {
  int value = -1;
  cudaDeviceGetAttribute(&value, which, 0);
  return value;
}

int main(void) {
  struct {
    struct cudaDeviceProp device;
    int after;
  } filled = {.after = 1};
  if (cudaGetDeviceProperties(&filled.device, 0) != cudaSuccess || filled.after != 1) return 2;
  if (filled.device.major != 8 || filled.device.clockRate != attribute(cudaDevAttrClockRate) ||
      filled.device.multiProcessorCount != attribute(cudaDevAttrMultiProcessorCount) ||
      filled.device.maxBlocksPerMultiProcessor !=
          attribute(cudaDevAttrMaxBlocksPerMultiprocessor)) {
    return 3;
  }
  return runKernel();
}
