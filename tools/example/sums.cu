// Three ways for a block to add up its numbers, for the guide in docs/profiling.md.
// nvcc: -lineinfo
#include <cstdio>

constexpr int kThreads = 256;
constexpr int kBlocks = 1024;

__global__ void sumByModulo(const int* in, int* out) {
  __shared__ int part[kThreads];
  const unsigned t = threadIdx.x;
  part[t] = in[blockIdx.x * kThreads + t];
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    if (t % (2 * step) == 0) {
      part[t] += part[t + step];
    }
  }
  if (t == 0) out[blockIdx.x] = part[0];
}

__global__ void sumRegrouped(const int* in, int* out) {
  __shared__ int part[kThreads];
  const unsigned t = threadIdx.x;
  part[t] = in[blockIdx.x * kThreads + t];
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    const unsigned i = 2 * step * t;
    if (i < kThreads) {
      part[i] += part[i + step];
    }
  }
  if (t == 0) out[blockIdx.x] = part[0];
}

__global__ void sumByHalves(const int* in, int* out) {
  __shared__ int part[kThreads];
  const unsigned t = threadIdx.x;
  part[t] = in[blockIdx.x * kThreads + t];
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (t < half) {
      part[t] += part[t + half];
    }
  }
  if (t == 0) out[blockIdx.x] = part[0];
}

int main() {
  int* in = nullptr;
  int* out = nullptr;
  if (cudaMallocManaged(&in, kBlocks * kThreads * sizeof(int)) != cudaSuccess ||
      cudaMallocManaged(&out, kBlocks * sizeof(int)) != cudaSuccess) {
    return 1;
  }
  for (int i = 0; i < kBlocks * kThreads; ++i) in[i] = i % 1000;

  void (*const kernels[])(const int*, int*) = {sumByModulo, sumRegrouped, sumByHalves};
  for (const auto kernel : kernels) {
    cudaMemset(out, 0, kBlocks * sizeof(int));
    kernel<<<kBlocks, kThreads>>>(in, out);
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    long total = 0;
    for (int block = 0; block < kBlocks; ++block) total += out[block];
    std::printf("%ld\n", total);
  }
}
