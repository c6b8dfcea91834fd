// What CUDA keeps for each host thread.
#pragma once

#include <array>
#include <vector>

#include "libcuda_shim/device/status.h"

namespace heddle::device {

class Context;
class Stream;

// It holds handles, not pointers, since another thread may destroy what they name.
struct HostThread {
  Status last_error = cudaSuccess;
  std::vector<CUcontext> contexts;  // a stack, with the current one last
  int default_device = 0;           // the runtime's choice while no context is current
  std::vector<CUstream> streams;    // the per-thread default stream in each context
  bool in_host_function = false;

  // Kernels that were launched lately, so that finding one again takes no lock.
  struct RecentFunction {
    const void* key = nullptr;
    CUcontext context = nullptr;
    CUfunction function = nullptr;
  };
  std::array<RecentFunction, 61> recent_functions;

  // Triple-chevron launches whose arguments are still being evaluated.
  struct Configuration {
    dim3 grid;
    dim3 block;
    size_t shared_bytes;
    CUstream stream;
  };
  std::vector<Configuration> configurations;
};

// Still works in thread-local and static destructors.
HostThread& thisThread();

// Null if there is none.
CUcontext currentContextHandle();
// Replaces the top of the stack; null pops it.
void setCurrentContext(CUcontext context);
// The context of a handle, or the current one for null. Where the thread has none, the runtime
// takes its device's primary context. A sticky error is no failure here.
Expected<Context*> liveContext(Api api, CUcontext handle);

Stream& perThreadStream(Context& context);

}  // namespace heddle::device
