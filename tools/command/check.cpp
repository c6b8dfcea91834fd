// `heddle check`: runs a program under the checker, and sums up what its processes have recorded.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iomanip>
#include <map>
#include <sstream>
#include <system_error>
#include <tuple>

#include "jit/check/report.h"
#include "tools/command/command.h"

namespace heddle::command {
namespace {

constexpr int kFormatVersion = 1;

struct Record {
  std::string severity;
  std::string title;
  std::string members;
  size_t position = 0;
  uint64_t count = 0;
};

// Errors come first, and else the order is that of discovery.
std::vector<Record> readRecords(const std::string& path) {
  std::vector<Record> records;
  std::map<std::string, size_t> positions;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    const auto next = [&] {
      std::string field;
      std::getline(fields, field, '\t');
      return field;
    };
    const std::string type = next();
    const std::string key = next();
    if (type != "count") {
      if (positions.emplace(key, records.size()).second)
        records.push_back({type, next(), next(), records.size()});
    } else if (uint64_t count = 0; fields >> count && positions.contains(key)) {
      records[positions[key]].count += count;
    }
  }
  // A process may die before it counts.
  for (Record& record : records) record.count = std::max<uint64_t>(record.count, 1);
  std::ranges::sort(records, {},
                    [](const Record& each) { return std::tie(each.severity, each.position); });
  return records;
}

}  // namespace

int check(char* const* arguments, const CheckOptions& options) {
  std::ofstream json;
  if (!options.json.empty()) json.open(options.json);
  if (!json) return fail(kFailure, "cannot write ", options.json);
  std::string path = absolute(std::filesystem::temp_directory_path()) / "heddle-check-XXXXXX";
  const int file = mkstemp(path.data());
  if (file < 0) {
    return fail(kFailure, "cannot create ", path, ": ", std::generic_category().message(errno));
  }
  close(file);
  const int status =
      runAndWait(arguments, {{"HEDDLE_TOOL", "check"}, {check::kRecordsVariable, path}});
  const std::vector<Record> records = readRecords(path);
  std::filesystem::remove(path);

  const size_t errors = std::ranges::count(records, "error", &Record::severity);
  const size_t warnings = records.size() - errors;
  std::cerr << "heddle: check found " << check::counted(errors, "error") << " and "
            << check::counted(warnings, "warning") << '\n';
  for (const Record& record : records) {
    std::cerr << std::setw(10) << record.count << " x " << record.severity << ": " << record.title
              << '\n';
  }
  if (json.is_open()) {
    json << R"({"version": )" << kFormatVersion << R"(, "exit_status": )" << status
         << R"(, "errors": )" << errors << R"(, "warnings": )" << warnings << R"(, "findings": [)";
    for (const Record& record : records) {
      json << (&record == records.data() ? "\n" : ",\n") << R"({"severity": ")" << record.severity
           << R"(", "count": )" << record.count << ", " << record.members << '}';
    }
    if (!(json << "\n]}\n" << std::flush)) return fail(kFailure, "cannot write ", options.json);
  }
  if (status != 0) return status;
  return errors != 0 || (options.strict && warnings != 0) ? kFailure : 0;
}

}  // namespace heddle::command
