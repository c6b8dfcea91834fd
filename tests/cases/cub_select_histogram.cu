// CUB's histogram and Thrust's copy_if, which is CUB's select, agree with the host.
#include "check.h"
#include <algorithm>
#include <cub/device/device_histogram.cuh>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>

struct MultipleOfThree {
  __host__ __device__ bool operator()(u32 x) const { return x % 3 == 0; }
};

int main() {
  const int n = 100003, bins = 100;
  const u32 low = 50, high = 950;
  vector<u32> in(n), kept, counts(bins);
  for (int i = 0; i < n; i++) in[i] = mix(i) % 1000;
  u32 *d_in = upload(in), *d_kept = zeros<u32>(n), *d_counts = upload(vector<u32>(bins, 7));

  std::copy_if(in.begin(), in.end(), std::back_inserter(kept), MultipleOfThree());
  const size_t found = thrust::copy_if(thrust::device, d_in, d_in + n, d_kept, MultipleOfThree()) - d_kept;
  EQ(found, kept.size());
  kept.resize(n);
  auto h = download(d_kept, n);
  for (int i = 0; i < n; i++) EQ_AT(i, h[i], kept[i]);

  size_t bytes = 0;
  CU(cub::DeviceHistogram::HistogramEven(nullptr, bytes, d_in, d_counts, bins + 1, low, high, n));
  char *scratch = upload(vector<char>(bytes, 0x55));
  CU(cub::DeviceHistogram::HistogramEven(scratch, bytes, d_in, d_counts, bins + 1, low, high, n));
  for (u32 x : in)
    if (x >= low && x < high) counts[(x - low) * bins / (high - low)]++;
  h = download(d_counts, bins);
  for (int i = 0; i < bins; i++) EQ_AT(i, h[i], counts[i]);
  return ok();
}
