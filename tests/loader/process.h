// Runs the built programs as a user would, in a folder of the test's own.
#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace heddle::test {

inline const std::string kLibraryFolder = HEDDLE_BUILD "/lib";
inline const std::string kLibrary = kLibraryFolder + "/libheddle.so";
// What programs/tiny.cu prints.
inline const std::string kKernelOutput = "7 28\n";

inline std::string program(const std::string& name) { return HEDDLE_PROGRAMS "/" + name; }

inline std::string readFile(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

struct Outcome {
  int status = 0;  // the exit status, or minus the signal
  std::string out;
  std::string err;
};

class ProcessTest : public testing::Test {
 protected:
  ProcessTest() {
    std::string pattern = testing::TempDir() + "heddle-test-XXXXXX";
    folder = std::filesystem::canonical(mkdtemp(pattern.data()));
    environment = {
        {"PATH", "/usr/bin:/bin"}, {"TMPDIR", folder}, {"HEDDLE_CACHE_DIR", folder / "cache"}};
  }
  ~ProcessTest() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] Outcome execute(std::vector<std::string> words) const {
    std::vector<std::string> variables;
    for (const auto& [name, value] : environment) variables.push_back(name + '=' + value);
    const std::vector<char*> argv = pointersTo(words);
    const std::vector<char*> envp = pointersTo(variables);
    const pid_t child = fork();
    if (child == 0) {
      constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
      if (chdir(folder.c_str()) == 0 && dup2(open("out", kFlags, S_IRWXU), STDOUT_FILENO) >= 0 &&
          dup2(open("err", kFlags, S_IRWXU), STDERR_FILENO) >= 0) {
        execve(argv[0], argv.data(), envp.data());
      }
      std::abort();
    }
    int status = 0;
    waitpid(child, &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), readFile(folder / "out"),
            readFile(folder / "err")};
  }

  static void expectSuccess(const Outcome& outcome, const std::string& out) {
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out, out);
    EXPECT_EQ(outcome.err, "");
  }

  static void expectFailure(const Outcome& outcome, int status, const std::string& message) {
    EXPECT_EQ(outcome.status, status);
    EXPECT_THAT(outcome.err, testing::HasSubstr(message));
  }

  std::filesystem::path folder;
  std::map<std::string, std::string> environment;

 private:
  static std::vector<char*> pointersTo(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    for (std::string& text : strings) pointers.push_back(text.data());
    pointers.push_back(nullptr);
    return pointers;
  }
};

}  // namespace heddle::test
