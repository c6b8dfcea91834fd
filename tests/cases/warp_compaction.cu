// One lane claims its warp's places in a list. Many blocks keep nothing, and never touch the counter.
#include <algorithm>

#include "check.h"
constexpr int THREADS = 256, N = 300 * THREADS + 77;

__host__ __device__ bool keeps(int i) { return i / 1000 % 3 == 1 && mix(i) % 5 < 2; }

__global__ void byBallot(int *list, int *count, int n) {
  const int lane = threadIdx.x % 32;
  for (int first = blockIdx.x * THREADS; first < n; first += gridDim.x * THREADS) {
    const int i = first + threadIdx.x;
    const u32 kept = __ballot_sync(~0u, i < n && keeps(i));
    int start = 0;
    if (lane == 0 && kept != 0) start = atomicAdd(count, __popc(kept));
    start = __shfl_sync(~0u, start, 0);
    if (kept >> lane & 1) list[start + __popc(kept & ((1u << lane) - 1))] = i;
  }
}

__global__ void byActiveLanes(int *list, int *count, int n) {
  const int i = blockIdx.x * THREADS + threadIdx.x, lane = threadIdx.x % 32;
  if (i >= n || !keeps(i)) return;
  const u32 active = __activemask();
  const int leader = __ffs(active) - 1;
  int start = 0;
  if (lane == leader) start = atomicAdd(count, __popc(active));
  list[__shfl_sync(active, start, leader) + __popc(active & ((1u << lane) - 1))] = i;
}

// The others' value must come through as it is.
__global__ void orNone(int *list, int *count, int n) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  int place = -1;
  if (i < n && keeps(i)) place = atomicAdd(count, 1);
  if (__shfl_sync(~0u, place, threadIdx.x % 32) != -1) list[place] = i;
}

int main() {
  vector<int> expected;
  for (int i = 0; i < N; i++) {
    if (keeps(i)) expected.push_back(i);
  }
  for (const auto kernel : {byBallot, byActiveLanes, orNone}) {
    int *list = zeros<int>(N), *count = zeros<int>(1);
    kernel<<<kernel == byBallot ? 7 : N / THREADS + 1, THREADS>>>(list, count, N);
    EQ(download(count, 1)[0], int(expected.size()));
    vector<int> found = download(list, expected.size());
    std::sort(found.begin(), found.end());
    for (size_t i = 0; i < found.size(); i++) EQ_AT(i, found[i], expected[i]);
    kernel<<<3, THREADS>>>(list, nullptr, 3 * THREADS);
    SYNC();
  }
  return ok();
}
