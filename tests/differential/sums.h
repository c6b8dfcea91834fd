// Random kernels of atomics in global memory. Many only add to their fourth argument, and the
// others differ in one place from what lets each worker keep its own sums. In some, that argument
// holds sizes instead.
#pragma once

#include "tests/differential/generator.h"

namespace heddle::test {

// As `generate`.
Generated generateSums(uint64_t seed, const std::set<unsigned>& omitted = {});

}  // namespace heddle::test
