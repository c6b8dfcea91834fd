// What the cost model chooses for all gangs of a region.
#pragma once

#include <string_view>

#include "translator/gangs/regions/frame_ir.h"
#include "translator/target/target.h"

namespace heddle::gangs {

// A gang that is cut to fewer lanes gains little over one that gathers.
inline constexpr unsigned kShortestRow = 6;

struct GangOptions {
  unsigned width = 1;           // lanes in a gang: a power of two, at most kWidestGang
  unsigned lanes = 1;           // in each vector of the gang
  bool mask_registers = false;  // see target::Vectors
  bool permutes = false;        // Target::permute takes such vectors
  target::ByteSums byte_sums = target::ByteSums::None;
  unsigned widest_swap = 8;    // see target::Vectors
  bool may_wrap = false;       // see Specialisation::large
  bool all_lanes_path = true;  // divergent code gets a second copy, for when all lanes agree
  bool compact = false;        // the region is long, so less code beats faster code
  bool quick = false;          // see Specialisation::quick
  bool unrolled = false;       // each gang gets code of its own, in which thread ids are constants
  bool cuts = false;           // a gang may end early, and the next start there: see cuts.h
  // Lanes that reach this block leave the gang, and run the region again on their own. Nothing on
  // the way to it has an effect.
  const llvm::BasicBlock* solo = nullptr;
  std::string_view why;  // it has this width, for people

  [[nodiscard]] unsigned parts() const { return width / lanes; }
};

// For what is decided before the width.
inline GangOptions oneVector(unsigned lanes) {
  return {.width = lanes, .lanes = lanes, .may_wrap = true};
}

// Those of any gang, or of the one whose first slot is given.
inline Lanes lanesOf(const GangOptions& options, std::optional<unsigned> first = {},
                     const Assumptions* likely = nullptr) {
  Lanes lanes = alignedLanes(options.width, options.lanes);
  lanes.lockstep = true;
  lanes.may_wrap = options.may_wrap;
  lanes.likely = likely;
  if (options.cuts) {
    lanes.slot.known = 0;
    lanes.likely_width = std::min(options.width, kShortestRow);
  }
  if (!first) return lanes;
  for (uint64_t& slot : lanes.slot.offsets) slot += *first;
  lanes.slot = Shape::constant(lanes.slot.offsets, 32);
  return lanes;
}

// What is known of the lanes that run one copy of a block.
struct Activity {
  bool all;          // else the copy runs under a mask
  LaneSet possible;  // no other lane is active

  [[nodiscard]] LaneSet among(unsigned from, unsigned count) const {
    return possible >> from & firstLanes(count);
  }
};

}  // namespace heddle::gangs
