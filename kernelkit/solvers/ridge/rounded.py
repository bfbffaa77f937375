"""Ridge on kernel values that the user has rounded to float32 or float16, with a tiny α.

The exact solution would then have huge coefficients along eigenvectors that are only rounding. On
new rows, whose values are rounded in another way, these would give noise.
"""

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import eigh
from kernelkit.solvers.linalg.precision import given_noise
from kernelkit.tuning import RIDGE_CLEAR_OF_GIVEN_NOISE


def solve_above_noise(gram: Gram, right: Floats, alphas: Floats) -> Floats | None:
    """(A + αI)⁻¹ `right` without those eigenvectors; `None` if every α is clear of the rounding."""
    bound = given_noise(gram)
    if alphas.min() >= bound or 24 * len(gram) ** 2 > memory.working_bytes():
        return None
    # That bound is generous. The most negative eigenvalue shows how large the noise really is.
    shifted = gram.block()
    shifted.flat[:: len(gram) + 1] += alphas.min() / RIDGE_CLEAR_OF_GIVEN_NOISE
    if cholesky.factor(shifted.T) is not None:
        return None
    del shifted
    values, vectors = eigh(gram.block().T)
    negative = max(-values[0], gram.rounding().sum())
    is_clear = alphas >= min(bound, RIDGE_CLEAR_OF_GIVEN_NOISE * negative)
    kept = (np.abs(values[:, None]) > min(bound, 2 * negative)) | is_clear
    along: Floats = vectors.T @ right / np.where(kept, values[:, None] + alphas, np.inf)
    return np.asarray(vectors @ along)
