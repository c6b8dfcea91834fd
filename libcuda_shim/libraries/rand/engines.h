// The sequences behind cuRAND's generators, in the orders that its manual gives.
//
// Each result comes from the source that `take` returns, which gives 32 bits at each call.
#pragma once

#include <array>
#include <cstdint>

namespace heddle::libraries::rand {

// Marsaglia's xorwow. Results come in turn from 4,096 places, 2^67 apart in its sequence.
class Xorwow {
 public:
  struct Source {
    uint32_t operator()() {
      const uint32_t mixed = shifted[0] ^ (shifted[0] >> 2);
      const uint32_t last = shifted[4];
      shifted = {shifted[1], shifted[2], shifted[3], last,
                 last ^ (last << 4) ^ mixed ^ (mixed << 1)};
      counter += kIncrement;
      return shifted[4] + counter;
    }

    std::array<uint32_t, 5> shifted;
    uint32_t counter;
  };

  void start(uint64_t seed, uint64_t offset);
  Source& take() { return sources_[next_++ % sources_.size()]; }

 private:
  static constexpr uint32_t kIncrement = 362437;

  std::array<Source, 4096> sources_;
  uint64_t next_ = 0;
};

// Philox4x32-10 of Salmon et al. Blocks of four words come in turn from 65,536 subsequences.
class Philox {
 public:
  void start(uint64_t seed, uint64_t offset);
  Philox& take() { return *this; }
  uint32_t operator()() {
    if (next_ % 4 == 0) refill();
    return block_[next_++ % 4];
  }

 private:
  void refill();

  uint64_t key_ = 0;
  uint64_t next_ = 0;
  std::array<uint32_t, 4> block_{};
};

// One dimension of Sobol's sequence with Joe and Kuo's direction numbers, as fractions of 2^64.
class Sobol {
 public:
  static constexpr unsigned kDimensions = 3667;

  Sobol(unsigned dimension, uint64_t offset);
  uint64_t operator()();

 private:
  std::array<uint64_t, 64> directions_{};
  uint64_t index_;
  uint64_t point_ = 0;
};

}  // namespace heddle::libraries::rand
