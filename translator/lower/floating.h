// What the floating-point families share: formats, pairs, and the modifiers .ftz, .sat and .relu.
#pragma once

#include <functional>
#include <limits>
#include <vector>

#include "translator/lower/expr.h"

namespace heddle::lower {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The element of a floating-point pair, such as f16 for f16x2. Any other type is its own element.
ptx::Type elementOf(ptx::Type type);

// `a`, which is in the format `type`, with a subnormal replaced by a zero of its sign.
Expr flushed(ptx::Type type, Expr a);

// The value after .sat and .relu, if the instruction has them.
Expr limited(const Emitter& e, Expr a);

// The elements of a source, lowest first. Floating-point ones come as floats or doubles, after
// .ftz.
std::vector<Expr> elementsOf(Emitter& e, size_t position, ptx::Type type);

// Sets each element of the result to `operation` of the sources' elements. Halves are computed as
// floats, and then rounded to nearest.
using Floats = const std::vector<Expr>&;
void mapFloats(Emitter& e, const std::function<Expr(Floats)>& operation);

}  // namespace heddle::lower
