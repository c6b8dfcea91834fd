// Fitted code holds integers from memory as constants only while a launch cannot change them.
#include "jit/code.h"
#include "jit/execute/guards.h"
#include "tests/jit/kernels.h"

namespace heddle::test {
namespace {

using Home = SizeField::Home;
using testing::Contains;
using testing::Not;

constexpr SizeField kPointee{4, 4, Home::Pointee, 8};
constexpr SizeField kConstant{8, 4, Home::Constant, 0};
constexpr uint32_t kThreads = 64;
constexpr uint64_t kAllocationBytes = 1 << 20;

std::string dividing(const std::string& before = "") {
  return kernelWith(before + R"(
      ld.global.u32 %r1, [%memory+4]; ld.const.u32 %r2, [table+8];
      div.u32 %v, %t, %r1; add.u32 %v, %v, %r2;)",
                    ".const .align 4 .u32 table[4]; .global .align 4 .u32 cell;");
}

KernelTraits traitsOf(const std::string& ptx) {
  OneKernel one(ptx);
  return (*one.library.code(one.kernel(), {.block = {kThreads, 1, 1}}))->traits;
}

// Each aligned stretch of the addresses counts as an allocation.
void pretendAllocations() {
  jit::setAllocationFinder([](uint64_t address) -> jit::AllocationFacts {
    return {address / kAllocationBytes, kAllocationBytes - (address % kAllocationBytes)};
  });
}

struct Allocations {
  alignas(kAllocationBytes) std::array<uint32_t, kAllocationBytes / 4> out;
  std::array<uint32_t, kAllocationBytes / 4> sizes;
};

TEST(StoredSizes, AreThoseThatOnlyAnArgumentCouldChange) {
  EXPECT_THAT(traitsOf(dividing()).sizes, testing::IsSupersetOf({kPointee, kConstant}));
  for (const char* before :
       {"ld.global.u64 %d1, [%memory+8]; st.global.u32 [%d1], %t;", "st.global.u32 [cell], %t;",
        "membar.gl;",
        "mov.b64 %d1, {%t, %b}; ld.param.u64 %d2, [out]; setp.eq.u32 %p1, %t, 0;"
        "selp.b64 %d1, %d1, %d2, %p1; st.global.u32 [%d1], %t;",
        "WAIT: ld.volatile.global.u32 %r3, [%memory+16];"
        "setp.eq.u32 %p1, %r3, 0; @%p1 bra WAIT;"}) {
    SCOPED_TRACE(before);
    const KernelTraits traits = traitsOf(dividing(before));
    EXPECT_THAT(traits.sizes, Not(Contains(kPointee)));
    EXPECT_THAT(traits.sizes, Contains(kConstant));
  }
}

TEST(StoredSizes, AreUnknownWhereALaunchMayWriteOrNothingIsAllocated) {
  inNewProcess({}, [] {
    const auto memory = std::make_unique<Allocations>();
    memory->out[1] = memory->sizes[1] = 7;
    const auto size_at = [&](const uint32_t* sizes, const std::string& before = "") {
      const std::array<const uint32_t*, 2> arguments{memory->out.data(), sizes};
      const Launch launch{.parameters = std::as_bytes(std::span(arguments)).data()};
      return jit::LaunchSizes(traitsOf(dividing(before)).guards, launch).of(kPointee).value;
    };
    EXPECT_EQ(size_at(memory->sizes.data()), jit::kUnknownSize);
    pretendAllocations();
    EXPECT_EQ(size_at(memory->sizes.data()), 7);
    EXPECT_EQ(size_at(memory->out.data()), jit::kUnknownSize);
    EXPECT_EQ(size_at(&memory->sizes.back()), jit::kUnknownSize);
    EXPECT_EQ(size_at(memory->sizes.data(), "st.global.u32 [%memory], %t;"), jit::kUnknownSize);
  });
}

// Fitted code is made and kept while this runs, and must never serve the other values.
TEST(StoredSizes, MayChangeBetweenLaunches) {
  inNewProcess({{"HEDDLE_CACHE", "off"}}, [] {
    pretendAllocations();
    const auto memory = std::make_unique<Allocations>();
    PtxRunner runner(dividing());
    uint32_t& divisor = memory->sizes[1];
    uint32_t& term = runner.variable<uint32_t>("table")[2];
    for (uint32_t i = 0; i < 6000; ++i) {
      divisor = i % 89 == 0 ? 5 : 7;
      term = i % 97 == 0 ? 100 : 200;
      const Config config{.grid = {4000, 1, 1}, .block = {kThreads, 1, 1}};
      ASSERT_TRUE(runner.run("k", config, memory->out.data(), memory->sizes.data()).ok());
      ASSERT_EQ(memory->out[kThreads - 1], (kThreads - 1) / divisor + term);
    }
  });
}

}  // namespace
}  // namespace heddle::test
