"""numba-cuda's kernels, ufuncs and reductions, against NumPy."""

import math

import numpy as np
import pytest
from numba import cuda, float32
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore:.*Grid size")
TILE = 8


def test_tiled_matrix_product(rng):
    @cuda.jit
    def multiply(a, b, product):
        left = cuda.shared.array((TILE, TILE), float32)
        right = cuda.shared.array((TILE, TILE), float32)
        x, y = cuda.threadIdx.x, cuda.threadIdx.y
        column, row = cuda.grid(2)
        total = float32(0)
        for start in range(0, a.shape[1], TILE):
            left[y, x] = a[row, start + x]
            right[y, x] = b[start + y, column]
            cuda.syncthreads()
            for k in range(TILE):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        product[row, column] = total

    a = rng.integers(-4, 5, (40, 64)).astype(np.float32)
    b = rng.integers(-4, 5, (64, 24)).astype(np.float32)
    product = cuda.device_array((40, 24), np.float32)
    multiply[(3, 5), (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), product)
    assert_array_equal(product.copy_to_host(), a @ b)


@pytest.mark.parametrize("lto", [True, False])
def test_histogram_on_a_stream(rng, lto):
    @cuda.jit(lto=lto)
    def count(values, bins):
        for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
            cuda.atomic.add(bins, values[i], 1)

    values = rng.integers(0, 100, 50_000)
    stream = cuda.stream()
    bins = cuda.to_device(np.zeros(100, np.int32), stream)
    count[16, 128, stream](cuda.to_device(values, stream), bins)
    stream.synchronize()
    assert_array_equal(bins.copy_to_host(), np.bincount(values))


def test_ufunc(rng):
    @cuda.vectorize(["float64(float64, float64)"], target="cuda")
    def damped(x, y):
        return math.exp(-x) * math.cos(y)

    x, y = rng.uniform(0, 5, (2, 1000))
    assert_allclose(damped(x, y), np.exp(-x) * np.cos(y), rtol=1e-12)


def test_reduction(rng):
    values = rng.integers(-1000, 1000, 20_000)
    assert cuda.reduce(lambda a, b: a + b)(cuda.to_device(values)) == values.sum()


def test_exception_in_a_kernel():
    @cuda.jit(debug=True, opt=False)
    def check(values):
        if values[cuda.grid(1)] < 0:
            raise ValueError("negative")

    check[1, 2](cuda.to_device(np.array([1, 2])))
    with pytest.raises(ValueError, match="negative"):
        check[1, 2](cuda.to_device(np.array([1, -2])))
