// How much CPU time the process may use.
#pragma once

#include <optional>
#include <string>

namespace heddle::scheduler {

// The tightest quota on a process's cgroup (version 1 or 2) and its ancestors, in CPUs rounded up.
// `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup.
std::optional<unsigned> cgroupCpuLimit(const std::string& membership, const std::string& mount);

struct RankCpus {
  unsigned own = 1;   // in this rank's affinity mask
  unsigned host = 1;  // in its launcher's
  std::optional<unsigned> quota;
};

// One rank's share, if a launcher has spread `ranks` of them evenly over this host. At least 1.
unsigned shareOf(const RankCpus& cpus, unsigned ranks);

// The default number of workers in one of an MPI job's `ranks` processes on this host.
unsigned rankWorkerCount(unsigned ranks);

}  // namespace heddle::scheduler
