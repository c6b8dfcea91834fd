// Compilers spell expf as steps that suit a GPU: they split off a power of two by a product that
// rounds down, and leave the rest to ex2, which on a CPU must split again. If only the product of
// the two factors is used, any others with that product will do:
//
//   shl.b32 s, whole, 23;                shl.b32 _, whole, 23;
//   ex2.approx.ftz.f32 e, rest;    ->    ex2.approx.ftz.f32 e, s, x;   // sets both e and s
//   mul.f32 d, e, s;                     mul.f32 d, e, s;
//
// The choice is made on the PTX, so every tier and tool rounds alike.
#pragma once

#include <cstddef>

namespace heddle::ptx {
struct Body;
}

namespace heddle::lower {

// The operands of such an ex2.
inline constexpr size_t kExponentialOperands = 3;

void joinExponentials(ptx::Body& body);

}  // namespace heddle::lower
