// Runs the forms through the driver API and prints their digests. From the repository's root, on a
// machine with a GPU of compute capability 9.0 or later:
//
//   nvcc -std=c++20 -O2 -I. tests/instructions/harness/*.cpp -lcuda -o record
//   ./record tests/instructions/forms.txt > tests/instructions/recorded.txt
//
// Given some text as well, it prints every input and output of the forms that contain it. To find
// why a digest differs, compare that with the same command under `heddle run`.
#include <cuda.h>

#include <array>
#include <cstdlib>
#include <iostream>

#include "tests/instructions/harness/forms.h"

namespace heddle::instructions {
namespace {

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  cuGetErrorName(result, &name);
  std::cerr << "record: the driver gave " << name << "\n";
  std::exit(1);
}

std::string openDevice() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  std::array<char, 256> name{};
  int version = 0;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuDeviceGetName(name.data(), name.size(), device));
  check(cuDriverGetVersion(&version));
  return std::string(name.data()) + ", driver API " + std::to_string(version);
}

void run(Batch& batch) {
  constexpr unsigned kBlock = 128;
  const std::span memory = batch.memory();
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CUdeviceptr address = 0;
  void* argument = &address;
  check(cuModuleLoadData(&module, batch.ptx().c_str()));
  check(cuModuleGetFunction(&kernel, module, "forms"));
  check(cuMemAlloc(&address, memory.size_bytes()));
  check(cuMemcpyHtoD(address, memory.data(), memory.size_bytes()));
  check(
      cuLaunchKernel(kernel, kCases / kBlock, 1, 1, kBlock, 1, 1, 0, nullptr, &argument, nullptr));
  check(cuMemcpyDtoH(memory.data(), address, memory.size_bytes()));
  check(cuMemFree(address));
  check(cuModuleUnload(module));
}

void printValues(const Batch& batch, size_t form) {
  const auto inputs = batch.inputs(form);
  const auto outputs = batch.outputs(form);
  for (size_t i = 0; i < kCases; ++i) {
    for (const auto& values : inputs) std::cout << " " << std::hex << values[i];
    std::cout << " ->";
    for (const auto& values : outputs) std::cout << " " << std::hex << values[i];
    std::cout << "\n";
  }
}

void record(const char* path, const char* wanted) {
  const std::string device = openDevice();
  std::cout << "# Digests of the results of forms.txt, recorded on: " << device << "\n";
  for (const auto& [group, all] : readForms(path)) {
    for (const auto forms : batchesOf(all)) {
      Batch batch(forms);
      run(batch);
      for (size_t i = 0; i < forms.size(); ++i) {
        if (wanted != nullptr && forms[i].find(wanted) == std::string::npos) continue;
        std::cout << batch.digest(i) << " " << forms[i] << "\n";
        if (wanted != nullptr) printValues(batch, i);
      }
    }
  }
}

}  // namespace
}  // namespace heddle::instructions

int main(int count, char** arguments) {
  if (count != 2 && count != 3) {
    std::cerr << "usage: record FORMS [TEXT]\n";
    return 2;
  }
  heddle::instructions::record(arguments[1], arguments[2]);
}
