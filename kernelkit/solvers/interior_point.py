"""Mehrotra's (1992) predictor-corrector method, for problems on which SMO crawls.

Its number of steps hardly depends on the conditioning. With a matrix of low rank, a step takes
time in proportion to the number of variables (Fine and Scheinberg, 2001).
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import scipy.linalg

from kernelkit.arrays import EPSILON, Floats
from kernelkit.runtime.threads import checkpoint, threaded_blas
from kernelkit.solvers.box import Box
from kernelkit.solvers.dense import inner

TYPICAL_STEPS = 30
_MOST_STEPS = 120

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
        return np.einsum("ij,ij->j", self.rows, self.rows)  # type: ignore[no-any-return]

    def times(self, vector: Floats) -> Floats:
        return (self.rows @ vector) @ self.rows

    def solver(self, shift: Floats) -> Solve:
        # Woodbury's identity cancels where the shift is tiny, so it eliminates only the other
        # variables; the few with the smallest shifts are solved for directly.
        few = np.argsort(shift / (self.diagonal() + 1e-300))[: 2 * len(self.rows) + 2]
        inverse = 1 / shift
        inverse[few] = 0
        scaled, own = self.rows * np.sqrt(inverse), self.rows[:, few]
        core = _cholesky(inner(scaled, scaled), np.ones(len(scaled)))
        schur = _cholesky(own.T @ core(own), shift[few])

        def solve(right: Floats) -> Floats:
            gathered = self.rows @ (inverse * right)
            direct = schur(right[few] - own.T @ core(gathered))
            result = inverse * (right - core(gathered + own @ direct) @ self.rows)
            result[few] = direct
            return result

        return solve


def _cholesky(matrix: Floats, shift: Floats) -> Solve:
    """Factor with the least extra shift that rounding allows. It alters steps, not their goal."""
    for extra in (4, 1e2, 1e4, 1e7, 1e10):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += shift + extra * EPSILON * np.abs(matrix.diagonal())
        with threaded_blas(len(matrix)):
            lower, failed = scipy.linalg.lapack.dpotrf(shifted.T, lower=1, clean=0, overwrite_a=1)
        if not failed:
            return lambda right: scipy.linalg.cho_solve((lower, True), right, check_finite=False)
    raise np.linalg.LinAlgError("the matrix is not positive definite")


def interior_point(K: Hessian, box: Box, beta: Floats, residual: Floats, tol: float) -> Floats:
    """The optimum that sums as `beta` does, given the residual there; `beta` if K is indefinite.

    `slack` holds the distances to the lower and upper bounds, and `dual` their multipliers.
    """
    width, side = box.upper - box.lower, np.array([[1.0], [-1.0]])
    curvature = K.diagonal() + 1 / width
    slack = np.stack([width / 2, width / 2])
    pull = residual - K.times(box.lower + slack[0] - beta)
    b = float(np.median(pull))
    dual = (
        np.maximum(-side * (pull - b), 0) + (np.abs(pull - b).mean() + tol) * width.mean() / width
    )
    x, finished = beta, False
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            checkpoint()
            x = np.where(slack[0] <= slack[1], box.lower + slack[0], box.upper - slack[1])
            pull = residual - K.times(x - beta) - b
            finished = (slack * dual * curvature).max() < (0.01 * tol) ** 2
            if finished:
                break
            try:
                solve = K.solver((dual / slack).sum(axis=0))
            except np.linalg.LinAlgError:
                return beta
            newton = _Newton(solve, solve(np.ones(len(x))), slack, dual, pull, (beta - x).sum())
            _, d_slack, d_dual, length = newton.step(np.zeros_like(slack))
            mean = (slack * dual).mean()
            predicted = ((slack + length * d_slack) * (dual + length * d_dual)).mean()
            aim = max(1e-4, (predicted / mean) ** 3) * mean - d_slack * d_dual * length**2
            d_b, d_slack, d_dual, length = newton.step(aim)
            if not np.isfinite(d_slack + d_dual).all() or length < 1e-10:
                break
            length *= 0.995
            slack, dual, b = slack + length * d_slack, dual + length * d_dual, b + length * d_b
    return box.snap(x, dual[1] - dual[0], K.diagonal(), beta.sum())


class _Newton(NamedTuple):
    """The linearised optimality conditions at one point."""

    solve: Solve
    solved_ones: Floats
    slack: Floats
    dual: Floats
    pull: Floats
    missing: float

    def step(self, aim: Floats) -> tuple[float, Floats, Floats, float]:
        """The changes in b, slack and dual that bring slack·dual to `aim`, and how far to go."""
        push = aim / self.slack
        free = self.solve(self.pull + push[0] - push[1])
        d_b = (free.sum() - self.missing) / self.solved_ones.sum()
        d_x = free - d_b * self.solved_ones
        d_slack = np.stack([d_x, -d_x])
        d_dual = push - self.dual - self.dual / self.slack * d_slack
        fastest_fall = max((-d_slack / self.slack).max(), (-d_dual / self.dual).max())
        return d_b, d_slack, d_dual, 1 / max(1.0, fastest_fall)
