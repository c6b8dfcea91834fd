// Puts the libraries' work into streams, as host functions.
#include "libcuda_shim/libraries/support.h"

#include <cuda_runtime_api.h>

#include <array>
#include <cstdio>

int heddle_refuse(const char* what, int status) {
  std::array<char, 256> text{};
  std::snprintf(text.data(), text.size(), "%s is not supported", what);
  heddleLogError(text.data());
  return status;
}

namespace heddle::libraries {
namespace {

void run(void* job) { static_cast<Job*>(job)->run(); }
void destroy(void* job) { delete static_cast<Job*>(job); }

void runOnce(void* job) {
  run(job);
  destroy(job);
}

bool capture(Stream stream, Job* job) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  cudaUserObject_t owner = nullptr;
  if (cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph) != cudaSuccess ||
      cudaUserObjectCreate(&owner, job, destroy, 1, cudaUserObjectNoDestructorSync) !=
          cudaSuccess) {
    destroy(job);
    return false;
  }
  const bool captured = cudaGraphRetainUserObject(graph, owner) == cudaSuccess &&
                        cudaLaunchHostFunc(stream, run, job) == cudaSuccess;
  cudaUserObjectRelease(owner);
  return captured;
}

}  // namespace

bool enqueueJob(Stream stream, Job* job) {
  heddleMayWriteMemory();
  cudaStreamCaptureStatus status{};
  if (job != nullptr && cudaStreamIsCapturing(stream, &status) == cudaSuccess) {
    if (status != cudaStreamCaptureStatusNone) return capture(stream, job);
    if (cudaLaunchHostFunc(stream, runOnce, job) == cudaSuccess) return true;
  }
  destroy(job);
  return false;
}

bool synchronize(Stream stream) { return cudaStreamSynchronize(stream) == cudaSuccess; }

bool hasDevice() { return cudaFree(nullptr) == cudaSuccess; }

}  // namespace heddle::libraries
