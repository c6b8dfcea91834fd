// Prints the CPU time of five kernels in ms, the best of three launches after a first.
#include <cstdio>
#include <ctime>

__global__ void saxpy(float* x, float* y, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) y[i] += 2 * x[i];
}

__global__ void stencil(float* x, float* y, int w) {
  int i = blockIdx.x * 16 + threadIdx.x, j = blockIdx.y * 16 + threadIdx.y;
  if (i > 0 && j > 0 && i < w - 1 && j < w - 1) {
    int k = j * w + i;
    y[k] = x[k] + x[k - 1] + x[k + 1] + x[k - w] + x[k + w];
  }
}

__global__ void gemm(float* a, float* b, float* c, int n) {
  __shared__ float A[16][16], B[16][16];
  int x = threadIdx.x, y = threadIdx.y, r = blockIdx.y * 16 + y, q = blockIdx.x * 16 + x;
  float s = 0;
  for (int t = 0; t < n; t += 16) {
    A[y][x] = a[r * n + t + x];
    B[y][x] = b[(t + y) * n + q];
    __syncthreads();
    for (int k = 0; k < 16; ++k) s += A[y][k] * B[k][x];
    __syncthreads();
  }
  c[r * n + q] = s;
}

__global__ void reduce(float* x, float* y) {
  __shared__ float s[256];
  int t = threadIdx.x;
  s[t] = x[blockIdx.x * 256 + t];
  __syncthreads();
  for (int h = 128; h; h /= 2) {
    if (t < h) s[t] += s[t + h];
    __syncthreads();
  }
  if (!t) y[blockIdx.x] = s[0];
}

__global__ void histogram(unsigned* x, int* y) {
  unsigned i = blockIdx.x * 256 + threadIdx.x;
  atomicAdd(&y[(x[i] + i) * 2654435761u >> 24], 1);
}

double now() {
  timespec t;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
  return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

template <class F>
void measure(const char* s, F f) {
  double best = 1e9;
  for (int i = 0; i < 4; ++i) {
    double a = now();
    f();
    cudaDeviceSynchronize();
    if (i && now() - a < best) best = now() - a;
  }
  printf("%s %.2f\n", s, best);
}

int main() {
  int n = 1 << 20;
  float *x, *y;
  cudaMalloc(&x, n * 4);
  cudaMalloc(&y, n * 4);
  cudaMemset(x, 0, n * 4);
  cudaMemset(y, 0, n * 4);
  measure("saxpy", [&] { saxpy<<<n / 256, 256>>>(x, y, n); });
  measure("stencil", [&] { stencil<<<dim3(64, 64), dim3(16, 16)>>>(x, y, 1024); });
  measure("gemm", [&] { gemm<<<dim3(8, 8), dim3(16, 16)>>>(x, x + 65536, y, 128); });
  measure("reduce", [&] { reduce<<<n / 1024, 256>>>(x, y); });
  measure("histogram", [&] { histogram<<<n / 256, 256>>>((unsigned*)x, (int*)y); });
  cudaFree(x);
  cudaFree(y);
}
