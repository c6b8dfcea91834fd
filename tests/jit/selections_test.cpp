// Which kernels have selectors, and which code each of their launches gets.
#include "jit/execute/guards.h"
#include "tests/jit/kernels.h"

namespace heddle::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr uint32_t kThreads = 32;
constexpr uint32_t kArms = 40;
constexpr uint32_t kSteps = 30;

// Each arm takes the thread's id through steps of its own. `tag` picks the arm.
std::string choice(const std::string& tag) {
  std::string body = tag + " mov.u32 %v, %t;";
  for (uint32_t arm = 0; arm < kArms; ++arm) {
    const std::string number = std::to_string(arm);
    body.append("setp.ne.u32 %p1, %r1, ")
        .append(number)
        .append("; @%p1 bra NOT")
        .append(number)
        .append(";");
    for (uint32_t step = 0; step < kSteps; ++step)
      body.append("mad.lo.u32 %v, %v, %v, ").append(number).append(";");
    body.append("bra END; NOT").append(number).append(":");
  }
  return kernelWith(body);
}

uint32_t valueOf(uint32_t thread, uint64_t arm) {
  uint32_t value = thread;
  for (uint32_t step = 0; arm < kArms && step < kSteps; ++step) value = (value * value) + arm;
  return value;
}

struct Kernel : OneKernel {
  explicit Kernel(const std::string& tag = "cvt.u32.u64 %r1, %memory;") : OneKernel(choice(tag)) {}

  // Returns the code that ran.
  const jit::Code* launch(uint64_t tag) {
    std::array<uint32_t, kThreads> out{};
    alignas(64) const std::array words{std::bit_cast<uint64_t>(out.data()), tag};
    const Launch launch{.grid = {1, 1, 1},
                        .block = {kThreads, 1, 1},
                        .parameters = std::as_bytes(std::span(words)).data()};
    const auto variant =
        library.request(kernel(), {.block = launch.block, .verify = true}, launch.parameters);
    const jit::Code& code = **jit::awaitCode(**variant);
    EXPECT_FALSE(jit::run(code, launch));
    for (uint32_t thread = 0; thread < kThreads; ++thread)
      EXPECT_EQ(out[thread], valueOf(thread, tag)) << "tag " << tag;
    return *jit::codeFor(code, launch);
  }
};

TEST(Selections, EachValueGetsItsOwnCodeUntilThereAreTooMany) {
  const auto checks = [] {
    Kernel kernel;
    const jit::Code* first = kernel.launch(3);
    const jit::Code* whole = kernel.launch(1000);
    EXPECT_GT(whole->bytes, first->bytes + (size_t{kArms} * kSteps));
    EXPECT_NE(kernel.launch(4), first);
    for (uint64_t tag = 0; tag <= kArms; ++tag) kernel.launch(tag);
    EXPECT_EQ(kernel.launch(kArms - 1), whole);
    EXPECT_EQ(kernel.launch(3), first);
  };
  inNewProcess({{"HEDDLE_CACHE", "off"}}, checks);
}

TEST(Selections, TheCacheKeepsEach) {
  const auto expect = [](uint64_t tag, const auto& messages) {
    withOwnCache([&] { Kernel().launch(tag); }, messages);
  };
  const auto compiles = HasSubstr("compiled kernel");
  const auto selected = HasSubstr("selected");
  withOwnCache([] { emptyTestFolder(); }, testing::_);
  expect(3, AllOf(compiles, selected));
  expect(3, AllOf(Not(compiles), selected));
  expect(4, AllOf(compiles, selected));
  withOwnCache([] { Kernel().launch(3); }, AllOf(compiles, Not(selected)),
               {{"HEDDLE_TUNE", "off"}});
}

TEST(Selections, ATagThatRestsOnTheThreadSelectsNothing) {
  withOwnCache([] { emptyTestFolder(); }, testing::_);
  withOwnCache(
      [] {
        Kernel("cvt.u32.u64 %r1, %memory; shr.u32 %r2, %t, 10; add.u32 %r1, %r1, %r2;").launch(3);
      },
      AllOf(HasSubstr("compiled kernel"), Not(HasSubstr("selected"))));
}

}  // namespace
}  // namespace heddle::test
