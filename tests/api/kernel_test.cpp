// Modules, libraries, functions and launches, on hand-written PTX.
#include <bit>
#include <string>

#include "tests/api/fixture.h"

namespace {

constexpr const char* kPtx = R"(.version 7.1
.target sm_75
.address_size 64
.visible .global .align 4 .u32 table[4] = {10, 20};
.visible .global .align 8 .u64 second = generic(table) + 4;
.visible .global .attribute(.managed) .align 4 .u32 common = 3;

// Adds `amount` and the value that `second` points to, once for each thread.
.visible .entry add(.param .u8 amount, .param .u64 sum) .maxntid 128, 1, 1 {
  .reg .b32 %r<3>;
  .reg .b64 %a<2>;
  ld.param.u8 %r0, [amount];
  ld.param.u64 %a0, [sum];
  ld.global.u64 %a1, [second];
  ld.u32 %r1, [%a1];
  add.u32 %r0, %r0, %r1;
  atom.global.add.u32 %r2, [%a0], %r0;
  ret;
}

.visible .entry last(.param .align 4 .b8 values[4000], .param .u64 out) {
  .shared .align 4 .u32 tile[4096];
  .reg .b32 %r;
  .reg .b64 %a;
  ld.param.u32 %r, [values+3996];
  st.shared.u32 [tile], %r;
  ld.shared.u32 %r, [tile];
  ld.param.u64 %a, [out];
  st.global.u32 [%a], %r;
  ret;
}
)";

class Kernels : public Api {
 protected:
  void SetUp() override {
    Api::SetUp();
    ASSERT_OK(cuModuleLoadData(&module, kPtx));
    ASSERT_OK(cuModuleGetFunction(&add, module, "add"));
    ASSERT_OK(cuModuleGetFunction(&last, module, "last"));
    sum = upload<int>({0});
  }

  cudaError_t launchAdd(const void* kernel, dim3 grid, dim3 block, size_t shared_bytes = 0) {
    unsigned char amount = 1;
    void* arguments[] = {&amount, &sum};
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, nullptr);
  }

  CUmodule module = nullptr;
  CUfunction add = nullptr;
  CUfunction last = nullptr;
  int* sum = nullptr;
};

TEST_F(Kernels, VariablesStartWithTheirValuesAndAddresses) {
  CUdeviceptr table = 0;
  size_t size = 0;
  ASSERT_OK(cuModuleGetGlobal(&table, &size, module, "table"));
  EXPECT_EQ(size, 16U);
  EXPECT_EQ(download(std::bit_cast<int*>(table), 4), (std::vector{10, 20, 0, 0}));
  ASSERT_OK(launchAdd(add, {2, 3}, 5));
  ASSERT_OK(cuMemsetD32(table + 4, 999, 1));
  ASSERT_OK(launchAdd(add, 1, 1));
  EXPECT_EQ(download(sum, 1)[0], 30 * 21 + 1000);
  EXPECT_EQ(cuMemFree(table), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuModuleGetGlobal(&table, &size, module, "absent"), CUDA_ERROR_NOT_FOUND);
}

TEST_F(Kernels, AQueuedLaunchKeepsItsArgumentsAndItsModule) {
  Gate gate(nullptr);
  std::vector<int> values(1000, 77);
  void* arguments[] = {values.data(), &sum};
  ASSERT_OK(cuLaunchKernel(last, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  ASSERT_OK(launchAdd(add, 1, 1));
  values.back() = 0;
  ASSERT_OK(cuModuleUnload(module));
  EXPECT_EQ(cuLaunchKernel(last, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr),
            CUDA_ERROR_INVALID_HANDLE);
  gate.open();
  EXPECT_EQ(download(sum, 1)[0], 77 + 21);
}

TEST_F(Kernels, ArgumentsMayComePacked) {
  struct {
    unsigned char amount;
    int* sum;
  } packed{200, sum};
  size_t size = sizeof packed;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1};
  ASSERT_OK(cuLaunchKernelEx(&config, add, nullptr, extra));
  EXPECT_EQ(download(sum, 1)[0], 220);
  --size;
  EXPECT_EQ(cuLaunchKernelEx(&config, add, nullptr, extra), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuLaunchKernelEx(&config, add, nullptr, nullptr), CUDA_ERROR_INVALID_VALUE);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
TEST_F(Kernels, TheOldestLaunchCallsKeepTheirSetupInTheFunction) {
  ASSERT_OK(cuFuncSetBlockShape(add, 2, 2, 1));
  ASSERT_OK(cuParamSeti(add, 0, 5));
  ASSERT_OK(cuParamSetv(add, 8, &sum, sizeof sum));
  ASSERT_OK(cuParamSetSize(add, 16));
  ASSERT_OK(cuLaunchGrid(add, 3, 2));
  ASSERT_OK(cuParamSeti(add, 0, 6));
  ASSERT_OK(cuLaunch(add));
  EXPECT_EQ(download(sum, 1)[0], 24 * 25 + 4 * 26);
}

TEST_F(Kernels, LaunchesPastTheLimitsAreRefused) {
  EXPECT_EQ(launchAdd(add, 0, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launchAdd(add, 1, {1, 1, 65}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launchAdd(add, 1, 129), cudaErrorInvalidValue);
  EXPECT_EQ(launchAdd(add, 1, 1, size_t{1} << 32), cudaErrorInvalidValue);
  EXPECT_EQ(launchAdd(add, 1, 1, 50'000), cudaErrorInvalidValue);
  EXPECT_EQ(launchAdd(this, 1, 1), cudaErrorInvalidDeviceFunction);
  ASSERT_OK(cuFuncSetAttribute(add, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 50'000));
  ASSERT_OK(launchAdd(add, 1, 1, 50'000));
  EXPECT_EQ(download(sum, 1)[0], 21);
}

TEST_F(Kernels, OccupancyFollowsThreadsAndSharedMemory) {
  cudaFuncAttributes attributes{};
  ASSERT_OK(cudaFuncGetAttributes(&attributes, last));
  EXPECT_EQ(attributes.sharedSizeBytes, 16384U);
  EXPECT_EQ(attributes.maxDynamicSharedSizeBytes, 32768);
  int blocks = 0;
  int threads = 0;
  ASSERT_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 100, 0));
  EXPECT_EQ(blocks, 12);
  ASSERT_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, last, 32, 0));
  EXPECT_EQ(blocks, 5);
  ASSERT_OK(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, last, nullptr, 0, 0));
  EXPECT_EQ(threads, 768);
  std::vector<int> values(1000);
  void* arguments[] = {values.data(), &sum};
  EXPECT_EQ(cudaLaunchCooperativeKernel(last, blocks + 1, threads, arguments, 0, nullptr),
            cudaErrorCooperativeLaunchTooLarge);
}

TEST_F(Kernels, ALibraryHasVariablesInEachContextButSharesManagedOnes) {
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  CUcontext other = nullptr;
  CUdeviceptr table[2] = {};
  CUdeviceptr common[2] = {};
  ASSERT_OK(cuLibraryLoadData(&library, kPtx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  ASSERT_OK(cuLibraryGetKernel(&kernel, library, "add"));
  for (int i = 0; i < 2; ++i) {
    if (i == 1) ASSERT_OK(cuCtxCreate(&other, nullptr, 0, 0));
    ASSERT_OK(cuLibraryGetGlobal(&table[i], nullptr, library, "table"));
    ASSERT_OK(cuLibraryGetManaged(&common[i], nullptr, library, "common"));
    ASSERT_OK(launchAdd(kernel, 1, 1));
  }
  ASSERT_OK(cuCtxDestroy(other));
  EXPECT_NE(table[0], table[1]);
  EXPECT_EQ(common[0], common[1]);
  EXPECT_EQ(*std::bit_cast<int*>(common[0]), 3);
  EXPECT_EQ(download(sum, 1)[0], 42);
  ASSERT_OK(cuLibraryUnload(library));
  EXPECT_EQ(launchAdd(kernel, 1, 1), cudaErrorInvalidDeviceFunction);
}

TEST_F(Kernels, BrokenPtxIsReportedWithItsLine) {
  std::string text = kPtx;
  text.replace(text.find("add.u32 %r0"), 3, "zzz");
  char log[200] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, std::bit_cast<void*>(sizeof log)};
  EXPECT_EQ(cuModuleLoadDataEx(&module, text.c_str(), 2, options, values), CUDA_ERROR_INVALID_PTX);
  EXPECT_NE(std::string(log).find("line 16"), std::string::npos) << log;
  EXPECT_EQ(cuModuleLoad(&module, "absent.ptx"), CUDA_ERROR_FILE_NOT_FOUND);
}

TEST_F(Kernels, AFaultStopsLaterWorkAndSticksUntilAReset) {
  sum = nullptr;
  ASSERT_OK(launchAdd(add, 1, 1));
  bool ran = false;
  cudaError_t told = cudaSuccess;
  const auto tell = [](cudaStream_t, cudaError_t status, void* out) {
    *static_cast<cudaError_t*>(out) = status;
  };
  ASSERT_OK(cudaLaunchHostFunc(nullptr, [](void* out) { *static_cast<bool*>(out) = true; }, &ran));
  ASSERT_OK(cudaStreamAddCallback(nullptr, tell, &told, 0));
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  EXPECT_FALSE(ran);
  EXPECT_EQ(told, cudaErrorIllegalAddress);
  CUdeviceptr memory = 0;
  EXPECT_EQ(cuMemAlloc(&memory, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cudaGetLastError(), cudaErrorIllegalAddress);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  ASSERT_OK(cudaDeviceReset());
  EXPECT_EQ(download(upload<int>({4}), 1)[0], 4);
}

}  // namespace
