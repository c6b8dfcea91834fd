// Seeds the sequences and skips ahead in them.
#include "libcuda_shim/libraries/rand/engines.h"

#include <bit>
#include <boost/random/detail/sobol_table.hpp>
#include <utility>

namespace heddle::libraries::rand {
namespace {

using Bits = std::array<uint32_t, 5>;

// Some number of steps of xorwow's shift register, which is linear over GF(2).
class Jump {
 public:
  // One step.
  Jump() {
    for (size_t bit = 0; bit < images_.size(); ++bit) {
      Xorwow::Source source{};
      source.shifted[bit / 32] = 1U << bit % 32;
      source();
      images_[bit] = source.shifted;
    }
  }

  Bits operator()(const Bits& from) const {
    Bits to{};
    for (size_t word = 0; word < from.size(); ++word) {
      for (uint32_t rest = from[word]; rest != 0; rest &= rest - 1) {
        const Bits& image = images_[word * 32 + std::countr_zero(rest)];
        for (size_t i = 0; i < to.size(); ++i) to[i] ^= image[i];
      }
    }
    return to;
  }

  [[nodiscard]] Jump doubled(int times = 1) const {
    Jump result = *this;
    for (; times > 0; --times) {
      const Jump half = result;
      for (Bits& image : result.images_) image = half(image);
    }
    return result;
  }

 private:
  std::array<Bits, 160> images_;
};

}  // namespace

void Xorwow::start(uint64_t seed, uint64_t offset) {
  // The seed is spread over Marsaglia's initial state as curand_init does it.
  const uint32_t low = (static_cast<uint32_t>(seed) ^ 0xaad26b49U) * 1099087573U;
  const uint32_t high = (static_cast<uint32_t>(seed >> 32) ^ 0xf7dcefddU) * 2591861531U;
  Source source{
      {123456789U + low, 362436069U ^ low, 521288629U + high, 88675123U ^ high, 5783321U + low},
      6615241U + low + high};

  const uint64_t rounds = offset / sources_.size();
  source.counter += static_cast<uint32_t>(rounds) * kIncrement;
  Jump jump;
  for (uint64_t rest = rounds; rest != 0; rest /= 2, jump = jump.doubled()) {
    if (rest % 2 != 0) source.shifted = jump(source.shifted);
  }

  static const Jump kToNextSource = Jump().doubled(67);
  for (Source& each : sources_) {
    each = source;
    source.shifted = kToNextSource(source.shifted);
  }
  for (next_ = 0; next_ < offset % sources_.size();) take()();
}

void Philox::start(uint64_t seed, uint64_t offset) {
  key_ = seed;
  next_ = offset;
  refill();
}

void Philox::refill() {
  const auto low = [](uint64_t value) { return static_cast<uint32_t>(value); };
  const uint64_t position = next_ / 4 / 65536;
  block_ = {low(position), low(position >> 32), low(next_ / 4 % 65536), 0};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xd2511f53} * block_[0];
    const uint64_t second = uint64_t{0xcd9e8d57} * block_[2];
    block_ = {low(second >> 32) ^ block_[1] ^ (low(key_) + round * 0x9e3779b9), low(second),
              low(first >> 32) ^ block_[3] ^ (low(key_ >> 32) + round * 0xbb67ae85), low(first)};
  }
}

Sobol::Sobol(unsigned dimension, uint64_t offset) : index_(offset) {
  using Table = boost::random::detail::qrng_tables::sobol;
  static_assert(kDimensions <= Table::max_dimension);
  const unsigned polynomial = dimension == 0 ? 0 : Table::polynomial(dimension - 1);
  const unsigned degree = dimension == 0 ? 64 : std::bit_width(polynomial) - 1;
  for (unsigned i = 0; i < directions_.size(); ++i) {
    uint64_t& direction = directions_[i];
    if (i < degree) {
      direction = uint64_t{dimension == 0 ? 1U : Table::minit(dimension - 1, i)} << (63 - i);
    } else {
      direction = directions_[i - degree] >> degree;
      for (unsigned back = 1; back <= degree; ++back) {
        if ((polynomial >> (degree - back) & 1) != 0) direction ^= directions_[i - back];
      }
    }
    if (((offset ^ offset >> 1) >> i & 1) != 0) point_ ^= direction;
  }
}

uint64_t Sobol::operator()() {
  return std::exchange(point_, point_ ^ directions_[std::countr_one(index_++) % 64]);
}

}  // namespace heddle::libraries::rand
