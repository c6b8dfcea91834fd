// Launches from device code: their order, depth, streams, events, memory calls and errors.
// nvcc: -rdc=true
#include "check.h"

struct Wide { char tag; double weight; };
__device__ int turn;

// Notes when it ran. It takes a while, so that a missing order shows.
__global__ void stamp(int *at, int spawn) {
  for (volatile int i = 0; i < 2000; i = i + 1) {}
  *at = atomicAdd(&turn, 1) + 1;
  if (spawn) stamp<<<1, 1>>>(at + 1, spawn - 1);
}

__global__ void order(int *at) {
  cudaStream_t a, b;
  cudaEvent_t done;
  cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
  stamp<<<1, 1, 0, cudaStreamTailLaunch>>>(at + 5, 1);
  stamp<<<1, 1, 0, cudaStreamTailLaunch>>>(at + 7, 0);
  stamp<<<1, 1, 0, a>>>(at, 2);
  stamp<<<1, 1, 0, a>>>(at + 3, 0);
  cudaEventRecord(done, a);
  cudaStreamWaitEvent(b, done, 0);
  stamp<<<1, 1, 0, b>>>(at + 4, 0);
  stamp<<<1, 1, 0, cudaStreamFireAndForget>>>(at + 8, 7);
  at[16] = cudaStreamDestroy(a) + cudaStreamDestroy(b) + cudaEventDestroy(done) + cudaGetLastError();
}

__global__ void leaf(int *out, char by, Wide wide) {
  extern __shared__ int cells[];
  int me = threadIdx.y * blockDim.x + threadIdx.x, n = blockDim.x * blockDim.y;
  cells[me] = me * by;
  __syncthreads();
  out[blockIdx.y * n + me] = cells[n - 1 - me] + wide.tag + (int)wide.weight;
}

// Every other thread launches, with its own arguments.
__global__ void fan(int *out) {
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (t % 2) leaf<<<dim3(1, 2), dim3(4, 3), 48>>>(out + t * 24, t, Wide{5, 1000.0 * t});
}

__global__ void chain(int *count, int left, bool tail) {
  ++*count;
  if (left) chain<<<1, 1, 0, tail ? cudaStreamTailLaunch : 0>>>(count, left - 1, tail);
}

__global__ void release(int *scratch, int *status) { *status = cudaFree(scratch); }

__global__ void move(int *data, int *status) {
  int *scratch = nullptr;
  status[0] = cudaMalloc(&scratch, 64);
  cudaMemsetAsync(scratch, 1, 64, 0);
  cudaMemcpyAsync(scratch, data, 8, cudaMemcpyDeviceToDevice, 0);
  cudaMemcpy2DAsync(data + 4, 16, scratch, 4, 4, 3, cudaMemcpyDeviceToDevice, 0);
  cudaMemset2DAsync(data + 5, 16, 2, 4, 2, 0);
  cudaMemset3DAsync(cudaPitchedPtr{data + 16, 8, 8, 2}, 3, cudaExtent{4, 1, 2}, 0);
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = {data + 16, 8, 8, 2}, copy.dstPtr = {data + 24, 4, 4, 1};
  copy.extent = {4, 1, 2}, copy.kind = cudaMemcpyDeviceToDevice;
  cudaMemcpy3DAsync(&copy, 0);
  release<<<1, 1>>>(scratch, status + 1);
  status[2] = cudaGetLastError();
  status[3] = cudaMemsetAsync(scratch, 0, 1 << 20, 0);
  status[4] = cudaMalloc(&scratch, size_t{1} << 40);
}

__global__ void ask(int *out) {
  out += threadIdx.x * 12;
  if (threadIdx.x == 1) stamp<<<1, 2000>>>(out, 0);
  out[0] = cudaPeekAtLastError(), out[1] = cudaGetLastError(), out[2] = cudaGetLastError();
  cudaStream_t stream;
  out[3] = cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
  out[4] = cudaGetErrorName(cudaErrorInvalidValue)[9];
  cudaGetDevice(out + 5), cudaGetDeviceCount(out + 6);
  cudaDeviceGetAttribute(out + 7, cudaDevAttrWarpSize, 0);
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, (const void *)leaf), out[8] = attributes.maxThreadsPerBlock;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(out + 9, (const void *)leaf, 512, 0);
  size_t heap;
  cudaDeviceGetLimit(&heap, cudaLimitMallocHeapSize), out[10] = heap;
  if (threadIdx.x != 0) return;
  struct Arguments { int *at, spawn; };
  auto *buffer = (Arguments *)cudaGetParameterBuffer(alignof(Arguments), sizeof(Arguments));
  *buffer = {out + 11, 0};
  cudaLaunchDevice((void *)stamp, buffer, 1, 1, 0, 0);
}

__global__ void stray() { stamp<<<1, 1>>>(nullptr, 0); }

int main() {
  CU(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 32768));
  int *at = zeros<int>(17);
  order<<<1, 1>>>(at);
  auto turns = download(at, 17);
  for (int i = 1; i < 16; i++) EQ_AT(i, turns[i] > (i == 8 ? 0 : turns[i - 1]), true);
  EQ(turns[5], 14), EQ(turns[16], 0);

  int *out = zeros<int>(120 * 24);
  fan<<<3, 40>>>(out);
  auto leaves = download(out, 120 * 24);
  for (int i = 0; i < 120 * 24; i++) {
    int t = i / 24;
    EQ_AT(i, leaves[i], t % 2 ? (11 - i % 12) * t + 5 + 1000 * t : 0);
  }

  for (bool tail : {false, true}) {
    int *count = zeros<int>(1);
    chain<<<1, 1>>>(count, 20000, tail);
    EQ(download(count, 1)[0], 20001);
  }

  vector<int> want(26);
  want[0] = 7, want[1] = 8;
  int *data = upload(want), *status = upload(vector<int>(5, -1));
  move<<<1, 1>>>(data, status);
  want[4] = 7, want[8] = 8, want[12] = 0x01010101, want[5] = want[9] = 0x02020202;
  want[16] = want[20] = want[24] = want[25] = 0x03030303;
  auto moved = download(data, 26), codes = download(status, 5);
  for (int i = 0; i < 26; i++) EQ_AT(i, moved[i], want[i]);
  want = {0, 0, 0, cudaErrorInvalidValue, cudaErrorMemoryAllocation};
  for (int i = 0; i < 5; i++) EQ_AT(i, codes[i], want[i]);

  int *asked = zeros<int>(24), bad = cudaErrorInvalidConfiguration;
  ask<<<1, 2>>>(asked);
  want = {0,   0,   0, cudaErrorInvalidValue, 'I', 0, 1, 32, 1024, 3, 8 << 20, 17,
          bad, bad, 0, cudaErrorInvalidValue, 'I', 0, 1, 32, 1024, 3, 8 << 20, 0};
  auto answers = download(asked, 24);
  for (int i = 0; i < 24; i++) EQ_AT(i, answers[i], want[i]);

  // A child's fault is the host's error.
  stray<<<1, 1>>>();
  EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  return ok();
}
