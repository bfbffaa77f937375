"""Many quadratic programs laid end to end, and what is known of their solutions."""

from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.solvers.qp.box import Box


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

    def feasible(self, beta: Floats) -> Floats:
        """A point near `beta` that lies in the box, and sums to 0 in each problem."""
        beta = beta.clip(*self.box)
        sums, sizes = (np.add.reduceat(each, self.starts[:-1]) for each in (beta, np.abs(beta)))
        for span in map(self.span, np.flatnonzero(np.abs(sums) > 1e-12 * sizes).tolist()):
            beta[span] = self.box.take(span).feasible(beta[span], 0.0)
        return beta

    def one(self, gram: Gram, number: int) -> tuple[Gram, Floats, Box]:
        """One problem's matrix, targets and box."""
        span = self.span(number)
        return gram.subset(self.points[span]), self.targets[span], self.box.take(span)


#: How far a problem has come. The first four fields are those of `Measures`. The steps are counted
#: over all runs of SMO, and the time is the last run's, as estimated in nanoseconds.
OUTCOME = np.dtype(
    [(name, np.float64) for name in ("gap", "noise", "intercept", "objective", "steps", "time")]
)

#: An array with an `OUTCOME` for each problem, or one element of it.
Outcomes: TypeAlias = Any


def unsolved(count: int) -> Outcomes:
    """The outcomes before any work."""
    outcomes = np.zeros(count, OUTCOME)
    outcomes["gap"] = np.inf
    return outcomes


def errors(outcomes: Outcomes) -> Floats:
    """What must be within `tol`: each KKT gap, with its uncertainty."""
    return np.maximum(outcomes["gap"], 0) + outcomes["noise"]  # type: ignore[no-any-return]


@attrs.frozen(eq=False)
class Solutions:
    """The solutions of several problems.

    Attributes
    ----------
    problems, points, coefficients : for each β that is not 0: its problem, its point and its value
    intercepts, objectives, residuals, iterations : a value for each problem
    normals : a column of weights on explicit features for each, if that is more exact than Φᵀβ
    """

    problems: Indices
    points: Indices
    coefficients: Floats
    intercepts: Floats
    objectives: Floats
    residuals: Floats
    iterations: Indices
    converged: bool
    normals: Floats | None

    @classmethod
    def of(
        cls, problems: Problems, beta: Floats, outcomes: Outcomes, tol: float, unit: float,
        normals: Floats | None,
    ) -> "Solutions":  # fmt: skip
        """From all variables, end to end. The residuals become multiples of `unit`."""
        kept = np.flatnonzero(beta)
        numbers = np.searchsorted(problems.starts, kept, side="right") - 1
        residuals = errors(outcomes)
        return cls(
            numbers, problems.points[kept], beta[kept], outcomes["intercept"].copy(),
            outcomes["objective"].copy(), residuals / unit, outcomes["steps"].astype(np.intp),
            bool(residuals.max() <= tol), normals,
        )  # fmt: skip
