"""Posterior covariances without the stored matrix.

Any vector z gives a linear predictor, whose mean squared error is u = p − 2bᵀz + zᵀ(A + αI)z. The
variance is the least u. It is exceeded by rᵀ(A + αI)⁻¹r, which is quadratic in the residual r, so
few steps of conjugate gradients are needed, and a variance is never too small. Each new row has its
own recurrence and its own last step, so the other rows of a batch change nothing but rounding.
"""

import numpy as np
from scipy.linalg import eigh_tridiagonal

from kernelkit.arrays import Floats, Indices, Mask
from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.runtime.threads import spans
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import column_dots, ratio
from kernelkit.solvers.linalg.precision import COARSER, fits_float32, float32_operator
from kernelkit.solvers.posterior.system import DualSystem, Likelihood, Solved
from kernelkit.solvers.ridge.conjugate_gradients import Stage
from kernelkit.solvers.ridge.vecchia import VecchiaPreconditioner, for_each, smallest
from kernelkit.tuning import (
    CG_MOST_STEPS,
    POSTERIOR_ARRAYS,
    POSTERIOR_COLUMNS,
    POSTERIOR_EXCESS_MARGIN,
    POSTERIOR_MOST_STEPS,
    POSTERIOR_NEIGHBOUR_SHARE,
    POSTERIOR_NEIGHBOURS,
    POSTERIOR_PROBE_TOL,
    POSTERIOR_PROBES,
    POSTERIOR_ROUNDING_MARGIN,
)


class IterativeSystem(DualSystem):
    """Holds a preconditioner, whose memory grows with the number of rows and not its square.

    A `noise` that is lost in the matrix's rounding is raised, or no iteration would converge.
    """

    is_exact = False

    def __init__(
        self, gram: Gram, weights: Floats, noise: float, intercept: bool, seed: int
    ) -> None:
        super().__init__(gram, weights, noise, intercept)
        self.seed = seed
        self.preconditioner = VecchiaPreconditioner(self.gram, noise, seed)
        self.rounding = self.gram.rounding()
        self.noise = self.preconditioner.shift
        self.float32 = float32_operator(self.gram)[0] if fits_float32(self.gram) else self.gram

    def batch_rows(self) -> int:
        fitting = memory.working_bytes() // (8 * POSTERIOR_ARRAYS * len(self.gram))
        return int(np.clip(fitting, 1, POSTERIOR_COLUMNS))

    def likelihood(self, right: Floats) -> Likelihood:
        """The determinant is estimated by Lanczos quadrature (Gardner and others, 2018)."""
        probes = self.preconditioner.draw(POSTERIOR_PROBES, np.random.default_rng(self.seed))
        columns = np.hstack([probes, right])
        descent = _Descent(self, np.zeros(columns.shape), columns.copy())
        sizes = [descent.sizes.copy()]
        lengths: list[Floats] = []
        while len(lengths) < POSTERIOR_MOST_STEPS:
            unsolved = np.flatnonzero(sizes[-1] > POSTERIOR_PROBE_TOL * sizes[0])
            if not len(unsolved):
                break
            lengths.append(np.zeros(columns.shape[1]))
            lengths[-1][unsolved] = descent.step(unsolved, self.gram)
            sizes.append(descent.sizes.copy())
        recurrences = zip(np.transpose(lengths), np.transpose(sizes), strict=True)
        excess = np.mean([_quadrature(*each) for each in list(recurrences)[:POSTERIOR_PROBES]])
        squares = column_dots(descent.solution, columns + descent.residual)[POSTERIOR_PROBES:].sum()
        log_determinant = self.preconditioner.log_determinant() + excess
        return Likelihood(self._without_constant(log_determinant), squares)

    def stage(self) -> Stage:
        return Stage(self.preconditioner.invert, CG_MOST_STEPS)

    def _solve(self, values: Floats, variances: Floats, tol: float) -> Solved:
        left, right, converged = np.empty(values.shape), np.empty(values.shape), True
        for span in spans(len(variances), self.batch_rows()):
            sides = self._right_sides(values[:, span])
            descent = self._start(values[:, span], sides)
            converged &= self._finish(descent, sides, variances[span], tol)
            left[:, span], right[:, span] = descent.solution, sides + descent.residual
        return Solved(left, right, converged)

    def _start(self, values: Floats, sides: Floats) -> "_Descent":
        """Predict each new row from its neighbours alone, which leaves little for the steps."""
        solution, residual = np.zeros(sides.shape), sides.copy()
        if self.preconditioner.is_low_rank:  # the first step does better
            return _Descent(self, solution, residual)
        count = max(1, min(POSTERIOR_NEIGHBOURS, int(POSTERIOR_NEIGHBOUR_SHARE * len(sides))))
        diagonal = self.gram.gram.diagonal()
        gram = self.float32 if self.preconditioner.is_float32 else self.gram

        def start(column: int) -> None:
            points = smallest(diagonal - 2 * values[:, column], count)
            lower = cholesky.factor_shifted(self.gram.block(points, points), self.noise)
            own = solution[points, column] = cholesky.solve(lower, sides[points, column])
            residual[:, column] -= gram.matmul(own, None, points)
            residual[points, column] -= self.noise * own

        for_each(self.gram, start, range(sides.shape[1]))
        return _Descent(self, solution, residual)

    def _finish(self, descent: "_Descent", sides: Floats, variances: Floats, tol: float) -> bool:
        """Step until each column meets `tol`: in float32, for as long as that is exact enough."""
        measured = descent.solution * (not self.preconditioner.is_float32)  # in float64
        in_float32 = np.full(len(variances), self.float32 is not self.gram)
        for _ in range(POSTERIOR_MOST_STEPS):
            found = variances - column_dots(descent.solution, sides + descent.residual)
            allowed = found * (1 - (1 + tol) ** -2)
            unmeasured = descent.solution - measured
            uncertain = COARSER * self._uncertainty(unmeasured, variances)
            if (too_uncertain := in_float32 & (uncertain > allowed / 4)).any():
                in_float32 &= ~too_uncertain
                descent.restart(np.flatnonzero(too_uncertain & unmeasured.any(axis=0)), sides)
                continue
            floor = self._uncertainty(descent.solution, variances)
            unsolved = descent.excess() + uncertain * in_float32 > np.maximum(allowed, floor)
            if not unsolved.any():
                return True
            self._step(descent, unsolved & in_float32, self.float32)
            self._step(descent, unsolved & ~in_float32, self.gram)
        return False

    def _uncertainty(self, Z: Floats, variances: Floats) -> Floats:
        """How far rounding in float64 may move zᵀAz, for each column."""
        own = np.finfo(np.float64).eps * np.abs(variances)
        return POSTERIOR_ROUNDING_MARGIN * (self.rounding @ np.square(Z) + own)  # type: ignore[no-any-return]

    @staticmethod
    def _step(descent: "_Descent", chosen: Mask, gram: Gram) -> None:
        if chosen.any():
            descent.step(np.flatnonzero(chosen), gram)


class _Descent:
    """Preconditioned conjugate gradients, in which each column takes its steps when it is told.

    Attributes
    ----------
    sizes : rᵀM⁻¹r for each residual r, where M⁻¹ is the preconditioner
    longest : each column's longest step so far, as a multiple of its direction
    """

    def __init__(self, system: IterativeSystem, solution: Floats, residual: Floats) -> None:
        self.system, self.solution, self.residual = system, solution, residual
        self.direction = system.preconditioner.invert(residual)
        self.sizes = np.abs(column_dots(residual, self.direction))
        self.longest = np.zeros(residual.shape[1])

    def excess(self) -> Floats:
        """An estimate of rᵀ(A + αI)⁻¹r. A long step shows a direction in which M is too large."""
        return POSTERIOR_EXCESS_MARGIN * self.sizes * np.maximum(1.0, self.longest)  # type: ignore[no-any-return]

    def step(self, columns: Indices, gram: Gram) -> Floats:
        """Take a step in some columns, and return its lengths."""
        direction, residual = self.direction[:, columns], self.residual[:, columns]
        image = gram.matmul(direction) + self.system.noise * direction
        curvature = column_dots(direction, image)
        lengths = ratio(column_dots(residual, direction), curvature)
        self.solution[:, columns] += lengths * direction
        residual -= lengths * image
        inverted = self.system.preconditioner.invert(residual)
        direction *= -ratio(column_dots(inverted, image), curvature)
        self.direction[:, columns], self.residual[:, columns] = inverted + direction, residual
        self.sizes[columns] = np.abs(column_dots(residual, inverted))
        self.longest[columns] = np.maximum(self.longest[columns], lengths)
        return lengths

    def restart(self, columns: Indices, sides: Floats) -> None:
        """Measure the residuals of some columns afresh, in float64."""
        if len(columns):
            system, solution = self.system, self.solution[:, columns]
            residual = sides[:, columns] - system.gram.matmul(solution) - system.noise * solution
            fresh = _Descent(system, solution, residual)
            self.residual[:, columns], self.direction[:, columns] = residual, fresh.direction
            self.sizes[columns] = fresh.sizes


def _quadrature(lengths: Floats, sizes: Floats) -> float:
    """wᵀ log(T) w, for the matrix T and the start w of the Lanczos run behind a recurrence."""
    count = int(np.argmin(np.append(lengths, 0) > 0))
    if not count:
        return 0.0
    lengths, falls = lengths[:count], sizes[1:count] / sizes[: count - 1]
    diagonal = 1 / lengths + np.append(0, falls / lengths[:-1])
    values, vectors = eigh_tridiagonal(diagonal, np.sqrt(falls) / lengths[:-1])
    return float(sizes[0] * np.square(vectors[0]) @ np.log(np.abs(values)))
