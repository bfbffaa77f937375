"""Telling from a user's kernel values what precision they were rounded to."""

import numpy as np

from kernelkit.arrays import EPSILON, Floats, Mask


def precision_of_values(values: Floats) -> float:
    """The epsilon of float16 or float32, if some float64 values have come through that type.

    Whole numbers and halves fit those types too, but are exact. They leave the last bits unused,
    or use them only in the largest values.
    """
    fractions, exponents = np.frexp(values)

    def longer_than(bits: int) -> Mask:
        scaled = fractions * 2**bits
        return np.asarray(scaled != np.rint(scaled))

    if longer_than(26).any():  # float32 has 24 bits, and the mean with a mirror image adds two
        return EPSILON
    if not longer_than(11).any():
        is_rounded = len(np.unique(exponents[longer_than(10)])) > 2
        return float(np.finfo(np.float16).eps) if is_rounded else EPSILON
    is_whole = exponents.max() <= 26 and not (values % 1).any()
    is_rounded = bool(longer_than(21).any()) and not is_whole
    return float(np.finfo(np.float32).eps) if is_rounded else EPSILON
