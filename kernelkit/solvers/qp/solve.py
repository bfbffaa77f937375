"""Solving quadratic programs whose variables are points of one Gram operator."""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.runtime.threads import run_all, team
from kernelkit.solvers.qp.alternation import Alternation
from kernelkit.solvers.qp.cvxopt import cvxopt_start
from kernelkit.solvers.qp.dual import Batch, SmoRuns, store_for_smo
from kernelkit.solvers.qp.optimality import Iterate, errors
from kernelkit.solvers.qp.problem import Box, Problems
from kernelkit.solvers.qp.proximal import Proximal
from kernelkit.solvers.solution import Settings, Solution
from kernelkit.tuning import (
    QP_ALONE_SHARE,
    QP_BEARABLE_NOISE,
    QP_DENSE_UP_TO,
    QP_LEAST_COST_SHARE,
)


@attrs.frozen(eq=False, kw_only=True)
class QPSolution(Solution):
    """A solution with an output for each problem. Its `error` is the KKT gap.

    Attributes
    ----------
    objectives : ½βᵀKβ − tᵀβ for each problem
    edges : each intercept, raised until no variable that can rise has a positive excess
    noises : how far rounding in the kernel's entries leaves each problem's resiruns uncertain
    """

    objectives: Floats
    edges: Floats
    noises: Floats


@team()
def solve_qp(
    gram: Gram,
    targets: Floats,
    bounds: tuple[Floats | float, Floats | float],
    settings: Settings,
    total: float = 0.0,
) -> QPSolution:
    """Minimise ½βᵀKβ − tᵀβ, with β within the (lower, upper) `bounds` and Σβ = `total`.

    There is a variable for each row of `gram`. The solution's coefficients are β, and its
    intercept is the multiplier of the sum. `settings.method` is "auto" or "cvxopt".
    """
    vectors = np.empty((3, len(gram)))
    vectors[0], vectors[1], vectors[2] = targets, *bounds
    box = Box(*vectors[1:])
    if not (np.isfinite(vectors).all() and (box.widths > 0).all()):
        raise ValueError("the targets and bounds must be finite, and each lower bound the smaller")
    if not box.lower.sum() <= total <= box.upper.sum():
        raise ValueError(f"no point within the bounds sums to {total:g}")
    problem = Problems.single(np.arange(len(gram)), vectors[0], box)
    start = box.feasible(np.zeros(len(gram)), total)
    return solve_problems(store_for_smo(gram), problem, start, settings)


def solve_problems(
    gram: Gram, problems: Problems, start: Floats, settings: Settings, batches: Iterable[Batch] = ()
) -> QPSolution:
    """Go from the feasible point `start` to the optimum. Each problem keeps its sum."""
    if settings.method == "cvxopt":
        start = cvxopt_start(gram, problems, start)
    runs = SmoRuns(gram, problems, start, settings)
    runs.run_first(batches)
    unsolved = runs.unsolved()
    finished = _finish_all(runs, unsolved) if len(unsolved) else []
    coefficients, outcomes = _coefficients(runs), runs.outcomes
    return QPSolution(
        coefficients=coefficients,
        intercepts=outcomes["intercept"].copy(),
        feature_weights=_feature_weights(gram, coefficients, finished),
        error=float(errors(outcomes).max()),
        beats_constant=all(each.beats_constant for each in finished),
        iterations=outcomes["steps"].astype(np.intp),
        objectives=outcomes["objective"].copy(),
        edges=outcomes["edge"],
        noises=outcomes["noise"],
    )


@attrs.frozen(eq=False)
class _Finished:
    """What is known of a problem besides its outcome. `weights` are those of the linear terms."""

    number: int
    weights: Floats | None
    beats_constant: bool


def _finish_all(runs: SmoRuns, numbers: Indices) -> list[_Finished]:
    """Finish problems side by side, but give all threads to one that would hold up the others."""
    numbers = numbers[np.argsort(-runs.entries[numbers], kind="stable")]
    shares = runs.entries[numbers] / runs.entries[numbers].sum()
    alone = (shares > QP_ALONE_SHARE) | (not runs.gram.thread_safe)
    finished = [_finish(runs, number) for number in numbers[alone]]
    return finished + run_all(lambda number: _finish(runs, number), numbers[~alone].tolist())


def _finish(runs: SmoRuns, number: int) -> _Finished:
    span, outcome, tol = runs.problems.span(number), runs.outcomes[number], runs.settings.tol
    terms = runs.gram.linear_terms()
    proximal = terms and Proximal.of(terms, runs.problems.take(number), runs.beta[span], tol)
    if proximal:
        point, weights = proximal.finish()
        outcome["steps"] += proximal.smo_steps
    else:
        point, weights = Alternation(runs, number).finish(), None
    is_solved = errors(point.measures._asdict()) <= tol
    if not (is_solved or proximal):
        point = _or_at_a_lower_cost(point)
    beats_constant = is_solved or point.beats_constant(tol)
    if not beats_constant and point.become_constant():
        beats_constant, weights = True, None
    runs.beta[span] = point.beta
    runs.outcomes[number] = (*point.measures, outcome["steps"], outcome["time"])
    return _Finished(number, weights, bool(beats_constant))


def _or_at_a_lower_cost(point: Iterate) -> Iterate:
    """The better of `point` and the optimum in a box so small that rounding does not hide it."""
    wanted, noise = QP_BEARABLE_NOISE * point.targets.std(), point.worst_noise()
    if point.total or not QP_LEAST_COST_SHARE * noise < wanted < noise:
        return point
    zeros, share = np.zeros_like(point.beta), wanted / noise
    problem = Problems.single(np.arange(len(zeros)), point.targets, point.box)
    smaller = problem._replace(box=Box(share * point.box.lower, share * point.box.upper))
    runs = SmoRuns(point.gram, smaller, zeros, Settings(tol=10 * wanted))  # well above the noise
    runs.run_first()
    other = Iterate(point.gram, problem, Alternation(runs, 0).finish().beta)
    return min(point, other, key=Iterate.primal_objective)


def _feature_weights(gram: Gram, coefficients: Any, finished: list[_Finished]) -> Floats | None:
    """The weights of the linear terms for all problems, if any problem needs its own."""
    explicit = [each for each in finished if each.weights is not None]
    if not explicit or (terms := gram.linear_terms()) is None:
        return None
    weights = terms.transposed_times(coefficients)
    for each in explicit:
        weights[:, each.number] = each.weights
    return weights


def _coefficients(runs: SmoRuns) -> Any:
    """β with a row for each point and a column for each problem; sparse if those are many."""
    kept = np.flatnonzero(runs.beta)
    rows = runs.problems.points[kept]
    columns = runs.problems.starts.searchsorted(kept, side="right") - 1
    height, width = len(runs.gram), len(runs.outcomes)
    if width > QP_DENSE_UP_TO:
        return sparse.csr_array((runs.beta[kept], (rows, columns)), shape=(height, width))
    summed = np.bincount(rows * width + columns, runs.beta[kept], height * width)
    return summed.reshape(height, width).astype(np.float64, copy=False)
