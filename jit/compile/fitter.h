// Fits a hot kernel's code to the sizes that recur in its launches (translator/sizes.h). With them
// strides, trip counts and divisors are constants, which a port to the CPU cannot count on.
//
// Launches with the same sizes are a case. A size that takes many values, as a step's number does,
// is left open. Fitted code is made in the background, and kept unless it proves slower.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "jit/code.h"
#include "jit/compile/tuner.h"

namespace heddle::jit {

using Sizes = std::vector<Size>;

class Fitter final : public LaunchChooser {
 public:
  using MakeCode = std::function<std::shared_ptr<const Code>(const Sizes&)>;  // null if it fails
  struct Source {
    std::vector<Sizes> kept;  // by earlier runs
    MakeCode cached;
    // These two are called through `defer`, so that no launch need wait for them.
    MakeCode compiled;
    std::function<void(const std::vector<Sizes>&)> keep;
    std::function<void(std::function<void()>)> defer;
  };

  // The first case gets its code once it has run for `patience`. Each further one waits longer,
  // unless the last has gained much.
  Fitter(const KernelTraits& traits, Duration patience, Source source);

  Turn choose(const Launch& launch) override;
  void afterLaunch(const Launch& launch, const Turn& turn, Duration took) override;

 private:
  struct Case {
    Sizes sizes;
    Duration spent{};
    uint64_t launches = 0;
    bool is_tried = false;
  };
  struct Fitted {
    Sizes sizes;
    std::shared_ptr<const Code> code;  // null until it is loaded
  };
  struct Trial {
    Sizes sizes;
    std::shared_ptr<const Code> code;
    std::atomic<bool> delivered = false;
    uint64_t turns = 0;
    std::array<Duration, 2> last{};  // of the general code and the fitted; zero once it is counted
    Duration spent{};
    Duration idle{};  // the time of other launches since its last
    Tally tally;
  };

  [[nodiscard]] bool has(const Launch& launch, const Sizes& sizes) const;
  const Code* keptFor(const Launch& launch);
  Case& caseOf(const Launch& launch);
  void leaveOpen(const std::vector<SizeField>& fields);
  void order(Case& hot);
  void count(bool fitted, Duration took);
  void reward();
  void endTrial(bool keeps);

  const Source source_;
  const Guards guards_;
  std::atomic<bool> has_code_;
  std::atomic<int> untimed_ = 0;  // launches to come

  std::mutex mutex_;
  Duration patience_;
  unsigned trials_left_;
  std::vector<SizeField> fields_;  // those that are not left open
  std::vector<Case> cases_;
  std::list<Fitted> kept_;
  std::shared_ptr<Trial> trial_;
  std::vector<std::shared_ptr<const Code>> losers_;  // a launch may still be running one
};

}  // namespace heddle::jit
