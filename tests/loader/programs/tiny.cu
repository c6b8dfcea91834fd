// The one CUDA source of the loader's tests, which link it in many ways.
#include <cstdio>

__device__ int offset = 7;

namespace demo {
__global__ void triple(int* values) { values[threadIdx.x] = 3 * threadIdx.x + offset; }
}  // namespace demo

// The program's own function, though its name has the runtime's form.
extern "C" __attribute__((noinline)) int cudaCheck(cudaError_t error) {
  if (error != cudaSuccess) std::printf("error %d\n", error);
  return error;
}

extern "C" int* allocate() {
  int* device = nullptr;
  // Puts an entry point's name in a function of the program's.
  if (cudaCheck(cudaMalloc(&device, 8 * sizeof(int))) != 0) std::puts("cudaMalloc");
  return device;
}

extern "C" int runKernelOn(int* device) {
  int host[8] = {};
  if (device == nullptr || cudaCheck(cudaMemset(device, 0, sizeof host)) != 0) return 1;
  demo::triple<<<1, 8>>>(device);
  if (cudaCheck(cudaGetLastError()) != 0) return 1;
  if (cudaCheck(cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost)) != 0) return 1;
  std::printf("%d %d\n", host[0], host[7]);
  return 0;
}

extern "C" int runKernel() { return runKernelOn(allocate()); }

extern "C" int callUnsupported() {
  const int returned = cudaGraphicsUnregisterResource(nullptr);
  std::printf("%d %d\n", returned, cudaGetLastError());
  return 0;
}
