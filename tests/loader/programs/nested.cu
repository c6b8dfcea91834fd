// A launch from a kernel, which makes the device link take in libcudadevrt.
__global__ void child() {}
__global__ void parent() { child<<<1, 1>>>(); }
