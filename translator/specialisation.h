// What the translator is asked for.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "translator/abi.h"
#include "translator/base/tool.h"

namespace heddle {

// The translator's passes, in their order. Threads takes the place of Thin to Widen.
enum class Pass : uint8_t {
  None,
  Lower,
  Inline,
  Order,
  Addresses,
  Simplify,
  SpinLoops,
  Thin,
  Prepare,
  Inductions,
  Prefetch,
  LocalMemory,
  Points,
  Regions,
  Reorder,
  Plan,
  Widen,
  Threads,
  Tidy,
  Select
};
inline constexpr auto kPassNames = std::to_array<std::string_view>(
    {"",        "lower",   "inline",     "order",    "addresses",    "simplify", "spin-loops",
     "thin",    "prepare", "inductions", "prefetch", "local-memory", "points",   "regions",
     "reorder", "plan",    "widen",      "threads",  "tidy",         "select"});
static_assert(kPassNames.size() == static_cast<size_t>(Pass::Select) + 1);

// As a specialisation's block, this asks for code that reads the shape from its Launch. Only the
// threads tier can make it.
inline constexpr Dim3 kAnyBlock{0, 0, 0};

// Everything but the PTX and the CPU that generated code depends on.
struct Specialisation {
  Dim3 block{1, 1, 1};
  bool force_threads = false;
  uint32_t gang_width = 0;    // a power of two up to 128; 0 lets the translator choose
  uint32_t vector_lanes = 0;  // 32-bit lanes in one vector; 0 takes the CPU's
  bool verify = false;        // runs LLVM's verifier between passes
  // Set if the grid has more than 2^31 threads along x, or some allocation spans 4 GiB. Without it,
  // the lanes of one access cannot lie on both sides of a 32-bit index's wrap.
  bool large = false;
  Tool tool = Tool::None;  // any other decides the tier
  // For launches that fail the Guards of the usual code. If `foreign`, an argument may be
  // misaligned or point outside device memory's range. If `aliased`, arguments may share an
  // allocation. If `tall`, an argument may count more than kKeptRungs.
  bool foreign = false;
  bool aliased = false;
  bool tall = false;
  bool quick = false;           // the code may be slow, if that makes it quick to compile
  Pass show = Pass::None;       // the one whose result people want to read
  std::vector<Size> selection;  // the values of its Selectors that the code is for
  std::vector<Size> sizes;      // that the code is fitted to
  // With those sizes, an output of this many bytes does not stay in the cache. 0 if none is to
  // count as such.
  uint64_t cache_bytes = 0;

  auto operator<=>(const Specialisation&) const = default;
};

// A usual Specialisation::cache_bytes: half of a last-level cache, of which a large CPU has
// several.
constexpr uint64_t cachedOutputBytes(uint64_t workers) {
  return std::max<uint64_t>(16, 2 * workers) << 20;
}

}  // namespace heddle
