// An operation flushes subnormals also where a constant makes it seem needless.
#include "check.h"
constexpr int N = 64, FORMS = 17;

__device__ __noinline__ float scaled(float x, float by) {
  asm("mul.ftz.f32 %0, %0, %1;" : "+f"(x) : "f"(by));
  return x;
}

__device__ __noinline__ float less(float x, float by) {
  asm("sub.ftz.f32 %0, %0, %1;" : "+f"(x) : "f"(by));
  return x;
}

__global__ void forms(const float *in, float *out) {
  const float x = in[threadIdx.x], one = blockDim.x / N, own = __uint_as_float(threadIdx.x % 32 + 1);
  float r[FORMS];
  asm("mul.ftz.f32 %0, %1, 0f3F800000;" : "=f"(r[0]) : "f"(x));
  asm("add.ftz.f32 %0, %1, 0f80000000;" : "=f"(r[1]) : "f"(x));
  asm("sub.ftz.f32 %0, %1, 0f00000000;" : "=f"(r[2]) : "f"(x));
  asm("div.rn.ftz.f32 %0, %1, %2;" : "=f"(r[3]) : "f"(x), "f"(one));
  asm("fma.rn.ftz.f32 %0, %1, %2, 0f80000000;" : "=f"(r[4]) : "f"(x), "f"(one));
  asm("mul.ftz.f32 %0, %1, 0fBF800000;" : "=f"(r[5]) : "f"(in[N + threadIdx.x]));
  asm("fma.rn.ftz.f32 %0, 0f00000100, 0f70000000, 0f00000000;" : "=f"(r[6]));
  asm("mul.ftz.f32 %0, %1, 0f70000000;" : "=f"(r[7]) : "f"(own));
  r[8] = __uint_as_float(__float_as_uint(scaled(0, x)) | __float_as_uint(scaled(x, 1))), r[9] = 1;
  r[10] = __float_as_uint(less(x, 0)) != 0 || __float_as_uint(less(1, 1)) != 0;
  // Through memory, from a choice, and from other constants.
  __shared__ float cells[N];
  const auto stored = [&](float value) {
    const unsigned cell = __cvta_generic_to_shared(&cells[threadIdx.x]);
    asm volatile("st.shared.f32 [%1], %0; ld.shared.f32 %0, [%1];" : "+f"(value) : "r"(cell));
    return value;
  };
  asm("mul.ftz.f32 %0, %1, %2;" : "=f"(r[11]) : "f"(x), "f"(stored(1)));
  asm("sub.ftz.f32 %0, %1, %2;" : "=f"(r[12]) : "f"(x), "f"(stored(0)));
  asm("mul.ftz.f32 %0, %1, %2;" : "=f"(r[13]) : "f"(x), "f"(__float_as_uint(x) != threadIdx.x ? 1 : x));
  asm("{.reg .f32 p; mul.ftz.f32 p, %2, %3; mul.ftz.f32 %0, %1, p;}" : "=f"(r[14]) : "f"(x), "f"(stored(4)), "f"(stored(0.25f)));
  // Where the sum's sign is not read, and in a loop that the translator unrolls.
  asm("{.reg .f32 s; add.rn.ftz.f32 s, %1, 0f00000000; copysign.f32 %0, %1, s;}" : "=f"(r[15]) : "f"(x));
  float product = 1;
  unsigned seen = 0;
#pragma unroll 1
  for (int i = 0; i < 3; i++) {
    asm("mul.rn.ftz.f32 %0, %0, %1;" : "+f"(product) : "f"(in[threadIdx.x ^ i]));
    seen |= __float_as_uint(product);
  }
  r[16] = __uint_as_float(seen);
#pragma unroll 1
  for (int i = threadIdx.x; i < blockDim.x; i += blockDim.x) asm("mul.ftz.f32 %0, %0, %1;" : "+f"(r[9]) : "f"(x));
  for (int i = 0; i < FORMS; i++) out[i * N + threadIdx.x] = r[i];
}

int main() {
  vector<float> in(N, 1e-40f);
  in.resize(2 * N, -1e-40f);
  float *out = upload(vector<float>(FORMS * N, 1));
  forms<<<1, N>>>(upload(in), out);
  const auto got = download(out, FORMS * N);
  for (int i = 0; i < FORMS * N; i++) EQ_AT(i, bits(got[i]), 0u);
  return ok();
}
