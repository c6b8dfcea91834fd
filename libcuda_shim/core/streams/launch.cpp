// The path of a launch, up to its stream.
#include "libcuda_shim/core/streams/launch.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "libcuda_shim/core/device.h"
#include "libcuda_shim/core/memory/memory.h"
#include "libcuda_shim/core/modules/function.h"
#include "libcuda_shim/core/modules/reference.h"
#include "libcuda_shim/core/streams/clusters.h"
#include "libcuda_shim/core/streams/event.h"
#include "libcuda_shim/core/streams/stream.h"
#include "translator/base/settings.h"

namespace heddle::device {
namespace {

uint64_t volume(const Dim3& size) { return uint64_t{size[0]} * size[1] * size[2]; }

bool within(const Dim3& size, const Dim3& limit) {
  return std::ranges::equal(size, limit,
                            [](uint32_t n, uint32_t most) { return n >= 1 && n <= most; });
}

Status checkShape(const Function& function, const LaunchShape& shape) {
  if (!within(shape.grid, GpuModel::kMaxGrid) || !within(shape.block, GpuModel::kMaxBlock) ||
      volume(shape.block) > kMaxBlockThreads) {
    return cudaErrorInvalidConfiguration;
  }
  const ptx::Kernel& source = function.source();
  const bool allowed = std::cmp_less_equal(volume(shape.block), function.maxThreads()) &&
                       source.required_threads.value_or(shape.block) == shape.block &&
                       std::cmp_less_equal(shape.shared_bytes, gpuModel().maxSharedBytes()) &&
                       source.parameter_bytes <= kMaxParameterBytes;
  return allowed ? cudaSuccess : cudaErrorInvalidValue;
}

Specialisation specialisationFor(const LaunchShape& shape) {
  const bool many_threads = uint64_t{shape.grid[0]} * shape.block[0] > uint64_t{1} << 31;
  return {.block = shape.block,
          .force_threads = settings().mode != Mode::Auto,
          .large = many_threads || hasHadHugeRange(),
          .tool = settings().tool,
          .quick = jit::suitsQuickCode(shape.grid, shape.block)};
}

Status checkResidence(const Function& function, const LaunchShape& shape, int static_bytes) {
  if (std::cmp_greater(shape.shared_bytes, function.maxDynamicSharedBytes(static_bytes)))
    return cudaErrorInvalidValue;
  if (!shape.cooperative) return cudaSuccess;
  const int each = function.residentBlocks(static_cast<int>(volume(shape.block)), static_bytes,
                                           shape.shared_bytes);
  return std::cmp_less_equal(volume(shape.grid), each * gpuModel().multiprocessors)
             ? cudaSuccess
             : cudaErrorCooperativeLaunchTooLarge;
}

Status copyPackedArguments(std::byte* packed, const ptx::Kernel& source, void** extra) {
  const void* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = extra[1];
    } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
      size = static_cast<const size_t*>(extra[1]);
    } else {
      return cudaErrorInvalidValue;
    }
  }
  if (source.parameters.empty()) return cudaSuccess;
  const size_t needed = source.parameters.back().offset + source.parameters.back().size;
  if (buffer == nullptr || size == nullptr || *size < needed) return cudaErrorInvalidValue;
  std::memcpy(packed, buffer, needed);
  return cudaSuccess;
}

Status packArguments(std::byte* packed, const ptx::Kernel& source, ArgumentSource arguments) {
  if (arguments.extra != nullptr) {
    return arguments.pointers == nullptr ? copyPackedArguments(packed, source, arguments.extra)
                                         : cudaErrorInvalidValue;
  }
  void** next = arguments.pointers;
  for (const ptx::Parameter& parameter : source.parameters) {
    if (next == nullptr || *next == nullptr) return cudaErrorInvalidValue;
    std::memcpy(packed + parameter.offset, *next++, parameter.size);
  }
  return cudaSuccess;
}

// The event that an attribute asks to have recorded during the launch, if any.
CUevent eventOf(const CUlaunchAttribute& attribute) {
  switch (attribute.id) {
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT: return attribute.value.programmaticEvent.event;
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
      return attribute.value.launchCompletionEvent.event;
    default: return nullptr;
  }
}

}  // namespace

Status prepareLaunch(KernelLaunch& launch, Function& function, const LaunchShape& shape,
                     ArgumentSource arguments) {
  LaunchShape in_blocks = shape;
  in_blocks.grid = function.gridOfBlocks(shape.grid);
  HEDDLE_CHECK(checkShape(function, in_blocks));
  const auto cluster = clusterOf(function, shape);
  if (!cluster) return cluster.status();
  launch.arguments = Arguments(function.source().parameter_bytes);
  HEDDLE_CHECK(packArguments(launch.arguments.data(), function.source(), arguments));
  const auto variant = function.request(specialisationFor(in_blocks), launch.arguments.data());
  if (!variant) return variant.status();
  HEDDLE_CHECK(
      checkResidence(function, in_blocks, static_cast<int>(jit::staticSharedBytesOf(**variant))));
  const auto variables = captureReferences(function.module());
  if (!variables) return variables.status();
  launch.variables = *variables;
  launch.function = share(function);
  launch.variant = *variant;
  launch.shape = shape;
  launch.shape.cluster = *cluster;
  return cudaSuccess;
}

Status launchKernel(Function& function, Stream& stream, const LaunchShape& shape,
                    ArgumentSource arguments) {
  if (&function.context() != &stream.context()) return cudaErrorInvalidResourceHandle;
  KernelLaunch launch;
  HEDDLE_CHECK(prepareLaunch(launch, function, shape, arguments));
  return stream.enqueue(std::move(launch));
}

Status applyAttribute(LaunchShape& shape, const CUlaunchAttribute& attribute) {
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
    shape.cooperative = attribute.value.cooperative != 0;
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) setCluster(shape, attribute.value);
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE &&
      attribute.value.deviceUpdatableKernelNode.deviceUpdatable != 0) {
    return unsupported("graph nodes that kernels update");
  }
  return cudaSuccess;
}

// Attributes that are not handled here are hints, or allow an overlap that need not happen.
Status launchWithAttributes(Function& function, Stream& stream, LaunchShape shape,
                            ArgumentSource arguments,
                            std::span<const CUlaunchAttribute> attributes) {
  if (attributes.data() == nullptr && !attributes.empty()) return cudaErrorInvalidValue;
  for (const CUlaunchAttribute& attribute : attributes) {
    HEDDLE_CHECK(applyAttribute(shape, attribute));
    CUevent event = eventOf(attribute);
    if (event != nullptr && !find<Event>(event)) return cudaErrorInvalidResourceHandle;
  }
  HEDDLE_CHECK(launchKernel(function, stream, shape, arguments));
  for (const CUlaunchAttribute& attribute : attributes) {
    if (const auto event = find<Event>(eventOf(attribute)))
      HEDDLE_CHECK(recordEvent(*event, stream, 0));
  }
  return cudaSuccess;
}

}  // namespace heddle::device
