"""Solving many quadratic programs whose variables are points of one Gram operator."""

from collections.abc import Iterable

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import run_all
from kernelkit.solvers.problems import Outcomes, Problems
from kernelkit.solvers.qp import solve_qp
from kernelkit.solvers.small_qps import Batch, solve_small


def solve_all(
    gram: Gram, problems: Problems, beta: Floats, batches: Iterable[Batch], tol: float,
    report: Report,
) -> Outcomes:  # fmt: skip
    """Take the feasible `beta` to the optimum, in place.

    The problems in `batches` are first tried in compiled code, which is enough for most.
    """
    found = Outcomes.unsolved(len(problems.sizes))
    for batch in batches:
        solve_small(batch, problems, beta, tol, found)
    left = np.flatnonzero(~(found.residuals <= tol))
    if not len(left):
        return found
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
    return found
