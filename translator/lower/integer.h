// Integer operations that several families share. Each is defined for every input.
#pragma once

#include "translator/lower/expr.h"

namespace heddle::lower {

// `count` is an unsigned 32-bit value; past the width, every bit is shifted out.
Expr shiftLeft(Expr a, Expr count);
Expr shiftRight(Expr a, Expr count);

// Two values of half the width in one.
Expr join(Expr high, Expr low);

// `a`, limited to the range of an integer of `bits` bits. Its type stays.
Expr clampToRange(Expr a, unsigned bits, bool is_signed);

}  // namespace heddle::lower
