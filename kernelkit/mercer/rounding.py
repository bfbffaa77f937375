"""Telling whether a user's matrix fails only because it was written with few digits."""

import numpy as np

from kernelkit.arrays import Floats

_DIGITS = range(2, 8)  # with fewer, a matrix is more likely made up than rounded
_FLOAT32_ERROR = 2e-7  # the rounded entries may have been stored in float32


def rounding_advice(matrix: Floats, fault: float) -> str | None:
    """What to do, if rounding would explain a negative eigenvalue or an asymmetry of this size."""
    with np.errstate(divide="ignore", over="ignore"):
        leading = 10 ** np.floor(np.log10(np.abs(matrix)) + _FLOAT32_ERROR)
    if (matrix == np.rint(matrix)).all() and leading.max() < 100:
        return None  # small counts
    leading[matrix == 0] = leading[matrix != 0].min()
    for digits in _DIGITS:
        for unit, noun in [(np.ones(1), "decimals"), (10 * leading, "significant digits")]:
            step = unit * 10.0**-digits
            if _is_multiple(matrix, step):
                if fault > _reach(len(matrix)) * step.max():
                    return None
                return (
                    f"The entries have only {digits} {noun}, and rounding to those would explain "
                    "this fault: keep the matrix in full precision, or symmetrise it and fit with "
                    'indefinite="clip".'
                )
    return None


def _is_multiple(matrix: Floats, step: Floats) -> bool:
    steps = matrix / step
    return bool((np.abs(steps - np.rint(steps)) <= _FLOAT32_ERROR * np.abs(steps)).all())


def _reach(count: int) -> float:
    """By how many steps rounding can move an eigenvalue of a matrix with `count` rows.

    The worst case is count/2. Independent errors give about 0.6 √count, and repeated rows more.
    """
    return float(min(count / 2, 3 * count**0.5))
