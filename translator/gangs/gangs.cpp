// The vector tier, pass by pass.
#include "translator/gangs/gangs.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include "translator/gangs/plan/apart.h"
#include "translator/gangs/plan/choices.h"
#include "translator/gangs/plan/fields.h"
#include "translator/gangs/plan/flatten.h"
#include "translator/gangs/plan/join_loads.h"
#include "translator/gangs/plan/plan.h"
#include "translator/gangs/plan/prefetch.h"
#include "translator/gangs/plan/reorder.h"
#include "translator/gangs/plan/width.h"
#include "translator/gangs/regions/counters.h"
#include "translator/gangs/regions/driver.h"
#include "translator/gangs/regions/locks.h"
#include "translator/gangs/regions/prepare.h"
#include "translator/gangs/regions/products.h"
#include "translator/gangs/regions/sweeps.h"
#include "translator/gangs/widen/narrow_loads.h"
#include "translator/gangs/widen/streams.h"
#include "translator/gangs/widen/transpositions.h"
#include "translator/gangs/widen/widen.h"
#include "translator/ir/huge.h"

namespace heddle::gangs {
namespace {

constexpr std::string_view kTidy =
    "function(promote,early-cse,adce,simplifycfg,loop-mssa(licm),loop-sink,sink),always-inline,"
    "globaldce";
// A recursive function may be left, whose only calls have proved dead.
constexpr std::string_view kQuickTidy = "globaldce,function(promote,adce,simplifycfg)";

// LLVM would leave spilled vectors lying across cache lines.
void alignSpills(llvm::Function& function) {
  function.addFnAttr(
      llvm::Attribute::getWithStackAlignment(function.getContext(), llvm::Align(64)));
}

// The kernel, cut where its threads wait for each other.
struct Split {
  Points points;
  std::vector<Region> regions;  // one for each point
  uint64_t frame_bytes;
  bool needs_apart;  // see plan/apart.h
};

Result<Split> split(llvm::Function& kernel, const Layout& layout, const target::Vectors& vectors,
                    const optimise::Pipeline& pipeline) {
  const llvm::Module& module = *kernel.getParent();
  prepare(kernel, layout);
  if (!pipeline.specialisation.quick) cancelQuotients(kernel);
  narrowBytes(kernel);
  joinLoads(kernel, !pipeline.specialisation.large);
  pipeline.run(kernel, "adce,loop-simplify,lcssa");
  if (!pipeline.specialisation.quick) {
    loadFieldsAsWords(kernel, !pipeline.specialisation.large);
    computeFieldsInWords(kernel);
    if (pipeline.specialisation.tool == Tool::None) avoidLocks(kernel);
    pipeline.run(kernel, "adce,loop-simplify,lcssa");
  }
  mergeProducts(kernel);
  if (declareIntrinsic(*kernel.getParent(), Intrinsic::Fragment)->hasNUsesOrMore(1)) {
    readFragmentsInPlace(kernel);
    pipeline.run(kernel, "adce,loop-simplify,lcssa");
  }
  if (!pipeline.specialisation.quick) {
    broadcastButterflies(kernel, layout);
    unrollLoops(kernel, vectors.registers);
    if (splitChosenLoads(kernel, layout)) pipeline.run(kernel, "adce,loop-simplify,lcssa");
    flattenBranches(kernel, layout);
  }
  const bool needs_apart = assumeApart(kernel, !pipeline.specialisation.large);
  pipeline.finish(Pass::Prepare, module);
  splitInductions(kernel);
  pipeline.finish(Pass::Inductions, module);
  if (!pipeline.specialisation.quick) addPrefetches(kernel, layout);
  pipeline.finish(Pass::Prefetch, module);
  FrameAllocator frame(maxPoints(kernel));
  placeLocalMemory(kernel, layout, frame);
  pipeline.run(kernel, "adce,loop-simplify,lcssa");
  pipeline.finish(Pass::LocalMemory, module);
  if (hasOrderOfWarps(kernel) && prefersNarrowGangs(kernel, layout, vectors)) isolateLoops(kernel);
  markBroadcasts(kernel, layout);
  Points points = findPoints(kernel);
  gatherCounters(points, frame);
  if (!pipeline.specialisation.quick) findWarpShapes(kernel, points);
  pipeline.finish(Pass::Points, module);
  auto regions = buildRegions(points, layout, frame, pipeline);
  if (!regions) return regions.error();
  pipeline.finish(Pass::Regions, module);
  return Split{std::move(points), std::move(*regions), frame.size(), needs_apart};
}

// Replaces each region's scalar code, which the plan describes, by its gangs'.
void emit(Plan plan, llvm::MutableArrayRef<Region> regions, const Layout& layout) {
  for (Region& region : regions) {
    const RegionPlan& own = plan.regions.front();
    llvm::Function* scalar = std::exchange(region.code, widen(own, layout));
    region.code->addFnAttr(llvm::Attribute::NullPointerIsValid);
    alignSpills(*region.code);
    if (regions.size() == 1 || own.general.options.unrolled) {
      region.code->addFnAttr(llvm::Attribute::AlwaysInline);
    }
    plan.regions.pop_front();
    scalar->eraseFromParent();
  }
}

// Where regions are short, their calls and their set-up count, and one function shares the latter.
bool joinShortRegions(llvm::ArrayRef<Region> regions) {
  constexpr size_t kLongestJoined = 3000;  // instructions
  size_t size = 0;
  for (const Region& region : regions) size += region.code->getInstructionCount();
  if (regions.size() == 1 || size > kLongestJoined) return false;
  for (const Region& region : regions) region.code->addFnAttr(llvm::Attribute::AlwaysInline);
  return true;
}

}  // namespace

Result<std::string> build(llvm::Module& module, const optimise::Pipeline& pipeline,
                          KernelTraits& traits) {
  const Specialisation& specialisation = pipeline.specialisation;
  llvm::Function& kernel = *module.getFunction(ir::kKernelName);
  if (auto reason = obstacle(kernel)) return refusal(std::move(*reason));
  module.setDataLayout(module.getDataLayoutStr() + "-p" + std::to_string(kFrameSpace) + ":32:32");
  const target::Vectors vectors = pipeline.target.vectors(specialisation.vector_lanes);
  const unsigned sweeps = makeSweeps(kernel, specialisation);
  if (sweeps != 0)
    pipeline.run(kernel, "simplifycfg,adce,lower-switch,make-reducible,loop-simplify");
  const Dim3 block = dropIdleThreads(kernel, specialisation.block);
  pipeline.finish(Pass::Thin, module);
  const Layout layout = block == specialisation.block ? chooseLayout(kernel, block, vectors)
                                                      : Layout{block, block[0], vectors.lanes};
  auto cut = split(kernel, layout, vectors, pipeline);
  if (!cut) return cut.error();

  for (const Region& region : cut->regions)
    reorder(*region.code, oneVector(layout.lanes), vectors.registers);
  pipeline.finish(Pass::Reorder, module);
  // The time of a block that pauses includes that of the blocks which run meanwhile.
  const bool may_tune = !traits.waits_on_memory && !traits.uses_cluster && !specialisation.quick;
  Plan plan = makePlan(cut->points, cut->regions, layout, pipeline, may_tune);
  if (specialisation.verify) verify(plan);
  pipeline.show(Pass::Plan, [&] { return remarks(plan, cut->points); });
  if (specialisation.show == Pass::Plan) llvm::StripDebugInfo(module);
  std::string summary = summarise(plan, cut->points);
  if (sweeps > 1) summary += ", in " + std::to_string(sweeps) + " sweeps over the grid";
  llvm::copy(plan.other_widths, traits.other_widths.begin());
  traits.guards.apart = cut->needs_apart || (traits.guards.apart && !plan.serves_aliases);
  traits.scratch_bytes = cut->frame_bytes;

  emit(std::move(plan), cut->regions, layout);
  const bool joined =
      !cut->points.needScheduler() && !specialisation.quick && joinShortRegions(cut->regions);
  buildEntry(module, cut->points, cut->regions, layout, sweeps);
  alignSpills(*module.getFunction(kEntryName));
  module.setDataLayout(pipeline.target.machine().createDataLayout());
  pipeline.finish(Pass::Widen, module);
  const bool hurries = specialisation.quick || llvm::any_of(module, ir::isTooLargeToTidy);
  pipeline.run(module, hurries ? kQuickTidy : kTidy);
  if (joined) pipeline.run(module, "function(early-cse,loop-mssa(licm),sink)");
  for (llvm::Function& function : module) {
    cancelTranspositions(function, layout.lanes);
    if (!vectors.mask_registers) expandNarrowLoads(function);
    if (specialisation.cache_bytes != 0) streamStores(function);
  }
  return summary;
}

}  // namespace heddle::gangs
