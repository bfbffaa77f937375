"""Limited-memory BFGS (Liu and Nocedal, 1989) for a series of objectives that are much alike.

What it learns of the curvature on a cheap objective serves it on the next, costlier one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.runtime.threads import checkpoint
from kernelkit.solvers.linalg.lbfgs import apply_inverse_hessian
from kernelkit.tuning import (
    QUASI_NEWTON_LAST_GAIN,
    QUASI_NEWTON_LONGEST_STEP,
    QUASI_NEWTON_MEMORY,
    QUASI_NEWTON_MOST_TRIALS,
)


class Evaluation(NamedTuple):
    """An objective's value at a point, and a function for its gradient there, which costs more."""

    value: float
    gradient: Callable[[], Floats]


class QuasiNewton:
    """A point `x`, whose coordinates should be on a scale of about 1, and the curvature so far."""

    def __init__(self, x: Floats) -> None:
        self.x = x
        self.history: list[tuple[Floats, Floats]] = []
        self.steps = 0
        self.value = np.inf

    def minimize(
        self, objective: Callable[[Floats], Evaluation], tolerance: float, most_steps: int
    ) -> bool:
        """Descend until a step promises less than `tolerance`, and it and the last gain little.

        Returns whether that point was reached within `most_steps`.
        """
        self.value, gradient_at = objective(self.x)
        if not (np.isfinite(self.value) and len(self.x)):
            return bool(np.isfinite(self.value))
        gradient, last_gain = gradient_at(), np.inf
        for _ in range(most_steps):
            del gradient_at  # it holds matrices
            direction = self._direction(gradient)
            promise = -float(gradient @ direction)
            found = self._search(objective, direction, promise) if promise > 0 else None
            if found is None:  # rounding hides what is left, or the point is on an edge
                return True
            step, (value, gradient_at) = found
            del found
            gain = self.value - value
            self.x, self.value = self.x + step, value
            self.steps += 1
            if max(promise / 2, gain, last_gain / QUASI_NEWTON_LAST_GAIN) <= tolerance:
                return True
            change = gradient_at() - gradient
            if step @ change > 0:
                self.history = [*self.history[1 - QUASI_NEWTON_MEMORY :], (step, change)]
            gradient, last_gain = gradient + change, gain
        return False

    def _direction(self, gradient: Floats) -> Floats:
        if self.history:
            step, change = self.history[-1]
            scale = step @ change / (change @ change)
        else:
            scale = 0.5 / max(np.abs(gradient).max(), 1e-300)
        history = [(step[None], change[None]) for step, change in self.history]
        direction: Floats = -apply_inverse_hessian(history, np.array([scale]), gradient[None])[0]
        return direction / max(1.0, np.abs(direction).max() / QUASI_NEWTON_LONGEST_STEP)

    def _search(
        self, objective: Callable[[Floats], Evaluation], direction: Floats, promise: float
    ) -> tuple[Floats, Evaluation] | None:
        """Shorten a step until it goes down, each time to the minimum of a parabola."""
        length = 1.0
        for _ in range(QUASI_NEWTON_MOST_TRIALS):
            checkpoint()
            trial = objective(self.x + length * direction)
            gain = self.value - trial.value
            if gain > 1e-4 * length * promise:
                return length * direction, trial
            length *= max(0.1, 0.5 * length * promise / (length * promise - gain))
            del trial
        return None
