// Short kernels for the JIT's tests, and fresh processes to run them in.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "jit/compile/source.h"
#include "jit/memory/ranges.h"
#include "tests/support/ptx_runner.h"

namespace heddle::test {

// A kernel `k(out, memory)` whose body starts with %t = threadIdx.x, %b = blockIdx.x and %v = 0. A
// thread that reaches its end, or END, stores %v in its own element of `out`.
inline std::string kernelWith(const std::string& body, const std::string& declarations = "") {
  return kPtxHeader + declarations + R"(
.visible .entry k(.param .u64 out, .param .u64 memory) {
  .reg .b32 %t, %b, %v, %r<8>;
  .reg .b64 %memory, %d<4>;
  .reg .pred %p<4>;
  ld.param.u64 %memory, [memory];
  mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %v, 0;
)" + body +
         R"(
END:
  mov.u32 %r0, %ntid.x; mad.lo.u32 %r0, %b, %r0, %t;
  ld.param.u64 %d0, [out]; mad.wide.u32 %d0, %r0, 4, %d0;
  st.global.u32 [%d0], %v;
  ret;
})";
}

// A library of one kernel, whose launches may reach all memory.
struct OneKernel {
  explicit OneKernel(const std::string& ptx) : library(*ptx::Program::link({ptx})) {
    jit::admit(nullptr, size_t{1} << 63);
  }

  [[nodiscard]] const ptx::Kernel& kernel() const { return library.source().kernels()[0]; }

  jit::Library library;
};

struct Results {
  Outcome outcome;
  std::vector<uint32_t> values;
};

inline Results runKernel(const std::string& ptx, const Config& config, void* memory = nullptr) {
  std::vector<uint32_t> values(size_t{config.grid[0]} * config.block[0]);
  const Outcome outcome = PtxRunner(ptx).run("k", config, values.data(), memory);
  return {outcome, values};
}

inline Config inThreadsTier(uint32_t blocks, uint32_t threads) {
  return {.grid = {blocks, 1, 1}, .block = {threads, 1, 1}, .force_threads = true};
}

template <class Expected>
void expectValues(const Results& results, const Expected& expected) {
  ASSERT_TRUE(results.outcome.ok()) << results.outcome;
  std::vector<uint32_t> wanted;
  for (uint32_t i = 0; i < results.values.size(); ++i) wanted.push_back(expected(i));
  EXPECT_EQ(results.values, wanted);
}

inline void expectFault(const Outcome& outcome, jit::Fault::Kind kind, const std::string& part) {
  ASSERT_TRUE(outcome.fault) << outcome;
  EXPECT_EQ(outcome.fault->kind, kind) << outcome;
  EXPECT_THAT(outcome.fault->message, testing::HasSubstr(part));
}

// Settings and signal handlers belong to a process. Runs `checks` in a new one with these
// variables, and matches what it writes to standard error.
template <class Checks>
void inNewProcess(const std::map<std::string, std::string>& variables, const Checks& checks,
                  const testing::Matcher<const std::string&>& messages = testing::_) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [&] {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    checks();
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), messages);
}

// The same in a test and in its child processes.
inline std::filesystem::path testFolder() {
  return std::filesystem::absolute(std::filesystem::path(testing::TempDir()) / "cachés of tests" /
                                   testing::UnitTest::GetInstance()->current_test_info()->name());
}

inline std::filesystem::path emptyTestFolder() {
  std::filesystem::remove_all(testFolder());
  return testFolder();
}

template <class Checks>
void withOwnCache(const Checks& checks, const testing::Matcher<const std::string&>& messages,
                  std::map<std::string, std::string> variables = {}) {
  variables.insert(
      {{"HEDDLE_CACHE_DIR", testFolder()}, {"HEDDLE_CACHE", "on"}, {"HEDDLE_LOG", "info"}});
  inNewProcess(variables, checks, messages);
}

}  // namespace heddle::test
