"""The quadratic program.

    minimise ½βᵀKβ − tᵀβ   subject to   lower ≤ β ≤ upper,   Σβ fixed

For classification β = yα and t = y. With the residual r = t − Kβ, a point is optimal when some
b has r ≤ b wherever β can rise and r ≥ b wherever β can fall. That b is the intercept, and r − b
is a variable's *excess*.
"""

from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices


class Box(NamedTuple):
    """The bounds on the variables."""

    lower: Floats
    upper: Floats

    @classmethod
    def up_to(cls, bounds: Floats) -> "Box":
        """The box between 0 and `bounds`, which may have either sign."""
        return cls(np.minimum(bounds, 0), np.maximum(bounds, 0))

    @property
    def widths(self) -> Floats:
        """The distance between each variable's bounds."""
        return self.upper - self.lower

    def take(self, indices: Indices | slice) -> "Box":
        """The bounds of some variables."""
        return Box(self.lower[indices], self.upper[indices])

    def filled(self, order: Indices, total: float) -> Floats:
        """The point that sums to `total`, with variables raised from their lower bound in order."""
        widths, beta = self.widths[order], self.lower.copy()
        raised_before = widths.cumsum() - widths
        beta[order] += (total - self.lower.sum() - raised_before).clip(0, widths)
        return beta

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

    def snap(self, beta: Floats, excess: Floats, curvature: Floats, total: float) -> Floats:
        """Finish an interior point: put variables on the bounds that their excess points to."""
        step = excess / (np.abs(curvature) + 1 / self.widths)
        snapped = np.where(beta - self.lower <= -step, self.lower, beta)
        return self.feasible(np.where(self.upper - beta <= step, self.upper, snapped), total)


class Problems(NamedTuple):
    """Problem p has the variables `starts[p]:starts[p + 1]`, each at a point of a Gram operator.

    Within a problem, only neighbours may be at the same point.
    """

    starts: Indices
    points: Indices
    targets: Floats
    box: Box

    @classmethod
    def single(cls, points: Indices, targets: Floats, box: Box) -> "Problems":
        """One problem."""
        return cls(np.array([0, len(points)]), points, targets, box)

    @property
    def sizes(self) -> Indices:
        """The number of variables in each problem."""
        return self.starts[1:] - self.starts[:-1]

    def span(self, number: int) -> slice:
        """Where one problem's variables are."""
        return slice(self.starts[number], self.starts[number + 1])

    def take(self, number: int) -> "Problems":
        """One of the problems."""
        span = self.span(number)
        return self.single(self.points[span], self.targets[span], self.box.take(span))

    def feasible(self, beta: Floats) -> Floats:
        """A point near `beta` that lies in the box, and sums to 0 in each problem."""
        beta = beta.clip(*self.box)
        sums, sizes = (np.add.reduceat(each, self.starts[:-1]) for each in (beta, np.abs(beta)))
        for span in map(self.span, np.flatnonzero(np.abs(sums) > 1e-12 * sizes).tolist()):
            beta[span] = self.box.take(span).feasible(beta[span], 0.0)
        return beta
