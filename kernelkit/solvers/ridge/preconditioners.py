"""Ever stronger and costlier preconditioners for the dual system, and when to turn to each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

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
from kernelkit.solvers.ridge.conjugate_gradients import ConjugateGradients, Stage
from kernelkit.solvers.ridge.multishift import solve_shifted
from kernelkit.solvers.solution import Settings
from kernelkit.tuning import (
    CG_COLUMN_COST,
    CG_MOST_STEPS,
    CG_STEP_OVERHEAD,
    CG_STEPS_PER_ROOT,
    FLOP_COST,
    READ_COST,
    RIDGE_ALWAYS_DIRECT,
    RIDGE_BAND_WIDTH,
    RIDGE_CLEAR_OF_ROUNDING,
    RIDGE_ENTRY_HANDLING_COST,
    RIDGE_FLOAT32_FROM,
    RIDGE_REFINEMENT_STEPS,
    RIDGE_SHIFT_SPACING,
    RIDGE_USUAL_RANK,
    RIDGE_USUAL_STEPS,
)


class ShiftedSystem(NamedTuple):
    """(A + αI)z = t, with an α and a column t of `right` for each system."""

    gram: WeightedGram
    alphas: Floats
    right: Floats

    def take(self, columns: Any) -> ShiftedSystem:
        return ShiftedSystem(self.gram, self.alphas[columns], self.right[:, columns])

    def product(self, X: Floats) -> Floats:
        return self.gram.matmul(X) + self.alphas * X  # type: ignore[no-any-return]

    def residual(self, X: Floats) -> Floats:
        return self.right - self.product(X)

    def noise(self, X: Floats) -> Floats:
        rounding = self.gram.rounding()
        return math.sqrt(rounding.sum()) * np.hypot.reduce(X.T * np.sqrt(rounding), axis=1) / 4  # type: ignore[no-any-return]

    def project(self, X: Floats) -> Floats:
        return self.gram.project(X)


def direct_cost(gram: Gram) -> float:
    """Rough nanoseconds for a Cholesky factor; infinite if the matrix does not fit."""
    if len(gram) <= RIDGE_ALWAYS_DIRECT:
        return 0
    return _cholesky_cost(gram) if 16 * len(gram) ** 2 <= memory.working_bytes() else math.inf


def iterative_cost(gram: Gram, columns: int) -> float:
    """A guess, made before anything is known of the spectrum."""
    steps = RIDGE_USUAL_STEPS * step_cost(gram.in_float32() or gram, columns)
    if 16 * len(gram) ** 2 <= memory.working_bytes():
        stored = gram.cost / 2 + RIDGE_USUAL_STEPS * (READ_COST + columns * FLOP_COST)
        steps = min(steps, len(gram) ** 2 * stored)
    return steps + len(gram) * RIDGE_USUAL_RANK**2 * FLOP_COST


def _cholesky_cost(gram: Gram) -> float:
    return len(gram) ** 2 * (gram.cost + RIDGE_ENTRY_HANDLING_COST + len(gram) * FLOP_COST / 6)


def step_cost(gram: Gram, columns: int) -> float:
    """Rough nanoseconds for one step of conjugate gradients."""
    return len(gram) ** 2 * (gram.cost / 2 + CG_COLUMN_COST * columns) + CG_STEP_OVERHEAD


def precondition_and_solve(
    solver: ConjugateGradients, system: ShiftedSystem, settings: Settings
) -> None:
    """Solve for all columns: with a low-rank factor, and what is left with Cholesky factors."""
    gram, alphas, unsolved = system.gram, system.alphas, np.flatnonzero(system.right.any(axis=0))
    if settings.method != "cholesky" and len(unsolved):
        direct = direct_cost(gram) if settings.method == "auto" else math.inf
        unsolved = _with_low_rank(solver, system, unsolved, direct, settings.seed)
        if direct == math.inf:
            return
    for band in _bands(system, unsolved):
        middle = math.sqrt(alphas[band].min()) * math.sqrt(alphas[band].max())
        if (lower := cholesky.factor(_shifted(gram, middle))) is not None:
            invert = partial(solve_shifted, lower, alphas[band] - middle, tol=solver.tol / 2)
            solved = solver.run(band, Stage(invert, 1, is_exact=True))
            unsolved = np.setdiff1d(unsolved, band[solved])
            del lower, invert
    for alpha in sorted(set(alphas[unsolved].tolist())):
        columns = unsolved[alphas[unsolved] == alpha]
        for inverse in _exact_inverses(gram, alpha):
            solved = solver.run(columns, Stage(inverse, RIDGE_REFINEMENT_STEPS, is_exact=True))
            if not len(columns := columns[~solved]):
                break


def _bands(system: ShiftedSystem, columns: Indices) -> Iterator[Indices]:
    """Groups of columns for which one factor and Lanczos are faster than a factor for each α."""
    gram, alphas = system.gram, system.alphas
    if len(columns) < 2:
        return
    columns = columns[alphas[columns] > RIDGE_CLEAR_OF_ROUNDING * gram.rounding().sum()]
    while len(columns):
        within = alphas[columns] <= RIDGE_BAND_WIDTH * alphas[columns].min()
        band, columns = columns[within], columns[~within]
        distinct = np.unique(alphas[band])
        targets = len(band) / len(distinct)
        steps = CG_STEPS_PER_ROOT * (distinct[-1] / distinct[0]) ** 0.25 * targets
        lanczos_cost = steps * (len(gram) ** 2 * READ_COST + CG_STEP_OVERHEAD / 2)
        if lanczos_cost < (len(distinct) - 1) * _cholesky_cost(gram):
            yield band


def _with_low_rank(
    solver: ConjugateGradients, system: ShiftedSystem, columns: Indices, direct: float, seed: int
) -> Indices:
    """Grow a factor, and try it for as long as the next would take. Returns the unsolved columns.

    It stops growing once it has cost a good part of `direct`, the time of one Cholesky factor.
    """
    gram, count = system.gram, len(system.gram)
    rounding = float(gram.rounding().sum())
    # A shift below the rounding of A would leave the preconditioner singular.
    shifts = np.maximum(system.alphas, max(20 * rounding, 1e-300))
    float32 = bool(system.alphas[columns].min() > 2 * COARSER * rounding) and fits_float32(gram)
    stepping: Any = gram
    if float32 and count**2 * gram.cost > RIDGE_FLOAT32_FROM:
        stepping = float32_operator(gram)[0]

    def iterate(patience: float) -> Indices:
        affordable = 10 + direct * min(2, len(set(shifts[columns]))) / each_step
        if expected_steps > affordable:
            return columns
        steps = min(CG_MOST_STEPS, 4 * patience * expected_steps, 1.5 * affordable)
        stage = Stage(_woodbury(factor.rows, shifts[columns]), int(steps))
        if stepping is not gram:
            stage = stage._replace(float32=system.take(columns)._replace(gram=stepping))
        return columns[~solver.run(columns, stage)]

    patience, left_out = 1.0, math.inf
    for factor in growing_factor(gram, largest_rank(count, float32), float32, seed):
        spent = factor_cost(gram, len(factor.rows), float32)
        each_step = step_cost(stepping, len(columns)) + factor.rows.nbytes * READ_COST / 3
        left_out = min(left_out, factor.gain)  # float32 can make a good factor seem indefinite
        expected_steps = CG_STEPS_PER_ROOT * math.sqrt(1 + left_out / float(shifts[columns].min()))
        if factor.exact or spent > direct / 4:
            break
        if spent > 0.5 * patience * (expected_steps + 1 - CG_STEPS_PER_ROOT) * each_step:
            if not len(columns := iterate(patience)):
                return columns
            patience *= 4
    return iterate(max(patience, 2))


def _woodbury(rows: Floats, shifts: Floats) -> Callable[[Floats], Floats]:
    """For each column, about the inverse of rowsᵀ rows + shift·I, up to a constant factor.

    A few shifts stand for all: the larger ones have steps to spare while the least converges.
    """
    if not len(rows):
        return np.copy
    core, heights = inner(rows, rows), np.log(shifts) - np.log(shifts.min())
    spacing = max(math.log(RIDGE_SHIFT_SPACING), heights.max() / 3)
    nearest = shifts.min() * np.exp(np.round(heights / spacing) * spacing)
    factors = {shift: cholesky.factor_shifted(core, shift) for shift in np.unique(nearest)}

    def invert(V: Floats) -> Floats:
        weights = inner(rows, V.T)
        for shift, factor in factors.items():
            own = nearest == shift
            weights[:, own] = cholesky.solve(factor, weights[:, own])
        return V - combine(weights.T, rows).T

    return invert


def _shifted(gram: WeightedGram, alpha: float) -> Floats:
    matrix = gram.block()
    matrix.flat[:: len(matrix) + 1] += alpha
    if isinstance(gram, CentredGram):  # give the direction that centring removed some size
        size = np.abs(matrix.diagonal()).mean() / gram.weights.sum()
        scipy.linalg.blas.dsyr(size, gram.roots, a=matrix.T, lower=True, overwrite_a=True)
    return matrix.T


def _exact_inverses(gram: WeightedGram, alpha: float) -> Iterator[Callable[[Floats], Floats]]:
    """Cholesky's, or LU's for an indefinite kernel; and then the pseudo-inverse."""
    if (lower := cholesky.factor(_shifted(gram, alpha))) is not None:
        yield partial(cholesky.solve, lower)
    elif alpha > 100 * gram.rounding().sum():
        with threaded_blas(len(gram)):
            factors, pivots, _ = scipy.linalg.lapack.dgetrf(_shifted(gram, alpha), overwrite_a=1)
        yield partial(scipy.linalg.lu_solve, (factors, pivots), check_finite=False)
    memory.require(24 * len(gram) ** 2, "a singular system", "raise alpha")
    values, vectors = eigh(_shifted(gram, alpha))
    known = np.abs(values) > gram.rounding().sum()
    values, vectors = values[known, None], vectors[:, known]
    yield lambda V: vectors @ (vectors.T @ V / values)
