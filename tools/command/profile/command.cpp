// `heddle profile`: runs the program once to time it and once to count, and writes the reports.
#include "tools/command/command.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <system_error>

#include "tools/command/profile/profile.h"
#include "tools/command/profile/text.h"

namespace heddle::command {
namespace {

namespace fs = std::filesystem;
using namespace heddle::profile;

constexpr int kInterrupted = 128 + SIGINT;

int checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

int openFile(const fs::path& path, int flags) {
  return checked(open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR), path.c_str());
}

// Puts `file` in the place of a standard stream while it lives.
class Redirection {
 public:
  Redirection(int stream, int file)
      : stream_(stream), saved_(fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
    checked(dup2(file, stream), "cannot redirect a stream");
    close(file);
  }
  Redirection(const Redirection&) = delete;
  ~Redirection() {
    dup2(saved_, stream_);
    close(saved_);
  }

 private:
  int stream_;
  int saved_;
};

// Passes standard input on while it lives, and keeps a copy.
class InputCopier {
 public:
  explicit InputCopier(const fs::path& path) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    const int copy = openFile(path, O_WRONLY | O_CREAT);
    process_ = checked(fork(), "cannot fork");
    if (process_ == 0) pump(copy, ends[1]);
    close(copy);
    close(ends[1]);
    input_.emplace(STDIN_FILENO, ends[0]);
  }
  ~InputCopier() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

 private:
  [[noreturn]] static void pump(int copy, int program) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Otherwise a job in the background would be stopped, though its program reads nothing.
    std::ignore = std::signal(SIGTTIN, SIG_IGN);
    std::array<char, 1 << 16> buffer{};
    while (true) {
      const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
      if (size <= 0) _exit(0);
      if (write(copy, buffer.data(), size) != size || write(program, buffer.data(), size) != size) {
        _exit(fail(kFailure, "cannot keep the program's input: ", std::strerror(errno)));
      }
    }
  }

  pid_t process_ = 0;
  std::optional<Redirection> input_;
};

class Profiler {
 public:
  explicit Profiler(char* const* arguments) : arguments_(arguments) {
    std::string pattern = fs::absolute(fs::temp_directory_path()) / "heddle-profile-XXXXXX";
    checked(mkdtemp(pattern.data()) != nullptr ? 0 : -1, "cannot make a temporary folder");
    folder_ = pattern;
  }
  Profiler(const Profiler&) = delete;
  ~Profiler() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  Profile runOnce(bool counts) {
    status_ = runAs(counts ? "profile" : "none");
    const fs::path records = folder_ / (counts ? "profile" : "none");
    return readProfile(records, counts ? std::optional(records) : std::nullopt);
  }

  // The second run gets the same input, and its output is dropped.
  Profile runTwice() {
    const off_t start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    const bool is_stream = start < 0 && errno == ESPIPE;
    std::optional<InputCopier> copier;
    if (is_stream) copier.emplace(folder_ / "input");
    Profile timed = runOnce(/*counts=*/false);
    copier.reset();
    if (timed.kernels.empty()) return timed;
    if (status_ == kInterrupted) {
      timed.notes.emplace_back("There are no counts, since it was interrupted; try --only counts.");
      return timed;
    }

    std::cerr << "heddle: running the program again to count, with its output hidden\n";
    std::optional<Redirection> input;
    if (is_stream) input.emplace(STDIN_FILENO, openFile(folder_ / "input", O_RDONLY));
    if (start >= 0) lseek(STDIN_FILENO, start, SEEK_SET);
    const int status = countQuietly();
    Profile both = readProfile(folder_ / "none", folder_ / "profile");
    if (status != status_) {
      both.notes.push_back("The run that counted ended with status " + std::to_string(status) +
                           ", not " + std::to_string(status_) +
                           "; --only counts shows its output.");
    }
    return both;
  }

  [[nodiscard]] int status() const { return status_; }

 private:
  int runAs(const std::string& tool) {
    fs::create_directory(folder_ / tool);
    return runAndWait(arguments_, {{"HEDDLE_TOOL", tool}, {kFolderVariable, folder_ / tool}});
  }

  int countQuietly() {
    const Redirection output(STDOUT_FILENO, openFile("/dev/null", O_WRONLY));
    const Redirection errors(STDERR_FILENO, openFile("/dev/null", O_WRONLY));
    return runAs("profile");
  }

  char* const* arguments_;
  fs::path folder_;
  int status_ = 0;
};

}  // namespace

int profileProgram(const ProfileOptions& options, char* const* arguments) {
  const std::array reports{std::pair(options.json, &writeJson),
                           std::pair(options.trace, &writeTrace),
                           std::pair(options.html, &writeHtml)};
  // A run may be long, so a path that cannot be written is refused first.
  for (const auto& [path, write] : reports) {
    if (!path.empty() && !std::ofstream(path, std::ios::app)) {
      return fail(kFailure, "cannot write ", path, ": ", std::strerror(errno));
    }
  }

  Profiler profiler(arguments);
  Profile result =
      options.only.empty() ? profiler.runTwice() : profiler.runOnce(options.only == "counts");
  for (char* const* word = arguments; *word != nullptr; ++word) {
    result.command += (word == arguments ? "" : " ") + printable(*word);
  }
  writeSummary(std::cerr, result);
  for (const auto& [path, write] : reports) {
    if (path.empty()) continue;
    std::ofstream file(path);
    write(file, result);
    if (!file.flush()) return fail(kFailure, "cannot write ", path, ": ", std::strerror(errno));
  }
  return profiler.status();
}

}  // namespace heddle::command
