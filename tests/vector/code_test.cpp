// Pins the generated code that speed depends on. tests/differential checks that it is right.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <numeric>

#include "tests/support/ptx_runner.h"

namespace heddle::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// A kernel with arrays %a and %b, a count %n, the thread's ids %t and %i, and %pa and %pb, which
// point to element %i of each array.
std::string kernel(const std::string& body) {
  return kPtxHeader + std::string(R"(.entry k(.param .u64 a, .param .u64 b, .param .u32 n) {
    .reg .u64 %a, %b, %pa, %pb, %d<4>; .reg .s32 %n, %t, %i, %r<8>; .reg .f32 %f<8>;
    .reg .pred %p<2>; .shared .align 16 .b8 tile[4096];
    ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u32 %n, [n];
    mov.u32 %t, %tid.x; mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mad.lo.s32 %i, %r0, %r1, %t;
    mad.wide.s32 %pa, %i, 4, %a; mad.wide.s32 %pb, %i, 4, %b;
  )") + body +
         "\nDONE: ret; }";
}

class GeneratedCode : public testing::TestWithParam<const char*> {
 protected:
  static bool avx512() { return std::string_view(GetParam()) == "x86-64-v4"; }
  static std::string wide() { return avx512() ? "%zmm" : "%ymm"; }

  static jit::Inspection inspect(const std::string& body, jit::Listing listing,
                                 const Dim3& block = {256, 1, 1}) {
    auto result = PtxRunner(kernel(body)).inspect("k", {.block = block}, listing, GetParam());
    EXPECT_TRUE(result) << result.error().describe();
    if (!result) return {};
    EXPECT_EQ(result->traits.tier, Tier::Vector) << result->reason;
    return *result;
  }
  static std::string assembly(const std::string& body, const Dim3& block = {256, 1, 1}) {
    return inspect(body, jit::Listing::Assembly, block).listing;
  }
  static std::string llvm(const std::string& body, const Dim3& block = {256, 1, 1}) {
    return inspect(body, jit::Listing::Llvm, block).listing;
  }
};

INSTANTIATE_TEST_SUITE_P(On, GeneratedCode, testing::Values("x86-64-v3", "x86-64-v4"),
                         [](const auto& cpu) { return cpu.index == 0 ? "Avx2" : "Avx512"; });

auto hasNoGatherOrScatter() { return Not(ContainsRegex("gather|scatter")); }

TEST_P(GeneratedCode, ContiguousAccessIsWholeVectors) {
  EXPECT_THAT(assembly(R"(setp.ge.s32 %p0, %i, %n; @%p0 bra DONE;
      ld.global.f32 %f0, [%pa]; ld.global.f32 %f1, [%pb];
      fma.rn.f32 %f1, %f0, 2.0, %f1; st.global.f32 [%pb], %f1;)"),
              AllOf(hasNoGatherOrScatter(), ContainsRegex("vfmadd...ps.*" + wide())));
}

TEST_P(GeneratedCode, RowsOfABlockAreContiguous) {
  EXPECT_THAT(assembly(R"(mov.u32 %r2, %tid.y; mad.lo.s32 %r2, %r2, %n, %i;
      mad.wide.s32 %d0, %r2, 4, %a; ld.global.f32 %f0, [%d0];
      add.f32 %f0, %f0, %f0; st.global.f32 [%d0], %f0;)",
                       {16, 16, 1}),
              AllOf(hasNoGatherOrScatter(), ContainsRegex("vaddps.*" + wide())));
}

TEST_P(GeneratedCode, UniformBranchStaysABranch) {
  EXPECT_THAT(llvm(R"(setp.eq.s32 %p0, %n, 0; @%p0 bra DONE; st.global.u32 [%pa], %i;)"),
              AllOf(HasSubstr("br i1"), Not(ContainsRegex("masked|select"))));
}

TEST_P(GeneratedCode, BarriersNeedNoScheduler) {
  EXPECT_THAT(llvm(R"(mov.u32 %r2, tile; mad.lo.s32 %r3, %t, 4, %r2; st.shared.u32 [%r3], %i;
      bar.sync 0; ld.shared.u32 %r4, [%r3+4]; st.global.u32 [%pa], %r4;)"),
              AllOf(hasNoGatherOrScatter(), Not(HasSubstr("@heddle_next_region"))));
}

TEST_P(GeneratedCode, ShuffleStaysInRegisters) {
  EXPECT_THAT(llvm(R"(ld.global.u32 %r2, [%pa]; shfl.sync.bfly.b32 %r3, %r2, 1, 31, -1;
      st.global.u32 [%pb], %r3;)"),
              AllOf(hasNoGatherOrScatter(), Not(HasSubstr("@heddle_next_region"))));
}

TEST_P(GeneratedCode, SharedAtomicTakesNoLock) {
  EXPECT_THAT(assembly(R"(ld.global.u32 %r2, [%pa]; red.shared.add.u32 [%r2], 1;)"),
              Not(ContainsRegex("\tlock")));
}

// Thread 0 writes a shared word that all have just read. The last warp waits at barriers of its
// own.
TEST(LateStore, ComesAfterEveryThreadHasReadTheOldValue) {
  PtxRunner runner(kernel(R"(setp.eq.s32 %p0, %t, 0; @%p0 st.shared.u32 [tile], 5;
      setp.ge.s32 %p1, %t, 224; @%p1 bra LAST;
      bar.sync 0; ld.shared.u32 %r2, [tile]; st.global.u32 [%pa], %r2;
      @%p0 st.shared.u32 [tile], 6; bar.sync 0; bra DONE;
      LAST: bar.sync 0; bar.sync 0; ld.shared.u32 %r2, [tile]; st.global.u32 [%pa], %r2;)"));
  std::vector<int> expected(224, 5);
  expected.resize(256, 6);
  for (const bool threads : {false, true}) {
    std::vector<int> seen(256);
    const Config config{.block = {256, 1, 1}, .force_threads = threads};
    ASSERT_TRUE(runner.run("k", config, seen.data(), seen.data(), 0).ok());
    EXPECT_EQ(seen, expected);
  }
}

TEST_P(GeneratedCode, AStoreAfterTheNextBarrierAddsNoRegion) {
  EXPECT_THAT(inspect(R"(bar.sync 0; ld.shared.u32 %r2, [tile]; st.global.u32 [%pa], %r2;
      bar.sync 0; setp.eq.s32 %p0, %t, 0; @%p0 st.shared.u32 [tile], 6;)",
                      jit::Listing::None)
                  .reason,
              HasSubstr("in 3 regions"));
}

TEST_P(GeneratedCode, RecordsAreWideMoves) {
  EXPECT_THAT(
      assembly(R"(mad.wide.s32 %d0, %i, 16, %a; ld.global.v4.f32 {%f0, %f1, %f2, %f3}, [%d0];
      add.f32 %f0, %f0, %f3; st.global.v4.f32 [%d0], {%f1, %f2, %f3, %f0};)"),
      Not(ContainsRegex("gather|scatter|vinsertps|vextractps")));
}

TEST_P(GeneratedCode, RecordsAtAnyAddressNeedNoGather) {
  EXPECT_THAT(assembly(R"(ld.global.u64 %d0, [%pa]; ld.global.v4.f32 {%f0, %f1, %f2, %f3}, [%d0];
      fma.rn.f32 %f0, %f0, %f1, %f2; add.f32 %f0, %f0, %f3; st.global.f32 [%pb], %f0;)"),
              hasNoGatherOrScatter());
}

TEST_P(GeneratedCode, TransposedTileIsReadSeveralRowsAtATime) {
  EXPECT_THAT(llvm(R"(mov.u32 %r2, %tid.y; mad.lo.s32 %r2, %t, 17, %r2; mov.u32 %r3, tile;
      mad.lo.s32 %r3, %r2, 4, %r3; ld.shared.f32 %f0, [%r3]; st.global.f32 [%pa], %f0;)",
                   {16, 16, 1}),
              AllOf(ContainsRegex("load <[24] x (float|i32)>"), hasNoGatherOrScatter()));
}

TEST_P(GeneratedCode, ClampedIndexIsTriedAsContiguous) {
  EXPECT_THAT(llvm(R"(min.s32 %r2, %i, %n; mad.wide.s32 %d0, %r2, 4, %a;
      ld.global.f32 %f0, [%d0]; add.f32 %f0, %f0, %f0; st.global.f32 [%pb], %f0;)"),
              AllOf(ContainsRegex("load <(8|16) x float>"), HasSubstr("gather")));
}

TEST_P(GeneratedCode, NearbySharedElementsAndShufflesArePermutations) {
  EXPECT_THAT(assembly(R"(xor.b32 %r2, %t, %n; mov.u32 %r3, tile; mad.lo.s32 %r3, %r2, 4, %r3;
      ld.shared.u32 %r4, [%r3]; st.global.u32 [%pa], %r4;)"),
              HasSubstr("vperm"));
  EXPECT_THAT(assembly(R"(ld.global.u32 %r2, [%pa]; shfl.sync.bfly.b32 %r3, %r2, %n, 31, -1;
      st.global.u32 [%pb], %r3;)"),
              AllOf(HasSubstr("vperm"), hasNoGatherOrScatter()));
}

TEST_P(GeneratedCode, GridStrideLoopPrefetches) {
  EXPECT_THAT(assembly(R"(mov.u32 %r2, %nctaid.x; mul.lo.s32 %r2, %r2, %r1;
      LOOP: mad.wide.s32 %d0, %i, 4, %a; ld.global.f32 %f0, [%d0]; add.f32 %f0, %f0, %f0;
      st.global.f32 [%d0], %f0; add.s32 %i, %i, %r2; setp.lt.s32 %p0, %i, %n; @%p0 bra LOOP;)"),
              AllOf(HasSubstr("prefetch"), hasNoGatherOrScatter()));
}

TEST_P(GeneratedCode, BranchOnThreadIdFolds) {
  EXPECT_THAT(llvm(R"(setp.ge.u32 %p0, %t, 32; @%p0 bra DONE; st.global.u32 [%pa], %i;)"),
              Not(ContainsRegex("@table|icmp u")));
}

TEST_P(GeneratedCode, SumAtOneAddressLocksOnce) {
  const std::string code = assembly("red.global.add.u32 [%a], %i;");
  EXPECT_THAT(code, AllOf(HasSubstr("lock"), Not(HasSubstr("tzcnt"))));
}

TEST_P(GeneratedCode, ExponentialNeedsNoDoubles) {
  EXPECT_THAT(assembly(R"(mov.f32 %f2, 252.0; mov.f32 %f3, 0f4B400001;
      setp.eq.s32 %p0, %n, 0; @%p0 bra DONE;
      ld.global.f32 %f0, [%pa]; cvt.sat.f32.f32 %f0, %f0; fma.rm.f32 %f0, %f0, %f2, %f3;
      ex2.approx.ftz.f32 %f0, %f0; st.global.f32 [%pa], %f0;)"),
              Not(ContainsRegex("cvtps2pd|call")));
}

TEST_P(GeneratedCode, TheCpuFlushesWhereEveryOperationDoes) {
  const std::string fast = R"(ld.global.f32 %f0, [%pa]; mul.ftz.f32 %f1, %f0, 0.25;
      st.global.f32 [%pa], %f1;)";
  const std::string mixed = fast + "mul.f32 %f1, %f0, 0.5; st.global.f32 [%pb], %f1;";
  EXPECT_THAT(assembly(fast), Not(HasSubstr("vcmp")));
  const float least = std::numeric_limits<float>::min();
  for (const std::string& body : {fast, mixed}) {
    float a = least;
    float b = least / 2;
    ASSERT_TRUE(PtxRunner(kernel(body)).run("k", {}, &a, &b, 0).ok());
    EXPECT_EQ(std::bit_cast<uint32_t>(a), 0);
    EXPECT_EQ(b * 2, least);  // so the caller's own mode is unchanged too
  }
}

TEST_P(GeneratedCode, ReciprocalRootAndMaximumUseAvx512) {
  const std::string code = assembly(R"(ld.global.f32 %f0, [%pa]; ld.global.f32 %f1, [%pb];
      rsqrt.approx.f32 %f0, %f0; max.f32 %f0, %f0, %f1; st.global.f32 [%pa], %f0;)");
  EXPECT_THAT(code, avx512() ? AllOf(HasSubstr("vrsqrt14ps"), HasSubstr("vrangeps"))
                             : AllOf(HasSubstr("vsqrtps"), HasSubstr("vmaxps")));
}

TEST_P(GeneratedCode, ThreadsThatWalkRaggedArraysRunOneByOne) {
  const auto found = inspect(R"(ld.global.u64 %d0, [%pa]; ld.global.u32 %r2, [%pb]; mov.u32 %r3, 0;
      LOOP: ld.global.u32 %r4, [%d0]; add.s32 %r3, %r3, %r4; add.s64 %d0, %d0, 4;
      sub.s32 %r2, %r2, 1; setp.gt.s32 %p0, %r2, 0; @%p0 bra LOOP; st.global.u32 [%pb], %r3;)",
                             jit::Listing::None);
  EXPECT_EQ(found.reason, "gangs of 1 lane");
  EXPECT_TRUE(found.traits.hasOtherWidth(0));
}

TEST_P(GeneratedCode, ABlockOfOneWarpRunsInLockstep) {
  const auto found = inspect(R"(ld.global.u64 %d0, [%pa]; ld.global.u32 %r2, [%pb];
      LOOP: ld.global.u32 %r4, [%d0]; st.global.u32 [%d0+4], %r4; add.s64 %d0, %d0, 8;
      sub.s32 %r2, %r2, 1; setp.gt.s32 %p0, %r2, 0; @%p0 bra LOOP;)",
                             jit::Listing::None, {32, 1, 1});
  EXPECT_EQ(found.reason, "gangs of 32 lanes");
  EXPECT_FALSE(found.traits.hasOtherWidth(0));
}

TEST_P(GeneratedCode, GangsFindTheThreadsThatHaveRaggedWork) {
  // Thread i sums a[i] to a[i + b[i]] if b[i] is odd.
  const std::string body =
      R"(ld.global.u32 %r2, [%pb]; and.b32 %r3, %r2, 1; setp.eq.s32 %p0, %r3, 0;
      @%p0 bra DONE; mad.wide.s32 %d0, %r2, 4, %pa; mov.u32 %r3, 0;
      LOOP: ld.global.u32 %r4, [%d0]; add.s32 %r3, %r3, %r4; add.s64 %d0, %d0, -4;
      sub.s32 %r2, %r2, 1; setp.ge.s32 %p0, %r2, 0; @%p0 bra LOOP; st.global.u32 [%pb], %r3;)";
  EXPECT_THAT(llvm(body), AllOf(ContainsRegex("load <(8|16) x i32>"), hasNoGatherOrScatter()));
  std::vector<int> a(256);
  std::iota(a.begin(), a.end(), 0);
  std::vector<int> b(200);
  std::vector<int> expected(200);
  for (int i = 0; i < 200; ++i) {
    b[i] = i * i % 23;
    expected[i] = b[i] % 2 == 0 ? b[i] : std::accumulate(&a[i], &a[i + b[i] + 1], 0);
  }
  const Config config{.grid = {2, 1, 1}, .block = {100, 1, 1}, .vector_lanes = avx512() ? 16U : 8U};
  ASSERT_TRUE(PtxRunner(kernel(body)).run("k", config, a.data(), b.data(), 0).ok());
  EXPECT_EQ(b, expected);
}

}  // namespace
}  // namespace heddle::test
