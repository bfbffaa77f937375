"""Ever stronger and costlier preconditioners for ridge's system, and when to turn to each."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram, WeightedGram
from kernelkit.runtime import memory
from kernelkit.runtime.threads import threaded_blas
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import combine, eigh, inner
from kernelkit.solvers.linalg.precision import COARSER, fits_float32, float32_operator
from kernelkit.solvers.lowrank.pivoted_cholesky import factor_cost, growing_factor, largest_rank
from kernelkit.solvers.ridge.conjugate_gradients import MOST_STEPS, Attempt, ConjugateGradients
from kernelkit.solvers.ridge.multishift import solve_shifted
from kernelkit.tuning.costs import FLOP_COST, READ_COST

_BAND_WIDTH = 1e5  # the ratio of the α that one Cholesky factor serves
_ALWAYS_DIRECT = 800  # points
_SINGLE_FROM = 1e7  # nanoseconds for the whole matrix


def direct_cost(gram: Gram) -> float:
    """Rough nanoseconds for a Cholesky factor; infinite if the matrix does not fit."""
    count = len(gram)
    if count > _ALWAYS_DIRECT and 16 * count**2 > memory.working_bytes():
        return math.inf
    return 0 if count <= _ALWAYS_DIRECT else _factor_cost(gram)


def _factor_cost(gram: Gram) -> float:
    return len(gram) ** 2 * (gram.cost + 6 + len(gram) * FLOP_COST / 6)


def iterative_cost(gram: Gram, columns: int) -> float:
    """A guess, made before anything is known of the spectrum."""
    steps = 25 * _step_cost(gram.in_float32() or gram, columns)
    if 16 * len(gram) ** 2 <= memory.working_bytes():
        stored = gram.cost / 2 + 25 * (READ_COST + columns * FLOP_COST)
        steps = min(steps, len(gram) ** 2 * stored)
    return steps + len(gram) * 600**2 * FLOP_COST


def _step_cost(gram: Gram, columns: int) -> float:
    return len(gram) ** 2 * (gram.cost / 2 + 0.05 * columns) + 2e5


def precondition_and_solve(
    solver: ConjugateGradients, alphas: Floats, method: str, seed: int
) -> None:
    """Solve for all columns: with a low-rank factor, and what is left with Cholesky factors."""
    system, left = solver.system, np.flatnonzero(solver.right.any(axis=0))
    fallback = direct_cost(system) if method == "auto" else math.inf
    if method != "cholesky" and len(left):
        left = _with_low_rank(solver, alphas, left, fallback, seed)
    if method != "cholesky" and fallback == math.inf:
        return
    for band in _bands(system, alphas, left) if len(left) > 1 else ():
        middle = math.sqrt(alphas[band].min()) * math.sqrt(alphas[band].max())
        if (lower := cholesky.factor(_shifted(system, middle))) is not None:
            invert = partial(solve_shifted, lower, alphas[band] - middle, tol=solver.tol / 2)
            left = np.setdiff1d(left, band[solver.run_on(band, Attempt(invert, 1))])
            del lower, invert
    for alpha in sorted(set(alphas[left].tolist())):
        columns = left[alphas[left] == alpha]
        for attempt in _direct_attempts(system, alpha):
            if not len(columns := columns[~solver.run_on(columns, attempt)]):
                break


def _bands(system: WeightedGram, alphas: Floats, columns: Indices) -> Iterator[Indices]:
    """Groups of columns for which one factor and Lanczos are faster than a factor for each α."""
    columns = columns[alphas[columns] > 1e4 * system.rounding().sum()]
    while len(columns):
        within = alphas[columns] <= _BAND_WIDTH * alphas[columns].min()
        band, columns = columns[within], columns[~within]
        distinct = np.unique(alphas[band])
        steps = 7 * (distinct[-1] / distinct[0]) ** 0.25 * len(band) / len(distinct)
        if steps * (len(system) ** 2 * READ_COST + 1e5) < (len(distinct) - 1) * _factor_cost(
            system
        ):
            yield band


def _with_low_rank(
    solver: ConjugateGradients, alphas: Floats, columns: Indices, fallback: float, seed: int
) -> Indices:
    """Grow a factor, and try it for as long as the next would take. Returns the unsolved columns.

    It stops growing once it has cost a good part of the `fallback`, which is one Cholesky factor.
    """
    system, count = solver.system, len(solver.system)
    rounding = float(system.rounding().sum())
    # A shift below the rounding of A would leave the preconditioner singular.
    shifts = np.maximum(alphas, max(20 * rounding, 1e-300))
    single = bool(alphas[columns].min() > 2 * COARSER * rounding) and fits_float32(system)
    fast = (
        float32_operator(system)[0] if single and count**2 * system.cost > _SINGLE_FROM else system
    )
    max_rank, patience, gain = largest_rank(count, single), 1.0, math.inf

    def attempt(last: bool) -> Indices:
        affordable = 10 + fallback * min(2, len(set(shifts[columns]))) / each
        if expected > affordable and fallback < math.inf:
            return columns
        steps = min(MOST_STEPS, 4 * max(patience, 2 * last) * expected, 1.5 * affordable)
        own = Attempt(_woodbury(factor.rows, shifts[columns]), int(steps), fast)
        return columns[~solver.run_on(columns, own)]

    for factor in growing_factor(system, max_rank, single, seed):
        spent = factor_cost(system, len(factor.rows), single)
        each = _step_cost(fast, len(columns)) + factor.rows.nbytes * READ_COST / 3
        gain = min(gain, factor.gain)  # float32 can make a nearly exact factor seem indefinite
        expected = 7 * math.sqrt(1 + gain / float(shifts[columns].min()))
        if factor.exact or spent > fallback / 4:
            break
        if spent > 0.5 * patience * (expected - 6) * each:
            if not len(columns := attempt(last=False)):
                return columns
            patience *= 4
    return attempt(last=True)


def _woodbury(rows: Floats, shifts: Floats) -> Callable[[Floats], Floats]:
    """For each column, about the inverse of rowsᵀ rows + shift·I, up to a constant factor.

    A few shifts stand for all: the larger ones have steps to spare while the least converges.
    """
    if not len(rows):
        return np.copy
    core, rungs = inner(rows, rows), np.log(shifts) - np.log(shifts.min())
    spacing = max(math.log(30), rungs.max() / 3)
    rungs = np.round(rungs / spacing)
    factors = {r: _cholesky(core, shifts.min() * np.exp(r * spacing)) for r in np.unique(rungs)}

    def invert(V: Floats) -> Floats:
        weights = inner(rows, V.T)
        for rung, factor in factors.items():
            own = rungs == rung
            weights[:, own] = cholesky.solve(factor, weights[:, own])
        return V - combine(weights.T, rows).T

    return invert


def _cholesky(matrix: Floats, shift: float) -> Any:
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += shift
    if (lower := cholesky.factor(shifted.T)) is None:
        raise np.linalg.LinAlgError("the low-rank preconditioner is not positive definite")
    return lower


def _shifted(system: WeightedGram, alpha: float) -> Floats:
    matrix = system.block()
    matrix.flat[:: len(matrix) + 1] += alpha
    if isinstance(system, CentredGram):  # give the direction that centring removed some size
        size = np.abs(matrix.diagonal()).mean() / system.weights.sum()
        scipy.linalg.blas.dsyr(size, system.roots, a=matrix.T, lower=True, overwrite_a=True)
    return matrix.T


def _direct_attempts(system: WeightedGram, alpha: float) -> Iterator[Attempt]:
    shifted = partial(_shifted, system, alpha)
    if (lower := cholesky.factor(shifted())) is not None:
        yield Attempt(partial(cholesky.solve, lower), 4)
    elif alpha > 100 * system.rounding().sum():  # so the kernel is indefinite
        with threaded_blas(len(system)):
            factors, pivots, _ = scipy.linalg.lapack.dgetrf(shifted(), overwrite_a=1)
        yield Attempt(lambda V: scipy.linalg.lu_solve((factors, pivots), V, check_finite=False), 4)
    # The matrix is singular to rounding: take the least-squares solution.
    memory.require(24 * len(system) ** 2, "a singular system", "raise alpha")
    values, vectors = eigh(shifted())
    known = np.abs(values) > system.rounding().sum()
    values, vectors = values[known, None], vectors[:, known]
    yield Attempt(lambda V: vectors @ (vectors.T @ V / values), 4)
