// Lends the pool, the log and the checker to the libraries that replace NVIDIA's.
#include "libcuda_shim/exports/services.h"

#include "jit/check/hooks.h"
#include "jit/settings.h"
#include "scheduler/pool.h"

unsigned heddleWorkers() noexcept { return heddle::settings().workers; }

void heddleParallelFor(uint64_t count, void (*body)(const void*, uint64_t, uint64_t),
                       const void* data) noexcept {
  heddle::scheduler::Pool::instance(heddleWorkers())
      .parallelFor(count, [&](uint64_t begin, uint64_t end) { body(data, begin, end); });
}

void heddleLogError(const char* text) noexcept {
  if (heddle::logs(heddle::LogLevel::Error)) heddle::writeLog(heddle::LogLevel::Error, text);
}

void heddleMayWriteMemory() noexcept {
  if (heddle::check::isOn()) heddle::check::allWritten();
}
