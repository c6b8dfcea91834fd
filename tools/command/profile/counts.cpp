#include "tools/command/profile/counts.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "tools/command/profile/paths.h"
#include "tools/command/profile/rank.h"
#include "tools/command/profile/text.h"
#include "translator/ptx/file_name.h"
#include "translator/ptx/index.h"

namespace heddle::profile {
namespace {

constexpr uintmax_t kLargestSource = 64 << 20;
constexpr uint32_t kContextLines = 2;

Sources::Lines splitLines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  Sources::Lines lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.emplace_back(line);
  }
  return lines;
}

// nvcc finds its own headers from its own folder.
bool isSystemHeader(std::string_view path) {
  return path.find("/bin/..") != std::string_view::npos || path.starts_with("/usr/include/");
}

bool isWasteful(const Traffic& traffic) { return traffic.cost > traffic.ideal; }

class Builder {
 public:
  Builder(const ptx::Program& program, const ptx::Reach& reach, Sources& sources)
      : index_(program.index()), reach_(reach), sources_(sources) {}

  void add(const ptx::Site& site, const Counters& counters) {
    if (site.kind == ptx::Site::Kind::Access) {
      if (counters.global.requests + counters.shared.requests == 0) return;
      Line& line = lineOf(site, site.position);
      line.global += counters.global;
      line.shared += counters.shared;
      return;
    }
    if (counters.executions == 0) return;
    for (uint32_t back = 0; back < site.size; ++back) {
      Line& line = lineOf(site, site.position - back);
      line.issued += counters.executions;
      line.used += counters.lanes;
    }
    counts_.issued += counters.executions * site.size;
    counts_.used += counters.lanes * site.size;
  }

  void addBranch(const ptx::Site& site, const Counters& counters, std::vector<Path> paths,
                 const SampleRecord* sample) {
    Line& line = lineOf(site, site.position);
    line.lost += counters.lost;
    counts_.executions += counters.executions;
    counts_.divergent += counters.divergent;
    counts_.lost += counters.lost;
    Branch& branch = counts_.branches.emplace_back(Branch{
        line.location, site.kind == ptx::Site::Kind::Choice, std::move(paths), counters.executions,
        counters.divergent, counters.divergent_regrouped, counters.lost});
    branch.location.ptx_line = reach_.bodies[site.body].instructions[site.position].line;
    if (sample == nullptr) return;
    Pattern& pattern =
        branch.pattern.emplace(Pattern{sample->block_id, sample->block, sample->varies});
    pattern.rounds.assign(sample->rounds.begin(), sample->rounds.begin() + sample->round_count);
    std::ranges::sort(pattern.rounds, {}, &SampleRecord::Round::number);
    advise(pattern, branch.paths);
  }

  Counts finish() {
    rankBy(counts_.branches,
           [](const Branch& branch) { return std::pair(branch.lost, branch.divergent); });
    for (const auto& [key, file] : files_) counts_.listings.push_back(listingOf(file));
    return std::move(counts_);
  }

 private:
  struct File {
    std::string name;
    const Sources::Lines* text = nullptr;
    std::map<uint32_t, Line> lines;

    [[nodiscard]] Location locate(uint32_t line) const {
      return {name, line, 0, line - 1 < text->size() ? printable((*text)[line - 1]) : ""};
    }
  };

  // The line that a reader would look at: the toolkit's inlined functions count where they are
  // called, and code that the compiler gave no line counts with the code before it.
  Line& lineOf(const ptx::Site& site, uint32_t position) {
    const ptx::Body& body = reach_.bodies[site.body];
    const uint32_t module_number = index_.symbols[body.symbol].module;
    const ptx::Module& module = index_.modules[module_number];
    const uint32_t ptx_line = body.instructions[position].line;
    ptx::SourceLocation place = nearestPlace(body, position);
    while (place.inlined_at != 0 && isSystemHeader(ptx::fileName(module, place.file))) {
      place = body.call_sites[place.inlined_at - 1];
    }
    const std::string path = place.line != 0 ? ptx::fileName(module, place.file) : "";
    File& file = files_[{path, path.empty() ? module_number : 0}];
    if (file.text == nullptr) {
      file = {printable(path),
              path.empty() ? &sources_.ofText(module.text) : &sources_.ofFile(path)};
    }
    const uint32_t number = path.empty() ? ptx_line : place.line;
    const auto [line, is_new] = file.lines.try_emplace(number);
    if (is_new) line->second.location = file.locate(number);
    return line->second;
  }

  ptx::SourceLocation nearestPlace(const ptx::Body& body, uint32_t position) {
    std::vector<ptx::SourceLocation>& places = places_[&body];
    if (places.empty()) {
      const auto first = std::ranges::find_if(
          body.instructions, [](const auto& each) { return each.location.line != 0; });
      auto place = first != body.instructions.end() ? first->location : ptx::SourceLocation{};
      for (const ptx::Instruction& instruction : body.instructions) {
        if (instruction.location.line != 0) place = instruction.location;
        places.push_back(place);
      }
    }
    return places[position];
  }

  static Listing listingOf(const File& file) {
    std::set<uint32_t> numbers;
    for (const auto& [number, line] : file.lines) {
      numbers.insert(number);
      const size_t last = std::min<size_t>(size_t{number} + kContextLines, file.text->size());
      for (size_t near = number - std::min(number - 1, kContextLines); near <= last; ++near) {
        numbers.insert(near);
      }
    }
    Listing listing;
    for (const uint32_t number : numbers) {
      const auto counted = file.lines.find(number);
      listing.push_back(counted != file.lines.end() ? counted->second : Line{file.locate(number)});
    }
    return listing;
  }

  const ptx::Program::Index& index_;
  const ptx::Reach& reach_;
  Sources& sources_;
  std::map<const ptx::Body*, std::vector<ptx::SourceLocation>> places_;
  std::map<std::pair<std::string, uint32_t>, File> files_;  // by path, or else by module
  Counts counts_;
};

Counters sumAt(const Tallies& tallies, uint32_t site) {
  Counters sum;
  for (const auto& part : tallies.counters) {
    const Counters& one = part[site];
    sum.executions += one.executions;
    sum.lanes += one.lanes;
    sum.divergent += one.divergent;
    sum.divergent_regrouped += one.divergent_regrouped;
    sum.lost += one.lost;
    sum.global += one.global;
    sum.shared += one.shared;
  }
  return sum;
}

}  // namespace

const Sources::Lines& Sources::ofFile(const std::string& path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  // What is not a regular file has no size.
  if (std::error_code error; is_new && std::filesystem::file_size(path, error) <= kLargestSource) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    entry->second = splitLines(text.view());
  }
  return entry->second;
}

const Sources::Lines& Sources::ofText(std::string_view text) {
  const auto [entry, is_new] = texts_.try_emplace(text.data());
  if (is_new) entry->second = splitLines(text);
  return entry->second;
}

std::vector<std::string> Sources::missing() const {
  std::vector<std::string> paths;
  for (const auto& [path, lines] : files_) {
    if (lines.empty()) paths.push_back(path);
  }
  return paths;
}

uint64_t Branch::saved() const {
  if (divergent == 0) return 0;
  return std::llround(static_cast<long double>(lost) * (divergent - divergent_regrouped) /
                      divergent);
}

std::vector<Branch> Counts::divergentByLine() const {
  std::vector<Branch> sums;
  std::map<std::pair<std::string_view, uint32_t>, size_t> known;
  for (const Branch& branch : branches) {
    if (branch.divergent == 0) continue;
    const auto [entry, is_new] =
        known.try_emplace({branch.location.file, branch.location.line}, sums.size());
    Branch& sum = is_new ? sums.emplace_back(branch) : sums[entry->second];
    if (is_new) continue;
    ++sum.copies;
    sum.executions += branch.executions;
    sum.divergent += branch.divergent;
    sum.divergent_regrouped += branch.divergent_regrouped;
    sum.lost += branch.lost;
  }
  rankBy(sums, [](const Branch& sum) { return sum.lost; });
  return sums;
}

std::vector<const Line*> Counts::wasteful(Traffic Line::* space) const {
  std::vector<const Line*> lines;
  for (const Listing& listing : listings) {
    for (const Line& line : listing) {
      if (isWasteful(line.*space)) lines.push_back(&line);
    }
  }
  rankBy(lines, [&](const Line* line) { return (line->*space).cost - (line->*space).ideal; });
  return lines;
}

Result<Counts> countsOf(const ptx::Program& program, const std::string& symbol,
                        const Tallies& tallies, Sources& sources) {
  const Error damaged{Error::Kind::Internal, "its records are damaged"};
  const ptx::Kernel* kernel = program.findKernel(symbol);
  if (kernel == nullptr) return damaged;
  const auto reach = ptx::reach(program, *kernel);
  if (!reach) return reach.error();
  const std::vector<ptx::Site> sites = ptx::findSites(*reach);
  for (const auto& part : tallies.counters) {
    if (part.size() != sites.size()) return damaged;
  }

  const Paths paths(sites);
  Builder builder(program, *reach, sources);
  for (uint32_t number = 0; number < sites.size(); ++number) {
    const ptx::Site& site = sites[number];
    const Counters counters = sumAt(tallies, number);
    builder.add(site, counters);
    if (counters.executions == 0 || site.kind == ptx::Site::Kind::Straight) continue;
    const auto sample = tallies.samples.find(number);
    builder.addBranch(site, counters, paths.from(number),
                      sample != tallies.samples.end() ? &sample->second : nullptr);
  }
  return builder.finish();
}

}  // namespace heddle::profile
