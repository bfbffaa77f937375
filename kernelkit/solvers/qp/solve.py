"""Solving many quadratic programs whose variables are points of one Gram operator."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import StoredGram, store_if_faster
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import run_all
from kernelkit.solvers.linalg.precision import float32_operator
from kernelkit.solvers.qp import cvxopt_qp
from kernelkit.solvers.qp.finish import finish, first_budgets
from kernelkit.solvers.qp.primal import recover_weights
from kernelkit.solvers.qp.problems import Outcomes, Problems, Solutions, errors, unsolved
from kernelkit.solvers.qp.smo.driver import Matrices, Stopping, run_smo

_SMALL_UP_TO = 700  # points
_SINGLE_FROM = 4e5  # nanoseconds for the problems' matrices
_BY_ENTRIES_UP_TO = 5000  # variables; beyond them, a shortcut for products pays for its overhead


class Options(NamedTuple):
    """The KKT gap allowed, whether to start from cvxopt's answer, and where progress goes.

    `tol` and the solutions' residuals are multiples of `unit`.
    """

    tol: float
    use_cvxopt: bool = False
    report: Report = silent
    unit: float = 1.0

    def check_size(self, variables: int) -> None:
        """Refuse a problem that is too large for the method."""
        if self.use_cvxopt:
            cvxopt_qp.check_size(variables)

    def in_units_of(self, scale: float) -> "Options":
        """For residuals of about that size: if it is tiny, any point would meet a fixed `tol`."""
        return self._replace(unit=scale) if 0 < scale < 1 else self


class Batch(NamedTuple):
    """Some of the problems, a stored matrix with their points, and each variable's row in it."""

    numbers: Indices
    gram: StoredGram
    rows: Indices


def store_for_smo(gram: Gram, passes: float) -> Gram:
    """`store_if_faster`. Of a small matrix, descents and measurements read all about twice."""
    return store_if_faster(gram, max(passes, 2) if len(gram) <= _SMALL_UP_TO else passes)


def solve_all(
    gram: Gram, problems: Problems, beta: Floats, options: Options, batches: Iterable[Batch] = ()
) -> Solutions:
    """Take the feasible `beta` to the optimum, in place. Each problem keeps its sum."""
    tol, use_cvxopt, report = options.tol * options.unit, options.use_cvxopt, options.report
    sizes, outcomes = problems.sizes, unsolved(len(problems.sizes))
    for number in range(len(sizes)) if use_cvxopt else ():
        span = problems.span(number)
        beta[span] = cvxopt_qp.cvxopt_point(*problems.one(gram, number), beta[span])
    entries, budgets = np.square(sizes, dtype=float), first_budgets(sizes, gram.cost)
    start, poll = beta.copy(), _reporter(report, outcomes, entries, tol)

    def attempt(matrices: Matrices, own: Problems, numbers: Indices) -> None:
        run_smo(matrices, own, numbers, beta, outcomes, Stopping(tol, budgets, poll))

    for numbers, stored, rows in batches:
        attempt(Matrices(stored, stored, 0.0, True), problems._replace(points=rows), numbers)
    own = gram.by_entries() if sizes.max() <= _BY_ENTRIES_UP_TO else gram
    untried, fast = np.flatnonzero(outcomes["gap"] == np.inf), (own, 0.0)
    if entries[untried].sum() * gram.cost > _SINGLE_FROM and not use_cvxopt:
        fast = float32_operator(own)
    matrices = Matrices(own, *fast, own.is_compiled)
    if len(untried):
        attempt(matrices, problems, untried)
    if len(hard := np.flatnonzero(~(errors(outcomes) <= tol))):

        def go_on(number: int) -> None:
            finish(gram, matrices, problems, number, start, beta, outcomes, tol, poll)

        hard = hard[np.argsort(-entries[hard], kind="stable")]
        alone = (entries[hard] > 0.3 * entries[hard].sum()) | (not gram.thread_safe)
        for number in hard[alone]:
            go_on(number)
        run_all(go_on, hard[~alone].tolist())
    features = None if errors(outcomes).max() <= tol else gram.features()
    normals = None if features is None else recover_weights(features, problems, beta, outcomes, tol)
    return Solutions.of(problems, beta, outcomes, tol, options.unit, normals)


def _reporter(report: Report, outcomes: Outcomes, sizes: Floats, tol: float) -> Callable[[], None]:
    """Reports how far the gaps have come towards `tol`, on a logarithmic scale."""

    def poll() -> None:
        if report is not silent:
            decades_left = np.log10(np.fmax(outcomes["gap"], tol) / tol)
            report(float(np.average((1 - decades_left / 4).clip(min=0), weights=sizes)))

    return poll
