// Random kernels whose threads share out a loop: as nvcc unrolls it, or in strides of the grid.
// Half of them differ in one place from what the vector tier may rewrite.
#pragma once

#include "tests/differential/generator.h"

namespace heddle::test {

// As `generate`.
Generated generateStrided(uint64_t seed, const std::set<unsigned>& omitted = {});

}  // namespace heddle::test
