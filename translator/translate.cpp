// The whole translator, pass by pass.
#include "translator/translate.h"

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "translator/dataflow/dataflow.h"
#include "translator/dataflow/isa/text.h"
#include "translator/gangs/gangs.h"
#include "translator/instrument/check/screen.h"
#include "translator/instrument/check/sites.h"
#include "translator/instrument/debug/debuggable.h"
#include "translator/ir/verify.h"
#include "translator/lower/lower.h"
#include "translator/optimise/addresses.h"
#include "translator/optimise/order.h"
#include "translator/optimise/passes.h"
#include "translator/optimise/streams.h"
#include "translator/threads/abi.h"
#include "translator/threads/threads.h"

namespace heddle {
namespace {

// PTX comes optimised. These passes undo its registers and calls, and use the block's shape. Until
// the accesses are ordered, none may move an access or thread a branch.
constexpr std::string_view kToSsa = "function(unreachableblockelim,promote)";
constexpr std::string_view kInline =
    "always-inline,globaldce,function(sroa,early-cse,unreachableblockelim,lower-switch,"
    "make-reducible,loop-simplify,lcssa)";
constexpr std::string_view kScalar =
    "function(simplifycfg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce,lower-switch,"
    "make-reducible,loop-simplify)";
constexpr std::string_view kQuickScalar = "function(dce,loop-simplify)";

// In instructions. The vector tier needs every call inlined. The threads tier only gains a little,
// and a long function with many checks takes LLVM's register allocator quadratic time.
constexpr uint64_t kMostInlined = 1'000'000;
constexpr uint64_t kMostInlinedForThreads = 5'000;

// Turns kernel IR into a module that defines kEntryName, and says how; or says why it cannot, and
// the module is then fit for nothing.
using BackEnd = Result<std::string> (*)(llvm::Module&, const optimise::Pipeline&, KernelTraits&);

// The checker has checks of its own.
void checkAddresses(llvm::Module& module, const analysis::ModuleEffects& effects,
                    const Specialisation& specialisation, KernelTraits& traits) {
  if (specialisation.tool == Tool::Check) return;
  optimise::checkAddresses(module, effects, specialisation, traits);
}

Result<> simplify(llvm::Module& module, const optimise::Pipeline& pipeline, KernelTraits& traits) {
  const Specialisation& specialisation = pipeline.specialisation;
  const bool screens = specialisation.tool == Tool::Check && traits.tier == Tier::Vector;
  if (screens) check::prepareScreen(module);
  pipeline.run(module, kToSsa);
  llvm::Function& kernel = *module.getFunction(ir::kKernelName);
  const bool is_full =
      traits.tier == Tier::Vector && specialisation.tool == Tool::None && !specialisation.quick;
  if (!specialisation.selection.empty())
    optimise::fitToSizes(kernel, specialisation.selection, traits);
  if (!specialisation.sizes.empty()) {
    optimise::fitToSizes(kernel, specialisation.sizes, traits);
  } else if (is_full) {
    optimise::findSizes(kernel, traits);
  }
  if (!specialisation.tall) optimise::shortenLadders(kernel, traits);
  // A stack that PTX's alloca grows needs the same room and guard as one that recursion grows.
  const bool allocates = llvm::any_of(
      module, [](const llvm::Function& each) { return each.hasFnAttribute("probe-stack"); });
  const uint64_t limit = traits.tier == Tier::Threads ? kMostInlinedForThreads : kMostInlined;
  traits.recursive = optimise::planInlining(module, limit) || allocates;
  pipeline.run(module, kInline);
  if (is_full) optimise::restageTiles(kernel, pipeline);
  if (is_full) optimise::rerollLoops(kernel, pipeline);
  if (is_full) optimise::unrollShortLoops(kernel, pipeline);
  pipeline.finish(Pass::Inline, module);
  if (specialisation.verify) {
    if (auto kept = ir::verify(module, ir::Stage::Announced); !kept) return kept;
  }
  const analysis::ModuleEffects effects(module);
  optimise::orderAccesses(module, effects, specialisation, traits);
  if (is_full) optimise::markStreamedStores(kernel, effects, specialisation);
  pipeline.finish(Pass::Order, module);
  checkAddresses(module, effects, specialisation, traits);
  if (screens) check::placeProbes(module);
  optimise::forgetAnnouncements(module);
  pipeline.finish(Pass::Addresses, module);
  const bool hurries = specialisation.quick && traits.tier == Tier::Threads;
  pipeline.run(module, hurries ? kQuickScalar : kScalar);
  if (traits.tier == Tier::Vector && !specialisation.quick) {
    const bool had_signs = optimise::foldSigns(kernel);
    if (optimise::findQuotients(kernel) || had_signs) pipeline.run(module, kScalar);
    optimise::dropNeedlessFlushes(module);
    if (!specialisation.sizes.empty()) optimise::markSmallIndices(kernel);
  }
  if (specialisation.tool == Tool::Check && !screens) check::tabulateSites(module);
  pipeline.finish(Pass::Simplify, module);
  traits.waits_on_memory = optimise::markSpinLoops(module);
  if (traits.waits_on_memory) optimise::forgetPointees(traits);
  pipeline.finish(Pass::SpinLoops, module);
  return specialisation.verify ? ir::verify(module, ir::Stage::Ordered) : Result<>();
}

// The debugger gets the code as it is. A simplified copy tells what the runtime must know about it.
Result<> prepareForDebugger(llvm::Module& module, const optimise::Pipeline& pipeline,
                            KernelTraits& traits) {
  debug::makeDebuggable(module, pipeline.specialisation.block);
  const auto copy = llvm::CloneModule(module);
  if (auto simplified = simplify(*copy, pipeline, traits); !simplified) return simplified;
  optimise::orderEveryAccess(*copy, module);
  checkAddresses(module, analysis::ModuleEffects(module), pipeline.specialisation, traits);
  optimise::forgetAnnouncements(module);
  debug::copyYields(*copy, module);
  debug::dropDiscriminators(module);
  return {};
}

// What back ends start from. The first takes `lowered`, and any other lowers the kernel again.
struct Input {
  const ptx::Program& program;
  const ptx::Kernel& kernel;
  llvm::LLVMContext& context;
  lower::Lowered lowered;
};

// Only the vector tier sets the CPU to flush subnormals.
Result<lower::Lowered> lowerForTier(Input& input, Specialisation specialisation, Tier tier) {
  lower::Lowered first = std::exchange(input.lowered, {});
  if (first.module != nullptr && (tier == Tier::Vector || !first.cpu_flushes)) return first;
  specialisation.force_threads = tier != Tier::Vector;
  return lowerFor(input.program, input.kernel, specialisation, input.context);
}

Result<Translation> buildKernelIr(Input& input, const optimise::Pipeline& pipeline, Tier tier) {
  const Specialisation& specialisation = pipeline.specialisation;
  auto lowered = lowerForTier(input, specialisation, tier);
  if (!lowered) return lowered.error();
  Translation result{std::move(lowered->module)};
  llvm::Module& module = *result.module;
  module.setTargetTriple(pipeline.target.machine().getTargetTriple());
  result.traits.tier = tier;
  result.traits.static_shared_bytes = lowered->footprint.static_shared_bytes;
  result.traits.local_bytes = lowered->footprint.local_bytes;
  result.traits.parameter_bytes = input.kernel.parameter_bytes;
  result.traits.flushes_subnormals = lowered->cpu_flushes;
  result.traits.uses_cluster = lowered->uses_cluster;
  optimise::specialise(module, specialisation);
  optimise::chooseHints(module, tier == Tier::Vector && specialisation.tool == Tool::None,
                        tier == Tier::Vector && pipeline.target.vectors().fuses_to_odd);
  pipeline.finish(Pass::Lower, module);
  const auto done = specialisation.tool == Tool::Debug
                        ? prepareForDebugger(module, pipeline, result.traits)
                        : simplify(module, pipeline, result.traits);
  if (!done) return done.error();
  return result;
}

bool needsThreads(const Specialisation& specialisation) {
  return specialisation.force_threads || specialisation.tool == Tool::Debug;
}

Result<std::string> buildGangs(llvm::Module& module, const optimise::Pipeline& pipeline,
                               KernelTraits& traits) {
  if (pipeline.specialisation.tool != Tool::Check) return gangs::build(module, pipeline, traits);
  if (!check::mayScreen(module)) return Error{Error::Kind::Unsupported, "it cannot be screened"};
  auto built = gangs::build(module, pipeline, traits);
  if (built) check::wrapEntry(module);
  traits.other_widths = {};
  return built;
}

// Takes the first back end that accepts the kernel. The last accepts all.
Result<Translation> build(Input& input, const optimise::Pipeline& pipeline) {
  static constexpr std::array<std::pair<Tier, BackEnd>, 2> kBackEnds{
      {{Tier::Vector, buildGangs}, {Tier::Threads, threads::build}}};
  std::string refusal;
  for (const auto& [tier, back_end] : kBackEnds) {
    if (tier != Tier::Threads && needsThreads(pipeline.specialisation)) continue;
    auto result = buildKernelIr(input, pipeline, tier);
    if (!result) return result;
    const auto built = back_end(*result->module, pipeline, result->traits);
    if (built) {
      result->reason = refusal.empty() ? *built : refusal;
      return result;
    }
    refusal = built.error().describe();
  }
  return Error{Error::Kind::Internal, refusal};
}

// A kernel whose threads cannot form groups gets a worker for each.
Result<Translation> buildDataflow(Input& input, const optimise::Pipeline& pipeline,
                                  dataflow::Workers workers) {
  using enum dataflow::Workers;
  auto result = buildKernelIr(input, pipeline, Tier::Dataflow);
  if (!result) return result;
  const auto built = dataflow::build(*result->module, workers, pipeline, result->traits);
  if (built) {
    result->program = dataflow::print(*built);
    result->reason = workers == Group ? "a worker runs a whole block" : "a worker runs one thread";
    return result;
  }
  if (workers == Thread) return built.error();
  result = buildDataflow(input, pipeline, Thread);
  if (result) result->reason += ", because " + built.error().describe();
  return result;
}

}  // namespace

Result<lower::Lowered> lowerFor(const ptx::Program& program, const ptx::Kernel& kernel,
                                const Specialisation& specialisation, llvm::LLVMContext& context) {
  return lower::lowerKernel(program, kernel, context, !needsThreads(specialisation),
                            specialisation.tool, specialisation.show == Pass::Plan);
}

Selectors findSelectors(const ptx::Kernel& kernel, const std::byte* parameters,
                        lower::Lowered& lowered, const target::Target& target) {
  std::string shown;
  optimise::Pipeline(target, Specialisation(), shown).run(*lowered.module, kToSsa);
  return optimise::findSelectors(*lowered.module->getFunction(ir::kKernelName),
                                 {.parameter_bytes = kernel.parameter_bytes}, parameters);
}

Result<Translation> translate(const ptx::Program& program, const ptx::Kernel& kernel,
                              lower::Lowered lowered, const Specialisation& specialisation,
                              const target::Target& target) {
  Specialisation chosen = specialisation;
  // The profiler works warp by warp, so wider gangs would only take longer to compile.
  if (chosen.tool == Tool::Profile) chosen.gang_width = kWarpSize;
  // Code for any block stands in where nothing may be compiled, so it can have no guards.
  if (chosen.block == kAnyBlock) chosen.foreign = chosen.aliased = true;
  if (chosen.tool == Tool::Check) {
    chosen.force_threads |= lowered.uses_cluster || !check::mayScreen(*lowered.module);
  }
  if (chosen.quick) {
    // Scalar code compiles several times faster, but is far too slow at matrix instructions.
    // A gang width asks for vectors all the same.
    chosen.force_threads |= !lowered.multiplies_matrices && chosen.gang_width == 0;
    // A framework's arrays share an allocation. Compiling twice would defeat the purpose.
    chosen.aliased = true;
  }
  // The tools show all of a kernel, and the threads tier is what the others are compared with.
  chosen.tall |= chosen.tool != Tool::None || chosen.force_threads;
  std::string shown;
  const optimise::Pipeline pipeline(target, chosen, shown);
  Input input{program, kernel, lowered.module->getContext(), std::move(lowered)};
  if (isDataflow(chosen.tool)) {
    using enum dataflow::Workers;
    auto result = buildDataflow(input, pipeline, chosen.tool == Tool::Dataflow ? Thread : Group);
    if (result) result->shown = std::move(shown);
    return result;
  }
  auto result = build(input, pipeline);
  if (!result) return result;
  pipeline.finish(Pass::Tidy, *result->module);
  target.selectInstructions(*result->module);
  pipeline.finish(Pass::Select, *result->module);
  result->shown = std::move(shown);
  return result;
}

}  // namespace heddle
