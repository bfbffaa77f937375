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

from kernelkit.arrays import EPSILON, Floats, Mask
from kernelkit.runtime import memory
from kernelkit.runtime.threads import checkpoint
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import column_dots, inner
from kernelkit.solvers.qp.box import Box, measure
from kernelkit.tuning.costs import FLOP_COST

_MOST_STEPS, _MOST_FINISHES = 120, 6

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
    """Factor with the least extra shift that rounding allows. It alters steps, not their goal."""
    for extra in (4, 1e2, 1e4, 1e7, 1e10):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += shift + extra * EPSILON * np.abs(matrix.diagonal())
        if (lower := cholesky.factor(shifted.T)) is not None:
            return partial(cholesky.solve, lower)
    raise np.linalg.LinAlgError("the matrix is not positive definite")


def affordable_sizes(count: int, budget: float) -> tuple[int, int]:
    """The variables of a dense solve, and the rank of one on all `count`, that fit a time budget.

    They take about 35 and 60 steps; each step of the latter reads the factor some 25 times.
    """
    size = min((budget / 35 / (FLOP_COST / 3)) ** (1 / 3), math.sqrt(memory.working_bytes() / 32))
    reading = 10 / FLOP_COST
    rank = math.sqrt(reading**2 / 4 + budget / 60 / count / FLOP_COST) - reading / 2
    return int(size), int(rank)


def interior_point(K: Hessian, box: Box, beta: Floats, residual: Floats, tol: float) -> Floats:
    """The optimum that sums as `beta` does, given the residual there, or the best point found.

    `slack` holds the distances to the lower and upper bounds, and `dual` their multipliers.
    """
    problem = _Problem(K, box, beta, residual)
    width, side = box.upper - box.lower, np.array([[1.0], [-1.0]])
    slack = np.stack([width / 2, width / 2])
    pull = problem.residual_at(box.lower + slack[0])
    b = float(np.median(pull))
    dual = np.maximum(side * (b - pull), 0) + (np.abs(pull - b).mean() + tol) * width.mean() / width
    best, best_gap, finishes = beta, np.inf, 0
    with np.errstate(all="ignore"), contextlib.suppress(np.linalg.LinAlgError):
        for _ in range(_MOST_STEPS):
            checkpoint()
            x = np.where(slack[0] <= slack[1], box.lower + slack[0], box.upper - slack[1])
            shift = (dual / slack).sum(axis=0)
            newton = _Newton(
                problem.stepper(shift), slack, dual, problem.residual_at(x) - b, (beta - x).sum()
            )
            _, d_slack, d_dual, length = newton.step(np.zeros_like(slack))
            # A bound is active if its slack falls faster than its multiplier (Tapia's indicator).
            active = d_slack / slack < d_dual / dual
            if dual[~active].max(initial=0) < tol / 8 and not active.all(axis=0).any():
                finished, gap = problem.finish(x, active, shift, b + dual[1] - dual[0])
                best, best_gap = (finished, gap) if gap < best_gap else (best, best_gap)
                finishes += 1
                if gap < tol / 2 or finishes == _MOST_FINISHES:
                    break
            mean = (slack * dual).mean()
            predicted = ((slack + length * d_slack) * (dual + length * d_dual)).mean()
            aim = max(1e-4, (predicted / mean) ** 3) * mean - d_slack * d_dual * length**2
            d_b, d_slack, d_dual, length = newton.step(aim)
            if not (np.isfinite(d_slack + d_dual).all() and length > 1e-6):
                break
            length *= 0.995
            slack, dual, b = slack + length * d_slack, dual + length * d_dual, b + length * d_b
    return best if finishes else box.snap(x, dual[1] - dual[0], K.diagonal(), beta.sum())


#: From a force on each variable and the change needed in their sum, to the changes in x and b.
_Stepper = Callable[[Floats, float], tuple[Floats, float]]


class _Problem(NamedTuple):
    K: Hessian
    box: Box
    beta: Floats
    residual: Floats

    def residual_at(self, x: Floats) -> Floats:
        return self.residual - self.K.times(x - self.beta)

    def stepper(self, shift: Floats) -> _Stepper:
        """Solves (K + diag(shift)) dx + db = force with Σdx = missing."""
        solve = self.K.solver(shift)
        ones = solve(np.ones(len(shift)))

        def step(force: Floats, missing: float) -> tuple[Floats, float]:
            free = solve(force)
            d_b = (free.sum() - missing) / ones.sum()
            d_x = solve(force - d_b)  # not `free - d_b * ones`, which cancels
            rest = (d_x.sum() - missing) / ones.sum()
            return d_x - rest * ones, d_b + rest

        return step

    def finish(self, x: Floats, active: Mask, shift: Floats, aim: Floats) -> tuple[Floats, float]:
        """Put variables on their active bounds, and let the others make up for it.

        Those keep the residuals `aim`. Returns the point and its KKT gap.
        """
        lower, upper = self.box
        x, free = np.where(active[0], lower, np.where(active[1], upper, x)), ~active.any(axis=0)
        if free.any():
            step = self.stepper(np.where(free, shift, 1e150))
            for _ in range(2):
                x = x + free * step(free * (self.residual_at(x) - aim), (self.beta - x).sum())[0]
        x = self.box.feasible(x, self.beta.sum())
        residual = self.residual_at(x)
        return x, measure(x, residual, residual, self.box, np.zeros_like(x)).gap


class _Newton(NamedTuple):
    """The linearised optimality conditions at one point."""

    stepper: _Stepper
    slack: Floats
    dual: Floats
    pull: Floats
    missing: float

    def step(self, aim: Floats) -> tuple[float, Floats, Floats, float]:
        """The changes in b, slack and dual that bring slack·dual to `aim`, and how far to go."""
        push = aim / self.slack
        d_x, d_b = self.stepper(self.pull + push[0] - push[1], self.missing)
        d_slack = np.stack([d_x, -d_x])
        d_dual = push - self.dual - self.dual / self.slack * d_slack
        fastest_fall = max((-d_slack / self.slack).max(), (-d_dual / self.dual).max())
        return d_b, d_slack, d_dual, 1 / max(1.0, fastest_fall)
