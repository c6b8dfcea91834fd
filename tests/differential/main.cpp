// Runs kernels in the threads tier, the vector tier and on the dataflow machine, and compares their
// memory with each other, and with a lockstep model's if the kernel has races. Kernels run in child
// processes, so that a crash or a hang is one more failure with a name.
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iostream>
#include <random>
#include <sstream>

#include "jit/memory/ranges.h"
#include "tests/differential/flat.h"
#include "tests/differential/generator.h"
#include "tests/differential/lockstep_model.h"
#include "tests/differential/races.h"
#include "tests/differential/strided.h"
#include "tests/differential/sums.h"
#include "tests/differential/tiles.h"
#include "tests/support/ptx_runner.h"
#include "translator/base/platform/cpu.h"

namespace heddle::test {
namespace {

constexpr const char* kUsage = R"(usage: differential COMMAND
  run FIRST COUNT       compare each seed in one configuration of the vector tier, and every
                        fifth on the dataflow machine
  dataflow FIRST COUNT  compare each on the dataflow machine, with both kinds of worker
  all FIRST COUNT       compare each in every configuration
  print SEED            print the seed's kernel
  reduce SEED           print it without the statements that its failure does not need
  files FILE...         compare these kernels in every configuration
)";
constexpr unsigned kCpuSecondsForEachRun = 20;
constexpr uint64_t kSeedsForEachRound = 500;

// A process compiles for one target. A machine that lacks it compiles the target's IR for itself.
struct Target {
  const char* level;
  uint32_t lanes;
};
constexpr std::array kTargets{Target{kCpuLevels.end()[-2].data(), 8},
                              Target{kCpuLevels.back().data(), 16}};
constexpr std::array<uint32_t, 8> kWidths{0, 1, 4, 8, 16, 32, 64, 128};
// The configurations of the vector tier. Those of one target are kTargets.size() apart.
constexpr unsigned kVariants = kTargets.size() * kWidths.size() * 2;
// Two more are the dataflow machine's: with thread workers, and with groups.
constexpr unsigned kAllVariants = kVariants + 2;

enum class Scope : uint8_t { Usual, Dataflow, All };

// The configurations in which the process of one target tries a seed.
std::vector<unsigned> variantsOf(uint64_t seed, unsigned target, Scope scope) {
  std::vector<unsigned> variants;
  const bool is_own = seed % kTargets.size() == target;
  for (unsigned variant = target; variant < kAllVariants; variant += kTargets.size()) {
    const bool is_usual = variant < kVariants ? variant == seed % kVariants : seed % 5 == 0;
    if (scope == Scope::All || (scope == Scope::Usual && is_own && is_usual))
      variants.push_back(variant);
  }
  if (scope == Scope::Dataflow && is_own) variants = {kVariants, kVariants + 1};
  return variants;
}

const Target& targetOf(uint64_t variant) { return kTargets[variant % kTargets.size()]; }

// The kinds of kernel take turns, each for all configurations.
Generated kernelOf(uint64_t seed, const std::set<unsigned>& omitted = {}) {
  const uint64_t turn = seed / kVariants;
  if (turn % 16 == 5) return generateSums(seed, omitted);
  if (turn % 16 == 13) return generateTiles(seed, omitted);
  if (turn % 8 == 6) return generateFlat(seed, omitted);
  if (turn % 8 == 7) return generateStrided(seed, omitted);
  return turn % 2 == 0 ? generate(seed, omitted) : generateRaces(seed, omitted);
}

Config configOf(unsigned variant) {
  if (variant >= kVariants)
    return {.tool = variant == kVariants ? Tool::Dataflow : Tool::DataflowGroups};
  const Target& target = targetOf(variant);
  return {.gang_width = kWidths[variant % kWidths.size()],
          .vector_lanes = hostCanRun(target.level) ? 0 : target.lanes,
          .large = variant >= kVariants / 2};
}

std::string describe(unsigned variant) {
  if (variant >= kVariants) return variant == kVariants ? "thread workers" : "group workers";
  const Config config = configOf(variant);
  return "width " + std::to_string(config.gang_width) + ", " + targetOf(variant).level +
         (config.large ? ", large" : "");
}

// What a child was doing, for its parent to read.
struct Progress {
  uint64_t seed = 0;
  std::optional<unsigned> variant;  // none in the threads tier
  uint64_t vector_runs = 0;
  uint64_t dataflow_runs = 0;
  uint64_t other_runs = 0;  // the translator chose the threads tier
};
Progress& progress() {
  static auto* const kShared = new (mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
                                         MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Progress;
  return *kShared;
}

constexpr size_t kPageWords = kPageBytes / sizeof(uint32_t);

uint32_t* page(size_t index) {
  static auto* const kMemory = reinterpret_cast<uint32_t*>(
      jit::reserveAddresses(size_t{kPages + 1} * kPageDistance, kPageDistance));
  return kMemory + (index + 1) * kPageDistance / sizeof(uint32_t);
}

// What a kernel's first line says.
struct Heading {
  explicit Heading(const std::string& ptx) {
    std::string word;
    std::istringstream line(ptx.substr(0, ptx.find('\n')));
    line >> word >> word >> blocks >> word >> block[0] >> block[1] >> block[2];
    if (uint64_t offset = 0; line >> word >> offset)
      other = std::bit_cast<uint64_t>(page(0)) + offset;
  }

  uint32_t blocks = 0;
  Dim3 block{};
  std::optional<uint64_t> other;  // the fourth argument, of a kernel with races or sums
};

// Returns the words of all pages after `run`.
std::vector<uint32_t> memoryAfter(const std::function<void()>& run) {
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
  run();
  std::vector<uint32_t> words;
  for (size_t index = 0; index < kPages; ++index) {
    words.insert(words.end(), page(index), page(index) + kPageWords);
  }
  return words;
}

// Ends the process if the run fails.
std::vector<uint32_t> execute(PtxRunner& runner, const Heading& heading, Config config) {
  config.grid[0] = config.cluster[0] = heading.blocks;
  config.block = heading.block;
  return memoryAfter([&] {
    const Outcome outcome =
        heading.other ? runner.run("k", config, page(0), kArgumentA, kArgumentB, *heading.other)
                      : runner.run("k", config, page(0), kArgumentA, kArgumentB);
    if (!outcome.ok()) {
      std::cerr << outcome << '\n';
      _exit(1);
    }
    if (outcome.tier == Tier::Dataflow) {
      ++progress().dataflow_runs;
    } else if (!config.force_threads) {
      ++(outcome.tier == Tier::Vector ? progress().vector_runs : progress().other_runs);
    }
  });
}

// Ends the process if they differ.
void expectSame(const std::vector<uint32_t>& actual, const std::vector<uint32_t>& expected,
                const char* source) {
  const size_t at = std::ranges::mismatch(expected, actual).in1 - expected.begin();
  if (at == expected.size()) return;
  std::cerr << "word " << at % kPageWords << " of page " << at / kPageWords << " is " << actual[at]
            << ", but " << expected[at] << " in " << source << '\n';
  _exit(1);
}

// Ends the process at the first difference.
void compare(const std::string& ptx, const std::vector<unsigned>& variants, unsigned turn = 0) {
  PtxRunner runner(ptx, Memory::Device);
  const Heading heading(ptx);
  progress().variant.reset();
  // Half of the kernels get the tier's quick code, and the others get it in the next turn.
  const auto expected =
      execute(runner, heading, {.force_threads = true, .quick = (ptx.size() + turn) % 2 != 0});
  if (heading.other && heading.blocks == 1) {
    const auto model = [&] {
      runInLockstep(ptx, heading.block,
                    {{"memory", std::bit_cast<uint64_t>(page(0))},
                     {"a", kArgumentA},
                     {"b", kArgumentB},
                     {"other", *heading.other}});
    };
    expectSame(expected, memoryAfter(model), "the lockstep model");
  }
  const bool uses_cluster = ptx.find("barrier.cluster") != std::string::npos;
  if (ptx.size() % 8 == 0) {
    expectSame(execute(runner, heading, {.gang_width = kWarpSize, .quick = true}), expected,
               "the threads tier, unlike the vector tier's quick code");
  }
  for (const unsigned variant : variants) {
    if (uses_cluster && variant >= kVariants) continue;  // the dataflow machine has none
    progress().variant = variant;
    Config config = configOf(variant);
    config.fitted = variant < kVariants && (ptx.size() + variant) % 3 == 0;
    config.fits_memory = heading.other && heading.blocks > 1;
    expectSame(execute(runner, heading, config), expected,
               config.fitted ? "the threads tier, unlike fitted code" : "the threads tier");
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
std::string runRound(unsigned target, uint64_t first, uint64_t end, Scope scope) {
  std::string failed;
  for (uint64_t next = first; next < end; next = progress().seed + 1) {
    progress().seed = next;
    const int status = isolated(kTargets[target], [&] {
      for (uint64_t seed = next; seed < end; ++seed) {
        progress().seed = seed;
        const auto variants = variantsOf(seed, target, scope);
        if (!variants.empty()) compare(kernelOf(seed).ptx, variants);
      }
    });
    if (status == 0) break;
    const std::string seed = std::to_string(progress().seed);
    reportFailure("seed " + seed, status);
    failed += " " + seed;
  }
  return failed;
}

int runSeeds(uint64_t first, uint64_t count, Scope scope) {
  std::string failed;
  for (uint64_t done = 0; done < count; done += kSeedsForEachRound) {
    if (done != 0) std::cout << done << " of " << count << " done\n";
    const uint64_t end = first + std::min(count, done + kSeedsForEachRound);
    for (unsigned target = 0; target < kTargets.size(); ++target) {
      failed += runRound(target, first + done, end, scope);
    }
  }
  std::cout << count << " kernels, " << progress().vector_runs << " runs in the vector tier, "
            << progress().other_runs << " left to the threads tier, " << progress().dataflow_runs
            << " on the dataflow machine\n"
            << (failed.empty() ? "no differences" : "failed seeds:" + failed) << '\n';
  return failed.empty() &&
                 (scope == Scope::Dataflow || progress().vector_runs > progress().other_runs)
             ? 0
             : 1;
}

int reduce(uint64_t seed) {
  std::set<unsigned> omitted;
  unsigned index = seed % kVariants;
  const auto fails = [&] {
    return isolated(targetOf(index), [&] { compare(kernelOf(seed, omitted).ptx, {index}); }) != 0;
  };
  while (!fails()) {
    index = (index + 1) % kAllVariants;
    if (index != seed % kVariants) continue;
    std::cerr << "seed " << seed << " does not fail\n";
    return 1;
  }
  for (unsigned statement = 0; statement < kernelOf(seed).statements; ++statement) {
    omitted.insert(statement);
    if (!fails()) omitted.erase(statement);
  }
  std::cout << kernelOf(seed, omitted).ptx << "// Failed in " << describe(index) << ".\n";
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
      const int status = isolated(
          kTargets[target], [&] { compare(ptx.str(), variantsOf(0, target, Scope::All), target); });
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
    std::cout << kernelOf(numbers[0]).ptx;
    return 0;
  }
  if (command == "reduce" && numbers.size() == 1) return reduce(numbers[0]);
  if (command == "run" && numbers.size() == 2)
    return runSeeds(numbers[0], numbers[1], Scope::Usual);
  if ((command == "dataflow" || command == "all") && numbers.size() == 2) {
    return runSeeds(numbers[0], numbers[1], command == "all" ? Scope::All : Scope::Dataflow);
  }
  std::cerr << kUsage;
  return 2;
}

}  // namespace
}  // namespace heddle::test

int main(int argc, char** argv) {
  // Thousands of kernels that run once would only fill the cache.
  setenv("HEDDLE_CACHE", "off", 1);
  // `memory` reaches the first pages, and `other` lies among them or is an allocation of its own.
  heddle::jit::setAllocationFinder([](uint64_t address) -> heddle::jit::AllocationFacts {
    using heddle::test::kPageBytes;
    return {address < std::bit_cast<uint64_t>(heddle::test::page(3)) ? 1U : 2U,
            kPageBytes - (address % kPageBytes)};
  });
  const std::vector<std::string> arguments(argv + std::min(argc, 2), argv + argc);
  return heddle::test::dispatch(argc > 1 ? argv[1] : "", arguments);
}
