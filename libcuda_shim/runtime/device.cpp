// The runtime's calls on errors, versions, devices and their settings.
#include "libcuda_shim/core/device.h"

#include <cuda_runtime_api.h>

#include <span>
#include <utility>

#include "libcuda_shim/core/calls/call.h"
#include "libcuda_shim/core/context.h"
#include "libcuda_shim/core/thread.h"
#include "libcuda_shim/exports/entry.h"
#include "libcuda_shim/exports/version.h"
#include "libcuda_shim/runtime/twin.h"

using namespace heddle::device;

namespace {

constexpr const char* kUnknownCode = "unrecognised error code";

// The device of the current context, which this does not start.
Device& currentDevice() {
  const auto context = findContext(currentContextHandle());
  return context ? context->device() : *findDevice(thisThread().default_device);
}

cudaError_t tracedError(const char* name, cudaError_t error) {
  if (tracing) traceCall(Api::Runtime, name, error);
  return error;
}

Status setDevice(Device& device) {
  thisThread().default_device = device.ordinal();
  setCurrentContext(handleOf(device.primary()));
  return device.activatePrimary(Api::Runtime);
}

Status initDevice(Device& device, unsigned device_flags, unsigned flags) {
  if ((flags & ~cudaInitDeviceFlagsAreValid) != 0) return cudaErrorInvalidValue;
  if (flags != 0) HEDDLE_CHECK(device.primary().setFlags(device_flags));
  return device.activatePrimary(Api::Runtime);
}

Status setValidDevices(const int* ordinals, int count) {
  if (count < 0 || (count > 0 && ordinals == nullptr)) return cudaErrorInvalidValue;
  for (const int ordinal : std::span(ordinals, count)) {
    if (findDevice(ordinal) == nullptr) return cudaErrorInvalidDevice;
  }
  thisThread().default_device = count > 0 ? ordinals[0] : 0;
  return cudaSuccess;
}

Status enablePeer(Context& context, Device& peer, unsigned flags) {
  return context.enablePeer(peer.primary(), flags);
}

Status disablePeer(Context& context, Device& peer) { return context.disablePeer(peer.primary()); }

cudaError_t answer(const char* name, int* result, int value) {
  if (result == nullptr) return finishCall(Api::Runtime, name, cudaErrorInvalidValue);
  *result = value;
  return finishCall(Api::Runtime, name, cudaSuccess, {traced<int&>(result, cudaSuccess)});
}

}  // namespace

void heddle::exports::setLastError(cudaError_t error) { thisThread().last_error = error; }

extern "C" {

cudaError_t cudaGetLastError() {
  return tracedError(__func__, std::exchange(thisThread().last_error, cudaSuccess));
}

cudaError_t cudaPeekAtLastError() { return tracedError(__func__, thisThread().last_error); }

const char* cudaGetErrorName(cudaError_t error) {
  const char* name = errorName(Api::Runtime, error);
  return name != nullptr ? name : kUnknownCode;
}

const char* cudaGetErrorString(cudaError_t error) {
  const char* description = errorDescription(Api::Runtime, error);
  return description != nullptr ? description : kUnknownCode;
}

cudaError_t cudaDriverGetVersion(int* version) {
  return answer(__func__, version, heddle::exports::kDriverVersion);
}

// Programs compare this with the headers they were built with, so it is of their major version.
cudaError_t cudaRuntimeGetVersion(int* version) {
  const int major = heddle::exports::caller().runtime_major;
  return answer(__func__, version, major == 11 ? 11080 : major == 12 ? 12090 : kCudaVersion);
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (count != nullptr) *count = 0;
  return runtimeCall(__func__, [](int& out) { out = deviceCount(); }, count);
}

cudaError_t cudaGetDevice(int* device) {
  return runtimeCall(__func__, [](int& out) { out = currentDevice().ordinal(); }, device);
}

cudaError_t cudaSetDevice(int device) { return runtimeCall(__func__, setDevice, device); }

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags) {
  return runtimeCall(__func__, initDevice, device, device_flags, flags);
}

cudaError_t cudaSetValidDevices(int* devices, int count) {
  return runtimeCall(__func__, setValidDevices, devices, count);
}

// All devices are alike, so the first is the best match.
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  return runtimeCall(__func__, [](int& out, const cudaDeviceProp&) { out = 0; }, device, wanted);
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return runtimeCall(
      __func__, [](unsigned value) { return currentDevice().primary().setFlags(value); }, flags);
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return runtimeCall(
      __func__, [](Context& context, unsigned& out) { out = context.flags | cudaDeviceMapHost; },
      kCurrent, flags);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return runtimeCall(__func__, getAttribute, value, attribute, device);
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int capacity, int device) {
  return runtimeCall(__func__, getPciBusId, text, capacity, device);
}

cudaError_t cudaDeviceGetByPCIBusId(int* device, const char* text) {
  return runtimeCall(__func__, findByPciBusId, device, text);
}

cudaError_t cudaDeviceSynchronize() { return runtimeCall(__func__, synchroniseContext, kCurrent); }

cudaError_t cudaDeviceReset() {
  return runtimeCall(__func__, [] { currentDevice().resetPrimary(); });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return runtimeCall(__func__, &Context::setLimit, kCurrent, limit, value);
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return runtimeCall(__func__, &Context::getLimit, kCurrent, value, limit);
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache config) {
  return runtimeCall(__func__, setCacheConfig, kCurrent, config);
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* config) {
  return runtimeCall(__func__, getCacheConfig<cudaFuncCache>, kCurrent, config);
}

cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig config) {
  return runtimeCall(__func__, setBankConfig, kCurrent, config);
}

cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* config) {
  return runtimeCall(__func__, getBankConfig<cudaSharedMemConfig>, kCurrent, config);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return runtimeCall(__func__, getPriorityRange, kCurrent, least, greatest);
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return runtimeCall(__func__, canAccessPeer, can, device, peer);
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attribute, int source,
                                      int destination) {
  return runtimeCall(__func__, getPeerAttribute, value, attribute, source, destination);
}

cudaError_t cudaDeviceGetHostAtomicCapabilities(unsigned* capabilities,
                                                const cudaAtomicOperation* operations,
                                                unsigned count, int device) {
  return runtimeCall(__func__, getAtomicCapabilities, capabilities,
                     twin<const CUatomicOperation>(operations), count, device);
}

cudaError_t cudaDeviceGetP2PAtomicCapabilities(unsigned* capabilities,
                                               const cudaAtomicOperation* operations,
                                               unsigned count, int source, int destination) {
  return runtimeCall(__func__, getPeerAtomicCapabilities, capabilities,
                     twin<const CUatomicOperation>(operations), count, source, destination);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return runtimeCall(__func__, enablePeer, kCurrent, peer, flags);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return runtimeCall(__func__, disablePeer, kCurrent, peer);
}

cudaError_t cudaCtxResetPersistingL2Cache() { return runtimeCall(__func__, acceptHint, kCurrent); }

cudaError_t cudaProfilerStart() { return runtimeCall(__func__, acceptHint, kCurrent); }

cudaError_t cudaProfilerStop() { return runtimeCall(__func__, acceptHint, kCurrent); }

// Older names, which CUDA 13 dropped.

// These converted for devices that had no doubles.
cudaError_t cudaSetDoubleForDevice(double* value) {
  return runtimeCall(__func__, [](double&) {}, value);
}

cudaError_t cudaSetDoubleForHost(double* value) {
  return runtimeCall(__func__, [](double&) {}, value);
}

cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }

cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

cudaError_t cudaThreadSetLimit(cudaLimit limit, size_t value) {
  return cudaDeviceSetLimit(limit, value);
}

cudaError_t cudaThreadGetLimit(size_t* value, cudaLimit limit) {
  return cudaDeviceGetLimit(value, limit);
}

cudaError_t cudaThreadSetCacheConfig(cudaFuncCache config) {
  return cudaDeviceSetCacheConfig(config);
}

cudaError_t cudaThreadGetCacheConfig(cudaFuncCache* config) {
  return cudaDeviceGetCacheConfig(config);
}

}  // extern "C"
