// Kernels whose counts profile_test.py works out on paper. It finds lines by their comments.
// nvcc: -lineinfo -lcuda
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

__global__ void parity(int* out) {
  if (threadIdx.x % 2 == 0) {  // parity
    out[threadIdx.x] = 1;
  }
}

__global__ void bound(int* out, unsigned count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {  // bound
    out[i] = 1;
  }
}

__global__ void ragged(int* out) {
#pragma unroll 1
  for (unsigned i = 0; i < threadIdx.x % 4; ++i) {  // ragged
    atomicAdd(out + threadIdx.x, 1);                // inlined
  }
}

__global__ void tree(int* out) {
  __shared__ int part[256];
  part[threadIdx.x] = 1;
#pragma unroll 1
  for (unsigned step = 1; step < 256; step *= 2) {
    __syncthreads();
    if (threadIdx.x % (2 * step) == 0) {  // tree
      part[threadIdx.x] += part[threadIdx.x + step];
    }
  }
  if (threadIdx.x == 0) out[0] = part[0];
}

__global__ void nested(int* out) {
  if (threadIdx.y == 2) {  // outer
    out[threadIdx.x] = 1;
    if (threadIdx.x < 6) {  // inner
      out[32 + threadIdx.x] = 1;
    }
  }
}

__global__ void drifting(int* out) {
  if (threadIdx.x == blockIdx.x) {  // drifting
    out[512] = 1;
  }
}

__device__ __noinline__ void descend(int* out, unsigned depth) {
  if (depth == 0) return;  // descend
  descend(out, depth - 1);
  out[threadIdx.x] += 1;
}

__global__ void recursive(int* out) { descend(out, threadIdx.x % 2); }

__global__ void strides(int* out) {
  __shared__ int words[33 * 32];
  __shared__ int4 wide[64];
  const unsigned t = threadIdx.x;
  words[t] = out[1 + t];            // shifted
  words[32 * t] = out[8 * t];       // strided
  words[33 * t] = out[t * 7 % 32];  // permuted
  wide[t] = make_int4(t, t, t, t);  // wide
  __syncthreads();
  const int4 pair = wide[2 * t];                                     // wide and strided
  out[512 + t] = words[t / 16] + pair.x + pair.y * pair.z + pair.w;  // broadcast
}

struct img;

template <class Tag>
__global__ void tagged(int* out) {
  if (threadIdx.x % 2 == 0) {  // </td><script>document.title = "&amp;"</script>
    out[threadIdx.x] = 1;
  }
}

// With `ptx FILE` it runs that file's kernel on one warp. Otherwise it launches `parity` as often
// as its input says, and with `abort` it ends without running its exit handlers.
int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  int* out = nullptr;
  cudaMalloc(&out, 4096);
  cudaMemset(out, 0, 4096);
  if (mode == "ptx") {
    std::ifstream file(argv[2]);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    void* arguments[] = {&out};
    return cuModuleLoadData(&module, text.c_str()) || cuModuleGetFunction(&kernel, module, "k") ||
           cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr) ||
           cuCtxSynchronize();
  }
  int launches = 1;
  if (std::scanf("%d", &launches) != 1) launches = 1;
  for (int i = 0; i < launches; ++i) parity<<<2, 64>>>(out);
  if (mode == "all") {
    bound<<<4, 64>>>(out, 100);
    ragged<<<1, 64>>>(out);
    nested<<<1, dim3(12, 5)>>>(out);
    drifting<<<4, 32>>>(out);
    recursive<<<1, 32>>>(out);
    strides<<<1, 32>>>(out);
    tree<<<3, 256>>>(out);
  } else if (mode == "tagged") {
    tagged<img><<<1, 64>>>(out);
  }
  int first = 0;
  cudaMemcpy(&first, out, sizeof first, cudaMemcpyDeviceToHost);
  std::printf("%d\n", first);
  std::fflush(stdout);
  if (mode == "abort") std::abort();
  return cudaGetLastError();
}
