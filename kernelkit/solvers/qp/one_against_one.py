"""A soft-margin classifier for each pair of classes, all on one Gram operator."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from kernelkit import tuning
from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.runtime.threads import team
from kernelkit.solvers.qp.dual import Batch, store_for_smo
from kernelkit.solvers.qp.problem import Box, Problems
from kernelkit.solvers.qp.solve import QPSolution, solve_problems
from kernelkit.solvers.solution import Settings


@lru_cache(tuning.VOTE_KEPT_COUNTS)
def pair_ends(class_count: int) -> Indices:
    """The two classes of each pair, in the order (0, 1), (0, 2), … It is not to be changed."""
    classes = np.arange(class_count)
    return np.array((classes[:, None] < classes).nonzero()).T


@team()
def solve_pairs(
    gram: Gram, labels: Indices, costs: Floats, settings: Settings, start: Floats | None = None
) -> QPSolution:
    """Solve the pairs (0, 1), (0, 2), …, with α ≤ `costs`.

    As in scikit-learn, a lone pair is positive for its second class, and others for their first.
    `start` holds α for a warm start: a row for each point, and a column for each class but its own.
    """
    ends = pair_ends(labels.max() + 1)
    problems = _pair_problems(labels, costs, ends)
    beta = np.zeros(len(problems.points))
    if start is not None:
        own = labels[problems.points]
        others = ends.sum(axis=1).repeat(problems.sizes) - own
        beta = problems.feasible(problems.targets * start[problems.points, others - (others > own)])
    gram, batches = _stored_if_faster(gram, labels, problems)
    return solve_problems(gram, problems, beta, settings, batches)


def _stored_if_faster(
    gram: Gram, labels: Indices, problems: Problems
) -> tuple[Gram, Iterable[Batch]]:
    """Store the whole matrix if the pairs read enough of it, or else parts for the small pairs."""
    sizes = problems.sizes
    compiled = gram.by_entries().is_compiled
    is_small = sizes <= (tuning.PAIR_SMALL_IF_COMPILED if compiled else tuning.PAIR_SMALL)
    large_share = tuning.PAIR_READ_IF_COMPILED if compiled else tuning.PAIR_READ
    share_read = np.where(is_small, 1.0, large_share)
    gram = store_for_smo(gram, passes=np.square(sizes, dtype=float) @ share_read / len(gram) ** 2)
    if isinstance(gram, StoredGram) or (compiled and gram.cost < tuning.PAIR_BATCH_COST_FROM):
        return gram, ()
    return gram, _stored_batches(gram, labels, problems, np.flatnonzero(is_small))


def _pair_problems(labels: Indices, costs: Floats, ends: Indices) -> Problems:
    counts = np.bincount(labels)
    members = [np.flatnonzero(labels == label) for label in range(len(counts))]
    starts = np.concatenate([[0], counts[ends].sum(axis=1).cumsum()])
    points = np.concatenate([members[label] for label in ends.ravel().tolist()])
    signs = np.array([1.0, -1.0] * len(ends)).repeat(counts[ends].ravel())
    signs = signs if len(ends) > 1 else -signs
    return Problems(starts, points, signs, Box.up_to(signs * costs[points]))


def _stored_batches(
    gram: Gram, labels: Indices, problems: Problems, pairs: Indices
) -> Iterator[Batch]:
    """Small `pairs` in batches, each with a stored matrix of two bands of neighbouring classes."""
    counts, most = np.bincount(labels), tuning.PAIR_SMALL
    ends, rows = pair_ends(len(counts)), np.empty_like(problems.points)
    band = np.where(counts < most, counts, 0).cumsum() // (most + 1)
    keys = band[ends[pairs]] @ [len(counts) * most, 1]
    for key in np.unique(keys):
        batch = pairs[keys == key]
        wanted = np.zeros(len(counts), dtype=bool)
        wanted[ends[batch]] = True
        held, sizes = np.flatnonzero(wanted[labels]), problems.sizes[batch]
        own = np.arange(sizes.sum()) + np.repeat(problems.starts[batch + 1] - sizes.cumsum(), sizes)
        rows[own] = np.searchsorted(held, problems.points[own])
        yield Batch(batch, StoredGram(gram.block(held, held)), rows)
