// Stores in layouts that the differential fuzzer does not write: transposed, in runs, and in
// records.
#include <gtest/gtest.h>

#include "tests/support/ptx_runner.h"

namespace heddle::test {
namespace {

// Thread (x, y) of a 16x8 block stores `count` elements, from x_step * x + y_step * y + quad_step *
// (x / 4) onwards, if x is below a limit.
struct Layout {
  int x_step, y_step, quad_step, count;
};

std::string kernelFor(const Layout& layout, int bits) {
  const auto text = [](int number) { return std::to_string(number); };
  std::string body = std::string(R"(.entry k(.param .u64 out, .param .u32 limit) {
    .reg .u64 %p, %v; .reg .s32 %x, %y, %q, %i; .reg .pred %off;
    ld.param.u64 %p, [out]; ld.param.u32 %i, [limit]; mov.u32 %x, %tid.x; mov.u32 %y, %tid.y;
    setp.ge.u32 %off, %x, %i; @%off ret; shr.u32 %q, %x, 2; mul.lo.s32 %i, %x, )") +
                     text(layout.x_step) + "; mad.lo.s32 %i, %y, " + text(layout.y_step) +
                     ", %i; mad.lo.s32 %i, %q, " + text(layout.quad_step) +
                     ", %i; mad.wide.s32 %p, %i, " + text(bits / 8) +
                     ", %p; mad.lo.s32 %i, %y, 16, %x; cvt.u64.u32 %v, %i;";
  for (int k = 0; k < layout.count; ++k) {
    body += "add.s64 %v, %v, 1; st.global.u" + text(bits) + " [%p+" + text(k * bits / 8) + "], %v;";
  }
  return kPtxHeader + body + "}";
}

template <class T>
void check(const Layout& layout, uint32_t lanes) {
  PtxRunner runner(kernelFor(layout, 8 * sizeof(T)));
  for (const int limit : {16, 11}) {
    std::vector<T> expected(2048);
    std::vector<T> found(2048);
    for (int thread = 0; thread < 128; ++thread) {
      const int x = thread % 16;
      const int first =
          layout.x_step * x + layout.y_step * (thread / 16) + layout.quad_step * (x / 4);
      for (int k = 0; k < layout.count && x < limit; ++k) expected[first + k] = thread + k + 1;
    }
    const Config config{.block = {16, 8, 1}, .gang_width = 64, .vector_lanes = lanes};
    ASSERT_TRUE(runner.run("k", config, found.data(), limit).ok());
    EXPECT_EQ(found, expected) << sizeof(T) << " bytes, " << lanes << " lanes, below " << limit;
  }
}

class Stores : public testing::TestWithParam<Layout> {};
INSTANTIATE_TEST_SUITE_P(In, Stores,
                         testing::Values(Layout{17, 1, 0, 1}, Layout{1, 4, 60, 1},
                                         Layout{3, 48, 0, 3}, Layout{3, 48, 0, 1},
                                         Layout{7, 112, 0, 6}),
                         [](const auto& test) { return std::to_string(test.index); });

TEST_P(Stores, WriteTheirOwnElementsAlone) {
  for (const uint32_t lanes : {8, 16}) {
    check<uint8_t>(GetParam(), lanes);
    check<uint32_t>(GetParam(), lanes);
    check<uint64_t>(GetParam(), lanes);
  }
}

}  // namespace
}  // namespace heddle::test
