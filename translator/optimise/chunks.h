// Cuts a copy's visits into chunks of one length, in each of which all that thread ids decide
// advances by a fixed step. A tile's row is whole chunks if the last one overlaps.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <optional>
#include <vector>

namespace heddle::optimise {

using Column = std::vector<int32_t>;  // a value, in each visit

struct Chunks {
  struct Chunk {
    size_t first;   // visit
    size_t length;  // less than `lanes` only for a whole run that is so short
  };
  size_t lanes = 0;
  std::vector<Chunk> all;      // the short ones last
  std::vector<int32_t> steps;  // of each column
};

inline constexpr size_t kShortestChunk = 8;

// None if too many lanes would be idle. A chunk has at most `most_lanes`.
std::optional<Chunks> cutIntoChunks(llvm::ArrayRef<Column> columns, size_t most_lanes);

}  // namespace heddle::optimise
