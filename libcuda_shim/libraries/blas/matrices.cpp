// Levels 2 and 3, without the general product. A symmetric routine also serves its Hermitian twin.
#include <cstring>

#include "libcuda_shim/libraries/blas/openblas.h"
#include "libcuda_shim/libraries/blas/routine.h"

namespace heddle::libraries::blas {
namespace {

Status gemvOf(Routine routine, const Handle* handle, Operation op, int m, int n, const void* alpha,
              Arrays a, int lda, Arrays x, int incx, const void* beta, Arrays y, int incy,
              int batch) {
  const Checked checked(handle, {op, Size{m}, Size{n}, alpha, a, leading(lda, m), x, Step{incx},
                                 beta, y, Step{incy}, Size{batch}});
  if (!checked) return checked.status;
  return handle->submit(
      [=, alpha = routine.scalar(handle, alpha), beta = routine.scalar(handle, beta)] {
        const Type type = routine.type;
        const bool plain = op == Operation::None;
        const int outputs = plain ? m : n;
        forEachRun(batch, outputs, 8.0 * m * n * batch, [&](auto item, auto first, auto count) {
          const int64_t lowest = incy > 0 ? first * incy : (first + count - outputs) * incy;
          routine.call({op, plain ? count : m, plain ? n : count, alpha,
                        a.at(type, item, plain ? first : first * lda), lda, x.at(type, item), incx,
                        beta, y.at(type, item, lowest), incy});
        });
      });
}

Status gemv(Routine routine, const Handle* handle, Operation op, int m, int n, const void* alpha,
            const void* a, int lda, const void* x, int incx, const void* beta, void* y, int incy) {
  return gemvOf(routine, handle, op, m, n, alpha, a, lda, x, incx, beta, y, incy, 1);
}

Status gemvBatched(Routine routine, const Handle* handle, Operation op, int m, int n,
                   const void* alpha, const void* a, int lda, const void* x, int incx,
                   const void* beta, void* y, int incy, int batch) {
  return gemvOf(routine, handle, op, m, n, alpha, Arrays::listed(a), lda, Arrays::listed(x), incx,
                beta, Arrays::listed(y), incy, batch);
}

Status gemvStrided(Routine routine, const Handle* handle, Operation op, int m, int n,
                   const void* alpha, const void* a, int lda, int64_t a_stride, const void* x,
                   int incx, int64_t x_stride, const void* beta, void* y, int incy,
                   int64_t y_stride, int batch) {
  return gemvOf(routine, handle, op, m, n, alpha, {a, a_stride}, lda, {x, x_stride}, incx, beta,
                {y, y_stride}, incy, batch);
}

Status gbmv(Routine routine, const Handle* handle, Operation op, int m, int n, int below, int above,
            const void* alpha, const void* a, int lda, const void* x, int incx, const void* beta,
            void* y, int incy) {
  return routine.submit(handle, {op, Size{m}, Size{n}, AtLeast{below, 0}, AtLeast{above, 0},
                                 routine.scalar(handle, alpha), a, leading(lda, 1L + below + above),
                                 x, Step{incx}, routine.scalar(handle, beta), y, Step{incy}});
}

Status symv(Routine routine, const Handle* handle, Fill fill, int n, const void* alpha,
            const void* a, int lda, const void* x, int incx, const void* beta, void* y, int incy) {
  return routine.submit(handle, {fill, Size{n}, routine.scalar(handle, alpha), a, leading(lda, n),
                                 x, Step{incx}, routine.scalar(handle, beta), y, Step{incy}});
}

Status sbmv(Routine routine, const Handle* handle, Fill fill, int n, int k, const void* alpha,
            const void* a, int lda, const void* x, int incx, const void* beta, void* y, int incy) {
  return routine.submit(
      handle, {fill, Size{n}, AtLeast{k, 0}, routine.scalar(handle, alpha), a, leading(lda, 1L + k),
               x, Step{incx}, routine.scalar(handle, beta), y, Step{incy}});
}

Status spmv(Routine routine, const Handle* handle, Fill fill, int n, const void* alpha,
            const void* a, const void* x, int incx, const void* beta, void* y, int incy) {
  return routine.submit(handle, {fill, Size{n}, routine.scalar(handle, alpha), a, x, Step{incx},
                                 routine.scalar(handle, beta), y, Step{incy}});
}

// These three also serve the solvers trsv, tbsv and tpsv.
Status trmv(Routine routine, const Handle* handle, Fill fill, Operation op, Diagonal diagonal,
            int n, const void* a, int lda, void* x, int incx) {
  return routine.submit(handle, {fill, op, diagonal, Size{n}, a, leading(lda, n), x, Step{incx}});
}

Status tbmv(Routine routine, const Handle* handle, Fill fill, Operation op, Diagonal diagonal,
            int n, int k, const void* a, int lda, void* x, int incx) {
  return routine.submit(
      handle, {fill, op, diagonal, Size{n}, AtLeast{k, 0}, a, leading(lda, 1L + k), x, Step{incx}});
}

Status tpmv(Routine routine, const Handle* handle, Fill fill, Operation op, Diagonal diagonal,
            int n, const void* a, void* x, int incx) {
  return routine.submit(handle, {fill, op, diagonal, Size{n}, a, x, Step{incx}});
}

Status ger(Routine routine, const Handle* handle, int m, int n, const void* alpha, const void* x,
           int incx, const void* y, int incy, void* a, int lda) {
  return routine.submit(handle, {Size{m}, Size{n}, routine.scalar(handle, alpha), x, Step{incx}, y,
                                 Step{incy}, a, leading(lda, m)});
}

Status syr(Routine routine, const Handle* handle, Fill fill, int n, const void* alpha,
           const void* x, int incx, void* a, int lda) {
  return routine.submit(handle, {fill, Size{n}, routine.realScalar(handle, alpha), x, Step{incx}, a,
                                 leading(lda, n)});
}

Status spr(Routine routine, const Handle* handle, Fill fill, int n, const void* alpha,
           const void* x, int incx, void* a) {
  return routine.submit(handle,
                        {fill, Size{n}, routine.realScalar(handle, alpha), x, Step{incx}, a});
}

Status syr2(Routine routine, const Handle* handle, Fill fill, int n, const void* alpha,
            const void* x, int incx, const void* y, int incy, void* a, int lda) {
  return routine.submit(handle, {fill, Size{n}, routine.scalar(handle, alpha), x, Step{incx}, y,
                                 Step{incy}, a, leading(lda, n)});
}

Status spr2(Routine routine, const Handle* handle, Fill fill, int n, const void* alpha,
            const void* x, int incx, const void* y, int incy, void* a) {
  return routine.submit(
      handle, {fill, Size{n}, routine.scalar(handle, alpha), x, Step{incx}, y, Step{incy}, a});
}

// A complex update takes only the one of the two transpositions that keeps its symmetry.
template <bool kHermitian>
Argument updateOperation(Routine routine, Operation op) {
  const Operation other = kHermitian ? Operation::Transpose : Operation::Adjoint;
  return isComplex(routine.type) && op == other ? Operation{UINT_MAX} : op;
}

template <bool kHermitian>
Status syrk(Routine routine, const Handle* handle, Fill fill, Operation op, int n, int k,
            const void* alpha, const void* a, int lda, const void* beta, void* c, int ldc) {
  const Routine factors{kHermitian ? realOf(routine.type) : routine.type};
  return routine.submit(handle, {fill, updateOperation<kHermitian>(routine, op), Size{n},
                                 AtLeast{k, 0}, factors.scalar(handle, alpha), neededIf(k > 0, a),
                                 leading(lda, op == Operation::None ? n : k),
                                 factors.scalar(handle, beta), c, leading(ldc, n)});
}

template <bool kHermitian>
Status syr2k(Routine routine, const Handle* handle, Fill fill, Operation op, int n, int k,
             const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta,
             void* c, int ldc) {
  const int rows = op == Operation::None ? n : k;
  return routine.submit(
      handle, {fill, updateOperation<kHermitian>(routine, op), Size{n}, AtLeast{k, 0},
               routine.scalar(handle, alpha), neededIf(k > 0, a), leading(lda, rows),
               neededIf(k > 0, b), leading(ldb, rows),
               kHermitian ? routine.realScalar(handle, beta) : routine.scalar(handle, beta), c,
               leading(ldc, n)});
}

// Part of a matrix that a square one multiplies: whole columns from the left, or whole rows.
struct Panel {
  [[nodiscard]] int64_t offset(int64_t leading) const { return row + column * leading; }

  int64_t item, row, column, rows, columns;
};

template <class Body>
void forEachPanel(Side side, int m, int n, int batch, const Body& body) {
  const bool left = side == Side::Left;
  forEachRun(batch, left ? n : m, 1.0 * m * n * (left ? m : n) * batch,
             [&](int64_t item, int64_t first, int64_t count) {
               body(left ? Panel{item, 0, first, m, count} : Panel{item, first, 0, count, n});
             });
}

Status symm(Routine routine, const Handle* handle, Side side, Fill fill, int m, int n,
            const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta,
            void* c, int ldc) {
  const Checked checked(
      handle, {side, fill, Size{m}, Size{n}, alpha, a, leading(lda, side == Side::Left ? m : n), b,
               leading(ldb, m), beta, c, leading(ldc, m)});
  if (!checked) return checked.status;
  return handle->submit(
      [=, alpha = routine.scalar(handle, alpha), beta = routine.scalar(handle, beta)] {
        forEachPanel(side, m, n, 1, [&](const Panel& panel) {
          routine.call({side, fill, panel.rows, panel.columns, alpha, a, lda,
                        advance(b, routine.type, panel.offset(ldb)), ldb, beta,
                        advance(c, routine.type, panel.offset(ldc)), ldc});
        });
      });
}

// Multiplies or divides B by a triangle, into C, which may be B.
Status triangular(Routine routine, const Handle* handle, Side side, Fill fill, Operation op,
                  Diagonal diagonal, int m, int n, const void* alpha, Arrays a, int lda, Arrays b,
                  int ldb, Arrays c, int ldc, int batch) {
  const Checked checked(handle, {side, fill, op, diagonal, Size{m}, Size{n}, alpha, a,
                                 leading(lda, side == Side::Left ? m : n), b, leading(ldb, m), c,
                                 leading(ldc, m), Size{batch}});
  if (!checked) return checked.status;
  return handle->submit([=, alpha = routine.scalar(handle, alpha)] {
    const Type type = routine.type;
    forEachPanel(side, m, n, batch, [&](const Panel& panel) {
      const std::byte* from = b.at(type, panel.item, panel.offset(ldb));
      std::byte* to = c.at(type, panel.item, panel.offset(ldc));
      for (int64_t j = 0; b.data != c.data && j < panel.columns; ++j) {
        std::memcpy(advance(to, type, j * ldc), advance(from, type, j * ldb),
                    panel.rows * sizeOf(type));
      }
      routine.call({side, fill, op, diagonal, panel.rows, panel.columns, alpha,
                    a.at(type, panel.item), lda, to, ldc});
    });
  });
}

Status trmm(Routine routine, const Handle* handle, Side side, Fill fill, Operation op,
            Diagonal diagonal, int m, int n, const void* alpha, const void* a, int lda,
            const void* b, int ldb, void* c, int ldc) {
  return triangular(routine, handle, side, fill, op, diagonal, m, n, alpha, a, lda, b, ldb, c, ldc,
                    1);
}

Status trsm(Routine routine, const Handle* handle, Side side, Fill fill, Operation op,
            Diagonal diagonal, int m, int n, const void* alpha, const void* a, int lda, void* b,
            int ldb) {
  return trmm(routine, handle, side, fill, op, diagonal, m, n, alpha, a, lda, b, ldb, b, ldb);
}

Status trsmBatched(Routine routine, const Handle* handle, Side side, Fill fill, Operation op,
                   Diagonal diagonal, int m, int n, const void* alpha, const void* a, int lda,
                   void* b, int ldb, int batch) {
  return triangular(routine, handle, side, fill, op, diagonal, m, n, alpha, Arrays::listed(a), lda,
                    Arrays::listed(b), ldb, Arrays::listed(b), ldb, batch);
}

#define HEDDLE_SYMMETRIC(function, real, complex) \
  HEDDLE_BLAS_REAL(real##_v2, function, real);    \
  HEDDLE_BLAS_COMPLEX(complex##_v2, function, complex)

[[gnu::used]] void exportNames() {
  HEDDLE_BLAS_ALL(gemv_v2, gemv, gemv);
  HEDDLE_BLAS_ALL(gemvBatched, gemvBatched, gemv);
  HEDDLE_BLAS_ALL(gemvStridedBatched, gemvStrided, gemv);
  HEDDLE_BLAS_ALL(gbmv_v2, gbmv, gbmv);
  HEDDLE_SYMMETRIC(symv, symv, hemv);
  HEDDLE_SYMMETRIC(sbmv, sbmv, hbmv);
  HEDDLE_SYMMETRIC(spmv, spmv, hpmv);
  HEDDLE_BLAS_ALL(trmv_v2, trmv, trmv);
  HEDDLE_BLAS_ALL(trsv_v2, trmv, trsv);
  HEDDLE_BLAS_ALL(tbmv_v2, tbmv, tbmv);
  HEDDLE_BLAS_ALL(tbsv_v2, tbmv, tbsv);
  HEDDLE_BLAS_ALL(tpmv_v2, tpmv, tpmv);
  HEDDLE_BLAS_ALL(tpsv_v2, tpmv, tpsv);
  HEDDLE_SYMMETRIC(ger, ger, gerc);
  HEDDLE_BLAS_COMPLEX(geru_v2, ger, geru);
  HEDDLE_SYMMETRIC(syr, syr, her);
  HEDDLE_SYMMETRIC(spr, spr, hpr);
  HEDDLE_SYMMETRIC(syr2, syr2, her2);
  HEDDLE_SYMMETRIC(spr2, spr2, hpr2);

  HEDDLE_BLAS_ALL(symm_v2, symm, symm);
  HEDDLE_BLAS_COMPLEX(hemm_v2, symm, hemm);
  HEDDLE_BLAS_ALL(syrk_v2, syrk<false>, syrk);
  HEDDLE_BLAS_COMPLEX(herk_v2, syrk<true>, herk);
  HEDDLE_BLAS_ALL(syr2k_v2, syr2k<false>, syr2k);
  HEDDLE_BLAS_COMPLEX(her2k_v2, syr2k<true>, her2k);
  HEDDLE_BLAS_ALL(trmm_v2, trmm, trmm);
  HEDDLE_BLAS_ALL(trsm_v2, trsm, trsm);
  HEDDLE_BLAS_ALL(trsmBatched, trsmBatched, trsm);
}

}  // namespace
}  // namespace heddle::libraries::blas
