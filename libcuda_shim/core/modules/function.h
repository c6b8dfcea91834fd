// A function: a kernel in one context, with its attributes, occupancy and compiled code.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "libcuda_shim/core/modules/module.h"
#include "libcuda_shim/core/object.h"
#include "libcuda_shim/core/status.h"

namespace heddle::device {

class Device;

class Function : public Object {
 public:
  using Handle = CUfunction;

  Function(std::shared_ptr<Module> module, const ptx::Kernel& source)
      : module_(std::move(module)), source_(source) {}

  [[nodiscard]] Module& module() const { return *module_; }
  [[nodiscard]] Context& context() const { return module_->context(); }
  [[nodiscard]] const ptx::Kernel& source() const { return source_; }

  // Checks the kernel and has it compiled: see jit::Library::request. A failure that the PTX causes
  // is logged once; after any other, the next call tries again.
  Expected<const jit::Variant*> request(const Specialisation& specialisation,
                                        const std::byte* parameters);

  // Both APIs number attributes alike.
  Status getAttribute(int& value, int attribute);
  Status setAttribute(int attribute, int value);
  [[nodiscard]] int maxThreads() const;
  [[nodiscard]] int registers() const;
  [[nodiscard]] int maxDynamicSharedBytes(int static_bytes) const;
  Expected<ptx::Footprint> footprint();
  // How many such blocks a multiprocessor holds at once.
  [[nodiscard]] int residentBlocks(int threads, int static_bytes, size_t dynamic_bytes) const;

  // The shape of cluster that its source or its attributes require, else zeros.
  [[nodiscard]] Dim3 requiredCluster() const;
  [[nodiscard]] uint32_t maxClusterBlocks() const;
  // A launch's grid in blocks, if the kernel counts it in clusters.
  [[nodiscard]] Dim3 gridOfBlocks(Dim3 grid) const;

 private:
  [[nodiscard]] Status report(const Error& error);
  Status setClusterAttribute(int attribute, int value);

  std::shared_ptr<Module> module_;
  const ptx::Kernel& source_;
  std::atomic<int> max_dynamic_shared_ = -1;  // until a program sets it
  std::atomic<int> carveout_ = -1;
  std::array<std::atomic<uint32_t>, 3> cluster_{};
  std::atomic<bool> allows_large_clusters_ = false;
  std::atomic<int> cluster_policy_ = 0;
  std::atomic<bool> reported_ = false;

  std::mutex mutex_;
  std::optional<Expected<ptx::Footprint>> footprint_;
};

// The calls of both APIs.
void getFunctionName(const char*& name, Function& function);
Status getParameter(Function& function, size_t index, size_t& offset, size_t* size);
Status setFunctionCacheConfig(Function& function, int config);
Status setFunctionBankConfig(Function& function, int config);
Status getOccupancy(int& blocks, Function& function, int threads, size_t dynamic_bytes,
                    unsigned flags);
Status getAvailableSharedBytes(size_t& bytes, Function& function, int blocks, int threads);
// Sets an attribute in the device's primary context, and in the current one if it is that device's.
Status setKernelAttribute(Kernel& kernel, int attribute, int value, Device& device);

}  // namespace heddle::device
