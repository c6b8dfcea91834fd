"""What the tests that ctest starts through `heddle_pytest` share."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build() -> Path:
    return Path(os.environ["HEDDLE_BUILD"])


@pytest.fixture
def environment(tmp_path: Path) -> dict[str, str]:
    """A user's bare environment, with an empty code cache."""
    return {
        "PATH": "/usr/bin:/bin",
        "TMPDIR": str(tmp_path),
        "HEDDLE_CACHE_DIR": str(tmp_path / "cache"),
    }
