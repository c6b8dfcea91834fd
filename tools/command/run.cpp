// `heddle run`: becomes the program, with Heddle preloaded and first on the library path.
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <system_error>

#include "tools/command/command.h"
#include "translator/result.h"

namespace heddle::command {
namespace {

namespace fs = std::filesystem;

// As env and the shells number them.
constexpr int kCannotSetUp = 125;
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kSignalled = 128;

// The dynamic linker splits its variables at the first three of these, expands the last, and has
// no way to quote any.
bool isPlain(const fs::path& path) {
  return path.is_absolute() && path.native().find_first_of(" :;$") == std::string::npos;
}

// A plain name for `folder`: a link in a temporary folder that only this user can change. It is
// left in place, since the program's children may need it at any time.
Result<fs::path> plainAlias(const fs::path& folder) {
  const char* chosen = std::getenv("TMPDIR");
  const fs::path temporary = chosen != nullptr && isPlain(chosen) ? chosen : "/tmp";
  const fs::path links = temporary / ("heddle-" + std::to_string(geteuid()));
  const fs::path link = links / std::to_string(std::hash<std::string>{}(folder.native()));

  mkdir(links.c_str(), S_IRWXU);
  struct stat status{};
  if (lstat(links.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
      (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
    std::error_code ignored;  // an earlier run may have made it
    fs::create_directory_symlink(folder, link, ignored);
    if (fs::read_symlink(link, ignored) == folder) return link;
  }
  return Error{Error::Kind::Internal,
               "LD_PRELOAD cannot hold the path " + folder.string() + ", and " + links.string() +
                   " is not a private folder in which to link it; set TMPDIR to another place"};
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// An empty item would put the current folder on the library path.
std::string join(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ':' + second;
}

}  // namespace

Result<Variables> preloadVariables() {
  const fs::path library = libraryPath();
  if (!fs::exists(library)) return Error{Error::Kind::Internal, library.string() + " is missing"};
  const auto folder = isPlain(library) ? library.parent_path() : plainAlias(library.parent_path());
  if (!folder) return folder.error();
  return Variables{
      // What the user preloads stays first, as a sanitizer's runtime demands.
      {"LD_PRELOAD", join(variable("LD_PRELOAD"), *folder / library.filename())},
      {"LD_LIBRARY_PATH", join(*folder, variable("LD_LIBRARY_PATH"))},
      // AddressSanitizer refuses to start behind a preloaded library, which might replace malloc.
      {"ASAN_OPTIONS", join("verify_asan_link_order=0", variable("ASAN_OPTIONS"))},
      // Spares CuPy the machine code, and keeps apart the cubins that it cached for a real GPU.
      {"CUPY_COMPILE_WITH_PTX", "1"}};
}

int runAndWait(char* const* arguments, const Variables& variables) {
  std::cout.flush();
  const pid_t child = fork();
  if (child < 0) return fail(kCannotSetUp, "cannot fork: ", std::generic_category().message(errno));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    _exit(run(arguments));
  }
  const auto interrupt = std::signal(SIGINT, SIG_IGN);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::ignore = std::signal(SIGINT, interrupt);
  return WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
}

int run(char* const* arguments) {
  const auto variables = preloadVariables();
  if (!variables) return fail(kCannotSetUp, variables.error().message);
  for (const auto& [name, value] : *variables) setenv(name.c_str(), value.c_str(), 1);
  execvp(arguments[0], arguments);

  const int cause = errno;
  const std::string name = arguments[0];
  const bool is_here =
      cause == ENOENT && name.find('/') == std::string::npos && access(name.c_str(), X_OK) == 0;
  return fail(cause == ENOENT ? kNotFound : kCannotExecute, "cannot run ", name, ": ",
              std::generic_category().message(cause),
              is_here ? "; for the one in this folder, write ./" + name : "");
}

}  // namespace heddle::command
