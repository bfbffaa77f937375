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
from kernelkit.runtime.threads import team
from kernelkit.solvers import cvxopt_qp
from kernelkit.solvers.box import Box
from kernelkit.solvers.many_qps import solve_all
from kernelkit.solvers.problems import Problems
from kernelkit.solvers.small_qps import LARGEST, Batch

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
    problems, ends = _pair_problems(labels, costs), pair_ends(labels.max() + 1)
    sizes, beta = problems.sizes, np.zeros(len(problems.points))
    if use_cvxopt:
        cvxopt_qp.check_size(int(sizes.max()))
    # A small pair reads all of its matrix; SMO on a large one, about half.
    entries = np.square(sizes, dtype=float) @ np.where(sizes > LARGEST, 0.5, 1.0)
    gram = store_if_faster(gram, passes=entries / len(gram) ** 2)
    for pair in range(len(ends)) if use_cvxopt or start is not None else ():
        span, (own, signs, box) = problems.span(pair), problems.one(gram, pair)
        if use_cvxopt:
            beta[span] = cvxopt_qp.cvxopt_point(own, signs, box)
        elif start is not None:
            other = np.where(signs > 0, ends[pair, 1] - 1, ends[pair, 0])
            beta[span] = box.feasible(signs * start[problems.points[span], other], 0.0)
    batches = _stored_batches(gram, labels, ends, np.flatnonzero(sizes <= LARGEST))
    found, kept = solve_all(gram, problems, beta, batches, tol, report), np.flatnonzero(beta)
    pairs = np.searchsorted(problems.starts, kept, side="right") - 1
    converged = bool(found.residuals.max() <= tol)
    return PairSolutions(pairs, problems.points[kept], beta[kept], *found, converged)


def _pair_problems(labels: Indices, costs: Floats) -> Problems:
    counts = np.bincount(labels)
    members = np.split(np.argsort(labels, kind="stable"), counts.cumsum()[:-1])
    ends = pair_ends(len(counts))
    starts = np.concatenate([[0], counts[ends].sum(axis=1).cumsum()])
    points = np.concatenate([members[label] for label in ends.ravel().tolist()])
    signs = np.repeat([1.0, -1.0] * len(ends), counts[ends].ravel())
    bounds = signs * costs[points]
    return Problems(starts, points, signs, Box(np.minimum(bounds, 0), np.maximum(bounds, 0)))


def _stored_batches(gram: Gram, labels: Indices, ends: Indices, pairs: Indices) -> Iterator[Batch]:
    """Small `pairs` in batches, each with a stored matrix of its classes."""
    if isinstance(gram, StoredGram):
        yield Batch(pairs, gram, np.arange(len(gram)))
        return
    counts = np.bincount(labels)
    band = np.where(counts < LARGEST, counts, 0).cumsum() // (_BAND_POINTS + 1)
    keys = band[ends[pairs]] @ [len(counts) * LARGEST, 1]
    for key in np.unique(keys):
        batch = pairs[keys == key]
        wanted = np.zeros(len(counts), dtype=bool)
        wanted[ends[batch]] = True
        held = np.flatnonzero(wanted[labels])
        yield Batch(batch, StoredGram(gram.block(held, held)), np.cumsum(wanted[labels]) - 1)
