// The one device, which has the limits of the GPU model that `heddle run` presents.

namespace heddle {
inline constexpr const GpuModel& kModel = gpuModelFor(HEDDLE_ARCHITECTURE);
}  // namespace heddle

enum cudaComputeMode {
  cudaComputeModeDefault,
  cudaComputeModeExclusive,
  cudaComputeModeProhibited,
  cudaComputeModeExclusiveProcess
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout
};
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
inline constexpr unsigned cudaDeviceScheduleAuto = 0, cudaDeviceScheduleSpin = 1,
                          cudaDeviceScheduleYield = 2, cudaDeviceScheduleBlockingSync = 4,
                          cudaDeviceBlockingSync = 4, cudaDeviceMapHost = 8;

// The field of cudaDeviceProp, its type, the attribute and its number, and the value.
// clang-format off
#define HEDDLE_PROPERTIES(row) \
  row(maxThreadsPerBlock, int, MaxThreadsPerBlock, 1, heddle::kModel.kBlockThreads) \
  row(sharedMemPerBlock, size_t, MaxSharedMemoryPerBlock, 8, heddle::kModel.kDefaultSharedBytes) \
  row(totalConstMem, size_t, TotalConstantMemory, 9, heddle::kModel.kConstantBytes) \
  row(warpSize, int, WarpSize, 10, heddle::kModel.kWarpThreads) \
  row(memPitch, size_t, MaxPitch, 11, INT_MAX) \
  row(regsPerBlock, int, MaxRegistersPerBlock, 12, heddle::kModel.kRegisters) \
  row(clockRate, int, ClockRate, 13, 1'000'000) \
  row(textureAlignment, size_t, TextureAlignment, 14, 512) \
  row(deviceOverlap, int, GpuOverlap, 15, 0) \
  row(multiProcessorCount, int, MultiProcessorCount, 16, heddle::kModel.multiprocessors) \
  row(kernelExecTimeoutEnabled, int, KernelExecTimeout, 17, 0) \
  row(integrated, int, Integrated, 18, 0) \
  row(canMapHostMemory, int, CanMapHostMemory, 19, 1) \
  row(computeMode, int, ComputeMode, 20, cudaComputeModeDefault) \
  row(concurrentKernels, int, ConcurrentKernels, 31, 0) \
  row(ECCEnabled, int, EccEnabled, 32, 0) \
  row(pciBusID, int, PciBusId, 33, 0) \
  row(pciDeviceID, int, PciDeviceId, 34, 0) \
  row(memoryClockRate, int, MemoryClockRate, 36, 1'000'000) \
  row(memoryBusWidth, int, GlobalMemoryBusWidth, 37, 64) \
  row(l2CacheSize, int, L2CacheSize, 38, 1 << 20) \
  row(maxThreadsPerMultiProcessor, int, MaxThreadsPerMultiProcessor, 39, heddle::kModel.resident_threads) \
  row(asyncEngineCount, int, AsyncEngineCount, 40, 0) \
  row(unifiedAddressing, int, UnifiedAddressing, 41, 1) \
  row(pciDomainID, int, PciDomainId, 50, 0) \
  row(major, int, ComputeCapabilityMajor, 75, heddle::kModel.majorVersion()) \
  row(minor, int, ComputeCapabilityMinor, 76, heddle::kModel.minorVersion()) \
  row(streamPrioritiesSupported, int, StreamPrioritiesSupported, 78, 0) \
  row(sharedMemPerMultiprocessor, size_t, MaxSharedMemoryPerMultiprocessor, 81, heddle::kModel.shared_bytes) \
  row(regsPerMultiprocessor, int, MaxRegistersPerMultiprocessor, 82, heddle::kModel.kRegisters) \
  row(managedMemory, int, ManagedMemory, 83, 1) \
  row(pageableMemoryAccess, int, PageableMemoryAccess, 88, 1) \
  row(concurrentManagedAccess, int, ConcurrentManagedAccess, 89, 1) \
  row(cooperativeLaunch, int, CooperativeLaunch, 95, 1) \
  row(sharedMemPerBlockOptin, size_t, MaxSharedMemoryPerBlockOptin, 97, heddle::kModel.maxSharedBytes()) \
  row(maxBlocksPerMultiProcessor, int, MaxBlocksPerMultiprocessor, 106, heddle::kModel.resident_blocks)
// clang-format on

#define HEDDLE_PROPERTY_FIELD(field, T, attribute, number, value) T field = value;
#define HEDDLE_PROPERTY_NUMBER(field, T, attribute, number, value) cudaDevAttr##attribute = number,
#define HEDDLE_PROPERTY_CASE(field, T, attribute, number, value) \
  case cudaDevAttr##attribute: return heddle::answer(result, value);

struct cudaDeviceProp {
  char name[256] = "Heddle serial";
  size_t totalGlobalMem = 0;
  int maxThreadsDim[3] = {heddle::kModel.kMaxBlock[0], heddle::kModel.kMaxBlock[1],
                          heddle::kModel.kMaxBlock[2]};
  int maxGridSize[3] = {heddle::kModel.kMaxGrid[0], heddle::kModel.kMaxGrid[1],
                        heddle::kModel.kMaxGrid[2]};
  HEDDLE_PROPERTIES(HEDDLE_PROPERTY_FIELD)
};

enum cudaDeviceAttr {
  cudaDevAttrMaxBlockDimX = 2,
  cudaDevAttrMaxBlockDimY,
  cudaDevAttrMaxBlockDimZ,
  cudaDevAttrMaxGridDimX,
  cudaDevAttrMaxGridDimY,
  cudaDevAttrMaxGridDimZ,
  HEDDLE_PROPERTIES(HEDDLE_PROPERTY_NUMBER)
};

namespace heddle {

inline constexpr cudaDeviceProp kDevice;
inline size_t limits[] = {kModel.kLocalBytes, 1 << 20, 8 << 20};  // by cudaLimit
inline size_t dynamic_shared_limit = 0;                           // the most that any kernel asked

inline size_t totalMemory() {
  struct sysinfo machine;
  sysinfo(&machine);
  return machine.totalram / 4 * 3 * machine.mem_unit;
}

// A kernel's static shared memory, and its __launch_bounds__.
struct Needs {
  Needs(size_t shared_bytes = 0, int bound = 0, int least_blocks = 0)
      : shared_bytes(shared_bytes),
        most_threads(bound > 0 && bound < kModel.kBlockThreads ? bound : kModel.kBlockThreads),
        least_blocks(least_blocks) {}

  // The blocks that a multiprocessor holds at once. As on a GPU, the bound does not count.
  int occupancy(int threads, size_t dynamic_bytes) const {
    const Lock lock;
    const bool fits = dynamic_bytes <= dynamic_shared_limit ||
                      shared_bytes + dynamic_bytes <= kDevice.sharedMemPerBlock;
    if (!fits || threads > kModel.kBlockThreads) return 0;
    return kModel.occupancy(threads, shared_bytes + dynamic_bytes);
  }

  // What a program is told. Registers count only if the kernel asks for a number of blocks.
  int reportedOccupancy(int threads, size_t dynamic_bytes) const {
    const int blocks = occupancy(threads, dynamic_bytes);
    if (least_blocks == 0) return blocks;
    const int registers = kModel.registersWithin(most_threads, least_blocks);
    return std::min(blocks, kModel.blocksByRegisters(registers, threads));
  }

  size_t shared_bytes;
  int most_threads;
  int least_blocks;
};

}  // namespace heddle

inline cudaError_t cudaGetDeviceCount(int* count) { return heddle::answer(count, 1); }
inline cudaError_t cudaGetDevice(int* device) { return heddle::answer(device, 0); }
inline cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) {
  return cudaGetDevice(device);
}
inline cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : heddle::refuse(cudaErrorInvalidDevice);
}
inline cudaError_t cudaDriverGetVersion(int* version) {
  return heddle::answer(version, CUDA_VERSION);
}
inline cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* result, int device) {
  if (const cudaError_t error = cudaSetDevice(device)) return error;
  cudaDeviceProp properties;
  properties.totalGlobalMem = heddle::totalMemory();
  return heddle::answer(result, properties);
}

inline cudaError_t cudaDeviceGetAttribute(int* result, cudaDeviceAttr attribute, int device) {
  if (const cudaError_t error = cudaSetDevice(device)) return error;
  switch (attribute) {
    HEDDLE_PROPERTIES(HEDDLE_PROPERTY_CASE)
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY:
    case cudaDevAttrMaxBlockDimZ:
      return heddle::answer(result,
                            heddle::kDevice.maxThreadsDim[attribute - cudaDevAttrMaxBlockDimX]);
    case cudaDevAttrMaxGridDimX:
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ:
      return heddle::answer(result,
                            heddle::kDevice.maxGridSize[attribute - cudaDevAttrMaxGridDimX]);
  }
  return heddle::refuse(cudaErrorInvalidValue);
}

inline cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return heddle::answer(value, heddle::limits[limit]);
}

inline cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  if (limit == cudaLimitStackSize && value > heddle::kModel.kLocalBytes)
    return heddle::refuse(cudaErrorInvalidValue);
  return heddle::answer(&heddle::limits[limit], value);
}

// Hints, which mean nothing on a CPU.
inline cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }
template <class Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel*, cudaFuncCache) {
  return cudaSuccess;
}
