"""The quadratic program behind every support vector machine, and its optimality conditions.

    minimise ½βᵀKβ − tᵀβ   subject to   lower ≤ β ≤ upper,   Σβ fixed

For classification β = yα and t = y. With the residual r = t − Kβ, a point is optimal when some
b has r ≤ b wherever β can rise and r ≥ b wherever β can fall. That b is the intercept.
"""

from typing import NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices


class Box(NamedTuple):
    """The bounds on the variables."""

    lower: Floats
    upper: Floats

    def take(self, indices: Indices) -> "Box":
        """The bounds of some variables."""
        return Box(self.lower[indices], self.upper[indices])

    def interval(self, beta: Floats, residual: Floats) -> tuple[float, float]:
        """The least and the greatest b allowed. The first minus the second is the KKT gap."""
        least = np.where(beta < self.upper, residual, -np.inf).max()
        return float(least), float(np.where(beta > self.lower, residual, np.inf).min())

    def intercept(self, beta: Floats, residual: Floats) -> float:
        """The mean residual of the free variables or, with none, the middle of the interval."""
        margin = 1e-12 * np.minimum(self.upper - self.lower, np.abs(beta).max())
        can_rise, can_fall = beta < self.upper - margin, beta > self.lower + margin
        if (free := can_rise & can_fall).any():
            return float(np.average(residual[free], weights=(self.upper - self.lower)[free]))
        ends = residual[can_rise].max(initial=-np.inf), residual[can_fall].min(initial=np.inf)
        return float(np.mean([end for end in ends if np.isfinite(end)]))

    def feasible(self, beta: Floats, total: float) -> Floats:
        """A point in the box near `beta` that sums to `total`. Free variables move first."""
        beta = beta.clip(self.lower, self.upper)
        for movable in ((beta > self.lower) & (beta < self.upper), beta != 0, True):
            missing = total - beta.sum()
            if abs(missing) <= 1e-14 * np.abs(beta).sum():
                break
            room = ((self.upper if missing > 0 else self.lower) - beta) * movable
            if room.any():
                beta = (beta + room * min(1.0, missing / room.sum())).clip(self.lower, self.upper)
        return beta

    def snap(self, beta: Floats, pull: Floats, curvature: Floats, total: float) -> Floats:
        """Finish an interior point: put variables on the bounds that `pull` = r − b drives to."""
        reach = pull / (np.abs(curvature) + 1 / (self.upper - self.lower))
        snapped = np.where(beta - self.lower <= -reach, self.lower, beta)
        return self.feasible(np.where(self.upper - beta <= reach, self.upper, snapped), total)


@attrs.frozen(eq=False)
class QPSolution:
    """The variables β, the intercept b, and the KKT gap as measured in float64."""

    coefficients: Floats
    intercept: float
    objective: float
    residual: float
    iterations: int
    converged: bool
