"""A soft-margin classifier for each pair of classes, all on one Gram operator."""

import itertools
from collections.abc import Iterator
from functools import cache

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.runtime.threads import team
from kernelkit.solvers.qp.box import Box
from kernelkit.solvers.qp.problems import Problems, Solutions
from kernelkit.solvers.qp.solve import Batch, Options, solve_all, store_for_smo

#: Pairs of up to so many points are solved on stored matrices, which hold two bands of classes.
_SMALL, _SMALL_IF_NATIVE = 1024, 300


@cache
def pair_ends(class_count: int) -> Indices:
    """The two classes of each pair, in the order (0, 1), (0, 2), …"""
    return np.array(list(itertools.combinations(range(class_count), 2)))


@team()
def solve_pairs(
    gram: Gram, labels: Indices, costs: Floats, options: Options, start: Floats | None = None
) -> Solutions:
    """Solve the pairs (0, 1), (0, 2), …, with α ≤ `costs`.

    As in scikit-learn, a lone pair is positive for its second class, and others for their first.
    `start` holds α for a warm start: a row for each point, and a column for each class but its own.
    """
    problems, ends = _pair_problems(labels, costs), pair_ends(labels.max() + 1)
    sizes, beta = problems.sizes, np.zeros(len(problems.points))
    options.check_size(int(sizes.max()))
    # A small pair reads all of its matrix; SMO on a large one, about half, and in float32.
    native = gram.by_entries().is_compiled
    largest = _SMALL_IF_NATIVE if native else _SMALL
    reads = np.where(sizes <= largest, 1.0, 0.25 if native else 0.5)
    gram = store_for_smo(gram, passes=np.square(sizes, dtype=float) @ reads / len(gram) ** 2)
    if start is not None:
        own, others = labels[problems.points], ends.sum(axis=1).repeat(sizes)
        others -= own
        beta = problems.feasible(problems.targets * start[problems.points, others - (others > own)])
    small = np.flatnonzero(sizes <= largest)
    batches = () if isinstance(gram, StoredGram) else _stored_batches(gram, labels, problems, small)
    return solve_all(gram, problems, beta, options, batches)


def _pair_problems(labels: Indices, costs: Floats) -> Problems:
    counts = np.bincount(labels)
    members = np.split(np.argsort(labels, kind="stable"), counts.cumsum()[:-1])
    ends = pair_ends(len(counts))
    starts = np.concatenate([[0], counts[ends].sum(axis=1).cumsum()])
    points = np.concatenate([members[label] for label in ends.ravel().tolist()])
    signs = np.repeat([1.0, -1.0] * len(ends), counts[ends].ravel())
    signs = signs if len(ends) > 1 else -signs
    return Problems(starts, points, signs, Box.up_to(signs * costs[points]))


def _stored_batches(
    gram: Gram, labels: Indices, problems: Problems, pairs: Indices
) -> Iterator[Batch]:
    """Small `pairs` in batches, each with a stored matrix of its classes."""
    counts = np.bincount(labels)
    ends, rows = pair_ends(len(counts)), np.empty_like(problems.points)
    band = np.where(counts < _SMALL, counts, 0).cumsum() // (_SMALL + 1)
    keys = band[ends[pairs]] @ [len(counts) * _SMALL, 1]
    for key in np.unique(keys):
        batch = pairs[keys == key]
        wanted = np.zeros(len(counts), dtype=bool)
        wanted[ends[batch]] = True
        held, sizes = np.flatnonzero(wanted[labels]), problems.sizes[batch]
        own = np.arange(sizes.sum()) + np.repeat(problems.starts[batch + 1] - sizes.cumsum(), sizes)
        rows[own] = np.searchsorted(held, problems.points[own])
        yield Batch(batch, StoredGram(gram.block(held, held)), rows)
