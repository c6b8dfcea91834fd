// Finds a kernel's code in memory, else in a bundle or the cache, else has it compiled.
#include <atomic>
#include <chrono>
#include <fstream>
#include <mutex>
#include <vector>

#include "jit/code.h"
#include "jit/compile/bundle.h"
#include "jit/compile/cache.h"
#include "jit/compile/device_clock.h"
#include "jit/compile/entries.h"
#include "jit/compile/imports.h"
#include "jit/compile/open_engine.h"
#include "jit/compile/promotion.h"
#include "jit/compile/selections.h"
#include "jit/compile/source.h"
#include "jit/compile/tuning.h"
#include "jit/compile/variants.h"
#include "jit/execute/guards.h"
#include "jit/profile/journal.h"
#include "jit/profile/rehearsal.h"
#include "translator/base/platform/cpu.h"
#include "translator/base/settings.h"
#include "translator/ptx/file_name.h"

namespace heddle::jit {
namespace {

void store(const std::string& key, std::string_view entry) {
  static std::atomic_flag warned;
  const auto stored = DiskCache().store(key, entry);
  if (!stored && !warned.test_and_set()) {
    log(LogLevel::Warn, stored.error().message,
        "; kernels will be compiled on every run (set HEDDLE_CACHE_DIR, or HEDDLE_CACHE=off)");
  }
}

void writePtx(Source& source, const std::string& folder) {
  const auto program = source.program();
  if (!program) return log(LogLevel::Warn, "cannot write PTX: ", program.error().describe());
  for (const std::string& module : (*program)->modules()) {
    const std::string path = folder + "/" + ptx::fileNameOf(module);
    if (!(std::ofstream(path) << module << std::flush)) log(LogLevel::Warn, "cannot write ", path);
  }
}

std::string describe(const Specialisation& specialisation) {
  // A field that is added to Specialisation must be added to the cache's key.
  const auto& [block, force_threads, gang_width, vector_lanes, verify, large, tool, foreign,
               aliased, tall, quick, show, selection, sizes, cache_bytes] = specialisation;
  std::ostringstream text;
  text << block[0] << ' ' << block[1] << ' ' << block[2] << ' ' << force_threads << ' '
       << gang_width << ' ' << vector_lanes << ' ' << verify << ' ' << large << ' '
       << static_cast<int>(tool) << ' ' << foreign << ' ' << aliased << ' ' << tall << ' ' << quick
       << ' ' << static_cast<int>(show) << ' ' << cache_bytes;
  for (const Sizes* list : {&selection, &sizes}) {
    text << ';';
    for (const auto& [field, value] : *list)
      text << ' ' << std::bit_cast<uint64_t>(field) << '=' << value;
  }
  return text.str();
}

std::string describe(const Specialisation& specialisation, Tier tier) {
  const Dim3& block = specialisation.block;
  const std::string kind =
      specialisation.quick ? "quick code" : std::string(nameOf(tier)) + " tier";
  return "(block " + std::to_string(block[0]) + "x" + std::to_string(block[1]) + "x" +
         std::to_string(block[2]) + ", " + kind +
         (specialisation.selection.empty() ? "" : ", selected") +
         (specialisation.sizes.empty() ? ")" : ", fitted)");
}

// The engine, if code for this specialisation can run here.
Result<const Engine*> engineFor(const Specialisation& specialisation) {
  if (specialisation.tool == Tool::Profile && !profile::isRecording()) {
    return Error{Error::Kind::Unsupported, "HEDDLE_TOOL=profile needs `heddle profile`"};
  }
  if (!hostCanRun(settings().cpu)) {
    return Error{Error::Kind::Unsupported,
                 "HEDDLE_CPU is '" + settings().cpu + "', which this machine cannot run"};
  }
  findSystemHelpers();
  return openEngine();
}

// What the making of one piece of code is about.
struct Order {
  const Engine& engine;
  size_t position;  // of the kernel, in its source
  const ptx::Kernel& kernel;
  Specialisation specialisation;
  std::shared_ptr<const SampleArguments> sample;  // of the launch that asked for it, if one did

  [[nodiscard]] FailedGuards failures(const KernelTraits& traits) const {
    return sample != nullptr ? sample->check(traits.guards) : FailedGuards{};
  }
  [[nodiscard]] Order without(FailedGuards failed) const {
    return {engine, position, kernel, failed.appliedTo(specialisation), sample};
  }
  [[nodiscard]] Order forAnyLaunch() const { return {engine, position, kernel, specialisation}; }
  [[nodiscard]] bool maySelect() const {
    return sample != nullptr && settings().tune && !specialisation.force_threads;
  }
  [[nodiscard]] Order forSelection(const Sizes& selection) const {
    Order other = *this;
    other.specialisation.selection = selection;
    return other;
  }
  // Under `heddle check`, the quick code is the checker's and the full code is the screen's.
  [[nodiscard]] Order forQuickCode() const {
    Order other = forAnyLaunch();
    (specialisation.tool == Tool::Check ? other.specialisation.force_threads
                                        : other.specialisation.quick) = true;
    return other;
  }
  [[nodiscard]] Order forQuickVectorCode() const {
    Order other = forQuickCode();
    other.specialisation.gang_width = kWarpSize;
    return other;
  }
};

// The other tools and modes want the same code in every launch.
bool allowsQuickCode(const Specialisation& specialisation) {
  return settings().tune &&
         (specialisation.tool == Tool::None || specialisation.tool == Tool::Check) &&
         !specialisation.force_threads && !profile::isRecording() && !isDeviceTimed();
}

// Host code that sees an older GPU may choose a kernel whose body exists only for that one, as
// PyTorch does on 9.0. Running what is left of it would leave the results unwritten.
std::optional<Error> missingBody(const ptx::Kernel& kernel, size_t instructions, uint32_t target) {
  const GpuModel* model = settings().gpu;
  const bool is_empty = instructions <= 1 && !kernel.parameters.empty();
  if (!is_empty || model == nullptr || target <= model->architecture) return {};
  return Error{Error::Kind::Unsupported,
               "its PTX is for compute_" + std::to_string(target) + " and has no body, so it " +
                   "cannot stand in for the code of HEDDLE_GPU=" + std::string(model->capability) +
                   ". Unset HEDDLE_GPU"};
}

}  // namespace

struct Library::State : std::enable_shared_from_this<State> {
  using Clock = std::chrono::steady_clock;

  explicit State(std::shared_ptr<Source> own)
      : source(std::move(own)), variants(source->kernels().size()) {
    countLoadedKernels(variants.size());
  }

  // Empty if there is no cache.
  [[nodiscard]] std::string key(const Order& order) const {
    if (!settings().cache) return "";
    const Engine& engine = order.engine;
    return engine.digest(engine.identity(settings().cpu) + source->digest(engine) + " " +
                         describe(order.specialisation) + " " + order.kernel.name);
  }

  // Where the cache notes what was learnt about an order.
  [[nodiscard]] std::string noteKey(const Order& order, const char* topic) const {
    return settings().cache ? order.engine.digest(key(order) + " " + topic) : "";
  }

  // Enters the code in the profile, if one is recorded.
  CodeResult recorded(CodeResult code, Tool tool, std::string_view reason,
                      Clock::time_point start) {
    if (!profile::isRecording()) return code;
    const auto program = source->program();
    if (!program) return program.error();
    std::call_once(program_recorded, [&] { program_record = profile::recordProgram(**program); });
    auto copy = std::make_shared<Code>(**code);
    copy->record = profile::recordKernel(program_record, copy->name, copy->traits.tier,
                                         tool == Tool::Profile, reason, start);
    return {std::move(copy)};
  }

  // Null if there is no entry, or it cannot be loaded.
  std::shared_ptr<const Code> load(const Order& order, std::optional<std::string_view> entry,
                                   const char* origin) {
    if (!entry) return nullptr;
    const auto start = Clock::now();
    auto code = unpack(order.engine, order.kernel, *entry);
    if (code) code = recorded(code, order.specialisation.tool, "", start);
    if (!code) return nullptr;
    log(LogLevel::Info, "loaded kernel ", order.kernel.name, " from ", origin, " ",
        describe(order.specialisation, (*code)->traits.tier));
    return *code;
  }

  std::shared_ptr<const Code> fromCache(const Order& order) {
    // A profile gives each kernel's compile time, whatever the cache holds.
    const bool timed = profile::isRecording() && order.specialisation.tool == Tool::None &&
                       order.specialisation.gang_width == 0;
    if (!settings().cache || timed) return nullptr;
    return load(order, DiskCache().load(key(order)), "the cache");
  }

  std::shared_ptr<const Code> fromDisk(const Order& order) {
    if (order.specialisation.quick) return fromCache(order);
    const BundledKernel bundled{order.engine, *source, order.kernel};
    if (auto code = load(order, bundled.exact(order.specialisation), "a bundle")) return code;
    if (auto code = fromCache(order)) return code;
    return load(order, bundled.fallback(order.specialisation), "a bundle");
  }

  // Takes the code from the cache instead if it is there once this process has its turn.
  // The code has no entry if the order's sample fails its guards.
  CodeResult compileNew(const Order& order, std::shared_ptr<CheckedKernel> checked = nullptr) {
    const auto& [engine, position, kernel, specialisation, sample] = order;
    const std::string name = key(order);
    const CacheTurn turn = name.empty() ? CacheTurn() : DiskCache().awaitTurn(name);
    if (auto code = fromCache(order)) return code;
    const auto program = source->program();
    if (!program) return program.error();

    const auto start = Clock::now();
    const ptx::Kernel& parsed = (*program)->kernels()[position];
    const auto is_wanted = [&](const KernelTraits& traits) { return !order.failures(traits); };
    const auto compiled = compile(engine, **program, parsed, specialisation, settings().cpu,
                                  Output::Object, {checked.get(), is_wanted});
    if (!compiled) return compiled.error();
    if (compiled->output.empty()) return {std::make_shared<Code>(kernel.name, compiled->traits)};
    const std::string entry = pack(*compiled);
    const auto took = Clock::now() - start;
    auto code = unpack(engine, kernel, entry, took);
    if (!code) return code;
    log(LogLevel::Info, "compiled kernel ", kernel.name, " ",
        describe(specialisation, compiled->traits.tier), " in ",
        took / std::chrono::milliseconds(1), " ms: ", compiled->reason);
    if (!name.empty()) store(name, entry);
    return recorded(code, specialisation.tool, compiled->reason, start);
  }

  // For work that may outlast the library, which it does not keep.
  template <class Work>
  auto whileLoaded(Work work) {
    return [self = weak_from_this(), work](auto... arguments) -> CodeResult {
      const auto state = self.lock();
      if (state == nullptr) return Error{Error::Kind::Internal, "its module was unloaded"};
      return work(*state, arguments...);
    };
  }

  CodeResult withTuner(const CodeResult& first, const Order& order) {
    if (!first || !(*first)->traits.hasOtherWidth(0) || !settings().tune) return first;
    const auto of_width = [order](uint8_t width) {
      Order other = order;
      other.specialisation.gang_width = width;
      return other;
    };
    const auto make = whileLoaded(
        [of_width](State& state, uint8_t width) { return state.compileNew(of_width(width)); });
    return tuned(
        **first, noteKey(order, "width"), [&](uint8_t width) { return fromCache(of_width(width)); },
        [make](uint8_t width) {
          const CodeResult code = make(width);
          return code ? *code : nullptr;
        });
  }

  CodeResult fittable(const CodeResult& general, const Order& order) {
    if (!general || (*general)->traits.sizes[0] == SizeField{} || !settings().tune ||
        profile::isRecording()) {
      return general;
    }
    const auto make =
        whileLoaded([order](State& state, const Sizes& sizes, bool compiles) -> CodeResult {
          Order fitted = order;
          fitted.specialisation.sizes = sizes;
          fitted.specialisation.cache_bytes = cachedOutputBytes(settings().workers);
          if (compiles) return state.makeFull(fitted);
          const auto stored = state.fromCache(fitted);
          return stored != nullptr ? state.complete(stored, fitted) : CodeResult(stored);
        });
    const auto maker = [&](bool compiles) {
      return [make, compiles](const Sizes& sizes) {
        const CodeResult code = make(sizes, compiles);
        return code ? *code : nullptr;
      };
    };
    return withFitter(**general, noteKey(order, "sizes"), maker(false), maker(true));
  }

  // Gives the code its way to the versions that serve the launches which fail its guards.
  CodeResult guarded(const CodeResult& code, const Order& order) {
    if (!code) return code;
    auto copy = std::make_shared<Code>(**code);
    copy->unguarded = whileLoaded([order](State& state, FailedGuards failed) {
      return state.code(order.kernel, failed.appliedTo(order.specialisation));
    });
    if (order.specialisation.tool == Tool::Check && copy->traits.tier == Tier::Vector) {
      copy->reporting = whileLoaded([checker = order.forQuickCode()](State& state) {
        return state.code(checker.kernel, checker.specialisation);
      });
    }
    return {std::move(copy)};
  }

  // Adds the tuner, the fitter and the guards' way out, and under `heddle profile` the code that
  // counts.
  CodeResult complete(const CodeResult& plain, Order order) {
    CodeResult usual = guarded(fittable(withTuner(plain, order), order), order);
    if (!usual || !profile::isRehearsing() || order.specialisation.tool != Tool::None) return usual;
    order.specialisation.tool = Tool::Profile;
    const auto stored = fromDisk(order);
    CodeResult counting = guarded(stored != nullptr ? stored : compileNew(order), order);
    if (!counting) return counting;
    const ptx::Program& program = **source->program();  // recording has unpacked it
    const auto reach = ptx::reach(program, program.kernels()[order.position]);
    if (!reach) return reach.error();
    auto both = std::make_shared<Code>(**usual);
    both->profiled = std::make_shared<profile::Versions>(
        profile::Versions{*usual, *counting, profile::effectsOfSites(program, *reach)});
    return {std::move(both)};
  }

  // How long quick code has run for this order.
  [[nodiscard]] Promotion::Duration keptTime(const Order& order) const {
    return recallValue<Promotion::Duration>(noteKey(order, "time"))
        .value_or(Promotion::Duration::zero());
  }

  // Gives quick code, which was made for `own`, its way to better code.
  CodeResult promoted(const CodeResult& plain, const Order& own, std::shared_ptr<Promotion> way) {
    CodeResult quick = guarded(plain, own);
    if (!quick) return quick;
    auto copy = std::make_shared<Code>(**quick);
    copy->promotion = std::move(way);
    return {std::move(copy)};
  }

  // The same, on its way to the full code that was ordered.
  CodeResult promotable(const CodeResult& plain, const Order& own, const Order& order) {
    if (!plain) return plain;
    const auto cost = fullCompileTime(**plain);
    const auto to_full = std::make_shared<TimedPromotion>(
        order.kernel.name, cost,
        TimedPromotion::Source{
            whileLoaded([order](State& state) { return state.makeSelectable(order); }),
            std::bind_front(keepValue<Promotion::Duration>, noteKey(order, "time")),
            keptTime(order)});
    if ((*plain)->traits.tier == Tier::Vector || !own.specialisation.quick) {
      return promoted(plain, own, to_full);
    }
    // A selection's full code is as quick to make as this step.
    const auto make_vectors = whileLoaded([order, to_full](State& state) {
      std::shared_ptr<CheckedKernel> checked;
      if (auto selected = state.makeSelected(order, checked)) return *selected;
      const Order next = order.forQuickVectorCode();
      return state.promoted(state.compileNew(next, checked), next, to_full);
    });
    return promoted(
        plain, own,
        std::make_shared<StepwisePromotion>(order.kernel.name, cost, make_vectors, to_full));
  }

  // Stands for code with these traits, which is made only when a launch passes its guards.
  CodeResult deferring(const KernelTraits& traits, const Order& order, const CodeResult& general) {
    if (!general) return general;
    auto code = std::make_shared<Code>(order.kernel.name, traits);
    code->unguarded =
        whileLoaded([general, first = order.failures(traits), order = order.forAnyLaunch()](
                        State& state, FailedGuards failed) {
          return failed == first ? general
                                 : state.code(order.kernel, failed.appliedTo(order.specialisation));
        });
    code->deferred = [later = std::make_shared<Compilation>(fullCodeMaker(order.forAnyLaunch())),
                      name = order.kernel.name] { return awaitCode(*later, name); };
    return {std::move(code)};
  }

  CodeResult makeFull(const Order& order, std::shared_ptr<CheckedKernel> checked = nullptr) {
    const CodeResult code = compileNew(order, std::move(checked));
    if (!code || (*code)->entry != nullptr) return complete(code, order.forAnyLaunch());
    const KernelTraits& traits = (*code)->traits;
    keepValue(noteKey(order, "traits"), traits);
    return deferring(traits, order, makeFull(order.without(order.failures(traits))));
  }

  std::function<CodeResult()> fullCodeMaker(const Order& order) {
    return whileLoaded([order](State& state) { return state.makeFull(order); });
  }

  // Stands for all selections, of which the order's own has this code.
  CodeResult selecting(const Selectors& selectors, const Order& order, const CodeResult& first) {
    if (!first) return first;
    const auto make = whileLoaded([](State& state, const Order& own) {
      const auto stored = state.recall(own, /*may_be_quick=*/false);
      return stored ? *stored : state.makeFull(own);
    });
    const auto selections = std::make_shared<Selections>(
        selectors, order.specialisation.selection, first,
        [make, order](const Sizes& selection, const std::byte* parameters) {
          Order own = order.forSelection(selection);
          own.sample = std::make_shared<SampleArguments>(
              std::span(parameters, order.kernel.parameter_bytes));
          return std::bind_front(make, own);
        });
    auto code = std::make_shared<Code>(order.kernel.name, (*first)->traits);
    code->selected = [selections, name = order.kernel.name](const Launch& launch) {
      return awaitCode(selections->find(launch.parameters), name);
    };
    return {std::move(code)};
  }

  // The full code of the order's selection. None unless the kernel has selectors. `checked` is left
  // for another compilation then.
  std::optional<CodeResult> makeSelected(const Order& order,
                                         std::shared_ptr<CheckedKernel>& checked) {
    constexpr size_t kShortestWithSelectors = 1000;  // instructions
    if (!order.maySelect()) return std::nullopt;
    const auto kernel = checked != nullptr ? checked : check(order);
    if (!kernel) return kernel.error();
    checked = *kernel;
    if (checked->instructions < kShortestWithSelectors) return std::nullopt;
    const auto selectors = findSelectors(order.kernel, order.sample->parameters(), *checked);
    if (!selectors) return selectors.error();
    if (selectors->affordable == 0) return std::nullopt;
    keepValue(noteKey(order, "selectors"), *selectors);
    const Order own = order.forSelection(selectionIn(order.sample->parameters(), *selectors));
    return selecting(*selectors, own, makeFull(own, checked));
  }

  CodeResult makeSelectable(const Order& order, std::shared_ptr<CheckedKernel> checked = nullptr) {
    const auto selected = makeSelected(order, checked);
    return selected ? *selected : makeFull(order, checked);
  }

  std::optional<CodeResult> recallSelectable(const Order& order, bool may_be_quick) {
    if (const auto selectors = order.maySelect()
                                   ? recallValue<Selectors>(noteKey(order, "selectors"))
                                   : std::nullopt) {
      const Order own = order.forSelection(selectionIn(order.sample->parameters(), *selectors));
      if (const auto first = recall(own, /*may_be_quick=*/false))
        return selecting(*selectors, own, *first);
    }
    return recall(order, may_be_quick);
  }

  // The best code that an earlier run has left, if any.
  std::optional<CodeResult> recall(const Order& order, bool may_be_quick) {
    if (const auto full = fromDisk(order)) return complete(full, order.forAnyLaunch());
    const auto traits = recallValue<KernelTraits>(noteKey(order, "traits"));
    if (const FailedGuards failed = traits ? order.failures(*traits) : FailedGuards{}) {
      if (const auto general = recall(order.without(failed), false))
        return deferring(*traits, order, *general);
    }
    if (!may_be_quick) return std::nullopt;
    for (const Order& own : {order.forQuickVectorCode(), order.forQuickCode()}) {
      if (const auto quick = fromCache(own)) return promotable(quick, own, order);
    }
    return std::nullopt;
  }

  Result<std::shared_ptr<CheckedKernel>> check(const Order& order) {
    const auto program = source->program();
    if (!program) return program.error();
    return checkFirst(order.engine, **program, (*program)->kernels()[order.position],
                      order.specialisation);
  }

  // Finds the errors that the compilation would meet, and starts it.
  Result<uint32_t> checkAndStart(Variant& variant, const Order& order, bool may_be_quick) {
    const auto checked = check(order);
    if (!checked) return checked.error();
    if (auto error = missingBody(order.kernel, (*checked)->instructions, source->target())) {
      return *error;
    }
    // A trial can undo one block, but not a cluster.
    const bool quick =
        may_be_quick && !(*checked)->uses_cluster && gainsByQuickCode((*checked)->instructions);
    variant.compilation =
        std::make_shared<Compilation>(whileLoaded([order, quick, begun = *checked](State& state) {
          const Order own = order.forQuickCode();
          return quick ? state.promotable(state.compileNew(own, begun), own, order)
                       : state.makeSelectable(order, begun);
        }));
    variant.compilation->start();
    return (*checked)->footprint.static_shared_bytes;
  }

  Variant makeVariant(const Order& order, bool wait, bool may_be_quick) {
    if (!settings().ptx_dir.empty()) std::call_once(written, writePtx, *source, settings().ptx_dir);
    recordShape(order.kernel, order.specialisation.block);
    Variant variant{order.specialisation, order.kernel.name};
    may_be_quick = may_be_quick && !wait && allowsQuickCode(order.specialisation) &&
                   keptTime(order) != TimedPromotion::kHot;
    const auto stored = recallSelectable(order, may_be_quick);
    if (stored || wait) {
      variant.compilation = stored ? std::make_shared<Compilation>(*stored)
                                   : std::make_shared<Compilation>(fullCodeMaker(order));
      const CodeResult& code = awaitCode(variant);
      variant.static_shared_bytes =
          code ? Result((*code)->traits.static_shared_bytes) : code.error();
      return variant;
    }
    variant.static_shared_bytes = checkAndStart(variant, order, may_be_quick);
    if (!variant.static_shared_bytes) {
      variant.compilation = std::make_shared<Compilation>(variant.static_shared_bytes.error());
    }
    return variant;
  }

  // With `wait`, a new variant is compiled in this call.
  Result<const Variant*> find(const ptx::Kernel& kernel, const Specialisation& specialisation,
                              bool wait, bool may_be_quick, const std::byte* parameters = nullptr) {
    const size_t position =
        (reinterpret_cast<uintptr_t>(&kernel) - reinterpret_cast<uintptr_t>(first_kernel)) /
        sizeof(ptx::Kernel);
    if (position >= variants.size()) {
      return Error{Error::Kind::Internal, "kernel " + kernel.name + " belongs to another program"};
    }
    const Variant* variant = variants[position].find(specialisation);
    if (variant == nullptr) {
      const CompilerWait waiting;
      const auto engine = engineFor(specialisation);
      if (!engine) return engine.error();
      // A debugger must know the code when the call returns, and a profile's times are cleaner if
      // fewer compilations overlap its launches.
      wait = wait || specialisation.tool == Tool::Debug || profile::isRecording();
      variant = &variants[position].findOrMake(specialisation, [&] {
        Order order{**engine, position, kernel, specialisation};
        if (parameters != nullptr && !wait && specialisation.tool == Tool::None) {
          order.sample =
              std::make_shared<SampleArguments>(std::span(parameters, kernel.parameter_bytes));
        }
        return makeVariant(order, wait, may_be_quick);
      });
    }
    if (!variant->static_shared_bytes) return variant->static_shared_bytes.error();
    return variant;
  }

  CodeResult code(const ptx::Kernel& kernel, const Specialisation& specialisation) {
    const auto variant = find(kernel, specialisation, /*wait=*/true, /*may_be_quick=*/false);
    return variant ? awaitCode(**variant) : variant.error();
  }

  const std::shared_ptr<Source> source;
  const ptx::Kernel* const first_kernel = source->kernels().data();
  std::vector<Variants> variants;  // for each of source->kernels()
  std::once_flag written;
  std::once_flag program_recorded;
  uint64_t program_record = 0;
};

const KernelTraits& traitsOf(const Code& code) { return code.traits; }

Library::Library(std::shared_ptr<Source> source)
    : state_(std::make_shared<State>(std::move(source))) {}

Library::Library(std::shared_ptr<const ptx::Program> program)
    : Library(std::make_shared<Source>(std::move(program))) {}

Library::~Library() = default;

Source& Library::source() const { return *state_->source; }

Result<const Variant*> Library::request(const ptx::Kernel& kernel,
                                        const Specialisation& specialisation,
                                        const std::byte* parameters) {
  // One variant serves launches of all sizes.
  Specialisation full = specialisation;
  full.quick = false;
  return state_->find(kernel, full, /*wait=*/false, specialisation.quick, parameters);
}

CodeResult Library::code(const ptx::Kernel& kernel, const Specialisation& specialisation) {
  return state_->code(kernel, specialisation);
}

}  // namespace heddle::jit
