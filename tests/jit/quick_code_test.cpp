// Quick code: when a launch gets it, and how the full code takes over.
#include <numeric>

#include "jit/compile/device_clock.h"
#include "jit/compile/promotion.h"
#include "tests/jit/kernels.h"

namespace heddle::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::Not;

constexpr uint32_t kThreads = 64;

// Adds 1 to the thread's word of `memory`, so many times.
std::string counting(uint32_t times, const std::string& first = "") {
  return kernelWith(first + R"(
  mad.lo.u32 %r1, %b, 64, %t; mad.wide.u32 %d1, %r1, 4, %memory; mov.u32 %r2, 0;
AGAIN:
  ld.global.u32 %v, [%d1]; add.u32 %v, %v, 1; st.global.u32 [%d1], %v;
  bar.sync 0;
  add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, )" +
                    std::to_string(times) + "; @%p1 bra AGAIN;");
}

struct Kernel : OneKernel {
  using OneKernel::OneKernel;

  jit::CodeResult code(bool quick) { return library.code(kernel(), specialisation(quick)); }
  static Specialisation specialisation(bool quick) {
    return {.block = {kThreads, 1, 1}, .verify = true, .foreign = true, .quick = quick};
  }

  // Returns `memory`, which starts as zeros.
  std::vector<uint32_t> run(const jit::Code& code, uint32_t blocks) {
    std::vector<uint32_t> memory(size_t{blocks} * kThreads);
    out = memory;
    alignas(64) const std::array parameters{out.data(), memory.data()};
    const auto fault = jit::run(code, {.grid = {blocks, 1, 1},
                                       .block = {kThreads, 1, 1},
                                       .parameters = std::as_bytes(std::span(parameters)).data()});
    EXPECT_FALSE(fault) << fault->message;
    return memory;
  }

  std::vector<uint32_t> out;
};

// Offers the full code once some blocks have run.
struct ByCount final : jit::Promotion {
  ByCount(const jit::Code& full, int blocks) : full(full), left(blocks) {}
  void spend(Duration /*took*/, Duration /*to_come*/) override { --left; }
  const jit::Code* fullCode() override { return left <= 0 ? &full : nullptr; }
  const jit::Code* awaitFullCode() override { return awaited = true, &full; }

  const jit::Code& full;
  std::atomic<int> left;
  std::atomic<bool> awaited = false;
};

struct Promoted {
  Promoted(const std::string& ptx, uint32_t blocks, int quick_blocks = 1000) : kernel(ptx) {
    jit::Code quick = **kernel.code(true);
    quick.promotion = promotion = std::make_shared<ByCount>(**kernel.code(false), quick_blocks);
    memory = kernel.run(quick, blocks);
  }

  Kernel kernel;
  std::shared_ptr<ByCount> promotion;
  std::vector<uint32_t> memory;
};

TEST(QuickCode, RunsAShortLaunchAlone) {
  const Promoted run(counting(10), 20);
  EXPECT_THAT(run.memory, Each(10));
  EXPECT_FALSE(run.promotion->awaited);
  EXPECT_EQ(run.promotion->left, 980);
}

TEST(QuickCode, GivesWayWithinALaunch) {
  const Promoted run(counting(10), 1000, 3);
  EXPECT_THAT(run.memory, Each(10));
  EXPECT_GT(run.promotion->left, -500);
}

TEST(QuickCode, ALongFirstBlockIsUndoneAndStartsAgain) {
  const Promoted run(counting(3000), 5);
  EXPECT_THAT(run.memory, Each(3000));
  EXPECT_TRUE(run.promotion->awaited);
  EXPECT_EQ(run.promotion->left, 1000) << "no block ran to its end in quick code";
}

TEST(QuickCode, ABlockThatOthersMayHaveSeenIsNotUndone) {
  const Promoted run(counting(3000,
                              "mad.wide.u32 %d1, %t, 4, %memory;"
                              "red.global.add.u32 [%d1], 7;"),
                     1);
  EXPECT_THAT(run.memory, Each(3007));
  EXPECT_EQ(run.promotion->left, 999);
}

TEST(QuickCode, ABlockThatHasFencedIsNotUndone) {
  const Promoted run(counting(3000, "membar.sys;"), 1);
  EXPECT_THAT(run.memory, Each(3000));
  EXPECT_EQ(run.promotion->left, 999);
}

// The atomic operation keeps the block from being handed to the full code.
TEST(QuickCode, DoesNotWaitForLanesThatSkipAShuffle) {
  for (const std::string first : {"", "red.global.add.u32 [%memory], 0;"}) {
    const Promoted run(kernelWith(first + R"(
      setp.ge.u32 %p1, %t, 16; @%p1 bra SKIP;
      shfl.sync.idx.b32 %v, %t, 3, 31, -1;
    SKIP: bar.sync 0;)"),
                       1);
    EXPECT_EQ(std::reduce(run.kernel.out.begin(), run.kernel.out.end()), 16 * 3);
  }
}

TEST(QuickCode, IsPromotedByTheTimeThatItTakes) {
  const auto checks = [] {
    auto full = std::make_shared<const jit::Code>();
    int notes = 0;
    const jit::TimedPromotion::Source source{
        [&] { return full; }, [&](auto time) { notes += time == jit::TimedPromotion::kHot; }};
    jit::TimedPromotion slowly("k", 160ms, source);
    slowly.spend(1ms, 1s);
    slowly.spend(70ms, {});
    EXPECT_EQ(slowly.fullCode(), nullptr);
    EXPECT_EQ(notes, 0);
    slowly.spend(10ms, {});
    EXPECT_EQ(notes, 1);
    slowly.spend(80ms, {});
    EXPECT_EQ(slowly.fullCode(), full.get());

    jit::TimedPromotion at_once("k", 160ms, source);
    at_once.spend(10ms, 150ms);
    EXPECT_EQ(at_once.fullCode(), full.get());

    jit::TimedPromotion timed("k", 160ms, source);
    jit::deviceTime();
    EXPECT_EQ(timed.fullCode(), full.get());
    EXPECT_EQ(notes, 3);
  };
  inNewProcess({}, checks);
}

TEST(QuickCode, IsPromotedByItsTimeInAllRuns) {
  const auto checks = [] {
    jit::Promotion::Duration kept{};
    for (const auto expected : {decltype(kept)(30ms), {60ms}, jit::TimedPromotion::kHot}) {
      jit::TimedPromotion run("k", 160ms,
                              {[] { return std::make_shared<const jit::Code>(); },
                               [&](auto time) { kept = time; }, kept});
      for (int launch = 0; launch < 30; ++launch) run.spend(1ms, {});
      EXPECT_EQ(kept, expected);
    }
  };
  inNewProcess({}, checks);
}

TEST(QuickCode, GetsVectorsBeforeTheFullCode) {
  const auto checks = [] {
    auto vectors = std::make_shared<const jit::Code>();
    auto full = std::make_shared<const jit::Code>();
    const auto stepwise = [&] {
      const jit::TimedPromotion::Source source{[&] { return full; }};
      return std::make_unique<jit::StepwisePromotion>(
          "k", 180ms, [&] { return vectors; },
          std::make_shared<jit::TimedPromotion>("k", 180ms, source));
    };
    const auto slowly = stepwise();
    slowly->spend(20ms, {});
    EXPECT_EQ(slowly->fullCode(), nullptr);
    slowly->spend(50ms, {});
    EXPECT_EQ(slowly->fullCode(), vectors.get());
    slowly->spend(110ms, {});
    EXPECT_EQ(slowly->fullCode(), full.get());

    for (const auto& [to_come, code] : {std::pair(200ms, vectors), std::pair(600ms, full)}) {
      const auto at_once = stepwise();
      at_once->spend(20ms, to_come);
      EXPECT_EQ(at_once->fullCode(), code.get());
    }
  };
  inNewProcess({}, checks);
}

TEST(QuickCode, RunsInVectorsIfItHasAGangWidth) {
  Kernel kernel(counting(10));
  Specialisation vectors = Kernel::specialisation(true);
  vectors.gang_width = kWarpSize;
  const auto code = *kernel.library.code(kernel.library.source().kernels()[0], vectors);
  EXPECT_EQ(code->traits.tier, Tier::Vector);
  EXPECT_THAT(kernel.run(*code, 3), Each(10));
}

TEST(QuickCode, TheCacheKeepsWhichCodeAKernelNeeds) {
  std::string padding;
  for (size_t i = 0; i < jit::kShortestQuickKernel; ++i) padding += "add.u32 %r3, %t, 1;";
  const auto expect = [&](const char* tune, const auto& messages) {
    const auto launch = [&] {
      Kernel kernel(counting(1, padding));
      const auto variant = kernel.library.request(kernel.library.source().kernels()[0],
                                                  Kernel::specialisation(true));
      EXPECT_THAT(kernel.run(**jit::awaitCode(**variant), 1), Each(1));
    };
    withOwnCache(launch, messages, {{"HEDDLE_TUNE", tune}});
  };
  withOwnCache([] { emptyTestFolder(); }, testing::_);
  const auto quick = HasSubstr("quick code");
  const auto compiles = HasSubstr("compiled kernel");
  expect("quick", AllOf(compiles, quick));
  expect("quick", AllOf(Not(compiles), quick));
  expect("off", AllOf(compiles, Not(quick)));
  expect("quick", AllOf(Not(compiles), Not(quick)));
  withOwnCache([] { emptyTestFolder(); }, testing::_);
  expect("on", AllOf(compiles, Not(quick)));
}

TEST(QuickCode, IsForManyKernelsOrLongOnes) {
  const auto checks = [] {
    EXPECT_FALSE(jit::gainsByQuickCode(3000));
    EXPECT_TRUE(jit::gainsByQuickCode(30000));
    jit::countLoadedKernels(1000);
    EXPECT_TRUE(jit::gainsByQuickCode(100));
    EXPECT_FALSE(jit::gainsByQuickCode(10));
  };
  inNewProcess({}, checks);
}

TEST(QuickCode, ALargeLaunchGetsTheFullCode) {
  const Promoted run(counting(1), 4096);
  EXPECT_THAT(run.memory, Each(1));
  EXPECT_EQ(run.promotion->left, 1000);
}

}  // namespace
}  // namespace heddle::test
