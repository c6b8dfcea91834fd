// Textures and surfaces. Surfaces and the commonest fetches are inline code; jit/runtime/sampler.cpp
// does the rest, and gives the same values. A routine gives one channel, so unused ones cost nothing.
#include "translator/texture.h"

#include <bit>
#include <cstddef>
#include <vector>

#include "translator/lower/address.h"
#include "translator/lower/expr.h"
#include "translator/lower/function.h"

namespace heddle::lower {
namespace {

using ptx::Type;
using Shortcut = Texture::Shortcut;
using Exprs = std::vector<Expr>;

constexpr unsigned kChannels = 4;

Expr integer(Emitter& e, uint32_t value) { return {e, e.ir().getInt32(value), true}; }

llvm::Value* pointerAt(Expr address) {
  auto& ir = address.emitter().ir();
  return ir.CreateIntToPtr(address.value(), ir.getPtrTy());
}

Expr load(Expr address, unsigned bits) {
  auto& ir = address.emitter().ir();
  return {address.emitter(), ir.CreateLoad(ir.getIntNTy(bits), pointerAt(address))};
}

// The fields of the Texture behind a handle.
struct Descriptor {
  Expr handle;

  [[nodiscard]] Expr field(size_t offset, unsigned bits) const {
    const Expr value = load(handle + offset, bits);
    markInvariant(llvm::cast<llvm::LoadInst>(value.value()));
    return value;
  }
  [[nodiscard]] Expr byte(size_t offset) const { return field(offset, 8).resized(32).asSigned(); }
  [[nodiscard]] Expr word(size_t offset) const { return field(offset, 32).asSigned(); }
  [[nodiscard]] Expr level(size_t offset, unsigned bits) const {
    return field(offsetof(Texture, levels) + offset, bits).asSigned();
  }
  [[nodiscard]] Expr axis(size_t index, size_t offset) const {
    return word(offsetof(Texture, axes) + (index * sizeof(Texture::Axis)) + offset);
  }
  [[nodiscard]] Expr size(size_t index) const {
    return level(offsetof(Texture::Level, size) + (index * sizeof(int32_t)), 32);
  }
  [[nodiscard]] Expr data() const { return level(offsetof(Texture::Level, data), 64); }
  [[nodiscard]] Expr rowPitch() const { return level(offsetof(Texture::Level, row_pitch), 32); }
  [[nodiscard]] Expr layerPitch() const { return level(offsetof(Texture::Level, layer_pitch), 64); }
  [[nodiscard]] Expr texelShift() const { return byte(offsetof(Texture, texel_shift)) & 7; }
};

Descriptor descriptorOf(Emitter& e, const ptx::Operand& address) {
  return {{e, e.read(address.elements[0], Type::U64)}};
}

// Element `index` of a vector that may have unused ones at its end, or zero after an error.
Expr element(Emitter& e, const ptx::Operand& vector, size_t index, Type type) {
  const bool is_vector = vector.kind == ptx::Operand::Kind::Vector;
  if (index >= (is_vector ? vector.elements.size() : 1)) {
    e.invalid("a vector has too few elements");
    return {e, llvm::Constant::getNullValue(e.typeOf(type))};
  }
  return {e, e.read(is_vector ? vector.elements[index] : vector, type), true};
}

// The operand [handle, {layer, x, y, z}].
struct Position {
  Position(Emitter& e, const ptx::Operand& address, Type type)
      : texture(descriptorOf(e, address)), layer(integer(e, 0)) {
    const auto geometry = e.instruction().which({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
    layered = geometry.starts_with('a');
    cube = geometry.ends_with("cube");
    axes = cube ? 3 : geometry[layered ? 1 : 0] - '0';
    if (address.elements.size() == 1) e.invalid("the coordinates are missing");
    if (address.elements.size() > 2) e.unsupported("a separate sampler");
    if (layered) layer = element(e, address.elements.back(), 0, Type::U32);
    coordinates = vectorOf(e, address.elements.back(), type, layered ? 1 : 0);
  }

  // One value for each axis, and zeros up to three.
  Exprs vectorOf(Emitter& e, const ptx::Operand& vector, Type type, size_t first = 0) const {
    Exprs values(3, Expr(e, llvm::Constant::getNullValue(e.typeOf(type)), true));
    for (size_t i = 0; i < axes; ++i) values[i] = element(e, vector, first + i, type);
    return values;
  }

  [[nodiscard]] llvm::Value* request(unsigned channel, unsigned corner = 0) const {
    const TextureRequest wanted{.axes = cube ? TextureRequest::kCube : static_cast<uint8_t>(axes),
                                .channel = static_cast<uint8_t>(channel),
                                .corner = static_cast<uint8_t>(corner)};
    return layer.emitter().ir().getInt32(std::bit_cast<uint32_t>(wanted));
  }

  Descriptor texture;
  Expr layer;
  Exprs coordinates;
  unsigned axes;
  bool layered;
  bool cube;
};

// The optional operands from `first` on, packed.
Expr readOffsets(Emitter& e, const Position& at, size_t first) {
  Expr packed = integer(e, 0);
  for (size_t i = first; i < e.operandCount(); ++i) {
    if (i > first || e.operand(i).kind != ptx::Operand::Kind::Vector) {
      e.unsupported("depth comparison");
      break;
    }
    for (const auto [axis, offset] : llvm::enumerate(at.vectorOf(e, e.operand(i), Type::S32))) {
      packed = packed | (offset & ((1 << kTextureOffsetBits) - 1)) << (axis * kTextureOffsetBits);
    }
  }
  return packed;
}

Expr readLevel(Emitter& e, const Position& at) {
  if (e.has("level")) return source(e, 2, e.type(1)).toFloat(32);
  if (!e.has("grad")) return integer(e, 0).toFloat(32);
  Values arguments{at.texture.handle.value(), at.request(0)};
  for (const Expr value : at.coordinates) arguments.push_back(value.toFloat(32).value());
  for (const size_t position : {2, 3}) {
    for (const Expr slope : at.vectorOf(e, e.operand(position), Type::F32)) {
      arguments.push_back(slope.value());
    }
  }
  return {e, e.callRoutine("heddle_tex_level", e.ir().getFloatTy(), arguments, Effects::Pure)};
}

llvm::Value* callSampler(std::string_view routine, const Position& at, llvm::Value* request,
                         Expr level, Expr offsets) {
  Emitter& e = level.emitter();
  return e.callRoutine(routine, e.ir().getInt32Ty(),
                       {at.texture.handle.value(), request, at.coordinates[0].value(),
                        at.coordinates[1].value(), at.coordinates[2].value(), at.layer.value(),
                        level.value(), offsets.value()},
                       Effects::Pure);
}

// All channels of a shortcut. `read` gives one, from the address that it has in the first texel.
template <class Read>
Values eachChannel(const Descriptor& texture, Read read) {
  const Expr count = texture.byte(offsetof(Texture, channels));
  Values values{read(texture.data()).value()};
  for (unsigned channel = 1; channel < kChannels; ++channel) {
    const Expr present = count > channel;
    const Expr start = select(present, texture.data() + (channel * 4), texture.data());
    const Expr absent = texture.word(offsetof(Texture, absent) + (channel * sizeof(uint32_t)));
    values.push_back(select(present, read(start), absent).value());
  }
  return values;
}

Expr loadChannel(Expr start, Expr offset) { return load(start + offset.resized(64), 32); }

Values fetchInline(const Position& at) {
  const Expr inside = at.coordinates[0].asUnsigned() < at.texture.size(0);
  const Expr offset = select(inside, at.coordinates[0], 0) << at.texture.texelShift();
  return eachChannel(at.texture,
                     [&](Expr start) { return select(inside, loadChannel(start, offset), 0); });
}

// The coordinate in texels, no more than one outside the image. A NaN is before it.
Expr inTexels(const Position& at, size_t axis) {
  const Expr given = at.coordinates[axis];
  const Expr wraps = at.texture.axis(axis, offsetof(Texture::Axis, wraps)) > 0;
  const Expr scaled = select(wraps, given - floor(given), given) *
                      at.texture.axis(axis, offsetof(Texture::Axis, scale)).asFloat();
  return atMost(select(scaled > -1.0, scaled, -1.0), at.texture.size(axis).toFloat(32) + 1.0);
}

Expr offsetAlong(const Descriptor& texture, size_t axis, Expr index) {
  const Expr folded = select(index < 0, texture.axis(axis, offsetof(Texture::Axis, before)),
                             select(index < texture.size(axis), index,
                                    texture.axis(axis, offsetof(Texture::Axis, after))));
  return axis == 0 ? folded << texture.texelShift() : folded * texture.rowPitch();
}

Values sampleInline(const Position& at, bool linear) {
  constexpr int kOne = 1 << kTextureWeightBits;
  const Descriptor& texture = at.texture;
  Exprs offsets{at.layer};
  if (at.layered) {
    offsets[0] = min(at.layer.asUnsigned(), texture.size(2) - 1).asSigned() *
                 texture.layerPitch().resized(32);
  }
  Exprs weights;
  for (size_t axis = 0; axis < at.axes; ++axis) {
    const Expr position = inTexels(at, axis);
    Exprs indices;
    if (linear) {
      const Expr fixed = (floor(position * (2.0 * kOne)).toInteger(32, true) + (1 - kOne)) >> 1;
      indices = {fixed >> kTextureWeightBits, (fixed >> kTextureWeightBits) + 1};
      weights.push_back((fixed & (kOne - 1)).toFloat(32) * (1.0 / kOne));
    } else {
      indices = {floor(position).toInteger(32, true)};
    }
    const Exprs earlier = std::exchange(offsets, {});
    for (const Expr index : indices) {
      const Expr step = offsetAlong(texture, axis, index);
      for (const Expr offset : earlier) offsets.push_back(offset + step);
    }
  }
  return eachChannel(texture, [&](Expr start) {
    Exprs taps;
    for (const Expr offset : offsets) taps.push_back(loadChannel(start, offset).asFloat());
    for (const Expr weight : weights) {
      const Exprs pairs = std::exchange(taps, {});
      for (size_t i = 0; i < pairs.size(); i += 2) {
        taps.push_back((pairs[i] * (weight.like(1.0) - weight)) + (pairs[i + 1] * weight));
      }
    }
    return taps[0].asUnsigned();
  });
}

// Branches that each give values, and the place where they meet.
class Choice {
 public:
  explicit Choice(Emitter& e) : e_(e), end_(e.function().newBlock()) {}

  template <class Body>
  void when(Expr condition, Body body) {
    auto* taken = e_.function().newBlock();
    auto* next = e_.function().newBlock();
    e_.ir().CreateCondBr(condition.value(), taken, next);
    enter(taken);
    leave(body());
    enter(next);
  }

  Values otherwise(const Values& values) {
    leave(values);
    enter(end_);
    Values merged;
    for (const auto [i, model] : llvm::enumerate(values)) {
      auto* phi = e_.ir().CreatePHI(model->getType(), branches_.size());
      for (const auto& [block, given] : branches_) phi->addIncoming(given[i], block);
      merged.push_back(phi);
    }
    return merged;
  }

 private:
  void enter(llvm::BasicBlock* block) {
    block->moveAfter(e_.ir().GetInsertBlock());
    e_.ir().SetInsertPoint(block);
  }
  void leave(const Values& values) {
    branches_.emplace_back(e_.ir().GetInsertBlock(), values);
    e_.ir().CreateBr(end_);
  }

  Emitter& e_;
  llvm::BasicBlock* end_;
  std::vector<std::pair<llvm::BasicBlock*, Values>> branches_;
};

void writeTexel(Emitter& e, Values values) {
  if (e.has("f16") || e.has("f16x2")) {
    for (auto& value : values) value = Expr(e, value).asFloat().floatToHalf().value();
  }
  if (e.has("f16x2")) {
    values = {packBits(e.ir(), {values[0], values[1]}), packBits(e.ir(), {values[2], values[3]})};
  }
  for (auto& value : values) value = e.ir().CreateBitCast(value, e.typeOf(e.type()));
  e.writeVector(e.operand(0), values, e.type());
  e.writeSecond(0, e.ir().getTrue());  // all memory is resident
}

// Runs `access` on the address of `bytes` in a surface, as the instruction's mode allows.
// It gives `count` values, for which zeros stand outside. With .p, x counts texels.
template <class Access>
Values accessSurface(Emitter& e, const Position& at, unsigned bytes, size_t count, Access access) {
  const Descriptor& surface = at.texture;
  const Expr shift = e.has("p") ? surface.texelShift() : integer(e, std::countr_zero(bytes));
  const Expr x = e.has("p") ? at.coordinates[0] : at.coordinates[0] >> shift;
  Exprs indices{x, at.coordinates[1], at.layered ? at.layer & 0xffff : at.coordinates[2]};
  const Exprs sizes{surface.rowPitch() >> shift, surface.size(1), surface.size(2)};
  Expr inside(e, e.ir().getTrue());
  for (size_t i = 0; i < indices.size(); ++i) {
    if (e.has("clamp")) indices[i] = max(min(indices[i], sizes[i] - 1), 0);
    inside = inside & (indices[i].asUnsigned() < sizes[i]);
  }
  const Expr address = surface.data() + (indices[0] << shift).resized(64) +
                       (indices[1].resized(64) * surface.rowPitch().resized(64)) +
                       (indices[2].resized(64) * surface.layerPitch());
  Choice choice(e);
  choice.when(inside, [&] { return access(address); });
  if (!e.has("clamp") && !e.has("zero")) {
    e.callRoutine("heddle_surface_fault", e.ir().getVoidTy(),
                  {e.call(Intrinsic::CurrentBlock), e.line()}, Effects::NoReturn);
  }
  return choice.otherwise(Values(count, llvm::Constant::getNullValue(e.typeOf(e.type()))));
}

llvm::AtomicRMWInst::BinOp reductionOf(const Emitter& e, bool is_signed) {
  using Rmw = llvm::AtomicRMWInst;
  if (e.has("min")) return is_signed ? Rmw::Min : Rmw::UMin;
  if (e.has("max")) return is_signed ? Rmw::Max : Rmw::UMax;
  if (e.has("add")) return Rmw::Add;
  return e.has("and") ? Rmw::And : Rmw::Or;
}

Expr query(Emitter& e, Descriptor texture) {
  if (e.has("level")) {
    const Expr last = texture.byte(offsetof(Texture, level_count)) - 1;
    const Expr level = min(source(e, 2, Type::U32), last);
    texture.handle = texture.handle + (level * sizeof(Texture::Level)).resized(64);
  }
  if (e.has("width")) return texture.size(0);
  if (e.has("height")) return texture.size(1);
  if (e.has("depth")) return texture.size(2);
  if (e.has("array_size")) return texture.word(offsetof(Texture, layers));
  if (e.has("channel_data_type")) return texture.word(offsetof(Texture, channel_type));
  if (e.has("channel_order")) return texture.word(offsetof(Texture, channel_order));
  if (e.has("memory_layout")) return texture.word(offsetof(Texture, is_array)) ^ 1;
  if (e.has("normalized_coords")) return texture.byte(offsetof(Texture, normalised_coordinates));
  if (e.has("num_mipmap_levels")) return texture.byte(offsetof(Texture, level_count));
  if (e.has("filter_mode")) return texture.byte(offsetof(Texture, linear));
  const auto mode = e.instruction().which({"addr_mode_0", "addr_mode_1", "addr_mode_2"});
  if (mode.empty()) return integer(e, 0);  // no texture is multisampled, and no sampler separate
  return texture.byte(offsetof(Texture, address) + (mode.back() - '0'));
}

}  // namespace

void lowerTexture(Emitter& e) {
  const Position at(e, e.operand(1), e.type(1));
  const bool integers = e.type(1) == Type::S32;
  const size_t required = 2 + (e.has("level") ? 1 : 0) + (e.has("grad") ? 2 : 0);
  const Expr level = readLevel(e, at);
  const Expr offsets = readOffsets(e, at, required);
  if (integers && at.cube) e.invalid("a cubemap needs .f32 coordinates");

  Choice choice(e);
  const auto allows = [&](Shortcut shortcut) {
    return equal(at.texture.byte(offsetof(Texture, shortcut)), static_cast<int>(shortcut));
  };
  if (e.operandCount() == 2 && integers && e.has("1d")) {
    choice.when(allows(Shortcut::Fetch), [&] { return fetchInline(at); });
  } else if (e.operandCount() == 2 && !integers && at.axes <= 2) {
    choice.when(allows(Shortcut::Point), [&] { return sampleInline(at, /*linear=*/false); });
    if (e.type() == Type::F32) {
      choice.when(allows(Shortcut::Linear), [&] { return sampleInline(at, /*linear=*/true); });
    }
  }
  Values values;
  for (unsigned channel = 0; channel < kChannels; ++channel) {
    values.push_back(callSampler(integers ? "heddle_tex_fetch" : "heddle_tex_sample", at,
                                 at.request(channel), level, offsets));
  }
  writeTexel(e, choice.otherwise(values));
}

void lowerTextureGather(Emitter& e) {
  const Position at(e, e.operand(1), Type::F32);
  const size_t channel = std::string_view("rgba").find(e.instruction().which({"r", "g", "b", "a"}));
  const Expr offsets = readOffsets(e, at, 2);
  Values values;
  for (unsigned corner = 0; corner < kChannels; ++corner) {
    values.push_back(callSampler("heddle_tex_gather", at, at.request(channel, corner),
                                 readLevel(e, at), offsets));
  }
  writeTexel(e, values);
}

void lowerTextureQuery(Emitter& e) { setResult(e, query(e, descriptorOf(e, e.operand(1)))); }

void lowerIsType(Emitter& e) {
  const Descriptor texture{source(e, 1, Type::U64)};
  Choice choice(e);
  if (!e.has("samplerref")) {
    choice.when(texture.handle > 0, [&] {
      const Expr is_surface = texture.byte(offsetof(Texture, is_surface));
      return Values{equal(is_surface, e.has("surfref") ? 1 : 0).value()};
    });
  }
  e.write(0, choice.otherwise({e.ir().getFalse()})[0], Type::Pred);
}

void lowerSurfaceLoad(Emitter& e) {
  const unsigned count = lanesOf(e);
  const unsigned bytes = ptx::bytesOf(e.type());
  const Position at(e, e.operand(1), Type::S32);
  const Values loaded = accessSurface(e, at, count * bytes, count, [&](Expr address) {
    Values values;
    for (unsigned i = 0; i < count; ++i) {
      values.push_back(load(address + (i * bytes), 8 * bytes).value());
    }
    return values;
  });
  e.writeVector(e.operand(0), loaded, e.type());
}

void lowerSurfaceStore(Emitter& e) {
  const unsigned bytes = ptx::bytesOf(e.type());
  const Position at(e, e.operand(0), Type::S32);
  Values values = e.readVector(e.operand(1), e.type(), lanesOf(e));
  accessSurface(e, at, values.size() * bytes, 0, [&](Expr address) {
    if (e.has("p")) {
      values.resize(kChannels, e.ir().getInt32(0));
      values.append({at.texture.handle.value(), address.value()});
      e.callRoutine("heddle_surface_format", e.ir().getVoidTy(), values, Effects::Any);
    } else {
      for (const auto [i, value] : llvm::enumerate(values)) {
        e.ir().CreateStore(value, pointerAt(address + (i * bytes)));
      }
    }
    return Values{};
  });
}

void lowerSurfaceReduction(Emitter& e) {
  const Position at(e, e.operand(0), Type::S32);
  auto* value = e.read(1);
  accessSurface(e, at, ptx::bytesOf(e.type()), 0, [&](Expr address) {
    const auto reduce = [&](bool is_signed) {
      e.ir().CreateAtomicRMW(reductionOf(e, is_signed), pointerAt(address), value, {},
                             llvm::AtomicOrdering::Monotonic);
      return Values{};
    };
    Choice choice(e);
    if (e.has("p")) {  // the surface's format gives the sign
      const Expr kind = at.texture.byte(offsetof(Texture, kind));
      choice.when(equal(kind, static_cast<int>(ChannelKind::Signed)), [&] { return reduce(true); });
    }
    return choice.otherwise(reduce(e.has("s32") || e.has("s64")));
  });
}

}  // namespace heddle::lower
