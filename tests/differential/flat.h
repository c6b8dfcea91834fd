// Random kernels as a framework has them: a row of threads with a flat index, which never wait for
// each other. The vector tier has forms that need such plainness throughout a kernel.
#pragma once

#include "tests/differential/generator.h"

namespace heddle::test {

// As `generate`.
Generated generateFlat(uint64_t seed, const std::set<unsigned>& omitted = {});

}  // namespace heddle::test
