// What the lowerings of textures and of surfaces share: the descriptor, and the place in it.
#pragma once

#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "translator/lower/emitter.h"
#include "translator/lower/expr.h"
#include "translator/lower/function.h"
#include "translator/texture.h"

namespace heddle::lower::texturing {

using Exprs = std::vector<Expr>;

inline constexpr unsigned kChannels = 4;

inline Expr integer(Emitter& e, uint32_t value) { return {e, e.ir().getInt32(value), true}; }

inline llvm::Value* pointerAt(Expr address) {
  auto& ir = address.emitter().ir();
  return ir.CreateIntToPtr(address.value(), ir.getPtrTy());
}

inline Expr load(Expr address, unsigned bits) {
  auto& ir = address.emitter().ir();
  return {address.emitter(),
          ir.CreateAlignedLoad(ir.getIntNTy(bits), pointerAt(address), llvm::Align(1))};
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

inline Descriptor descriptorOf(Emitter& e, const ptx::Operand& address) {
  return {{e, e.read(address.elements[0], ptx::Type::U64)}};
}

// Element `index` of a vector that may have unused ones at its end, or zero after an error.
inline Expr element(Emitter& e, const ptx::Operand& vector, size_t index, ptx::Type type) {
  const bool is_vector = vector.kind == ptx::Operand::Kind::Vector;
  if (index >= (is_vector ? vector.elements.size() : 1)) {
    e.invalid("a vector has too few elements");
    return {e, llvm::Constant::getNullValue(e.typeOf(type))};
  }
  return {e, e.read(is_vector ? vector.elements[index] : vector, type), true};
}

// The operand [handle, {layer, x, y, z}].
struct Position {
  Position(Emitter& e, const ptx::Operand& address, ptx::Type type)
      : texture(descriptorOf(e, address)), layer(integer(e, 0)) {
    const auto geometry = e.instruction().which({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
    layered = geometry.starts_with('a');
    cube = geometry.ends_with("cube");
    axes = cube ? 3 : geometry[layered ? 1 : 0] - '0';
    if (address.elements.size() == 1) e.invalid("the coordinates are missing");
    if (address.elements.size() > 2) e.unsupported("a separate sampler");
    if (layered) layer = element(e, address.elements.back(), 0, ptx::Type::U32);
    coordinates = vectorOf(e, address.elements.back(), type, layered ? 1 : 0);
  }

  // One value for each axis, and zeros up to three.
  Exprs vectorOf(Emitter& e, const ptx::Operand& vector, ptx::Type type, size_t first = 0) const {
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

}  // namespace heddle::lower::texturing
