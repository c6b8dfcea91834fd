// What the libraries that replace NVIDIA's share: work in streams, and exported names.
#pragma once

#include <algorithm>
#include <cstdint>
#include <new>
#include <utility>

#include "libcuda_shim/exports/services.h"

// NOLINTNEXTLINE(readability-identifier-naming): CUDA's name
struct CUstream_st;

// A statement that exports a function of this file under a C name. NVIDIA's headers for these
// libraries come only in packages of hundreds of megabytes, so the build does without them.
#define HEDDLE_EXPORT(name, ...) \
  asm(".globl " name "\n.type " name ", @function\n.set " name ", %c0" ::"i"(&__VA_ARGS__))

// Defines the assembler macro `lacks NAME, ...`. Each PREFIXNAME logs itself and returns STATUS.
#define HEDDLE_LACKS_MACRO(prefix, status) \
  ".macro missing symbol\n"                \
  "  .pushsection .rodata\n"               \
  "1: .asciz \"\\symbol\"\n"               \
  "  .section .text\n"                     \
  "  .globl \\symbol\n"                    \
  "  .type \\symbol, @function\n"          \
  "\\symbol:\n"                            \
  "  lea 1b(%rip), %rdi\n"                 \
  "  mov $" #status                        \
  ", %esi\n"                               \
  "  jmp heddle_refuse\n"                  \
  "  .popsection\n"                        \
  ".endm\n"                                \
  ".macro lacks names:vararg\n"            \
  "  .irp name, \\names\n"                 \
  "    missing " #prefix                   \
  "\\name\n"                               \
  "  .endr\n"                              \
  ".endm\n"

// Logs that `what` is not supported, and returns the status.
extern "C" int heddle_refuse(const char* what, int status);

namespace heddle::libraries {

using Stream = CUstream_st*;

struct Job {
  virtual ~Job() = default;
  virtual void run() const = 0;
};

// Owns the job, which may be null. A stream that is being captured hands it to the graph.
bool enqueueJob(Stream stream, Job* job);

// Runs the function in the stream's order, and again at each launch of a graph that captures it.
template <class Function>
[[nodiscard]] bool enqueue(Stream stream, Function function) {
  struct Closure final : Job {
    explicit Closure(Function body) : body(std::move(body)) {}
    void run() const override { body(); }
    Function body;
  };
  return enqueueJob(stream, new (std::nothrow) Closure(std::move(function)));
}

[[nodiscard]] bool synchronize(Stream stream);
// Starts the runtime, as the creation of a handle does.
[[nodiscard]] bool hasDevice();

// How many workers it pays to give that many arithmetic operations.
inline int64_t workersFor(double operations) {
  constexpr double kLeastShare = 1 << 19;
  return static_cast<int64_t>(std::clamp<double>(operations / kLeastShare, 1, heddleWorkers()));
}

// Calls body(i) for each i below `count`, on the pool if the operations of all are enough.
template <class Body>
void forEach(int64_t count, double operations, const Body& body) {
  const auto run = [](const void* erased, uint64_t begin, uint64_t end) {
    for (; begin < end; ++begin) (*static_cast<const Body*>(erased))(static_cast<int64_t>(begin));
  };
  if (count == 1 || workersFor(operations) == 1) return run(&body, 0, count);
  heddleParallelFor(count, run, &body);
}

constexpr int64_t divideUp(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

// The length of each of `parts` runs that cover `count` items, in whole vectors.
constexpr int64_t runLength(int64_t count, int64_t parts) {
  return divideUp(divideUp(count, parts), 16) * 16;
}

// Calls body(item, first, length) on runs that cover `count` indices of each of a batch's items,
// with as few runs as keep the workers busy. Neither number is 0.
template <class Body>
void forEachRun(int64_t batch, int64_t count, double operations, const Body& body) {
  const int64_t length = runLength(count, divideUp(workersFor(operations), batch));
  const int64_t runs = divideUp(count, length);
  forEach(batch * runs, operations, [&](int64_t index) {
    const int64_t first = index % runs * length;
    body(index / runs, first, std::min(length, count - first));
  });
}

}  // namespace heddle::libraries
