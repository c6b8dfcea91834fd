// Algorithms of whole blocks.
#include <numeric>

#include "workload.h"

struct RegisterTiles : Workload {
  static constexpr int n = 768;
  Array<float>& a = input(random_integers<float>(1, n* n, -3, 3));
  Array<float>& b = input(random_integers<float>(2, n* n, -3, 3));
  Array<float>& c = output<float>(n * n);

  void run(Device& device) override {
    launch(device, "block_sgemm", {n / 64, n / 64}, {16, 16}, n, a, b, c);
  }
  void native() override {
#pragma omp parallel for
    for (int row = 0; row < n; row++) {
      std::fill_n(&c[row * n], n, 0.0f);
      for (int k = 0; k < n; k++)
        for (int column = 0; column < n; column++)
          c[row * n + column] += a[row * n + k] * b[k * n + column];
    }
  }
};
WORKLOAD(RegisterTiles, "block.sgemm");

struct Keys : Workload {
  static constexpr int n = 1 << 20;
  Array<int>& in = input(random_integers<int>(1, n, 0, 1 << 20));
  Array<int>& out = output<int>(n);
};

struct Bitonic : Keys {
  void run(Device& device) override { launch(device, "block_bitonic", {n / 256}, {256}, in, out); }
  void native() override {
#pragma omp parallel for
    for (int base = 0; base < n; base += 256) {
      std::copy_n(&in[base], 256, &out[base]);
      std::sort(&out[base], &out[base] + 256);
    }
  }
};
WORKLOAD(Bitonic, "block.bitonic");

struct TreeScan : Keys {
  void run(Device& device) override {
    launch(device, "block_tree_scan", {n / 512}, {256}, in, out);
  }
  void native() override {
#pragma omp parallel for
    for (int base = 0; base < n; base += 512)
      std::exclusive_scan(&in[base], &in[base] + 512, &out[base], 0);
  }
};
WORKLOAD(TreeScan, "block.tree_scan");

struct Softmax : Workload {
  static constexpr int rows = 4000, width = 1000;
  Array<float>& in = input(random_reals<float>(1, rows* width, -2, 2));
  Array<float>& out = output<float>(rows * width, {1e-7});

  void run(Device& device) override {
    launch(device, "block_softmax", {rows}, {256}, width, 256, in, out);
  }
  void native() override {
#pragma omp parallel for
    for (int row = 0; row < rows * width; row += width) {
      const float most = *std::max_element(&in[row], &in[row] + width);
      float sum = 0;
      for (int i = row; i < row + width; i++) sum += out[i] = std::exp(in[i] - most);
      for (int i = row; i < row + width; i++) out[i] /= sum;
    }
  }
};
WORKLOAD(Softmax, "block.softmax");
