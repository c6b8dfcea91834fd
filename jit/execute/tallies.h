// A worker's own copies of the arrays that a kernel only adds to: see
// translator/optimise/tallies.h.
#pragma once

#include <boost/container/static_vector.hpp>
#include <vector>

#include "jit/memory/ranges.h"
#include "translator/abi.h"

namespace heddle::jit {

struct TallyArray : AddressRange {
  uint32_t element_bytes = 0;
};
// In the order of Block::tallies. One that is not worth copying has no bytes.
using TallyArrays = boost::container::static_vector<TallyArray, kMostTallies>;

// None unless some array is worth a copy for each worker, which runs about so many threads.
TallyArrays findTallies(const KernelTraits& traits, const Launch& launch, uint64_t threads);

class TallyCopies {
 public:
  explicit TallyCopies(const TallyArrays& arrays);
  TallyCopies(const TallyCopies&) = delete;
  TallyCopies& operator=(const TallyCopies&) = delete;
  // Adds them to the arrays.
  ~TallyCopies();

  void lendTo(Block& block) const;

 private:
  const TallyArrays& arrays_;
  boost::container::static_vector<std::vector<uint64_t>, kMostTallies> copies_;
};

}  // namespace heddle::jit
