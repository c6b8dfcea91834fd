// Strided and computed addresses. The inputs are small integers, so the arithmetic is exact.
#include "workload.h"

struct Particles : Workload {
  static constexpr int n = 200'003, passes = 32;
  Array<float>& velocities = input(random_integers<float>(1, 4 * n, -9, 9));
  Array<float>& positions = checked(input(random_integers<float>(2, 4 * n, -9, 9)));

  void run(Device& device) override {
    for (int pass = 0; pass < passes; pass++)
      launch(device, "strided_particles", {blocks(n, 256)}, {256}, n, 0.5f, velocities, positions);
  }
  void native() override {
    for (int pass = 0; pass < passes; pass++) {
#pragma omp parallel for
      for (int i = 0; i < n; i++)
        for (int k = 0; k < 4; k++)
          positions[4 * i + k] += (k < 3 ? 0.5f : 1) * velocities[4 * i + k];
    }
  }
};
WORKLOAD(Particles, "strided.particles");

struct Grey : Workload {
  static constexpr int n = 8'000'003;
  Array<uint8_t>& rgb = input(random_integers<uint8_t>(1, 3 * n, 0, 255));
  Array<int>& grey = output<int>(n);

  void run(Device& device) override {
    launch(device, "strided_grey", {blocks(n, 256)}, {256}, n, rgb, grey);
  }
  void native() override {
    const uint8_t* from = rgb.data();
    int* to = grey.data();
#pragma omp parallel for simd
    for (long i = 0; i < n; i++)
      to[i] = (77 * from[3 * i] + 150 * from[3 * i + 1] + 29 * from[3 * i + 2]) >> 8;
  }
};
WORKLOAD(Grey, "strided.grey");

struct Butterfly : Workload {
  static constexpr int n = 1 << 20;
  Array<float>& data = checked(input(random_integers<float>(1, n, -3, 3)));

  void run(Device& device) override {
    for (int span = 1; span < n; span *= 2)
      launch(device, "strided_butterfly", {n / 512}, {256}, span, data);
  }
  void native() override {
    for (int span = 1; span < n; span *= 2) {
#pragma omp parallel for
      for (int base = 0; base < n; base += 2 * span)
        for (int i = base; i < base + span; i++) {
          const float a = data[i], b = data[i + span];
          data[i] = a + b;
          data[i + span] = a - b;
        }
    }
  }
};
WORKLOAD(Butterfly, "strided.butterfly");

struct Image : Workload {
  static constexpr int n = 2000;
  Array<float>& in = input(random_integers<float>(1, n* n, 0, 255));
  Array<float>& out = output<float>(n * n);
};

struct NaiveTranspose : Image {
  void run(Device& device) override {
    launch(device, "strided_transpose", {n / 16, n / 16}, {16, 16}, n, in, out);
  }
  void native() override {
#pragma omp parallel for
    for (int x = 0; x < n; x++)
      for (int y = 0; y < n; y++) out[x * n + y] = in[y * n + x];
  }
};
WORKLOAD(NaiveTranspose, "strided.transpose");

struct Blur : Image {
  void run(Device& device) override {
    launch(device, "strided_blur", {blocks(n * n, 256)}, {256}, n, n, in, out);
  }
  void native() override {
#pragma omp parallel for
    for (int y = 0; y < n; y++)
      for (int x = 0; x < n; x++) {
        float sum = 0;
        for (int dy = -1; dy <= 1; dy++)
          for (int dx = -1; dx <= 1; dx++)
            sum += in[std::clamp(y + dy, 0, n - 1) * n + std::clamp(x + dx, 0, n - 1)];
        out[y * n + x] = sum;
      }
  }
};
WORKLOAD(Blur, "strided.blur");
