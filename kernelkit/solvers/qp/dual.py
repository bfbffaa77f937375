"""Running SMO on many problems that share a Gram operator."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import StoredGram, store_if_faster
from kernelkit.runtime.progress import silent
from kernelkit.solvers.linalg.precision import float32_operator
from kernelkit.solvers.qp.optimality import OUTCOME, errors
from kernelkit.solvers.qp.problem import Problems
from kernelkit.solvers.qp.smo.driver import Matrices, Stopping, run_smo
from kernelkit.solvers.solution import Settings
from kernelkit.tuning import (
    QP_BY_ENTRIES_UP_TO,
    QP_FIRST_BUDGET,
    QP_FIRST_PASSES,
    QP_FLOAT32_FROM,
    QP_SMALL_UP_TO,
)


class Batch(NamedTuple):
    """Some of the problems, a stored matrix with their points, and each variable's row in it."""

    numbers: Indices
    gram: StoredGram
    rows: Indices


def store_for_smo(gram: Gram, passes: float = 0.5) -> Gram:
    """`store_if_faster`. Of a small matrix, descents and measurements read all about twice."""
    return store_if_faster(gram, max(passes, 2) if len(gram) <= QP_SMALL_UP_TO else passes)


class SmoRuns:
    """Runs of SMO that take problems from the feasible point `start` towards the optimum.

    Attributes
    ----------
    beta : the variables of all problems, end to end
    outcomes : how far each problem has come
    entries : the number of entries in each problem's matrix
    budgets : the nanoseconds that the next run of SMO may spend on each problem
    matrices : the operators for SMO
    """

    def __init__(self, gram: Gram, problems: Problems, start: Floats, settings: Settings) -> None:
        self.gram, self.problems, self.settings = gram, problems, settings
        self.start, self.beta = start, start.copy()
        sizes = problems.sizes
        self.outcomes = np.zeros(len(sizes), OUTCOME)
        self.outcomes["gap"] = np.inf
        self.entries = np.square(sizes, dtype=float)
        self.budgets = QP_FIRST_BUDGET + QP_FIRST_PASSES * gram.cost * self.entries
        exact = gram.by_entries() if sizes.max() <= QP_BY_ENTRIES_UP_TO else gram
        self.matrices = Matrices.in_float64(exact)

    def run_first(self, batches: Iterable[Batch] = ()) -> None:
        """Give every problem its first run of SMO: on its batch's matrix, if it is in one."""
        for numbers, stored, rows in batches:
            self.run(Matrices.in_float64(stored), self.problems._replace(points=rows), numbers)
        untried = np.flatnonzero(self.outcomes["gap"] == np.inf)
        is_long = self.entries[untried].sum() * self.gram.cost > QP_FLOAT32_FROM
        if is_long and self.settings.method != "cvxopt":  # which leaves only a few last steps
            descent, error = float32_operator(self.matrices.exact)
            self.matrices = self.matrices._replace(descent=descent, float32_error=error)
        if len(untried):
            self.run(self.matrices, self.problems, untried)

    def run(self, matrices: Matrices, problems: Problems, numbers: Indices) -> None:
        """Run SMO on some of the problems, each for at most its budget."""
        stopping = Stopping(self.settings.tol, self.budgets, self._report)
        run_smo(matrices, problems, numbers, self.beta, self.outcomes, stopping)

    def unsolved(self) -> Indices:
        """The problems that have not met `tol`."""
        return np.flatnonzero(~(errors(self.outcomes) <= self.settings.tol))

    def _report(self) -> None:
        """Report how far the gaps have come towards `tol`, on a logarithmic scale."""
        tol, report = self.settings.tol, self.settings.report
        if report is not silent:
            decades_left = np.log10(np.fmax(self.outcomes["gap"], tol) / tol)
            report(float(np.average((1 - decades_left / 4).clip(min=0), weights=self.entries)))
