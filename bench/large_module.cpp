// How the cost of loading a module and running one kernel grows from 500 kernels to 5,000. Each
// counter is the larger module's cost over the smaller's, so linear growth gives at most about 10.
#include <benchmark/benchmark.h>
#include <cuda.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <limits>
#include <string>

namespace heddle {
namespace {

// Kernel N has a variable, a shared array and a function of its own, and stores N.
std::string moduleOf(unsigned kernels) {
  constexpr std::string_view kKernel = R"(
.global .u32 value# = #;
.shared .u32 tile#[32];
.func (.reg .u32 r) fetch#() { ld.global.u32 r, [value#]; ret; }
.visible .entry kernel#(.param .u64 out) {
  .reg .u32 r;
  .reg .u64 a;
  call (r), fetch#;
  st.shared.u32 [tile#], r;
  bar.sync 0;
  ld.shared.u32 r, [tile#];
  ld.param.u64 a, [out];
  st.global.u32 [a], r;
  ret;
})";
  std::string text = ".version 8.0\n.target sm_75\n.address_size 64\n";
  for (unsigned n = 0; n < kernels; ++n) {
    for (const char c : kKernel) text += c == '#' ? std::to_string(n) : std::string(1, c);
  }
  return text;
}

double heapBytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

// The least cost that a module has had so far. Times are the process's CPU time.
struct Trial {
  unsigned kernels;
  std::string ptx = moduleOf(kernels);
  double load_time = std::numeric_limits<double>::max();
  double total_time = load_time;
  double bytes = load_time;

  bool run(unsigned* result) {
    const unsigned last = kernels - 1;
    const std::string name = "kernel" + std::to_string(last);
    malloc_trim(0);  // or only the larger module would pay for fresh pages
    const double bytes_before = heapBytes();
    const std::clock_t start = std::clock();
    const auto elapsed = [&] { return static_cast<double>(std::clock() - start); };
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    if (cuModuleLoadData(&module, ptx.c_str()) ||
        cuModuleGetFunction(&kernel, module, name.c_str())) {
      return false;
    }
    load_time = std::min(load_time, elapsed());
    std::array<void*, 1> arguments{static_cast<void*>(&result)};
    if (cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments.data(), nullptr) ||
        cuStreamSynchronize(nullptr)) {
      return false;
    }
    total_time = std::min(total_time, elapsed());
    bytes = std::min(bytes, heapBytes() - bytes_before);
    return cuModuleUnload(module) == CUDA_SUCCESS && *result == last;
  }
};

void largeModule(benchmark::State& state) {
  CUcontext context = nullptr;
  void* result = nullptr;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
      cuMemAllocHost(&result, sizeof(unsigned))) {
    return state.SkipWithError("cannot open the device");
  }
  Trial small{500};
  Trial large{5000};
  for ([[maybe_unused]] auto iteration : state) {
    if (!small.run(static_cast<unsigned*>(result)) || !large.run(static_cast<unsigned*>(result))) {
      return state.SkipWithError("a kernel failed, or stored the wrong value");
    }
  }
  state.counters["load_time"] = large.load_time / small.load_time;
  state.counters["total_time"] = large.total_time / small.total_time;
  state.counters["heap"] = large.bytes / small.bytes;
  cuMemFreeHost(result);
}
BENCHMARK(largeModule)->Iterations(10)->MeasureProcessCPUTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace heddle
