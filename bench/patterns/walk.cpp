// Loops over memory. The inputs are small integers, so every order of addition is exact.
#include "workload.h"

struct Dot : Workload {
  static constexpr int n = 16'000'003;
  Array<float>& a = input(random_integers<float>(1, n, -3, 3));
  Array<float>& b = input(random_integers<float>(2, n, -3, 3));
  Array<float>& sums = output<float>(grid_stride_blocks);

  void run(Device& device) override {
    launch(device, "walk_dot", {grid_stride_blocks}, {256}, n, a, b, sums);
  }
  void native() override {
#pragma omp parallel for
    for (int block = 0; block < grid_stride_blocks; block++) {
      float sum = 0;
      for (int base = block * 256; base < n; base += grid_stride_blocks * 256)
        for (int i = base; i < std::min(base + 256, n); i++) sum += a[i] * b[i];
      sums[block] = sum;
    }
  }
};
WORKLOAD(Dot, "walk.dot");

struct MatrixVector : Workload {
  static constexpr int n = 4096;
  Array<float>& matrix = input(random_integers<float>(1, n* n, -3, 3));
  Array<float>& x = input(random_integers<float>(2, n, -3, 3));
  Array<float>& y = output<float>(n);
};

struct Rows : MatrixVector {
  void run(Device& device) override {
    launch(device, "walk_rows", {blocks(n, 256)}, {256}, n, matrix, x, y);
  }
  void native() override {
#pragma omp parallel for
    for (int row = 0; row < n; row++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += matrix[row * n + k] * x[k];
      y[row] = sum;
    }
  }
};
WORKLOAD(Rows, "walk.rows");

struct Columns : MatrixVector {
  void run(Device& device) override {
    launch(device, "walk_columns", {blocks(n, 256)}, {256}, n, matrix, x, y);
  }
  void native() override {
#pragma omp parallel for
    for (int first = 0; first < n; first += 1024) {
      std::fill_n(&y[first], 1024, 0.0f);
      for (int k = 0; k < n; k++)
        for (int column = first; column < first + 1024; column++)
          y[column] += matrix[k * n + column] * x[k];
    }
  }
};
WORKLOAD(Columns, "walk.columns");

struct Stencil3d : Workload {
  static constexpr int n = 256;
  Array<float>& in = input(random_integers<float>(1, n * n * n, -9, 9));
  Array<float>& out = checked(input(std::vector<float>(n * n * n)));

  void run(Device& device) override {
    launch(device, "walk_stencil3d", {n / 32, n / 8}, {32, 8}, n, in, out);
  }
  void native() override {
#pragma omp parallel for
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int i = (z * n + y) * n + 1; i < (z * n + y + 1) * n - 1; i++)
          out[i] = in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n] -
                   6 * in[i];
  }
};
WORKLOAD(Stencil3d, "walk.stencil3d");

struct Kmeans : Workload {
  static constexpr int n = 200'003, features = 16, clusters = 16;
  Array<float>& points = input(random_integers<float>(1, n* features, 0, 99));
  Array<float>& centres = input(random_integers<float>(2, clusters* features, 0, 99));
  Array<int>& nearest = output<int>(n);

  void run(Device& device) override {
    launch(device, "walk_kmeans", {blocks(n, 256)}, {256}, n, features, clusters, points, centres,
           nearest);
  }
  void native() override {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
      float distances[clusters] = {};
      for (int c = 0; c < clusters; c++)
        for (int f = 0; f < features; f++) {
          const float d = points[i * features + f] - centres[c * features + f];
          distances[c] += d * d;
        }
      nearest[i] = std::min_element(distances, distances + clusters) - distances;
    }
  }
};
WORKLOAD(Kmeans, "walk.kmeans");

struct Search : Workload {
  static constexpr int n = 500'003, size = 100'000;
  Array<int>& sorted = input(random_integers<int>(1, size, 0, 1 << 30));
  Array<int>& keys = input(random_integers<int>(2, n, 0, 1 << 30));
  Array<int>& places = output<int>(n);

  Search() { std::sort(sorted.data(), sorted.data() + size); }
  void run(Device& device) override {
    launch(device, "walk_search", {blocks(n, 256)}, {256}, n, size, sorted, keys, places);
  }
  void native() override {
#pragma omp parallel for
    for (int i = 0; i < n; i++)
      places[i] = std::lower_bound(sorted.data(), sorted.data() + size, keys[i]) - sorted.data();
  }
};
WORKLOAD(Search, "walk.search");
