// The subcommands of `heddle`. Each has a file of its own and returns the exit status; main.cpp
// declares their options.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "translator/abi.h"
#include "translator/base/layout.h"
#include "translator/base/result.h"
#include "translator/specialisation.h"

namespace heddle::command {

inline constexpr int kFailure = 1;
inline constexpr int kUsageError = 2;

// Replaces this process with the program, whose arguments end with null. Returns only on failure.
int run(char* const* arguments);

using Variables = std::vector<std::pair<std::string, std::string>>;

// The variables that put Heddle into a process, given this one's environment.
Result<Variables> preloadVariables();

struct CheckOptions {
  std::string json;     // a file to write, or empty
  bool strict = false;  // warnings fail too
};
int check(char* const* arguments, const CheckOptions& options);

int debug(std::span<char* const> gdb_options, std::span<char* const> program);

int info();

struct InspectOptions {
  enum class Emit : uint8_t { Summary, Ptx, Llvm, Assembly, Plan, Dataflow, After };
  std::string file;
  std::string kernel;  // empty for all
  std::optional<Dim3> block;
  std::vector<std::pair<uint32_t, int64_t>> arguments;  // positions from 0, and their values
  std::vector<uint32_t> grid;                           // empty if the code is for any
  Emit emit = Emit::Summary;
  Pass after = Pass::None;
  bool groups = false;  // as the dataflow machine's workers
  std::string cpu;      // empty for HEDDLE_CPU
};
int inspect(const InspectOptions& options);

struct CompileOptions {
  std::string file;
  std::string output;  // empty for beside the file
  std::vector<std::string> cpus;
  std::vector<Dim3> blocks;
  std::string shapes;  // a file that HEDDLE_RECORD_SHAPES named, or empty
  bool no_fallback = false;
};
int compile(const CompileOptions& options);

inline bool isValidBlock(const Dim3& block) {
  constexpr uint32_t kMaxBlockDepth = 64;
  const auto [x, y, z] = block;
  return x <= kMaxBlockThreads && y <= kMaxBlockThreads && z <= kMaxBlockDepth && x * y * z != 0 &&
         x * y * z <= kMaxBlockThreads;
}

struct ProfileOptions {
  std::string only;  // "times", "counts", or empty for both
  // The reports to write; each is empty for none.
  std::string json;
  std::string trace;
  std::string html;
};
int profileProgram(const ProfileOptions& options, char* const* arguments);

struct DataflowOptions {
  std::vector<unsigned> fuse;  // empty for every grouping
  bool groups = false;
  bool greedy = false;
  bool master_slave = false;
  uint32_t sample = 1;
  std::string machine;  // empty for the default
  bool print_machine = false;
  std::string json;
  std::string html;
};
int simulateProgram(const DataflowOptions& options, char* const* arguments);

inline Tool dataflowTool(bool groups) { return groups ? Tool::DataflowGroups : Tool::Dataflow; }

struct SourceOptions {
  std::string input;
  std::string output;    // empty for beside the input
  std::string database;  // a compile_commands.json or its folder; empty for the nearest
  bool reorder_reductions = false;
  bool device_math = false;
};
// `tool` is "serialize" or "parallelize". `flags` are a compiler's, led by `--`, or none.
int translateSource(const std::string& tool, const SourceOptions& options,
                    std::span<char* const> flags);

int showCache();
int clearCache();

inline std::filesystem::path commandFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

// The libheddle.so that was built or installed with this program.
inline std::filesystem::path libraryPath() {
  return libraryFolder(commandFolder()) / "libheddle.so";
}

// The command's own errors are written whatever HEDDLE_LOG says.
template <class... Parts>
int fail(int status, const Parts&... parts) {
  ((std::cerr << "heddle: error: ") << ... << parts) << '\n';
  return status;
}

}  // namespace heddle::command
