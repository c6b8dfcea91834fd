// What libheddle.so gives the libraries beside it, beyond CUDA's API: its pool, its log and its
// checker.
#pragma once

#include <cstdint>

extern "C" {
#pragma GCC visibility push(default)

unsigned heddleWorkers() noexcept;
// Calls body(data, begin, end) on runs that cover [0, count), and returns when all have ended.
void heddleParallelFor(uint64_t count, void (*body)(const void*, uint64_t, uint64_t),
                       const void* data) noexcept;
void heddleLogError(const char* text) noexcept;
// Says that host code may write any device memory that is now allocated.
void heddleMayWriteMemory() noexcept;

#pragma GCC visibility pop
}
