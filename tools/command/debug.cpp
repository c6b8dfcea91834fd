// `heddle debug`: gdb, with Heddle's extension, on a program whose kernels are compiled for it.
#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "tools/command/command.h"

namespace heddle::command {

int debug(std::span<char* const> gdb_options, std::span<char* const> program) {
  namespace fs = std::filesystem;
  std::string ptx_folder = fs::temp_directory_path() / "heddle-ptx-XXXXXX";
  if (mkdtemp(ptx_folder.data()) == nullptr) {
    return fail(kFailure, "cannot make ", ptx_folder, ": ", std::generic_category().message(errno));
  }
  std::vector<std::string> words{"gdb", "-q", "-ix", libraryPath().parent_path() / "heddle-gdb.py"};
  words.insert(words.end(), gdb_options.begin(), gdb_options.end());
  words.emplace_back("--args");
  words.insert(words.end(), program.begin(), program.end());
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  const int status =
      runAndWait(arguments.data(), {{"HEDDLE_TOOL", "debug"}, {"HEDDLE_PTX_DIR", ptx_folder}});
  std::error_code ignored;
  fs::remove_all(ptx_folder, ignored);
  return status;
}

}  // namespace heddle::command
