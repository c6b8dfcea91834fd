// add.cu in OpenCL.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <vector>

int main() {
  constexpr size_t kCount = 1 << 16, kBytes = kCount * sizeof(float), kBlock = 256;
  std::vector<float> values(kCount, 1.5F);
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr) != CL_SUCCESS) return 1;
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  const char* source =
      "kernel void add(global const float* a, global float* b) {"
      "  b[get_global_id(0)] += a[get_global_id(0)]; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  clBuildProgram(program, 1, &device, "", nullptr, nullptr);
  cl_kernel add = clCreateKernel(program, "add", nullptr);
  cl_mem vectors[2];
  for (cl_uint i = 0; i < 2; ++i) {
    vectors[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, kBytes, values.data(), nullptr);
    clSetKernelArg(add, i, sizeof(cl_mem), &vectors[i]);
  }
  clEnqueueNDRangeKernel(queue, add, 1, nullptr, &kCount, &kBlock, 0, nullptr, nullptr);
  clEnqueueReadBuffer(queue, vectors[1], CL_TRUE, 0, kBytes, values.data(), 0, nullptr, nullptr);
  return values == std::vector<float>(kCount, 3.0F) ? 0 : 1;
}
