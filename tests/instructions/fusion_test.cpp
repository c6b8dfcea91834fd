// Which products are fused with a sum. The cases are as NVIDIA's assembler compiles them.
#include <gtest/gtest.h>

#include <array>

#include "tests/support/ptx_runner.h"

namespace heddle::test {
namespace {

// a * a is 1 + 2^-12 + 2^-26, and c is that in a float. So a fused a * a - c is 2^-26, and
// an unfused one 0.
constexpr float kRest = 0x1p-26F;

struct Case {
  const char* body;
  float expected;  // in x
  const char* target = "sm_86";
};

constexpr Case kCases[] = {
    {"mul.f32 p, a, a; sub.f32 x, p, c;", kRest},
    {"mul.f32 p, a, a; sub.f32 x, c, p;", -kRest},
    {"neg.f32 q, c; mul.ftz.f32 p, a, a; add.ftz.f32 x, q, p;", kRest},
    {"mul.f32 p, a, a; sub.sat.f32 x, p, c;", kRest},
    {"mul.f32 p, a, a; sub.f32 q, p, c; sub.f32 y, c, p; sub.f32 x, q, y;", 2 * kRest},
    {"mul.f32 p, a, a; setp.gt.f32 z, c, a; @z sub.f32 x, p, c; @!z sub.f32 x, c, p;", kRest},
    {"mul.f32 q, a, a; mul.f32 p, a, a; sub.f32 x, p, q;", kRest},
    {"mul.f32 p, a, a; mul.f32 q, a, a; sub.f32 x, p, q; add.f32 y, p, c;", -kRest},
    {"mul.f32 p, a, a; sub.f32 a, p, c; mov.f32 x, a;", kRest},
    {".reg .f64 d, e; cvt.f64.f32 d, a; add.rn.f64 d, d, 0dBF1FFF8000000000; mul.f64 e, d, d;"
     "sub.f64 d, e, 0d3FF0000004000000; cvt.rn.f32.f64 x, d;",
     0x1p-54F},
    {".reg .b16 h, i, j; mov.b16 h, 0x3c10; mov.b16 j, 0x3c20; mul.f16 i, h, h;"
     "sub.f16 j, j, i; cvt.f32.f16 x, j;",
     -0x1p-12F},
    // These stay apart.
    {"mul.rn.f32 p, a, a; sub.f32 x, p, c;", 0},
    {"mul.f32 p, a, a; sub.rn.f32 x, p, c;", 0},
    {"mul.ftz.f32 p, a, a; sub.f32 x, p, c;", 0},
    {"mul.sat.f32 p, a, a; sub.f32 x, p, 1.0;", 0},
    {"mul.f32 p, a, a; sub.f32 x, p, p;", 0},
    {"mul.f32 p, a, a; sub.f32 x, p, c; mov.f32 y, p;", 0},
    {"mul.f32 p, a, a; L: sub.f32 x, p, c; setp.gt.f32 z, x, a; @z bra L;", 0},
    {"mul.f32 p, a, a; sub.f32 x, p, c;", 0, "sm_86, debug"},
    // A factor or the product changes before the sum.
    {"mul.f32 p, a, a; mov.f32 a, 0.0; sub.f32 x, p, c;", 0},
    {"mul.f32 a, a, a; sub.f32 x, a, c;", 0},
    {"mul.f32 p, a, c; mov.f32 p, c; sub.f32 x, p, c;", 0},
};

TEST(Fusion, RoundsAsAGpuDoes) {
  for (const Case& each : kCases) {
    PtxRunner runner(std::string(".version 8.0\n.target ") + each.target + R"(
      .address_size 64
      .entry k(.param .u64 cells) {
        .reg .f32 a, c, p, q, x, y; .reg .u64 r; .reg .pred z;
        ld.param.u64 r, [cells]; ld.global.f32 a, [r]; ld.global.f32 c, [r + 4];)" +
                     each.body + "st.global.f32 [r], x; st.global.f32 [r + 4], y; }");
    for (const bool threads : {false, true}) {
      std::array cells{1 + 0x1p-13F, 1 + 0x1p-12F};
      const Outcome outcome = runner.run("k", {.force_threads = threads}, cells.data());
      ASSERT_TRUE(outcome.ok()) << each.body << outcome;
      EXPECT_EQ(cells[0], each.expected) << each.body;
    }
  }
}

}  // namespace
}  // namespace heddle::test
