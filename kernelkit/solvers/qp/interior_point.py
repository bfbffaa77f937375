"""Mehrotra's (1992) predictor-corrector method, for problems on which SMO crawls.

Its number of steps hardly depends on the conditioning. With a matrix of low rank, a step takes
time in proportion to the number of variables (Fine and Scheinberg, 2001).
"""

import contextlib
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from kernelkit import tuning
from kernelkit.arrays import Floats, Mask
from kernelkit.runtime import memory
from kernelkit.runtime.threads import checkpoint
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import column_dots, inner
from kernelkit.solvers.qp.optimality import measure
from kernelkit.solvers.qp.problem import Box
from kernelkit.tuning import FLOP_COST

Solve = Callable[[Floats], Floats]


class Hessian(Protocol):
    """A positive semi-definite matrix K."""

    def diagonal(self) -> Floats:
        """Its diagonal."""

    def times(self, vector: Floats) -> Floats:
        """K @ vector."""

    def solver(self, shift: Floats) -> Solve:
        """The inverse of K + diag(shift), as a function of a vector."""


class Dense(NamedTuple):
    """K itself."""

    matrix: Floats

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def times(self, vector: Floats) -> Floats:
        return self.matrix @ vector

    def solver(self, shift: Floats) -> Solve:
        return _cholesky(self.matrix, shift)


class LowRank(NamedTuple):
    """K = rowsᵀ rows."""

    rows: Floats

    def diagonal(self) -> Floats:
        return column_dots(self.rows, self.rows)

    def times(self, vector: Floats) -> Floats:
        return (self.rows @ vector) @ self.rows  # type: ignore[no-any-return]

    def solver(self, shift: Floats) -> Solve:
        # Woodbury's identity cancels where the shift is tiny, so it eliminates only the other
        # variables; the few with the smallest shifts are solved for directly.
        diagonal, count = self.diagonal(), min(2 * len(self.rows) + 2, len(shift))
        few = np.argpartition(shift / (diagonal + 1e-300), count - 1)[:count]
        inverse = 1 / shift
        inverse[few] = 0
        scaled, own = self.rows * np.sqrt(inverse), self.rows[:, few]
        core = _cholesky(inner(scaled, scaled), np.ones(len(scaled)))
        schur = _cholesky(own.T @ core(own), shift[few])

        def solve(right: Floats) -> Floats:
            # w stands for rows @ result. The two differ by rounding that K would magnify, so
            # further passes solve for that difference alone.
            result, w = np.zeros_like(right), np.zeros(len(self.rows))
            for _ in range(3):
                gathered = self.rows @ (result + inverse * right) - w
                direct = schur(right[few] - own.T @ core(gathered))
                more = core(gathered + own @ direct)
                result += inverse * (right - more @ self.rows)
                result[few] += direct
                w, right = w + more, np.zeros_like(right)
            return result

        return solve


def _cholesky(matrix: Floats, shift: Floats) -> Solve:
    return partial(cholesky.solve, cholesky.factor_shifted(matrix, shift))


def affordable_sizes(count: int, time: float) -> tuple[int, int]:
    """The variables of a dense solve, and the rank of one on all `count`, that take that time."""
    dense_flops = time / tuning.INTERIOR_DENSE_STEPS / FLOP_COST
    size = min((3 * dense_flops) ** (1 / 3), math.sqrt(memory.working_bytes() / 32))
    # For each variable, a step takes rank² + reading · rank multiply-adds.
    low_rank_flops = time / tuning.INTERIOR_LOW_RANK_STEPS / count / FLOP_COST
    reading = tuning.INTERIOR_READING_COST / FLOP_COST
    rank = math.sqrt(reading**2 / 4 + low_rank_flops) - reading / 2
    return int(size), int(rank)


def interior_point(K: Hessian, box: Box, beta: Floats, residual: Floats, tol: float) -> Floats:
    """The optimum that sums as `beta` does, given the residual there, or the best point found."""
    problem = _Problem(K, box, beta, residual)
    point, best, best_gap, finishes = problem.centre(tol), beta, np.inf, 0
    with np.errstate(all="ignore"), contextlib.suppress(np.linalg.LinAlgError):
        for _ in range(tuning.INTERIOR_MOST_STEPS):
            checkpoint()
            newton = _Newton(problem, point)
            predictor = newton.direction(np.zeros_like(point.slack))
            # A bound is active if its slack falls faster than its multiplier (Tapia's indicator).
            active = predictor.slack / point.slack < predictor.dual / point.dual
            if point.dual[~active].max(initial=0) < tol / 8 and not active.all(axis=0).any():
                finished, gap = problem.finish(point, active)
                if gap < best_gap:
                    best, best_gap = finished, gap
                finishes += 1
                if gap < tol / 2 or finishes == tuning.INTERIOR_MOST_FINISHES:
                    break
            corrector = newton.direction(point.corrected_products(predictor))
            length = point.longest_step(corrector)
            if not (np.isfinite(corrector.slack + corrector.dual).all() and length > 1e-6):
                break
            point = point.moved(corrector, tuning.INTERIOR_STEP_SHARE * length)
    if finishes:
        return best
    return box.snap(point.variables(box), point.dual[1] - point.dual[0], K.diagonal(), beta.sum())


class _Point(NamedTuple):
    """A point, or a direction from one.

    The two rows of `slack` hold the distances to the lower and upper bounds, and those of `dual`
    their multipliers. The intercept `b` is the multiplier of the sum.
    """

    slack: Floats
    dual: Floats
    b: float

    def variables(self, box: Box) -> Floats:
        """β, measured from the nearer bound."""
        above, below = self.slack
        return np.where(above <= below, box.lower + above, box.upper - below)  # type: ignore[no-any-return]

    def curvature(self) -> Floats:
        """What the bounds add to the diagonal of Newton's matrix."""
        return (self.dual / self.slack).sum(axis=0)  # type: ignore[no-any-return]

    def longest_step(self, direction: "_Point") -> float:
        """The step, of at most 1, that keeps the slacks and multipliers from falling below 0."""
        falls = (-direction.slack / self.slack).max(), (-direction.dual / self.dual).max()
        return float(1 / max(1.0, *falls))

    def moved(self, direction: "_Point", length: float) -> "_Point":
        slack, dual, b = direction
        return _Point(self.slack + length * slack, self.dual + length * dual, self.b + length * b)

    def corrected_products(self, predictor: "_Point") -> Floats:
        """Mehrotra's aim for slack · dual: the further the predictor gets, the nearer to 0."""
        length = self.longest_step(predictor)
        ahead = self.moved(predictor, length)
        mean = (self.slack * self.dual).mean()
        centring = max(1e-4, ((ahead.slack * ahead.dual).mean() / mean) ** 3)
        return centring * mean - predictor.slack * predictor.dual * length**2  # type: ignore[no-any-return]


#: From a right-hand side and the change needed in their sum, to the changes in x and b.
_Stepper = Callable[[Floats, float], tuple[Floats, float]]


class _Problem(NamedTuple):
    K: Hessian
    box: Box
    beta: Floats
    residual: Floats

    def residual_at(self, x: Floats) -> Floats:
        return self.residual - self.K.times(x - self.beta)

    def centre(self, tol: float) -> _Point:
        """The middle of the box, with multipliers that outweigh the excesses there."""
        widths = self.box.widths
        residual = self.residual_at(self.box.lower + widths / 2)
        b = float(np.median(residual))
        excess = residual - b
        floor = (np.abs(excess).mean() + tol) * widths.mean() / widths
        return _Point(np.stack([widths, widths]) / 2, np.maximum([-excess, excess], 0) + floor, b)

    def stepper(self, shift: Floats) -> _Stepper:
        """Solves (K + diag(shift)) dx + db = right with Σdx = missing."""
        solve = self.K.solver(shift)
        ones = solve(np.ones(len(shift)))

        def step(right: Floats, missing: float) -> tuple[Floats, float]:
            free = solve(right)
            d_b = (free.sum() - missing) / ones.sum()
            d_x = solve(right - d_b)  # not `free - d_b * ones`, which cancels
            rest = (d_x.sum() - missing) / ones.sum()
            return d_x - rest * ones, d_b + rest

        return step

    def finish(self, point: _Point, active: Mask) -> tuple[Floats, float]:
        """Put variables on their active bounds, and let the others make up for it.

        Returns the point and its KKT gap.
        """
        box, free = self.box, ~active.any(axis=0)
        x = np.where(active[0], box.lower, np.where(active[1], box.upper, point.variables(box)))
        if free.any():
            aim = point.b + point.dual[1] - point.dual[0]  # the residuals that they keep
            step = self.stepper(np.where(free, point.curvature(), 1e150))
            for _ in range(2):
                x = x + free * step(free * (self.residual_at(x) - aim), (self.beta - x).sum())[0]
        x = box.feasible(x, self.beta.sum())
        residual = self.residual_at(x)
        return x, measure(x, residual, residual, box, np.zeros_like(x)).gap


class _Newton:
    """The linearised optimality conditions at one point."""

    def __init__(self, problem: _Problem, point: _Point) -> None:
        x = point.variables(problem.box)
        self.point, self.stepper = point, problem.stepper(point.curvature())
        self.excess = problem.residual_at(x) - point.b
        self.missing = (problem.beta - x).sum()

    def direction(self, products: Floats) -> _Point:
        """The direction that brings slack · dual to `products`."""
        slack, dual, _ = self.point
        aim = products / slack
        d_x, d_b = self.stepper(self.excess + aim[0] - aim[1], self.missing)
        d_slack = np.stack([d_x, -d_x])
        return _Point(d_slack, aim - dual - dual / slack * d_slack, d_b)
