// Level 1: routines on vectors. A count below 1 means an empty vector.
#include <cstring>

#include "libcuda_shim/libraries/blas/elements.h"
#include "libcuda_shim/libraries/blas/openblas.h"
#include "libcuda_shim/libraries/blas/routine.h"

namespace heddle::libraries::blas {
namespace {

Size length(int n) { return {std::max(n, 0)}; }

// Also swap.
Status copy(Routine routine, const Handle* handle, int n, const void* x, int incx, void* y,
            int incy) {
  return routine.submit(handle, {length(n), x, incx, y, incy});
}

Status axpy(Routine routine, const Handle* handle, int n, const void* alpha, const void* x,
            int incx, void* y, int incy) {
  return routine.submit(handle, {length(n), routine.scalar(handle, alpha), x, incx, y, incy});
}

Status rot(Routine routine, const Handle* handle, int n, void* x, int incx, void* y, int incy,
           const void* c, const void* s) {
  return routine.submit(handle, {length(n), x, incx, y, incy, routine.realScalar(handle, c),
                                 routine.realScalar(handle, s)});
}

Status rotm(Routine routine, const Handle* handle, int n, void* x, int incx, void* y, int incy,
            const void* parameters) {
  if (const Checked checked(handle, {length(n), x, y, parameters}); !checked) return checked.status;
  const bool on_host = handle->mode == PointerMode::Host;
  std::array<double, 5> copied{};
  if (on_host) std::memcpy(copied.data(), parameters, copied.size() * sizeOf(routine.type));
  return handle->submit(
      [=] { routine.call({n, x, incx, y, incy, on_host ? copied.data() : parameters}); });
}

// For the routines whose arguments are all scalars.
template <class... Pointers>
Status makeRotation(Routine routine, const Handle* handle, Pointers... scalars) {
  const Status status = routine.submit(handle, {scalars...});
  return handle != nullptr ? handle->deliver(status) : status;
}
constexpr auto kRotg = makeRotation<void*, void*, void*, void*>;
constexpr auto kRotmg = makeRotation<void*, void*, void*, void*, void*>;

template <class Compute>
Status reduce(const Handle* handle, int n, const void* x, const void* y, void* result,
              const Compute& compute) {
  const Checked checked(handle, {neededIf(n > 0, x), neededIf(n > 0, y), result});
  return checked ? handle->deliver(handle->submit(compute)) : checked.status;
}

template <class Result>
Result apply(Routine routine, int n, const void* x, int incx) {
  if (n <= 0 || incx <= 0) return 0;
  return reinterpret_cast<Result (*)(int*, const void*, int*)>(routine.function)(&n, x, &incx);
}

// The sum of magnitudes, or the norm.
Status measure(Routine routine, const Handle* handle, int n, const void* x, int incx,
               void* result) {
  return reduce(handle, n, x, x, result, [=] {
    const Type type = realOf(routine.type);
    const double value =
        type == kS ? apply<float>(routine, n, x, incx) : apply<double>(routine, n, x, incx);
    write(&value, 1, {type, result});
  });
}

// The position of the largest or smallest magnitude, from 1.
template <class Index>
Status find(Routine routine, const Handle* handle, int n, const void* x, int incx, Index* result) {
  return reduce(handle, n, x, x, result, [=] { *result = apply<int>(routine, n, x, incx); });
}

bool isHalf(Type type) { return type == kH || type == CUDA_R_16BF; }

// Whether the Ex routines take vectors of `type`, computed as `execution`.
bool computesAs(Type type, Type execution) {
  const Type real = realOf(type);
  return isHalf(type) ? execution == kS : type == execution && (real == kS || real == kD);
}

// Calls visit(part, first, count, elements) for each run of a vector, converted to T.
template <class T, class Visit>
void forEachPart(Run vector, int64_t n, const Visit& visit) {
  std::array<T, kRunLength> elements;
  for (int64_t first = 0; first < n; first += kRunLength) {
    const int64_t count = std::min(kRunLength, n - first);
    const int64_t offset = startOf(n, vector.step) + first * vector.step;
    const Run part{vector.type, advance(vector.data, vector.type, offset), vector.step};
    read(part, count, elements.data());
    visit(part, first, count, elements.data());
  }
}

template <class T>
void readPart(Run vector, int64_t n, int64_t first, int64_t count, T* to) {
  vector.data = advance(vector.data, vector.type, startOf(n, vector.step) + first * vector.step);
  read(vector, count, to);
}

double dotOfHalves(int n, Run x, Run y) {
  double sum = 0;
  forEachPart<float>(x, n, [&](Run /*part*/, int64_t first, int count, const float* left) {
    std::array<float, kRunLength> right;
    readPart(y, n, first, count, right.data());
    sum += cblas_dsdot(count, left, 1, right.data(), 1);
  });
  return sum;
}

template <bool kConjugate>
Status dotEx(const Handle* handle, int n, const void* x, Type type, int incx, const void* y,
             Type y_type, int incy, void* result, Type result_type, Type execution) {
  if (y_type != type || result_type != type || !computesAs(type, execution)) {
    return refuse("cublasDotEx with these types");
  }
  return reduce(handle, n, x, y, result, [=] {
    if (isComplex(type)) {
      const auto dot = type == kC ? (kConjugate ? cblas_cdotc_sub : cblas_cdotu_sub)
                                  : (kConjugate ? cblas_zdotc_sub : cblas_zdotu_sub);
      return dot(n, x, incx, y, incy, result);
    }
    const double sum = type == kS   ? cblas_sdot(n, static_cast<const float*>(x), incx,
                                                 static_cast<const float*>(y), incy)
                       : type == kD ? cblas_ddot(n, static_cast<const double*>(x), incx,
                                                 static_cast<const double*>(y), incy)
                                    : dotOfHalves(n, {type, x, incx}, {type, y, incy});
    write(&sum, 1, {type, result});
  });
}

template <bool kConjugate>
Status dot(Routine routine, const Handle* handle, int n, const void* x, int incx, const void* y,
           int incy, void* result) {
  const Type type = routine.type;
  return dotEx<kConjugate>(handle, n, x, type, incx, y, type, incy, result, type, type);
}

Status nrm2Ex(const Handle* handle, int n, const void* x, Type type, int incx, void* result,
              Type result_type, Type execution) {
  if (result_type != realOf(type) || !computesAs(result_type, realOf(execution))) {
    return refuse("cublasNrm2Ex with these types");
  }
  if (!isHalf(type)) {
    return measure(choose(type, snrm2_, dnrm2_, scnrm2_, dznrm2_), handle, n, x, incx, result);
  }
  return reduce(handle, n, x, x, result, [=] {
    const Run vector{type, x, incx};
    const double norm = __builtin_sqrt(dotOfHalves(incx > 0 ? n : 0, vector, vector));
    write(&norm, 1, {type, result});
  });
}

Status axpyEx(const Handle* handle, int n, const void* alpha, Type alpha_type, const void* x,
              Type type, int incx, void* y, Type y_type, int incy, Type execution) {
  if (y_type != type || alpha_type != execution || !computesAs(type, execution)) {
    return refuse("cublasAxpyEx with these types");
  }
  if (!isHalf(type)) {
    return axpy(choose(type, saxpy_, daxpy_, caxpy_, zaxpy_), handle, n, alpha, x, incx, y, incy);
  }
  if (const Checked checked(handle, {length(n), alpha, x, y}); !checked) return checked.status;
  return handle->submit([=, factor = handle->scalar(kS, alpha)] {
    forEachPart<float>({type, y, incy}, n, [&](Run part, int64_t first, int count, float* sums) {
      std::array<float, kRunLength> terms;
      readPart({type, x, incx}, n, first, count, terms.data());
      cblas_saxpy(count, readOne<float>(kS, factor.data()), terms.data(), 1, sums, 1);
      write(sums, count, part);
    });
  });
}

// OpenBLAS would turn a NaN into 0 when alpha is 0.
Status scalEx(const Handle* handle, int n, const void* alpha, Type alpha_type, void* x, Type type,
              int incx, Type execution) {
  if (!computesAs(type, execution) || (alpha_type != execution && alpha_type != realOf(type))) {
    return refuse("cublasScalEx with these types");
  }
  const Checked checked(handle, {length(incx > 0 ? n : 0), alpha, x});
  if (!checked) return checked.status;
  return handle->submit([=, scalar = handle->scalar(alpha_type, alpha)] {
    withWorkType(type, [&]<class T>(T /*zero*/) {
      const auto scale = [&](auto factor) {
        forEachPart<T>({type, x, incx}, n, [&](Run part, int64_t, int64_t count, T* elements) {
          for (int64_t i = 0; i < count; ++i) elements[i] *= factor;
          write(elements, count, part);
        });
      };
      using Real = std::remove_cvref_t<decltype(__real__ T())>;
      if (isComplex(alpha_type)) return scale(readOne<T>(alpha_type, scalar.data()));
      scale(readOne<Real>(alpha_type, scalar.data()));
    });
  });
}

template <bool kRealFactor>
Status scal(Routine routine, const Handle* handle, int n, const void* alpha, void* x, int incx) {
  const Type type = routine.type;
  return scalEx(handle, n, alpha, kRealFactor ? realOf(type) : type, x, type, incx, type);
}

#define HEDDLE_FIND(letter, type, what)                                                           \
  HEDDLE_EXPORT("cublasI" #letter #what "_v2", Bound<find<int>, type, i##letter##what##_>::call); \
  HEDDLE_EXPORT("cublasI" #letter #what "_v2_64",                                                 \
                Wide<Bound<find<int64_t>, type, i##letter##what##_>::call>::call)

[[gnu::used]] void exportNames() {
  HEDDLE_BLAS_ALL(copy_v2, copy, copy);
  HEDDLE_BLAS_ALL(swap_v2, copy, swap);
  HEDDLE_BLAS_ALL(axpy_v2, axpy, axpy);
  HEDDLE_BLAS_TYPED(scal_v2, scal<false>);
  HEDDLE_BLAS_IN(C, sscal_v2, scal<true>, nullptr);
  HEDDLE_BLAS_IN(Z, dscal_v2, scal<true>, nullptr);
  HEDDLE_BLAS_REAL(rot_v2, rot, rot);
  HEDDLE_BLAS_IN(C, srot_v2, rot, csrot_);
  HEDDLE_BLAS_IN(Z, drot_v2, rot, zdrot_);
  HEDDLE_BLAS_REAL(rotm_v2, rotm, rotm);
  HEDDLE_EXPORT("cublasSrotg_v2", Bound<kRotg, kS, srotg_>::call);
  HEDDLE_EXPORT("cublasDrotg_v2", Bound<kRotg, kD, drotg_>::call);
  HEDDLE_EXPORT("cublasSrotmg_v2", Bound<kRotmg, kS, srotmg_>::call);
  HEDDLE_EXPORT("cublasDrotmg_v2", Bound<kRotmg, kD, drotmg_>::call);

  HEDDLE_BLAS_REAL(asum_v2, measure, asum);
  HEDDLE_BLAS_IN(S, casum_v2, measure, scasum_);
  HEDDLE_BLAS_IN(D, zasum_v2, measure, dzasum_);
  HEDDLE_BLAS_REAL(nrm2_v2, measure, nrm2);
  HEDDLE_BLAS_IN(S, cnrm2_v2, measure, scnrm2_);
  HEDDLE_BLAS_IN(D, znrm2_v2, measure, dznrm2_);
  HEDDLE_BLAS_REAL(dot_v2, dot<false>, dot);
  HEDDLE_BLAS_IN(C, dotu_v2, dot<false>, nullptr);
  HEDDLE_BLAS_IN(Z, dotu_v2, dot<false>, nullptr);
  HEDDLE_BLAS_IN(C, dotc_v2, dot<true>, nullptr);
  HEDDLE_BLAS_IN(Z, dotc_v2, dot<true>, nullptr);
  HEDDLE_FIND(s, kS, amax);
  HEDDLE_FIND(d, kD, amax);
  HEDDLE_FIND(c, kC, amax);
  HEDDLE_FIND(z, kZ, amax);
  HEDDLE_FIND(s, kS, amin);
  HEDDLE_FIND(d, kD, amin);
  HEDDLE_FIND(c, kC, amin);
  HEDDLE_FIND(z, kZ, amin);

  HEDDLE_BLAS("AxpyEx", axpyEx);
  HEDDLE_BLAS("DotEx", dotEx<false>);
  HEDDLE_BLAS("DotcEx", dotEx<true>);
  HEDDLE_BLAS("Nrm2Ex", nrm2Ex);
  HEDDLE_BLAS("ScalEx", scalEx);
}

}  // namespace
}  // namespace heddle::libraries::blas
