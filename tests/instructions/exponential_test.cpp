// The steps of expf, which are computed in another way if only their product is used.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <regex>

#include "tests/support/ptx_runner.h"

namespace heddle::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

constexpr const char* kSteps = R"(
  mov.f32 count, 0f437C0000;
  fma.rn.f32 share, x, 0f3BBB989D, 0f3F000000;
  cvt.sat.f32.f32 unit, share;
  fma.rm.f32 whole, unit, count, 0f4B400001;
  add.f32 power, whole, 0fCB40007F;
  neg.f32 minus, power;
  fma.rn.f32 high, x, 0f3FB8AA3B, minus;
  fma.rn.f32 rest, x, 0f32A57060, high;
  mov.b32 bits, whole;
  shl.b32 shifted, bits, 23;
  mov.b32 s, shifted;
  ex2.approx.ftz.f32 e, rest;
  mul.f32 y, e, s;)";

std::string kernelOf(const std::string& steps) {
  return std::string(kPtxHeader) + R"(.entry k(.param .u64 cells) {
    .reg .f32 x, y, count, share, unit, whole, power, minus, high, rest, s, e;
    .reg .b32 bits, shifted, i; .reg .u64 r;
    ld.param.u64 r, [cells]; mov.u32 i, %tid.x; mad.wide.u32 r, i, 4, r; ld.global.f32 x, [r];)" +
         steps + "st.global.f32 [r], y; }";
}

std::string changed(const char* from, const char* to) {
  return std::regex_replace(kSteps, std::regex(from), to);
}

std::vector<float> run(const std::string& steps, std::vector<float> cells, bool threads) {
  const Config config{.block = {static_cast<uint32_t>(cells.size()), 1, 1},
                      .force_threads = threads};
  const Outcome outcome = PtxRunner(kernelOf(steps)).run("k", config, cells.data());
  EXPECT_TRUE(outcome.ok()) << outcome;
  return cells;
}

TEST(Exponential, IsWithinTwoUlps) {
  std::vector<float> inputs{0,    -0.0F, 1e-40F,    88.72F,     88.73F,
                            177,  1e30F, kInfinity, -103.9F,    -104,
                            -175, -177,  -1e30F,    -kInfinity, std::nanf("")};
  for (int step = 0; step < 1000; ++step)
    inputs.push_back((0.1931F * static_cast<float>(step)) - 104.5F);
  for (const std::string& steps :
       {std::string(kSteps), changed("mul.f32 y, e, s", "fma.rn.f32 y, s, e, 0f00000000"),
        changed("(mov.b32 s, shifted;)\\s*(ex2[^;]*;)", "$2 $1")}) {
    const std::vector<float> results = run(steps, inputs, false);
    const std::vector<float> in_threads = run(steps, inputs, true);
    for (size_t i = 0; i < inputs.size(); ++i) {
      SCOPED_TRACE(inputs[i]);
      ASSERT_EQ(std::isnan(results[i]), std::isnan(inputs[i]));
      if (std::isnan(inputs[i])) continue;
      const auto exact = static_cast<float>(std::exp(double{inputs[i]}));
      const int ulps = exact == 0 || exact == 1 || exact == kInfinity ? 0 : 2;
      EXPECT_LE(std::abs(std::bit_cast<int>(results[i]) - std::bit_cast<int>(exact)), ulps);
      EXPECT_EQ(results[i], in_threads[i]);
    }
  }
}

// At 10, the steps split e^x into 2^14 and the rest.
TEST(Exponential, OtherStepsKeepTheirMeaning) {
  const double whole = std::exp(10.0);
  const double scale = 0x1p14;
  const double rest = whole / scale;
  const struct {
    const char* from;
    const char* to;
    double expected;
  } cases[] = {
      {"mul.f32 y, e, s", "mul.f32 y, e, s; add.rn.f32 y, y, s", whole + scale},
      {"mul.f32 y, e, s", "mul.f32 y, e, e", rest * rest},
      {"mul.f32 y, e, s", "fma.rn.f32 y, e, s, s", whole + scale},
      {"mul.f32 y, e, s", "fma.rn.f32 y, e, x, s", (rest * 10) + scale},
      {"mul.f32 y, e, s", "mul.f32 y, e, s; add.rn.f32 y, y, power", whole + 14},
      {"mul.f32 y, e, s", "add.f32 s, s, s; mul.f32 y, e, s", 2 * whole},
      {"ex2", "mov.f32 x, 1.0; ex2", whole},
      {"neg", "mov.f32 x, 9.0; neg", std::exp(9.0)},
      {"0fCB40007F", "0fCB400080", 2 * whole},
      {"0f3FB8AA3B", "0f3FC00000", 0x1p15},
      {"bits, 23", "bits, 22", rest * std::bit_cast<float>(0x4B40008DU << 22)},
  };
  for (const auto& [from, to, expected] : cases) {
    EXPECT_NEAR(run(changed(from, to), {10}, false)[0] / expected, 1, 1e-6) << to;
  }
}

}  // namespace
}  // namespace heddle::test
