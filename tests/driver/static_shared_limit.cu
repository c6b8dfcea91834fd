// From compute capability 9.0 on, a module's static shared memory may be all that a block can have.
// nvcc: -arch=sm_75 -lcuda
#include <cuda.h>

#include <string>

#include "check.h"

// Passes 7 through the last word of so many bytes.
static bool runs(int bytes) {
  const std::string last = "[table+" + std::to_string(bytes - 4) + "]";
  const std::string ptx =
      ".version 7.1\n.target sm_75\n.address_size 64\n.shared .align 4 .b8 table[" +
      std::to_string(bytes) + "];\n.visible .entry copy(.param .u64 to) { .reg .b32 %r; .reg .b64 %a;" +
      "st.volatile.shared.u32 " + last + ", 7; ld.volatile.shared.u32 %r, " + last +
      "; ld.param.u64 %a, [to]; st.global.u32 [%a], %r; ret; }\n";
  u32* to = zeros<u32>(1);
  void* arguments[] = {&to};
  CUmodule module = nullptr;
  CUfunction copy = nullptr;
  return !cuModuleLoadData(&module, ptx.c_str()) && !cuModuleGetFunction(&copy, module, "copy") &&
         !cuLaunchKernel(copy, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) &&
         !cuCtxSynchronize() && download(to, 1)[0] == 7;
}

int main() {
  cudaDeviceProp device{};
  EQ(cudaGetDeviceProperties(&device, 0), cudaSuccess);
  const int most = static_cast<int>(device.major >= 9 ? device.sharedMemPerBlockOptin : device.sharedMemPerBlock);
  EQ(runs(48 * 1024), true);
  EQ(runs(48 * 1024 + 4), device.major >= 9);
  EQ(runs(most), true);
  EQ(runs(most + 4), false);
  return ok();
}
