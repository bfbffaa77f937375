"""Many quadratic programs laid end to end, and what is known of their solutions."""

from typing import NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.solvers.box import Box


class Problems(NamedTuple):
    """Problem p has the variables `starts[p]:starts[p + 1]`, each at a point of a Gram operator."""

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

    def one(self, gram: Gram, number: int) -> tuple[Gram, Floats, Box]:
        """One problem's matrix, targets and box."""
        span = self.span(number)
        return gram.subset(self.points[span]), self.targets[span], self.box.take(span)


class Outcomes(NamedTuple):
    """For each problem, the fields of `QPSolution` that are single numbers."""

    intercepts: Floats
    objectives: Floats
    residuals: Floats
    iterations: Indices

    @classmethod
    def unsolved(cls, count: int) -> "Outcomes":
        """The state before any work."""
        zeros = np.zeros(count)
        return cls(zeros, zeros.copy(), zeros + np.inf, zeros.astype(np.intp))


@attrs.frozen(eq=False)
class Solutions:
    """The solutions of several problems.

    Attributes
    ----------
    problems, points, coefficients : for each β that is not 0: its problem, its point and its value
    intercepts, objectives, residuals, iterations : a value for each problem
    """

    problems: Indices
    points: Indices
    coefficients: Floats
    intercepts: Floats
    objectives: Floats
    residuals: Floats
    iterations: Indices
    converged: bool

    @classmethod
    def of(cls, problems: Problems, beta: Floats, found: Outcomes, tol: float) -> "Solutions":
        """From all variables, end to end."""
        kept = np.flatnonzero(beta)
        numbers = np.searchsorted(problems.starts, kept, side="right") - 1
        converged = bool(found.residuals.max() <= tol)
        return cls(numbers, problems.points[kept], beta[kept], *found, converged)
