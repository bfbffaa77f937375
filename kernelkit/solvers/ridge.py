"""Kernel ridge regression: (K + αW⁻¹)c + b = y, with Σc = 0 if there is an intercept b.

Scaled by W^½ and centred, that is one symmetric system (A + αI)z = t. Both methods run conjugate
gradients on it, and differ in the preconditioner: a low-rank factor (Díaz, Epperly, Frangella,
Tropp and Webber, 2023), or the whole Cholesky factor, which ends the iteration in one step.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
import scipy.linalg

from kernelkit.arrays import EPSILON, Floats
from kernelkit.gram.centred import CentredGram, WeightedGram
from kernelkit.gram.costs import FLOP_COST, READ_COST
from kernelkit.gram.operator import Gram
from kernelkit.gram.stored import store_if_faster
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import team, threaded_blas
from kernelkit.solvers.conjugate_gradients import MOST_STEPS, Attempt, ConjugateGradients
from kernelkit.solvers.dense import combine, inner
from kernelkit.solvers.features import significant_svd
from kernelkit.solvers.low_rank import factor_cost, growing_factor, largest_rank
from kernelkit.solvers.precision import COARSER, coarse_twin, fits_float32

_ALWAYS_DIRECT = 800  # points


@attrs.frozen(eq=False)
class RidgeSolution:
    """Coefficients and an intercept for each target, and the worst relative residual.

    `normal` holds Φᵀc, if explicit features Φ were used.
    """

    coefficients: Floats
    intercept: Floats
    residual: float
    iterations: int
    converged: bool
    normal: Floats | None


@team()
def _solve_one(
    gram: Gram, targets: Floats, weights: Floats, alpha: float, *, intercept: bool, tol: float,
    method: str = "auto", seed: int = 0, report: Report = silent,
) -> RidgeSolution:  # fmt: skip
    """Solve for each column of `targets`, to a weighted residual of `tol` times its own norm."""
    count = len(gram)
    if method == "cholesky":
        memory.require(
            8 * count**2, f'solver="cholesky" on {count:,} distinct rows', 'use solver="auto"'
        )
    elif method == "auto" and _direct_cost(count, gram.cost) < _iterative_cost(gram, targets):
        method = "cholesky"
    if gram.features() is None:
        gram = store_if_faster(gram, passes=3 if method == "cholesky" else 12)
    system = (CentredGram if intercept else WeightedGram)(gram, weights)
    mean = np.zeros(targets.shape[1])
    if intercept:
        mean = targets[0] + np.average(targets - targets[0], axis=0, weights=weights)
    right = system.project((targets - mean) * system.roots[:, None])
    normal, steps, error = None, 1, EPSILON
    if (features := system.features()) is not None:
        solution, normal = _in_feature_space(features, right, alpha)
    else:
        scales = np.abs(right).max(axis=0)  # first, since the squares could overflow
        scales[scales == 0] = 1
        scales *= np.linalg.norm(right / scales, axis=0).clip(min=1)
        solver = ConjugateGradients(system, alpha, right / scales, tol, report)
        for attempt in (
            _attempts(system, alpha, method, targets.shape[1], seed) if right.any() else ()
        ):
            if solver.run(attempt):
                break
        solution, steps = solver.solution * scales, max(1, solver.steps)
        error = solver.error + solver.noise()
    coefficients = system.project(solution) * system.roots[:, None]
    if isinstance(system, CentredGram):
        mean -= system.mean_output(coefficients, normal)
    return RidgeSolution(coefficients, mean, error, steps, bool(error <= tol), normal)


def solve_ridge(
    gram: Gram, targets: Floats, weights: Floats, alphas: Floats, **options: Any
) -> list[RidgeSolution]:
    """A solution for each row of `alphas`, which holds an α for each target."""
    return [_solve_each_alpha(gram, targets, weights, own, **options) for own in alphas]


def _solve_each_alpha(
    gram: Gram, targets: Floats, weights: Floats, alphas: Floats, **options: Any
) -> RidgeSolution:
    """`solve_ridge`, with an α for each target."""
    parts = [
        _solve_one(gram, targets[:, alphas == alpha], weights, alpha, **options)
        for alpha in sorted(set(alphas.tolist()))
    ]
    if len(parts) == 1:
        return parts[0]
    order = alphas.argsort(kind="stable").argsort()
    coefficients, intercepts, residuals, steps, converged, normals = zip(
        *(attrs.astuple(part, recurse=False) for part in parts), strict=True
    )
    return RidgeSolution(
        np.hstack(coefficients)[:, order], np.hstack(intercepts)[order], max(residuals), max(steps),
        all(converged), None if normals[0] is None else np.hstack(normals)[:, order],
    )  # fmt: skip


def _in_feature_space(features: Floats, right: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The solution z, and Φᵀz. For α = 0 it is the least-squares solution of least norm."""
    left, values, directions = significant_svd(features, cutoff=1e-13)
    inside = left.T @ right
    shrunk = inside / (values**2 + alpha)[:, None]
    outside = (right - left @ inside) / alpha if alpha and len(values) < len(right) else 0
    solution, normal = left @ shrunk + outside, directions.T @ (values[:, None] * shrunk)
    # Rounding leaves some of `outside` along the features, where the kernel would magnify it.
    stray = directions @ (features.T @ solution - normal)
    solution -= left @ (stray * (values / (values**2 + alpha))[:, None])
    return solution, normal


def _direct_cost(count: int, entry_cost: float) -> float:
    if count > _ALWAYS_DIRECT and 16 * count**2 > memory.working_bytes():
        return math.inf
    return 0 if count <= _ALWAYS_DIRECT else count**2 * (entry_cost + 6 + count * FLOP_COST / 6)


def _step_cost(gram: Gram, targets: int) -> float:
    return len(gram) ** 2 * (gram.cost / 2 + targets * FLOP_COST) + 2e5


def _iterative_cost(gram: Gram, targets: Floats) -> float:
    """A guess, made before anything is known of the spectrum."""
    steps = 25 * _step_cost(gram.coarse() or gram, targets.shape[1])
    if 16 * len(gram) ** 2 <= memory.working_bytes():
        steps = min(
            steps,
            len(gram) ** 2 * (gram.cost / 2 + 25 * (READ_COST + targets.shape[1] * FLOP_COST)),
        )
    return steps + len(gram) * 600**2 * FLOP_COST


def _attempts(
    system: WeightedGram, alpha: float, method: str, targets: int, seed: int
) -> Iterator[Attempt]:
    """Ever stronger and costlier preconditioners. Each is tried for as long as the next takes."""
    count, step_cost = len(system), _step_cost(system, targets)
    direct_cost = _direct_cost(count, system.cost) if method == "auto" else math.inf
    if method != "cholesky":
        rounding = float(system.rounding().sum())
        # A shift below the rounding of A would leave the preconditioner singular.
        shift = max(alpha, 20 * rounding, 1e-300)
        single = alpha > 2 * COARSER * rounding and fits_float32(system)
        fast = coarse_twin(system)[0] if single and count**2 * system.cost > 1e7 else system
        step_cost, patience = _step_cost(fast, targets), 1.0
        for factor in growing_factor(system, largest_rank(count, single), single, seed):
            spent = factor_cost(system, len(factor.rows), single)
            each = step_cost + factor.rows.nbytes * READ_COST / 4
            expected = 7 * math.sqrt(1 + factor.gain / shift)
            if spent > direct_cost:
                break
            if not factor.exact and spent > 0.5 * patience * (expected - 6) * each:
                steps = min(MOST_STEPS, 4 * patience * expected)
                yield Attempt(_woodbury(factor.rows, shift), int(steps), fast)
                patience *= 4
        else:
            steps = min(MOST_STEPS, 8 * expected, 10 + direct_cost / step_cost)
            yield Attempt(_woodbury(factor.rows, shift), int(steps), fast)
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


def _direct_attempts(system: WeightedGram, alpha: float) -> Iterator[Attempt]:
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
        yield Attempt(lambda V: scipy.linalg.cho_solve((lower, True), V, check_finite=False), 4)
    if failed and alpha > 100 * system.rounding().sum():  # so the kernel is indefinite
        with threaded_blas(len(system)):
            factors, pivots, _ = scipy.linalg.lapack.dgetrf(shifted(), overwrite_a=1)
        yield Attempt(lambda V: scipy.linalg.lu_solve((factors, pivots), V, check_finite=False), 4)
    # The matrix is singular to rounding: take the least-squares solution.
    memory.require(24 * matrix.size, "a singular system", "raise alpha")
    matrix = shifted()
    with threaded_blas(len(matrix)):
        values, vectors = scipy.linalg.eigh(matrix, overwrite_a=True, driver="evd")
    known = np.abs(values) > system.rounding().sum()
    values, vectors = values[known, None], vectors[:, known]
    yield Attempt(lambda V: vectors @ (vectors.T @ V / values), 4)
