// The plan in words.
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/Path.h>

#include <map>
#include <set>

#include "translator/gangs/plan/pattern.h"
#include "translator/gangs/plan/plan.h"
#include "translator/gangs/plan/width.h"
#include "translator/instrument/debug/place.h"
#include "translator/ir/atomics.h"
#include "translator/ir/intrinsics.h"

namespace heddle::gangs {
namespace {

using namespace llvm;
using Form = AccessPlan::Form;

std::string lanes(unsigned count) { return formatv("{0} lane{1}", count, count == 1 ? "" : "s"); }

StringRef nameOf(Move move, bool stores) {
  switch (move) {
    case Move::None: return "";
    case Move::Vector: return "whole vectors";
    case Move::MaskedVector: return "masked vectors";
    case Move::Blend: return "blended vectors";
    case Move::Shuffle: return "vectors and a shuffle";
    case Move::MaskedSpan: return "masked vectors and a shuffle";
    case Move::Runs: return "runs of adjacent elements";
    case Move::Columns:
    case Move::InColumns: return "several rows at a time";
    case Move::OneByOne: return "one lane at a time";
    case Move::Gather: return stores ? "scatter" : "gather";
  }
  return "";
}

std::string formOf(const AccessPlan& plan, bool stores) {
  switch (plan.form) {
    case Form::Scalar: return "scalar";
    case Form::EachLane: return "one lane at a time";
    case Form::AllLanes: return "one lane at a time, without a branch";
    case Form::Choice: return "two scalars and a blend";
    case Form::Record:
    case Form::InRecord: return "wide moves with its neighbours";
    case Form::Combined: return "once for the gang";
    case Form::Chained: return "under one lock for the gang";
    case Form::Vectors: return "whole vectors";
    case Form::Swapped: return "several lanes at a time";
    case Form::Nonzero: return "one lane at a time, but none for a zero";
    case Form::Table: return "a permutation of a small table";
    case Form::Parts: break;
  }
  SmallSetVector<StringRef, 2> names;
  for (const PartPlan& part : plan.parts) {
    if (part.move != Move::None) names.insert(nameOf(part.move, stores));
  }
  return join(names, " and ");
}

// Why neighbouring lanes do not touch neighbouring elements.
std::string obstacleOf(const Instruction& access, const GangPlan& gang) {
  const Value* address = addressOf(access);
  const Shape& shape = gang.analyses.shapes[address];
  if (shape.varying()) {
    return dependsOnData(address) ? "the index comes from a load"
                                  : "the index has no fixed step from thread to thread";
  }
  if (!isa<LoadInst, StoreInst>(access) || shape.uniform()) return "";
  const Pattern pattern(shape, accessBytes(access), gang.options.lanes, 0);
  if (pattern.isContiguous() || pattern.stride == 0) return "";
  if (!pattern.stride) return "threads are unevenly apart";
  return formatv("threads are {0} bytes apart", *pattern.stride);
}

std::string testsOf(const Instruction& access, const AccessPlan& plan) {
  std::string text = plan.tries_window ? "a permutation if threads are near, else " : "";
  if (plan.table_bits != 0 && plan.form == Form::Parts)
    text += "a permutation of a small table, else ";
  for (const int64_t stride : plan.tried_strides) {
    if (stride == 0) {
      text += "scalar if threads agree, else ";
    } else if (stride == accessBytes(access)) {
      text += "whole vectors if threads are adjacent, else ";
    } else {
      text += formatv("vectors and a shuffle if threads are {0} bytes apart, else ", stride);
    }
  }
  if (plan.tries_all_lanes) text += "whole vectors if all threads are active, else ";
  if (plan.tries_span) text += "a permutation if threads are near, else ";
  if (plan.tries_packing) text += "packed vectors if the active threads are adjacent, else ";
  return plan.tries_pieces ? text + "a vector for each run if there are few, else " : text;
}

std::string describe(const Instruction& access, const GangPlan& gang, Activity activity) {
  const AccessPlan& plan = gang.of(access, activity.all);
  const unsigned space = addressOf(access)->getType()->getPointerAddressSpace();
  const bool stores = isa<StoreInst>(access);
  const std::string why = obstacleOf(access, gang);
  return formatv("{0}{1}: {2}{3}{4}{5}",
                 space == ir::kSharedSpace ? "shared "
                 : space == kFrameSpace    ? "local "
                                           : "",
                 stores                  ? "store"
                 : isa<LoadInst>(access) ? "load"
                 : space == ir::kHostSpace && !ir::needsLock(access)
                     ? "atomic on the worker's own sums"
                     : "atomic",
                 testsOf(access, plan), formOf(plan, stores), why.empty() ? "" : ", because ", why);
}

std::string describe(const Step& step) {
  if (!step.divergent) return "branch: uniform";
  return formatv("branch: masked, because it depends on {0}",
                 dependsOnData(step.condition()) ? "a load" : "the thread's id");
}

std::string describe(const debug::SourcePosition& place) {
  if (place.file.empty()) return formatv("PTX line {0}", place.line);
  return formatv("{0}:{1}", sys::path::filename(place.file), place.line);
}

// A region's remarks, in the order of the PTX, each once.
class Remarks {
 public:
  void add(const Instruction& instruction, const std::string& text) {
    const DILocation* location = instruction.getDebugLoc().get();
    if (location == nullptr || location->getLine() == 0) return;  // the translator's own
    std::string place = describe(debug::placeOf(location));
    if (const DILocation* caller = location->getInlinedAt()) {
      while (caller->getInlinedAt() != nullptr) caller = caller->getInlinedAt();
      place += " from " + describe(debug::placeOf(caller));
    }
    const std::string line = "  " + place + ": " + text + "\n";
    if (seen_.insert(line).second) lines_.emplace(debug::placeOf(location).ptx_line, line);
  }
  [[nodiscard]] std::string text() const { return join(make_second_range(lines_), ""); }

 private:
  std::set<std::string> seen_;
  std::multimap<uint32_t, std::string> lines_;
};

std::string remarksOn(const GangPlan& gang) {
  Remarks remarks;
  for (const Step& step : drop_begin(gang.steps)) {
    const auto copies = gang.copiesOf(step);
    if (step.block == gang.options.solo) {
      remarks.add(*step.block->getTerminator(), "from here on, threads run one by one");
    }
    if (copies.empty()) continue;
    for (const Instruction& instruction : *step.block) {
      const bool of_argument = instruction.hasMetadata(LLVMContext::MD_invariant_load) &&
                               gang.analyses.shapes[&instruction].uniform();
      if (addressOf(instruction) != nullptr && !of_argument) {
        remarks.add(instruction, describe(instruction, gang, copies.front()));
      } else if (isPrefetch(instruction)) {
        remarks.add(instruction, "prefetch");
      } else if (gang.analyses.shapes.isAssumed(instruction)) {
        remarks.add(instruction, isa<BranchInst>(instruction)
                                     ? "tests that the argument is not zero"
                                 : gang.analyses.shapes[&instruction].isFlat()
                                     ? "tests that threads agree on the result"
                                     : "tests that the result keeps its step");
      }
    }
    if (step.edges.size() > 1) remarks.add(*step.block->getTerminator(), describe(step));
  }
  return remarks.text();
}

std::string startOf(const Point& point) {
  const std::string line = point.line != 0 ? formatv(" at PTX line {0}", point.line).str() : "";
  switch (point.kind) {
    case PointKind::Start: return "from the start";
    case PointKind::NamedBarrier:
    case PointKind::Barrier: return "after the barrier" + line;
    case PointKind::Yield: return "after a wait for memory";
    case PointKind::Order:
      return point.counter_type != nullptr ? "after the block has added to a counter"
                                           : "after threads that may share a cell have caught up";
    default: return "after a warp operation that lanes may reach apart";
  }
}

}  // namespace

std::string summarise(const Plan& plan, const Points& points) {
  std::set<unsigned> widths;
  for (const RegionPlan& region : plan.regions) widths.insert(region.general.options.width);
  std::string text = "gangs of ";
  if (widths.size() > 1) text += formatv("{0} to ", *widths.begin());
  text += lanes(*widths.rbegin());
  if (plan.regions.size() > 1) text += formatv(" in {0} regions", plan.regions.size());
  const auto orders = std::ranges::count(points.all, PointKind::Order, &Point::kind);
  if (orders != 0) text += formatv(", {0} to keep threads in step", orders);
  return text;
}

std::string remarks(const Plan& plan, const Points& points) {
  std::string text;
  for (const auto [index, region, point] : enumerate(plan.regions, points.all)) {
    const GangOptions& options = region.general.options;
    text += formatv("region {0}, {1}: gangs of {2}{3}, because {4}\n", index, startOf(point),
                    lanes(options.width), options.unrolled ? ", unrolled" : "", options.why);
    if (region.speculative != nullptr) {
      text += remarksOn(*region.speculative) +
              (options.cuts ? " where a test fails even in a gang that is cut short:\n"
                            : " where a test fails:\n");
    }
    text += remarksOn(region.usual());
  }
  if (plan.other_widths.empty()) return text;
  const SmallVector<unsigned> widths(plan.other_widths.begin(), plan.other_widths.end());
  return text +
         formatv("the tuner also times gangs of {0}\n", make_range(widths.begin(), widths.end()))
             .str();
}

}  // namespace heddle::gangs
