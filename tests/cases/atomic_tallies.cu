// Sums that workers gather on their own, and atomics that skip their lock, lose no update.
#include "check.h"
constexpr int BINS = 300, BLOCKS = 96, THREADS = 256, N = BLOCKS * THREADS;

// Some bins lie before the pointer.
__global__ void count(u32 *middle, u64 *wide) {
  const int i = blockIdx.x * THREADS + threadIdx.x, bin = mix(i) % BINS;
  atomicAdd(middle + bin - BINS / 2, 1);
  if (i % 3) atomicAdd(wide + bin, u64(i) << 20);
}

// Each thread reads its own sum back, through an argument that may be the same array.
__global__ void addThenRead(u32 *sums, const u32 *same, u32 *out) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  atomicAdd(sums + i, i);
  out[i] = same[i];
}

// The same through a pointer that has come from another lane.
__global__ void addThenFetch(u32 *sums, size_t offset, u32 *out) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  atomicAdd(sums + i, i);
  out[i] = *(u32 *)(__shfl_sync(~0u, (u64)sums, 0) + offset + 4 * i);
}

// And through one with a tag in its top byte.
__global__ void addThenUntag(u32 *sums, u64 tagged, size_t offset, u32 *out) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  atomicAdd(sums + i, i);
  out[i] = *(u32 *)((tagged & 0xffffffffffffull) + offset + 4 * i);
  out[i] += *(u32 *)(((long long)(tagged << 16) >> 16) + offset + 4 * i);
}

__global__ void settle(int *least, u32 *bits, u32 *slots, u32 *claims) {
  const int i = blockIdx.x * THREADS + threadIdx.x, bin = mix(i) % BINS;
  atomicMin(least + bin, -i);
  atomicOr(bits + bin, 1u << i % 29);
  if (atomicCAS(slots + bin, 0, bin + 1) == 0) atomicAdd(claims + bin, 1);
}

__global__ void swapEither(u32 *odd, u32 *even, u32 *out) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  u32 old;
  if (i % 2) out[N + i] = i, old = atomicCAS(odd + i, 0, i);
  else old = atomicCAS(even + i, 0, 7), out[2 * N + i] = 3;
  out[i] = old;
}

int main() {
  vector<u32> counts(BINS), masks(BINS);
  vector<u64> totals(BINS);
  vector<int> minima(BINS);
  for (int i = 0; i < N; i++) {
    const int bin = mix(i) % BINS;
    counts[bin]++, masks[bin] |= 1u << i % 29, minima[bin] = -i;
    if (i % 3) totals[bin] += u64(i) << 20;
  }

  // Two streams add to the same arrays, and the words wrap.
  u32 *words = upload(vector<u32>(BINS, ~0u));
  u64 *wide = zeros<u64>(BINS);
  cudaStream_t streams[2];
  for (cudaStream_t &stream : streams) CU(cudaStreamCreate(&stream));
  for (int launch = 0; launch < 6; launch++) count<<<BLOCKS, THREADS, 0, streams[launch % 2]>>>(words + BINS / 2, wide);
  const auto got = download(words, BINS);
  const auto got_wide = download(wide, BINS);
  for (int bin = 0; bin < BINS; bin++) EQ_AT(bin, got[bin], 6 * counts[bin] - 1), EQ_AT(bin, got_wide[bin], 6 * totals[bin]);

  u32 *sums = zeros<u32>(N), *out = zeros<u32>(N);
  addThenRead<<<BLOCKS, THREADS>>>(sums, zeros<u32>(N), out);
  addThenRead<<<BLOCKS, THREADS>>>(sums, sums, out);
  const auto seen = download(out, N);
  for (u32 i = 0; i < N; i++) EQ_AT(i, seen[i], 2 * i);
  addThenFetch<<<BLOCKS, THREADS>>>(sums, 0, out);
  const auto fetched = download(out, N);
  for (u32 i = 0; i < N; i++) EQ_AT(i, fetched[i], 3 * i);
  addThenUntag<<<BLOCKS, THREADS>>>(sums, (u64)sums | 0x5aull << 56, 0, out);
  const auto untagged = download(out, N);
  for (u32 i = 0; i < N; i++) EQ_AT(i, untagged[i], 8 * i);

  int *least = zeros<int>(BINS);
  u32 *set = zeros<u32>(BINS), *slots = zeros<u32>(BINS), *claims = zeros<u32>(BINS);
  for (int launch = 0; launch < 2; launch++) settle<<<BLOCKS, THREADS>>>(least, set, slots, claims);
  EQ(download(least, BINS) == minima, true);
  EQ(download(set, BINS) == masks, true);
  for (u32 claimed : download(claims, BINS)) EQ(claimed, 1u);

  u32 *odd = zeros<u32>(N), *even = zeros<u32>(N), *olds = zeros<u32>(3 * N);
  for (int launch = 0; launch < 2; launch++) swapEither<<<BLOCKS, THREADS>>>(odd, even, olds);
  const auto swapped = download(olds, N);
  for (u32 i = 0; i < N; i++) EQ_AT(i, swapped[i], i % 2 ? i : 7);
  return ok();
}
