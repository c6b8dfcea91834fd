// What the handle of a texture or surface points to. The APIs fill it in, and kernels read it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace heddle {

enum class ChannelKind : uint8_t { Unsigned, Signed, Float };

// It does not change while a kernel may read it.
struct Texture {
  // Numbered as in both APIs.
  enum class Address : uint8_t { Wrap, Clamp, Mirror, Border };
  // What generated code may do without a routine. All but None mean one level without sRGB,
  // in less than 2 GiB, where a whole word may be read at each channel.
  enum class Shortcut : uint8_t {
    None,
    Fetch,   // linear memory
    Point,   // an image whose axes clamp or wrap
    Linear,  // the same, filtered
  };

  struct Level {
    std::byte* data = nullptr;
    uint64_t layer_pitch = 0;
    uint32_t row_pitch = 0;
    std::array<int32_t, 3> size{};  // the third counts slices, or layers times faces
  };
  // One axis of the first level, prepared for the shortcuts.
  struct Axis {
    float scale = 1;  // from a coordinate to texels
    uint32_t wraps = 0;
    int32_t before = 0;  // the texel that stands for those before the first
    int32_t after = 0;   // and for those after the last
  };
  static constexpr size_t kMaxLevels = 18;

  Shortcut shortcut = Shortcut::None;
  bool is_surface = false;
  ChannelKind kind = ChannelKind::Unsigned;
  uint8_t channels = 1;
  uint8_t channel_bytes = 4;
  uint8_t texel_shift = 2;  // log2 of a texel's bytes
  uint8_t level_count = 1;
  bool normalised_values = false;
  bool normalised_coordinates = false;
  bool srgb = false;
  bool linear = false;
  bool linear_between_levels = false;
  bool seamless = false;
  std::array<Address, 3> address{Address::Border, Address::Border, Address::Border};
  std::array<Axis, 2> axes{};
  std::array<uint32_t, 4> absent{};  // the bits that a channel gives if the format lacks it
  std::array<uint32_t, 4> border{};
  float level_bias = 0;
  float min_level = 0;
  float max_level = 0;
  // Only txq and suq read these.
  uint32_t layers = 0;
  uint32_t channel_type = 0;
  uint32_t channel_order = 0;
  uint32_t is_array = 0;
  std::array<Level, kMaxLevels> levels{};

  [[nodiscard]] bool givesFloats() const { return kind == ChannelKind::Float || normalised_values; }
};

// What a sampling routine is asked for. It is passed as a 32-bit integer.
struct TextureRequest {
  static constexpr uint8_t kCube = 4;
  uint8_t axes = 0;  // 1 to 3, or kCube
  uint8_t channel = 0;
  uint8_t corner = 0;  // of tld4
  uint8_t unused = 0;
};

// A filter's weights have this many bits after the point.
inline constexpr int kTextureWeightBits = 8;
// Each of an instruction's offsets is a signed field of this many bits, the first lowest.
inline constexpr int kTextureOffsetBits = 4;

}  // namespace heddle
