// The `heddle` command's command line.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "tools/command/command.h"
#include "translator/base/platform/cpu.h"
#include "translator/base/settings.h"

namespace heddle::command {
namespace {

// How many of the words are Heddle's. After a subcommand that runs a program, the rest are the
// program's, and must reach it untouched even where they look like options.
size_t countOwnWords(std::span<char*> words) {
  if (words.size() < 2) return words.size();
  const std::string_view subcommand = words[1];
  // A tool's options may have values, so only `--` can tell them from the program.
  const bool is_tool = std::ranges::find(kToolNames, subcommand) != kToolNames.end();
  const bool takes_flags = subcommand == "serialize" || subcommand == "parallelize";
  if (takes_flags || (is_tool && words.size() > 2 && words[2][0] == '-')) {
    return std::ranges::find(words, std::string_view("--")) - words.begin();
  }
  if (!is_tool && subcommand != "run") return words.size();
  for (size_t index = 2; index < words.size(); ++index) {
    const std::string_view word = words[index];
    if (word == "--" || !word.starts_with('-')) return index;
  }
  return words.size();
}

// What follows `debug` is for gdb, unless it asks for help.
std::span<char*> gdbOptions(std::span<char*> own) {
  if (own.size() < 3 || std::string_view(own[1]) != "debug") return {};
  const std::string_view first = own[2];
  return first == "--help" || first == "-h" ? std::span<char*>() : own.subspan(2);
}

Dim3 toBlock(const std::vector<uint32_t>& sizes) {
  Dim3 block{1, 1, 1};
  std::ranges::copy(sizes, block.begin());
  if (!isValidBlock(block)) {
    throw CLI::ValidationError("--block", "a block has at most 1024 threads, and 64 along z");
  }
  return block;
}

void addFile(CLI::App& command, std::string& file) {
  command
      .add_option("FILE", file,
                  "An executable, library or object file, or a fatbin, cubin or PTX file")
      ->type_name("")
      ->required();
}

// `take` is called for each use of the option.
void addBlock(CLI::App& command, const std::function<void(const Dim3&)>& take, const char* help) {
  command
      .add_option_function<std::vector<uint32_t>>(
          "--block", [take](const auto& sizes) { take(toBlock(sizes)); }, help)
      ->delimiter(',')
      ->expected(1, 3)
      ->allow_extra_args(false)
      ->trigger_on_parse()
      ->check(CLI::Range(1U, kMaxBlockThreads))
      ->option_text("X,Y,Z");
}

// An option with two values, of which `usual` is the default and `other` sets the flag.
void addChoice(CLI::App& command, const char* name, const std::string& usual,
               const std::string& other, bool& flag, const char* help) {
  command
      .add_option_function<std::string>(
          name, [&flag, other](const std::string& value) { flag = value == other; }, help)
      ->check(CLI::IsMember({usual, other}))
      ->option_text(usual + "|" + other);
}

CLI::App* addCompile(CLI::App& app, CompileOptions& options) {
  CLI::App* command = app.add_subcommand("compile", "Translate a file's kernels ahead of time");
  addFile(*command, options.file);
  command->add_option("-o,--output", options.output, "Where to write; by default FILE.heddle")
      ->type_name("PATH");
  command
      ->add_option("--cpu", options.cpus,
                   std::string(kCpuLevelsInWords) + "; by default this machine's. Repeatable")
      ->allow_extra_args(false)
      ->check(CLI::IsMember(std::vector<std::string>(kCpuLevels.begin(), kCpuLevels.end())))
      ->option_text("LEVEL");
  addBlock(
      *command, [&options](const Dim3& block) { options.blocks.push_back(block); },
      "A block shape for which every kernel gets fast code. Repeatable");
  command
      ->add_option("--shapes", options.shapes,
                   "The shapes of each kernel, from a run with HEDDLE_RECORD_SHAPES=PATH")
      ->type_name("PATH");
  command->add_flag("--no-fallback", options.no_fallback,
                    "Leave out the slow code for other shapes, which are then compiled when run");
  return command;
}

CLI::App* addInspect(CLI::App& app, InspectOptions& options) {
  using enum InspectOptions::Emit;
  static const std::map<std::string, InspectOptions::Emit> kListings{
      {"ptx", Ptx}, {"plan", Plan}, {"llvm", Llvm}, {"asm", Assembly}, {"dataflow", Dataflow}};

  CLI::App* command = app.add_subcommand("inspect", "List a file's kernels, and how each will run");
  addFile(*command, options.file);
  command
      ->add_option("--kernel", options.kernel,
                   "Only the kernels of this name, or else those whose names contain it")
      ->type_name("NAME");
  addBlock(
      *command, [&options](const Dim3& block) { options.block = block; },
      "The block's shape; by default 256 threads along x, or what the kernel demands");
  command
      ->add_option("--argument", options.arguments,
                   "Fit the code to this value of an integer argument; the first has position 0")
      ->delimiter('=')
      ->allow_extra_args(false)
      ->option_text("POSITION=VALUE");
  command->add_option("--grid", options.grid, "Fit the code to this grid")
      ->delimiter(',')
      ->expected(1, 3)
      ->allow_extra_args(false)
      ->check(CLI::Range(1, INT32_MAX))
      ->option_text("X,Y,Z");
  command
      ->add_option("--cpu", options.cpu,
                   "Translate for this level of CPU, which need not be this one's")
      ->check(CLI::IsMember(std::vector<std::string>(kCpuLevels.begin(), kCpuLevels.end())))
      ->option_text("LEVEL");
  CLI::Option* emit =
      command
          ->add_option_function<std::string>(
              "--emit", [&options](const auto& name) { options.emit = kListings.at(name); },
              "Print the PTX, the plan, the LLVM IR, the assembly or the dataflow blocks instead")
          ->check(CLI::IsMember(kListings))
          ->option_text("ptx|plan|llvm|asm|dataflow");
  addChoice(*command, "--workers", "thread", "group", options.groups,
            "With --emit dataflow: what a worker runs");
  command
      ->add_option_function<std::string>(
          "--after",
          [&options](const std::string& name) {
            options.after =
                static_cast<Pass>(std::ranges::find(kPassNames, name) - kPassNames.begin());
            options.emit = options.after == Pass::Plan ? Plan : After;
          },
          "Print the LLVM IR after this pass instead")
      ->check(CLI::IsMember(std::vector<std::string>(kPassNames.begin() + 1, kPassNames.end())))
      ->option_text("PASS")
      ->excludes(emit);
  return command;
}

CLI::App* addCheck(CLI::App& app, CheckOptions& options) {
  CLI::App* command = app.add_subcommand("check", "Find memory errors and races in a CUDA program");
  command->add_option("--json", options.json, "Also write the findings to this file")
      ->type_name("FILE");
  command->add_flag("--strict", options.strict, "Fail on warnings too");
  command->footer("The program comes last: heddle check [OPTIONS] -- PROGRAM [ARGUMENT...]");
  return command;
}

CLI::App* addProfile(CLI::App& app, ProfileOptions& options) {
  CLI::App* command =
      app.add_subcommand("profile", "Time a program's kernels, and find what slows their warps");
  command->add_option("--html", options.html, "Write a page with annotated source")
      ->type_name("FILE");
  command->add_option("--json", options.json, "Write every count as JSON")->type_name("FILE");
  command->add_option("--trace", options.trace, "Write a timeline for Perfetto")->type_name("FILE");
  command->add_option("--only", options.only, "Only time the kernels, or only count")
      ->check(CLI::IsMember({"times", "counts"}))
      ->option_text("times|counts");
  command->footer("The program comes last: heddle profile [OPTION...] -- PROGRAM [ARGUMENT...]");
  return command;
}

CLI::App* addDataflow(CLI::App& app, DataflowOptions& options) {
  CLI::App* command =
      app.add_subcommand("dataflow", "Run a CUDA program on a simulated dataflow processor");
  command
      ->add_option("--fuse", options.fuse,
                   "The cores to a logical processor; by default each power of two")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->option_text("N,...");
  addChoice(*command, "--workers", "thread", "group", options.groups,
            "A worker runs one thread, or a whole block in a loop");
  addChoice(*command, "--placement", "spatial", "greedy", options.greedy,
            "How instructions are put on cores");
  addChoice(*command, "--mapping", "phased", "master-slave", options.master_slave,
            "The controller takes turns with the kernels, or keeps a core");
  command
      ->add_flag("--sample{10}", options.sample,
                 "Time one block in 10 of a large grid, or with =N one in N")
      ->check(CLI::Range(1U, 1000000U))
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
      ->option_text(" ");
  command->add_option("--machine", options.machine, "A TOML file with the machine's parameters")
      ->type_name("FILE");
  command->add_flag("--print-machine", options.print_machine, "Only print such a file");
  command->add_option("--html", options.html, "Write a page with charts")->type_name("FILE");
  command->add_option("--json", options.json, "Write every count as JSON")->type_name("FILE");
  command->footer("The program comes last: heddle dataflow [OPTION...] -- PROGRAM [ARGUMENT...]");
  return command;
}

CLI::App* addSourceTool(CLI::App& app, const std::string& name, const char* summary,
                        SourceOptions& options) {
  CLI::App* command = app.add_subcommand(name, summary);
  command->add_option("FILE", options.input, "The source file")->type_name("")->required();
  command->add_option("-o,--output", options.output, "Where to write; by default beside FILE")
      ->type_name("PATH");
  command
      ->add_option("-p,--compile-commands", options.database,
                   "A compile_commands.json with FILE's flags, or its folder; by default the "
                   "nearest, unless flags follow")
      ->type_name("PATH");
  command->footer("Compiler flags come last: heddle " + name + " FILE -o PATH -- -Iinclude -DN=8");
  return command;
}

int dispatch(std::span<char*> words) {
  CLI::App app("Runs unmodified CUDA programs on the CPU.", "heddle");
  app.set_version_flag("--version", "heddle " HEDDLE_VERSION);
  app.require_subcommand(0, 1);

  CLI::App* run_command = app.add_subcommand("run", "Run a CUDA program");
  run_command->footer(
      "The program and its arguments come last: heddle run -- PROGRAM [ARGUMENT...]");
  CheckOptions check_options;
  CLI::App* check_command = addCheck(app, check_options);
  CLI::App* debug_command = app.add_subcommand("debug", "Run a CUDA program in gdb");
  debug_command->footer("heddle debug [GDB_OPTION...] -- PROGRAM [ARGUMENT...]");
  ProfileOptions profile_options;
  CLI::App* profile_command = addProfile(app, profile_options);
  DataflowOptions dataflow_options;
  CLI::App* dataflow_command = addDataflow(app, dataflow_options);
  CLI::App* info_command = app.add_subcommand("info", "Show the installation and its settings");
  InspectOptions inspect_options;
  CLI::App* inspect_command = addInspect(app, inspect_options);
  CompileOptions compile_options;
  CLI::App* compile_command = addCompile(app, compile_options);
  SourceOptions source_options;
  CLI::App* serialize_command =
      addSourceTool(app, "serialize", "Turn CUDA source into sequential C++", source_options);
  CLI::App* parallelize_command =
      addSourceTool(app, "parallelize", "Turn the loops of C source into kernels", source_options);
  parallelize_command->add_flag("--reorder-reductions", source_options.reorder_reductions,
                                "Let floating-point sums and products be taken in another order");
  parallelize_command->add_flag("--device-math", source_options.device_math,
                                "Let kernels call exp, sin, pow and others that round differently");
  CLI::App* cache_command = app.add_subcommand("cache", "Show or clear the code cache");
  cache_command->require_subcommand(0, 1);
  cache_command->add_subcommand("show", "Show the cache's folder and size (the default)");
  CLI::App* clear_command = cache_command->add_subcommand("clear", "Remove every compiled kernel");
  app.footer(
      "Settings come from HEDDLE_WORKERS, HEDDLE_MODE, HEDDLE_CPU, HEDDLE_CACHE, HEDDLE_CACHE_DIR\n"
      "and HEDDLE_LOG.");

  const size_t own = countOwnWords(words);
  const std::span<char*> gdb_options = gdbOptions(words.first(own));
  try {
    app.parse(static_cast<int>(own - gdb_options.size()), words.data());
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
  if (*compile_command) return compile(compile_options);
  if (*cache_command) return *clear_command ? clearCache() : showCache();
  if (*serialize_command || *parallelize_command) {
    return translateSource(words[1], source_options, words.subspan(own));
  }
  if (dataflow_options.print_machine) return simulateProgram(dataflow_options, nullptr);
  std::span<char*> program = words.subspan(own);
  if (!program.empty() && std::string_view(program.front()) == "--") program = program.subspan(1);
  if (program.empty()) return fail(kUsageError, "name a program: heddle ", words[1], " -- PROGRAM");
  if (*debug_command) return debug(gdb_options, program);
  if (*profile_command) return profileProgram(profile_options, program.data());
  if (*dataflow_command) return simulateProgram(dataflow_options, program.data());
  if (*check_command) return check(program.data(), check_options);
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
