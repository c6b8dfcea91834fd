// Launches. `kernel<<<grid, block>>>(x)` becomes `(heddle::configure(grid, block), kernel(x))`,
// and the kernel hands its body to forEachThread, forEachBlock or forEachCoroutine.

namespace heddle {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  bool is_cooperative;
  Configuration* outer;  // the launch whose arguments are being computed, if any
  bool is_pending = true;
  bool is_question = false;  // the kernel only fills in its needs
  Needs needs = {};
  cudaError_t status = cudaSuccess;
};
inline thread_local Configuration* configured = nullptr;
inline thread_local bool on_device = false;
inline bool is_cooperative = false;

// Chooses between the two bodies of a function that tests __CUDA_ARCH__.
constexpr bool onDevice() { return !__builtin_is_constant_evaluated() && on_device; }

// It is a temporary, and so lasts until the kernel has returned.
struct configure : Configuration {
  configure(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t = nullptr)
      : Configuration{grid, block, shared_bytes, false, configured} {
    configured = this;
  }
  ~configure() {
    configured = outer;
    if (is_pending && std::uncaught_exceptions() == 0) {
      fail(
          "a launched kernel was not serialized: it is in a system header, or under an #if that "
          "was false for `heddle serialize`");
    }
  }
};

inline cudaError_t accept(const Configuration& launch) {
  const unsigned grid[] = {launch.grid.x, launch.grid.y, launch.grid.z};
  const unsigned block[] = {launch.block.x, launch.block.y, launch.block.z};
  const size_t threads = volume(launch.block);
  for (int axis = 0; axis < 3; ++axis) {
    if (grid[axis] - 1 >= unsigned(kDevice.maxGridSize[axis]) ||
        block[axis] - 1 >= unsigned(kDevice.maxThreadsDim[axis]) ||
        threads > kDevice.maxThreadsPerBlock) {
      return refuse(cudaErrorInvalidConfiguration);
    }
  }
  const size_t resident =
      kDevice.multiProcessorCount * launch.needs.occupancy(threads, launch.shared_bytes);
  if (resident == 0 || threads > size_t(launch.needs.most_threads))
    return refuse(cudaErrorInvalidValue);
  const bool fits = !launch.is_cooperative || volume(launch.grid) <= resident;
  return fits ? cudaSuccess : refuse(cudaErrorCooperativeLaunchTooLarge);
}

// Holds the device while a kernel runs. A launch that CUDA would refuse has no blocks.
class Grid {
 public:
  explicit Grid(Needs needs) {
    if (on_device) fail("a launch from device code is not supported");
    if (configured == nullptr) fail("a kernel was called without a launch");
    configured->is_pending = false;
    configured->needs = needs;
    if (configured->is_question || (configured->status = accept(*configured))) return;
    gridDim = configured->grid;
    blockDim = configured->block;
    is_cooperative = configured->is_cooperative;
    lasting<SharedMemory>().resizeDynamic(configured->shared_bytes);
    blocks = volume(gridDim);
    on_device = true;
  }
  ~Grid() { on_device = false; }

  size_t blocks = 0;

 private:
  Lock lock_;
};

// The body holds the kernel's parameters, which CUDA copies for each thread as plain bytes.
template <class Body>
void runCopy(const void* body) {
  alignas(Body) char copy[sizeof(Body)];
  memcpy(copy, body, sizeof copy);
  (*std::launder(reinterpret_cast<Body*>(copy)))();
}

// The first form, for a kernel whose threads never wait for each other.
template <class Body>
void forEachThread(const Body& body, Needs needs = {}) {
  const Grid grid(needs);
  for (size_t block = 0; block < grid.blocks; ++block) {
    blockIdx = indexOf(block, gridDim);
    for (unsigned z = 0; z < blockDim.z; ++z) {
      for (unsigned y = 0; y < blockDim.y; ++y) {
        for (unsigned x = 0; x < blockDim.x; ++x) {
          threadIdx = {x, y, z};
          runCopy<Body>(&body);
        }
      }
    }
  }
}

// The second form: the body runs once for a block, and has a threadLoop between barriers.
inline bool between_thread_loops = false;
inline bool has_exited[kDevice.maxThreadsPerBlock];
inline unsigned thread_rank, threads_left;

template <class Body>
void forEachBlock(const Body& body, Needs needs = {}) {
  const Grid grid(needs);
  for (size_t block = 0; block < grid.blocks; ++block) {
    blockIdx = indexOf(block, gridDim);
    threads_left = volume(blockDim);
    memset(has_exited, 0, threads_left);
    between_thread_loops = true;
    runCopy<Body>(&body);
    between_thread_loops = false;
  }
}

// Returns whether any thread is left.
template <class Body>
bool threadLoop(const Body& body) {
  between_thread_loops = false;
  unsigned rank = 0;
  for (unsigned z = 0; z < blockDim.z; ++z) {
    for (unsigned y = 0; y < blockDim.y; ++y) {
      for (unsigned x = 0; x < blockDim.x; ++x, ++rank) {
        threadIdx = {x, y, z};
        thread_rank = rank;
        if (!has_exited[rank]) body();
      }
    }
  }
  between_thread_loops = true;
  asm volatile("" ::: "memory");  // past a barrier, shared memory may hold another type
  return threads_left > 0;
}

inline void exitThread() {
  has_exited[thread_rank] = true;
  --threads_left;
}

// A variable that a thread keeps from one threadLoop to a later one.
template <class Declared>
class PerThread {
  // A parameter's type drops `__restrict__` too, which `remove_cv` keeps.
  template <class Plain>
  static Plain plain(Plain);
  using T = decltype(plain(std::declval<Declared>()));

 public:
  PerThread() : values_(static_cast<T*>(operator new(volume(blockDim) * sizeof(T), kAlign))) {}
  explicit PerThread(T value) : PerThread() {
    for (size_t rank = 0; rank < volume(blockDim); ++rank) new (&values_[rank]) T(value);
  }
  PerThread(const PerThread&) = delete;
  ~PerThread() { operator delete(values_, kAlign); }

  T& get() { return values_[thread_rank]; }
  T& set(T value) { return *new (&get()) T(value); }

 private:
  static constexpr std::align_val_t kAlign{alignof(T)};
  T* values_;
};

// Blocks run one after another. The next starts early only if those before it wait for the grid,
// or poll for long.
inline void runBlocks(size_t count) {
  struct Resident {
    Block block;
    State state = State::Ready;
    std::vector<char> shared = {};
  };
  const size_t room = kDevice.multiProcessorCount * kModel.occupancy(volume(blockDim), 0);
  std::vector<Resident> residents;
  for (size_t next = 0; next < count || !residents.empty();) {
    if (next < count && residents.size() < room)
      residents.push_back({Block(indexOf(next++, gridDim))});
    bool all_wait = next == count;
    for (auto each = residents.begin(); each != residents.end();) {
      if (each->state == State::Ready) {
        lasting<SharedMemory>().restore(each->shared);
        each->state = each->block.run();
        if (each->state != State::Exited) each->shared = lasting<SharedMemory>().save();
      }
      all_wait &= each->state != State::Ready;
      each = each->state == State::Exited ? residents.erase(each) : each + 1;
    }
    if (!all_wait) continue;
    for (Resident& each : residents) {
      each.block.releaseBarrier();
      each.state = State::Ready;
    }
  }
}

// The third form, for any kernel.
template <class Body>
void forEachCoroutine(const Body& body, Needs needs = {}) {
  const Grid grid(needs);
  run_thread = runCopy<Body>;
  kernel_body = &body;
  if (grid.blocks > 0) runBlocks(grid.blocks);
}

template <class... Parameters, size_t... kIndex>
void callWith(void (*kernel)(Parameters...), [[maybe_unused]] void** arguments,
              std::index_sequence<kIndex...>) {
  kernel(*static_cast<Parameters*>(arguments[kIndex])...);
}

struct Caller {
  void (*call)(const void* kernel, void** arguments);
  size_t parameters;
  bool takes_zeros;  // copying its arguments runs none of the program's code
};
using Callers = std::map<const void*, Caller>;

// Notes a kernel's parameters before a cast to `void*` loses them.
template <class... Parameters>
auto remember(void (*kernel)(Parameters...)) {
  const Lock lock;
  const auto call = [](const void* address, void** arguments) {
    callWith(reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(address)), arguments,
             std::index_sequence_for<Parameters...>());
  };
  lasting<Callers>()[reinterpret_cast<void*>(kernel)] = {
      call, sizeof...(Parameters), (std::is_trivially_copy_constructible_v<Parameters> && ...)};
  return kernel;
}

template <class Kernel>
cudaError_t launch(Kernel* kernel, void** arguments) {
  configured->is_pending = false;
  if constexpr (std::is_function_v<Kernel>) remember(kernel);
  const Lock lock;
  const auto caller = lasting<Callers>().find(reinterpret_cast<const void*>(kernel));
  if (caller == lasting<Callers>().end()) return refuse(cudaErrorInvalidDeviceFunction);
  caller->second.call(caller->first, arguments);
  return configured->status;
}

}  // namespace heddle

template <class Kernel>
cudaError_t cudaLaunchKernel(Kernel* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes = 0, cudaStream_t = nullptr) {
  heddle::configure configuration(grid, block, shared_bytes);
  return heddle::launch(kernel, arguments);
}

template <class Kernel>
cudaError_t cudaLaunchCooperativeKernel(Kernel* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes = 0, cudaStream_t = nullptr) {
  heddle::configure configuration(grid, block, shared_bytes);
  configuration.is_cooperative = true;
  return heddle::launch(kernel, arguments);
}
