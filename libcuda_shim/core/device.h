// The devices that Heddle presents, and their initialisation.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include "libcuda_shim/core/model.h"
#include "libcuda_shim/core/status.h"
#include "translator/abi.h"
#include "translator/base/devices.h"

namespace heddle::scheduler {
class Pool;
}

namespace heddle::device {

class Context;

inline constexpr int kGreatestPriority = -5;
// Of every allocation, and of the rows of a pitched one.
inline constexpr size_t kAllocationAlignment = 512;

class Device {
 public:
  Device(int ordinal, unsigned index);

  [[nodiscard]] int ordinal() const { return ordinal_; }
  // Its place among all devices, those that CUDA_VISIBLE_DEVICES hides too.
  [[nodiscard]] unsigned index() const { return index_; }
  [[nodiscard]] CUuuid uuid() const;
  // Both APIs number attributes alike. Nothing for a number that they do not define.
  [[nodiscard]] std::optional<int> attribute(int which) const;

  // The primary context keeps its handle for good. It is emptied when reset or last released.
  [[nodiscard]] Context& primary() const { return primary_; }
  void retainPrimary();
  Status releasePrimary();
  void resetPrimary();
  // Called before the primary context is used. The runtime retains it once, at its first use.
  Status activatePrimary(Api api);

 private:
  int ordinal_;
  unsigned index_;
  Context& primary_;
  std::mutex mutex_;
  int retains_ = 0;
  std::atomic<bool> retained_by_runtime_ = false;
};

// Starts no thread and loads nothing. Fails on a bad HEDDLE_* value, if no device is visible, and
// in the child of a process that had been initialised, whose workers did not survive the fork.
Status initialise();
// As initialise(), but fails if that has not been called.
Status checkInitialised();
// Such a child must take none of the core's locks: a thread that is gone may have held them.
bool isForkedChild();

// Whether API calls are logged. Set at initialisation.
inline std::atomic<bool> tracing = false;

int deviceCount();
Device* findDevice(int ordinal);

// The memory that all devices share.
size_t totalMemory();
// The workers that all devices share.
scheduler::Pool& pool();

// The calls of both APIs.
Status getAttribute(int& value, int which, Device& device);
Status getPciBusId(char* text, int capacity, Device& device);
Status findByPciBusId(int& ordinal, const char* text);
void canAccessPeer(int& can, Device& device, Device& peer);
Status getPeerAttribute(int& value, int which, Device& source, Device& destination);
Status getAtomicCapabilities(unsigned* capabilities, const CUatomicOperation* operations,
                             unsigned count, Device& device);
Status getPeerAtomicCapabilities(unsigned* capabilities, const CUatomicOperation* operations,
                                 unsigned count, Device& source, Device& destination);

}  // namespace heddle::device
