// Reads the processor's features, the affinity mask and the cgroup's quota.
#include "jit/cpu.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

namespace heddle {
namespace {

std::optional<unsigned> quotaOf(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  // An unlimited group says "max" in version 2 of cgroups, and -1 in version 1.
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<unsigned>((quota + period - 1) / period);
}

}  // namespace

bool hostCanRun(std::string_view cpu) {
  __builtin_cpu_init();
  if (cpu == "x86-64-v4") return __builtin_cpu_supports("x86-64-v4");
  if (cpu == "x86-64-v3") return __builtin_cpu_supports("x86-64-v3");
  if (cpu == "x86-64-v2") return __builtin_cpu_supports("x86-64-v2");
  return true;
}

std::optional<unsigned> cgroupCpuQuota(const std::filesystem::path& membership,
                                       const std::filesystem::path& root) {
  std::optional<unsigned> tightest;
  const auto consider = [&](const std::filesystem::path& group) {
    const auto quota = quotaOf(group);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
  };
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    std::filesystem::path group = unified ? root : root / "cpu";
    consider(group);
    for (const auto& part : std::filesystem::path(path).relative_path()) consider(group /= part);
  }
  return tightest;
}

unsigned availableCpus() {
  std::array<cpu_set_t, 8> mask{};  // Linux supports up to 8192 CPUs
  sched_getaffinity(0, sizeof mask, mask.data());
  const auto allowed = static_cast<unsigned>(std::max(CPU_COUNT_S(sizeof mask, mask.data()), 1));
  return std::min(allowed, cgroupCpuQuota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(allowed));
}

}  // namespace heddle
