"""Warp's kernels, gradients, graphs and built-in algorithms, against NumPy."""

import numpy as np
import pytest
import warp as wp
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture(autouse=True)
def on_cuda():
    # Warp would otherwise fall back to its own CPU backend.
    with wp.ScopedDevice("cuda:0"):
        yield


@wp.kernel
def fall(positions: wp.array(dtype=wp.vec3), velocities: wp.array(dtype=wp.vec3), step: float):
    i = wp.tid()
    velocities[i] = velocities[i] + wp.vec3(0.0, -9.8, 0.0) * step
    positions[i] = positions[i] + velocities[i] * step


@wp.kernel
def sum_sines(x: wp.array(dtype=float), total: wp.array(dtype=float)):
    wp.atomic_add(total, 0, wp.sin(x[wp.tid()]))


@wp.kernel
def sum_rows(matrix: wp.array2d(dtype=float), sums: wp.array(dtype=float)):
    row = wp.tid()
    wp.tile_store(sums, wp.tile_sum(wp.tile_load(matrix[row], shape=512)), offset=row)


def test_particles_launched_and_replayed(rng):
    x, v = rng.normal(size=(2, 1000, 3)).astype(np.float32)
    inputs = [wp.array(x, dtype=wp.vec3), wp.array(v, dtype=wp.vec3), 0.01]
    wp.launch(fall, len(x), inputs)
    with wp.ScopedCapture() as capture:
        wp.launch(fall, len(x), inputs)
    for _ in range(9):
        wp.capture_launch(capture.graph)

    for _ in range(10):
        v[:, 1] -= 9.8 * 0.01
        x += v * 0.01
    assert_allclose(inputs[0].numpy(), x, atol=1e-5)


def test_gradient(rng):
    x = rng.uniform(0, 3, 500).astype(np.float32)
    device = wp.array(x, requires_grad=True)
    total = wp.zeros(1, dtype=float, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(sum_sines, len(x), [device, total])
    tape.backward(total)
    assert_allclose(total.numpy(), [np.sin(x).sum()], rtol=1e-4)
    assert_allclose(device.grad.numpy(), np.cos(x), atol=1e-6)


def test_tiles(rng):
    matrix = rng.integers(-9, 9, (20, 512)).astype(np.float32)
    sums = wp.zeros(20, dtype=float)
    wp.launch_tiled(sum_rows, dim=20, inputs=[wp.array(matrix), sums], block_dim=256)
    assert_array_equal(sums.numpy(), matrix.sum(axis=1))


def test_scan_from_warps_own_library(rng):
    values = rng.integers(-100, 100, 30_000, dtype=np.int32)
    sums = wp.zeros(values.size, dtype=int)
    wp.utils.array_scan(wp.array(values), sums)
    assert_array_equal(sums.numpy(), values.cumsum())
