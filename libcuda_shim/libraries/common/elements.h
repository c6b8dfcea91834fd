// Moves runs of elements between the types that arrays have and the four that Heddle computes in.
#pragma once

#include <type_traits>

#include "libcuda_shim/libraries/common/arrays.h"

namespace heddle::libraries {

// The compiler's own complex numbers, which spare each file <complex>.
using ComplexFloat = __complex__ float;
using ComplexDouble = __complex__ double;

template <class T>
inline constexpr bool kIsComplex = !std::is_floating_point_v<T>;

template <class T>
using RealOf = std::remove_cvref_t<decltype(__real__ T())>;
template <class T>
inline constexpr Type kTypeOf =
    kIsComplex<T> ? (sizeof(T) == 8 ? kC : kZ) : (sizeof(T) == 4 ? kS : kD);

template <class T>
T conjugateIf(bool conjugate, T value) {
  if constexpr (kIsComplex<T>) {
    if (conjugate) __imag__ value = -__imag__ value;
  }
  return value;
}

// Calls visit(T()) with the type in which elements of this type are computed.
template <class Visit>
void withWorkType(Type type, const Visit& visit) {
  switch (type) {
    case kD:
    case CUDA_R_32I: return visit(double());
    case kC: return visit(ComplexFloat());
    case kZ: return visit(ComplexDouble());
    default: return visit(float());
  }
}

// Elements `step` apart.
struct Run {
  Type type;
  const void* data;
  int64_t step = 1;
};

// The elements of a vector of `n`, from its logical element `first` on.
inline Run partOf(Run vector, int64_t n, int64_t first) {
  vector.data = advance(vector.data, vector.type, startOf(n, vector.step) + first * vector.step);
  return vector;
}

// T is one of the four. If it is complex, the run has that very type. Writing rounds to the nearest
// value; a type of 8 bits saturates and a 32-bit integer wraps. Copying a fresh Run would wait for
// the stores of the last one.
template <class T>
void read(const Run& from, int64_t count, T* to);
template <class T>
void write(const T* from, int64_t count, const Run& to);

template <class T>
T readOne(Type type, const void* data) {
  T value;
  read({type, data}, 1, &value);
  return value;
}

// How many elements a loop converts at a time.
inline constexpr int64_t kRunLength = 512;

}  // namespace heddle::libraries
