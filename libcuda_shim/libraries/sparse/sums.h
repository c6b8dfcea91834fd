// Sums and products of sparse matrices, whose patterns are part of the result.
#pragma once

#include "libcuda_shim/libraries/sparse/staging.h"

namespace heddle::libraries::sparse {

// Its columns ascend within each row. It keeps entries that happen to be zero.
struct Computed {
  Rows rows;
  Scratch values;  // of the type in which it was computed
};

// Without values, a sum gives only its offsets, and a product only its pattern.
template <class T>
struct Operand {
  const Rows& rows;
  const T* values = nullptr;
};

// alpha * a + beta * b. The operands' columns must ascend too.
template <class T>
Computed sumOf(Factors<T> factors, Operand<T> a, Operand<T> b);
template <class T>
Computed productOf(Operand<T> a, Operand<T> b);

// Writes the values to the program's matrix, in its own type.
void storeComputedValues(const Job& job, const Computed& computed, Type compute, const Sparse& to);

}  // namespace heddle::libraries::sparse
