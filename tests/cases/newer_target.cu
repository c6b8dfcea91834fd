// A program built only for sm_120 runs: 8-bit floats, pairs of floats, and its local addresses.
// nvcc: -arch=compute_120
#include "check.h"
#include <cuda_fp8.h>

// Every way to convert the half whose bits are i. On the host, the header does it in software.
__host__ __device__ u64 convert(u32 i, __nv_fp8_interpretation_t format) {
  const __half2_raw halves{(unsigned short)i, (unsigned short)mix(i)};
  const float2 floats = __half22float2(halves);
  const float2 nudged = {floats.x, floats.y * 1.0001f};
  const __half2_raw back = __nv_cvt_fp8x2_to_halfraw2(i, format);
  const auto any_nan = [](u64 half) { return (half & 0x7fff) > 0x7c00 ? 0x7fff : half; };
  return any_nan(back.x) << 48 | any_nan(back.y) << 32 |
         u64(__nv_cvt_halfraw2_to_fp8x2(halves, __NV_SATFINITE, format)) << 16 |
         __nv_cvt_float2_to_fp8x2(nudged, __NV_SATFINITE, format);
}
__global__ void narrow(u64 *out) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  out[2 * i] = convert(i, __NV_E4M3), out[2 * i + 1] = convert(i, __NV_E5M2);
}

__global__ void pairs(float2 *out, int n) {
  float2 own[50];
  for (int i = 0; i < n; i++) own[i] = __ffma2_rn({float(i), float(threadIdx.x)}, {2, 3}, {1, float(i)});
  out[threadIdx.x] = own[mix(threadIdx.x) % n];
}

int main() {
  const int n = 1 << 16;
  u64 *d_narrow = zeros<u64>(2 * n);
  narrow<<<n / 128, 128>>>(d_narrow);
  const auto h = download(d_narrow, 2 * n);
  for (int i = 0; i < 2 * n; i++) EQ_AT(i, h[i], convert(i / 2, i % 2 ? __NV_E5M2 : __NV_E4M3));

  float2 *d_pairs = zeros<float2>(70);
  pairs<<<1, 70>>>(d_pairs, 50);
  const auto p = download(d_pairs, 70);
  for (u32 t = 0; t < 70; t++) EQ_AT(t, p[t].x, mix(t) % 50 * 2 + 1), EQ_AT(t, p[t].y, 3 * t + mix(t) % 50);
  return ok();
}
