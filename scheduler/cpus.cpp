// Counts the CPUs that the process may use.
#include "scheduler/cpus.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>

#include "scheduler/pool.h"

namespace heddle::scheduler {
namespace {

std::optional<unsigned> quotaOf(const std::string& folder, bool unified) {
  int64_t quota = 0;  // stays 0 for a missing file and for "max"
  int64_t period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<unsigned>((quota + period - 1) / period);
}

}  // namespace

std::optional<unsigned> cgroupCpuLimit(const std::string& membership, const std::string& mount) {
  std::optional<unsigned> limit;
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string root = unified ? mount : mount + "/cpu";
    // A container may see only its own group, as the root, so missing folders are passed over.
    for (size_t length = path.size(); length != std::string::npos; length = path.rfind('/')) {
      path.resize(length);
      if (auto quota = quotaOf(root + path, unified)) {
        limit = std::min(*quota, limit.value_or(*quota));
      }
    }
  }
  return limit;
}

unsigned defaultWorkerCount() {
  std::array<cpu_set_t, 8> mask{};  // Linux allows up to 8192 CPUs
  sched_getaffinity(0, sizeof mask, mask.data());
  const unsigned cpus = std::max(CPU_COUNT_S(sizeof mask, mask.data()), 1);
  return std::min(cpus, cgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cpus));
}

}  // namespace heddle::scheduler
