"""Kernel ridge regression: (K + αW⁻¹)c + b = y, with Σc = 0 if there is an intercept b.

Scaled by W^½ and centred, that is one symmetric system (A + αI)z = t. Both methods run conjugate
gradients on it, and differ in the preconditioner: a low-rank factor (Díaz, Epperly, Frangella,
Tropp and Webber, 2023), or the whole Cholesky factor, which ends the iteration in one step.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import attrs
import numpy as np
import scipy.linalg

from kernelkit.arrays import Floats
from kernelkit.gram.centred import CentredGram, WeightedGram
from kernelkit.gram.operator import Gram
from kernelkit.gram.stored import store_if_faster
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, share_done, silent
from kernelkit.runtime.threads import team, threaded_blas
from kernelkit.solvers.dense import FLOP_COST, READ_COST, combine, inner
from kernelkit.solvers.low_rank import factor_cost, growing_factor, largest_rank
from kernelkit.solvers.precision import COARSER, coarse_twin, fits_float32

_MOST_STEPS = 2000
_ALWAYS_DIRECT = 800  # points


@attrs.frozen(eq=False)
class RidgeSolution:
    """Coefficients and an intercept for each target, and the worst relative residual."""

    coefficients: Floats
    intercept: Floats
    residual: float
    iterations: int
    converged: bool


class _Attempt(NamedTuple):
    """An approximate inverse of A + αI, how many steps to give it, and a faster stand-in for A."""

    invert: Callable[[Floats], Floats]
    steps: int
    fast: Gram | None = None


@team()
def solve_ridge(
    gram: Gram, targets: Floats, weights: Floats, alpha: float, *, intercept: bool, tol: float,
    method: str = "auto", report: Report = silent,
) -> RidgeSolution:  # fmt: skip
    """Solve for each column of `targets`, to a weighted residual of `tol` times its own norm."""
    count = len(gram)
    if method == "cholesky":
        memory.require(
            8 * count**2, f'solver="cholesky" on {count:,} distinct rows', 'use solver="auto"'
        )
    elif method == "auto" and _direct_cost(count, gram.cost) < _iterative_cost(gram, targets):
        method = "cholesky"
    gram = store_if_faster(gram, passes=3 if method == "cholesky" else 12)
    system = (CentredGram if intercept else WeightedGram)(gram, weights)
    mean = np.zeros(targets.shape[1])
    if intercept:
        mean = targets[0] + np.average(targets - targets[0], axis=0, weights=weights)
    right = system.project((targets - mean) * system.roots[:, None])
    scales = np.abs(right).max(axis=0)  # first, since the squares could overflow
    scales[scales == 0] = 1
    scales *= np.linalg.norm(right / scales, axis=0).clip(min=1)
    solver = _ConjugateGradients(system, alpha, right / scales, tol, report)
    for attempt in _attempts(system, alpha, method, targets.shape[1]) if right.any() else ():
        if solver.run(attempt):
            break
    coefficients = solver.solution * scales * system.roots[:, None]
    if isinstance(system, CentredGram):
        mean -= system.means @ coefficients
    error = solver.error + solver.noise()
    return RidgeSolution(coefficients, mean, error, max(1, solver.steps), error <= tol)


def _direct_cost(count: int, entry_cost: float) -> float:
    if count > _ALWAYS_DIRECT and 16 * count**2 > memory.working_bytes():
        return math.inf
    return 0 if count <= _ALWAYS_DIRECT else count**2 * (entry_cost + 6 + count * FLOP_COST / 6)


def _step_cost(gram: Gram, targets: int) -> float:
    return len(gram) ** 2 * (gram.cost / 2 + targets * FLOP_COST) + 2e5


def _iterative_cost(gram: Gram, targets: Floats) -> float:
    """A guess, made before anything is known of the spectrum."""
    return 25 * _step_cost(gram, targets.shape[1]) + len(gram) * 600**2 * FLOP_COST


def _attempts(system: WeightedGram, alpha: float, method: str, targets: int) -> Iterator[_Attempt]:
    """Ever stronger and costlier preconditioners. Each is tried for as long as the next takes."""
    count, step_cost = len(system), _step_cost(system, targets)
    direct_cost = _direct_cost(count, system.cost) if method == "auto" else math.inf
    if method != "cholesky":
        rounding = float(system.rounding().sum())
        # A shift below the rounding of A would leave the preconditioner singular.
        shift = max(alpha, 100 * rounding, 1e-300)
        single = alpha > 2 * COARSER * rounding and fits_float32(system)
        fast = coarse_twin(system)[0] if single else system
        step_cost, patience = _step_cost(fast, targets), 1.0
        for factor in growing_factor(system, largest_rank(count, single), single):
            spent = factor_cost(system, len(factor.rows), single)
            each = step_cost + factor.rows.nbytes * READ_COST / 4
            expected = 7 * math.sqrt(1 + factor.gain / shift)
            if spent > direct_cost:
                break
            if factor.exact or spent > 0.5 * patience * (expected - 6) * each:
                yield _Attempt(_woodbury(factor.rows, shift), int(4 * patience * expected), fast)
                patience *= 4
        else:
            steps = min(_MOST_STEPS, 10 + direct_cost / step_cost)
            yield _Attempt(_woodbury(factor.rows, shift), int(steps), fast)
        del factor
    if method == "cholesky" or direct_cost < math.inf:
        yield from _direct_attempts(system, alpha)


def _woodbury(rows: Floats, shift: float) -> Callable[[Floats], Floats]:
    """The inverse of rowsᵀ rows + shift·I, up to a constant factor."""
    if not len(rows):
        return np.copy
    core = inner(rows, rows)
    core.flat[:: len(core) + 1] += shift
    cholesky = scipy.linalg.cho_factor(core.T, overwrite_a=True, check_finite=False)

    def invert(V: Floats) -> Floats:
        weights = scipy.linalg.cho_solve(cholesky, inner(rows, V.T), check_finite=False)
        return V - combine(weights.T, rows).T

    return invert


def _direct_attempts(system: WeightedGram, alpha: float) -> Iterator[_Attempt]:
    def shifted() -> Floats:
        matrix = system.block()
        matrix.flat[:: len(matrix) + 1] += alpha
        if isinstance(system, CentredGram):  # give the direction that centring removed some size
            size = np.abs(matrix.diagonal()).mean() / system.weights.sum()
            scipy.linalg.blas.dsyr(size, system.roots, a=matrix.T, lower=True, overwrite_a=True)
        return matrix.T

    matrix = shifted()
    with threaded_blas(len(matrix)):
        lower, failed = scipy.linalg.lapack.dpotrf(matrix, lower=1, clean=0, overwrite_a=1)
    if not failed:
        yield _Attempt(lambda V: scipy.linalg.cho_solve((lower, True), V, check_finite=False), 4)
    # The matrix is indefinite, or singular to rounding: take the least-squares solution.
    memory.require(24 * matrix.size, "a singular or indefinite system", "raise alpha")
    matrix = shifted()
    with threaded_blas(len(matrix)):
        values, vectors = scipy.linalg.eigh(matrix, overwrite_a=True, driver="evd")
    known = np.abs(values) > system.rounding().sum()
    values, vectors = values[known, None], vectors[:, known]
    yield _Attempt(lambda V: vectors @ (vectors.T @ V / values), 4)


@attrs.define(eq=False)
class _ConjugateGradients:
    """Solves for all right-hand sides side by side, and keeps the best solution that it has met."""

    system: WeightedGram
    alpha: float
    right: Floats  # columns of length 1, or 0
    tol: float
    report: Report
    steps: int = 0
    solution: Floats = attrs.field(init=False)
    residual: Floats = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.solution, self.residual = np.zeros_like(self.right), self.right.copy()

    @property
    def error(self) -> float:
        return float(np.linalg.norm(self.residual, axis=0).max())

    def noise(self) -> float:
        """How far rounding in the kernel's entries leaves the residual uncertain."""
        rounding = self.system.rounding()
        return math.sqrt(rounding.sum() * (rounding @ np.square(self.solution)).max()) / 4

    def run(self, attempt: _Attempt) -> bool:
        """Iterate with one preconditioner, and say whether that was enough."""
        last_step = self.steps + min(attempt.steps, _MOST_STEPS)
        operator = attempt.fast or self.system
        while self.steps < last_step:
            before = self.error
            self._descend(operator, attempt.invert, last_step)
            if self.error + self.noise() <= self.tol:
                return True
            if self.error > before / 8 and operator is not self.system:
                operator = self.system
            elif self.error > before / 2:
                break
        return False

    def _descend(self, operator: Gram, invert: Callable[[Floats], Floats], last_step: int) -> None:
        """Iterate from the best solution so far, and then measure the true residual."""
        x, r, best = self.solution.copy(), self.residual.copy(), self.solution.copy()
        lowest = np.linalg.norm(r, axis=0)
        direction, image = np.zeros((2, *r.shape))
        curvature = np.zeros(r.shape[1])
        goal = min(0.9 * self.tol, self.error / 10)
        if operator is not self.system and self.error > 1e4 * self.tol:
            goal = self.error / 3e3  # about as far as float32 products stay true
        while self.steps < last_step and lowest.max() > goal:
            z = self.system.project(invert(r))
            # This form of the recurrence tolerates a preconditioner that rounds (Notay, 2000).
            direction = z - _ratio(_dots(z, image), curvature) * direction
            image = operator.matmul(direction) + self.alpha * direction
            curvature = _dots(direction, image)
            length = _ratio(_dots(r, direction), curvature)
            x += length * direction
            r -= length * image
            self.steps += 1
            better = (norms := np.linalg.norm(r, axis=0)) < lowest
            best[:, better], lowest[better] = x[:, better], norms[better]
            self.report(share_done(1.0, lowest.max(), self.tol))
            if not (norms.max() < 1e8 and length.any()):
                break
        best = self.system.project(best)
        residual = self.right - self.system.matmul(best) - self.alpha * best
        better = np.linalg.norm(residual, axis=0) < np.linalg.norm(self.residual, axis=0)
        self.solution[:, better], self.residual[:, better] = best[:, better], residual[:, better]


def _dots(A: Floats, B: Floats) -> Floats:
    return np.einsum("ij,ij->j", A, B)  # type: ignore[no-any-return]


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=np.abs(bottom) > 1e-290)
