// The smallest useful process: adds two vectors. Given a number of seconds, it then stays idle.
#include <unistd.h>

#include <cstdlib>
#include <vector>

__global__ void add(const float* a, float* b) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  b[i] += a[i];
}

int main(int argc, char** argv) {
  constexpr size_t kCount = 1 << 16, kBytes = kCount * sizeof(float);
  std::vector<float> values(kCount, 1.5F);
  float* vectors[2];
  for (float*& vector : vectors) {
    cudaMalloc(&vector, kBytes);
    cudaMemcpy(vector, values.data(), kBytes, cudaMemcpyHostToDevice);
  }
  add<<<kCount / 256, 256>>>(vectors[0], vectors[1]);
  cudaMemcpy(values.data(), vectors[1], kBytes, cudaMemcpyDeviceToHost);
  if (argc > 1) sleep(std::atoi(argv[1]));
  return values == std::vector<float>(kCount, 3.0F) ? 0 : 1;
}
