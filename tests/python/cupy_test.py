"""CuPy's array operations and user kernels, against NumPy."""

import cupy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_ufuncs_broadcast_and_promote(rng):
    x = rng.uniform(0.1, 3, (67, 129)).astype(np.float32)
    y = rng.integers(-9, 9, 129)

    def formula(xp, x, y):
        return xp.exp(xp.sin(x)) * y + xp.sqrt(x.T).T

    assert_allclose(
        formula(cp, cp.array(x), cp.array(y)).get(), formula(np, x, y), rtol=1e-5, atol=1e-5
    )


def test_complex_and_half_numbers(rng):
    z = rng.normal(size=300) + 1j * rng.normal(size=300)
    assert_allclose(cp.log(cp.array(z)).get(), np.log(z), rtol=1e-12)
    half = z.real.astype(np.float16)
    assert_array_equal(cp.square(cp.array(half)).get(), np.square(half))


def test_reductions(rng):
    x = rng.normal(size=(301, 517))
    device = cp.array(x)
    assert_allclose(device.sum().get(), x.sum(), rtol=1e-10)
    assert_allclose(device.mean(axis=0).get(), x.mean(axis=0), atol=1e-13)
    assert_array_equal(device.max(axis=1).get(), x.max(axis=1))
    assert int(device.argmin()) == x.argmin()


def test_indexing(rng):
    x = rng.integers(0, 1000, (50, 40))
    rows = rng.integers(-50, 50, 200)
    device = cp.array(x)
    assert_array_equal(device[cp.array(rows), ::-3].get(), x[rows, ::-3])
    assert_array_equal(device[device > 700].get(), x[x > 700])
    cp.add.at(device, cp.array(rows), 5)
    np.add.at(x, rows, 5)
    assert_array_equal(device.get(), x)


def test_sorting(rng):
    x = rng.normal(size=50_000).astype(np.float32)
    assert_array_equal(cp.sort(cp.array(x)).get(), np.sort(x))
    keys = rng.integers(-500, 500, 50_000, dtype=np.int32)
    assert_array_equal(cp.argsort(cp.array(keys)).get(), np.argsort(keys, kind="stable"))


def test_scans(rng):
    x = rng.integers(-100, 100, (200, 1001))
    device = cp.array(x)
    assert_array_equal(device.cumsum().get(), x.cumsum())
    assert_array_equal(device.cumsum(axis=1).get(), x.cumsum(axis=1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_matrix_products(rng, dtype):
    # Small integers make every order of summation exact.
    a = rng.integers(-4, 5, (3, 65, 33)).astype(dtype)
    b = rng.integers(-4, 5, (3, 33, 47)).astype(dtype)
    assert_array_equal((cp.array(a[0]) @ cp.array(b[0])).get(), a[0] @ b[0])
    assert_array_equal((cp.array(a) @ cp.array(b)).get(), a @ b)


@pytest.mark.parametrize("generator", [cp.random.RandomState, cp.random.default_rng])
def test_random_numbers(rng, generator):
    def draw(seed):
        return generator(seed).standard_normal(200_000).get()

    sample = draw(1)
    levels = np.linspace(0.05, 0.95, 19)
    expected = np.quantile(rng.standard_normal(sample.size), levels)
    assert_allclose(np.quantile(sample, levels), expected, atol=0.03)
    assert_array_equal(draw(1), sample)
    assert abs(np.corrcoef(draw(2), sample)[0, 1]) < 0.02


def test_raw_kernel(rng):
    row_sums = cp.RawKernel(
        """
        extern "C" __global__ void rowSums(const int* matrix, int columns, int* sums) {
          __shared__ int total;
          if (threadIdx.x == 0) total = 0;
          __syncthreads();
          int sum = 0;
          for (int i = threadIdx.x; i < columns; i += blockDim.x) {
            sum += matrix[blockIdx.x * columns + i];
          }
          for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
          if (threadIdx.x % 32 == 0) atomicAdd(&total, sum);
          __syncthreads();
          if (threadIdx.x == 0) sums[blockIdx.x] = total;
        }""",
        "rowSums",
    )
    matrix = rng.integers(-100, 100, (37, 1000), dtype=np.int32)
    sums = cp.empty(37, cp.int32)
    with cp.cuda.Stream():
        row_sums((37,), (128,), (cp.array(matrix), np.int32(1000), sums))
        assert_array_equal(sums.get(), matrix.sum(axis=1))
