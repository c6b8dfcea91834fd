// Each of 64 threads stores its mirror's work. It needs no header of the toolkit, so that Clang
// compiles it whichever toolkit is installed.
#ifndef __NVCC__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#include <__clang_cuda_builtin_vars.h>
#endif

#include "kernel.h"

__constant__ int offsets[2] = {-100, 200};

extern "C" __global__ void mirror(Job job, long long* out) {
  __shared__ long long tile[64];
  tile[threadIdx.x] = work(job, threadIdx.x);
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x] + offsets[threadIdx.x % 2];
}
