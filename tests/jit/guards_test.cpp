// Launches that fail a guard get the code that does without it, and no other is compiled for them.
#include "jit/code.h"
#include "tests/jit/kernels.h"

namespace heddle::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr uint32_t kThreads = 64;
constexpr uint32_t kRungs = 24;

Specialisation usual() { return {.block = {kThreads, 1, 1}, .verify = true}; }

// `memory` holds the count. A ladder runs each rung up to it, and a choice only that rung.
std::string rungs(bool is_ladder) {
  std::string body = "ld.param.u32 %r1, [memory];";
  for (uint32_t rung = 0; rung < kRungs; ++rung) {
    const std::string next = "NEXT" + std::to_string(rung);
    body += "setp.eq.u32 %p1, %r1, " + std::to_string(rung) + ";";
    body += is_ladder ? "@%p1 bra END;" : "@!%p1 bra " + next + ";";
    body += "add.u32 %r2, %v, %t; mul.lo.u32 %r2, %r2, 3; shr.u32 %r3, %r2, 1;";
    body += "xor.b32 %r2, %r2, %r3; add.u32 %v, %r2, 1;" + next + ":";
  }
  return kernelWith(body);
}

struct Kernel : OneKernel {
  using OneKernel::OneKernel;

  KernelTraits traits() { return (*library.code(kernel(), usual()))->traits; }

  // As a program launches it.
  void expectLadder(uint32_t count) {
    std::vector<uint32_t> out(kThreads);
    alignas(64) const std::array parameters{std::bit_cast<uint64_t>(out.data()), uint64_t{count}};
    const std::byte* bytes = std::as_bytes(std::span(parameters)).data();
    Specialisation wanted = usual();
    wanted.foreign = true;
    const auto variant = library.request(kernel(), wanted, bytes);
    ASSERT_FALSE(jit::run(**jit::awaitCode(**variant),
                          {.grid = {1, 1, 1}, .block = wanted.block, .parameters = bytes}));
    for (uint32_t thread = 0; thread < kThreads; ++thread) {
      uint32_t value = 0;
      for (uint32_t rung = 0; rung < std::min(count, kRungs); ++rung) {
        const uint32_t product = (value + thread) * 3;
        value = (product ^ product >> 1) + 1;
      }
      ASSERT_EQ(out[thread], value) << "count " << count << ", thread " << thread;
    }
  }
};

TEST(Guards, ALadderIsShortenedButAChoiceIsNot) {
  const Guards guards = Kernel(rungs(true)).traits().guards;
  EXPECT_EQ(guards.ladder_count, 1);
  EXPECT_EQ(guards.ladders[0], 8);
  EXPECT_EQ(Kernel(rungs(false)).traits().guards.ladder_count, 0);
}

TEST(Guards, ALadderServesEveryCount) {
  Kernel rising(rungs(true));
  Kernel falling(rungs(true));
  falling.expectLadder(UINT32_MAX);
  for (uint32_t count = 0; count <= kRungs + 1; ++count) {
    rising.expectLadder(count);
    falling.expectLadder(kRungs + 1 - count);
  }
}

TEST(Guards, OnlyCodeThatALaunchPassesIsCompiled) {
  const auto expect = [](uint32_t count, const auto& messages) {
    withOwnCache([&] { Kernel(rungs(true)).expectLadder(count); }, messages);
  };
  const auto compiles = HasSubstr("compiled kernel");
  const auto compiles_once =
      AllOf(compiles, Not(ContainsRegex("compiled kernel.*compiled kernel")));
  withOwnCache([] { emptyTestFolder(); }, testing::_);
  expect(kKeptRungs + 1, compiles_once);
  expect(kKeptRungs + 2, Not(compiles));
  expect(kKeptRungs, compiles_once);
  expect(0, Not(compiles));
}

// Each thread adds to two words of `memory`, the second so many words after the first.
uint8_t freeDimensions(const std::string& index, const std::string& distance) {
  const std::string ptx = kernelWith(index + R"(
  mad.wide.u32 %d1, %r1, 4, %memory;
  ld.global.u32 %v, [%d1]; add.u32 %v, %v, 1; st.global.u32 [%d1], %v;
  add.u32 %r2, %r1, )" + distance + R"(; mad.wide.u32 %d2, %r2, 4, %memory;
  ld.global.u32 %v, [%d2]; add.u32 %v, %v, 1; st.global.u32 [%d2], %v;)");
  return Kernel(ptx).traits().free_dimensions;
}

TEST(Guards, BlocksNeedAnOrderOnlyIfDistantOnesMayMeet) {
  const std::string rows = "mov.u32 %r3, %ctaid.y; mad.lo.u32 %r3, %r3, 1048576, %t;";
  for (const char* step : {"%b, 1024", "1024, %b"}) {
    const std::string index = rows + "mad.lo.u32 %r1, " + step + ", %r3;";
    EXPECT_EQ(freeDimensions(index, "512") & 1, 1);
    EXPECT_EQ(freeDimensions(index, "524288"), 0);
  }
  // The step along x is unknown, or longer than that along y.
  for (const char* step : {"ld.param.u32 %r4, [out];", "mov.u32 %r4, 16777216;"})
    EXPECT_EQ(freeDimensions(rows + step + "mad.lo.u32 %r1, %b, %r4, %r3;", "524288"), 0);
}

}  // namespace
}  // namespace heddle::test
