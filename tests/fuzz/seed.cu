// A little of each kind of declaration and statement, for the fuzzers to start from.
#include <cstdio>

__device__ int table[4] = {1, -2, 3};
__device__ int* pointer = table + 1;
__constant__ double scale[2] = {0.5, 1e300};

__device__ __noinline__ float2 twice(float2 value) { return {2 * value.x, value.x + value.y}; }
__device__ float2 (*callback)(float2) = twice;

__global__ __launch_bounds__(64) void kernel(float2* out, int n) {
  __shared__ int tile[64];
  tile[threadIdx.x] = __shfl_xor_sync(~0U, *pointer, 1);
  __syncthreads();
  if (atomicAdd(tile + n, 1) > scale[n]) printf("%d\n", n);
  out[blockIdx.x] = callback(out[n]);
}
