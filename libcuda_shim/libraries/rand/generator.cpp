// cuRAND's host API.
#include <cmath>
#include <memory>
#include <mutex>
#include <numbers>
#include <random>

#include "libcuda_shim/libraries/rand/engines.h"
#include "libcuda_shim/libraries/support.h"

namespace heddle::libraries::rand {
namespace {

enum class Status : int {
  Success = 0,
  NotInitialized = 101,
  AllocationFailed = 102,
  TypeError = 103,
  OutOfRange = 104,
  LengthNotMultiple = 105,
  LaunchFailure = 201,
  InitializationFailed = 203,
};

enum class Kind : uint8_t { Xorwow, Philox, Sobol32, Sobol64 };

struct Settings {
  [[nodiscard]] bool isQuasi() const { return kind >= Kind::Sobol32; }

  Kind kind;
  uint64_t seed = 0;
  uint64_t offset = 0;
  unsigned dimensions = 1;
};

// How far a sequence has come. Queued work advances it, and a new setting starts another.
struct Sequence {
  explicit Sequence(Settings settings) : settings(settings) {}

  Settings settings;
  std::mutex lock;  // the program may change the generator's stream without waiting
  bool started = false;
  Xorwow xorwow;
  Philox philox;
};

struct Generator {
  Settings settings;
  bool on_host;
  Stream stream = nullptr;
  std::shared_ptr<Sequence> sequence;
};

// In (0, 1].
template <class T, class Source>
T uniform(Source& source) {
  if constexpr (sizeof(T) == 4) {
    return static_cast<float>(source()) * 0x1p-32F + 0x1p-33F;
  } else {
    const uint64_t low = source();
    return static_cast<double>(low ^ uint64_t{source()} << 21) * 0x1p-53 + 0x1p-54;
  }
}

// The inverse of the normal distribution: Abramowitz and Stegun's 26.2.22, then Halley's method.
double normalQuantile(double share) {
  const double tail = std::max(std::min(share, 1 - share), 0x1p-54);
  const double root = std::sqrt(-2 * std::log(tail));
  double x = (2.30753 + 0.27061 * root) / (1 + (0.99229 + 0.04481 * root) * root) - root;
  for (int step = 0; step < 3; ++step) {
    const double error = (std::erfc(-x / std::numbers::sqrt2) / 2 - tail) *
                         std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
    x -= error / (1 + x * error / 2);
  }
  return share < 0.5 ? x : -x;
}

// A distribution stores kTogether results from a pseudorandom source, or maps a quasirandom point,
// which is given as an integer and as a share of 1.
template <class T>
struct Integers {
  static constexpr size_t kTogether = 1;
  void draw(auto& source, T* result) const { *result = source(); }
  [[nodiscard]] T map(uint64_t point, double /*share*/) const { return point; }
};

template <class T>
struct Uniform {
  static constexpr size_t kTogether = 1;
  void draw(auto& source, T* result) const { *result = uniform<T>(source); }
  [[nodiscard]] T map(uint64_t /*point*/, double share) const { return share; }
};

template <class T>
struct Normal {
  static constexpr size_t kTogether = 2;
  // Box and Muller's method.
  void draw(auto& source, T* result) const {
    const T radius = std::sqrt(-2 * std::log(uniform<T>(source)));
    const T angle = 2 * std::numbers::pi_v<T> * uniform<T>(source);
    result[0] = shape(radius * std::sin(angle));
    result[1] = shape(radius * std::cos(angle));
  }
  [[nodiscard]] T map(uint64_t /*point*/, double share) const {
    return shape(normalQuantile(share));
  }
  [[nodiscard]] T shape(T standard) const {
    return logarithmic ? std::exp(mean + deviation * standard) : mean + deviation * standard;
  }

  T mean;
  T deviation;
  bool logarithmic;
};

template <class Source>
struct RandomBits {
  using result_type = uint32_t;
  static constexpr uint32_t min() { return 0; }
  static constexpr uint32_t max() { return UINT32_MAX; }
  uint32_t operator()() { return source(); }

  Source& source;
};

struct Poisson {
  static constexpr size_t kTogether = 1;
  template <class Source>
  void draw(Source& source, uint32_t* result) const {
    RandomBits<Source> bits{source};
    *result = std::poisson_distribution<uint32_t>(parameters)(bits);
  }

  std::poisson_distribution<uint32_t>::param_type parameters;
};

template <class T, class Distribution>
void fill(Sequence& sequence, T* results, size_t count, const Distribution& distribution) {
  const std::lock_guard guard(sequence.lock);
  Settings& settings = sequence.settings;
  const auto draw_from = [&](auto& engine) {
    if (!std::exchange(sequence.started, true)) engine.start(settings.seed, settings.offset);
    for (size_t i = 0; i < count; i += Distribution::kTogether) {
      distribution.draw(engine.take(), results + i);
    }
  };
  if (settings.kind == Kind::Xorwow) return draw_from(sequence.xorwow);
  if (settings.kind == Kind::Philox) return draw_from(sequence.philox);

  if constexpr (requires { distribution.map(0, 0); }) {
    const size_t points = count / settings.dimensions;
    for (unsigned dimension = 0; dimension < settings.dimensions; ++dimension) {
      Sobol sobol(dimension, settings.offset);
      for (size_t i = 0; i < points; ++i) {
        const uint64_t point = sobol();
        *results++ = settings.kind == Kind::Sobol32
                         ? distribution.map(point >> 32, ((point >> 32) + 0.5) * 0x1p-32)
                         : distribution.map(point, ((point >> 11) + 0.5) * 0x1p-53);
      }
    }
    settings.offset += points;
  }
}

template <class T, class Distribution>
Status generate(Generator* generator, T* results, size_t count, Distribution distribution) try {
  if (generator == nullptr) return Status::NotInitialized;
  const Settings& settings = generator->settings;
  if (count % (settings.isQuasi() ? settings.dimensions : Distribution::kTogether) != 0) {
    return Status::LengthNotMultiple;
  }
  if (count == 0) return Status::Success;
  if (results == nullptr) return Status::LaunchFailure;
  if (!generator->sequence) generator->sequence = std::make_shared<Sequence>(settings);
  const auto work = [=, sequence = generator->sequence] {
    fill(*sequence, results, count, distribution);
  };
  if (!generator->on_host) {
    return enqueue(generator->stream, work) ? Status::Success : Status::LaunchFailure;
  }
  work();
  return Status::Success;
} catch (const std::bad_alloc&) {
  return Status::AllocationFailed;
}

template <class T>
Status generateIntegers(Generator* generator, T* results, size_t count) {
  if (generator != nullptr && (generator->settings.kind == Kind::Sobol64) != (sizeof(T) == 8)) {
    return Status::TypeError;
  }
  return generate(generator, results, count, Integers<T>());
}

template <class T>
Status generateUniform(Generator* generator, T* results, size_t count) {
  return generate(generator, results, count, Uniform<T>());
}

template <class T, bool kLogarithmic>
Status generateNormal(Generator* generator, T* results, size_t count, T mean, T deviation) {
  return generate(generator, results, count, Normal<T>{mean, deviation, kLogarithmic});
}

Status refuse(const char* what) {
  return Status{heddle_refuse(what, static_cast<int>(Status::TypeError))};
}

Status generatePoisson(Generator* generator, uint32_t* results, size_t count, double mean) {
  if (!(mean > 0 && mean <= 400'000)) return Status::OutOfRange;
  if (generator != nullptr && generator->settings.isQuasi()) {
    return refuse("curandGeneratePoisson with a quasirandom generator");
  }
  return generate(generator, results, count, Poisson{decltype(Poisson::parameters)(mean)});
}

template <bool kOnHost>
Status create(Generator** result, int type) {
  Kind kind{};
  switch (type) {
    case 100:
    case 101: kind = Kind::Xorwow; break;
    // Philox stands in for MRG32k3a, MTGP32 and MT19937.
    case 121:
    case 141:
    case 142:
    case 161: kind = Kind::Philox; break;
    case 200:
    case 201: kind = Kind::Sobol32; break;
    case 203: kind = Kind::Sobol64; break;
    case 202:
    case 204: return refuse("a scrambled Sobol generator in cuRAND");
    default: return Status::TypeError;
  }
  if (result == nullptr || (!kOnHost && !hasDevice())) return Status::InitializationFailed;
  *result = new (std::nothrow) Generator{{kind}, kOnHost};
  return *result != nullptr ? Status::Success : Status::AllocationFailed;
}

Status destroy(Generator* generator) {
  if (generator == nullptr) return Status::NotInitialized;
  delete generator;
  return Status::Success;
}

Status setStream(Generator* generator, Stream stream) {
  if (generator == nullptr) return Status::NotInitialized;
  generator->stream = stream;
  return Status::Success;
}

Status restart(Generator* generator) {
  generator->sequence.reset();
  return Status::Success;
}

Status setSeed(Generator* generator, uint64_t seed) {
  if (generator == nullptr) return Status::NotInitialized;
  if (generator->settings.isQuasi()) return Status::TypeError;
  generator->settings.seed = seed;
  return restart(generator);
}

Status setOffset(Generator* generator, uint64_t offset) {
  if (generator == nullptr) return Status::NotInitialized;
  generator->settings.offset = offset;
  return restart(generator);
}

// Every ordering gives the default one.
Status setOrdering(Generator* generator, int order) {
  if (generator == nullptr) return Status::NotInitialized;
  const bool valid = generator->settings.isQuasi() ? order == 201 : order >= 100 && order <= 104;
  return valid ? restart(generator) : Status::OutOfRange;
}

Status setDimensions(Generator* generator, unsigned dimensions) {
  if (generator == nullptr) return Status::NotInitialized;
  if (!generator->settings.isQuasi()) return Status::TypeError;
  if (dimensions == 0) return Status::OutOfRange;
  if (dimensions > Sobol::kDimensions) return refuse("a Sobol generator of over 3,667 dimensions");
  generator->settings.dimensions = dimensions;
  return restart(generator);
}

// Seeding is left to the first results.
Status generateSeeds(const Generator* generator) {
  return generator != nullptr ? Status::Success : Status::NotInitialized;
}

constexpr std::array kVersion{10, 4, 0};

Status getProperty(unsigned property, int* value) {
  if (property >= kVersion.size() || value == nullptr) return Status::OutOfRange;
  *value = kVersion[property];
  return Status::Success;
}

Status getVersion(int* version) {
  if (version == nullptr) return Status::OutOfRange;
  *version = kVersion[0] * 1000 + kVersion[1] * 100 + kVersion[2];
  return Status::Success;
}

[[gnu::used]] void exportNames() {
  HEDDLE_EXPORT("curandCreateGenerator", create<false>);
  HEDDLE_EXPORT("curandCreateGeneratorHost", create<true>);
  HEDDLE_EXPORT("curandDestroyGenerator", destroy);
  HEDDLE_EXPORT("curandGetVersion", getVersion);
  HEDDLE_EXPORT("curandGetProperty", getProperty);
  HEDDLE_EXPORT("curandSetStream", setStream);
  HEDDLE_EXPORT("curandSetPseudoRandomGeneratorSeed", setSeed);
  HEDDLE_EXPORT("curandSetGeneratorOffset", setOffset);
  HEDDLE_EXPORT("curandSetGeneratorOrdering", setOrdering);
  HEDDLE_EXPORT("curandSetQuasiRandomGeneratorDimensions", setDimensions);
  HEDDLE_EXPORT("curandGenerateSeeds", generateSeeds);
  HEDDLE_EXPORT("curandGenerate", generateIntegers<uint32_t>);
  HEDDLE_EXPORT("curandGenerateLongLong", generateIntegers<uint64_t>);
  HEDDLE_EXPORT("curandGenerateUniform", generateUniform<float>);
  HEDDLE_EXPORT("curandGenerateUniformDouble", generateUniform<double>);
  HEDDLE_EXPORT("curandGenerateNormal", generateNormal<float, false>);
  HEDDLE_EXPORT("curandGenerateNormalDouble", generateNormal<double, false>);
  HEDDLE_EXPORT("curandGenerateLogNormal", generateNormal<float, true>);
  HEDDLE_EXPORT("curandGenerateLogNormalDouble", generateNormal<double, true>);
  HEDDLE_EXPORT("curandGeneratePoisson", generatePoisson);
}

}  // namespace
}  // namespace heddle::libraries::rand

// cuRAND has no status for "not supported", so these return TYPE_ERROR.
asm(HEDDLE_LACKS_MACRO(curand, 103) R"(
lacks CreatePoissonDistribution, DestroyDistribution, GeneratePoissonMethod
lacks GetDirectionVectors32, GetDirectionVectors64, GetScrambleConstants32, GetScrambleConstants64
)");
