// The profile as text for a terminal.
#include <algorithm>
#include <span>
#include <sstream>

#include "tools/command/profile/rank.h"
#include "tools/command/profile/text.h"

namespace heddle::profile {
namespace {

constexpr size_t kMostKernels = 20;
constexpr size_t kMostRows = 10;
constexpr size_t kMostExplained = 3;
constexpr size_t kMostWarps = 4;
constexpr size_t kLongestName = 40;
constexpr size_t kPageWidth = 96;

using Row = std::vector<std::string>;

bool startsCharacter(char byte) { return (byte & 0xc0) != 0x80; }
size_t widthOf(std::string_view text) { return std::ranges::count_if(text, startsCharacter); }

std::string shortened(std::string_view text, size_t width) {
  if (widthOf(text) <= width) return std::string(text);
  size_t end = width - 3;
  while (!startsCharacter(text[end])) --end;
  return std::string(text.substr(0, end)) + "...";
}

// `alignment` has an l or an r for each column. The first row is the heading.
void writeTable(std::ostream& out, std::string_view alignment, std::span<const Row> rows,
                size_t most) {
  const size_t hidden = rows.size() - std::min(rows.size(), most + 1);
  rows = rows.first(rows.size() - hidden);
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], widthOf(row[i]));
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - widthOf(row[i]), ' ');
      line += "  " + (alignment[i] == 'l' ? row[i] + gap : gap + row[i]);
    }
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
  if (hidden != 0) out << "  and " << grouped(hidden) << " more, which --html and --json list\n";
}

void writeParagraph(std::ostream& out, const std::string& text) {
  std::istringstream words(text);
  size_t column = 0;
  for (std::string word; words >> word; column += 1 + word.size()) {
    if (column != 0 && column + word.size() >= kPageWidth) {
      out << '\n';
      column = 0;
    }
    out << (column == 0 ? "  " : " ") << word;
  }
  out << '\n';
}

void writeKernels(std::ostream& out, const Profile& profile) {
  std::vector<Row> rows{{"Kernel", "Launches", "Time", "Tier", "Compile"}};
  for (const Kernel& kernel : profile.kernels) {
    Row& row = rows.emplace_back(Row{shortened(kernel.name, kLongestName), grouped(kernel.launches),
                                     duration(kernel.nanoseconds), kernel.tier,
                                     duration(kernel.compile_nanoseconds)});
    if (const auto& counts = kernel.counts) {
      row.insert(row.end(), {grouped(counts->executions), grouped(counts->divergent),
                             percent(counts->lost, counts->slots())});
    }
  }
  if (std::ranges::any_of(profile.kernels, [](const Kernel& each) { return !!each.counts; })) {
    rows.front().insert(rows.front().end(), {"Branches", "Divergent", "Slots lost"});
  }
  out << "\nKernels\n";
  writeTable(out, "lrrlrrrr", rows, kMostKernels);
}

void writePattern(std::ostream& out, const Pattern& pattern) {
  const SampleRecord::Round& round = pattern.rounds.front();
  out << "  In " << describeBlock(pattern) << ", " << describeRound(round.number)
      << " (T taken, - not taken, . inactive):\n";
  size_t divergent = 0;
  for (uint32_t warp = 0; warp < pattern.warps(); ++warp) {
    const WarpMasks& masks = round.warps[warp];
    if (!masks.diverges() || ++divergent > kMostWarps) continue;
    out << "    warp " << (warp < 10 ? " " : "") << warp << "  ";
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      out << ((masks.active >> lane & 1) == 0 ? '.' : (masks.taken >> lane & 1) != 0 ? 'T' : '-');
    }
    out << '\n';
  }
  if (divergent > kMostWarps) out << "    and " << divergent - kMostWarps << " more that diverge\n";
}

void writeBranches(std::ostream& out, const Profile& profile) {
  std::vector<std::pair<const Kernel*, Branch>> worst;
  for (const Kernel& kernel : profile.kernels) {
    if (!kernel.counts) continue;
    for (Branch& branch : kernel.counts->divergentByLine()) {
      worst.emplace_back(&kernel, std::move(branch));
    }
  }
  if (worst.empty()) return;
  rankBy(worst, [](const auto& each) { return each.second.lost; });
  std::vector<Row> rows{{"#", "Line", "Kernel", "Executions", "Divergent", "Paths", "Slots lost"}};
  for (const auto& [kernel, branch] : worst) {
    rows.push_back({std::to_string(rows.size()),
                    branch.location.describe() + describeCopies(branch),
                    shortened(kernel->name, kLongestName), grouped(branch.executions),
                    grouped(branch.divergent), describePaths(branch), grouped(branch.lost)});
  }
  out << "\nDivergent branches, as 32-lane warps run them\n";
  writeTable(out, "rllrrlr", rows, kMostRows);

  for (size_t rank = 0; rank < std::min(worst.size(), kMostExplained); ++rank) {
    const Branch& branch = worst[rank].second;
    if (!branch.pattern) continue;
    out << "\n#" << rank + 1 << ' ' << branch.location.describe() << ": "
        << shortened(trimmed(branch.location.text), kPageWidth) << '\n';
    writePattern(out, *branch.pattern);
    writeParagraph(out, branch.pattern->advice + " " + describeRegrouping(branch));
  }
}

void writeMemory(std::ostream& out, const Profile& profile, Traffic Line::* space,
                 std::string_view title, const std::string& unit) {
  std::vector<std::pair<uint64_t, Row>> found;
  for (const Kernel& kernel : profile.kernels) {
    if (!kernel.counts) continue;
    for (const Line* line : kernel.counts->wasteful(space)) {
      const Traffic& traffic = line->*space;
      const uint64_t excess = traffic.cost - traffic.ideal;
      found.emplace_back(excess,
                         Row{line->location.describe(), shortened(kernel.name, kLongestName),
                             grouped(traffic.requests), perRequest(traffic.cost, traffic),
                             perRequest(traffic.ideal, traffic), grouped(excess)});
    }
  }
  if (found.empty()) return;
  rankBy(found, [](const auto& each) { return each.first; });
  std::vector<Row> rows{{"Line", "Kernel", "Requests", unit + " each", "Ideal", "Excess"}};
  for (auto& [excess, row] : found) rows.push_back(std::move(row));
  out << '\n' << title << '\n';
  writeTable(out, "llrrrr", rows, kMostRows);
}

}  // namespace

void writeSummary(std::ostream& out, const Profile& profile) {
  std::ostringstream text;
  if (profile.kernels.empty()) {
    text << "heddle: the program launched no kernel\n";
  } else {
    writeKernels(text, profile);
    writeBranches(text, profile);
    writeMemory(text, profile, &Line::global, "Uncoalesced global accesses", "Sectors");
    writeMemory(text, profile, &Line::shared, "Shared-memory bank conflicts", "Passes");
  }
  if (!profile.notes.empty()) text << '\n';
  for (const std::string& note : profile.notes) text << note << '\n';
  out << text.view();
}

}  // namespace heddle::profile
