// Usage: client nvrtc|debug|cubins|ptx|lto FILE, or client load FILE
// Compiles a kernel to a cubin in one of those ways and saves it, or loads such a file and runs it.
#include <cuda.h>
#include <dlfcn.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

// Weak, so that the same object links without the two libraries.
#pragma weak nvrtcCompileProgram
#pragma weak __nvJitLinkCreate_13_0

#define FIND(library, name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen(library, RTLD_NOW), #name))
#define NVRTC(name) FIND(NVRTC_LIBRARY, name)
#define NVJITLINK(name) FIND(NVJITLINK_LIBRARY, name)

namespace {

const std::string kCaller = R"(
  __device__ int table[3] = {1, 20, 3};
  __device__ int twice(int);
  extern "C" __global__ void run(int* out) { *out = twice(table[1]) + 2; })";
const std::string kCallee = "__device__ int twice(int x) { return 2 * x; }";

void check(int status) {
  if (status == 0) return;
  std::printf("error %d\n", status);
  std::exit(1);
}

template <class Handle, class Size, class Get>
std::string fetch(Handle handle, Size get_size, Get get) {
  size_t size = 0;
  check(get_size(handle, &size));
  std::string bytes(size, '\0');
  check(get(handle, bytes.data()));
  return bytes;
}

std::string compile(const std::string& source, std::vector<const char*> options,
                    nvJitLinkInputType kind) {
  nvrtcProgram program = nullptr;
  check(NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "a.cu", 0, nullptr, nullptr));
  const int count = static_cast<int>(options.size());
  check(nvrtcCompileProgram != nullptr
            ? nvrtcCompileProgram(program, count, options.data())
            : NVRTC(nvrtcCompileProgram)(program, count, options.data()));
  std::printf("%s",
              fetch(program, NVRTC(nvrtcGetProgramLogSize), NVRTC(nvrtcGetProgramLog)).c_str());
  switch (kind) {
    case NVJITLINK_INPUT_PTX: return fetch(program, NVRTC(nvrtcGetPTXSize), NVRTC(nvrtcGetPTX));
    case NVJITLINK_INPUT_LTOIR:
      return fetch(program, NVRTC(nvrtcGetLTOIRSize), NVRTC(nvrtcGetLTOIR));
    default: return fetch(program, NVRTC(nvrtcGetCUBINSize), NVRTC(nvrtcGetCUBIN));
  }
}

std::string link(const char* option, nvJitLinkInputType kind) {
  std::vector<const char*> options{"-arch=sm_86"};
  if (kind == NVJITLINK_INPUT_LTOIR) options.push_back("-lto");
  nvJitLinkHandle handle = nullptr;
  check(__nvJitLinkCreate_13_0 != nullptr
            ? __nvJitLinkCreate_13_0(&handle, options.size(), options.data())
            : NVJITLINK(nvJitLinkCreate)(&handle, options.size(), options.data()));
  for (const std::string& source : {kCaller, kCallee}) {
    const std::string code = compile(source, {option, "-rdc=true"}, kind);
    check(NVJITLINK(nvJitLinkAddData)(handle, kind, code.data(), code.size(), "part"));
  }
  check(NVJITLINK(nvJitLinkComplete)(handle));
  return fetch(handle, NVJITLINK(nvJitLinkGetLinkedCubinSize), NVJITLINK(nvJitLinkGetLinkedCubin));
}

std::string build(const std::string& way) {
  if (way == "cubins") return link("-arch=sm_86", NVJITLINK_INPUT_CUBIN);
  if (way == "ptx") return link("-arch=compute_86", NVJITLINK_INPUT_PTX);
  if (way == "lto") return link("-dlto", NVJITLINK_INPUT_LTOIR);
  return compile(kCaller + kCallee, {"--gpu-architecture=sm_86", way == "debug" ? "-G" : "-w"},
                 NVJITLINK_INPUT_CUBIN);
}

void run(const char* path) {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  int* out = nullptr;
  check(cuInit(0));
  check(cuCtxCreate(&context, nullptr, 0, 0));
  check(cuModuleLoad(&module, path));
  check(cuModuleGetFunction(&function, module, "run"));
  check(cuMemAllocHost(reinterpret_cast<void**>(&out), sizeof *out));
  void* argument = static_cast<void*>(&out);
  check(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr));
  check(cuCtxSynchronize());
  std::printf("%d\n", *out);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  if (std::string(argv[1]) == "load") {
    run(argv[2]);
  } else {
    std::ofstream(argv[2], std::ios::binary) << build(argv[1]);
  }
}
