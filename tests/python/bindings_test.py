"""The driver, the runtime and NVRTC through cuda.bindings, against NumPy."""

import ctypes

import numpy as np
import pytest
from cuda.bindings import driver, nvrtc, runtime
from numpy.testing import assert_array_equal

SOURCE = b"""
extern "C" __global__ void axpy(int a, const int* x, int* y, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += a * x[i];
}"""


def checked(result):
    status, *values = result
    assert status == 0, status
    return values[0] if values else None


def compile_to(architecture, size_of, contents_of):
    program = checked(nvrtc.nvrtcCreateProgram(SOURCE, b"axpy.cu", 0, [], []))
    checked(nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=" + architecture]))
    image = b" " * checked(size_of(program))
    checked(contents_of(program, image))
    return image


@pytest.mark.parametrize(
    "output",
    [
        (b"compute_86", nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX),
        (b"sm_86", nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN),
    ],
    ids=["ptx", "cubin"],
)
def test_driver_runs_what_nvrtc_compiles(rng, output):
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    library = checked(driver.cuLibraryLoadData(compile_to(*output), [], [], 0, [], [], 0))
    kernel = checked(driver.cuLibraryGetKernel(library, b"axpy"))

    x, y = rng.integers(-99, 99, (2, 1000), dtype=np.int32)
    device_x, device_y = (checked(driver.cuMemAlloc(x.nbytes)) for _ in range(2))
    checked(driver.cuMemcpyHtoD(device_x, x, x.nbytes))
    checked(driver.cuMemcpyHtoD(device_y, y, y.nbytes))
    arguments = (3, device_x, device_y, x.size), (ctypes.c_int, None, None, ctypes.c_int)
    checked(driver.cuLaunchKernel(kernel, 8, 1, 1, 128, 1, 1, 0, 0, arguments, 0))
    result = np.empty_like(y)
    checked(driver.cuMemcpyDtoH(result, device_y, y.nbytes))
    assert_array_equal(result, 3 * x + y)


def test_runtime_shares_memory_with_the_driver(rng):
    assert checked(runtime.cudaGetDeviceProperties(0)).name == b"Heddle CPU"
    assert checked(runtime.cudaDriverGetVersion()) == checked(driver.cuDriverGetVersion())

    values = rng.integers(1, 256, 4096, dtype=np.uint8)
    device = checked(runtime.cudaMalloc(values.nbytes))
    to_device = runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
    checked(runtime.cudaMemcpy(device, values, values.nbytes, to_device))
    checked(runtime.cudaMemset(device + 100, 0, 50))
    result = np.empty_like(values)
    checked(driver.cuMemcpyDtoH(result, device, values.nbytes))
    values[100:150] = 0
    assert_array_equal(result, values)
