// Device code for a static library, which calls back into the program that links it.
__device__ int offset = 7;
__device__ int factor();

__device__ int scaled(int value) { return factor() * value; }
