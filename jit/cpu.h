// What this machine's processors offer: how many may be used, and which targets they can run.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string_view>

namespace heddle {

// The values of HEDDLE_CPU: the levels of the x86-64 psABI, in ascending order.
inline constexpr std::array<std::string_view, 4> kCpuLevels{"x86-64", "x86-64-v2", "x86-64-v3",
                                                            "x86-64-v4"};

// Whether this machine can run code for `cpu`, which is one of kCpuLevels or empty for the host.
bool hostCanRun(std::string_view cpu);

// The number of CPUs that the affinity mask and the cgroup's quota allow; at least 1.
unsigned availableCpus();

// The tightest CPU quota, rounded up, of the cgroups that `membership` (/proc/self/cgroup) lists
// and of their ancestors under `root` (/sys/fs/cgroup).
std::optional<unsigned> cgroupCpuQuota(const std::filesystem::path& membership,
                                       const std::filesystem::path& root);

}  // namespace heddle
