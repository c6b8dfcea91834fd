// Clusters in three dimensions: their registers, their barrier, each other's shared memory, and the rules of their launches.
// nvcc: -arch=sm_90a
#include "check.h"
#include <cooperative_groups.h>
#include <cuda/ptx>
namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;

__device__ u32 blockNumber() { return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }
__device__ void await(uint64_t *barrier) {
  while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, barrier, 0)) {}
}

// This one never meets the others.
__global__ void where(u32 *out) {
  const dim3 within = __clusterRelativeBlockIdx(), index = __clusterIdx(), count = __clusterGridDimInClusters();
  u32 *own = out + 4 * blockNumber();
  own[0] = within.x + 10 * within.y + 100 * within.z;
  own[1] = index.x + count.x * (index.y + count.y * index.z);
  own[2] = __clusterRelativeBlockRank() + 100 * __clusterSizeInBlocks();
  own[3] = __clusterDimIsSpecified();
}

// Odd threads leave early, and one warp passes a barrier of the block between arriving and waiting.
__global__ void ring(u32 *out, int rounds) {
  extern __shared__ u32 words[];
  __shared__ u32 total;
  const auto cluster = cg::this_cluster();
  const u32 t = threadIdx.x, rank = cluster.block_rank(), next = (rank + 1) % cluster.num_blocks();
  if (t % 2) return;
  if (t == 0) total = 0;
  u32 value = mix(blockNumber() * 100 + t);
  for (int round = 0; round < rounds; round++) {
    words[t] = value;
    cluster.barrier_arrive();
    if (t < 32) asm volatile("bar.sync 1, 96;");
    cluster.barrier_wait();
    if (t >= 32) asm volatile("bar.sync 1, 96;");
    value = cluster.map_shared_rank(words, next)[t];
    cluster.sync();
  }
  u32 *first = cluster.map_shared_rank(&total, 0);
  atomicAdd(first, 1);
  cluster.sync();
  const bool spaces = __isShared(words) && __isClusterShared(first) && !__isGlobal(first) && __isShared(first) == (rank == 0) &&
                      cluster.query_shared_rank(&total) == rank && cluster.map_shared_rank(words, rank) == words;
  out[blockNumber() * 96 + t] = value;
  out[blockNumber() * 96 + t + 1] = spaces ? *first : 0;
  cluster.sync();
}

// Each block gets 64 words from a copy to all, 32 from its neighbour's shared memory, and one each from a store and an update.
__global__ void __cluster_dims__(4, 1, 1) messages(const u32 *in, u32 *out) {
  __shared__ alignas(16) u32 inbox[100], outbox[32];
  __shared__ uint64_t barrier;
  const auto cluster = cg::this_cluster();
  const u32 t = threadIdx.x, rank = cluster.block_rank();
  if (t == 0) ptx::mbarrier_init(&barrier, 1), inbox[97] = 1000;
  if (t < 32) outbox[t] = blockIdx.x * 32 + t;
  ptx::fence_proxy_async();
  cluster.sync();
  if (t == 0) {
    u32 *theirs = cluster.map_shared_rank(inbox, rank ^ 1);
    uint64_t *signal = cluster.map_shared_rank(&barrier, rank ^ 1);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, inbox + 16 * rank, in + 16 * blockIdx.x, 64u, &barrier, uint16_t(0xf));
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_shared, theirs + 64, outbox, 128u, signal);
    ptx::st_async(theirs + 96, rank, signal);
    ptx::red_async(ptx::op_add, theirs + 97, rank, signal);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, 98 * 4);
  }
  await(&barrier);
  out[blockIdx.x * 98 + t] = inbox[t];
  cluster.sync();
}

__global__ void __launch_bounds__(384, 1, 2) bounded() {}
__global__ void __launch_bounds__(256, 3) three() {}
__global__ void __maxnreg__(72) limited() {}

struct Config : cudaLaunchConfig_t {
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  Config(dim3 grid, dim3 cluster, u32 threads, cudaStream_t stream = nullptr) : cudaLaunchConfig_t{grid, threads, 4 * threads, stream, &attribute, 1} {
    attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  }
  const cudaLaunchConfig_t *operator()() const { return this; }
};

void checkPositions() {
  u32 *out = zeros<u32>(4 * 48);
  CU(cudaLaunchKernelEx(Config({6, 4, 2}, {2, 2, 2}, 1)(), where, out));
  auto h = download(out, 4 * 48);
  for (u32 i = 0; i < 48; i++) {
    const u32 x = i % 6, y = i / 6 % 4, z = i / 24;
    EQ_AT(i, h[4 * i], x % 2 + y % 2 * 10 + z * 100), EQ_AT(i, h[4 * i + 1], x / 2 + y / 2 * 3);
    EQ_AT(i, h[4 * i + 2], x % 2 + y % 2 * 2 + z * 4 + 800), EQ_AT(i, h[4 * i + 3], 1u);
  }
  where<<<2, 1>>>(out);
  h = download(out, 8);
  EQ(h[4], 0u), EQ(h[5], 1u), EQ(h[6], 100u), EQ(h[7], 0u);
}

// The clusters are `width` by 2, and a graph launches them.
void checkRing(u32 width) {
  const u32 columns = 3 * width, blocks = columns * 4, size = 2 * width, rounds = 3;
  u32 *out = zeros<u32>(blocks * 96);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CU(cudaStreamCreate(&stream)), CU(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CU(cudaLaunchKernelEx(Config({columns, 4}, {width, 2}, 96, stream)(), ring, out, rounds));
  CU(cudaStreamEndCapture(stream, &graph)), CU(cudaGraphInstantiate(&executable, graph)), CU(cudaGraphLaunch(executable, stream));
  const auto h = download(out, blocks * 96);
  for (u32 i = 0; i < blocks * 96; i += 2) {
    const u32 x = i / 96 % columns, y = i / 96 / columns, from = (x % width + y % 2 * width + rounds) % size;
    EQ_AT(i, h[i], mix((x - x % width + from % width + (y - y % 2 + from / width) * columns) * 100 + i % 96));
    EQ_AT(i, h[i + 1], size * 48);
  }
}

void checkMessages() {
  vector<u32> in(8 * 16);
  for (u32 i = 0; i < in.size(); i++) in[i] = mix(i);
  u32 *out = zeros<u32>(8 * 98);
  messages<<<8, 98>>>(upload(in), out);
  const auto h = download(out, 8 * 98);
  for (u32 i = 0; i < 8 * 98; i++) {
    const u32 block = i / 98, t = i % 98;
    EQ_AT(i, h[i], t < 64 ? in[block / 4 * 64 + t] : t < 96 ? (block ^ 1) * 32 + t - 64 : (block % 4 ^ 1) + (t - 96) * 1000);
  }
}

void checkRules() {
  u32 *none = nullptr;
  EQ(cudaLaunchKernelEx(Config(6, 4, 96)(), ring, none, 0), cudaErrorInvalidClusterSize);
  EQ(cudaLaunchKernelEx(Config(16, 16, 96)(), ring, none, 0), cudaErrorInvalidClusterSize);
  EQ(cudaLaunchKernelEx(Config(8, 2, 98)(), messages, none, none), cudaErrorInvalidClusterSize);
  EQ(cudaLaunchKernelEx(Config(4, 4, 32)(), bounded), cudaErrorInvalidClusterSize);
  EQ(cudaFuncSetAttribute(messages, cudaFuncAttributeRequiredClusterWidth, 2), cudaErrorInvalidValue);
  cudaGetLastError();
  int count;
  cudaDeviceProp device;
  cudaFuncAttributes attributes;
  CU(cudaGetDeviceProperties(&device, 0));
  EQ(device.major, 9), EQ(device.clusterLaunch, 1);
  CU(cudaFuncGetAttributes(&attributes, messages)), EQ(attributes.requiredClusterWidth, 4);
  CU(cudaOccupancyMaxPotentialClusterSize(&count, ring, Config(8, 1, 96)())), EQ(count, 8);
  CU(cudaOccupancyMaxActiveClusters(&count, bounded, Config(8, 2, 384)())), EQ(count, device.multiProcessorCount / 2);
  CU(cudaFuncSetAttribute(ring, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  CU(cudaOccupancyMaxPotentialClusterSize(&count, ring, Config(8, 1, 96)())), EQ(count, 16);

  CU(cudaFuncGetAttributes(&attributes, bounded)), EQ(attributes.numRegs, 168);
  CU(cudaFuncGetAttributes(&attributes, three)), EQ(attributes.numRegs, 80);
  CU(cudaFuncGetAttributes(&attributes, limited)), EQ(attributes.numRegs, 72);
  CU(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, three, 256, 0)), EQ(count, 3);
}

int main() {
  checkPositions();
  checkRules();
  for (const u32 width : {1, 3, 8}) checkRing(width);
  checkMessages();
  return ok();
}
