// Joins a kernel's counters with its PTX and its source.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/command/profile/profile.h"
#include "translator/ptx/program.h"

namespace heddle::profile {

// What the processes recorded for one kernel.
struct Tallies {
  std::vector<std::span<const Counters>> counters;
  std::map<uint32_t, SampleRecord> samples;  // by site
};

// The lines of source files and of PTX modules, each read once.
class Sources {
 public:
  using Lines = std::vector<std::string>;

  // Empty if it cannot be read.
  const Lines& ofFile(const std::string& path);
  // The text must outlive this.
  const Lines& ofText(std::string_view text);

  // The files that could not be read.
  [[nodiscard]] std::vector<std::string> missing() const;

 private:
  std::map<std::string, Lines> files_;
  std::map<const char*, Lines> texts_;
};

Result<Counts> countsOf(const ptx::Program& program, const std::string& symbol,
                        const Tallies& tallies, Sources& sources);

}  // namespace heddle::profile
