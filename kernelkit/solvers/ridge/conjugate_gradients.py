"""Preconditioned conjugate gradients for several right-hand sides, side by side."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from kernelkit.arrays import Floats, Indices, Mask
from kernelkit.runtime.progress import Report, share_done
from kernelkit.solvers.linalg.dense import column_dots, ratio
from kernelkit.tuning import (
    CG_FLOAT32_GAIN,
    CG_FLOAT32_REACH,
    CG_MOST_STEPS,
    CG_STALLED_AFTER,
)


class LinearSystem(Protocol):
    """Symmetric equations Ax = b. Each column has its own b, and may have its own A."""

    def take(self, columns: Any) -> Self:
        """The equations of some columns."""

    def product(self, X: Floats) -> Floats:
        """AX."""

    def residual(self, X: Floats) -> Floats:
        """b − AX, in float64."""

    def noise(self, X: Floats) -> Floats:
        """How uncertain the rounding in A leaves the length of each column's residual."""

    def project(self, X: Floats) -> Floats:
        """The part of X in the space on which A acts."""


class Stage(NamedTuple):
    """One preconditioner, and how to iterate with it.

    Attributes
    ----------
    invert : multiplies by about the inverse of A
    steps : the most steps to take
    is_exact : whether it is the inverse but for rounding
    float32 : the same equations with faster products in float32, if they are accurate enough
    float32_reach : the share of a residual that is left when those products stop being true
    """

    invert: Callable[[Floats], Floats]
    steps: int
    is_exact: bool = False
    float32: LinearSystem | None = None
    float32_reach: float = CG_FLOAT32_REACH


class ConjugateGradients:
    """The best solution met so far, which each stage tries to improve. Each b has length 1 or less.

    Attributes
    ----------
    solution, residual : a column for each system; the residual is always measured in float64
    lengths, noises : the length of each residual, and how uncertain that is
    least_curvature : the least xᵀAx/xᵀx along any direction that was searched
    """

    def __init__(self, system: LinearSystem, right: Floats, tol: float, report: Report) -> None:
        self.system, self.tol, self.report = system, tol, report
        self.solution, self.residual = np.zeros(right.shape), right.copy()
        self.lengths, self.noises = _lengths(right), np.zeros(right.shape[1])
        self.steps, self.least_curvature = 0, np.inf

    def errors(self) -> Floats:
        """The length of each residual, with its uncertainty."""
        return self.lengths + self.noises

    def run(self, columns: Indices, stage: Stage) -> Mask:
        """Iterate on some columns. Says for each whether it is as good as it can get."""
        last_step = self.steps + min(stage.steps, CG_MOST_STEPS)
        guess_first, at_rounding = stage.is_exact, False
        while self.steps < last_step:
            before = self.lengths[columns].max()
            with np.errstate(over="ignore", invalid="ignore"):
                if guess_first:  # an exact inverse needs no search
                    step, guess_first = stage.invert(self.residual[:, columns]), False
                    self.steps += 1
                else:
                    step = self._descend(columns, stage, last_step)
                self.offer(columns, self.solution[:, columns] + step)
            length, noise = self.lengths[columns].max(), self.noises[columns].max()
            at_rounding = length < noise and not stage.is_exact
            if length + noise <= self.tol or length < noise:
                break
            if stage.float32 is not None and length > before / CG_FLOAT32_GAIN:
                stage = stage._replace(float32=None)
            elif length > before / 2:
                break
        errors, noise = self.errors()[columns], self.noises[columns].max()
        return (errors <= self.tol) | (at_rounding & (errors < 2 * noise))  # type: ignore[no-any-return]

    def offer(self, columns: Indices, solution: Floats) -> None:
        """Measure a solution's true residual, and keep it where it is the best so far."""
        system = self.system.take(columns)
        solution = system.project(solution)
        residual = system.residual(solution)
        lengths = _lengths(residual)
        better = lengths < self.lengths[columns]
        kept = columns[better]
        self.solution[:, kept], self.residual[:, kept] = solution[:, better], residual[:, better]
        self.lengths[kept], self.noises[kept] = lengths[better], system.noise(solution)[better]

    def _descend(self, columns: Indices, stage: Stage, last_step: int) -> Floats:
        """Iterate from the best solution so far, and return the step away from it."""
        system = stage.float32 or self.system.take(columns)
        r = self.residual[:, columns]
        x, direction, image = np.zeros((3, *r.shape))
        curvature = np.zeros(len(columns))
        smooth_x, smooth_r, history = x.copy(), r.copy(), [float(_lengths(r).max())]
        goal = min(0.9 * self.tol, history[0] / 10)
        if stage.float32 is not None and history[0] * stage.float32_reach > 3 * self.tol:
            goal = history[0] * stage.float32_reach
        while self.steps < last_step and history[-1] > goal:
            z = system.project(stage.invert(r))
            # This form of the recurrence tolerates a preconditioner that rounds (Notay, 2000).
            direction = z - ratio(column_dots(z, image), curvature) * direction
            unsolved = _lengths(smooth_r) > goal / 2
            direction *= unsolved
            image = np.zeros_like(r)
            image[:, unsolved] = system.take(unsolved).product(direction[:, unsolved])
            curvature = column_dots(direction, image)
            quotients = ratio(np.abs(curvature), column_dots(direction, direction))
            self.least_curvature = quotients[unsolved].min(initial=self.least_curvature)
            length = ratio(column_dots(r, direction), curvature)
            x += length * direction
            r -= length * image
            self.steps += 1
            # The best point between the last best and the new one (Zhou and Walker, 1994): its
            # residual never rises, even if A is indefinite.
            change = smooth_r - r
            share = ratio(column_dots(smooth_r, change), column_dots(change, change))
            if not (np.isfinite(share).all() and length.any()):
                break
            smooth_x += share * (x - smooth_x)
            smooth_r -= share * change
            history.append(float(_lengths(smooth_r).max()))
            self.report(share_done(1.0, history[-1], self.tol))
            if len(history) % 10 == 0 and self._is_hopeless(columns, history, smooth_x):
                break
        return smooth_x  # type: ignore[no-any-return]

    def _is_hopeless(self, columns: Indices, history: list[float], step: Floats) -> bool:
        """Whether the residual has sunk into rounding, or all but stopped falling."""
        noise = self.system.take(columns).noise(self.solution[:, columns] + step).max()
        is_long = len(history) >= CG_STALLED_AFTER
        return history[-1] < noise / 4 or (
            is_long and history[-1] > 0.9 * history[len(history) // 2]
        )


def _lengths(columns: Floats) -> Floats:
    return np.sqrt(column_dots(columns, columns))
