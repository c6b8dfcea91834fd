#!/usr/bin/env python3
"""Measures whole processes on Heddle: start-up and memory beside Intel's, scaling, and idling."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
COMPUTE_BOUND = ["mandelbrot", "nbody", "sgemm_naive", "sgemm_tiled"]
RUNS = 15


class Cost(NamedTuple):
    wall_ms: float
    cpu_ms: float
    peak_mb: float


def cost(command: list[str], variables: dict[str, str], runs: int = RUNS) -> Cost:
    """The least of each figure over several runs."""
    costs = []
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = status
        if status != 0:
            sys.exit(f"{command[0]} failed")
        cpu = usage.ru_utime + usage.ru_stime
        costs.append(Cost(1e3 * wall, 1e3 * cpu, usage.ru_maxrss / 1024))
    return Cost(*map(min, zip(*costs, strict=True)))


def steady_ms(binary: str, workload: str, variables: dict[str, str]) -> float:
    rows = subprocess.check_output(
        [binary, workload], env=os.environ | variables, text=True, stderr=subprocess.DEVNULL
    )
    return float(rows.splitlines()[-1].split("\t")[3])


def report(what: str, ours: float, baseline: float, unit: str) -> None:
    print(f"{what:50}{ours:8.1f}{baseline:8.1f} {unit}   ratio {ours / baseline:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heddle", type=Path, required=True, help="the folder of libheddle.so")
    parser.add_argument("--intel", type=Path, required=True, help="intel-opencl-rt's prefix")
    options = parser.parse_args()
    build = [str(HERE.parent / "yardstick" / "compare.py"), "--build-only"]
    _, opencl, cuda = subprocess.check_output(build, text=True).splitlines()

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = f"{folder}/add", f"{folder}/add_opencl"
        subprocess.check_call(["nvcc", HERE / "add.cu", "-o", ours])
        libraries = ["-static-libstdc++", "-static-libgcc", "-lOpenCL"]
        subprocess.check_call(["g++", HERE / "add_opencl.cpp", "-o", theirs, *libraries])
        intel = {"OCL_ICD_VENDORS": str(options.intel.resolve() / "etc/OpenCL/vendors")}
        preload = {"LD_PRELOAD": str(options.heddle.resolve() / "libheddle.so")}
        warm = preload | {"HEDDLE_CACHE_DIR": f"{folder}/cache"}
        cold = preload | {"HEDDLE_CACHE": "off"}

        peer = cost([theirs], intel)
        for name, variables in ("empty", cold), ("warm", warm):
            own = cost([ours], variables)
            report(f"vector add, {name} cache, beside Intel's", own.wall_ms, peer.wall_ms, "ms")
            report("  its peak memory", own.peak_mb, peer.peak_mb, "MB")
        for workload in "saxpy", "nbody":
            own, peer = cost([cuda, workload], cold, 1), cost([opencl, workload], intel, 1)
            report(f"peak memory of {workload}, beside Intel's", own.peak_mb, peer.peak_mb, "MB")
        idle, brief = cost([ours, "2"], warm, 3), cost([ours], warm)
        report("CPU time with two idle seconds, and without", idle.cpu_ms, brief.cpu_ms, "ms")
        for workload in COMPUTE_BOUND:
            one, two = (
                min(steady_ms(cuda, workload, warm | {"HEDDLE_WORKERS": count}) for _ in range(3))
                for count in "12"
            )
            report(f"{workload} on one worker, and on two", one, two, "ms")


if __name__ == "__main__":
    main()
