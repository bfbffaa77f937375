import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Axes that pyplot knows nothing of."""
    return Figure(layout="constrained").add_subplot()


@pytest.fixture(autouse=True)
def small_grids(monkeypatch):
    """Use the coarsest grid, as a large model does: it is the quickest, and the hardest case."""
    monkeypatch.setattr("kernelkit.plot.plane._ENTRIES", 0)
