#include "translator/gangs/plan/plan.h"

#include "translator/gangs/plan/cuts.h"
#include "translator/gangs/plan/interleave.h"
#include "translator/gangs/plan/leftovers.h"
#include "translator/gangs/plan/pattern.h"
#include "translator/gangs/plan/reorder.h"
#include "translator/gangs/plan/width.h"
#include "translator/gangs/regions/prepare.h"
#include "translator/ir/verify.h"

namespace heddle::gangs {
namespace {

using namespace llvm;

using ir::require;

void verify(const GangPlan& gang, const Instruction& access, Activity activity, unsigned part,
            Move move) {
  const GangOptions& options = gang.options;
  const Shape& shape = gang.analyses.shapes[addressOf(access)];
  require(move != Move::None || activity.among(part * options.lanes, options.lanes) == 0,
          "every active lane moves");
  if (is_contained({Move::None, Move::Gather, Move::OneByOne}, move)) return;
  if (move == Move::Runs && (activity.all || isa<LoadInst>(access))) return;
  require(!shape.varying(), "a varying address is gathered");
  require(!is_contained({Move::Vector, Move::MaskedVector, Move::Blend}, move) ||
              Pattern(shape, accessBytes(access), options.lanes, part).isContiguous(),
          "a vector's elements are adjacent");
  if (activity.all || move == Move::MaskedVector || move == Move::MaskedSpan) return;
  require(isa<LoadInst>(access) || move == Move::Blend, "no inactive lane stores");
  require(neighboursAreSafe(shape, getLoadStoreAddressSpace(&access), options.width, false),
          "no inactive lane can fault");
}

void verify(const GangPlan& gang, const Step& step) {
  require(step.has_all_lanes_copy || step.hasMaskedCopy(), "every block has code");
  require(step.edges.size() < 2 || step.divergent == gang.analyses.shapes.diverges(step.block),
          "a branch is masked if it diverges");
  for (const Activity activity : gang.copiesOf(step)) {
    for (const Instruction& access : *step.block) {
      if (addressOf(access) == nullptr ||
          gang.of(access, activity.all).form != AccessPlan::Form::Parts)
        continue;
      for (const auto [part, plan] : enumerate(gang.of(access, activity.all).parts)) {
        verify(gang, access, activity, part, plan.move);
      }
    }
  }
}

// Lanes that run alone or later are bound for this block, so the others know that they are missing.
void addEmptyExit(Function& region) {
  IRBuilder<> builder(BasicBlock::Create(region.getContext(), "exit", &region));
  Instruction* exit = builder.CreateRetVoid();
  for (BasicBlock& block : drop_end(region)) {
    if (!isa<ReturnInst>(block.back())) continue;
    block.back().eraseFromParent();
    BranchInst::Create(exit->getParent(), &block);
  }
}

}  // namespace

GangPlan::GangPlan(const Flow& flow, const GangOptions& options, std::optional<unsigned> first,
                   const Assumptions* assumed)
    : options(options),
      analyses(flow, lanesOf(options, first, assumed)),
      steps(schedule(flow, analyses.shapes, options)) {
  for (const Step& step : steps) {
    for (const Activity activity : copiesOf(step)) {
      for (const Instruction& access : *step.block) {
        if (addressOf(access) == nullptr) continue;
        accesses_[{&access, activity.all}] = planAccess(access, activity, options, analyses);
      }
    }
  }
}

SmallVector<Activity, 2> GangPlan::copiesOf(const Step& step) const {
  SmallVector<Activity, 2> copies;
  if (step.possible == 0 || step.block == options.solo) return copies;
  if (step.has_all_lanes_copy) copies.push_back({true, step.possible});
  if (step.hasMaskedCopy()) copies.push_back({false, step.possible});
  return copies;
}

const AccessPlan& GangPlan::of(const Instruction& access, bool all_active) const {
  const auto found = accesses_.find({&access, all_active});
  require(found != accesses_.end(), "every access that runs has a plan");
  return found->second;
}

RegionPlan::RegionPlan(Function& code, const Layout& layout, const GangOptions& options)
    : code(code), assumed(chooseAssumptions(code, options)), flow(code), general(flow, options) {
  if (options.solo != nullptr) {
    solo = std::make_unique<GangPlan>(flow, GangOptions{.may_wrap = options.may_wrap});
  }
  if (options.unrolled || layout.slots() <= options.width) {
    for (unsigned first = 0; first < layout.slots(); first += options.width) {
      unrolled.emplace_back(flow, options, first);
    }
  }
  if (assumed.empty()) return;
  const auto first = unrolled.empty() ? std::nullopt : std::optional(0U);
  speculative = std::make_unique<GangPlan>(flow, options, first, &assumed);
  crossings = planCrossings(flow, usual(), *speculative);
}

Plan makePlan(const Points& points, ArrayRef<Region> regions, const Layout& layout,
              const optimise::Pipeline& pipeline, bool may_tune) {
  const Specialisation& specialisation = pipeline.specialisation;
  const target::Vectors vectors = pipeline.target.vectors(specialisation.vector_lanes);
  size_t size = 0;
  for (const Region& region : regions) size += region.code->getInstructionCount();
  const Region* heaviest = &*std::ranges::max_element(
      regions, {}, [](const Region& one) { return weightOf(*one.code); });

  Plan plan;
  bool counts_on_warps = false;
  bool keeps_warps_whole = layout.row == layout.block[0] && !points.parts_warps;
  for (const auto [region, point] : zip(regions, points.all)) {
    GangOptions options =
        chooseGang(*region.code, point.kind, size, layout, vectors, specialisation);
    if (options.width == 1 && !specialisation.quick) straightenLeftovers(*region.code);
    const bool may_cut = regions.size() == 1 && specialisation.tool == Tool::None &&
                         !specialisation.quick && suitsCuts(*region.code, layout, options.may_wrap);
    if (may_cut) allowCuts(options, layout, specialisation.gang_width != 0);
    if (options.solo != nullptr || options.cuts) addEmptyExit(*region.code);
    if (options.cuts) addGangEnd(*region.code, region.code->back());
    if (options.parts() > 1) reorder(*region.code, options, vectors.registers);
    interleaveChains(*region.code, options, vectors.registers);
    plan.regions.emplace_back(*region.code, layout, options);
    if (&region == heaviest && specialisation.gang_width == 0 && may_tune) {
      plan.other_widths = otherWidths(*region.code, size, layout, options);
    }
    if (needsWholeWarpsIfAliased(*region.code)) {
      counts_on_warps = true;
      keeps_warps_whole &= options.width >= kWarpSize && options.solo == nullptr && !may_cut;
    }
  }
  // The tuner's other widths run under this code's guards.
  keeps_warps_whole &= none_of(plan.other_widths, [](uint8_t width) { return width < kWarpSize; });
  plan.serves_aliases = keeps_warps_whole || !counts_on_warps;
  return plan;
}

void verify(const Plan& plan) {
  for (const RegionPlan& region : plan.regions) {
    require(region.general.options.width >= kWarpSize || !needsWholeWarps(region.code),
            "warps that must be whole are");
    for (const GangPlan& gang : concat<const GangPlan>(ArrayRef(region.general), region.unrolled)) {
      for (const Step& step : gang.steps) verify(gang, step);
    }
    if (region.speculative == nullptr) continue;
    for (const Step& step : region.speculative->steps) verify(*region.speculative, step);
  }
}

}  // namespace heddle::gangs
