#include "translator/analysis/warp_shape.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include "translator/abi.h"

namespace heddle::analysis {
namespace {

using namespace llvm;

// Its one operand lists the offsets, then the group and the known bits.
constexpr const char* kWarpShape = "heddle.shape";

}  // namespace

void setWarpShape(LoadInst& load, const Shape& shape) {
  Offsets numbers = shape.offsets;
  numbers.insert(numbers.end(), {shape.group, shape.known});
  Constant* list = ConstantDataArray::get(load.getContext(), numbers);
  load.setMetadata(kWarpShape, MDNode::get(load.getContext(), ConstantAsMetadata::get(list)));
}

bool hasWarpShape(const Instruction& load) { return load.hasMetadata(kWarpShape); }

Shape shapeFromWarp(const LoadInst& load, const Lanes& lanes) {
  const auto* list =
      mdconst::extract<ConstantDataArray>(load.getMetadata(kWarpShape)->getOperand(0));
  const unsigned width = lanes.width;
  if (lanes.slot.varying() || lanes.slot.known < Log2_32(width)) return {};
  const unsigned group = std::min<unsigned>(width, list->getElementAsInteger(kWarpSize));
  const auto from = [&](unsigned first) {
    Shape shape = Shape::flat(width, group, trackedBits(load.getType()));
    shape.known = list->getElementAsInteger(kWarpSize + 1);
    for (const auto [lane, offset] : enumerate(shape.offsets))
      offset = list->getElementAsInteger((first + lane) % kWarpSize);
    return shape;
  };
  // The lanes may be any aligned part of the warp.
  Shape shape = from(0);
  for (unsigned first = 0; first < kWarpSize; first += width)
    shape = shapes::meet(shape, from(first), group);
  return shape;
}

}  // namespace heddle::analysis
