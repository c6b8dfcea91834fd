// The runtime's calls that allocate and describe memory.
#include "libcuda_shim/device/memory.h"

#include <cuda_runtime_api.h>

#include "libcuda_shim/device/call.h"
#include "libcuda_shim/device/device.h"
#include "libcuda_shim/device/stream.h"

using namespace heddle::device;

namespace {

Status allocate3D(Context& context, cudaPitchedPtr& memory, cudaExtent extent) {
  memory = {.xsize = extent.width, .ysize = extent.height};
  return allocatePitched(context, memory.ptr, memory.pitch, extent.width, extent.height,
                         extent.depth);
}

// Sets no more than the fields that every version of the structure has.
void getPointerAttributes(cudaPointerAttributes& attributes, const void* pointer) {
  const auto range = findRange(pointer);
  void* address = const_cast<void*>(pointer);
  attributes.type = cudaMemoryTypeUnregistered;
  if (range)
    attributes.type = range->kind == MemoryKind::Managed ? cudaMemoryTypeManaged
                      : range->onHost()                  ? cudaMemoryTypeHost
                                                         : cudaMemoryTypeDevice;
  attributes.device = range ? range->device : cudaInvalidDeviceId;
  attributes.devicePointer = range ? address : nullptr;
  attributes.hostPointer = attributes.type != cudaMemoryTypeDevice ? address : nullptr;
}

int deviceOf(cudaMemLocation location) { return deviceOfLocation(location.type, location.id); }

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return runtimeCall(__func__, allocateDevice, kCurrent, pointer, size);
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return runtimeCall(__func__, allocatePitched, kCurrent, pointer, pitch, width, height, 1);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent extent) {
  return runtimeCall(__func__, allocate3D, kCurrent, memory, extent);
}

cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
  return runtimeCall(__func__, allocateManaged, kCurrent, pointer, size, flags);
}

cudaError_t cudaFree(void* pointer) { return runtimeCall(__func__, freeDevice, kCurrent, pointer); }

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return runtimeCall(__func__, allocatePinned, kCurrent, pointer, size, cudaHostAllocDefault);
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
  return runtimeCall(__func__, allocatePinned, kCurrent, pointer, size, flags);
}

cudaError_t cudaFreeHost(void* pointer) {
  return runtimeCall(__func__, freePinned, kCurrent, pointer);
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) {
  return runtimeCall(__func__, registerHost, kCurrent, pointer, size, flags);
}

cudaError_t cudaHostUnregister(void* pointer) {
  return runtimeCall(__func__, unregisterHost, kCurrent, pointer);
}

cudaError_t cudaHostGetDevicePointer(void** mapped, void* pointer, unsigned flags) {
  return runtimeCall(__func__, getMappedPointer, kCurrent, mapped, pointer, flags);
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  return runtimeCall(__func__, getHostFlags, kCurrent, flags, pointer);
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return runtimeCall(__func__, getMemoryInfo, kCurrent, free_bytes, total_bytes);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return runtimeCall(__func__, getPointerAttributes, attributes, pointer);
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, cudaMemLocation location,
                                 unsigned flags, cudaStream_t stream) {
  return runtimeCall(__func__, prefetchMemory, stream, pointer, size, deviceOf(location), flags);
}

cudaError_t cudaMemPrefetchAsync_cuda12(const void* pointer, size_t size, int device,
                                        cudaStream_t stream) {
  return runtimeCall(__func__, prefetchMemory, stream, pointer, size, device, 0);
}

cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise advice,
                          cudaMemLocation location) {
  return runtimeCall(__func__, adviseMemory, kCurrent, pointer, size, advice, deviceOf(location));
}

cudaError_t cudaMemAdvise_cuda12(const void* pointer, size_t size, cudaMemoryAdvise advice,
                                 int device) {
  return runtimeCall(__func__, adviseMemory, kCurrent, pointer, size, advice, device);
}

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

}  // extern "C"
