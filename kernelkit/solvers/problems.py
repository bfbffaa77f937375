"""Many quadratic programs laid end to end, and what is known of their solutions."""

from typing import NamedTuple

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
