// A loaded kernel, as the library hands it to the runtime.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "jit/engine/engine.h"
#include "jit/kernel.h"

namespace heddle::dataflow {
class LoadedProgram;
}  // namespace heddle::dataflow

namespace heddle::profile {
struct Versions;
}  // namespace heddle::profile

namespace heddle::jit {

// What the launch needs of the code: see Specialisation.
struct FailedGuards {
  bool foreign = false;
  bool aliased = false;
  bool tall = false;

  bool operator==(const FailedGuards&) const = default;
  explicit operator bool() const { return foreign || aliased || tall; }
  [[nodiscard]] Specialisation appliedTo(Specialisation specialisation) const {
    specialisation.foreign |= foreign;
    specialisation.aliased |= aliased;
    specialisation.tall |= tall;
    return specialisation;
  }
};

// Picks among a kernel's variants, and learns from the launches that it takes part in.
class VariantChooser {
 public:
  virtual ~VariantChooser() = default;

  [[nodiscard]] virtual bool isSettled() const = 0;
  // Runs at least one and at most `count` blocks, and returns how many.
  virtual uint32_t run(Block* block, uint32_t count) = 0;
  // Called after each launch of several blocks, until it is settled.
  virtual void afterLaunch(std::chrono::nanoseconds took) = 0;
};

// Picks other code for whole launches, and learns from their times. Thread-safe.
class LaunchChooser {
 public:
  using Duration = std::chrono::nanoseconds;
  struct Turn {
    const Code* code = nullptr;  // null for the chooser's owner
    bool is_timed = false;       // afterLaunch wants to hear of it
    bool on_trial = false;
    bool may_tune = false;  // the owner is likely to keep launches like this one
  };
  virtual ~LaunchChooser() = default;

  virtual Turn choose(const Launch& launch) = 0;
  virtual void afterLaunch(const Launch& launch, const Turn& turn, Duration took) = 0;
};

// Leads from a kernel's quick code to its full code. Thread-safe.
class Promotion {
 public:
  using Duration = std::chrono::nanoseconds;
  virtual ~Promotion() = default;

  // Notes that the quick code has held up a launch for a time, and is likely to for some more.
  virtual void spend(Duration took, Duration to_come) = 0;
  // Null while the quick code should run. This may wait for the compiler.
  virtual const Code* fullCode() = 0;
  // Null only if it cannot be made.
  virtual const Code* awaitFullCode() = 0;
};

class Code {
 public:
  std::string name;
  KernelTraits traits;
  // A threads::ThreadEntry if it needs fibers, else a VectorEntry.
  Loaded entry;
  std::chrono::nanoseconds compile_time{};  // zero if it was compiled earlier
  std::shared_ptr<VariantChooser> tuner;    // if there is one, it picks the entry to run
  uint64_t record = 0;                      // its number in the profile, if one is recorded
  std::shared_ptr<const profile::Versions> profiled;         // if set, these run in its place
  std::shared_ptr<const dataflow::LoadedProgram> simulated;  // what the dataflow tier's entry runs
  // The same kernel, for a launch that fails this code's guards.
  std::function<CodeResult(FailedGuards)> unguarded;
  // Set in place of `entry` if the first launch failed the guards. It makes the code that has one.
  std::function<CodeResult()> deferred;
  // Set in place of `entry` if the kernel has selectors. It gives the code for a launch.
  std::function<CodeResult(const Launch&)> selected;
  // Set if this code only screens a launch for `heddle check`. It gives the code that reports.
  std::function<CodeResult()> reporting;
  size_t bytes = 0;                       // of its object file
  std::shared_ptr<Promotion> promotion;   // set if this is quick code
  std::shared_ptr<LaunchChooser> fitter;  // if there is one, it may pick code fitted to a launch
};

inline VectorEntry vectorEntryOf(const Code& code) {
  return reinterpret_cast<VectorEntry>(code.entry.get());
}

inline bool needsFibers(const KernelTraits& traits) {
  return traits.tier != Tier::Vector && traits.synchronises;
}

}  // namespace heddle::jit
