// The part of NVML that lists devices and gives their names and memory.
#include <cuda.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "libcuda_shim/libraries/support.h"

namespace heddle::libraries::nvml {
namespace {

enum class Status : int {
  Success = 0,
  Uninitialized = 1,
  InvalidArgument = 2,
  NotSupported = 3,
  NotFound = 6,
  InsufficientSize = 7,
  DriverNotLoaded = 9,
  VersionMismatch = 25,
  Unknown = 999,
};

// A device's ordinal plus 1.
enum class Device : uintptr_t {};

// The first release of NVIDIA's driver for the version of CUDA that Heddle reports.
constexpr const char* kDriverVersion = "580.65.06";

std::atomic<int> users = 0;

Status start() {
  if (cuInit(0) != CUDA_SUCCESS) return Status::DriverNotLoaded;
  ++users;
  return Status::Success;
}

Status stop() {
  int count = users;
  while (count > 0 && !users.compare_exchange_weak(count, count - 1)) {
  }
  return count > 0 ? Status::Success : Status::Uninitialized;
}

const char* describe(Status status) {
  switch (status) {
    case Status::Success: return "Success";
    case Status::Uninitialized: return "Uninitialized";
    case Status::InvalidArgument: return "Invalid Argument";
    case Status::NotSupported: return "Not Supported";
    case Status::NotFound: return "Not Found";
    case Status::InsufficientSize: return "Insufficient Size";
    case Status::DriverNotLoaded: return "Driver Not Loaded";
    case Status::VersionMismatch: return "Argument Version Mismatch";
    default: return "Unknown Error";
  }
}

template <class T>
Status store(T* result, T value) {
  if (users == 0) return Status::Uninitialized;
  if (result == nullptr) return Status::InvalidArgument;
  *result = value;
  return Status::Success;
}

Status storeText(char* result, unsigned capacity, const char* text) {
  if (users == 0) return Status::Uninitialized;
  if (result == nullptr) return Status::InvalidArgument;
  if (std::strlen(text) >= capacity) return Status::InsufficientSize;
  std::strcpy(result, text);
  return Status::Success;
}

unsigned deviceCount() {
  int count = 0;
  cuDeviceGetCount(&count);
  return count;
}

template <class Query>
Status withDevice(Device device, const Query& query) {
  if (users == 0) return Status::Uninitialized;
  const uintptr_t ordinal = static_cast<uintptr_t>(device) - 1;
  return ordinal < deviceCount() ? query(static_cast<CUdevice>(ordinal)) : Status::InvalidArgument;
}

Status getDriverVersion(char* text, unsigned capacity) {
  return storeText(text, capacity, kDriverVersion);
}

Status getOwnVersion(char* text, unsigned capacity) {
  std::array<char, 32> version{};
  std::snprintf(version.data(), version.size(), "%d.%s", CUDA_VERSION / 1000, kDriverVersion);
  return storeText(text, capacity, version.data());
}

Status getCudaVersion(int* version) {
  return cuDriverGetVersion(version) == CUDA_SUCCESS ? Status::Success : Status::InvalidArgument;
}

Status getCount(unsigned* count) { return store(count, deviceCount()); }

Status findByIndex(unsigned index, Device* result) {
  const Device device{uintptr_t{index} + 1};
  return withDevice(device, [&](CUdevice /*ordinal*/) { return store(result, device); });
}

Status getIndex(Device device, unsigned* index) {
  return withDevice(device, [&](CUdevice ordinal) { return store<unsigned>(index, ordinal); });
}

Status getName(Device device, char* text, unsigned capacity) {
  return withDevice(device, [&](CUdevice ordinal) {
    std::array<char, 256> name{};
    cuDeviceGetName(name.data(), name.size(), ordinal);
    return storeText(text, capacity, name.data());
  });
}

using UuidText = std::array<char, 41>;

UuidText uuidOf(CUdevice ordinal) {
  CUuuid uuid{};
  cuDeviceGetUuid(&uuid, ordinal);
  UuidText text{"GPU"};
  char* end = text.data() + 3;
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) *end++ = '-';
    end += std::snprintf(end, 3, "%02x", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

Status getUuid(Device device, char* text, unsigned capacity) {
  return withDevice(
      device, [&](CUdevice ordinal) { return storeText(text, capacity, uuidOf(ordinal).data()); });
}

Status findByUuid(const char* uuid, Device* result) {
  if (users == 0) return Status::Uninitialized;
  if (uuid == nullptr) return Status::InvalidArgument;
  for (unsigned index = 0; index < deviceCount(); ++index) {
    if (std::strcmp(uuid, uuidOf(index).data()) == 0) return findByIndex(index, result);
  }
  return Status::NotFound;
}

Status findByBus(const char* bus, Device* result) {
  if (users == 0) return Status::Uninitialized;
  CUdevice ordinal = 0;
  return cuDeviceGetByPCIBusId(&ordinal, bus) == CUDA_SUCCESS ? findByIndex(ordinal, result)
                                                              : Status::NotFound;
}

Status getCapability(Device device, int* major, int* minor) {
  return withDevice(device, [&](CUdevice ordinal) {
    const bool stored =
        cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal) == 0 &&
        cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal) == 0;
    return stored ? Status::Success : Status::InvalidArgument;
  });
}

struct Memory {
  size_t total, free, used;
};

Status getMemory(Device device, Memory* result) {
  return withDevice(device, [&](CUdevice ordinal) {
    CUcontext context = nullptr;
    if (cuDevicePrimaryCtxRetain(&context, ordinal) != CUDA_SUCCESS) return Status::Unknown;
    Memory memory{};
    cuCtxPushCurrent(context);
    const CUresult error = cuMemGetInfo(&memory.free, &memory.total);
    cuCtxPopCurrent(&context);
    cuDevicePrimaryCtxRelease(ordinal);
    memory.used = memory.total - memory.free;
    return error == CUDA_SUCCESS ? store(result, memory) : Status::Unknown;
  });
}

struct VersionedMemory {
  unsigned version;
  size_t total, reserved, free, used;
};

Status getVersionedMemory(Device device, VersionedMemory* result) {
  constexpr unsigned kVersion = sizeof(VersionedMemory) | 2 << 24;
  Memory memory{};
  if (const Status status = getMemory(device, &memory); status != Status::Success) return status;
  if (result != nullptr && result->version != kVersion) return Status::VersionMismatch;
  return store(result, {kVersion, memory.total, 0, memory.free, memory.used});
}

#define HEDDLE_TWO_VERSIONS(name, function) \
  HEDDLE_EXPORT(name, function);            \
  HEDDLE_EXPORT(name "_v2", function)

[[gnu::used]] void exportNames() {
  HEDDLE_TWO_VERSIONS("nvmlInit", start);
  HEDDLE_EXPORT("nvmlInitWithFlags", start);
  HEDDLE_EXPORT("nvmlShutdown", stop);
  HEDDLE_EXPORT("nvmlErrorString", describe);
  HEDDLE_EXPORT("nvmlSystemGetDriverVersion", getDriverVersion);
  HEDDLE_EXPORT("nvmlSystemGetNVMLVersion", getOwnVersion);
  HEDDLE_TWO_VERSIONS("nvmlSystemGetCudaDriverVersion", getCudaVersion);
  HEDDLE_TWO_VERSIONS("nvmlDeviceGetCount", getCount);
  HEDDLE_TWO_VERSIONS("nvmlDeviceGetHandleByIndex", findByIndex);
  HEDDLE_TWO_VERSIONS("nvmlDeviceGetHandleByPciBusId", findByBus);
  HEDDLE_EXPORT("nvmlDeviceGetHandleByUUID", findByUuid);
  HEDDLE_EXPORT("nvmlDeviceGetIndex", getIndex);
  HEDDLE_EXPORT("nvmlDeviceGetName", getName);
  HEDDLE_EXPORT("nvmlDeviceGetUUID", getUuid);
  HEDDLE_EXPORT("nvmlDeviceGetCudaComputeCapability", getCapability);
  HEDDLE_EXPORT("nvmlDeviceGetMemoryInfo", getMemory);
  HEDDLE_EXPORT("nvmlDeviceGetMemoryInfo_v2", getVersionedMemory);
}

}  // namespace
}  // namespace heddle::libraries::nvml

// The usual questions about a card, which a CPU cannot answer.
asm(HEDDLE_LACKS_MACRO(nvmlDeviceGet, 3) R"(
lacks Architecture, Brand, ClockInfo, ComputeMode, ComputeRunningProcesses_v3, CpuAffinity
lacks CurrPcieLinkGeneration, CurrPcieLinkWidth, CurrentClocksThrottleReasons, DecoderUtilization
lacks EccMode, EncoderUtilization, EnforcedPowerLimit, FanSpeed, FieldValues
lacks GraphicsRunningProcesses_v3, MaxClockInfo, MaxPcieLinkGeneration, MaxPcieLinkWidth, MigMode
lacks MinorNumber, NvLinkCapability, NvLinkRemotePciInfo_v2, NvLinkState, P2PStatus, PciInfo_v3
lacks PcieThroughput, PerformanceState, PersistenceMode, PowerManagementLimit, PowerState
lacks PowerUsage, Serial, Temperature, TemperatureThreshold, TotalEnergyConsumption
lacks UtilizationRates, VbiosVersion
)");
