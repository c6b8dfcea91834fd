// Each way of reaching the host's pageable memory is an illegal address that changes nothing, and each misaligned access is refused.
// Lanes that skip the access, and pointers that are never used, are no fault.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <cstdint>
#include <functional>
#include "check.h"
struct Nested { int count; int *data; };
__device__ int *global_pointer;
__device__ int global_array[64];

__global__ void inStruct(Nested nested) { nested.data[threadIdx.x] = 1; }
__global__ void loaded(int **table) { table[threadIdx.x][0] = 1; }
__global__ void byVariable() { global_pointer[threadIdx.x] = 1; }
__global__ void fromVariable(i64 index) { global_array[index] = 1; }
__global__ void oneLane(int *p, i64 index) { p[threadIdx.x == 37 ? index : threadIdx.x] = 1; }
__global__ void walking(int *p, i64 step, int count) { for (int i = 0; i < count; i++) p[i * step] = 1; }
__global__ void reading(const int *__restrict__ p, int *out) { out[threadIdx.x] = p[threadIdx.x]; }
__global__ void atomic(int *p) { atomicAdd(p, 1); }
__global__ void halfAtomic(__half *p) { atomicAdd(p, __half(1.0f)); }
__global__ void copying(const int *p, int *out) {
  __shared__ int s[64];
  __pipeline_memcpy_async(s + threadIdx.x, p + threadIdx.x, 4), __pipeline_commit(), __pipeline_wait_prior(0);
  out[threadIdx.x] = s[threadIdx.x];
}
__global__ void besideTile(int *const *from, const int *p, int *out, int width) {
  __shared__ int tile[18][18], row[256];
  const int t = threadIdx.x;
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((u32)__cvta_generic_to_shared(row + t)), "l"(*from + t) : "memory");
  for (int i = t; i < 18 * 18; i += 256) tile[i / 18][i % 18] = p[i / 18 * width + i % 18];
  __pipeline_commit(), __pipeline_wait_prior(0), __syncthreads();
  out[t] = tile[t / 16][t % 16] + row[255 - t];
}
__global__ void skipped(int *p, int *q, int n) { if (threadIdx.x < n) p[threadIdx.x] = 1; else q[threadIdx.x] = 1; }
template <class T> __global__ void atByte(char *p, int byte) { *(T *)(p + (threadIdx.x == 5 ? byte : 16)) = T{}; }
__global__ void inShared(int byte, int *out) {
  __shared__ __align__(16) char s[1024];
  *(i64 *)(s + 8 * threadIdx.x + byte) = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x];
}

int main() {
  static vector<int> memory(1 << 16, 7);
  int *host = &memory[4096], at = 0;
  const auto distance = [&](const void *from) { return ((intptr_t)host - (intptr_t)from) / 4; };
  const auto expect = [&](cudaError_t status, std::function<void(int *)> launch) {
    launch(zeros<int>(256));
    EQ_AT(at, cudaDeviceSynchronize(), status);
    for (int value : memory) EQ_AT(at, value, 7);
    CU(cudaDeviceReset()), cudaGetLastError(), at++;
  };
  const auto illegal = [&](auto launch) { expect(cudaErrorIllegalAddress, launch); };
  illegal([&](int *) { inStruct<<<1, 64>>>({1, host}); });
  illegal([&](int *d) { vector<int *> table(64, d); table[41] = host; loaded<<<1, 64>>>(upload(table)); });
  illegal([&](int *) { CU(cudaMemcpyToSymbol(global_pointer, &host, 8)); byVariable<<<1, 64>>>(); });
  illegal([&](int *) { void *p; CU(cudaGetSymbolAddress(&p, global_array)); fromVariable<<<1, 1>>>(distance(p)); });
  illegal([&](int *d) { oneLane<<<1, 64>>>(d, distance(d)); });
  illegal([&](int *d) { walking<<<1, 64>>>(d, distance(d), 2); });
  illegal([&](int *d) { reading<<<1, 64>>>(host, d); });
  illegal([&](int *) { atomic<<<1, 64>>>(host); });
  illegal([&](int *) { halfAtomic<<<1, 64>>>((__half *)host); });
  illegal([&](int *d) { copying<<<1, 64>>>(host, d); });
  illegal([&](int *d) { skipped<<<1, 64>>>(d, nullptr, 63); });
  expect(cudaSuccess, [&](int *d) { skipped<<<1, 64>>>(d, (int *)((char *)host + 1), 64); });

  const auto misaligned = [&](auto launch) { expect(cudaErrorMisalignedAddress, launch); };
  misaligned([](int *d) { atByte<short><<<1, 64>>>((char *)d, 1); });
  misaligned([](int *d) { atByte<double><<<1, 64>>>((char *)d, 4); });
  misaligned([](int *d) { atByte<int4><<<1, 64>>>((char *)d, 8); });
  misaligned([](int *d) { atomic<<<1, 64>>>((int *)((char *)d + 2)); });
  misaligned([](int *d) { besideTile<<<1, 256>>>(upload(vector{(int *)((char *)zeros<int>(300) + 2)}), zeros<int>(600), d, 32); });
  misaligned([](int *d) { inShared<<<1, 64>>>(4, d); });
  expect(cudaSuccess, [](int *d) { atByte<int4><<<1, 64>>>((char *)d, 32), inShared<<<1, 64>>>(8, d); });
  return ok();
}
