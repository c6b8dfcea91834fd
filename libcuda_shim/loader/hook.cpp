// Sees each object of the process before its constructors run, and redirects those with a runtime.
// NVRTC and nvJitLink are wrapped, and NVIDIA's libraries taken over, at the same moment.
//
// An object's _init calls __gmon_start__, if any object defines it. This code runs in every
// preloaded process, perhaps before the library's own constructors, so for an object without a
// runtime it reads only memory and leaves no trace.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <string_view>
#include <vector>

#include "libcuda_shim/loader/compilers.h"
#include "libcuda_shim/loader/libraries.h"
#include "libcuda_shim/loader/redirect.h"

namespace heddle::loader {
namespace {

// Every version of the runtime imports these, and little else imports them all.
bool mayHaveRuntime(const LoadedObject& object) {
  constexpr auto kImports = std::to_array<std::string_view>(
      {"pthread_rwlockattr_setpshared", "mkfifo", "shmget", "dlopen"});
  const auto mentions = [&](std::string_view name) { return object.mentions(name); };
  // The C library mentions them too, as it defines them.
  return std::ranges::all_of(kImports, mentions) &&
         !(mentions("GLIBC_PRIVATE") && mentions("__libc_early_init"));
}

struct Search {
  const void* caller;
  // The first search also takes the objects whose _init may never come here: those that have none,
  // and the main program, which has its own __gmon_start__ if it is profiled.
  bool first;
  std::vector<LoadedObject> found;
  std::vector<LoadedObject> compilers;
  std::vector<LoadedObject> libraries;
};

int visit(dl_phdr_info* info, size_t /*size*/, void* data) {
  auto& search = *static_cast<Search*>(data);
  const LoadedObject object = objectOf(*info);
  const bool is_program = *object.path == '\0';
  const bool is_caller = !is_program && object.contains(std::bit_cast<uintptr_t>(search.caller));
  if (!is_caller && !search.first) return 0;
  if (isCompiler(object)) search.compilers.push_back(object);
  if (isNvidiaLibrary(object)) {
    search.libraries.push_back(object);
  } else if ((is_caller || is_program || object.dynamic(DT_INIT) == 0) && mayHaveRuntime(object)) {
    search.found.push_back(object);
  }
  return 0;
}

// Whether the library was loaded with the program. If it was opened later, perhaps by a static
// runtime in search of its driver, the objects before it are already running and must stay as they
// are. Only in the first case is it in the program's scope while constructors run.
bool loadedAtStart() {
  if (dlsym(_r_debug.r_map, "heddleEnter") != nullptr) return true;
  dlerror();
  return false;
}

void redirectNewObjects(const void* caller) {
  static constinit std::atomic<bool> searched{false};
  const int saved_errno = errno;
  Search search{caller, !searched.exchange(true) && loadedAtStart(), {}};
  dl_iterate_phdr(visit, &search);
  for (const LoadedObject& object : search.found) redirect(object);
  for (const LoadedObject& object : search.compilers) wrapCompiler(object);
  for (const LoadedObject& object : search.libraries) takeOverLibrary(object);
  errno = saved_errno;
}

// Covers a main program that exports a __gmon_start__ of its own.
[[gnu::constructor]] void redirectAtStart() { redirectNewObjects(nullptr); }

}  // namespace
}  // namespace heddle::loader

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the C library's name
extern "C" [[gnu::visibility("default")]] void __gmon_start__() noexcept {
  heddle::loader::redirectNewObjects(__builtin_return_address(0));

  if (void* next = dlsym(RTLD_NEXT, "__gmon_start__")) {
    reinterpret_cast<void (*)()>(next)();
  } else {
    dlerror();  // the failed look-up is none of the program's business
  }
}
