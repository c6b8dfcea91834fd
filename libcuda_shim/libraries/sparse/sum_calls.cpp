// SpGEMM in both its forms, and csrgeam2.
#include <memory>

#include "libcuda_shim/libraries/sparse/legacy.h"
#include "libcuda_shim/libraries/sparse/sums.h"

namespace heddle::libraries::sparse {
namespace {

// What one step of a product leaves to the next.
struct Steps : Descriptor {
  std::shared_ptr<int64_t> terms;
  Stream counted_in = nullptr;
  std::shared_ptr<Computed> result;
  Type compute = kS;
};

struct Multiplication {
  [[nodiscard]] Status validate() const {
    HEDDLE_SPARSE_CHECK(checkOperations({of_a, of_b}));
    if (c.format != CUSPARSE_FORMAT_CSR || std::max({a.batch, b.batch, c.batch}) > 1) {
      return notSupported<Status>("an SpGEMM whose result is not one CSR matrix");
    }
    return require(a.height(transposes(of_a)) == c.rows && b.width(transposes(of_b)) == c.columns &&
                       a.width(transposes(of_a)) == b.height(transposes(of_b)),
                   "was given operands whose sizes do not agree");
  }

  [[nodiscard]] std::pair<Rows, Rows> patterns(const Job& job) const {
    a.checkPattern(job, Use::Read);
    b.checkPattern(job, Use::Read);
    return {rowsOf(a, transposes(of_a)), rowsOf(b, transposes(of_b))};
  }

  [[nodiscard]] Computed run(const Job& job, Type compute) const {
    const auto [left, right] = patterns(job);
    a.checkValues(job, Use::Read);
    b.checkValues(job, Use::Read);
    Computed result;
    withWorkType(compute, [&]<class T>(T /*zero*/) {
      result = productOf<T>({left, StagedValues<T>(a, left, conjugates(of_a)).data},
                            {right, StagedValues<T>(b, right, conjugates(of_b)).data});
    });
    return result;
  }

  Operation of_a;
  Operation of_b;
  Sparse a;
  Sparse b;
  Sparse c;
};

// A step without its buffer only asks for the buffer's size.
Status estimateFor(Handle* handle, Operation of_a, Operation of_b, const Sparse* a, const Sparse* b,
                   Sparse* c, int /*algorithm*/, Steps* steps, size_t* size, void* buffer) {
  const Multiplication product{of_a, of_b, *a, *b, *c};
  HEDDLE_SPARSE_CHECK(product.validate());
  if (buffer == nullptr) return giveResult(size, kBufferBytes);
  steps->terms = std::make_shared<int64_t>();
  steps->counted_in = handle->stream;
  return submit(*handle, [product, terms = steps->terms](const Job& job) {
    const auto [left, right] = product.patterns(job);
    int64_t count = 0;
    for (int64_t at = left.begin(0), end = left.begin(left.height); at < end; ++at) {
      count += right.end(left.columns[at]) - right.begin(left.columns[at]);
    }
    *terms = count;
  });
}

Status estimate(Handle* handle, Operation of_a, Operation of_b, const void* /*alpha*/,
                const Sparse* a, const Sparse* b, const void* /*beta*/, Sparse* c, Type /*compute*/,
                int algorithm, Steps* steps, size_t* size, void* buffer) {
  return estimateFor(handle, of_a, of_b, a, b, c, algorithm, steps, size, buffer);
}

Status getTerms(Steps* steps, int64_t* terms) {
  HEDDLE_SPARSE_CHECK(require(steps->terms != nullptr, "needs the estimation of work first"));
  if (!synchronize(steps->counted_in)) return CUSPARSE_STATUS_EXECUTION_FAILED;
  return giveResult(terms, *steps->terms);
}

Status estimateMemory(Handle* /*handle*/, Operation, Operation, const void*, const Sparse*,
                      const Sparse*, const void*, Sparse*, Type, int, Steps*, float /*fraction*/,
                      size_t* own_size, void* own_buffer, size_t* compute_size) {
  return giveResult(own_buffer == nullptr ? own_size : compute_size, kBufferBytes);
}

// The program learns the result's size from its descriptor, and then gives that its arrays.
Status findResult(const Handle& handle, Steps& steps, Sparse& c,
                  std::function<Computed(const Job&)> work) {
  const auto result = std::make_shared<Computed>();
  HEDDLE_SPARSE_CHECK(submitAndWait(handle, [=](const Job& job) { *result = work(job); }));
  if (!c.major.is_wide && result->rows.count >= INT32_MAX)
    return CUSPARSE_STATUS_INSUFFICIENT_RESOURCES;
  steps.result = result;
  c.count = result->rows.count;
  return kSuccess;
}

Status compute(Handle* handle, Operation of_a, Operation of_b, const void* alpha, const Sparse* a,
               const Sparse* b, const void* beta, Sparse* c, Type type, int /*algorithm*/,
               Steps* steps, size_t* size, void* buffer) {
  const Multiplication product{of_a, of_b, *a, *b, *c};
  const Scaling scaling(*handle, type, alpha, beta);
  HEDDLE_SPARSE_CHECK(product.validate());
  HEDDLE_SPARSE_CHECK(scaling.validate({a->type, b->type, c->type}));
  if (buffer == nullptr) return giveResult(size, kBufferBytes);
  steps->compute = type;
  return findResult(*handle, *steps, *c, [=](const Job& job) { return product.run(job, type); });
}

// C's values are those of the product's pattern, whatever its own was.
void addProduct(const Job& job, const Computed& product, const Scaling& scaling, const Sparse& c) {
  c.checkValues(job, Use::Write);
  scaling.withFactors(job, [&]<class T>(Factors<T> factors) {
    const StagedValues<T> old(c, product.rows);
    const T* terms = product.values.data<T>();
    for (int64_t at = 0; at < product.rows.count; ++at) factors.update(old.data[at], terms[at]);
    old.writeBack();
  });
}

Status checkResult(const Steps& steps, const Sparse& c) {
  return require(steps.result && c.format == CUSPARSE_FORMAT_CSR &&
                     steps.result->rows.height == c.rows && steps.result->rows.count == c.count,
                 "needs the earlier steps first, on the same matrices");
}

// As on a GPU, only this step applies the factors.
Status copy(Handle* handle, Operation, Operation, const void* alpha, const Sparse*, const Sparse*,
            const void* beta, Sparse* c, Type /*compute*/, int /*algorithm*/, Steps* steps) {
  HEDDLE_SPARSE_CHECK(checkResult(*steps, *c));
  const Scaling scaling(*handle, steps->compute, alpha, beta);
  HEDDLE_SPARSE_CHECK(scaling.validate({c->type}));
  return submit(*handle, [result = steps->result, scaling, c = *c](const Job& job) {
    storePattern(job, result->rows, c);
    addProduct(job, *result, scaling, c);
  });
}

Status findPattern(Handle* handle, Operation of_a, Operation of_b, const Sparse* a, const Sparse* b,
                   Sparse* c, int /*algorithm*/, Steps* steps, size_t* size2, void* buffer2,
                   size_t* size3, void* /*buffer3*/, size_t* size4, void* /*buffer4*/) {
  const Multiplication product{of_a, of_b, *a, *b, *c};
  HEDDLE_SPARSE_CHECK(product.validate());
  if (buffer2 == nullptr) {
    for (size_t* size : {size2, size3, size4}) HEDDLE_SPARSE_CHECK(giveResult(size, kBufferBytes));
    return kSuccess;
  }
  steps->compute = kS;
  return findResult(*handle, *steps, *c, [=](const Job& job) {
    const auto [left, right] = product.patterns(job);
    return productOf<float>({left}, {right});
  });
}

Status copyPattern(Handle* handle, Operation, Operation, const Sparse*, const Sparse*, Sparse* c,
                   int /*algorithm*/, Steps* steps, size_t* size, void* buffer) {
  if (buffer == nullptr) return giveResult(size, kBufferBytes);
  HEDDLE_SPARSE_CHECK(checkResult(*steps, *c));
  return submit(*handle, [result = steps->result, c = *c](const Job& job) {
    storePattern(job, result->rows, c);
  });
}

Status computeAgain(Handle* handle, Operation of_a, Operation of_b, const void* alpha,
                    const Sparse* a, const Sparse* b, const void* beta, Sparse* c, Type type,
                    int /*algorithm*/, Steps* steps) {
  const Multiplication product{of_a, of_b, *a, *b, *c};
  const Scaling scaling(*handle, type, alpha, beta);
  HEDDLE_SPARSE_CHECK(product.validate());
  HEDDLE_SPARSE_CHECK(scaling.validate({a->type, b->type, c->type}));
  HEDDLE_SPARSE_CHECK(checkResult(*steps, *c));
  return submit(*handle, [=](const Job& job) {
    const Computed result = product.run(job, type);
    if (result.rows.count != product.c.count)
      throw BadArray{"was given a matrix with a new pattern"};
    addProduct(job, result, scaling, product.c);
  });
}

Status countSum(Handle* handle, int m, int n, const Properties* of_a, int a_count,
                const int* a_offsets, const int* a_indices, const Properties* of_b, int b_count,
                const int* b_offsets, const int* b_indices, const Properties* of_c, int* offsets,
                int* total, void* /*buffer*/) {
  const Sparse a = csrOf(m, n, a_count, *of_a, {kS, nullptr, a_offsets, a_indices});
  const Sparse b = csrOf(m, n, b_count, *of_b, {kS, nullptr, b_offsets, b_indices});
  const Sparse c = csrOf(m, n, 0, *of_c, {kS, nullptr, offsets, nullptr});
  HEDDLE_SPARSE_CHECK(checkGeneral(*of_a, a));
  HEDDLE_SPARSE_CHECK(checkGeneral(*of_b, b));
  return submitForResult(*handle, CUDA_R_32I, total, [=](const Job& job, void* place) {
    a.checkPattern(job, Use::Read);
    b.checkPattern(job, Use::Read);
    storeCounts(job, sumOf<float>({}, {rowsOf(a)}, {rowsOf(b)}).rows, c, place);
  });
}

Status add(const Handle& handle, const Scaling& scaling, const Sparse& a, const Sparse& b,
           const Sparse& c) {
  HEDDLE_SPARSE_CHECK(scaling.validate({}));
  return submit(handle, [=](const Job& job) {
    a.check(job);
    b.check(job);
    const Rows first = rowsOf(a);
    const Rows second = rowsOf(b);
    scaling.withFactors(job, [&]<class T>(Factors<T> factors) {
      const Computed sum = sumOf<T>(factors, {first, static_cast<const T*>(a.values)},
                                    {second, static_cast<const T*>(b.values)});
      storePattern(job, sum.rows, c);
      storeComputedValues(job, sum, c.type, c);
    });
  });
}

template <Type kType>
Status csrgeam2(Handle* handle, int m, int n, const void* alpha, const Properties* of_a,
                int a_count, const void* a_values, const int* a_offsets, const int* a_indices,
                const void* beta, const Properties* of_b, int b_count, const void* b_values,
                const int* b_offsets, const int* b_indices, const Properties* of_c, void* values,
                int* offsets, int* indices, void* /*buffer*/) {
  const Sparse a = csrOf(m, n, a_count, *of_a, {kType, a_values, a_offsets, a_indices});
  const Sparse b = csrOf(m, n, b_count, *of_b, {kType, b_values, b_offsets, b_indices});
  HEDDLE_SPARSE_CHECK(checkGeneral(*of_a, a));
  HEDDLE_SPARSE_CHECK(checkGeneral(*of_b, b));
  return add(*handle, {*handle, kType, alpha, beta}, a, b,
             csrOf(m, n, 0, *of_c, {kType, values, offsets, indices}));
}

[[gnu::used]] void exportNames() {
  HEDDLE_SPARSE(SpGEMM_createDescr, createDefault<Steps>);
  HEDDLE_SPARSE(SpGEMM_destroyDescr, destroy<Steps>);
  HEDDLE_SPARSE(SpGEMM_workEstimation, estimate);
  HEDDLE_SPARSE(SpGEMM_getNumProducts, getTerms);
  HEDDLE_SPARSE(SpGEMM_estimateMemory, estimateMemory);
  HEDDLE_SPARSE(SpGEMM_compute, compute);
  HEDDLE_SPARSE(SpGEMM_copy, copy);
  HEDDLE_SPARSE(SpGEMMreuse_workEstimation, estimateFor);
  HEDDLE_SPARSE(SpGEMMreuse_nnz, findPattern);
  HEDDLE_SPARSE(SpGEMMreuse_copy, copyPattern);
  HEDDLE_SPARSE(SpGEMMreuse_compute, computeAgain);
  HEDDLE_SPARSE(Xcsrgeam2Nnz, countSum);
  HEDDLE_SPARSE_ALL(csrgeam2, csrgeam2);
  HEDDLE_SPARSE_BUFFER_SIZE_ALL(csrgeam2_bufferSizeExt);
}

}  // namespace
}  // namespace heddle::libraries::sparse
