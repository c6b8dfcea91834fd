// A large SGEMM through cuBLAS, as a share of the speed of OpenBLAS called directly.
#include <benchmark/benchmark.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

namespace {

template <class Result, class... Arguments>
Result call(void* library, const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

double secondsOf(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The two take turns on the same arrays, and the best time of each counts.
void sgemm(benchmark::State& state) {
  void* cublas = dlopen(HEDDLE_CUBLAS, RTLD_NOW);
  void* openblas = dlopen("libopenblas.so.0", RTLD_NOW);
  if (cublas == nullptr || openblas == nullptr) return state.SkipWithError(dlerror());
  const int n = static_cast<int>(state.range(0));
  const size_t count = static_cast<size_t>(n) * n;
  float* a = nullptr;
  cudaMallocManaged(reinterpret_cast<void**>(&a), 3 * count * sizeof(float));
  for (size_t i = 0; i < 3 * count; ++i) a[i] = static_cast<float>(i % 17) / 8;
  float* b = a + count;
  float* c = b + count;
  const float one = 1;
  const float zero = 0;
  void* handle = nullptr;
  call<int>(cublas, "cublasCreate_v2", &handle);

  double ours = 1e9;
  double direct = 1e9;
  for ([[maybe_unused]] const auto iteration : state) {
    direct = std::min(direct, secondsOf([&] {
                        call<void>(openblas, "sgemm_", "N", "N", &n, &n, &n, &one, a, &n, b, &n,
                                   &zero, c, &n);
                      }));
    // OpenBLAS's idle threads spin for a while.
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    ours = std::min(ours, secondsOf([&] {
                      call<int>(cublas, "cublasSgemm_v2", handle, 0, 0, n, n, n, &one, a, n, b, n,
                                &zero, c, n);
                      cudaDeviceSynchronize();
                    }));
  }
  const double gigaflop = 2e-9 * n * n * n;
  state.counters["cuBLAS GFLOP/s"] = gigaflop / ours;
  state.counters["OpenBLAS GFLOP/s"] = gigaflop / direct;
  state.counters["OpenBLAS threads"] = call<int>(openblas, "openblas_get_num_threads");
  state.counters["share"] = direct / ours;
  state.SetLabel(call<const char*>(openblas, "openblas_get_corename"));
  call<int>(cublas, "cublasDestroy_v2", handle);
  cudaFree(a);
}
BENCHMARK(sgemm)->Arg(3072)->Iterations(6)->Unit(benchmark::kMillisecond);

}  // namespace
