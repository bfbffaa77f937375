"""Ridge's leave-one-out errors for every α, from one eigendecomposition."""

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram, WeightedGram
from kernelkit.runtime import memory
from kernelkit.solvers.linalg.dense import eigh
from kernelkit.tuning import RIDGE_CLEAR_OF_ROUNDING


class RidgeSpectrum:
    """The system of `dual.py` in its own eigenvectors.

    Attributes
    ----------
    least_alpha : below this, rounding in the kernel would show in the results
    """

    def __init__(self, gram: Gram, weights: Floats, intercept: bool) -> None:
        count = len(gram)
        job = f"leave-one-out in closed form on {count:,} distinct rows"
        memory.require(24 * count**2, job, "use a few folds, such as cv=5")
        self._system = system = (CentredGram if intercept else WeightedGram)(gram, weights)
        matrix = system.block()
        if intercept:  # move the direction that centring removed to the end, and drop it
            beyond = (2 * np.linalg.norm(matrix) or 1.0) / weights.sum()
            matrix += np.outer(beyond * system.roots, system.roots)
        values, vectors = eigh(matrix.T)
        self._values, self._vectors = values[: count - intercept], vectors[:, : count - intercept]
        self._squares = np.square(self._vectors)
        self.least_alpha = RIDGE_CLEAR_OF_ROUNDING * float(system.rounding().sum())

    def fit(self, targets: Floats, alphas: Floats) -> tuple[Floats, Floats]:
        """The errors y − f(x), and 1 less each point's leverage, with an α for each target.

        Their quotient is the error on a point of the fit that leaves it out.
        """
        roots, kept = self._system.roots[:, None], alphas / (self._values[:, None] + alphas)
        shifted = targets - targets[0] if isinstance(self._system, CentredGram) else targets
        inside = self._vectors.T @ self._system.project(shifted * roots)
        return self._vectors @ (kept * inside) / roots, self._squares @ kept
