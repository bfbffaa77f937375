import pytest

from kernelkit.tables import classifier, intervals, regressor


@pytest.fixture
def few_steps(monkeypatch):
    """For tests of what a fit reads and keeps, which don't need its kernel to be well learned."""
    monkeypatch.setattr(classifier, "TABLE_STEPS", 2)
    monkeypatch.setattr(classifier, "TABLE_SHARES_STEPS", 2)
    monkeypatch.setattr(regressor, "TABLE_STEPS", 2)
    monkeypatch.setattr(intervals, "TABLE_SPREAD_STEPS", 1)
