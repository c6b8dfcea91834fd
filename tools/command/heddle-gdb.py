"""Teaches gdb about CUDA threads. `heddle debug` loads it; docs/debugging.md describes it."""

import contextlib
import os
import re
from collections.abc import Iterator

import gdb

Position = tuple[int, ...]

GUARD = "$_cuda_chosen()"
STEPS = ("next", "step", "until", "advance", "finish", "nexti", "stepi")


def frames() -> Iterator[gdb.Frame]:
    frame: gdb.Frame | None = gdb.newest_frame()
    while frame is not None:
        yield frame
        frame = frame.older()


def is_device_code(address: int) -> bool:
    symtab = gdb.find_pc_line(address).symtab
    return symtab is not None and symtab.producer == "Heddle"


def cuda_thread(frame: gdb.Frame) -> dict[str, Position] | None:
    """The block and thread that run a frame, or None in host code."""
    if not is_device_code(frame.pc()):
        return None
    values = {name: frame.read_var(name + "Idx") for name in ("block", "thread")}
    return {name: tuple(int(value[axis]) for axis in "xyz") for name, value in values.items()}


def describe(place: dict[str, Position]) -> str:
    return ", ".join(f"{name} ({x},{y},{z})" for name, (x, y, z) in sorted(place.items()))


def user_breakpoints() -> list[gdb.Breakpoint]:
    return [b for b in gdb.breakpoints() if b.visible and b.type == gdb.BP_BREAKPOINT]


class Choice(gdb.Function):
    """$_cuda_chosen() is false in the CUDA threads that breakpoints are to pass over."""

    def __init__(self) -> None:
        super().__init__("_cuda_chosen")
        self.chosen: dict[str, Position] = {}
        self.stepping: dict[str, Position] = {}

    def invoke(self, *_: gdb.Value) -> bool:
        place = cuda_thread(gdb.newest_frame())
        return place is None or (self.stepping or self.chosen).items() <= place.items()

    def apply(self) -> None:
        for point in user_breakpoints():
            self.apply_to(point)

    def apply_to(self, point: gdb.Breakpoint) -> None:
        # gdb has not parsed a pending breakpoint's condition yet, and would drop it.
        if point.pending:
            return
        own = point.condition or ""
        if own.startswith(GUARD):
            own = own[len(GUARD + " && (") : -1]
        wanted = own
        if self.stepping or self.chosen:
            wanted = f"{GUARD} && ({own})" if own else GUARD
        if wanted != (point.condition or ""):
            gdb.execute(f"condition -force {point.number} {wanted}", to_string=True)

    def begin_step(self) -> None:
        """Other threads run while this one waits at a barrier, and must not end its step."""
        try:
            self.stepping = cuda_thread(gdb.selected_frame()) or {}
        except gdb.error:
            return
        self.apply()

    def end_step(self, *_: object) -> None:
        if self.stepping:
            self.stepping = {}
            self.apply()


class Choose(gdb.Command):
    """Stop at breakpoints only in some CUDA threads.
    Usage: cuda thread X[,Y[,Z]] | any
           cuda block X[,Y[,Z]] | any
    With no argument, show the choice."""

    def __init__(self, name: str) -> None:
        super().__init__("cuda " + name, gdb.COMMAND_BREAKPOINTS, gdb.COMPLETE_NONE)
        self.name = name

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument == "any":
            choice.chosen.pop(self.name, None)
        elif re.fullmatch(r"\(?\d+(\s*,\s*\d+){0,2}\)?", argument):
            numbers = [int(number) for number in re.findall(r"\d+", argument)]
            choice.chosen[self.name] = (*numbers, 0, 0)[:3]
        elif argument:
            raise gdb.GdbError(f"Usage: cuda {self.name} X[,Y[,Z]] | any")
        choice.apply()
        print(f"Breakpoints stop in {describe(choice.chosen) or 'any CUDA thread'}.")


class Cuda(gdb.Command):
    """Choose the CUDA threads in which breakpoints stop."""

    def __init__(self) -> None:
        super().__init__("cuda", gdb.COMMAND_BREAKPOINTS, gdb.COMPLETE_COMMAND, True)


def is_host_stub(address: int) -> bool:
    """nvcc gives a kernel's name and lines to a host function, which takes up its launch."""
    block = gdb.block_for_pc(address)
    while block is not None:
        if block.function is not None and "__device_stub" in block.function.name:
            return True
        block = block.superblock
    try:
        code = gdb.execute(f"disassemble {address}", to_string=True)
    except gdb.error:
        return False
    takes_up = "__device_stub" in code or "__cudaPopCallConfiguration" in code
    return takes_up and "__cudaPushCallConfiguration" not in code


def has_slid(point: gdb.Breakpoint, address: int) -> bool:
    """gdb moves a breakpoint on a line that has no code yet to the next function that has."""
    asked = re.search(r"(?:^|:|-line )(\d+)$", point.location or "")
    block = gdb.block_for_pc(address)
    while block is not None and block.function is None:
        block = block.superblock
    if asked is None or block is None or block.function is None:
        return False
    if gdb.find_pc_line(address).line == int(asked[1]):
        return False
    function = block.function
    is_cuda = function.symtab.filename.endswith((".cu", ".cuh")) or is_device_code(address)
    return is_cuda and int(asked[1]) < function.line


def is_meant(point: gdb.Breakpoint, address: int) -> bool:
    # Heddle has functions of every plain name, such as `reverse` and `get`.
    if os.path.basename(gdb.solib_name(address) or "").startswith("libheddle"):
        return re.match(r"cu[A-Z]|cuda|heddle|llvm|\*", point.location or "") is not None
    if has_slid(point, address):
        return False
    return is_device_code(address) or not is_host_stub(address)


class Locations:
    """Disables the places that gdb finds for a breakpoint which the user did not mean."""

    def __init__(self) -> None:
        self.seen: dict[int, list[int]] = {}
        self.busy = False

    def update(self, point: gdb.Breakpoint) -> None:
        if self.busy or point not in user_breakpoints():
            return
        self.busy = True  # what follows modifies the breakpoint again
        try:
            choice.apply_to(point)
            addresses = [location.address for location in point.locations]
            if self.seen.get(point.number) != addresses:
                self.seen[point.number] = addresses
                self.choose(point)
        finally:
            self.busy = False

    @staticmethod
    def choose(point: gdb.Breakpoint) -> None:
        for location in point.locations:
            meant = is_meant(point, location.address)
            # gdb refuses to change a location at which the condition makes no sense.
            with contextlib.suppress(gdb.error):
                location.enabled = meant


class Fault(gdb.Breakpoint):
    """Stops where Heddle is about to abandon a launch, as after a failed assert."""

    def __init__(self) -> None:
        super().__init__("*heddle_debug_fault", internal=True)
        self.silent = True

    @staticmethod
    def show() -> None:
        cause = gdb.parse_and_eval("(const char*)$rdi").string("utf-8", "replace")
        print(f"\nCUDA fault: {cause}")
        frame = next((f for f in frames() if is_device_code(f.pc())), None)
        if frame is not None:
            frame.select()
            gdb.execute("frame")


class Session:
    def __init__(self) -> None:
        self.fault: Fault | None = None
        self.last: dict[str, Position] | None = None

    def on_library(self, event: gdb.NewObjFileEvent) -> None:
        name = os.path.basename(event.new_objfile.filename or "")
        if self.fault is None and name == "libheddle.so":
            self.fault = Fault()

    def on_stop(self, event: gdb.StopEvent) -> None:
        choice.end_step()
        if isinstance(event, gdb.BreakpointEvent) and self.fault in event.breakpoints:
            Fault.show()
        place = cuda_thread(gdb.selected_frame())
        if place is not None and place != self.last:
            print(f"[CUDA {describe(place)}]")
        self.last = place

    def on_exit(self, _: object) -> None:
        choice.end_step()
        self.last = None
        if self.fault is not None:
            self.fault.delete()
            self.fault = None


choice = Choice()
locations = Locations()
session = Session()
Cuda()
Choose("thread")
Choose("block")
gdb.events.breakpoint_created.connect(locations.update)
gdb.events.breakpoint_modified.connect(locations.update)
gdb.events.new_objfile.connect(session.on_library)
gdb.events.stop.connect(session.on_stop)
gdb.events.exited.connect(session.on_exit)
gdb.events.before_prompt.connect(choice.end_step)
for step in STEPS:
    gdb.execute(f"define hook-{step}\npython choice.begin_step()\nend")
# A kernel has no code until its first launch.
gdb.execute("set breakpoint pending on")
gdb.execute("set print thread-events off")
if ptx_folder := os.environ.get("HEDDLE_PTX_DIR"):
    gdb.execute(f"set directories {ptx_folder}:{gdb.parameter('directories')}")
