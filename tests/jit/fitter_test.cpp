// Which launches get code that is fitted to their sizes.
#include "jit/compile/fitter.h"

#include <gmock/gmock.h>

#include "tests/jit/kernels.h"

namespace heddle::jit {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr SizeField kWidth{0, 8};
constexpr SizeField kStep{8, 8};

// A kernel of two arguments, whose general code takes 10 ms.
struct Model {
  explicit Model(std::vector<Sizes> earlier = {})
      : fitter({.sizes = {kWidth, kStep}}, 35ms,
               {std::move(earlier), [this](const Sizes&) { return in_cache; },
                [this](const Sizes& sizes) {
                  compiled.push_back(sizes);
                  return std::make_shared<const Code>();
                },
                [this](const auto& lists) { kept = lists; }, [](const auto& work) { work(); }}) {}

  // Returns whether it ran fitted code.
  bool launch(uint64_t width, uint64_t step = 0) {
    const std::array arguments{width, step};
    const Launch launch{.parameters = reinterpret_cast<const std::byte*>(arguments.data())};
    const auto turn = fitter.choose(launch);
    if (turn.is_timed) fitter.afterLaunch(launch, turn, turn.code != nullptr ? fitted_time : 10ms);
    may_tune = turn.may_tune;
    return turn.code != nullptr;
  }

  std::chrono::milliseconds fitted_time = 8ms;
  std::shared_ptr<const Code> in_cache;
  std::vector<Sizes> compiled;
  std::vector<Sizes> kept;
  bool may_tune = false;
  Fitter fitter;
};

TEST(Fitter, ServesOnlyTheSizesThatProvedHot) {
  Model model;
  for (int i = 0; i < 3; ++i) EXPECT_FALSE(model.launch(56));
  EXPECT_THAT(model.compiled, IsEmpty());
  for (int i = 0; i < 20; ++i) model.launch(56);
  EXPECT_THAT(model.compiled, ElementsAre(Sizes{{kWidth, 56}, {kStep, 0}}));
  EXPECT_EQ(model.kept, model.compiled);
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(model.launch(56));
  EXPECT_FALSE(model.launch(57));
  EXPECT_FALSE(model.launch(56, 1));
}

TEST(Fitter, LeavesCountersAndPointersOpen) {
  Model counting;
  for (uint64_t step = 0; step < 40; ++step) counting.launch(56, step);
  EXPECT_THAT(counting.kept, ElementsAre(Sizes{{kWidth, 56}}));
  EXPECT_TRUE(counting.launch(56, 1000));

  Model pointing;
  for (int i = 0; i < 40; ++i) pointing.launch(uint64_t{1} << 40, -1);
  EXPECT_THAT(pointing.kept, ElementsAre(Sizes{{kStep, ~uint64_t{0}}}));
}

TEST(Fitter, DropsSlowerCode) {
  Model model;
  model.fitted_time = 11ms;
  for (int i = 0; i < 30; ++i) model.launch(56);
  for (int i = 0; i < 30; ++i) EXPECT_FALSE(model.launch(56));
  EXPECT_EQ(model.compiled.size(), 1);
  EXPECT_THAT(model.kept, IsEmpty());
  EXPECT_TRUE(model.may_tune);
}

TEST(Fitter, CompilesOnlyAFewVersions) {
  Model model;
  for (uint64_t i = 0; i < 6000; ++i) model.launch(i % 6);
  EXPECT_EQ(model.compiled.size(), 4);
  EXPECT_EQ(model.kept.size(), 4);
}

TEST(Fitter, CompilesMoreVersionsWhileEachGainsMuch) {
  Model model;
  model.fitted_time = 3ms;
  for (uint64_t width = 0; width < 30; ++width) {
    for (int i = 0; i < 20; ++i) model.launch(width);
  }
  EXPECT_EQ(model.kept.size(), 16);
  EXPECT_LT(model.compiled.size(), 20);
  EXPECT_THAT(model.kept, testing::Each(testing::SizeIs(2)));
}

TEST(Fitter, StartsWithWhatTheCacheStillHas) {
  for (const bool is_there : {true, false}) {
    Model model({{{kWidth, 56}}});
    if (is_there) model.in_cache = std::make_shared<const Code>();
    EXPECT_FALSE(model.launch(57));
    EXPECT_EQ(model.launch(56), is_there);
    EXPECT_THAT(model.compiled, IsEmpty());
  }
}

// A small pointer is a size too, and so becomes a constant address.
TEST(Fitter, HidesNoFault) {
  const auto run = [](const std::string& body, uint64_t size) {
    const std::string ptx = test::kernelWith(body + " ret;", ".shared .align 4 .b8 tile[64];");
    return test::PtxRunner(ptx, test::Memory::Device)
        .run("k", {.block = {64, 1, 1}, .fitted = true}, uint64_t{0}, size);
  };
  for (const char* access :
       {"ld.global.u32 %v, [%memory];", "ld.global.nc.u32 %v, [%memory];", "st.u32 [%memory], %t;",
        "st.global.u32 [%memory], %t;", "red.global.add.u32 [%memory], 1;",
        "mad.wide.u32 %d1, %t, 4, %memory; st.global.u32 [%d1], %t;"}) {
    for (const uint64_t address : {0, 64}) {
      SCOPED_TRACE(access + std::to_string(address));
      test::expectFault(run(access, address), Fault::Kind::IllegalAddress, "kernel k");
    }
  }
  const std::string shared =
      "mov.u64 %d1, tile; add.u64 %d1, %d1, %memory; st.shared.u32 [%d1], %t;";
  const std::string local = R"(.local .align 4 .b8 own[16];
      mov.u64 %d1, own; add.u64 %d1, %d1, %memory; st.local.u32 [%d1], %t;)";
  for (const std::string& access : {shared, local}) {
    SCOPED_TRACE(access);
    EXPECT_TRUE(run(access, 12).ok());
    test::expectFault(run(access, 1U << 20), Fault::Kind::IllegalAddress, "kernel k");
  }
  test::expectFault(run(shared, 2), Fault::Kind::MisalignedAddress, "kernel k");
}

TEST(Fitter, LeavesALaunchThatFailsItsGuardsToTheGeneralCode) {
  struct Always final : LaunchChooser {
    Turn choose(const Launch& /*launch*/) override { return {.code = &fitted}; }
    void afterLaunch(const Launch& /*launch*/, const Turn& /*turn*/, Duration /*took*/) override {}
    Code fitted;
  };
  const auto program = ptx::Program::link({test::kPtxHeader + std::string(R"(
      .visible .entry k(.param .u64 word) {
        .reg .b32 %r; .reg .pred %p;
        ld.param.u32 %r, [word]; setp.eq.u32 %p, %r, 1; @%p trap;
      })")});
  ASSERT_TRUE(program);
  Library library(*program);
  const auto compiled = library.code((*program)->kernels()[0], {});
  ASSERT_TRUE(compiled);
  const auto chooser = std::make_shared<Always>();
  chooser->fitted.traits = (*compiled)->traits;
  chooser->fitted.traits.guardAt(0)->alignment = 4;
  chooser->fitted.unguarded = [](FailedGuards) { return Error{Error::Kind::Internal, "compiled"}; };
  Code general = **compiled;
  general.fitter = chooser;
  const uint64_t odd = 1;
  const Launch launch{.grid = {1, 1, 1},
                      .block = {1, 1, 1},
                      .parameters = reinterpret_cast<const std::byte*>(&odd)};
  test::expectFault({.fault = run(general, launch, {})}, Fault::Kind::Trap, "trap at PTX line");
}

// Fitted code is made and kept while this runs, and must never serve the other sizes.
TEST(Fitter, ChangesNoResult) {
  const auto checks = [] {
    test::PtxRunner runner(test::kPtxHeader + std::string(R"(
      .visible .entry k(.param .u64 out, .param .u32 divisor) {
        .reg .b32 %i, %r<3>; .reg .b64 %d;
        mov.u32 %r0, %ctaid.x; mov.u32 %r1, %tid.x; mad.lo.u32 %i, %r0, 64, %r1;
        ld.param.u32 %r0, [divisor]; mov.u32 %r1, %nctaid.x;
        div.u32 %r2, %i, %r0; add.u32 %r2, %r2, %r1;
        ld.param.u64 %d, [out]; mad.wide.u32 %d, %i, 4, %d; st.global.u32 [%d], %r2;
      })"));
    std::vector<uint32_t> out(size_t{64} * 4001);
    for (uint32_t i = 0; i < 8000; ++i) {
      const uint32_t blocks = i % 97 == 0 ? 4001 : 4000;
      const uint32_t divisor = i % 89 == 0 ? 5 : 7;
      ASSERT_TRUE(
          runner.run("k", {.grid = {blocks, 1, 1}, .block = {64, 1, 1}}, out.data(), divisor).ok());
      ASSERT_EQ(out[64 * blocks - 1], (64 * blocks - 1) / divisor + blocks);
    }
  };
  test::inNewProcess({{"HEDDLE_CACHE", "off"}}, checks);
}

}  // namespace
}  // namespace heddle::jit
