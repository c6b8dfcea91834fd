// nvcc: -std=c++20 -O3 -Xcompiler -fopenmp,-march=native -lgomp
// What the yardstick's dialect cannot say: warp shuffles, CUB and tensor cores. Each row is
// checked, and timed beside what the host does with as many threads.
#include <mma.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <functional>
#include <parallel/algorithm>
#include <parallel/numeric>
#include <random>
#include <span>
#include <string_view>

namespace {

constexpr int kOrder = 1024;  // of the matrices

__device__ int warpSum(int value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(~0U, value, offset);
  return value;
}

__global__ void shuffleSum(const int* in, int n, int* total) {
  __shared__ int sums[32];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = warpSum(i < n ? in[i] : 0);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = warpSum(threadIdx.x < blockDim.x / 32 ? sums[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

// Each of a block's 16x16 threads holds 4x4 elements of the product, 16 apart.
__global__ void tiledProduct(const float* a, const float* b, float* c) {
  __shared__ float a_tile[64][32];
  __shared__ float b_tile[32][64];
  const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 64, left = blockIdx.x * 64;
  float sums[4][4] = {};
  for (int base = 0; base < kOrder; base += 32) {
    for (int i = 0; i < 8; ++i) {
      const int row = y + i / 2 * 16, k = x + i % 2 * 16;
      a_tile[row][k] = a[(top + row) * kOrder + base + k];
      const int column = x + i / 2 * 16, l = y + i % 2 * 16;
      b_tile[l][column] = b[(base + l) * kOrder + left + column];
    }
    __syncthreads();
    for (int k = 0; k < 32; ++k) {
      for (int i = 0; i < 16; ++i)
        sums[i / 4][i % 4] += a_tile[y + i / 4 * 16][k] * b_tile[k][x + i % 4 * 16];
    }
    __syncthreads();
  }
  for (int i = 0; i < 16; ++i)
    c[(top + y + i / 4 * 16) * kOrder + left + x + i % 4 * 16] = sums[i / 4][i % 4];
}

// One 16x16 tile for each warp.
__global__ void tensorProduct(const half* a, const half* b, float* c) {
  using namespace nvcuda::wmma;
  const int top = (blockIdx.y * blockDim.y + threadIdx.y) * 16;
  const int left = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 16;
  fragment<matrix_a, 16, 16, 16, half, row_major> a_part;
  fragment<matrix_b, 16, 16, 16, half, row_major> b_part;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0.0F);
  for (int k = 0; k < kOrder; k += 16) {
    load_matrix_sync(a_part, a + top * kOrder + k, kOrder);
    load_matrix_sync(b_part, b + k * kOrder + left, kOrder);
    mma_sync(sums, a_part, b_part, sums);
  }
  store_matrix_sync(c + top * kOrder + left, sums, kOrder, mem_row_major);
}

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s failed\n", what);
  std::exit(1);
}

template <class T>
std::span<T> allocate(size_t count, unsigned below = 1) {
  T* data = nullptr;
  require(cudaMallocManaged(&data, count * sizeof(T)) == cudaSuccess, "allocation");
  static std::mt19937 random;
  std::generate_n(data, count,
                  [&] { return static_cast<T>(static_cast<unsigned>(random() % below)); });
  return {data, count};
}

// The best of as many runs as fit in a second, and at least three.
double bestMs(const std::function<void()>& run) {
  double best = 1e9;
  for (double runs = 0, spent = 0; runs < 3 || spent < 1000; ++runs) {
    const auto start = std::chrono::steady_clock::now();
    run();
    require(cudaDeviceSynchronize() == cudaSuccess, "a kernel");
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    best = std::min(best, took.count());
    spent += took.count();
  }
  return best;
}

void report(const char* name, double heddle_ms, const char* baseline, double baseline_ms) {
  std::printf("%-16s %8.2f ms   %-22s %8.2f ms   ratio %.2f\n", name, heddle_ms, baseline,
              baseline_ms, baseline_ms / heddle_ms);
}

void sum() {
  constexpr int kCount = 1 << 24;
  const auto in = allocate<int>(kCount, 100), total = allocate<int>(1);
  const double device = bestMs([&] {
    total[0] = 0;
    shuffleSum<<<kCount / 256, 256>>>(in.data(), kCount, total.data());
  });
  int expected = 0;
  const double host = bestMs([&] {
    int sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
    for (int i = 0; i < kCount; ++i) sum += in[i];
    expected = sum;
  });
  require(total[0] == expected, "the sum");
  report("shuffle sum", device, "OpenMP", host);
}

// `call` takes CUB's temporary storage and its size.
template <class Call>
double bestCubMs(const Call& call) {
  size_t bytes = 0;
  call(nullptr, bytes);
  const auto storage = allocate<char>(bytes);
  return bestMs([&] { call(storage.data(), bytes); });
}

void scan() {
  constexpr int kCount = 1 << 24;
  const auto in = allocate<int>(kCount, 100), out = allocate<int>(kCount);
  const double device = bestCubMs([&](void* storage, size_t& bytes) {
    cub::DeviceScan::InclusiveSum(storage, bytes, in.data(), out.data(), kCount);
  });
  std::vector<int> expected(kCount);
  const double host =
      bestMs([&] { __gnu_parallel::partial_sum(in.data(), in.data() + kCount, expected.data()); });
  require(std::ranges::equal(out, expected), "the scan");
  report("CUB scan", device, "parallel partial_sum", host);
}

void sort() {
  constexpr int kCount = 1 << 22;
  const auto in = allocate<unsigned>(kCount, ~0U), out = allocate<unsigned>(kCount);
  const double device = bestCubMs([&](void* storage, size_t& bytes) {
    cub::DeviceRadixSort::SortKeys(storage, bytes, in.data(), out.data(), kCount);
  });
  std::vector<unsigned> expected;
  const double host = bestMs([&] {
    expected.assign(in.begin(), in.end());
    __gnu_parallel::sort(expected.begin(), expected.end());
  });
  require(std::ranges::equal(out, expected), "the sort");
  report("CUB radix sort", device, "parallel sort", host);
}

// The time that the product's multiply-adds take with nothing else to do.
double peakMs() {
  constexpr int kLanes = 192;
  return bestMs([] {
#pragma omp parallel for
    for (int row = 0; row < kOrder; ++row) {
      float sums[kLanes];
      std::iota(sums, sums + kLanes, static_cast<float>(row));
      for (int step = 0; step < kOrder * kOrder / kLanes; ++step) {
#pragma omp simd simdlen(16)
        for (int i = 0; i < kLanes; ++i) sums[i] = std::fma(sums[i], 0.5F, 1.0F);
      }
      require(std::accumulate(sums, sums + kLanes, 0.0F) == 2 * kLanes, "the peak");
    }
  });
}

template <class T, class Launch>
void product(const char* name, const Launch& launch) {
  const auto a = allocate<T>(kOrder * kOrder, 4), b = allocate<T>(kOrder * kOrder, 4);
  const auto c = allocate<float>(kOrder * kOrder);
  const double device = bestMs([&] { launch(a.data(), b.data(), c.data()); });
  for (int at = 0; at < kOrder * kOrder; at += 997) {
    float expected = 0;
    for (int k = 0; k < kOrder; ++k) {
      expected += static_cast<float>(a[at / kOrder * kOrder + k]) *
                  static_cast<float>(b[k * kOrder + at % kOrder]);
    }
    require(c[at] == expected, name);
  }
  report(name, device, "peak FMA rate", peakMs());
}

}  // namespace

int main(int argc, char** argv) {
  const auto wanted = [&](std::string_view name) { return argc < 2 || name == argv[1]; };
  if (wanted("sum")) sum();
  if (wanted("scan")) scan();
  if (wanted("sort")) sort();
  if (wanted("tiled")) {
    product<float>("tiled product", [](auto... matrices) {
      tiledProduct<<<dim3(kOrder / 64, kOrder / 64), dim3(16, 16)>>>(matrices...);
    });
  }
  if (wanted("wmma")) {
    product<half>("wmma product", [](auto... matrices) {
      tensorProduct<<<dim3(kOrder / 64, kOrder / 64), dim3(128, 4)>>>(matrices...);
    });
  }
}
