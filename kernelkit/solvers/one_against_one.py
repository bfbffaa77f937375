"""A soft-margin classifier for each pair of classes, all on one Gram operator."""

import itertools
from collections.abc import Iterator
from functools import cache

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.stored import StoredGram, store_if_faster
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import run_all, team
from kernelkit.solvers import cvxopt_qp, small_qps
from kernelkit.solvers.box import Box
from kernelkit.solvers.qp import solve_qp

_BAND_POINTS = 1024  # small classes are stored two bands of about this many points at a time


@attrs.frozen(eq=False)
class PairSolutions:
    """The solutions for the pairs (0, 1), (0, 2), …, with the first class of each as +1.

    Attributes
    ----------
    pairs, points, coefficients : for each β that is not 0: its pair, its point and its value
    intercepts, objectives, residuals, iterations : a value for each pair
    """

    pairs: Indices
    points: Indices
    coefficients: Floats
    intercepts: Floats
    objectives: Floats
    residuals: Floats
    iterations: Indices
    converged: bool


@cache
def pair_ends(class_count: int) -> Indices:
    """The two classes of each pair, in the order (0, 1), (0, 2), …"""
    return np.array(list(itertools.combinations(range(class_count), 2)))


@team()
def solve_pairs(
    gram: Gram, labels: Indices, costs: Floats, *, tol: float, use_cvxopt: bool = False,
    start: Floats | None = None, report: Report = silent,
) -> PairSolutions:  # fmt: skip
    """Solve each pair of classes, with α ≤ `costs`.

    `start` holds α for a warm start: a row for each point, and a column for each class but its own.
    """
    counts = np.bincount(labels)
    members = np.split(np.argsort(labels, kind="stable"), counts.cumsum()[:-1])
    ends = pair_ends(len(counts))
    # The problems lie end to end in these arrays.
    sizes, sides = counts[ends].sum(axis=1), counts[ends].ravel()
    starts = np.concatenate([[0], sizes.cumsum()])
    points = np.concatenate([members[label] for label in ends.ravel().tolist()])
    signs = np.repeat([1.0, -1.0] * len(ends), sides)
    bounds = signs * costs[points]
    box, beta = Box(np.minimum(bounds, 0), np.maximum(bounds, 0)), np.zeros(len(points))

    def problem(pair: int) -> tuple[slice, Gram, Box]:
        span = slice(starts[pair], starts[pair + 1])
        return span, gram.subset(points[span]), box.take(span)

    if use_cvxopt:
        cvxopt_qp.check_size(int(sizes.max()))
    entries = np.square(sizes, dtype=float)
    gram = store_if_faster(
        gram, entries.sum() / len(gram) ** 2 / (2 if sizes.max() > small_qps.LARGEST else 1)
    )
    for pair in range(len(ends)) if use_cvxopt or start is not None else ():
        span, own, own_box = problem(pair)
        if use_cvxopt:
            beta[span] = cvxopt_qp.cvxopt_point(own, signs[span], own_box)
        elif start is not None:
            other = np.where(signs[span] > 0, ends[pair, 1] - 1, ends[pair, 0])
            beta[span] = own_box.feasible(signs[span] * start[points[span], other], 0.0)

    results = np.zeros((len(ends), 5))
    results[:, 0] = np.inf
    small = np.flatnonzero(sizes <= small_qps.LARGEST)
    for batch, stored, places in _stored_batches(gram, labels, ends, small):
        small_qps.solve_small(stored, batch, places, points, starts, signs, box, beta, tol, results)
    results[:, 0] = np.maximum(results[:, 0], 0) + results[:, 1]
    finished = np.where(results[:, 0] <= tol, 1.0, 0.0)
    gaps, _, intercepts, objectives, steps = results.T
    shares = entries / entries.sum()
    done = float(shares @ finished)

    def solve(pair: int) -> None:
        def report_own(share: float) -> None:
            nonlocal done
            done, finished[pair] = done + shares[pair] * (share - finished[pair]), share
            report(done)

        span, own, own_box = problem(pair)
        found = solve_qp(
            own, signs[span], own_box, tol=tol, start=beta[span],
            report=silent if report is silent else report_own,
        )  # fmt: skip
        beta[span], intercepts[pair] = found.coefficients, found.intercept
        objectives[pair], gaps[pair] = found.objective, found.residual
        steps[pair] += found.iterations

    # A pair that is a large share of the work keeps all threads busy by itself.
    left = sorted(np.flatnonzero(finished == 0).tolist(), key=lambda pair: -sizes[pair])
    large = (shares > 0.2) & (entries * gram.cost > 1e7) | (not gram.thread_safe)
    for pair in filter(large.__getitem__, left):
        solve(pair)
    run_all(solve, [pair for pair in left if not large[pair]])
    kept = np.flatnonzero(beta)
    return PairSolutions(
        np.searchsorted(starts, kept, side="right") - 1, points[kept], beta[kept],
        intercepts.copy(), objectives.copy(), gaps, steps.astype(np.intp), bool(gaps.max() <= tol),
    )  # fmt: skip


def _stored_batches(
    gram: Gram, labels: Indices, ends: Indices, pairs: Indices
) -> Iterator[tuple[Indices, StoredGram, Indices]]:
    """Batches of `pairs`, each with a matrix that holds its points and their places in it."""
    if isinstance(gram, StoredGram):
        yield pairs, gram, np.arange(len(gram))
        return
    counts = np.bincount(labels)
    band = np.where(counts < small_qps.LARGEST, counts, 0).cumsum() // (_BAND_POINTS + 1)
    keys = band[ends[pairs]] @ [len(counts) * small_qps.LARGEST, 1]
    for key in np.unique(keys):
        batch = pairs[keys == key]
        wanted = np.zeros(len(counts), dtype=bool)
        wanted[ends[batch]] = True
        held = np.flatnonzero(wanted[labels])
        yield batch, StoredGram(gram.block(held, held)), np.cumsum(wanted[labels]) - 1
