// Runs kernel.cu's kernel from the file that PTX_FILE names, and compares it with the host.
// nvcc: -arch=compute_86 -lcuda
#include <cuda.h>

#include "../cases/check.h"
#include "kernel.h"

int main() {
  long long* out = zeros<long long>(64);
  CUmodule module;
  CUfunction mirror;
  CU(cuModuleLoad(&module, getenv("PTX_FILE")));
  CU(cuModuleGetFunction(&mirror, module, "mirror"));
  Job job{200, -300, -7, 1024};
  void* arguments[] = {&job, &out};
  CU(cuLaunchKernel(mirror, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
  const auto got = download(out, 64);
  for (u32 t = 0; t < 64; t++) EQ_AT(t, got[t], work(job, 63 - t) + (t % 2 ? 200 : -100));
  return ok();
}
