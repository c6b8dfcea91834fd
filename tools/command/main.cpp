// The `heddle` command's command line.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "jit/settings.h"
#include "tools/command/command.h"

namespace heddle::command {
namespace {

constexpr uint32_t kMaxBlockDepth = 64;

// How many of the words are Heddle's. After a subcommand that runs a program, the rest are the
// program's, and must reach it untouched even where they look like options.
size_t countOwnWords(std::span<char*> words) {
  if (words.size() < 2) return words.size();
  const std::string_view subcommand = words[1];
  // A tool's options may have values, so only `--` can tell them from the program.
  const bool is_tool = std::ranges::find(kToolNames, subcommand) != kToolNames.end();
  if (is_tool && words.size() > 2 && words[2][0] == '-') {
    return std::ranges::find(words, std::string_view("--")) - words.begin();
  }
  if (!is_tool && subcommand != "run") return words.size();
  for (size_t index = 2; index < words.size(); ++index) {
    const std::string_view word = words[index];
    if (word == "--" || !word.starts_with('-')) return index;
  }
  return words.size();
}

Dim3 toBlock(const std::vector<uint32_t>& sizes) {
  Dim3 block{1, 1, 1};
  std::ranges::copy(sizes, block.begin());
  if (block[0] * block[1] * block[2] > kMaxBlockThreads || block[2] > kMaxBlockDepth) {
    throw CLI::ValidationError("--block", "a block has at most 1024 threads, and 64 along z");
  }
  return block;
}

CLI::App* addInspect(CLI::App& app, InspectOptions& options) {
  using enum InspectOptions::Emit;
  static const std::map<std::string, InspectOptions::Emit> kListings{
      {"ptx", Ptx}, {"llvm", Llvm}, {"asm", Assembly}};

  CLI::App* command = app.add_subcommand("inspect", "List a file's kernels, and how each will run");
  command
      ->add_option("FILE", options.file,
                   "An executable, library or object file, or a fatbin, cubin or PTX file")
      ->type_name("")
      ->required();
  command
      ->add_option("--kernel", options.kernel,
                   "Only the kernels of this name, or else those whose names contain it")
      ->type_name("NAME");
  command
      ->add_option_function<std::vector<uint32_t>>(
          "--block", [&options](const auto& sizes) { options.block = toBlock(sizes); },
          "The block's shape; by default 256 threads along x, or what the kernel demands")
      ->delimiter(',')
      ->expected(1, 3)
      ->allow_extra_args(false)
      ->check(CLI::Range(1U, kMaxBlockThreads))
      ->option_text("X,Y,Z");
  command
      ->add_option_function<std::string>(
          "--emit", [&options](const auto& name) { options.emit = kListings.at(name); },
          "Print the PTX, the optimised LLVM IR or the assembly instead")
      ->check(CLI::IsMember(kListings))
      ->option_text("ptx|llvm|asm");
  return command;
}

int dispatch(std::span<char*> words) {
  CLI::App app("Runs unmodified CUDA programs on the CPU.", "heddle");
  app.set_version_flag("--version", "heddle " HEDDLE_VERSION);
  app.require_subcommand(0, 1);

  CLI::App* run_command = app.add_subcommand("run", "Run a CUDA program");
  run_command->footer(
      "The program and its arguments come last: heddle run -- PROGRAM [ARGUMENT...]");
  CLI::App* info_command = app.add_subcommand("info", "Show the installation and its settings");
  InspectOptions inspect_options;
  CLI::App* inspect_command = addInspect(app, inspect_options);
  CLI::App* cache_command = app.add_subcommand("cache", "Show or clear the code cache");
  cache_command->require_subcommand(0, 1);
  cache_command->add_subcommand("show", "Show the cache's folder and size (the default)");
  CLI::App* clear_command = cache_command->add_subcommand("clear", "Remove every compiled kernel");
  app.footer(
      "Settings come from HEDDLE_WORKERS, HEDDLE_MODE, HEDDLE_CPU, HEDDLE_CACHE, HEDDLE_CACHE_DIR\n"
      "and HEDDLE_LOG.");

  const size_t own = countOwnWords(words);
  try {
    app.parse(static_cast<int>(own), words.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kUsageError;
  }
  for (const std::string& problem : settings().problems) fail(kUsageError, problem);
  if (!settings().problems.empty()) return kUsageError;

  if (*info_command) return info();
  if (*inspect_command) return inspect(inspect_options);
  if (*cache_command) return *clear_command ? clearCache() : showCache();
  std::span<char*> program = words.subspan(own);
  if (!program.empty() && std::string_view(program.front()) == "--") program = program.subspan(1);
  if (program.empty()) return fail(kUsageError, "name a program: heddle run -- PROGRAM");
  return run(program.data());
}

}  // namespace
}  // namespace heddle::command

int main(int argc, char** argv) {
  using namespace heddle::command;
  try {
    const int status = dispatch({argv, static_cast<size_t>(argc)});
    return std::cout.flush() ? status : fail(kFailure, "cannot write to standard output");
  } catch (const std::exception& error) {
    return fail(kFailure, error.what());
  }
}
