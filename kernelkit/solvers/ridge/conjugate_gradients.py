"""Preconditioned conjugate gradients for (A + αI)z = t, with the residual measured in float64."""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices, Mask
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import WeightedGram
from kernelkit.runtime.progress import Report, share_done
from kernelkit.solvers.linalg.dense import column_dots, ratio

MOST_STEPS = 2000

_STATE = ("solution", "residual", "lengths", "noises")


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
    alpha: Floats  # one for each column
    right: Floats  # columns of length 1, or 0
    tol: float
    report: Report
    steps: int = 0
    solution: Floats = attrs.field(init=False)
    residual: Floats = attrs.field(init=False)
    lengths: Floats = attrs.field(init=False)  # of the residual's columns
    noises: Floats = attrs.field(init=False)  # how uncertain the kernel's rounding leaves each

    def __attrs_post_init__(self) -> None:
        self.solution, self.residual = np.zeros(self.right.shape), self.right.copy()
        self.lengths, self.noises = _lengths(self.right), np.zeros(self.right.shape[1])

    @property
    def error(self) -> float:
        """The longest column of the residual."""
        return float(self.lengths.max())

    def errors(self) -> Floats:
        """Each column's residual, with its uncertainty."""
        return self.lengths + self.noises

    def run_on(self, columns: Indices, attempt: Attempt) -> Mask:
        """`run` for some of the columns. Says for each whether it is as good as it can get."""
        part = copy.copy(self)
        part.steps = 0
        for name in (*_STATE, "alpha", "right"):
            setattr(part, name, getattr(self, name).take(columns, axis=-1))
        settled, errors = part.run(attempt), part.errors()
        for name in _STATE:
            getattr(self, name)[..., columns] = getattr(part, name)
        self.steps += part.steps
        floor = 2 * float(part.noises.max())
        return (errors <= self.tol) | (settled & (errors < floor))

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
            error, noise = self.error, self.noises.max()
            if error + noise <= self.tol:
                return True
            if attempt.fast is not None and error < noise:
                return True  # what is left is rounding in the kernel
            if error > before / 8 and operator is not self.system:
                operator = self.system
            elif error > before / 2 or error < noise:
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
            history.append(float(_lengths(smooth_r).max()))
            self.report(share_done(1.0, history[-1], self.tol))
            if self._is_hopeless(history, smooth_x):
                break
        self._try(smooth_x)

    def _try(self, solution: Floats) -> None:
        """Measure the true residual, and keep the columns that are better than those so far."""
        best = self.system.project(solution)
        residual = self.right - self.system.matmul(best) - self.alpha * best
        lengths = _lengths(residual)
        better = lengths < self.lengths
        for name, new in zip(_STATE, (best, residual, lengths, self._noises(best)), strict=True):
            np.copyto(getattr(self, name), new, where=better)

    def _is_hopeless(self, history: list[float], solution: Floats) -> bool:
        """Whether the residual has sunk into rounding, or all but stopped falling."""
        if len(history) % 10:
            return False
        stalled = len(history) >= 200 and history[-1] > 0.9 * history[len(history) // 2]
        return stalled or bool(history[-1] < self._noises(solution).max() / 4)


def _lengths(columns: Floats) -> Floats:
    return np.sqrt(column_dots(columns, columns))
