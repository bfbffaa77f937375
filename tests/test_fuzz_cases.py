"""Generated cases at extreme magnitudes that each reach a rare corner of a solver."""

import pytest

import kernelkit as kk
from tests.test_invariances import run_case

fuzz = pytest.importorskip("tests.fuzz", reason="it needs Linux's limits and timers")


@pytest.mark.parametrize("seed", [598, 4144, 6144, 7000, 7805, 9882, 10093, 11814])
def test_both_fits_meet_tol_against_the_oracle(seed):
    results = run_case(*fuzz.draw(seed, 8, [kk.SVC, kk.KernelRidge, kk.KernelPCA])[0])
    assert [result.outcome.startswith("met tol") for result in results] == [True, True]
