#include "jit/compile/tuning.h"

#include "jit/compile/cache.h"
#include "jit/compile/service.h"
#include "translator/base/log.h"

namespace heddle::jit {
namespace {

// Compiling takes about a third of the time at most. Code from the cache waits longer than all of a
// first run's trials together, so that a second run like the first compiles nothing.
Tuner::Duration patienceFor(Tuner::Duration compile_time) {
  using std::chrono::seconds;
  if (compile_time == Tuner::Duration::zero()) return seconds(10);
  return std::min<Tuner::Duration>(2 * compile_time, seconds(2));
}

// Fitted code tends to compile several times as fast as the general code, and the more so the more
// it gains.
Fitter::Duration patienceForFitting(Fitter::Duration compile_time) {
  return compile_time == Fitter::Duration::zero() ? patienceFor(compile_time)
                                                  : patienceFor(compile_time / 4);
}

// Each list ends with an empty size.
std::vector<Sizes> recallSizes(const std::string& key) {
  const std::string stored = key.empty() ? "" : DiskCache().load(key).value_or("");
  Sizes all(stored.size() / sizeof(Size));
  std::ranges::copy_n(stored.begin(), std::ssize(all) * sizeof(Size),
                      reinterpret_cast<char*>(all.data()));
  std::vector<Sizes> lists(1);
  for (const Size& size : all)
    size == Size{} ? (void)lists.emplace_back() : lists.back().push_back(size);
  lists.pop_back();
  return lists;
}

void keepSizes(const std::string& key, const std::vector<Sizes>& lists) {
  Sizes all;
  for (const Sizes& sizes : lists) {
    all.insert(all.end(), sizes.begin(), sizes.end());
    all.emplace_back();
  }
  if (key.empty()) return;
  std::ignore = DiskCache().store(
      key, {reinterpret_cast<const char*>(all.data()), all.size() * sizeof(Size)});
}

}  // namespace

std::shared_ptr<const Code> withFitter(const Code& general, const std::string& cache_key,
                                       Fitter::MakeCode cached, Fitter::MakeCode compiled) {
  auto code = std::make_shared<Code>(general);
  const auto keep = [cache_key, name = general.name](const std::vector<Sizes>& lists) {
    log(LogLevel::Info, "timed kernel ", name, ": it keeps the code that is fitted to its sizes");
    keepSizes(cache_key, lists);
  };
  code->fitter =
      std::make_shared<Fitter>(general.traits, patienceForFitting(general.compile_time),
                               Fitter::Source{recallSizes(cache_key), std::move(cached),
                                              std::move(compiled), keep, runInBackground});
  return code;
}

std::shared_ptr<const Code> tuned(const Code& first, const std::string& cache_key,
                                  const Tuner::MakeVariant& cached, Tuner::MakeVariant compiled) {
  auto progress = recallValue<Tuner::Progress>(cache_key).value_or(Tuner::Progress{});
  const auto best = progress.width != 0 ? cached(progress.width) : nullptr;
  if (progress.width != 0 && best == nullptr) progress = {};  // the cache has dropped it
  auto code = std::make_shared<Code>(best != nullptr ? *best : first);
  if (!first.traits.hasOtherWidth(progress.tried)) return code;
  const auto record = [cache_key, name = first.name](Tuner::Progress now) {
    log(LogLevel::Info, "timed kernel ", name, ": the fastest gangs so far are ",
        now.width != 0 ? "of width " + std::to_string(now.width) : "the first");
    keepValue(cache_key, now);
  };
  code->tuner = std::make_shared<Tuner>(
      vectorEntryOf(*code), first.traits, progress, patienceFor(first.compile_time),
      Tuner::Source{std::move(compiled), record, runInBackground});
  return code;
}

}  // namespace heddle::jit
