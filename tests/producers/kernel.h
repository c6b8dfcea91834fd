// Work for one thread that each compiler spells in its own way: calls, structs, arrays and
// switches.
#pragma once

struct Job {
  unsigned char rounds;
  short bias;
  long long divisor;
  double scale;
};

struct Pair {
  unsigned word;
  float real;
};

inline __host__ __device__ __attribute__((noinline)) Pair step(Pair pair, signed char kind) {
  switch (kind) {
    case -2: return {pair.word << 5 | pair.word >> 27, -pair.real};
    case -1: return {pair.word / 7, pair.real + 3};
    case 0: return {pair.word >> 3 & 0xfff, pair.real / 2};
    case 1: return {pair.word * 0x9e3779b1U, static_cast<float>(pair.word & 0xff)};
    default: return pair;
  }
}

inline __host__ __device__ long long work(const Job& job, unsigned thread) {
  Pair pairs[5];
  for (unsigned i = 0; i < 5; ++i) pairs[i] = {(thread * 0x2c1b3c6dU) + i, static_cast<float>(i)};
  for (unsigned i = 0; i < job.rounds; ++i) {
    Pair& pair = pairs[(thread + (i * i)) % 5];
    pair = step(pair, static_cast<signed char>(((thread ^ i) % 5) - 2));
  }
  const Pair& pair = pairs[thread % 5];
  return (static_cast<long long>(pair.word) * job.bias / job.divisor) +
         static_cast<long long>(pair.real * job.scale);
}
