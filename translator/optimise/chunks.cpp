#include "translator/optimise/chunks.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

namespace heddle::optimise {
namespace {

using Run = Chunks::Chunk;

int64_t stepAt(const Column& column, size_t visit) {
  return int64_t{column[visit]} - column[visit - 1];
}

int32_t usualStep(const Column& column) {
  std::map<int64_t, size_t> counts{{0, 0}};
  for (size_t visit = 1; visit < column.size(); ++visit) ++counts[stepAt(column, visit)];
  return static_cast<int32_t>(llvm::max_element(counts, llvm::less_second())->first);
}

std::vector<Run> findRuns(llvm::ArrayRef<Column> columns, llvm::ArrayRef<int32_t> steps) {
  std::vector<Run> runs{{0, 1}};
  for (size_t visit = 1; visit < columns[0].size(); ++visit) {
    const auto keeps_step = [&](const Column& column, int32_t step) {
      return stepAt(column, visit) == step;
    };
    if (!std::ranges::equal(columns, steps, keeps_step)) runs.push_back({visit, 0});
    ++runs.back().length;
  }
  return runs;
}

std::vector<Run> cut(llvm::ArrayRef<Run> runs, size_t lanes) {
  std::vector<Run> chunks;
  for (const auto [first, length] : runs) {
    const size_t own = std::min(length, lanes);
    for (size_t at = 0; at < length; at += lanes)
      chunks.push_back({first + std::min(at, length - own), own});
  }
  std::ranges::sort(chunks, {},
                    [&](const Run& chunk) { return std::pair(chunk.length < lanes, chunk.first); });
  return chunks;
}

}  // namespace

std::optional<Chunks> cutIntoChunks(llvm::ArrayRef<Column> columns, size_t most_lanes) {
  Chunks best;
  llvm::append_range(best.steps, llvm::map_range(columns, usualStep));
  const std::vector<Run> runs = findRuns(columns, best.steps);
  // A chunk's scalars cost about as much as 16 lanes.
  const auto cost = [](size_t chunks, size_t lanes) { return chunks * (16 + lanes); };
  for (size_t lanes = kShortestChunk; lanes <= most_lanes; lanes *= 2) {
    std::vector<Run> chunks = cut(runs, lanes);
    if (best.lanes != 0 && cost(chunks.size(), lanes) >= cost(best.all.size(), best.lanes))
      continue;
    best.lanes = lanes;
    best.all = std::move(chunks);
  }
  constexpr size_t kCostOfGather = 8;  // for each lane, with the arithmetic of its index
  if (cost(best.all.size(), best.lanes) >
      kCostOfGather * std::max(columns[0].size(), 4 * kShortestChunk))
    return std::nullopt;
  return best;
}

}  // namespace heddle::optimise
