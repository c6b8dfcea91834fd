"""A kernel that is long in coming shows on a terminal, and nowhere else."""

import contextlib
import fcntl
import os
import re
import subprocess
from pathlib import Path

OUTPUT = b"7 28\n"
# Saves the cursor, erases from there, writes the text without wrapping, and goes back.
DRAWING = re.compile(rb"\x1b7\x1b\[K\x1b\[\?7l(.*?)\x1b\[\?7h\x1b8")


class Run:
    def __init__(self, build: Path, environment: dict[str, str], terminal: bool) -> None:
        self.reader, writer = os.openpty() if terminal else os.pipe()
        words = [build / "bin/heddle", "run", "--", build / "tests/loader/programs/pie"]
        self.process = subprocess.Popen(
            words, env=environment, stdout=subprocess.PIPE, stderr=writer
        )
        os.close(writer)

    def finish(self) -> bytes:
        """Returns the rest of standard error."""
        assert self.process.communicate()[0] == OUTPUT
        rest = b""
        with contextlib.suppress(OSError):  # how a terminal says that it has ended
            while more := os.read(self.reader, 4096):
                rest += more
        return rest


def test_only_a_terminal_shows_progress(build: Path, environment: dict[str, str]) -> None:
    cache = Path(environment["HEDDLE_CACHE_DIR"])
    cache.mkdir()
    # While the test has every turn to compile, a launch takes as long as the test likes.
    with open(cache / "turns", "w") as turns:
        fcntl.lockf(turns, fcntl.LOCK_EX)
        quiet = [
            Run(build, environment, terminal=False),
            Run(build, environment | {"TERM": "dumb"}, terminal=True),
            Run(build, environment | {"HEDDLE_LOG": "error"}, terminal=True),
        ]
        watched = Run(build, environment, terminal=True)
        shown = b""
        while b"(3 s)" not in shown:
            shown += os.read(watched.reader, 4096)
    shown += watched.finish()

    lines = DRAWING.findall(shown)
    assert lines[0] == b"heddle: compiling a kernel (1 s): _ZN4demo6tripleEPi"
    assert lines[-1] == b""
    assert DRAWING.sub(b"", shown) == b""
    assert [run.finish() for run in quiet] == [b""] * 3
