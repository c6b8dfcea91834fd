// How much CPU time the process's control groups allow.
#pragma once

#include <optional>
#include <string>

namespace heddle::scheduler {

// The tightest quota on a process's cgroup (version 1 or 2) and its ancestors, in CPUs rounded up.
// `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup.
std::optional<unsigned> cgroupCpuLimit(const std::string& membership, const std::string& mount);

}  // namespace heddle::scheduler
