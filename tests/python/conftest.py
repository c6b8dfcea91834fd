import re

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(autouse=True)
def without_warnings(capfd):
    yield
    assert not re.search("heddle: (warn|error)", capfd.readouterr().err)
