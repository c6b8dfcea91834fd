// An ordinary CUDA and MPI program: heat spreads over a plate whose opposite edges are joined. Each
// rank has a band of rows, and passes device pointers to MPI to swap edge rows with its neighbours.
//
//   nvcc -ccbin mpicxx halo_exchange.cu -o halo_exchange
//   mpirun -n 2 heddle run -- ./halo_exchange [STEPS]
#include <mpi.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

constexpr int kWidth = 2048;
constexpr int kHeight = 250;

// A band has a halo row above and below its own, so its row y is stored at y + 1.
__device__ int cell(int x, int y) { return (y + 1) * kWidth + (x + kWidth) % kWidth; }

__global__ void heat(float* band, int first_row, int rows) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (y < rows) band[cell(x, y)] = (x / 16 + (first_row + y) / 10 * 3) % 11;
}

__global__ void diffuse(const float* from, float* to, int rows) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (y >= rows) return;
  to[cell(x, y)] = 0.25f * (from[cell(x - 1, y)] + from[cell(x + 1, y)] + from[cell(x, y - 1)] +
                            from[cell(x, y + 1)]);
}

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "halo_exchange: %s\n", cudaGetErrorString(status));
  MPI_Abort(MPI_COMM_WORLD, 1);
}

// MPI knows nothing of streams, so the kernels must end before it reads their results.
static void finishKernels() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

static void passRow(const float* out, int to, float* in, int from) {
  MPI_Sendrecv(out, kWidth, MPI_FLOAT, to, 0, in, kWidth, MPI_FLOAT, from, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

// The checksum weighs each cell's bits by its place.
static void report(const std::vector<float>& plate, int steps) {
  double total = 0;
  uint64_t checksum = 0;
  for (size_t i = 0; i < plate.size(); ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, &plate[i], sizeof bits);
    total += plate[i];
    checksum += bits * (i + 1);
  }
  std::printf("After %d steps: mean %.4f, checksum %llu\n", steps, total / plate.size(),
              static_cast<unsigned long long>(checksum));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int steps = argc > 1 ? std::atoi(argv[1]) : 100;
  if (argc > 2 || steps < 1 || ranks > kHeight) {
    if (rank == 0)
      std::fprintf(stderr, "Usage: halo_exchange [STEPS], on 1 to %d ranks\n", kHeight);
    MPI_Finalize();
    return 2;
  }

  std::vector<int> starts, counts;  // of each rank's cells
  for (int i = 0; i < ranks; ++i) {
    starts.push_back(kHeight * i / ranks * kWidth);
    counts.push_back(kHeight * (i + 1) / ranks * kWidth - starts[i]);
  }
  const int rows = counts[rank] / kWidth;
  const int above = (rank + ranks - 1) % ranks;
  const int below = (rank + 1) % ranks;

  float* band = nullptr;
  float* next = nullptr;
  check(cudaMalloc(&band, (rows + 2) * kWidth * sizeof(float)));
  check(cudaMalloc(&next, (rows + 2) * kWidth * sizeof(float)));
  const dim3 block(64, 4);
  const dim3 grid(kWidth / block.x, (rows + block.y - 1) / block.y);
  heat<<<grid, block>>>(band, starts[rank] / kWidth, rows);
  finishKernels();

  for (int step = 0; step < steps; ++step) {
    passRow(band + kWidth, above, band + (rows + 1) * kWidth, below);
    passRow(band + rows * kWidth, below, band, above);
    diffuse<<<grid, block>>>(band, next, rows);
    finishKernels();
    std::swap(band, next);
  }

  std::vector<float> plate(rank == 0 ? kWidth * kHeight : 0);
  MPI_Gatherv(band + kWidth, counts[rank], MPI_FLOAT, plate.data(), counts.data(), starts.data(),
              MPI_FLOAT, 0, MPI_COMM_WORLD);
  if (rank == 0) report(plate, steps);
  check(cudaFree(band));
  check(cudaFree(next));
  MPI_Finalize();
}
