// Bulk and tensor copies: swizzles, edges, steps, im2col, reductions, and maps that a kernel builds.
// nvcc: -gencode arch=compute_100a,code=compute_100a -lcuda
#include "check.h"
#include <array>
#include <cmath>
#include <cuda.h>
#include <cuda/ptx>
#include <cuda_fp16.h>
namespace ptx = cuda::ptx;
using u16 = uint16_t;
constexpr int kWords = 1024;  // of a kernel's shared memory

__device__ u32 addressOf(const void *shared) { return __cvta_generic_to_shared(shared); }
#define LOAD(form, operands, ...) \
  asm volatile("cp.async.bulk.tensor." form ".shared::cluster.global.mbarrier::complete_tx::bytes " operands ::"r"(addressOf(tile)), "l"(map), "r"(addressOf(&barrier)), __VA_ARGS__ : "memory")

enum Mode { Tile, Rows, Pixels, Built };
__global__ void load(const __grid_constant__ CUtensorMap given, CUtensorMap *built, Mode mode, int4 at, u32 bytes, u32 *out) {
  __shared__ alignas(1024) u32 tile[kWords];
  __shared__ alignas(128) u32 draft[32];
  __shared__ uint64_t barrier;
  const CUtensorMap *map = mode == Built ? built : &given;
  const u32 t = threadIdx.x;
  if (t == 0) ptx::mbarrier_init(&barrier, 1), ptx::st_bulk(tile, sizeof tile, ptx::n32_t<0>());
  draft[t] = 0;
  __syncwarp();
  if (mode == Built && t == 0) {  // the first 40 by 8 words of `out`, in boxes of 8 by 2
    const auto shared = ptx::space_shared;
    const ptx::n32_t<0> zero;
    const ptx::n32_t<1> one;
    const ptx::n32_t<2> two;
    ptx::tensormap_replace_global_address(shared, draft, (u64)out), ptx::tensormap_replace_rank(shared, draft, 2u);
    ptx::tensormap_replace_elemtype(shared, draft, two), ptx::tensormap_replace_global_stride(shared, draft, zero, u64(160));
    ptx::tensormap_replace_global_dim(shared, draft, zero, 40u), ptx::tensormap_replace_global_dim(shared, draft, one, 8u);
    ptx::tensormap_replace_box_dim(shared, draft, zero, 8u), ptx::tensormap_replace_box_dim(shared, draft, one, 2u);
    ptx::tensormap_replace_global_dim(shared, draft, two, 1u), ptx::tensormap_replace_box_dim(shared, draft, two, 1u);
    ptx::tensormap_replace_element_stride(shared, draft, one, 1u), ptx::tensormap_replace_element_stride(shared, draft, two, 1u);
  }
  ptx::tensormap_cp_fenceproxy(ptx::sem_release, ptx::scope_gpu, built, draft, ptx::n32_t<128>());
  ptx::fence_proxy_tensormap_generic(ptx::sem_acquire, ptx::scope_gpu, built, ptx::n32_t<128>());
  unsigned elected;
  asm volatile("{.reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
  if (elected) {
    if (mode == Rows) LOAD("2d.tile::gather4", "[%0], [%1, {%3, %4, 0, %5, %6}], [%2];", "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w));
    else if (mode == Pixels) LOAD("4d.im2col", "[%0], [%1, {%3, %4, %5, %6}], [%2], {1, 2};", "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w));
    else LOAD("3d", "[%0], [%1, {%3, %4, %5}], [%2];", "r"(at.x), "r"(at.y), "r"(at.z));
    ptx::mbarrier_expect_tx(ptx::sem_relaxed, ptx::scope_cta, ptx::space_shared, &barrier, bytes);
    ptx::mbarrier_arrive(&barrier);
  }
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {}
  for (int i = t; i < kWords; i += 32) out[i] = tile[i];
}

// Each block has a tile of 1, 2, 3 and so on, and stores or adds it.
__global__ void store(const __grid_constant__ CUtensorMap map, int x, int y, bool adds) {
  __shared__ alignas(1024) __half tile[8 * 32];
  tile[threadIdx.x] = threadIdx.x % 16 + 1;
  ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (adds) ptx::cp_reduce_async_bulk_tensor(ptx::space_global, ptx::space_shared, ptx::op_add, &map, {x, y}, tile);
  else ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, {x, y}, tile);
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
}

// Each block combines four words with each row of `totals`. No other is ever cancelled, so all do.
__global__ void combine(u32 *totals) {
  __shared__ alignas(16) u32 words[8];
  __shared__ uint4 response;
  __shared__ uint64_t barrier;
  const auto global = ptx::space_global;
  const auto shared = ptx::space_shared;
  for (int i = 0; i < 4; i++) words[i] = mix(blockIdx.x + i), words[4 + i] = __float_as_uint(blockIdx.x + i);
  ptx::mbarrier_init(&barrier, 1);
  ptx::fence_proxy_async();
  ptx::clusterlaunchcontrol_try_cancel(&response, &barrier);
  ptx::mbarrier_arrive_expect_tx(ptx::sem_relaxed, ptx::scope_cta, shared, &barrier, 16);
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {}
  if (ptx::clusterlaunchcontrol_query_cancel_is_canceled(response)) return;
  ptx::cp_reduce_async_bulk(global, shared, ptx::op_add, totals, words, 16);
  ptx::cp_reduce_async_bulk(global, shared, ptx::op_min, (int *)totals + 4, (int *)words, 16);
  ptx::cp_reduce_async_bulk(global, shared, ptx::op_xor_op, totals + 8, words, 16);
  ptx::cp_reduce_async_bulk(global, shared, ptx::op_add, (float *)totals + 12, (float *)words + 4, 16);
  ptx::cp_reduce_async_bulk(global, shared, ptx::op_inc, totals + 16, words, 16);
  if (blockIdx.x == 0) ptx::cp_async_bulk_cp_mask(global, shared, totals + 20, words, 16, u16(0x0f02));
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

struct Tiled {
  CUresult encode(CUtensorMap *map, void *address) const {
    return cuTensorMapEncodeTiled(map, type, rank, address, sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B, fill);
  }
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_UINT32;
  u32 rank = 3;
  cuuint64_t sizes[4] = {37, 9, 5, 2}, strides[3] = {160, 1600, 8000};
  cuuint32_t box[3] = {8, 6, 2}, steps[4] = {1, 1, 1, 1};
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
  CUtensorMapFloatOOBfill fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
};

vector<u32> host(4000);
u32 *tensor;
u32 element(int x, int y, int z, int w = 0, u32 outside = 0) {
  return u32(x) < 37 && u32(y) < 9 && u32(z) < 5 && u32(w) < 2 ? host[x + 40 * y + 400 * z + 2000 * w] : outside;
}
vector<u32> loaded(const CUtensorMap &map, Mode mode, int4 at, u32 words) {
  u32 *out = upload(host);
  load<<<1, 32>>>(map, (CUtensorMap *)zeros<u32>(32), mode, at, 4 * words, out);
  return download(out, kWords);
}

// The manual's tables: piece `i` of each line of 128 bytes trades places with the piece that `pattern` gives for the line.
void checkTile(const Tiled &tiled, int4 at, std::array<int, 8> pattern = {}) {
  CUtensorMap map;
  CU(tiled.encode(&map, nullptr)), CU(cuTensorMapReplaceAddress(&map, tensor));
  const u32 width = tiled.box[0], rows = (tiled.box[1] + tiled.steps[1] - 1) / tiled.steps[1], words = width * rows * tiled.box[2];
  const auto h = loaded(map, Tile, at, words);
  for (u32 i = 0; i < words; i++) {
    u32 want = element(at.x + i % width, at.y + i / width % rows * tiled.steps[1], at.z + i / width / rows, 0, tiled.fill ? 0x7ff77ff7 : 0);
    if (tiled.type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 && (want & 0x7f800000) != 0x7f800000) want = u32(std::nearbyint(want / 8192.0)) << 13;
    EQ_AT(i, h[i ^ 4 * pattern[i / 32 % 8]], want);
  }
}

void checkTiles() {
  checkTile({}, {4, 1, 2});
  checkTile({.steps = {1, 4, 1}}, {-4, -1, 4});
  checkTile({.type = CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, .fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA}, {32, 5, -1});
  checkTile({.swizzle = CU_TENSOR_MAP_SWIZZLE_32B}, {0, 0, 0}, {0, 1, 0, 1, 0, 1, 0, 1});
  checkTile({.box = {16, 6, 2}, .swizzle = CU_TENSOR_MAP_SWIZZLE_64B}, {24, 4, 0}, {0, 1, 2, 3, 0, 1, 2, 3});
  checkTile({.box = {32, 6, 2}, .swizzle = CU_TENSOR_MAP_SWIZZLE_128B}, {8, 0, 1}, {0, 1, 2, 3, 4, 5, 6, 7});
  checkTile({.box = {32, 6, 2}, .swizzle = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B}, {8, 0, 1}, {0, 2, 4, 6, 0, 2, 4, 6});
  checkTile({.box = {32, 6, 2}, .swizzle = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B}, {8, 0, 1}, {0, 4, 0, 4, 0, 4, 0, 4});
  CUtensorMap map;
  for (const Tiled &bad : {Tiled{.rank = 0}, {.sizes = {0}}, {.strides = {168, 1600}}, {.box = {6, 1, 1}}, {.box = {8, 257, 1}}, {.steps = {1, 9, 1}},
                           {.box = {16, 1, 1}, .swizzle = CU_TENSOR_MAP_SWIZZLE_32B}, {.fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA}})
    EQ(bad.encode(&map, tensor), CUDA_ERROR_INVALID_VALUE);
  EQ(Tiled().encode(&map, tensor + 1), CUDA_ERROR_INVALID_VALUE);
}

void checkOtherModes() {
  CUtensorMap map;
  CU(Tiled{.rank = 2, .box = {8, 1}}.encode(&map, tensor));
  auto h = loaded(map, Rows, {32, 7, 9, 3}, 32);
  for (int i = 0; i < 32; i++) EQ_AT(i, h[i], element(32 + i % 8, std::array{7, 0, 9, 3}[i / 8], 0));
  h = loaded(map, Built, {36, 6, 0}, 16);
  for (int i = 0; i < 16; i++) EQ_AT(i, h[i], i % 8 < 4 ? host[(6 + i / 8) * 40 + 36 + i % 8] : 0);

  // A filter of 3 by 3 with a padding of 1 and a stride of 2 has 5 by 3 places. This is its tap (1, 2), from the seventh place on.
  const Tiled images{.steps = {1, 2, 2, 1}};
  const int corner[] = {-1, -1};
  CU(cuTensorMapEncodeIm2col(&map, images.type, 4, tensor, images.sizes, images.strides, corner, corner, 8, 28, images.steps,
                             CU_TENSOR_MAP_INTERLEAVE_NONE, images.swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE, images.fill));
  h = loaded(map, Pixels, {8, 1, 1, 0}, 8 * 28);
  for (int i = 0; i < 8 * 28; i++) {
    const int place = 6 + i / 8;
    EQ_AT(i, h[i], element(8 + i % 8, place % 5 * 2, place / 5 % 3 * 2 + 1, place / 15));
  }
}

void checkStores() {
  __half *matrix = zeros<__half>(10 * 48);
  CUtensorMap map;
  CU(Tiled{CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, {43, 9}, {96}, {32, 8}, {1, 1}, CU_TENSOR_MAP_SWIZZLE_64B}.encode(&map, matrix));
  store<<<1, 256>>>(map, 16, 3, false);
  store<<<20, 256>>>(map, 16, 3, true);
  const auto h = download(matrix, 10 * 48);
  for (int i = 0; i < 10 * 48; i++) {
    const int x = i % 48 - 16, y = i / 48 - 3;
    EQ_AT(i, float(h[i]), x >= 0 && x < 27 && y >= 0 && y < 6 ? 21.f * ((x ^ y / 2 * 8) % 16 + 1) : 0.f);
  }

  u32 *totals = zeros<u32>(24);
  combine<<<50, 1>>>(totals);
  const auto got = download(totals, 24);
  for (u32 i = 0; i < 4; i++) {
    u32 sum = 0, parity = 0;
    int least = 0;
    for (u32 block = 0; block < 50; block++) sum += mix(block + i), parity ^= mix(block + i), least = std::min<int>(least, mix(block + i));
    EQ(got[i], sum), EQ((int)got[4 + i], least), EQ(got[8 + i], parity), EQ(got[12 + i], bits(1225.f + 50 * i)), EQ(got[16 + i], 50u);
    EQ(got[20 + i], i == 0 ? mix(0) & 0xff00 : i == 2 ? mix(2) : 0);
  }
}

// The copy comes last, also where workers could keep the sums to themselves.
__global__ void countThenOverwrite(u32 *bins) {
  __shared__ alignas(16) u32 tile[64];
  atomicAdd(bins + threadIdx.x % 64, 1);
  if (threadIdx.x < 64) tile[threadIdx.x] = 100;
  ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x != 0) return;
  ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, bins, tile, sizeof tile);
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

int main() {
  for (u32 i = 0; i < host.size(); i++) host[i] = mix(i);
  tensor = upload(host);
  checkTiles();
  checkOtherModes();
  checkStores();
  u32 *bins = zeros<u32>(64);
  countThenOverwrite<<<1, 256>>>(bins);
  for (u32 bin : download(bins, 64)) EQ(bin, 100u);
  return ok();
}
