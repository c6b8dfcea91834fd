// Wide integers, doubles, ragged loops, local arrays and global atomics.
#include "workload.h"

struct MonteCarlo : Workload {
  static constexpr int n = 1 << 16, samples = 500;
  Array<int>& hits = output<int>(n);

  void run(Device& device) override {
    launch(device, "compute_monte_carlo", {n / 256}, {256}, samples, hits);
  }
  void native() override {
#pragma omp parallel for
    for (int thread = 0; thread < n; thread++) {
      uint64_t state = thread + 1;
      int inside = 0;
      for (int i = 0; i < samples; i++) {
        state = state * 6364136223846793005UL + 1442695040888963407UL;
        const double x = (state >> 44) * 0x1p-20, y = (state >> 24 & 0xfffff) * 0x1p-20;
        inside += x * x + y * y < 1;
      }
      hits[thread] = inside;
    }
  }
};
WORKLOAD(MonteCarlo, "compute.monte_carlo");

struct Collatz : Workload {
  static constexpr int n = 300'007;
  Array<int>& steps = output<int>(n);

  void run(Device& device) override {
    launch(device, "compute_collatz", {blocks(n, 256)}, {256}, n, steps);
  }
  void native() override {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
      int count = 0;
      for (uint64_t value = i + 1; value != 1; count++)
        value = value % 2 == 0 ? value / 2 : 3 * value + 1;
      steps[i] = count;
    }
  }
};
WORKLOAD(Collatz, "compute.collatz");

struct Median : Workload {
  static constexpr int n = 500'009;
  Array<int>& in = input(random_integers<int>(1, n + 8, 0, 1 << 20));
  Array<int>& out = output<int>(n);

  void run(Device& device) override {
    launch(device, "compute_median", {blocks(n, 256)}, {256}, n, in, out);
  }
  void native() override {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
      int window[9];
      std::copy_n(&in[i], 9, window);
      std::sort(window, window + 9);
      out[i] = window[4];
    }
  }
};
WORKLOAD(Median, "compute.median");

struct Counts : Workload {
  static constexpr int n = 1'000'003, bins = 1 << 16;
  Array<int>& keys = input(random_integers<int>(1, n, 0, bins - 1));
  Array<int>& counts = checked(input(std::vector<int>(bins)));

  void run(Device& device) override {
    launch(device, "compute_counts", {blocks(n, 256)}, {256}, n, keys, counts);
  }
  void native() override {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
#pragma omp atomic
      counts[keys[i]]++;
    }
  }
};
WORKLOAD(Counts, "compute.counts");
