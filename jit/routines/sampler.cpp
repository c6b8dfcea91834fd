// Texture sampling in full, one channel at a time, as the CUDA Programming Guide defines it.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>

#include "jit/execute/fault.h"
#include "jit/execute/routine.h"
#include "translator/texture.h"

namespace heddle::jit {
namespace {

using Address = Texture::Address;
using Point = std::array<float, 3>;
using Index = std::array<int64_t, 3>;

constexpr int kWeightOne = 1 << kTextureWeightBits;
constexpr int kFaces = 6;

float asFloat(uint32_t bits) { return std::bit_cast<float>(bits); }
uint32_t asBits(float value) { return std::bit_cast<uint32_t>(value); }
float blend(float a, float b, float weight) { return (a * (1 - weight)) + (b * weight); }
// A NaN gives `low`.
float confine(float value, float low, float high) {
  return value > low ? std::min(value, high) : low;
}

template <class T>
T read(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

// The integer that stands for 1 in a normalised channel.
float fullScale(const Texture& texture) {
  const int bits = (8 * texture.channel_bytes) - (texture.kind == ChannelKind::Signed ? 1 : 0);
  return static_cast<float>((1 << bits) - 1);
}

uint32_t decode(const Texture& texture, const std::byte* texel, size_t channel) {
  const std::byte* address = texel + (channel * texture.channel_bytes);
  if (texture.channel_bytes == 4) return read<uint32_t>(address);
  if (texture.kind == ChannelKind::Float) return asBits(read<_Float16>(address));
  int32_t value = texture.channel_bytes == 1 ? read<uint8_t>(address) : read<uint16_t>(address);
  if (texture.kind == ChannelKind::Signed) {
    const int32_t sign = 1 << ((8 * texture.channel_bytes) - 1);
    value = (value ^ sign) - sign;
  }
  if (!texture.normalised_values) return value;
  const float unit = std::max(static_cast<float>(value) / fullScale(texture), -1.0F);
  if (!texture.srgb || channel == 3) return asBits(unit);
  return asBits(unit <= 0.04045F ? unit / 12.92F : std::pow((unit + 0.055F) / 1.055F, 2.4F));
}

// Negative for the border.
int64_t fold(int64_t index, int64_t size, Address mode) {
  if (index >= 0 && index < size) return index;
  if (mode == Address::Border || size == 0) return -1;
  if (mode == Address::Clamp) return index < 0 ? 0 : size - 1;
  const int64_t period = mode == Address::Wrap ? size : 2 * size;
  const int64_t phase = ((index % period) + period) % period;
  return phase < size ? phase : period - 1 - phase;
}

// Which axis of a direction, with which sign, gives each coordinate on a cubemap's face.
struct Face {
  size_t s_axis;
  float s_sign;
  size_t t_axis;
  float t_sign;
};
constexpr std::array<Face, kFaces> kFaceAxes{
    {{2, -1, 1, -1}, {2, 1, 1, -1}, {0, 1, 2, 1}, {0, 1, 2, -1}, {0, 1, 1, -1}, {0, -1, 1, -1}}};

int faceOf(const Point& direction) {
  int major = std::abs(direction[1]) >= std::abs(direction[0]) ? 1 : 0;
  if (std::abs(direction[2]) >= std::abs(direction[major])) major = 2;
  return (2 * major) + (direction[major] < 0 ? 1 : 0);
}

Point project(const Point& direction, int face) {
  const auto [s_axis, s_sign, t_axis, t_sign] = kFaceAxes[face];
  const float major = std::abs(direction[face / 2]);
  return {((s_sign * direction[s_axis] / major) + 1) / 2,
          ((t_sign * direction[t_axis] / major) + 1) / 2, 0};
}

// One thread's use of a texture.
class Sampler {
 public:
  Sampler(const Texture& texture, uint32_t request, uint32_t layer, uint32_t offsets)
      : texture_(texture), request_(std::bit_cast<TextureRequest>(request)), offsets_(offsets) {
    const int64_t layers = texture.levels[0].size[2] / (isCube() ? kFaces : 1);
    slice_ = std::max<int64_t>(std::min<int64_t>(layer, layers - 1), 0) * (isCube() ? kFaces : 1);
  }

  // Integer coordinates know no address modes.
  uint32_t fetch(Index index, float level) {
    level_ = &texture_.levels[static_cast<size_t>(confine(level, 0, lastLevel()))];
    for (size_t axis = 0; axis < axes(); ++axis) {
      index[axis] += offset(axis);
      if (index[axis] < 0 || index[axis] >= level_->size[axis]) return 0;
    }
    return texel(index);
  }

  uint32_t sample(Point point, float level) {
    point = enterFace(point);
    if (texture_.level_count == 1) return sampleLevel(point, 0);
    level = confine(level + texture_.level_bias, texture_.min_level, texture_.max_level);
    const auto fixed = static_cast<int>(confine(level, 0, lastLevel()) * kWeightOne);
    const int lower = fixed / kWeightOne;
    if (!texture_.linear_between_levels || fixed % kWeightOne == 0) {
      return sampleLevel(point, (fixed + (kWeightOne / 2)) / kWeightOne);
    }
    return asBits(blend(asFloat(sampleLevel(point, lower)), asFloat(sampleLevel(point, lower + 1)),
                        static_cast<float>(fixed % kWeightOne) / kWeightOne));
  }

  // The corners go anticlockwise, from the one with the lower x and the higher y.
  uint32_t gather(const Point& point) {
    Index index = footprint(enterFace(point)).first;
    if (request_.corner == 1 || request_.corner == 2) ++index[0];
    if (request_.corner < 2) ++index[1];
    return texel(index);
  }

 private:
  [[nodiscard]] bool isCube() const { return request_.axes == TextureRequest::kCube; }
  [[nodiscard]] size_t axes() const { return isCube() ? 2 : request_.axes; }
  [[nodiscard]] float lastLevel() const { return static_cast<float>(texture_.level_count - 1); }
  [[nodiscard]] int64_t offset(size_t axis) const {
    constexpr int kAbove = 32 - kTextureOffsetBits;
    return static_cast<int32_t>(offsets_ >> (axis * kTextureOffsetBits) << kAbove) >> kAbove;
  }

  Point enterFace(const Point& point) {
    if (!isCube()) return point;
    face_ = faceOf(point);
    return project(point, face_);
  }

  [[nodiscard]] float inTexels(float coordinate, size_t axis) const {
    constexpr float kMargin = 1 << kTextureOffsetBits;
    const auto size = static_cast<float>(level_->size[axis]);
    if (texture_.address[axis] == Address::Wrap) coordinate -= std::floor(coordinate);
    if (texture_.address[axis] == Address::Mirror) coordinate -= 2 * std::floor(coordinate / 2);
    if (texture_.normalised_coordinates || isCube()) {
      coordinate *= size;
    } else if (level_ != texture_.levels.data()) {
      coordinate *= size / static_cast<float>(texture_.levels[0].size[axis]);
    }
    return confine(coordinate, -kMargin, (2 * size) + kMargin);
  }

  // The first texel that a linear filter reads, and the weight of the next one along each axis.
  [[nodiscard]] std::pair<Index, Point> footprint(const Point& point) const {
    Index first{};
    Point weights{};
    for (size_t axis = 0; axis < axes(); ++axis) {
      const float halves = std::floor(inTexels(point[axis], axis) * (2 * kWeightOne));
      const int64_t fixed = (static_cast<int64_t>(halves) + 1 - kWeightOne) >> 1;
      first[axis] = (fixed >> kTextureWeightBits) + offset(axis);
      weights[axis] = static_cast<float>(fixed & (kWeightOne - 1)) / kWeightOne;
    }
    return {first, weights};
  }

  uint32_t sampleLevel(const Point& point, size_t level) {
    level_ = &texture_.levels[level];
    if (!texture_.linear) {
      Index index{};
      for (size_t axis = 0; axis < axes(); ++axis) {
        index[axis] = static_cast<int64_t>(std::floor(inTexels(point[axis], axis))) + offset(axis);
      }
      return texel(index);
    }
    const auto [first, weights] = footprint(point);
    std::array<float, 8> taps{};
    size_t count = size_t{1} << axes();
    for (int i = 0; std::cmp_less(i, count); ++i) {
      taps[i] = asFloat(texel({first[0] + (i & 1), first[1] + (i >> 1 & 1), first[2] + (i >> 2)}));
    }
    for (size_t axis = 0; axis < axes(); ++axis) {
      count /= 2;
      for (size_t i = 0; i < count; ++i) {
        taps[i] = blend(taps[2 * i], taps[(2 * i) + 1], weights[axis]);
      }
    }
    return asBits(taps[0]);
  }

  // Moves an index that is beyond an edge to the face that is there, and returns that face.
  int crossSeam(Index& index) const {
    const auto size = static_cast<float>(level_->size[0]);
    const auto centre = [&](size_t i) {
      return (static_cast<float>((2 * index[i]) + 1) / size) - 1;
    };
    const auto [s_axis, s_sign, t_axis, t_sign] = kFaceAxes[face_];
    Point direction{};
    direction[face_ / 2] = face_ % 2 == 0 ? 1 : -1;
    direction[s_axis] = s_sign * centre(0);
    direction[t_axis] = t_sign * centre(1);
    const int face = faceOf(direction);
    const Point point = project(direction, face);
    index = {static_cast<int64_t>(point[0] * size), static_cast<int64_t>(point[1] * size), 0};
    return face;
  }

  [[nodiscard]] uint32_t texel(Index index) const {
    if (request_.channel >= texture_.channels) return texture_.absent[request_.channel];
    const int face = isCube() && texture_.seamless ? crossSeam(index) : face_;
    for (size_t axis = 0; axis < axes(); ++axis) {
      index[axis] = fold(index[axis], level_->size[axis], texture_.address[axis]);
      if (index[axis] < 0) return texture_.border[request_.channel];
    }
    if (axes() < 3) index[2] = std::min<int64_t>(slice_ + face, level_->size[2] - 1);
    return decode(texture_,
                  level_->data + (index[0] << texture_.texel_shift) +
                      (index[1] * level_->row_pitch) + (index[2] * level_->layer_pitch),
                  request_.channel);
  }

  const Texture& texture_;
  const Texture::Level* level_ = texture_.levels.data();
  TextureRequest request_;
  uint32_t offsets_;
  int64_t slice_;
  int face_ = 0;
};

uint32_t sample(const Texture* texture, uint32_t request, float x, float y, float z, uint32_t layer,
                float level, uint32_t offsets) {
  return Sampler(*texture, request, layer, offsets).sample({x, y, z}, level);
}

uint32_t fetch(const Texture* texture, uint32_t request, int32_t x, int32_t y, int32_t z,
               uint32_t layer, float level, uint32_t offsets) {
  return Sampler(*texture, request, layer, offsets).fetch({x, y, z}, level);
}

uint32_t gather(const Texture* texture, uint32_t request, float x, float y, float z, uint32_t layer,
                float /*level*/, uint32_t offsets) {
  return Sampler(*texture, request, layer, offsets).gather({x, y, z});
}

// The level at which the longer of two gradients spans one texel.
float levelOfGradients(const Texture* texture, uint32_t request, float x, float y, float z,
                       float ax, float ay, float az, float bx, float by, float bz) {
  const bool cube = std::bit_cast<TextureRequest>(request).axes == TextureRequest::kCube;
  float longest = 0;
  for (Point slope : {Point{ax, ay, az}, Point{bx, by, bz}}) {
    if (cube) {
      const int face = faceOf({x, y, z});
      const Point from = project({x, y, z}, face);
      const Point to = project({x + slope[0], y + slope[1], z + slope[2]}, face);
      slope = {to[0] - from[0], to[1] - from[1], 0};
    }
    for (size_t axis = 0; axis < slope.size() && (cube || texture->normalised_coordinates);
         ++axis) {
      slope[axis] *= static_cast<float>(texture->levels[0].size[axis]);
    }
    longest = std::max(longest, std::hypot(slope[0], slope[1], slope[2]));
  }
  return std::log2(longest);
}

// A channel in the surface's format. What does not fit saturates.
uint32_t encode(const Texture& surface, uint32_t bits) {
  if (surface.channel_bytes == 4) return bits;
  if (surface.kind == ChannelKind::Float) {
    return std::bit_cast<uint16_t>(static_cast<_Float16>(asFloat(bits)));
  }
  const bool is_signed = surface.kind == ChannelKind::Signed;
  if (surface.normalised_values) {
    const float unit =
        std::isnan(asFloat(bits)) ? 0 : confine(asFloat(bits), is_signed ? -1 : 0, 1);
    return std::lrint(unit * fullScale(surface));
  }
  const auto most = static_cast<int32_t>(fullScale(surface));
  return is_signed ? std::clamp(static_cast<int32_t>(bits), -most - 1, most)
                   : std::min<uint32_t>(bits, most);
}

void storeFormatted(uint32_t r, uint32_t g, uint32_t b, uint32_t a, const Texture* surface,
                    std::byte* texel) {
  const std::array given{r, g, b, a};
  for (size_t channel = 0; channel < surface->channels; ++channel) {
    const uint32_t bits = encode(*surface, given[channel]);
    std::memcpy(texel + (channel * surface->channel_bytes), &bits, surface->channel_bytes);
  }
}

void surfaceFault(Block* block, uint32_t line) {
  raiseFault(block, Fault::Kind::IllegalAddress,
             "an access outside a surface at PTX line " + std::to_string(line));
}

HEDDLE_ROUTINE(TexSample, sample);
HEDDLE_ROUTINE(TexFetch, fetch);
HEDDLE_ROUTINE(TexGather, gather);
HEDDLE_ROUTINE(TexLevel, levelOfGradients);
HEDDLE_ROUTINE(SurfaceFormat, storeFormatted);
HEDDLE_ROUTINE(SurfaceFault, surfaceFault);

}  // namespace
}  // namespace heddle::jit
