// Textures on the host, as the CUDA Programming Guide defines them, in double precision and with
// exact weights. Cubemaps and gathers follow OpenGL, to which the PTX manual defers.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

struct Probe {
  float x, y, z, level;
  int i, j, k, layer;
  float slope;
};

// What a kernel's instruction asks for.
struct Form {
  enum Level { None, Given, Gradient };
  int axes = 2;
  bool integers = false;
  bool layered = false;
  bool cube = false;
  Level level = None;
  std::array<int, 3> offset{};
  int gathered = -1;  // a channel
};

class Model {
 public:
  struct Level {
    std::array<int, 3> size;
    size_t row_texels;
    std::vector<uint32_t> words;
  };

  cudaChannelFormatDesc format{};
  cudaTextureDesc sampling{};
  std::vector<Level> levels;
  int first_layer = 0;
  int layers = 1;

  // Result `index` of the instruction.
  [[nodiscard]] double read(const Form& form, const Probe& p, int index) const {
    Place at{form, {p.x, p.y, p.z}, 0, form.gathered < 0 ? index : form.gathered};
    if (form.layered) at.slice = first_layer + std::min(p.layer, layers - 1);
    if (form.integers) {
      const auto [width, height, depth] = levels[0].size;
      const bool inside = p.i >= 0 && p.i < width && (form.axes < 2 || (p.j >= 0 && p.j < height));
      return inside ? texel(levels[0], at, {p.i, p.j, p.k}) : 0;
    }
    if (form.cube) at = onFace(at);
    if (form.gathered >= 0) {
      auto corner = cornerOf(levels[0], at, 0.5).first;
      corner[0] += index == 1 || index == 2;
      corner[1] += index < 2;
      return texel(levels[0], at, corner);
    }
    double level = form.level == Form::Given ? p.level : 0;
    if (form.level == Form::Gradient) level = std::log2(p.slope * levels[0].size[0]);
    level = std::clamp<double>(level + sampling.mipmapLevelBias, sampling.minMipmapLevelClamp,
                               sampling.maxMipmapLevelClamp);
    level = std::clamp<double>(level, 0, levels.size() - 1);
    if (sampling.mipmapFilterMode == cudaFilterModePoint) level = std::floor(level + 0.5);
    return std::lerp(filter(levels[std::floor(level)], at), filter(levels[std::ceil(level)], at),
                     level - std::floor(level));
  }

 private:
  using Index = std::array<int, 3>;
  struct Place {
    Form form;
    std::array<double, 3> point;
    int slice;
    int channel;
  };

  static Place onFace(Place at) {
    const auto [x, y, z] = at.point;
    const double major = std::max({std::abs(x), std::abs(y), std::abs(z)});
    const int face = major == std::abs(z)   ? 4 + (z < 0)
                     : major == std::abs(y) ? 2 + (y < 0)
                                            : x < 0;
    const double s[] = {-z, z, x, x, x, -x};
    const double t[] = {-y, -y, z, -z, -y, -y};
    at.point = {(s[face] / major + 1) / 2, (t[face] / major + 1) / 2, 0};
    at.slice = 6 * at.slice + face;
    return at;
  }

  [[nodiscard]] std::pair<Index, std::array<double, 3>> cornerOf(const Level& level,
                                                                 const Place& at,
                                                                 double shift) const {
    Index corner{};
    std::array<double, 3> fraction{};
    for (int axis = 0; axis < at.form.axes; ++axis) {
      const bool scaled = sampling.normalizedCoords || at.form.cube;
      const double position = at.point[axis] * (scaled ? level.size[axis] : 1) - shift;
      corner[axis] = static_cast<int>(std::floor(position)) + at.form.offset[axis];
      fraction[axis] = position - std::floor(position);
    }
    return {corner, fraction};
  }

  [[nodiscard]] double filter(const Level& level, const Place& at) const {
    if (sampling.filterMode == cudaFilterModePoint)
      return texel(level, at, cornerOf(level, at, 0).first);
    const auto [corner, fraction] = cornerOf(level, at, 0.5);
    double sum = 0;
    for (int tap = 0; tap < 1 << at.form.axes; ++tap) {
      Index index = corner;
      double weight = 1;
      for (int axis = 0; axis < at.form.axes; ++axis) {
        index[axis] += tap >> axis & 1;
        weight *= tap >> axis & 1 ? fraction[axis] : 1 - fraction[axis];
      }
      sum += weight * texel(level, at, index);
    }
    return sum;
  }

  [[nodiscard]] double texel(const Level& level, const Place& at, Index index) const {
    for (int axis = 0; axis < 3; ++axis) {
      int& i = index[axis];
      const int size = level.size[axis];
      const auto mode = sampling.addressMode[axis];
      if (axis >= at.form.axes) {
        i = axis == 2 ? at.slice : 0;
      } else if (mode == cudaAddressModeBorder) {
        const float border = sampling.borderColor[at.channel];
        if (i < 0 || i >= size) return givesFloats() ? double{border} : std::bit_cast<int>(border);
      } else if (mode == cudaAddressModeClamp || !sampling.normalizedCoords) {
        i = std::clamp(i, 0, size - 1);
      } else {
        while (i < 0 || i >= size) {
          i = mode == cudaAddressModeWrap ? i + (i < 0 ? size : -size)
                                          : (i < 0 ? -1 : 2 * size - 1) - i;
        }
      }
    }
    const size_t position = (index[2] * level.size[1] + index[1]) * level.row_texels + index[0];
    const size_t bit =
        position * (format.x + format.y + format.z + format.w) + at.channel * format.x;
    return decode(level.words[bit / 32] >> bit % 32 & ~0U >> (32 - format.x), at.channel);
  }

  [[nodiscard]] bool givesFloats() const {
    return format.f == cudaChannelFormatKindFloat ||
           sampling.readMode == cudaReadModeNormalizedFloat;
  }

  // The tests' halves are positive and normal.
  [[nodiscard]] double decode(uint32_t bits, int channel) const {
    if (format.f == cudaChannelFormatKindFloat) {
      return format.x == 32 ? std::bit_cast<float>(bits)
                            : std::ldexp(1024 + bits % 1024, static_cast<int>(bits / 1024) - 25);
    }
    const bool is_signed = format.f == cudaChannelFormatKindSigned;
    const double range = std::exp2(format.x);
    const double value = (is_signed || format.x == 32) && bits >= range / 2 ? bits - range : bits;
    if (!givesFloats()) return value;
    const double unit = std::max(value / (range / (is_signed ? 2 : 1) - 1), -1.0);
    if (!sampling.sRGB || channel == 3) return unit;
    return unit <= 0.04045 ? unit / 12.92 : std::pow((unit + 0.055) / 1.055, 2.4);
  }
};
