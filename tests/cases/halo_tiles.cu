// Tiles that a block fills through a flat index hold the right cells, in each form that nvcc gives the loop.
#include "check.h"
constexpr int W = 75, H = 41, PLANES = 3;

template <bool CLAMPS> __host__ __device__ int pixel(const short *image, int plane, int y, int x) {
  if (CLAMPS) y = y < 0 ? 0 : y >= H ? H - 1 : y, x = x < 0 ? 0 : x >= W ? W - 1 : x;
  return y >= 0 && y < H && x >= 0 && x < W ? image[(plane * H + y) * W + x] : -7;
}
__host__ __device__ int weight(int plane, int dy, int dx) { return 1 + plane + 3 * dy + 31 * dx; }

template <int BX, int BY, int R, bool CLAMPS, int UNROLL> __global__ void filter(const short *image, int *out, int planes) {
  constexpr int TW = BX + 2 * R, TH = BY + 2 * R;
  __shared__ int tile[TH][TW + 1];
  const int x = blockIdx.x * BX + threadIdx.x, y = blockIdx.y * BY + threadIdx.y;
  int sum = 0;
  for (int plane = 0; plane < planes; plane++) {
#pragma unroll UNROLL
    for (int i = threadIdx.y * BX + threadIdx.x; i < TW * TH; i += BX * BY)
      tile[i / TW][i % TW] = pixel<CLAMPS>(image, plane, blockIdx.y * BY + i / TW - R, blockIdx.x * BX + i % TW - R);
    __syncthreads();
    for (int dy = 0; dy <= 2 * R; dy += R)
      for (int dx = 0; dx <= 2 * R; dx += R) sum += weight(plane, dy, dx) * tile[threadIdx.y + dy][threadIdx.x + dx];
    __syncthreads();
  }
  if (x < W && y < H) out[y * W + x] = sum;
}

template <int BX, int BY, int R, bool CLAMPS, int UNROLL> void check(const vector<short> &image) {
  int *out = zeros<int>(W * H);
  filter<BX, BY, R, CLAMPS, UNROLL><<<dim3((W + BX - 1) / BX, (H + BY - 1) / BY), dim3(BX, BY)>>>(upload(image), out, PLANES);
  const auto got = download(out, W * H);
  for (int i = 0; i < W * H; i++) {
    int want = 0;
    for (int plane = 0; plane < PLANES; plane++)
      for (int dy = 0; dy <= 2 * R; dy += R)
        for (int dx = 0; dx <= 2 * R; dx += R) want += weight(plane, dy, dx) * pixel<CLAMPS>(image.data(), plane, i / W + dy - R, i % W + dx - R);
    EQ_AT(i, got[i], want);
  }
}

int main() {
  vector<short> image(PLANES * W * H);
  for (size_t i = 0; i < image.size(); i++) image[i] = mix(i);
  check<16, 16, 1, false, 4>(image);
  check<16, 16, 1, true, 1>(image);
  check<32, 4, 3, false, 2>(image);
  check<8, 8, 7, true, 4>(image);
  check<24, 2, 2, false, 1>(image);
  return ok();
}
