// Computes what tiny.cu does, with a function and a variable from archived.cu.
#include <cstdio>

extern __device__ int offset;
__device__ int scaled(int value);

__device__ int factor() { return 3; }
__managed__ int values[8];
__global__ void triple() { values[threadIdx.x] = scaled(threadIdx.x) + offset; }

int main() {
  triple<<<1, 8>>>();
  int first = 0;
  if (cudaMemcpyFromSymbol(&first, offset, sizeof first) != cudaSuccess) return 1;
  std::printf("%d %d\n", first, values[7]);
}
