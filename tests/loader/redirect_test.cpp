// Programs, linked in every way, reach Heddle when it is preloaded.
#include "tests/loader/process.h"

namespace heddle::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Preloaded : public ProcessTest {
 protected:
  Preloaded() {
    // A link, because LD_PRELOAD cannot name a build folder whose path has a space.
    std::filesystem::create_symlink(kLibrary, folder / "libheddle.so");
    environment["LD_PRELOAD"] = folder / "libheddle.so";
  }
};

class Linked : public Preloaded, public testing::WithParamInterface<std::string> {};

TEST_P(Linked, RunsItsKernel) { expectSuccess(execute({program(GetParam())}), kKernelOutput); }

TEST_P(Linked, IsToldWhatHeddleLacks) {
  const Outcome outcome = execute({program(GetParam()), "unsupported"});
  EXPECT_EQ(outcome.out, "801 801\n");
  EXPECT_THAT(outcome.err, HasSubstr("cudaGraphicsUnregisterResource is not supported"));
}

INSTANTIATE_TEST_SUITE_P(Loader, Linked,
                         testing::Values("pie", "not_pie", "stripped", "stripped_not_pie",
                                         "without_local_symbols", "relocatable", "shared_runtime",
                                         "heddle_runtime", "uses_library", "uses_without_init"),
                         [](const auto& parameter) { return parameter.param; });

TEST_F(Preloaded, OpensAndReopensLibrariesThatEachHaveARuntime) {
  expectSuccess(execute({program("opener"), program("libkernel.so"),
                         program("libstripped_kernel.so"), program("libkernel.so")}),
                kKernelOutput + kKernelOutput + kKernelOutput);
}

TEST_F(Preloaded, FindsAsManyEntryPointsWithoutSymbolsAsWithThem) {
  environment["HEDDLE_LOG"] = "info";
  const auto count = [&](const std::string& name) {
    const std::string log = execute({program(name), "unsupported"}).err;
    return log.substr(0, log.find(" entry points"));
  };
  EXPECT_THAT(count("pie"), HasSubstr("redirected 4"));
  EXPECT_EQ(count("stripped"), count("pie"));
}

TEST_F(Preloaded, RedirectsANameThatIsNewerThanTheTable) {
  const Outcome outcome = execute({program("newer_runtime"), "unsupported"});
  EXPECT_EQ(outcome.out, "801 801\n");
  EXPECT_THAT(outcome.err, HasSubstr("cudaFromTheFuture is not supported"));
}

TEST_F(Preloaded, RunsAProgramThatTheDynamicLinkerStartsByHand) {
  expectSuccess(execute({"/lib64/ld-linux-x86-64.so.2", program("pie")}), kKernelOutput);
}

TEST_F(Preloaded, RunsAProgramWithItsOwnGmonStart) {
  const Outcome outcome = execute({program("own_gmon_start")});
  EXPECT_THAT(outcome.out, testing::EndsWith("profiler\n" + kKernelOutput));
}

TEST_F(Preloaded, PassesGmonStartOn) {
  std::filesystem::copy(program("libprofiler.so"), folder);
  environment["LD_PRELOAD"] += ":./libprofiler.so";
  EXPECT_THAT(execute({program("pie")}).out, testing::EndsWith("profiler\n" + kKernelOutput));
}

TEST_F(Preloaded, SaysWhatToDoWithARuntimeThatItCannotIdentify) {
  const Outcome outcome = execute({program("unidentifiable")});
  expectFailure(outcome, 1, "cannot redirect the CUDA runtime in " + program("unidentifiable"));
  EXPECT_THAT(outcome.err, HasSubstr("nvcc -cudart shared"));
}

TEST_F(Preloaded, SaysHowToAddPtx) {
  const Outcome outcome = execute({program("machine_code")});
  expectFailure(outcome, 1, "-gencode arch=compute_86,code=compute_86");
  EXPECT_EQ(outcome.out, "error 209\n");
}

TEST_F(Preloaded, NamesABadSetting) {
  environment["HEDDLE_WORKERS"] = "many";
  expectFailure(execute({program("pie")}), 1, "HEDDLE_WORKERS");
}

TEST_F(Preloaded, LeavesAProgramWithoutCudaAlone) {
  environment["HEDDLE_WORKERS"] = "many";
  environment["HEDDLE_LOG"] = "debug";
  expectSuccess(execute({program("opener")}), "");
  const std::string state = execute({"/bin/cat", "/proc/self/maps", "/proc/self/status"}).out;
  EXPECT_THAT(state, HasSubstr("libheddle.so"));
  EXPECT_THAT(state, Not(HasSubstr("libheddle-engine")));
  EXPECT_THAT(state, Not(HasSubstr("libstdc++")));
  EXPECT_THAT(state, HasSubstr("Threads:\t1\n"));
  EXPECT_THAT(state, HasSubstr("SigCgt:\t0000000000000000\n"));
  EXPECT_FALSE(std::filesystem::exists(folder / "cache"));
}

TEST_F(Preloaded, RunsAProgramWithItsOwnOperatorNew) {
  expectSuccess(execute({program("own_allocator")}), kKernelOutput);
}

TEST_F(Preloaded, IsNeededWithAStaticRuntime) {
  environment.erase("LD_PRELOAD");
  environment["HEDDLE_LOG"] = "info";
  std::filesystem::create_symlink(kLibrary, folder / "libcuda.so.1");
  environment["LD_LIBRARY_PATH"] = folder;
  const Outcome outcome = execute({program("pie")});
  expectFailure(outcome, 1, "start the program with `heddle run`");
  EXPECT_THAT(outcome.err, Not(HasSubstr("redirected 4")));
}

TEST_F(Preloaded, IsNotNeededWithHeddlesSharedRuntime) {
  environment.erase("LD_PRELOAD");
  expectSuccess(execute({program("heddle_runtime")}), kKernelOutput);
}

}  // namespace
}  // namespace heddle::test
