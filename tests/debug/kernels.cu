// Kernels to stop in. The tests find lines by the names in their comments.
#include <cassert>
#include <cstdio>
#include <string>

namespace shapes {
enum class Side : char { Left, Right };
struct Base {
  int count;
};
struct Box : Base {
  float size[2];
  Side side;
  unsigned low : 3, high : 5;
  const Box* next;
};
__device__ int bias = 7;

template <class T>
__device__ __noinline__ T twice(T value) {
  T doubled = value + value;  // twice
  return doubled;
}
}  // namespace shapes

__constant__ float kWeights[2] = {0.5F, 1.5F};
extern __shared__ int extra[];

__device__ int addHundred(int small) { return small + 100; }

__device__ __forceinline__ int weigh(int item) {
  int tripled = item * 3;                        // weigh
  return shapes::twice(tripled) + shapes::bias;  // call
}

__global__ void reverse(int* data, int rounds, shapes::Box box) {
  __shared__ int tile[64];
  const int limit = 63;
  int own = threadIdx.y * blockDim.x + threadIdx.x;  // first
  int pair[2] = {own, box.count};
  int total = 0;
  extra[own] = addHundred(own);
  tile[own] = weigh(own);         // fill
  __syncthreads();                // barrier
  int other = tile[limit - own];  // after
  for (int i = 0; i < rounds; ++i) {
    total += other + pair[i] * kWeights[i];  // loop
  }
  data[blockIdx.x * 64 + own] = total;  // store
}

__global__ void fail(int* data, bool asserts) {
  if (asserts) {
    assert(threadIdx.x != 3);  // assertion
  } else if (threadIdx.x == 2) {
    data[1LL << 44] = 1;  // wild
  }
}

// Thread 0 of block 0 waits for a later thread, which waits for a later block.
__global__ void relay(int* flags) {
  if (blockIdx.x == 1) {
    atomicExch(&flags[1], 1);
    return;
  }
  while (atomicAdd(&flags[threadIdx.x], 0) == 0) {
  }
  flags[0] = 5;
}

int main(int argc, char** argv) {
  const std::string job = argc > 1 ? argv[1] : "";
  int* data = nullptr;
  cudaMallocManaged(&data, 128 * sizeof(int));
  cudaMemset(data, 0, 128 * sizeof(int));
  if (job == "assert" || job == "wild") {
    fail<<<1, 8>>>(data, job == "assert");
  } else if (job == "relay") {
    relay<<<2, 2>>>(data);
  } else {
    const shapes::Box box{{4}, {1.5F, 2.5F}, shapes::Side::Right, 5, 17, nullptr};
    reverse<<<2, dim3(16, 4), 64 * sizeof(int)>>>(data, 2, box);  // launch
  }
  const cudaError_t status = cudaDeviceSynchronize();
  std::printf("%s: %s %d\n", job.c_str(), cudaGetErrorName(status), data[0]);
}
