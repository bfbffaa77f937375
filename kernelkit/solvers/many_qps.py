"""Solving many quadratic programs whose variables are points of one Gram operator."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import run_all
from kernelkit.solvers import cvxopt_qp
from kernelkit.solvers.problems import Outcomes, Problems, Solutions
from kernelkit.solvers.qp import solve_qp
from kernelkit.solvers.small_qps import Batch, solve_small


class Options(NamedTuple):
    """The KKT gap allowed, whether to start from cvxopt's answer, and where progress goes."""

    tol: float
    use_cvxopt: bool = False
    report: Report = silent

    def check_size(self, variables: int) -> None:
        """Refuse a problem that is too large for the method."""
        if self.use_cvxopt:
            cvxopt_qp.check_size(variables)

    def in_units_of(self, scale: float) -> "Options":
        """For residuals of about that size: if it is tiny, any point would meet a fixed `tol`."""
        return self._replace(tol=self.tol * scale) if 0 < scale < 1 else self


def solve_all(
    gram: Gram, problems: Problems, beta: Floats, options: Options, batches: Iterable[Batch] = ()
) -> Solutions:
    """Take the feasible `beta` to the optimum, in place. Each problem keeps its sum."""
    tol, use_cvxopt, report = options
    found = Outcomes.unsolved(len(problems.sizes))
    for number in range(len(problems.sizes)) if use_cvxopt else ():
        span = problems.span(number)
        beta[span] = cvxopt_qp.cvxopt_point(*problems.one(gram, number), beta[span])
    for batch in batches:
        solve_small(batch, problems, beta, tol, found)
    left = np.flatnonzero(~(found.residuals <= tol))
    if not len(left):
        return Solutions.of(problems, beta, found, tol)
    entries = np.square(problems.sizes, dtype=float)
    shares, finished = entries / entries[left].sum(), np.zeros(len(entries))
    done = 0.0

    def solve(number: int) -> None:
        def report_own(share: float) -> None:
            nonlocal done
            done, finished[number] = done + shares[number] * (share - finished[number]), share
            report(done)

        span = problems.span(number)
        solution = solve_qp(
            *problems.one(gram, number), tol=tol, start=beta[span],
            report=silent if report is silent else report_own,
        )  # fmt: skip
        beta[span], found.intercepts[number] = solution.coefficients, solution.intercept
        found.objectives[number], found.residuals[number] = solution.objective, solution.residual
        found.iterations[number] += solution.iterations

    # A problem that is a large share of the work keeps all threads busy by itself.
    alone = (shares > 0.2) & (entries * gram.cost > 1e7) | (not gram.thread_safe)
    left = left[np.argsort(-entries[left], kind="stable")]
    for number in left[alone[left]]:
        solve(number)
    run_all(solve, left[~alone[left]].tolist())
    return Solutions.of(problems, beta, found, tol)
