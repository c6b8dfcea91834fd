"""cuSPARSE's generic API, against NumPy on dense matrices."""

import itertools
import mmap
from pathlib import Path

import numpy as np
import pytest
from by_name import TYPES, C, N, T, blas, cuda, scalar
from numpy.testing import assert_allclose, assert_array_equal
from sparse_matrices import (
    BY_COLUMNS,
    BY_ROWS,
    CODES,
    FORMATS,
    Csr,
    applied,
    count_of,
    dense,
    describe,
    describe_csr,
    device,
    finish,
    random,
    sparse,
    vector,
    whole_numbers,
)

INVALID_VALUE, NOT_SUPPORTED, ILLEGAL_ADDRESS = 3, 10, 700
ORDERS = (BY_COLUMNS, BY_ROWS)
BUFFER = 1 << 20
each_type = pytest.mark.parametrize("type", TYPES.values())
each_format = pytest.mark.parametrize("format", FORMATS)


@pytest.fixture
def handle():
    yield sparse.make("Create")
    cuda.DeviceReset()


def any_indexing():
    return int(random.integers(2)), random.choice([np.int32, np.int64])


def factors(type, alpha, beta):
    return np.array(alpha, type), np.array(beta, type), CODES[np.dtype(type)]


@each_type
@each_format
def test_spmv(handle, type, format):
    shapes = {(18, 12): 0.3, (6, 6): 0, (0, 6): 1, (6, 0): 1, (420, 300): 0.5}
    for (shape, density), operation, old in itertools.product(shapes.items(), (N, T, C), (0, 3)):
        matrix = whole_numbers(shape, type, density)
        used = applied(operation, matrix)
        x, y = (whole_numbers(size, type) for size in used.shape[::-1])
        into, result = vector(y if old else y * np.nan)
        alpha, beta, code = factors(type, 2, old)
        a = describe(matrix, format, *any_indexing())
        finish(sparse.SpMV(handle, operation, alpha, a, vector(x)[0], beta, into, code, 0, 0))
        assert_array_equal(result, 2 * used @ x + old * y)


@each_type
@each_format
def test_spmm(handle, type, format):
    for of_a, of_b, b_order, c_order in itertools.product((N, T, C), (N, T, C), ORDERS, ORDERS):
        shape = (300, 240) if of_a == of_b and b_order != c_order else (12, 18)
        matrix = whole_numbers(shape, type, 0.2)
        left = applied(of_a, matrix)
        width = int(random.choice([0, 1, 2, 7, 85]))
        right, old = (whole_numbers((size, width), type) for size in left.shape[::-1])
        alpha, beta, code = factors(type, -1, random.choice([0, 2]))
        a, (b, _) = describe(matrix, format, *any_indexing()), dense(applied(of_b, right), b_order)
        c, result = dense(old if beta else old * np.nan, c_order)
        finish(sparse.SpMM(handle, of_a, of_b, alpha, a, b, beta, c, code, 0, 0))
        assert_array_equal(result, beta * old - left @ right)


@pytest.mark.parametrize(
    "types",
    ["f2 f2 f2 f4", "f2 f2 f4 f4", "i1 i1 i4 i4", "i1 i1 f4 f4", "f4 c8 c8 c8", "f4 f8 f8 f8"],
)
@pytest.mark.parametrize("width", [1, 5])
def test_mixed_types(handle, types, width):
    of_a, of_b, of_c, compute = types.split()
    left, right = whole_numbers((9, 30), of_a, 0.5), whole_numbers((30, width), of_b)
    old = whole_numbers((9, width), of_c)
    alpha, beta, code = factors(compute, 2, 1)
    c, result = dense(old)
    finish(sparse.SpMM(handle, N, N, alpha, describe(left), dense(right)[0], beta, c, code, 0, 0))
    assert_array_equal(result, 2 * left.astype(compute) @ right + old)


def test_batches_in_a_graph_with_factors_on_the_device(handle):
    pattern = random.random((6, 5)) < 0.5
    left, right = whole_numbers((3, 6, 5), "f4") * pattern, whole_numbers((5, 4), "f4")
    csr = Csr.of(left[0], pattern=pattern)
    count = len(csr.indices)
    csr.indices, csr.values = device(np.tile(csr.indices, 3)), device(left[:, pattern])
    a = describe_csr((6, 5), csr, count=count)
    result, factor = device(np.zeros((3, 6, 4), "f4")), device([0, 1], "f4")
    c = sparse.make("CreateDnMat", 6, 4, 4, result, 0, BY_ROWS)
    b, stream, graph = dense(right)[0], cuda.make("StreamCreate"), np.zeros(1, np.int64)
    assert sparse.CsrSetStridedBatch(a, 3, 0, count) == sparse.DnMatSetStridedBatch(c, 3, 24) == 0
    assert sparse.SetStream(handle, stream) == sparse.SetPointerMode(handle, 1) == 0
    first = sparse.make("CreateSpVec", 1, 1, device([0], "i4"), factor, 2, 0, 0)
    (three, _), dot = vector(np.float32([3])), np.zeros(1, "f4")
    assert cuda.StreamBeginCapture(stream, 0) == 0
    assert sparse.SpMM(handle, N, N, factor, a, b, factor[1:], c, 0, 0, 0) == 0
    assert sparse.SetPointerMode(handle, 0) == 0
    assert sparse.SpVV(handle, N, first, three, dot, 0, 0) == 0
    assert cuda.StreamEndCapture(stream, graph) == sparse.DestroySpMat(a) == 0
    executable = cuda.make("GraphInstantiate", int(graph[0]), 0)
    for factor[0] in (2, 3):
        finish(cuda.GraphLaunch(executable, stream))
    assert_array_equal(result, 5 * left @ right)
    assert dot == 9


@each_type
def test_sddmm(handle, type):
    for of_a, of_b, order, inner in itertools.product((N, T), (N, C), ORDERS, (0, 1, 37)):
        left, right = whole_numbers((9, inner), type), whole_numbers((inner, 14), type)
        old = whole_numbers((9, 14), type, 0.4)
        csr, (alpha, beta, code) = Csr.of(old, 1), factors(type, 2, -1)
        a, b = dense(applied(of_a, left), order)[0], dense(applied(of_b, right), order)[0]
        c = describe_csr(old.shape, csr, 1)
        finish(sparse.SDDMM(handle, of_a, of_b, alpha, a, b, beta, c, code, 0, 0))
        assert_array_equal(csr.values, (2 * left @ right - old)[old != 0])


def multiply(handle, a, b, c, expected, alpha, beta):
    """Runs SpGEMM's steps, and checks the result. As on a GPU, beta applies to the new arrays."""
    steps, size = sparse.make("SpGEMM_createDescr"), np.zeros(1, np.int64)
    alpha, beta, code = factors(expected.values.dtype, alpha, beta)
    arguments = (handle, N, N, alpha, a, b, beta, c, code, 0, steps)
    for step, buffer in itertools.product(("workEstimation", "compute"), (0, BUFFER)):
        assert getattr(sparse, "SpGEMM_" + step)(*arguments, size, buffer) == 0
    assert count_of(c) == len(expected.indices)
    result = expected.blank()
    result.values[:] = 5 if beta.any() else np.nan
    assert sparse.CsrSetPointers(c, result.offsets, result.indices, result.values) == 0
    finish(sparse.SpGEMM_copy(*arguments))
    result.assert_equals(expected)
    assert sparse.SpGEMM_getNumProducts(steps, size) == 0
    return size[0]


@each_type
@pytest.mark.parametrize("sizes", [(7, 9, 8), (0, 3, 3), (3, 0, 3), (300, 200, 400), (9, 5, 900)])
@pytest.mark.parametrize("beta", [0, 3])
def test_spgemm(handle, type, sizes, beta):
    m, k, n = sizes
    left, right = whole_numbers((m, k), type, 0.3), whole_numbers((k, n), type, 4 / n)
    old = whole_numbers((m, n), type, 0.01 * beta)
    terms = (left != 0).astype("f4") @ (right != 0)
    base, index = any_indexing()
    expected = Csr.of(2 * left @ right + beta * 5, base, index, pattern=terms)
    a, b, c = (describe(matrix, "csr", base, index) for matrix in (left, right, old))
    assert multiply(handle, a, b, c, expected, 2, beta) == terms.sum()


def test_spgemm_takes_no_memory_for_empty_columns(handle):
    def wide(values):
        return Csr(device(values, "f4"), device([0, 2], "i8"), device([5, 1 << 39], "i8"))

    a = describe(np.full((1, 1), 3, "f4"), index=np.int64)
    b, c = (describe_csr((1, 1 << 40), wide([1, 2]), count=count) for count in (2, 0))
    multiply(handle, a, b, c, wide([3, 6]), 1, 0)


def test_spgemm_reuse(handle):
    left, right = whole_numbers((8, 9), "f8", 0.3), whole_numbers((9, 7), "f8", 0.3)
    expected = Csr.of(left @ right, pattern=abs(left) @ abs(right))
    first, result = Csr.of(left), expected.blank()
    a, b, c = describe_csr((8, 9), first), describe(right), describe_csr((8, 7), result, count=0)
    steps, size = sparse.make("SpGEMM_createDescr"), np.zeros(1, np.int64)
    for step, buffers in {"workEstimation": 1, "nnz": 3, "copy": 1}.items():
        for buffer in (0, BUFFER):
            call = getattr(sparse, "SpGEMMreuse_" + step)
            assert call(handle, N, N, a, b, c, 0, steps, *(size, buffer) * buffers) == 0
    for old in (0, 1):
        alpha, beta, code = factors("f8", 1, old)
        finish(sparse.SpGEMMreuse_compute(handle, N, N, alpha, a, b, beta, c, code, 0, steps))
        first.values *= 2
    expected.values *= 3
    result.assert_equals(expected)


@each_type
@pytest.mark.parametrize("format", ["csr", "shuffled coo", "sliced ell"])
def test_triangular_solves(handle, type, format):
    for upper, unit, of_a, of_b in itertools.product((0, 1), (0, 1), (N, T, C), (N, T)):
        matrix = (whole_numbers((23, 23), type, 0.2) / 8 + np.eye(23) * 2).astype(type)
        triangle = np.triu(matrix, unit) if upper else np.tril(matrix, -unit)
        given = whole_numbers((23, 21), type)
        expected = np.linalg.solve(applied(of_a, triangle + unit * np.eye(23)), 2 * given)
        a, (alpha, _, code) = describe(matrix, format, *any_indexing()), factors(type, 2, 0)
        for attribute, value in enumerate((upper, unit)):
            assert sparse.SpMatSetAttribute(a, attribute, np.array(value, "i4"), 4) == 0
        b, _ = dense(applied(of_b, given), ORDERS[upper])
        x, many = dense(given * np.nan, ORDERS[unit])
        in_place, one = vector(given[:, 0])
        for name, operands in {
            "SpSM": (of_b, alpha, a, b, x),
            "SpSV": (alpha, a, in_place, in_place),
        }.items():
            arguments = (handle, of_a, *operands, code, 0, sparse.make(name + "_createDescr"))
            assert getattr(sparse, name + "_analysis")(*arguments, BUFFER) == 0
            finish(getattr(sparse, name + "_solve")(*arguments))
        assert_allclose(many, expected, atol=1e3 * np.finfo(type).eps)
        assert_allclose(one, expected[:, 0], atol=1e3 * np.finfo(type).eps)


def test_an_analysis_keeps_no_memory_of_a_larger_call(handle):
    size, halves = 20_000, device(np.ones(1 << 23, np.float16))
    indices = np.arange(size + 1, dtype=np.int32)
    identity = Csr(device(np.ones(size, np.float32)), device(indices), device(indices[:-1]))
    a, (x, _) = describe_csr((size, size), identity), vector(np.ones(size, np.float32))
    alpha, _, code = factors(np.float32, 1, 0)
    other, resident = blas.make("Create_v2"), []
    for _ in range(10):
        # It widens the halves, in 32 MiB of scratch memory.
        assert blas.IamaxEx(other, len(halves), halves, CODES[halves.dtype], 1, scalar(0)) == 0
        analysis = sparse.make("SpSV_createDescr")
        finish(sparse.SpSV_analysis(handle, N, alpha, a, x, x, code, 0, analysis, BUFFER))
        resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE)
    assert resident[-1] - resident[0] < 100 << 20


def test_a_solve_takes_new_values(handle):
    a, analysis = describe(np.array([[1, 0], [1, 1]], "f4")), sparse.make("SpSV_createDescr")
    (b, _), (x, result) = vector(np.array([8, 8], "f4")), vector(np.zeros(2, "f4"))
    arguments = (handle, N, np.ones(1, "f4"), a, b, x, 0, 0, analysis)
    assert sparse.SpSV_solve(*arguments) == INVALID_VALUE
    assert sparse.SpSV_analysis(*arguments, BUFFER) == 0
    for part, (values, expected) in enumerate([([2, 1, 4], [4, 1]), ([4, 2], [2, 3])]):
        assert sparse.SpSV_updateMatrix(handle, analysis, device(values, "f4"), part) == 0
        finish(sparse.SpSV_solve(*arguments))
        assert_array_equal(result, expected)


@pytest.mark.parametrize("type", [*TYPES.values(), "f2", "i1"])
@pytest.mark.parametrize("order", ORDERS)
def test_dense_to_sparse_and_back(handle, type, order):
    matrix = whole_numbers((12, 18), type, 0.3)
    for format in FORMATS:
        into, result = dense(np.ones_like(matrix), order)
        finish(sparse.SparseToDense(handle, describe(matrix, format, *any_indexing()), into, 0, 0))
        assert_array_equal(result, matrix)
    for format in ("Csr", "Csc"):
        expected = Csr.of(matrix if format == "Csr" else matrix.T, 1)
        result = expected.blank()
        made = describe_csr(matrix.shape, result, 1, "Create" + format, count=0)
        assert sparse.DenseToSparse_analysis(handle, into, made, 0, BUFFER) == 0
        assert count_of(made) == len(expected.indices)
        finish(sparse.DenseToSparse_convert(handle, into, made, 0, BUFFER))
        result.assert_equals(expected)


@each_type
def test_vectors(handle, type):
    places, x, y = random.permutation(50)[:20], whole_numbers(20, type), whole_numbers(50, type)
    two, three, code = factors(type, 2, 3)
    values, (b, spread) = device(x), vector(y)
    a = sparse.make("CreateSpVec", 50, 20, device(places + 1), values, 3, 1, code)
    dot = np.zeros(1, type)
    assert sparse.SpVV(handle, C, a, b, dot, code, 0) == 0
    assert dot == np.vdot(x, y[places])
    finish(sparse.Axpby(handle, two, a, three, b) | sparse.Rot(handle, two, three, a, b))
    y = 3 * y
    y[places] += 2 * x
    x, y[places] = 2 * x + 3 * y[places], 2 * y[places] - 3 * x
    assert_array_equal(values, x)
    assert_array_equal(spread, y)
    finish(sparse.Gather(handle, b, a))
    assert_array_equal(values, y[places])
    spread[:] = 0
    finish(sparse.Scatter(handle, a, b))
    assert_array_equal(spread, y * np.isin(np.arange(50), places))


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("operation", [N, T])
@pytest.mark.parametrize("fault", ["column", "negative", "offset", "order", "host", "short"])
def test_bad_arrays_are_a_sticky_error(handle, fault, operation, width):
    csr = Csr.of(np.ones((4, 4), "f4"))
    csr.indices[5] = {"column": 4, "negative": -1}.get(fault, 1)
    csr.offsets[2] = {"offset": 17, "order": 1}.get(fault, 8)
    csr.values = {"host": np.ones(16, "f4"), "short": device([1], "f4")}.get(fault, csr.values)
    (b, _), (c, _) = dense(np.ones((4, width), "f4")), dense(np.ones((4, width), "f4"))
    one = np.ones(1, "f4")
    assert (
        sparse.SpMM(handle, operation, N, one, describe_csr((4, 4), csr), b, one, c, 0, 0, 0) == 0
    )
    assert cuda.DeviceSynchronize() == ILLEGAL_ADDRESS


def test_bad_arguments(handle):
    a, one = describe(np.ones((2, 3), "f4")), np.ones(1, "f4")
    (x, _), (y, _) = vector(np.ones(3, "f4")), vector(np.ones(2, "f4"))
    assert sparse.SpMV(0, N, one, a, x, one, y, 0, 0, 0) == 1
    assert sparse.SpMV(handle, N, one, a, y, one, x, 0, 0, 0) == INVALID_VALUE
    assert sparse.SpMV(handle, 3, one, a, y, one, x, 0, 0, 0) == INVALID_VALUE
    assert sparse.SpMV(handle, N, 0, a, x, one, y, 0, 0, 0) == INVALID_VALUE
    assert sparse.SpMV(handle, N, one, x, x, one, y, 0, 0, 0) == INVALID_VALUE
    assert sparse.SpMV(handle, N, one, a, x, one, y, CODES[np.dtype("c8")], 0, 0) == NOT_SUPPORTED
    assert sparse.CreateDnMat(np.zeros(1), 4, 4, 3, 0, 0, BY_ROWS) == INVALID_VALUE
    assert sparse.SpMMOp(0, 0) == NOT_SUPPORTED
