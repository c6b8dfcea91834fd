// One launch: checks the code's guards, tells the checker and the profiler, and runs the grid.
#include <tuple>

#include "jit/check/hooks.h"
#include "jit/check/screen/screen.h"
#include "jit/dataflow/simulate.h"
#include "jit/execute/guards.h"
#include "jit/execute/handover.h"
#include "jit/execute/runner.h"
#include "jit/execute/signals.h"
#include "jit/profile/journal.h"
#include "jit/profile/rehearsal.h"

namespace heddle::jit {
namespace {

Fault cannotCompile(const Code& code, const Error& error) {
  return {Fault::Kind::Trap, "kernel " + code.name + ": " + error.describe()};
}

// The screen cannot take over a running launch, so a promotion shows only in the next.
std::optional<Fault> runChecked(const Code& code, Promotion* promotion, const Launch& launch,
                                const RunOptions& options, uint64_t blocks) {
  check::Presence presence;
  if (code.reporting) {
    if (check::LaunchScreen(presence).passes(code, launch, options, blocks)) return std::nullopt;
    const CodeResult reporting = code.reporting();
    return reporting ? run(**reporting, launch, options) : cannotCompile(code, reporting.error());
  }
  const auto start = std::chrono::steady_clock::now();
  Grid grid{code, launch, options};
  check::starting(grid);
  runGrid(grid, blocks);
  check::finished(grid);
  if (promotion != nullptr) promotion->spend(std::chrono::steady_clock::now() - start, {});
  return std::move(grid.fault);
}

// Fitted code may have guards that the general code lacks, and no launch waits to get past those.
const Code& fittedOrGeneral(const Code* fitted, const Code& general, const Launch& launch) {
  if (fitted == nullptr) return general;
  return checkGuards(fitted->traits.guards, launch) ? general : *fitted;
}

std::optional<Fault> runChosen(const Code& general, const Launch& launch, const RunOptions& options,
                               uint64_t blocks) {
  using Clock = std::chrono::steady_clock;
  const LaunchChooser::Turn turn = general.fitter->choose(launch);
  const auto start = turn.is_timed ? Clock::now() : Clock::time_point();
  Grid grid{fittedOrGeneral(turn.code, general, launch), launch, options};
  grid.may_tune = turn.code != nullptr || turn.may_tune;
  runGrid(grid, blocks);
  if (turn.is_timed && !grid.fault) general.fitter->afterLaunch(launch, turn, Clock::now() - start);
  return std::move(grid.fault);
}

}  // namespace

std::optional<Fault> run(const Code& usual, const Launch& launch, const RunOptions& options) {
  const uint64_t blocks = uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
  if (blocks == 0) return std::nullopt;
  Promotion* const promotion = usual.promotion.get();
  if (promotion != nullptr) {
    const Code* full = suitsQuickCode(launch.grid, launch.block) ? promotion->fullCode()
                                                                 : promotion->awaitFullCode();
    if (full != nullptr) return run(*full, launch, options);
  }
  const auto chosen = codeFor(usual, launch);
  if (!chosen) return cannotCompile(usual, chosen.error());
  const Code& code = **chosen;
  if (code.simulated != nullptr) return dataflow::simulateAndRecord(code, launch, options);
  if (code.profiled != nullptr) {
    // The counting code has guards of its own, and must not be compiled while it is timed.
    std::ignore = codeFor(*code.profiled->counting, launch);
    return profile::countAndTime(*code.profiled, launch, options);
  }
  watchForFaults();
  if (check::isOn()) return runChecked(code, promotion, launch, options, blocks);
  const profile::Span span(options.rehearsal == nullptr ? code.record : 0, launch);
  if (code.fitter != nullptr) return runChosen(code, launch, options, blocks);
  Grid grid{code, launch, options};
  std::optional<Handover> handover;
  if (promotion != nullptr) grid.handover = &handover.emplace(*promotion, code, launch, blocks);
  runGrid(grid, blocks);
  return std::move(grid.fault);
}

}  // namespace heddle::jit
