// What CUDA 11 and 12 programs get from the calls whose structures or signatures changed since.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>

#include "tests/loader/process.h"

namespace heddle::test {
namespace {

template <class... Arguments>
int call(const char* version, const char* name, Arguments... arguments) {
  void* library = dlopen((kLibraryFolder + "/libcudart.so." + version).c_str(), RTLD_NOW);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

// The offsets and sizes are those that the headers of CUDA 11.8, 12.0 and 12.9 give.
TEST(OlderRuntimes, GetTheirOwnLayoutOfTheProperties) {
  const std::map<size_t, int> fields = {
      {344, cudaDevAttrMaxGridDimZ},
      {348, cudaDevAttrClockRate},
      {360, cudaDevAttrComputeCapabilityMajor},
      {384, cudaDevAttrGpuOverlap},
      {388, cudaDevAttrMultiProcessorCount},
      {400, cudaDevAttrCanMapHostMemory},
      {408, cudaDevAttrMaxTexture1DWidth},
      {416, cudaDevAttrMaxTexture1DLinearWidth},
      {564, cudaDevAttrMaxSurfaceCubemapLayeredLayers},
      {568, cudaDevAttrSurfaceAlignment},
      {608, cudaDevAttrMemoryClockRate},
      {616, cudaDevAttrL2CacheSize},
      {640, cudaDevAttrMaxSharedMemoryPerMultiprocessor},
      {668, cudaDevAttrSingleToDoublePrecisionPerfRatio},
      {688, cudaDevAttrCooperativeLaunch},
      {696, cudaDevAttrMaxSharedMemoryPerBlockOptin},
      {720, cudaDevAttrReservedSharedMemoryPerBlock},
      {744, cudaDevAttrMemoryPoolsSupported},
  };
  const auto check = [&](const char* version, const char* name, size_t size) {
    std::array<int, 300> words{};
    words.fill(-7);
    ASSERT_EQ(call(version, name, words.data(), 0), cudaSuccess);
    EXPECT_STREQ(reinterpret_cast<char*>(words.data()), "Heddle CPU");
    for (const auto& [offset, attribute] : fields) {
      int value = 0;
      ASSERT_EQ(call(version, "cudaDeviceGetAttribute", &value, attribute, 0), cudaSuccess);
      EXPECT_EQ(words.at(offset / 4), offset < size ? value : -7) << name << " at " << offset;
    }
    EXPECT_EQ(words.at(size / 4 - 1), 0);
    EXPECT_EQ(words.at(size / 4), -7);
  };
  check("11.0", "cudaGetDeviceProperties", 728);
  check("12", "cudaGetDeviceProperties", 728);
  check("12", "cudaGetDeviceProperties_v2", 1032);
}

TEST(OlderRuntimes, KeepTheirVersionsAndSignatures) {
  for (const auto& [version, number] : {std::pair{"11.0", 11080}, {"12", 12090}}) {
    int found = 0;
    void* memory = nullptr;
    ASSERT_EQ(call(version, "cudaRuntimeGetVersion", &found), cudaSuccess);
    EXPECT_EQ(found, number);
    ASSERT_EQ(call(version, "cudaMallocManaged", &memory, 64UL, cudaMemAttachGlobal), cudaSuccess);
    EXPECT_EQ(call(version, "cudaMemPrefetchAsync", memory, 64UL, cudaCpuDeviceId, nullptr), 0);
    EXPECT_EQ(call(version, "cudaMemAdvise", memory, 64UL, cudaMemAdviseSetAccessedBy, 0), 0);
    std::array<void*, 4> attributes{nullptr, nullptr, nullptr, &found};
    EXPECT_EQ(call(version, "cudaPointerGetAttributes", attributes.data(), memory), cudaSuccess);
    EXPECT_EQ(attributes[2], memory);
    EXPECT_EQ(attributes[3], &found);
    EXPECT_EQ(call(version, "cudaFree", memory), cudaSuccess);
  }
}

}  // namespace
}  // namespace heddle::test
