// The one member of a static library of device code.
extern "C" __device__ int twice(int x) { return 2 * x; }
