// Runs kernels in the threads tier and the vector tier, and compares their memory. Kernels run in
// child processes, so that a crash or a hang is one more failure with a name.
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iostream>
#include <random>
#include <sstream>

#include "jit/cpu.h"
#include "tests/differential/generator.h"
#include "tests/support/ptx_runner.h"

namespace heddle::test {
namespace {

constexpr const char* kUsage = R"(usage: differential COMMAND
  run FIRST COUNT   compare each of these seeds in one configuration of the vector tier
  all FIRST COUNT   the same in every configuration
  print SEED        print the seed's kernel
  reduce SEED       print the seed's kernel without the statements that its failure does not need
  files FILE...     compare these kernels in every configuration
)";
constexpr unsigned kCpuSecondsForEachRun = 20;
constexpr uint64_t kSeedsForEachRound = 500;

// A process compiles for one target. A machine that lacks it compiles the target's IR for itself.
struct Target {
  const char* name;
  const char* level;
  uint32_t lanes;
};
constexpr std::array kTargets{Target{"AVX2", "x86-64-v3", 8}, Target{"AVX-512", "x86-64-v4", 16}};
constexpr std::array<uint32_t, 7> kWidths{0, 1, 4, 8, 16, 32, 64};
// The configurations of the vector tier. Those of one target are kTargets.size() apart.
constexpr unsigned kVariants = kTargets.size() * kWidths.size() * 2;

const Target& targetOf(uint64_t variant) { return kTargets[variant % kTargets.size()]; }

Config configOf(unsigned variant) {
  const Target& target = targetOf(variant);
  return {.gang_width = kWidths[variant % kWidths.size()],
          .vector_lanes = hostCanRun(target.level) ? 0 : target.lanes,
          .large = variant >= kVariants / 2};
}

std::string describe(unsigned variant) {
  const Config config = configOf(variant);
  return "width " + std::to_string(config.gang_width) + ", " + targetOf(variant).name +
         (config.large ? ", large" : "");
}

void* map(size_t bytes, int protection, int flags) {
  void* memory = mmap(nullptr, bytes, protection, flags | MAP_ANONYMOUS, -1, 0);
  if (memory != MAP_FAILED) return memory;
  std::perror("mmap");
  std::abort();
}

// What a child was doing, for its parent to read.
struct Progress {
  uint64_t seed = 0;
  std::optional<unsigned> variant;  // none in the threads tier
  uint64_t vector_runs = 0;
  uint64_t other_runs = 0;  // the translator chose the threads tier
};
Progress& progress() {
  static auto* const kShared =
      new (map(sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED)) Progress;
  return *kShared;
}

constexpr size_t kPageWords = kPageBytes / sizeof(uint32_t);

uint32_t* page(size_t index) {
  static auto* const kMemory =
      static_cast<uint32_t*>(map(size_t{kPages + 1} * kPageDistance, PROT_NONE, MAP_PRIVATE));
  return kMemory + (index + 1) * kPageDistance / sizeof(uint32_t);
}

// Returns the words of all pages after a run; ends the process if the run fails.
std::vector<uint32_t> execute(PtxRunner& runner, const std::string& ptx, Config config) {
  std::string word;
  std::istringstream(ptx) >> word >> word >> config.grid[0] >> word >> config.block[0] >>
      config.block[1] >> config.block[2];
  for (size_t index = 0; index < kPages; ++index) {
    mprotect(page(index), kPageBytes, PROT_READ | PROT_WRITE);
    std::fill_n(page(index), kPageWords, 0);
  }
  std::generate_n(page(0), kPageWords, std::mt19937());
  mprotect(page(0), kPageBytes, PROT_READ);

  // A busy machine stretches the time on the clock, which only catches a run that sleeps for ever.
  const itimerval limit{.it_value = {.tv_sec = kCpuSecondsForEachRun}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  alarm(kCpuSecondsForEachRun * 100);
  const Outcome outcome = runner.run("k", config, page(0), kArgumentA, kArgumentB);
  if (!outcome.ok()) {
    std::cerr << outcome << '\n';
    _exit(1);
  }
  if (!config.force_threads) {
    ++(outcome.tier == Tier::Vector ? progress().vector_runs : progress().other_runs);
  }
  std::vector<uint32_t> words;
  for (size_t index = 0; index < kPages; ++index) {
    words.insert(words.end(), page(index), page(index) + kPageWords);
  }
  return words;
}

// Tries one variant, or `all` of its target's. Ends the process at the first difference.
void compare(const std::string& ptx, unsigned variant, bool all) {
  PtxRunner runner(ptx);
  progress().variant.reset();
  const auto expected = execute(runner, ptx, {.force_threads = true});
  for (unsigned other = variant % kTargets.size(); other < kVariants; other += kTargets.size()) {
    if (!all && other != variant) continue;
    progress().variant = other;
    const auto actual = execute(runner, ptx, configOf(other));
    const size_t at = std::ranges::mismatch(expected, actual).in1 - expected.begin();
    if (at == expected.size()) continue;
    std::cerr << "word " << at % kPageWords << " of page " << at / kPageWords << " is "
              << actual[at] << ", but " << expected[at] << " in the threads tier\n";
    _exit(1);
  }
}

// Runs `work` in a child, and returns its wait status: 0 if all went well.
int isolated(const Target& target, const std::function<void()>& work) {
  progress();
  std::cout.flush();
  const pid_t child = fork();
  if (child == 0) {
    if (hostCanRun(target.level)) setenv("HEDDLE_CPU", target.level, 1);
    work();
    _exit(0);
  }
  int status = -1;
  if (child > 0) waitpid(child, &status, 0);
  return status;
}

void reportFailure(const std::string& name, int status) {
  const auto variant = progress().variant;
  std::cout << "FAILED: " << name << " in " << (variant ? describe(*variant) : "the threads tier");
  if (WIFSIGNALED(status)) std::cout << ": " << strsignal(WTERMSIG(status));
  std::cout << '\n';
}

// Runs one target's share of the seeds, and returns a list of those that fail.
std::string runRound(unsigned target, uint64_t first, uint64_t end, bool all) {
  std::string failed;
  for (uint64_t next = first; next < end; next = progress().seed + 1) {
    progress().seed = next;
    const int status = isolated(kTargets[target], [&] {
      for (uint64_t seed = next; seed < end; ++seed) {
        progress().seed = seed;
        if (!all && seed % kTargets.size() != target) continue;
        compare(generate(seed).ptx, all ? target : seed % kVariants, all);
      }
    });
    if (status == 0) break;
    const std::string seed = std::to_string(progress().seed);
    reportFailure("seed " + seed, status);
    failed += " " + seed;
  }
  return failed;
}

int runSeeds(uint64_t first, uint64_t count, bool all) {
  std::string failed;
  for (uint64_t done = 0; done < count; done += kSeedsForEachRound) {
    if (done != 0) std::cout << done << " of " << count << " done\n";
    const uint64_t end = first + std::min(count, done + kSeedsForEachRound);
    for (unsigned target = 0; target < kTargets.size(); ++target) {
      failed += runRound(target, first + done, end, all);
    }
  }
  std::cout << count << " kernels, " << progress().vector_runs << " runs in the vector tier, "
            << progress().other_runs << " left to the threads tier\n"
            << (failed.empty() ? "no differences" : "failed seeds:" + failed) << '\n';
  return failed.empty() && progress().vector_runs > progress().other_runs ? 0 : 1;
}

int reduce(uint64_t seed) {
  std::set<unsigned> omitted;
  unsigned index = seed % kVariants;
  const auto fails = [&] {
    return isolated(targetOf(index), [&] { compare(generate(seed, omitted).ptx, index, false); }) !=
           0;
  };
  while (!fails()) {
    index = (index + 1) % kVariants;
    if (index != seed % kVariants) continue;
    std::cerr << "seed " << seed << " does not fail\n";
    return 1;
  }
  for (unsigned statement = 0; statement < generate(seed).statements; ++statement) {
    omitted.insert(statement);
    if (!fails()) omitted.erase(statement);
  }
  std::cout << generate(seed, omitted).ptx << "// Failed in " << describe(index) << ".\n";
  return 0;
}

int runFiles(std::span<const std::string> paths) {
  int result = 0;
  for (const std::string& path : paths) {
    std::ostringstream ptx;
    if (!(ptx << std::ifstream(path).rdbuf())) {
      std::cerr << "cannot read " << path << '\n';
      return 2;
    }
    for (unsigned target = 0; target < kTargets.size(); ++target) {
      const int status = isolated(kTargets[target], [&] { compare(ptx.str(), target, true); });
      if (status == 0) continue;
      reportFailure(path, status);
      result = 1;
    }
  }
  return result;
}

int dispatch(const std::string& command, std::span<const std::string> arguments) {
  if (command == "files") return runFiles(arguments);
  std::vector<uint64_t> numbers;
  for (const std::string& argument : arguments) {
    uint32_t value = 0;
    const char* end = argument.data() + argument.size();
    if (std::from_chars(argument.data(), end, value) != std::from_chars_result{end, {}}) {
      std::cerr << "'" << argument << "' is not a number below 2^32\n";
      return 2;
    }
    numbers.push_back(value);
  }
  if (command == "print" && numbers.size() == 1) {
    std::cout << generate(numbers[0]).ptx;
    return 0;
  }
  if (command == "reduce" && numbers.size() == 1) return reduce(numbers[0]);
  if ((command == "run" || command == "all") && numbers.size() == 2) {
    return runSeeds(numbers[0], numbers[1], command == "all");
  }
  std::cerr << kUsage;
  return 2;
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) {
  // Thousands of kernels that run once would only fill the cache.
  setenv("HEDDLE_CACHE", "off", 1);
  const std::vector<std::string> arguments(argv + std::min(argc, 2), argv + argc);
  return heddle::test::dispatch(argc > 1 ? argv[1] : "", arguments);
}
