// Counts the CPUs that the process may use.
#include "scheduler/cpus.h"

#include <sched.h>
#include <unistd.h>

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

unsigned cpusOf(pid_t process) {
  std::array<cpu_set_t, 8> mask{};  // Linux allows up to 8192 CPUs
  sched_getaffinity(process, sizeof mask, mask.data());
  return std::max(CPU_COUNT_S(sizeof mask, mask.data()), 1);
}

std::optional<unsigned> ownQuota() { return cgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup"); }

// A launcher gives each rank a process group, so it is the parent of the group's leader, also where
// a script stands between them. 0, which means this process, if it cannot be seen.
pid_t launcher() {
  std::ifstream status("/proc/" + std::to_string(getpgrp()) + "/status");
  std::string word;
  while (status >> word && word != "PPid:") {
  }
  pid_t parent = 0;
  status >> parent;
  return parent;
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

unsigned shareOf(const RankCpus& cpus, unsigned ranks) {
  const unsigned host = std::max(cpus.own, cpus.host);
  const unsigned sharing_mask = (ranks * cpus.own + host - 1) / host;
  const unsigned share = cpus.own / sharing_mask;
  return std::max(cpus.quota ? std::min(share, *cpus.quota / ranks) : share, 1U);
}

unsigned defaultWorkerCount() { return shareOf({.own = cpusOf(0), .quota = ownQuota()}, 1); }

unsigned rankWorkerCount(unsigned ranks) {
  return shareOf({.own = cpusOf(0), .host = cpusOf(launcher()), .quota = ownQuota()}, ranks);
}

}  // namespace heddle::scheduler
