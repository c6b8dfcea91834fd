// Pools, stream memory operations, virtual memory, advice and batches of copies.
#include <unistd.h>

#include <array>
#include <bit>

#include "tests/api/fixture.h"

namespace {

constexpr size_t kMiB = size_t{1} << 20;

CUdeviceptr addressOf(const void* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

class Pools : public Api {
 protected:
  static cudaMemPool_t newPool(size_t max_bytes = 0) {
    const cudaMemPoolProps properties{.allocType = cudaMemAllocationTypePinned,
                                      .location = {cudaMemLocationTypeDevice, 0},
                                      .maxSize = max_bytes};
    cudaMemPool_t pool = nullptr;
    EXPECT_EQ(cudaMemPoolCreate(&pool, &properties), cudaSuccess);
    return pool;
  }

  static uint64_t attribute(cudaMemPool_t pool, cudaMemPoolAttr which) {
    uint64_t value = 0;
    EXPECT_EQ(cudaMemPoolGetAttribute(pool, which, &value), cudaSuccess);
    return value;
  }
};

TEST_F(Pools, AStreamReusesWhatItFreesButNoOtherStreamDoes) {
  cudaMemPool_t pool = newPool();
  cudaStream_t stream = newStream(cudaStreamNonBlocking);
  cudaStream_t other = newStream(cudaStreamNonBlocking);
  int* results = upload(std::vector<int>(20));
  void* block = nullptr;
  void* apart = nullptr;
  ASSERT_OK(cudaMallocFromPoolAsync(&block, kMiB, pool, stream));
  Gate gate(stream);
  for (int i = 0; i < 20; ++i) {
    ASSERT_OK(cudaMemsetAsync(block, i, kMiB, stream));
    ASSERT_OK(cudaMemcpyAsync(results + i, block, 1, cudaMemcpyDeviceToDevice, stream));
    ASSERT_OK(cudaFreeAsync(block, stream));
    void* next = nullptr;
    ASSERT_OK(cudaMallocFromPoolAsync(&next, kMiB, pool, stream));
    ASSERT_EQ(next, block);
  }
  ASSERT_OK(cudaFreeAsync(block, stream));
  ASSERT_OK(cudaMallocFromPoolAsync(&apart, kMiB, pool, other));
  EXPECT_NE(apart, block);
  ASSERT_OK(cudaFreeAsync(apart, other));
  gate.open();
  ASSERT_OK(cudaDeviceSynchronize());
  const std::vector<int> found = download(results, 20);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(found[i], i);
  EXPECT_EQ(attribute(pool, cudaMemPoolAttrUsedMemCurrent), 0U);
  EXPECT_EQ(attribute(pool, cudaMemPoolAttrReservedMemCurrent), 0U);
}

TEST_F(Pools, CountWhatTheyHandOutUpToTheirLimit) {
  cudaMemPool_t pool = newPool(64 * kMiB);
  void* first = nullptr;
  void* second = nullptr;
  ASSERT_OK(cudaMallocFromPoolAsync(&first, 40 * kMiB, pool, nullptr));
  EXPECT_EQ(cudaMallocFromPoolAsync(&second, 40 * kMiB, pool, nullptr), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaMallocAsync(&second, size_t{1} << 60, nullptr), cudaErrorMemoryAllocation);
  ASSERT_OK(cudaMallocFromPoolAsync(&second, 1000, pool, nullptr));
  ASSERT_OK(cudaFree(first));
  EXPECT_EQ(attribute(pool, cudaMemPoolAttrUsedMemCurrent), 1000U);
  EXPECT_EQ(attribute(pool, cudaMemPoolAttrUsedMemHigh), 40 * kMiB + 1000);
  uint64_t value = 1;
  EXPECT_EQ(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &value),
            cudaErrorInvalidValue);
  ASSERT_OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &value));
  EXPECT_EQ(attribute(pool, cudaMemPoolAttrReleaseThreshold), 1U);
  EXPECT_EQ(attribute(pool, cudaMemPoolReuseAllowOpportunistic), 1U);
  ASSERT_OK(cudaFreeAsync(second, nullptr));
}

TEST_F(Pools, TheirMemoryOutlivesThemAndAReset) {
  cudaMemPool_t pool = newPool();
  cudaMemPool_t standard = nullptr;
  cudaMemPool_t found = nullptr;
  CUdeviceptr memory = 0;
  ASSERT_OK(cudaDeviceGetDefaultMemPool(&standard, 0));
  EXPECT_EQ(cudaMemPoolDestroy(standard), cudaErrorInvalidValue);
  ASSERT_OK(cudaDeviceSetMemPool(0, pool));
  ASSERT_OK(cuMemAllocAsync(&memory, 4, nullptr));
  ASSERT_OK(cuPointerGetAttribute(&found, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, memory));
  EXPECT_EQ(found, pool);
  ASSERT_OK(cuMemsetD32(memory, 7, 1));
  ASSERT_OK(cudaDeviceSynchronize());
  ASSERT_OK(cudaMemPoolDestroy(pool));
  ASSERT_OK(cudaDeviceGetMemPool(&found, 0));
  EXPECT_EQ(found, standard);
  ASSERT_OK(cudaDeviceReset());
  EXPECT_EQ(download(std::bit_cast<int*>(memory), 1)[0], 7);
  ASSERT_OK(cuMemFreeAsync(memory, nullptr));
}

TEST_F(Pools, AQueuedFreeWaitsItsTurnAndHappensOnce) {
  int* plain = upload<int>({5});
  int* copy = upload<int>({0});
  cudaStream_t stream = newStream();
  Gate gate(stream);
  ASSERT_OK(cudaMemcpyAsync(copy, plain, 4, cudaMemcpyDeviceToDevice, stream));
  ASSERT_OK(cudaFreeAsync(plain, stream));
  EXPECT_EQ(cudaFreeAsync(plain, stream), cudaErrorInvalidValue);
  gate.open();
  EXPECT_EQ(download(copy, 1)[0], 5);
}

TEST_F(Api, StreamsWaitForValuesThatOthersWrite) {
  uint64_t* words = nullptr;
  ASSERT_OK(cudaMallocHost(reinterpret_cast<void**>(&words), 24));
  words[0] = UINT32_MAX - 1;
  words[1] = words[2] = 0;
  const CUdeviceptr at = addressOf(words);
  cudaStream_t waiter = newStream(cudaStreamNonBlocking);
  cudaStream_t writer = newStream(cudaStreamNonBlocking);
  // The comparison is cyclic, so the first value comes before 2.
  ASSERT_OK(cuStreamWaitValue32(waiter, at, 2, CU_STREAM_WAIT_VALUE_GEQ));
  std::array<CUstreamBatchMemOpParams, 2> steps{};
  steps[0].waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_64,
                        at + 8,
                        {.value64 = uint64_t{1} << 40},
                        CU_STREAM_WAIT_VALUE_AND};
  steps[1].writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, at + 16, {.value = 9}};
  ASSERT_OK(cuStreamBatchMemOp(waiter, 2, steps.data(), 0));
  ASSERT_OK(cuStreamWriteValue64(writer, at + 8, uint64_t{3} << 40, 0));
  ASSERT_OK(cudaStreamSynchronize(writer));
  EXPECT_EQ(cudaStreamQuery(waiter), cudaErrorNotReady);
  ASSERT_OK(cuStreamWriteValue32(writer, at, 3, 0));
  ASSERT_OK(cudaStreamSynchronize(waiter));
  EXPECT_EQ(words[2], 9U);
  EXPECT_EQ(cuStreamWriteValue64(writer, at + 4, 0, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuStreamWaitValue32(writer, addressOf(&steps), 0, 0), CUDA_ERROR_INVALID_VALUE);
}

}  // namespace
