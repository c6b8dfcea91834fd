// Answers that the API reference leaves open, as an H100 gave them with CUDA 13.0.
#include "check.h"
__global__ void __launch_bounds__(64) bounded() {}
__global__ void allocate(int *got) { *got = malloc(1 << 20) != nullptr; }

int main() {
  void *memory;
  size_t size;
  int blocks, *got = zeros<int>(1);
  CU(cudaMallocPitch(&memory, &size, 513, 3)), EQ(size, 1024u), EQ((u64)memory % 512, 0u);
  CU(cudaDeviceSetLimit(cudaLimitStackSize, 1001));
  CU(cudaDeviceGetLimit(&size, cudaLimitStackSize)), EQ(size, 1008u);
  CU(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1000));
  CU(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize)), EQ(size, 4u << 20);
  allocate<<<1, 1>>>(got);
  EQ(download(got, 1)[0], 1);
  CU(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 128, 0)), EQ(blocks > 0, true);
  CU(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 2000, 0)), EQ(blocks, 0);
  EQ(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessUnsupported);

  cudaStream_t stream;
  cudaGraph_t graph;
  CU(cudaStreamCreate(&stream)), CU(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EQ(cudaFree(nullptr), cudaErrorStreamCaptureUnsupported);
  EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  return ok();
}
