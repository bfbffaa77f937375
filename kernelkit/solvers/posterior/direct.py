"""Posterior covariances that are exact but for rounding."""

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.runtime import memory
from kernelkit.runtime.threads import run_all, spans
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import column_dots
from kernelkit.solvers.linalg.svd import significant_svd
from kernelkit.solvers.posterior.system import (
    Covariance,
    DualSystem,
    Likelihood,
    ProcessSystem,
    Solved,
)
from kernelkit.solvers.ridge.conjugate_gradients import Stage
from kernelkit.tuning import (
    CHOLESKY_EXTRA_SHIFTS,
    POSTERIOR_ARRAYS,
    POSTERIOR_TASK_ENTRIES,
    POSTERIOR_TASK_ROWS,
    RIDGE_FEATURE_CUTOFF,
    RIDGE_REFINEMENT_STEPS,
)


class CholeskySystem(DualSystem):
    """Holds the whole Cholesky factor. The diagonal is raised by as little as rounding needs."""

    def __init__(self, gram: Gram, weights: Floats, noise: float, intercept: bool) -> None:
        super().__init__(gram, weights, noise, intercept)
        job = f"a Cholesky factor of {len(gram):,} distinct rows"
        memory.require(8 * len(gram) ** 2, job, 'use solver="cg"')
        self.lower = self._factor()

    def batch_rows(self) -> int:
        fitting = memory.working_bytes() // (8 * POSTERIOR_ARRAYS * len(self.gram))
        return max(POSTERIOR_TASK_ROWS, fitting)

    def likelihood(self, right: Floats) -> Likelihood:
        log_determinant = self._without_constant(2 * np.log(self.lower.diagonal()).sum())
        return Likelihood(log_determinant, np.square(cholesky.solve_half(self.lower, right)).sum())

    def stage(self) -> Stage:
        return Stage(lambda V: cholesky.solve(self.lower, V), RIDGE_REFINEMENT_STEPS, is_exact=True)

    def _solve(self, values: Floats, variances: Floats, tol: float) -> Solved:
        whitened = np.empty(values.shape, order="F")

        def solve(span: slice) -> None:
            whitened[:, span] = cholesky.solve_half(self.lower, self._right_sides(values[:, span]))

        width = max(POSTERIOR_TASK_ROWS, POSTERIOR_TASK_ENTRIES // len(values))
        run_all(solve, spans(len(variances), width))
        return Solved(whitened, whitened)

    def _factor(self) -> Floats:
        rounding = self.gram.rounding()
        rounding[rounding == 0] = rounding.mean() or (0.0 if self.noise else 1e-150)
        for extra in CHOLESKY_EXTRA_SHIFTS:
            matrix = self.gram.block()
            matrix.flat[:: len(matrix) + 1] += np.maximum(self.noise, extra * rounding)
            if (lower := cholesky.factor(matrix.T)) is not None:
                return lower
            del matrix
        raise ValueError(
            "the kernel is not positive definite on these rows, so it is no covariance"
        )


class FeatureSystem(ProcessSystem):
    """For a kernel with a few explicit features, which may differ in scale by any factor.

    A variance is then a sum of squares, so no digits cancel.
    """

    def __init__(self, gram: Gram, weights: Floats, noise: float, intercept: bool) -> None:
        super().__init__(gram, weights, noise, intercept)
        features = gram.features()
        assert features is not None
        self.origin = self.shares @ features * intercept
        centred = self.gram.project((features - self.origin) * self.gram.roots[:, None])
        self.left, values, self.directions = significant_svd(centred, RIDGE_FEATURE_CUTOFF)
        self.eigenvalues = values**2 + noise

    def batch_rows(self) -> int:
        return max(1, memory.working_bytes() // (8 * POSTERIOR_ARRAYS * len(self.origin)))

    def covariance(self, cross: Gram, prior: Floats, tol: float) -> Covariance:
        features = cross.features()
        if features is None:
            raise ValueError(f"{len(cross):,} rows at once need more than working_memory allows")
        centred = (features - self.origin).T
        inside = self.directions @ centred
        root = inside * np.sqrt(self.noise / self.eigenvalues)[:, None]
        if len(inside) < len(centred):  # the rest keeps its prior variance
            root = np.vstack([root, centred - self.directions.T @ inside])
        values = column_dots(root, root) if prior.ndim == 1 else root.T @ root
        return Covariance(values + self.intercept_variance)

    def likelihood(self, right: Floats) -> Likelihood:
        inside = self.left.T @ right
        squares = (np.square(inside) / self.eigenvalues[:, None]).sum()
        log_determinant = np.log(self.eigenvalues).sum()
        if others := len(right) - len(inside) - isinstance(self.gram, CentredGram):
            noise = self.noise or float(self.gram.rounding().mean()) or 1e-150
            squares += np.square(right - self.left @ inside).sum() / noise
            log_determinant += others * np.log(noise)
        return Likelihood(log_determinant, squares)
