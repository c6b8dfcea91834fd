// Memory. Each allocation is one of the C library's, so a sanitizer knows its bounds.

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaMemoryType {
  cudaMemoryTypeUnregistered,
  cudaMemoryTypeHost,
  cudaMemoryTypeDevice,
  cudaMemoryTypeManaged
};
enum cudaMemLocationType {
  cudaMemLocationTypeInvalid,
  cudaMemLocationTypeDevice,
  cudaMemLocationTypeHost
};
struct cudaMemLocation {
  cudaMemLocationType type;
  int id;
};
enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1,
  cudaMemAdviseUnsetReadMostly,
  cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation,
  cudaMemAdviseSetAccessedBy,
  cudaMemAdviseUnsetAccessedBy
};
inline constexpr int cudaCpuDeviceId = -1;
struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  void* devicePointer;
  void* hostPointer;
};
inline constexpr unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1,
                          cudaHostAllocMapped = 2, cudaHostAllocWriteCombined = 4,
                          cudaHostRegisterDefault = 0, cudaHostRegisterPortable = 1,
                          cudaHostRegisterMapped = 2, cudaMemAttachGlobal = 1,
                          cudaMemAttachHost = 2, cudaMemAttachSingle = 4;

namespace heddle {

inline constexpr size_t kAlignment = 512;

struct Allocation {
  size_t bytes;
  cudaMemoryType type;
};
using Allocations = std::map<uintptr_t, Allocation>;
inline size_t allocated_bytes = 0;

template <class T>
cudaError_t allocate(T** result, size_t bytes, cudaMemoryType type) {
  const Lock lock;
  if (result == nullptr || bytes == 0) return answer(result, nullptr);
  void* memory = nullptr;
  if (bytes > totalMemory() - allocated_bytes || posix_memalign(&memory, kAlignment, bytes) != 0) {
    return refuse(cudaErrorMemoryAllocation);
  }
  allocated_bytes += bytes;
  lasting<Allocations>()[reinterpret_cast<uintptr_t>(memory)] = {bytes, type};
  // CUDA promises no zeros, but a GPU's fresh memory has them, and programs count on it.
  return answer(result, static_cast<T*>(memset(memory, 0, bytes)));
}

inline cudaError_t release(void* memory, bool is_host) {
  if (memory == nullptr) return cudaSuccess;
  const Lock lock;
  Allocations& all = lasting<Allocations>();
  const auto found = all.find(reinterpret_cast<uintptr_t>(memory));
  if (found == all.end() || (found->second.type == cudaMemoryTypeHost) != is_host) {
    return refuse(cudaErrorInvalidValue);
  }
  allocated_bytes -= found->second.bytes;
  all.erase(found);
  free(memory);
  return cudaSuccess;
}

// What is left of the allocation from this address on. Other memory has no known end.
inline Allocation restOf(const void* pointer) {
  const Lock lock;
  const Allocations& all = lasting<Allocations>();
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  auto found = all.upper_bound(address);
  if (found != all.begin() && address - (--found)->first < found->second.bytes) {
    return {found->second.bytes - (address - found->first), found->second.type};
  }
  return {pointer == nullptr ? 0 : SIZE_MAX, cudaMemoryTypeUnregistered};
}

inline cudaError_t checkRows(const void* start, size_t pitch, size_t width, size_t height) {
  if (width > pitch) return refuse(cudaErrorInvalidPitchValue);
  const bool fits = (height - 1) * pitch + width <= restOf(start).bytes;
  return fits ? cudaSuccess : refuse(cudaErrorInvalidValue);
}

// A device variable, named as itself or by a `const void*` that holds its address.
struct Symbol {
  template <class T>
  Symbol(T&& variable) {
    if constexpr (std::is_same_v<std::decay_t<T>, const void*>) {
      start = static_cast<char*>(const_cast<void*>(variable));
    } else if constexpr (std::is_lvalue_reference_v<T>) {
      start = const_cast<char*>(&reinterpret_cast<const volatile char&>(variable));
      bytes = sizeof variable;
      is_const = std::is_const_v<std::remove_reference_t<T>>;
    }
  }

  cudaError_t check(size_t offset, size_t count) const {
    if (start == nullptr) return refuse(cudaErrorInvalidSymbol);
    return offset <= bytes && count <= bytes - offset ? cudaSuccess : refuse(cudaErrorInvalidValue);
  }

  char* start = nullptr;
  size_t bytes = SIZE_MAX;
  bool is_const = false;
};

}  // namespace heddle

template <class T>
cudaError_t cudaMalloc(T** result, size_t bytes) {
  return heddle::allocate(result, bytes, cudaMemoryTypeDevice);
}
template <class T>
cudaError_t cudaMallocAsync(T** result, size_t bytes, cudaStream_t) {
  return cudaMalloc(result, bytes);
}
template <class T>
cudaError_t cudaMallocManaged(T** result, size_t bytes, unsigned = cudaMemAttachGlobal) {
  return heddle::allocate(result, bytes, cudaMemoryTypeManaged);
}
template <class T>
cudaError_t cudaMallocHost(T** result, size_t bytes, unsigned = 0) {
  return heddle::allocate(result, bytes, cudaMemoryTypeHost);
}
template <class T>
cudaError_t cudaHostAlloc(T** result, size_t bytes, unsigned) {
  return cudaMallocHost(result, bytes);
}
template <class T>
cudaError_t cudaMallocPitch(T** result, size_t* pitch, size_t width, size_t height) {
  const size_t row = (width + heddle::kAlignment - 1) / heddle::kAlignment * heddle::kAlignment;
  if (const cudaError_t error = heddle::answer(pitch, row)) return error;
  size_t bytes;
  return cudaMalloc(result, __builtin_mul_overflow(row, height, &bytes) ? SIZE_MAX : bytes);
}
inline cudaError_t cudaFree(void* memory) { return heddle::release(memory, false); }
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }
inline cudaError_t cudaFreeHost(void* memory) { return heddle::release(memory, true); }

inline cudaError_t cudaDeviceReset() {
  const heddle::Lock lock;
  for (auto& all = heddle::lasting<heddle::Allocations>(); !all.empty();) {
    const auto [address, allocation] = *all.begin();
    heddle::release(reinterpret_cast<void*>(address), allocation.type == cudaMemoryTypeHost);
  }
  return cudaSuccess;
}
inline cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

inline cudaError_t cudaMemGetInfo(size_t* unused, size_t* total) {
  const heddle::Lock lock;
  if (total != nullptr) *total = heddle::totalMemory();
  if (unused != nullptr) *unused = heddle::totalMemory() - heddle::allocated_bytes;
  return cudaSuccess;
}

inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* result, const void* pointer) {
  const cudaMemoryType type = heddle::restOf(pointer).type;
  void* address = const_cast<void*>(pointer);
  return heddle::answer(result,
                        {type, 0, address, type == cudaMemoryTypeDevice ? nullptr : address});
}

// Kernels reach all of the host's memory as it is.
inline cudaError_t cudaHostRegister(void*, size_t, unsigned) { return cudaSuccess; }
inline cudaError_t cudaHostUnregister(void*) { return cudaSuccess; }
inline cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void*, size_t = 0, unsigned = 0) {
  return cudaSuccess;
}
inline cudaError_t cudaMemPrefetchAsync(const void*, size_t, int, cudaStream_t = nullptr) {
  return cudaSuccess;
}
inline cudaError_t cudaMemPrefetchAsync(const void*, size_t, cudaMemLocation, unsigned,
                                        cudaStream_t = nullptr) {
  return cudaSuccess;
}
inline cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, int) { return cudaSuccess; }
inline cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, cudaMemLocation) {
  return cudaSuccess;
}
template <class T>
cudaError_t cudaHostGetDevicePointer(T** result, void* host, unsigned) {
  return heddle::answer(result, static_cast<T*>(host));
}

inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                     size_t width, size_t height, cudaMemcpyKind,
                                     cudaStream_t = nullptr) {
  if (width == 0 || height == 0) return cudaSuccess;
  if (const cudaError_t error = heddle::checkRows(to, to_pitch, width, height)) return error;
  if (const cudaError_t error = heddle::checkRows(from, from_pitch, width, height)) return error;
  for (size_t row = 0; row < height; ++row) {
    memmove(static_cast<char*>(to) + row * to_pitch,
            static_cast<const char*>(from) + row * from_pitch, width);
  }
  return cudaSuccess;
}
inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind);
}
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}

inline cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                                     cudaStream_t = nullptr) {
  if (width == 0 || height == 0) return cudaSuccess;
  if (const cudaError_t error = heddle::checkRows(to, pitch, width, height)) return error;
  for (size_t row = 0; row < height; ++row)
    memset(static_cast<char*>(to) + row * pitch, value, width);
  return cudaSuccess;
}
inline cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, value, width, height);
}
inline cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemset2D(to, bytes, value, bytes, 1);
}
inline cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(to, value, bytes);
}

inline cudaError_t cudaMemcpyToSymbol(heddle::Symbol to, const void* from, size_t bytes,
                                      size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                      cudaStream_t = nullptr) {
  if (to.is_const)
    heddle::fail("cudaMemcpyToSymbol to a const variable or a string is not supported");
  if (const cudaError_t error = to.check(offset, bytes)) return error;
  return cudaMemcpy(to.start + offset, from, bytes, kind);
}
inline cudaError_t cudaMemcpyFromSymbol(void* to, heddle::Symbol from, size_t bytes,
                                        size_t offset = 0,
                                        cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                        cudaStream_t = nullptr) {
  if (const cudaError_t error = from.check(offset, bytes)) return error;
  return cudaMemcpy(to, from.start + offset, bytes, kind);
}
#define cudaMemcpyToSymbolAsync cudaMemcpyToSymbol
#define cudaMemcpyFromSymbolAsync cudaMemcpyFromSymbol

inline cudaError_t cudaGetSymbolAddress(void** address, heddle::Symbol symbol) {
  if (const cudaError_t error = symbol.check(0, 0)) return error;
  return heddle::answer(address, symbol.start);
}
inline cudaError_t cudaGetSymbolSize(size_t* bytes, heddle::Symbol symbol) {
  if (const cudaError_t error = symbol.check(0, 0)) return error;
  if (symbol.bytes == SIZE_MAX) heddle::fail("cudaGetSymbolSize of an address is not supported");
  return heddle::answer(bytes, symbol.bytes);
}
