"""The distinct rows that a kernel is learned from, and batches of them."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.distinct import group_rows
from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.tuning import (
    LEARNING_MOST_OUTPUTS,
    LEARNING_NEIGHBOUR_POOL,
    LEARNING_UNIFORM_SHARE,
)

_SORTING_COLUMNS = 8


class Observations(NamedTuple):
    """Distinct rows, each with its total weight and its mean targets.

    Attributes
    ----------
    scatter : the weighted sum of squares of the targets about that mean
    repeats : how many further rows that sum rests on. Copies that agree in their targets don't
        count, since they would pass for proof that there is no noise.
    """

    table: Table
    targets: Floats
    weights: Floats
    scatter: Floats
    repeats: Floats

    @classmethod
    def of(cls, kernel: Kernel, table: Table, targets: Floats, weights: Floats) -> "Observations":
        """Merge equal rows. Their order then depends neither on the input's, nor on any unit."""
        used = None if kernel._is_pairwise else kernel._columns_used(table)
        seen = table if used is None else table.select(sorted(used))
        groups = group_rows(None if kernel._is_pairwise else seen, weights)
        means, deviations = groups.split(targets)
        own = weights[groups.members]
        scatter = np.bincount(groups.group_of, own * np.square(deviations).sum(axis=1))
        counts = np.bincount(groups.group_of, None if (own % 1).any() else own)
        repeats = np.where(scatter > 0, counts - 1.0, 0.0)
        keys = [means[:, 0]]
        if not (sparse.issparse(seen.values) or kernel._is_pairwise):
            keys += list(seen.values[groups.leaders, :_SORTING_COLUMNS].T)
        merged = cls(table.take(groups.leaders), means, groups.weights, scatter, repeats)
        return merged.take(np.lexsort(keys))

    @property
    def size(self) -> int:
        """The number of distinct rows."""
        return len(self.weights)

    @property
    def usual_weight(self) -> float:
        """The mean weight of a row, where copies count as one row."""
        return float(self.weights.sum() / (self.size + self.repeats.sum()))

    def take(self, rows: Indices) -> "Observations":
        """Some of the rows."""
        return Observations(self.table.take(rows), *(each[rows] for each in self[1:]))


def indicators(labels: Indices, rng: Any) -> Floats:
    """Targets for classes: each is a corner of a simplex, or among very many, a random point."""
    codes = np.unique(labels, return_inverse=True)[1]
    count = codes.max() + 1
    if count > LEARNING_MOST_OUTPUTS:
        corners: Floats = rng.standard_normal((count, LEARNING_MOST_OUTPUTS))
    else:
        corners = np.linalg.svd(np.eye(count) - 1 / count)[0][:, : max(1, count - 1)]
    return corners[codes]


def draw_batches(kernel: Kernel, table: Table, size: int, count: int, rng: Any) -> list[Indices]:
    """Batches of rows: first uniform ones that share no row, then as many neighbourhoods.

    Uniform batches show what the kernel does far apart. Neighbourhoods, which are the rows nearest
    to a random one in feature space, are as dense as all the rows are.
    """
    if size >= len(table):
        return [np.arange(len(table))]
    pool = rng.permutation(len(table))[:LEARNING_NEIGHBOUR_POOL]
    uniform = min(count - count // 2, len(pool) // size)
    batches = list(pool[: uniform * size].reshape(uniform, size))
    if count > uniform:
        rows = table.take(pool)
        bound = bind_kernel(kernel, table.take(pool[: count - uniform]))
        distances = bound.diagonal(rows)[:, None] - 2 * bound.against(rows).block()
        batches += [pool[np.argpartition(each, size - 1)[:size]] for each in distances.T]
    return [np.sort(batch) for batch in batches]


def covering_batches(
    kernel: Kernel, table: Table, size: int, count: int, rng: Any
) -> list[Indices]:
    """As `draw_batches`, for batches that are kept for many steps and so must stand for all rows.

    Most are neighbourhoods, and those share no row while enough are left.
    """
    if size >= len(table):
        return [np.arange(len(table))]
    pool = rng.permutation(len(table))[:LEARNING_NEIGHBOUR_POOL]
    uniform = min(math.ceil(count * LEARNING_UNIFORM_SHARE), len(pool) // size)
    batches = list(pool[: uniform * size].reshape(uniform, size))
    gram = bind_kernel(kernel, table.take(pool)).gram()
    diagonal, free = gram.diagonal(), np.arange(0)
    while len(batches) < count:
        if len(free) < size:
            free = np.arange(len(pool))
        distances = diagonal[free] - 2 * gram.block(rng.choice(free, 1), free)[0]
        order = np.argpartition(distances, size - 1)
        batches.append(pool[free[order[:size]]])
        free = np.sort(free[order[size:]])
    return [np.sort(batch) for batch in batches]
