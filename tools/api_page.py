#!/usr/bin/env python3
"""Prints docs/api.md from the API table and the definitions in a built libheddle.so."""

import argparse
import re
import subprocess
import textwrap
from collections import defaultdict
from pathlib import Path

TABLES = Path(__file__).resolve().parent.parent / "libcuda_shim" / "exports"

INTRODUCTION = """\
# API calls

<!-- To regenerate: tools/api_page.py build/lib/libheddle.so > docs/api.md -->

Every public name of the CUDA runtime (11.8, 12.9 and 13.0) and of the CUDA 13.0 driver resolves. A
call that Heddle lacks returns `cudaErrorNotSupported` or `CUDA_ERROR_NOT_SUPPORTED`, and its name
is logged. [Differences from a GPU](differences.md) says where a supported call is limited.

A name here stands for its versions too, such as `_v2`, and for their per-thread forms, `_ptsz` and
`_ptds`. Of the driver's calls, the 32-bit forms from before CUDA 3.2 are not supported."""

# A call belongs to the first topic that matches its name.
TOPICS = {
    "Called by compiled code": "^__",
    "Graphics and other APIs": "GL|VDPAU|Graphics|External|NvSci|RDMA",
    "Graphs": "Graph|Captur|UserObject",
    "Textures, surfaces and arrays": "Tex|Surf|Array|Channel|Memcpy(Ato|.toA)",
    "Copies and fills": "Memcpy|Memset",
    "Modules and launches": "Module|Librar|Link|Func|Kernel|Launch|Param|Occupancy|Symbol",
    "Streams and events": "^cu(da)?(Stream|Event)",
    "Memory": "^cu(da)?(Mem|Malloc|Free|Host|Pointer|Ipc|Multicast|Tensor)|MemPool",
    "Devices, contexts and the rest": "",
}


def read_table(file: str, defined: set[str]) -> dict[str, bool]:
    """Says for each call whether all its forms are defined."""
    forms = defaultdict(list)
    for row in re.findall(r"^HEDDLE_\w+\((.*)\)", (TABLES / file).read_text(), re.MULTILINE):
        name, since, *_, function = row.split(", ")
        forms[re.sub(r"(_v\d|_pt..)+$", "", name)].append((int(since), function))
    calls = {}
    for name, rows in forms.items():
        is_32_bit = 2000 <= min(rows)[0] < 3020 and any(since == 3020 for since, _ in rows)
        wanted = [function for since, function in rows if since >= 3020 or not is_32_bit]
        calls[name] = all(f"heddle_{function}" in defined for function in wanted)
    return calls


def print_section(title: str, calls: dict[str, bool]) -> None:
    print(f"\n## {title}\n\n{sum(calls.values())} of {len(calls)} calls are supported.")
    left = sorted(calls)
    for topic, pattern in TOPICS.items():
        names = [name for name in left if re.search(pattern, name)]
        left = [name for name in left if name not in names]
        if names:
            print(f"\n### {topic}")
        for label, supported in (("Supported", True), ("Not supported", False)):
            listed = ", ".join(f"`{name}`" for name in names if calls[name] == supported)
            if listed:
                print("\n" + textwrap.fill(f"**{label}:** {listed}", 100))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libheddle.so")
    command = ["nm", "--defined-only", "--format=just-symbols", parser.parse_args().library]
    defined = set(subprocess.check_output(command, text=True).split())
    print(INTRODUCTION)
    print_section("The runtime", read_table("runtime.def", defined))
    print_section("The driver", read_table("driver.def", defined))


if __name__ == "__main__":
    main()
