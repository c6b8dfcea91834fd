// Planted faults, and correct kernels that resemble them. A comment that starts with `=>` lists the
// kinds of finding that have a side at its line. No other line may have one.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

// Kernels take this many ints, all 0. Indices come from `zero` so that nvcc cannot fold them.
constexpr int kCount = 256;
#define KERNEL(name) __global__ void name(int* data, int zero)

__device__ int table[10];
__constant__ int constants[4];

// Bounds and alignment.

KERNEL(writePastEnd) { data[threadIdx.x + 1] = 1; }  // => out-of-bounds

KERNEL(readBeforeStart) {
  const int value = data[zero - 1];  // => out-of-bounds
  data[0] = value;
}

KERNEL(lastByte) {
  char* bytes = reinterpret_cast<char*>(data);
  bytes[kCount * 4 - 1 + zero] = 1;
  bytes[kCount * 4 + 3 * zero] = 1;  // => out-of-bounds
}

KERNEL(straddleEnd) { *reinterpret_cast<int4*>(data) = {1, 2, 3, 4}; }  // => out-of-bounds

KERNEL(atomicPastEnd) { atomicAdd(&data[kCount], 1); }  // => out-of-bounds

KERNEL(variablePastEnd) { table[10 + zero] = 1; }  // => out-of-bounds

KERNEL(constantPastEnd) {
  data[0] = constants[4 + zero];  // => out-of-bounds
}

KERNEL(sharedIntoNeighbour) {
  __shared__ int first[32], second[32];
  first[threadIdx.x + 1] = zero;  // => out-of-bounds
  second[threadIdx.x] = zero;
  __syncthreads();
  data[threadIdx.x] = first[1 + zero] + second[zero];
}

KERNEL(dynamicPastEnd) {
  extern __shared__ int dynamic[];
  dynamic[threadIdx.x] = zero;  // => out-of-bounds
}

KERNEL(localPastEnd) {
  int own[8];
  for (int i = 0; i < 8; ++i) own[i] = i;
  own[8 + zero] = 1;  // => out-of-bounds
  data[0] = own[zero];
}

__device__ __forceinline__ void inlinedStore(int* to) { *to = 1; }  // => out-of-bounds
KERNEL(inlinedPastEnd) { inlinedStore(data + kCount); }

__device__ int* shifted(void* pointer, int bytes) {
  return reinterpret_cast<int*>(static_cast<char*>(pointer) + bytes);
}

KERNEL(misalignedGlobal) { *shifted(data, 2 + zero) = 1; }  // => misaligned

KERNEL(misalignedVector) { *reinterpret_cast<int2*>(data + 1) = make_int2(1, 2); }  // => misaligned

KERNEL(misalignedShared) {
  extern __shared__ int dynamic[];
  *shifted(dynamic, 1 + zero) = 1;  // => misaligned
}

KERNEL(misalignedLocal) {
  int own[8] = {};
  *shifted(own, 1 + zero) = 1;  // => misaligned
  data[0] = own[zero];
}

KERNEL(wildPointer) { *data = 1; }  // => invalid-address

// Lifetimes and values.

KERNEL(afterFree) { *data = 1; }  // => use-after-free

KERNEL(afterAsyncFree) { *data = 1; }  // => use-after-free

KERNEL(deviceHeap) {
  volatile int* own = static_cast<int*>(malloc(12));
  data[0] = own[0];  // => uninitialised-read
  own[3] = 1;        // => out-of-bounds
  free(const_cast<int*>(own));
  own[1] = 1;  // => use-after-free
}

KERNEL(readFresh) { table[0] = data[1]; }  // => uninitialised-read

KERNEL(readCopyOfFresh) {
  table[0] = data[0];
  table[1] = data[2];  // => uninitialised-read
}

KERNEL(addToFresh) { atomicAdd(data, 1); }  // => uninitialised-read

KERNEL(readFreshShared) {
  __shared__ int tile[65];
  tile[threadIdx.x] = 1;
  __syncthreads();
  data[threadIdx.x] += tile[threadIdx.x + 1];  // => uninitialised-shared
}

KERNEL(readFreshLocal) {
  int own[8];
  own[zero] = data[1];
  data[0] += own[data[2] + 1];  // => uninitialised-read
}

// Barriers and masks.

KERNEL(barrierInBothBranches) {
  if (threadIdx.x % 2 == 0) {
    asm volatile("bar.sync 0; // even");  // => divergent-barrier
  } else {
    asm volatile("bar.sync 0; // odd");  // => divergent-barrier
  }
}

KERNEL(barrierForSome) {
  if (threadIdx.x < 16) __syncthreads();  // => divergent-barrier
  data[threadIdx.x] = 1;                  // => divergent-barrier
}

KERNEL(barrierForEachWarp) {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 0; // low");  // => split-barrier
  } else {
    asm volatile("bar.sync 0; // high");  // => split-barrier
  }
}

KERNEL(oddBarrierCount) { asm volatile("bar.sync 1, %0;" ::"r"(48 + zero)); }  // => barrier-count

KERNEL(outsideOwnMask) { __syncwarp(0xffff + zero); }  // => warp-mask

KERNEL(shuffleFromAbsent) {
  if (threadIdx.x < 16) data[threadIdx.x] = __shfl_sync(0xffff, zero, 20);  // => absent-lane
}

KERNEL(maskTooWide) {
  if (threadIdx.x < 16) data[threadIdx.x] = __ballot_sync(~0U, zero);  // => deadlock
  __syncthreads();                                                     // => deadlock
}

// Races in shared memory.

__device__ void clear(volatile int* tile) {
  tile[threadIdx.x] = -1;
  __syncthreads();
}

KERNEL(noBarrierAfterWrite) {
  __shared__ int tile[64];
  clear(tile);
  tile[threadIdx.x] = threadIdx.x;             // => race
  data[threadIdx.x] = tile[63 - threadIdx.x];  // => race
}

KERNEL(noBarrierBeforeReuse) {
  __shared__ int tile[64];
  clear(tile);
  const int value = tile[zero];                  // => race
  if (threadIdx.x == 63) tile[0] = value + 100;  // => race
  __syncthreads();
  data[threadIdx.x] = value + tile[threadIdx.x];
}

KERNEL(warpSyncAcrossWarps) {
  __shared__ int tile[64];
  clear(tile);
  tile[threadIdx.x] = threadIdx.x;  // => race
  __syncwarp();
  data[threadIdx.x] = tile[threadIdx.x ^ 32];  // => race
}

KERNEL(syncOfHalfAWarp) {
  __shared__ int tile[32];
  clear(tile);
  tile[threadIdx.x] = threadIdx.x;  // => race
  __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
  data[threadIdx.x] = tile[threadIdx.x ^ 1];
  data[threadIdx.x + 32] = tile[threadIdx.x ^ 16];  // => race
}

KERNEL(noBarrierBeforeAtomics) {
  __shared__ int total;
  if (threadIdx.x == 0) total = zero;  // => race
  atomicAdd(&total, 1);                // => race
  __syncthreads();
  data[threadIdx.x] = total;
}

KERNEL(warpSynchronous) {
  __shared__ volatile int tile[32];
  clear(tile);
  tile[threadIdx.x] = threadIdx.x;            // => unsynchronised-volatile
  data[threadIdx.x] = tile[threadIdx.x ^ 1];  // => unsynchronised-volatile
}

// Faults of the last block alone, which the screen must not take for a repeat of the others.

__device__ int isLastBlock() { return blockIdx.x == gridDim.x - 1; }

KERNEL(lastBlockMoves) {
  __shared__ int tile[64];
  tile[threadIdx.x + isLastBlock()] = 1;  // => out-of-bounds
  __syncthreads();
  data[blockIdx.x * 64 + threadIdx.x] = tile[1 + zero];
}

KERNEL(lastBlockLeavesAGap) {
  __shared__ int tile[64];
  if (threadIdx.x != 64 - 59 * isLastBlock()) tile[threadIdx.x] = zero;
  __syncthreads();
  data[blockIdx.x * 64 + threadIdx.x] = tile[threadIdx.x];  // => uninitialised-shared
}

KERNEL(lastBlockWritesAgain) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 1;                          // => race
  if (isLastBlock()) tile[63 - threadIdx.x] = 2;  // => race
  __syncthreads();
  data[blockIdx.x * 64 + threadIdx.x] = tile[threadIdx.x + zero];
}

// Races in global memory.

KERNEL(threadsShareAWord) { data[0] = threadIdx.x + 1; }  // => race

KERNEL(blocksShareAWord) { data[threadIdx.x] = blockIdx.x + 1; }  // => race

KERNEL(threadsShareAByte) {
  reinterpret_cast<char*>(data)[threadIdx.x / 2] = threadIdx.x + 1;  // => race
}

KERNEL(barrierAcrossBlocks) {
  data[blockIdx.x] = 1;  // => race
  __syncthreads();
  data[2 + blockIdx.x] = data[blockIdx.x ^ 1];  // => race
}

KERNEL(flagWithoutFence) {
  if (blockIdx.x == 0) {
    data[1] = 1;  // => race
    atomicExch(data, 1);
  } else {
    while (atomicAdd(data, 0) == 0) continue;
    data[2] = data[1];  // => race
  }
}

KERNEL(flagWithBlockFence) {
  if (blockIdx.x == 0) {
    data[1] = 1;  // => race
    __threadfence_block();
    atomicExch(data, 1);
  } else {
    while (atomicAdd(data, 0) == 0) continue;
    data[2] = data[1];  // => race
  }
}

KERNEL(writeAfterFence) {
  if (blockIdx.x == 0) {
    data[3] = 1;
    __threadfence();
    data[1] = 1;  // => race
    atomicExch(data, 1);
  } else {
    while (atomicAdd(data, 0) == 0) continue;
    data[4] = data[3];
    data[2] = data[1];  // => race
  }
}

KERNEL(atomicOfOneBlock) { atomicAdd_block(data, 1); }  // => race

KERNEL(allRaiseAFlag) { data[0] = 1; }  // => same-value-race

KERNEL(peekBeforeMaximum) {
  const int own = threadIdx.x + 1;
  const int seen = data[0];              // => read-before-atomic
  if (seen < own) atomicMax(data, own);  // => read-before-atomic
}

// Correct.

KERNEL(neighbouringBytes) {
  char* bytes = reinterpret_cast<char*>(data) + (blockIdx.x * blockDim.x) + threadIdx.x;
  *bytes += 1;
}

KERNEL(leaveEarly) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 1;
  for (unsigned half = 32; half != 0; half /= 2) {
    if (threadIdx.x >= half) return;
    __syncthreads();
    tile[threadIdx.x] += tile[threadIdx.x + half];
  }
  data[blockIdx.x] = tile[0];
}

__device__ __noinline__ bool find(int key, int& found) {
  if (key != 0) found = key;
  return key != 0;
}

KERNEL(valueOnlyIfFound) {
  int found;
  data[0] = find(zero, found) ? found : -1;
}

KERNEL(lastBlockSums) {
  __shared__ bool last;
  data[2 + (blockIdx.x * blockDim.x) + threadIdx.x] = 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) last = atomicAdd(data, 1) == gridDim.x - 1;
  __syncthreads();
  if (!last) return;
  for (unsigned i = threadIdx.x; i < gridDim.x * blockDim.x; i += blockDim.x) {
    atomicAdd(data + 1, data[2 + i]);
  }
  if (threadIdx.x == 0) data[0] = 0;
}

KERNEL(readRandom) { data[0] += data[1]; }

KERNEL(lock) {
  while (atomicCAS(data, 0, 1) != 0) continue;
  __threadfence();
  data[1] += 1;
  __threadfence();
  atomicExch(data, 0);
}

KERNEL(releaseAndAcquire) {
  int seen = 0;
  while (seen != blockIdx.x) {
    asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(data) : "memory");
  }
  data[1] += 1;
  asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(data), "r"(seen + 1) : "memory");
}

KERNEL(producerAndConsumer) {
  __shared__ int tile[32];
  if (threadIdx.x < 32) {
    tile[threadIdx.x] = 1;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    data[threadIdx.x] = tile[63 - threadIdx.x];
  }
}

KERNEL(countAndWait) {
  atomicAdd(data + 1, 1);
  while (*static_cast<volatile int*>(data) == 0) continue;
}

KERNEL(raiseFlag) { atomicExch(data, 1); }

KERNEL(traps) { __trap(); }

namespace {

using Kernel = void (*)(int*, int);

int* allocate(size_t bytes) {
  void* memory = nullptr;
  cudaMalloc(&memory, bytes);
  return static_cast<int*>(memory);
}

void runOn(int* data, Kernel kernel, int blocks = 1, int threads = 1, int shared_bytes = 0) {
  kernel<<<blocks, threads, shared_bytes>>>(data, 0);
  if (cudaDeviceSynchronize() != cudaSuccess) cudaDeviceReset();
}

void run(Kernel kernel, int blocks = 1, int threads = 1, int shared_bytes = 0) {
  int* data = allocate(kCount * sizeof(int));
  cudaMemset(data, 0, kCount * sizeof(int));
  kernel<<<blocks, threads, shared_bytes>>>(data, 0);
  cudaDeviceSynchronize() == cudaSuccess ? cudaFree(data) : cudaDeviceReset();
}

void readWhatALibraryWrote() {
  constexpr int kPhilox = 161;
  void* library = dlopen("libcurand.so.10", RTLD_NOW);
  void* generator = nullptr;
  int* data = allocate(16);
  reinterpret_cast<int (*)(void**, int)>(dlsym(library, "curandCreateGenerator"))(&generator,
                                                                                  kPhilox);
  reinterpret_cast<int (*)(void*, int*, size_t)>(dlsym(library, "curandGenerate"))(generator, data,
                                                                                   4);
  runOn(data, readRandom);
  cudaFree(data);
}

// The screen is stopped and undone, since it keeps back what the kernel waits for.
void endWaitFromAnotherStream(bool by_kernel) {
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  int* data = allocate(8);
  cudaMemset(data, 0, 8);
  raiseFlag<<<1, 1>>>(data, 0);
  countAndWait<<<1, 32>>>(data, 0);
  cudaMemset(data, 0, 8);
  cudaDeviceSynchronize();
  countAndWait<<<4, 32, 0, streams[0]>>>(data, 0);
  usleep(20000);
  if (by_kernel) {
    raiseFlag<<<1, 1, 0, streams[1]>>>(data, 0);
  } else {
    cudaMemsetAsync(data, 1, 1, streams[1]);
  }
  cudaDeviceSynchronize();
  int count = 0;
  cudaMemcpy(&count, data + 1, sizeof count, cudaMemcpyDeviceToHost);
  if (count != 128) std::printf("counted %d\n", count);
  cudaFree(data);
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
}

void runCorrect() {
  endWaitFromAnotherStream(false);
  endWaitFromAnotherStream(true);
  readWhatALibraryWrote();
  run(neighbouringBytes, 4, 63);
  run(valueOnlyIfFound);
  run(leaveEarly, 4, 64);
  run(lastBlockSums, 7, 33);
  run(lock, 4, 40);
  run(releaseAndAcquire, 16);
  run(producerAndConsumer, 1, 64);
}

void misuseLifetimes() {
  int* data = allocate(15);
  runOn(data, straddleEnd);
  runOn(data, readFresh);
  runOn(data, addToFresh);
  int* copy = allocate(12);
  cudaMemset(copy, 0, 12);
  cudaMemcpy(copy, data, 12, cudaMemcpyDeviceToDevice);
  runOn(copy, readCopyOfFresh);
  cudaFree(copy);
  cudaFree(data);
  int* next = allocate(15);
  runOn(data, afterFree);
  cudaFree(data);
  cudaFree(next);
  cudaMallocAsync(&data, 64, nullptr);
  cudaFreeAsync(data, nullptr);
  runOn(data, afterAsyncFree);
  runOn(nullptr, wildPointer);
}

void runFaulty() {
  for (const Kernel kernel :
       {readBeforeStart, lastByte, atomicPastEnd, variablePastEnd, constantPastEnd, localPastEnd,
        inlinedPastEnd, misalignedGlobal, misalignedVector, misalignedLocal, deviceHeap,
        readFreshLocal, traps}) {
    run(kernel);
  }
  for (const Kernel kernel : {sharedIntoNeighbour, barrierInBothBranches, outsideOwnMask,
                              shuffleFromAbsent, maskTooWide, syncOfHalfAWarp, warpSynchronous}) {
    run(kernel, 1, 32);
  }
  for (const Kernel kernel :
       {readFreshShared, barrierForSome, barrierForEachWarp, oddBarrierCount, noBarrierAfterWrite,
        noBarrierBeforeReuse, warpSyncAcrossWarps, noBarrierBeforeAtomics, threadsShareAWord,
        threadsShareAByte, allRaiseAFlag, peekBeforeMaximum}) {
    run(kernel, 1, 64);
  }
  for (const Kernel kernel : {blocksShareAWord, barrierAcrossBlocks, flagWithoutFence,
                              flagWithBlockFence, writeAfterFence, atomicOfOneBlock}) {
    run(kernel, 2);
  }
  for (const Kernel kernel : {lastBlockMoves, lastBlockLeavesAGap, lastBlockWritesAgain}) {
    run(kernel, 4, 64);
  }
  run(writePastEnd, 1, kCount);
  run(dynamicPastEnd, 1, 32, 100);
  run(misalignedShared, 1, 1, 16);
  misuseLifetimes();
}

}  // namespace

// The arguments are any of `correct`, `faulty` and `leak`.
int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    if (std::strcmp(words[i], "correct") == 0) runCorrect();
    if (std::strcmp(words[i], "faulty") == 0) runFaulty();
    if (std::strcmp(words[i], "leak") == 0) allocate(1000);
  }
  std::puts("done");
}
