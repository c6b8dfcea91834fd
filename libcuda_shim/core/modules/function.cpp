// Compiles functions, and answers questions about them.
#include "libcuda_shim/core/modules/function.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "libcuda_shim/core/context.h"
#include "libcuda_shim/core/device.h"
#include "libcuda_shim/core/thread.h"
#include "translator/base/log.h"

namespace heddle::device {
namespace {

// For a kernel without bounds: a nominal count, low enough never to limit a block.
constexpr int kUsualRegisters = 32;

// The most that ptxas could give each thread. Every Triton kernel has .reqntid, whatever it needs,
// so that alone says nothing.
int registersOf(const Function& function) {
  const ptx::Kernel& kernel = function.source();
  const ptx::Bounds& bounds = kernel.bounds;
  const auto most = static_cast<int>(std::min<uint32_t>(
      bounds.max_registers != 0 ? bounds.max_registers : UINT32_MAX, GpuModel::kThreadRegisters));
  if (!kernel.max_threads && !(kernel.required_threads && bounds.min_blocks != 0)) {
    return bounds.max_registers != 0 ? most : kUsualRegisters;
  }
  return std::min(
      most, gpuModel().registersWithin(std::max(function.maxThreads(), 1), bounds.min_blocks));
}

// Registers limit the occupancy only if the kernel asks for a number of them, or of blocks.
int blocksByRegisters(const Function& function, int threads) {
  const ptx::Bounds& bounds = function.source().bounds;
  if (bounds.max_registers == 0 && bounds.min_blocks == 0) return INT_MAX;
  return GpuModel::blocksByRegisters(registersOf(function), threads);
}

}  // namespace

Expected<const jit::Variant*> Function::request(const Specialisation& specialisation,
                                                const std::byte* parameters) {
  const auto variant = module_->library().compiler().request(source_, specialisation, parameters);
  if (!variant) return report(variant.error());
  // The variant's own count is never less than the source's, and costs nothing to ask for.
  if (jit::staticSharedBytesOf(**variant) <= GpuModel::kDefaultSharedBytes) return *variant;
  const auto memory = footprint();
  if (!memory) return memory.status();
  const auto fits = checkSharedBytes(source_, *memory);
  return fits ? Expected(*variant) : report(fits.error());
}

Status Function::report(const Error& error) {
  if (error.kind == Error::Kind::Internal || !reported_.exchange(true)) {
    log(LogLevel::Error, "cannot run kernel ", source_.name, ": ", error.describe());
  }
  return statusOf(error);
}

Expected<ptx::Footprint> Function::footprint() {
  const std::scoped_lock lock(mutex_);
  if (!footprint_) {
    const auto found = module_->library().source().footprint(source_);
    footprint_ = found ? Expected(*found) : report(found.error());
  }
  return *footprint_;
}

int Function::maxThreads() const {
  const std::optional<Dim3> bound =
      source_.required_threads ? source_.required_threads : source_.max_threads;
  if (!bound) return kMaxBlockThreads;
  uint64_t threads = 1;
  for (const uint32_t size : *bound) threads = std::min<uint64_t>(threads * size, kMaxBlockThreads);
  return static_cast<int>(threads);
}

int Function::registers() const { return registersOf(*this); }

int Function::maxDynamicSharedBytes(int static_bytes) const {
  const int chosen = max_dynamic_shared_;
  return chosen >= 0 ? chosen : std::max(GpuModel::kDefaultSharedBytes - static_bytes, 0);
}

int Function::residentBlocks(int threads, int static_bytes, size_t dynamic_bytes) const {
  if (std::cmp_greater(threads, kMaxBlockThreads) ||
      std::cmp_greater(dynamic_bytes, maxDynamicSharedBytes(static_bytes)))
    return 0;
  return gpuModel().occupancy(threads, static_bytes + dynamic_bytes);
}

Status Function::getAttribute(int& value, int attribute) {
  if (attribute < 0 || attribute >= CU_FUNC_ATTRIBUTE_MAX) return cudaErrorInvalidValue;
  const auto memory = footprint();
  if (!memory) return memory.status();
  const auto static_bytes = static_cast<int>(memory->static_shared_bytes);
  const jit::Source& program = module_->library().source();
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: value = maxThreads(); break;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: value = static_bytes; break;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
      value = static_cast<int>(constantBytes(program.variables()));
      break;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: value = static_cast<int>(memory->local_bytes); break;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: value = registers(); break;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: value = static_cast<int>(program.target()); break;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: value = static_cast<int>(gpuModel().architecture); break;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      value = maxDynamicSharedBytes(static_bytes);
      break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: value = carveout_; break;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET:
      value = source_.bounds.needs_cluster ? 1 : 0;
      break;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      value =
          static_cast<int>(requiredCluster()[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH]);
      break;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      value = allows_large_clusters_ ? 1 : 0;
      break;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE: value = cluster_policy_; break;
    default: value = 0;
  }
  return cudaSuccess;
}

Status Function::setAttribute(int attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
    if (value < -1 || value > 100) return cudaErrorInvalidValue;
    carveout_ = value;
    return cudaSuccess;
  }
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    return setClusterAttribute(attribute, value);
  const auto memory = footprint();
  if (!memory) return memory.status();
  if (value < 0 || int64_t{value} + memory->static_shared_bytes > gpuModel().maxSharedBytes())
    return cudaErrorInvalidValue;
  max_dynamic_shared_ = value;
  return cudaSuccess;
}

Status Function::setClusterAttribute(int attribute, int value) {
  if (value < 0) return cudaErrorInvalidValue;
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      // The header promises "not permitted", but a GPU answers so.
      if (source_.bounds.cluster != Dim3{}) return cudaErrorInvalidValue;
      cluster_[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = value;
      return cudaSuccess;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      allows_large_clusters_ = value != 0;
      return cudaSuccess;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
      if (value > CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING) return cudaErrorInvalidValue;
      cluster_policy_ = value;
      return cudaSuccess;
    default: return cudaErrorInvalidValue;
  }
}

Dim3 Function::requiredCluster() const {
  const Dim3& compiled = source_.bounds.cluster;
  return compiled != Dim3{} ? compiled : Dim3{cluster_[0], cluster_[1], cluster_[2]};
}

uint32_t Function::maxClusterBlocks() const {
  const uint32_t most =
      allows_large_clusters_ ? kMaxClusterBlocks : GpuModel::kPortableClusterBlocks;
  const uint32_t bound = source_.bounds.max_cluster_blocks;
  return bound != 0 ? std::min(most, bound) : most;
}

Dim3 Function::gridOfBlocks(Dim3 grid) const {
  for (size_t i = 0; source_.bounds.grid_of_clusters && i < grid.size(); ++i) {
    grid[i] = std::min<uint64_t>(uint64_t{grid[i]} * source_.bounds.cluster[i], UINT32_MAX);
  }
  return grid;
}

void getFunctionName(const char*& name, Function& function) {
  name = function.source().name.c_str();
}

Status getParameter(Function& function, size_t index, size_t& offset, size_t* size) {
  const auto& parameters = function.source().parameters;
  if (index >= parameters.size()) return cudaErrorInvalidValue;
  offset = parameters[index].offset;
  if (size != nullptr) *size = parameters[index].size;
  return cudaSuccess;
}

Status setFunctionCacheConfig(Function& /*function*/, int config) {
  return validCacheConfig(config) ? cudaSuccess : cudaErrorInvalidValue;
}

Status setFunctionBankConfig(Function& /*function*/, int config) {
  return validBankConfig(config) ? cudaSuccess : cudaErrorInvalidValue;
}

Status getOccupancy(int& blocks, Function& function, int threads, size_t dynamic_bytes,
                    unsigned flags) {
  if (threads <= 0 || (flags & ~cudaOccupancyDisableCachingOverride) != 0)
    return cudaErrorInvalidValue;
  const auto memory = function.footprint();
  if (!memory) return memory.status();
  blocks = function.residentBlocks(threads, static_cast<int>(memory->static_shared_bytes),
                                   dynamic_bytes);
  if (blocks > 1) blocks = std::min(blocks, blocksByRegisters(function, threads));
  return cudaSuccess;
}

Status getAvailableSharedBytes(size_t& bytes, Function& function, int blocks, int threads) {
  int most = 0;
  HEDDLE_CHECK(getOccupancy(most, function, threads, 0, 0));
  if (blocks <= 0 || blocks > most) return cudaErrorInvalidValue;
  const auto static_bytes = static_cast<int>(function.footprint()->static_shared_bytes);
  bytes = std::min(gpuModel().sharedBytesOfEach(blocks) - static_bytes,
                   function.maxDynamicSharedBytes(static_bytes));
  return cudaSuccess;
}

Status setKernelAttribute(Kernel& kernel, int attribute, int value, Device& device) {
  const auto current = findContext(currentContextHandle());
  for (Context* context : {&device.primary(), current.get()}) {
    if (context == nullptr || &context->device() != &device) continue;
    const auto function = kernel.functionIn(*context);
    HEDDLE_CHECK(function ? (*function)->setAttribute(attribute, value) : function.status());
  }
  return cudaSuccess;
}

}  // namespace heddle::device
