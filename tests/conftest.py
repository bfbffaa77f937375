import math

import pytest

from kernelkit.gram import bind


@pytest.fixture(params=["numpy", "fused"])
def path(request, monkeypatch):
    """Run a test once with NumPy and once with the compiled loop, whatever its input's size."""
    monkeypatch.setattr(bind, "FUSED_FROM", math.inf if request.param == "numpy" else 1e-9)
    return request.param
