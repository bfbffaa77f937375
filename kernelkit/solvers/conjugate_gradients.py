"""Preconditioned conjugate gradients for (A + αI)z = t, with the residual measured in float64."""

import math
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices, Mask
from kernelkit.gram.centred import WeightedGram
from kernelkit.gram.operator import Gram
from kernelkit.runtime.progress import Report, share_done
from kernelkit.solvers.dense import column_dots, ratio

MOST_STEPS = 2000


class Attempt(NamedTuple):
    """An approximate inverse of A + αI, how many steps to give it, and a faster stand-in for A.

    An inverse that is exact up to rounding has no stand-in.
    """

    invert: Callable[[Floats], Floats]
    steps: int
    fast: Gram | None = None


@attrs.define(eq=False)
class ConjugateGradients:
    """Solves for all right-hand sides side by side, and keeps the best solution that it has met."""

    system: WeightedGram
    alpha: float | Floats  # or one for each column
    right: Floats  # columns of length 1, or 0
    tol: float
    report: Report
    steps: int = 0
    error: float = attrs.field(init=False)
    solution: Floats = attrs.field(init=False)
    residual: Floats = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.solution, self.residual = np.zeros_like(self.right), self.right.copy()
        self.error = _longest(self.residual)

    def noise(self, solution: Floats | None = None) -> float:
        """How far rounding in the kernel's entries leaves the residual uncertain."""
        return float(self._noises(self.solution if solution is None else solution).max())

    def errors(self) -> Floats:
        """Each column's residual, with its uncertainty."""
        return np.linalg.norm(self.residual, axis=0) + self._noises(self.solution)  # type: ignore[no-any-return]

    def run_on(self, columns: Indices, attempt: Attempt) -> Mask:
        """`run` for some of the columns. Says for each whether it is as good as it can get."""
        alphas = np.broadcast_to(self.alpha, self.right.shape[1])[columns]
        part = ConjugateGradients(
            self.system, alphas, self.right[:, columns], self.tol, self.report
        )
        part.solution, part.residual = self.solution[:, columns], self.residual[:, columns]
        part.error = _longest(part.residual)
        settled = part.run(attempt)
        self.solution[:, columns], self.residual[:, columns] = part.solution, part.residual
        self.error, self.steps = _longest(self.residual), self.steps + part.steps
        return (part.errors() <= self.tol) | (settled & (part.errors() < 2 * part.noise()))

    def _noises(self, solution: Floats) -> Floats:
        rounding = self.system.rounding()
        scaled = solution.T * np.sqrt(rounding)
        return math.sqrt(rounding.sum()) * np.hypot.reduce(scaled, axis=1) / 4  # type: ignore[no-any-return]

    def run(self, attempt: Attempt) -> bool:
        """Iterate with one preconditioner, and say whether a better one would be of no use."""
        last_step = self.steps + min(attempt.steps, MOST_STEPS)
        operator = attempt.fast or self.system
        while self.steps < last_step:
            before = self.error
            with np.errstate(over="ignore", invalid="ignore"):
                if attempt.fast is None and not self.steps:  # an exact inverse needs no search
                    self._try(attempt.invert(self.right))
                    self.steps = 1
                else:
                    self._descend(operator, attempt.invert, last_step)
            if self.error + self.noise() <= self.tol:
                return True
            if attempt.fast is not None and self.error < self.noise():
                return True  # what is left is rounding in the kernel
            if self.error > before / 8 and operator is not self.system:
                operator = self.system
            elif self.error > before / 2 or self.error < self.noise():
                break
        return False

    def _descend(self, operator: Gram, invert: Callable[[Floats], Floats], last_step: int) -> None:
        """Iterate from the best solution so far."""
        x, r = self.solution.copy(), self.residual.copy()
        smooth_x, smooth_r, history = x.copy(), r.copy(), [self.error]
        direction, image = np.zeros((2, *r.shape))
        curvature = np.zeros(r.shape[1])
        goal = min(0.9 * self.tol, self.error / 10)
        if operator is not self.system and self.error > 1e4 * self.tol:
            goal = self.error / 3e3  # about as far as float32 products stay true
        while self.steps < last_step and history[-1] > goal:
            z = self.system.project(invert(r))
            # This form of the recurrence tolerates a preconditioner that rounds (Notay, 2000).
            direction = z - ratio(column_dots(z, image), curvature) * direction
            live = column_dots(smooth_r, smooth_r) > (goal / 2) ** 2
            direction *= live
            image = self.alpha * direction
            image[:, live] += operator.matmul(direction[:, live])
            curvature = column_dots(direction, image)
            length = ratio(column_dots(r, direction), curvature)
            x += length * direction
            r -= length * image
            self.steps += 1
            # The best point between the last best and the new one (Zhou and Walker, 1994): its
            # residual never rises, even if A is indefinite.
            share = ratio(
                column_dots(smooth_r, smooth_r - r), column_dots(smooth_r - r, smooth_r - r)
            )
            if not (np.isfinite(share).all() and length.any()):
                break
            smooth_x += share * (x - smooth_x)
            smooth_r += share * (r - smooth_r)
            history.append(_longest(smooth_r))
            self.report(share_done(1.0, history[-1], self.tol))
            if self._is_hopeless(history, smooth_x):
                break
        self._try(smooth_x)

    def _try(self, solution: Floats) -> None:
        """Measure the true residual, and keep the columns that are better than those so far."""
        best = self.system.project(solution)
        residual = self.right - self.system.matmul(best) - self.alpha * best
        better = column_dots(residual, residual) < column_dots(self.residual, self.residual)
        self.solution[:, better], self.residual[:, better] = best[:, better], residual[:, better]
        self.error = _longest(self.residual)

    def _is_hopeless(self, history: list[float], solution: Floats) -> bool:
        """Whether the residual has sunk into rounding, or all but stopped falling."""
        if len(history) % 10:
            return False
        stalled = len(history) >= 200 and history[-1] > 0.9 * history[len(history) // 2]
        return stalled or history[-1] < self.noise(solution) / 4


def _longest(columns: Floats) -> float:
    return math.sqrt(column_dots(columns, columns).max())
