// Random kernels that fill a tile with a halo through a flat index, and then read it. Half of them
// differ in one place from what the vector tier may hand to other threads.
#pragma once

#include "tests/differential/generator.h"

namespace heddle::test {

// As `generate`.
Generated generateTiles(uint64_t seed, const std::set<unsigned>& omitted = {});

}  // namespace heddle::test
