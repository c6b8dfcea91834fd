"""Launches random kernels, of which many have a fault, and prints a digest of each one's memory.

Usage: random_kernels.py FIRST_SEED COUNT
"""

import ctypes
import random
import sys
import zlib

GLOBAL_BYTES = 1 << 15
BYTES = {"a": 4096, "b": 1000, "own": 32, "%g0": GLOBAL_BYTES, "%g1": GLOBAL_BYTES}
SHAPES = [(32, 1), (64, 1), (96, 1), (128, 1), (50, 1), (16, 4), (5, 7)]
TYPES = {1: "u8", 2: "u16", 4: "u32", 8: "v2.u32", 16: "v4.u32"}


class Kernel:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.shape = self.random.choice(SHAPES)
        self.threads = self.shape[0] * self.shape[1]
        self.blocks = self.random.choice([1, 2, 3])
        self.lines: list[str] = []
        # Most accesses are alike, so that they meet.
        self.size = self.random.choice([1, 2, 4, 4, 4, 8, 16])
        self.spread = self.random.choice([1, 1, 1, 2, 3, 17])
        self.places = self.random.sample(sorted(BYTES), 2)
        if self.chance(0.85):
            self.fill()
        self.statements(self.random.randint(2, 7), 0)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def emit(self, *lines: str) -> None:
        self.lines += lines

    def label(self) -> str:
        self.emit("")
        return f"L{len(self.lines)}"

    def fill(self) -> None:
        """Writes all of each variable, or all but its end."""
        for name in ("a", "b"):
            loop = self.label()
            end = BYTES[name] - self.random.choice([0, 0, 0, 900])
            self.emit("shl.b32 %i, %t, 2;", f"{loop}: mov.u32 %s, {name};", "add.u32 %s, %s, %i;")
            self.emit(f"setp.lt.u32 %p, %i, {end};", "@%p st.shared.u32 [%s], %t;")
            self.emit(f"add.u32 %i, %i, {4 * self.threads};", f"@%p bra {loop};")
        for offset in range(0, self.random.choice([32, 32, 16]), 4):
            self.emit(f"st.local.u32 [own+{offset}], %t;")
        self.emit("bar.sync 0;")

    def index(self) -> None:
        number = self.random.choice([1, 2, 8, 16, 31, 32, 33])
        other = [
            f"xor.b32 %i, %t, {number};",
            f"add.u32 %i, %t, {number};",
            f"div.u32 %i, %t, {number};",
            f"rem.u32 %i, %t, {number};",
            f"sub.u32 %i, {self.threads - 1}, %t;",
            f"mul.lo.u32 %i, %t, 11; rem.u32 %i, %i, {self.threads};",
            "add.u32 %i, %t, %turn;",
            "shr.u32 %i, %ctaid.x, 1; add.u32 %i, %i, %t;",
        ]
        self.emit("mov.u32 %i, %t;" if self.chance(0.6) else self.random.choice(other))

    def address(self, place: str, size: int) -> tuple[str, str]:
        """Gives the space and the register."""
        self.index()
        if place.startswith("%") and self.chance(0.9):
            self.emit(f"mad.lo.u32 %i, %ctaid.x, {self.threads}, %i;")
        if place == "own":
            self.emit(f"and.b32 %i, %i, {1 if self.chance(0.9) else 7};")
        step = size if place == "own" else size * self.spread
        shift = self.random.choice([0] * 40 + [1, -size, size, BYTES[place] - 32 * size])
        self.emit(f"mad.lo.s32 %i, %i, {step}, {shift};")
        space = {"a": "shared", "b": "shared", "own": "local"}.get(place, "global")
        generic = self.chance(0.15)
        if space == "shared" and not generic:
            self.emit(f"mov.u32 %s, {place};", "add.u32 %s, %s, %i;")
            return ".shared", "%s"
        self.emit(f"mov.u64 %base, {place};", "cvt.s64.s32 %at, %i;", "add.s64 %at, %at, %base;")
        if generic:
            self.emit(f"cvta.{space}.u64 %at, %at;")
        return "" if generic else f".{space}", "%at"

    def access(self) -> None:
        place = self.random.choice(self.places)
        kinds = ["ld", "ld", "st", "st", "ld st", "ld ld", "st st", "st ld"]
        if place != "own" and self.chance(0.15):
            kinds = ["red", "red", "red.cta", "ld.volatile", "st.volatile"]
        operations = self.random.choice(kinds).split()
        size = self.size if self.chance(0.85) else self.random.choice(sorted(TYPES))
        size = 4 if operations[0].startswith("red") else size
        size = min(size, 8) if "volatile" in operations[0] else size
        space, register = self.address(place, size)
        apart = self.random.choice([0, 0, size, size, 2 * size])
        for number, operation in enumerate(operations):
            at = f"[{register}+{number * apart}]"
            if operation.startswith("red"):
                self.emit(f"{operation}{space}.add.u32 {at}, 1;")
            elif operation.startswith("st"):
                value = "%v" if size <= 4 else "{" + ", ".join(["%v"] * (size // 4)) + "}"
                self.emit(f"{operation}{space}.{TYPES[size]} {at}, {value};")
            else:
                parts = ", ".join(f"%x{part}" for part in range(size // 4))
                self.emit(
                    f"{operation}{space}.{TYPES[size]} {'%x0' if size <= 4 else '{' + parts + '}'},"
                    f" {at};"
                )
                # What is unwritten elsewhere differs from run to run.
                if place.startswith("%") and "volatile" not in operation:
                    self.emit("mad.lo.u32 %v, %v, 3, %x0;")

    def meeting(self) -> str:
        mask = self.random.choice(["-1"] * 6 + ["0xffff", "%half"])
        source = self.random.choice([0, 3, 20])
        way = self.random.choice(["idx", "down"])
        shuffle = f"shfl.sync.{way}.b32 %x0, %t, {source}, 31, {mask};"
        return self.random.choice(["bar.sync 0;"] * 4 + [f"bar.warp.sync {mask};"] * 3 + [shuffle])

    def condition(self) -> None:
        bound = self.random.choice([1, 16, 32, 40])
        tests = [
            f"setp.ge.u32 %p, %t, {bound};",
            f"setp.ne.u32 %p, %t, {bound - 1};",
            "and.b32 %i, %t, 1; setp.eq.u32 %p, %i, 0;",
            "setp.ne.u32 %p, %ctaid.x, 0;",
            # A block then does what those before it did not, or the other way round.
            f"setp.ne.u32 %p, %ctaid.x, {self.blocks - 1};",
            f"setp.eq.u32 %p, %ctaid.x, {self.blocks - 1};",
        ]
        self.emit(self.random.choice(tests))

    def statements(self, count: int, depth: int) -> None:
        for _ in range(count):
            kind = self.random.random()
            if kind < 0.52 or (depth == 2 and kind >= 0.8):
                self.access()
            elif kind < 0.8:
                self.emit(self.meeting())
            elif kind < 0.83:
                self.condition()
                self.emit("@%p ret;")
            elif kind < 0.95 or depth > 0:
                after = self.label()
                self.condition()
                self.emit(f"@%p bra {after};")
                self.statements(self.random.randint(1, 2), depth + 1)
                self.emit(f"{after}:")
            else:
                loop = self.label()
                self.emit("mov.u32 %turn, 0;", f"{loop}:")
                self.statements(self.random.randint(1, 4), depth + 1)
                self.emit("add.u32 %turn, %turn, 1; setp.lt.u32 %p, %turn, 3;", f"@%p bra {loop};")

    def text(self, name: str) -> str:
        body = "\n".join(self.lines)
        return f""".version 8.0
.target sm_80
.address_size 64
.visible .entry {name}(.param .u64 first, .param .u64 second) {{
.reg .b32 %t, %i, %s, %v, %turn, %half, %x<4>;
.reg .b64 %g0, %g1, %base, %at;
.reg .pred %p;
.shared .align 16 .b8 a[{BYTES["a"]}];
.shared .align 16 .b8 b[{BYTES["b"]}];
.local .align 16 .b8 own[{BYTES["own"]}];
ld.param.u64 %g0, [first];
ld.param.u64 %g1, [second];
mad.lo.u32 %t, %tid.y, {self.shape[0]}, %tid.x;
mad.lo.u32 %v, %ctaid.x, 77, %t;
mov.u32 %turn, 0;
and.b32 %half, %t, 16;
shl.b32 %half, 0xffff, %half;
{body}
ret;
}}
"""


def launch(cuda: ctypes.CDLL, seed: int) -> str:
    kernel = Kernel(seed)
    context, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    assert cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    assert cuda.cuModuleLoadData(ctypes.byref(module), kernel.text(f"k{seed}").encode()) == 0
    assert cuda.cuModuleGetFunction(ctypes.byref(function), module, f"k{seed}".encode()) == 0
    size = ctypes.c_size_t(GLOBAL_BYTES)
    arrays = [ctypes.c_uint64(), ctypes.c_uint64()]
    for array in arrays:
        assert cuda.cuMemAlloc_v2(ctypes.byref(array), size) == 0
        filled = kernel.random.choice([GLOBAL_BYTES] * 6 + [0, 256])
        cuda.cuMemcpyHtoD_v2(array, kernel.random.randbytes(filled), ctypes.c_size_t(filled))
    passed = [arrays[0], arrays[0 if kernel.chance(0.2) else 1]]
    arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, passed))
    # The second launch finds what the first has written.
    for blocks in (1, kernel.blocks):
        shape = (blocks, 1, 1, *kernel.shape, 1)
        cuda.cuLaunchKernel(function, *shape, 0, None, arguments, None)
    status = cuda.cuCtxSynchronize()
    digest = 0
    for array in arrays:
        contents = ctypes.create_string_buffer(GLOBAL_BYTES)
        cuda.cuMemcpyDtoH_v2(contents, array, size)
        digest = zlib.crc32(contents.raw, digest)
    cuda.cuCtxDestroy_v2(context)
    return f"k{seed} {status} {digest}"


def main() -> None:
    cuda = ctypes.CDLL("libcuda.so.1")
    assert cuda.cuInit(0) == 0
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        print(launch(cuda, seed))


if __name__ == "__main__":
    main()
