"""Rows that are held by a cluster's workers, a part by each."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask.array
import numpy as np
from scipy import sparse

from kernelkit.arrays import Indices
from kernelkit.data.batches import (
    LocalRows,
    R,
    Rows,
    SentOnce,
    is_dask_array,
    merge_results,
    read_part,
    read_source,
    values_in_a_row,
)
from kernelkit.data.table import Table
from kernelkit.data.targets import read_numbers, read_weights
from kernelkit.gram.backends.dask.cluster import Cluster, Scattered
from kernelkit.tuning import (
    DASK_KEPT_SHARE,
    DASK_PART_BATCHES,
    DASK_PART_VALUES,
    DASK_REREADING_COST,
    DASK_ROUND_TRIP,
    DASK_TASK_ARGUMENT_BYTES,
)


class _Place(NamedTuple):
    """A part's first row in the user's input, and how to cut the part into batches."""

    first_row: int
    most: int
    side_by_side: bool


class RemoteRows(Rows):
    """The rows of this process, sent in parts; or those of a Dask array, which never come together.

    Each part has a block of X, and one of the weights and of the targets unless those are trivial.
    """

    def __init__(self, cluster: Cluster, given: LocalRows) -> None:
        self.cluster, self.given = cluster, given
        self.most, self.side_by_side = given.most, given.side_by_side
        self._sent_once: dict[int, Scattered] = {}
        X = given.source
        if is_dask_array(X):
            if not X.size or (X.ndim != 2 and X.dtype.kind in "biuf"):
                read_source(np.broadcast_to(0.0, X.shape))  # raises the usual error
            self._ends = np.cumsum([0, *X.chunks[0]])
        else:
            most = min(DASK_PART_BATCHES * given.most, DASK_PART_VALUES / values_in_a_row(X))
            count = cluster.threads * math.ceil(len(given) / cluster.threads / most)
            self._ends = np.linspace(0, len(given), count + 1).astype(np.intp)
        self._blocks = self._cut(X)
        self._carry(given.weights, given.targets)

    def __len__(self) -> int:
        return len(self.given)

    @property
    def cost(self) -> float:
        X, waiting = self.given.source, DASK_ROUND_TRIP * self.cluster.threads / len(self)
        rereading = is_dask_array(X) and not self._can_keep(X)
        return self.given.cost + waiting + rereading * DASK_REREADING_COST * values_in_a_row(X)

    def carrying(self, weights: Any, targets: Any) -> Rows:
        if weights is self.weights and targets is self.targets:
            return self
        other = copy.copy(self)
        other._carry(weights, targets)
        return other

    def take(self, indices: Indices) -> Table:
        if not is_dask_array(self.given.source):
            return self.given.take(indices)
        order = np.argsort(indices)
        shares = np.split(indices[order], np.searchsorted(indices[order], self._ends[1:-1]))
        tasks = [
            (block, own - start)
            for block, own, start in zip(self._blocks, shares, self._ends, strict=False)
            if len(own)
        ]
        parts = self.cluster.fold(_take, tasks, operator.add)
        values = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        return read_part(values[order.argsort()], indices)

    def try_fold(self, function: Callable[..., R], merge: Callable[[R, R], R], *more: Any) -> Any:
        job = (function, merge, *map(self._shared, more))
        parts = zip(self._blocks, self._weights, self._targets, pairwise(self._ends), strict=True)
        tasks = [
            (*blocks, _Place(int(start), self.most, self.side_by_side), *job)
            for *blocks, (start, stop) in parts
            if start < stop
        ]
        return self.cluster.fold(_visit, tasks, partial(merge_results, merge))

    def _carry(self, weights: Any, targets: Any) -> None:
        self.weights, self.targets = weights, targets
        nothing = [None] * len(self._blocks)
        all_ones = not is_dask_array(weights) and weights.min() == weights.max() == 1
        self._weights = nothing if all_ones else self._cut(weights)
        self._targets = self._cut(targets) if targets.size else nothing

    def _shared(self, argument: Any) -> Any:
        """Landmarks are sent once for all passes, and a large array once for all tasks."""
        if isinstance(argument, SentOnce):
            scattered = Scattered(lambda: argument, to_all=True)
            return self._sent_once.setdefault(id(argument), scattered)
        if isinstance(argument, np.ndarray) and argument.nbytes > DASK_TASK_ARGUMENT_BYTES:
            return Scattered(lambda: argument, to_all=True, once=True)
        return argument

    def _can_keep(self, array: Any) -> bool:
        memory = self.cluster.memory
        return bool(not memory or array.nbytes <= DASK_KEPT_SHARE * memory)

    def _cut(self, array: Any) -> list[Any]:
        """The rows of an array or a table, with a block for each part."""
        if not is_dask_array(array):
            cuts = [slice(start, stop) for start, stop in pairwise(self._ends)]
            return [Scattered(partial(_copy, array, span), turn=k) for k, span in enumerate(cuts)]
        sizes = tuple(np.diff(self._ends).tolist())
        array = dask.array.rechunk(array, (sizes, *[-1] * (array.ndim - 1)))
        if self._can_keep(array):
            array = self.cluster.persist(array)
        return list(array.to_delayed().ravel())


def _copy(array: Any, span: slice) -> Any:
    return array.take(np.r_[span]) if isinstance(array, Table) else np.array(array[span])


def _visit(block: Any, weights: Any, targets: Any, place: _Place, *job: Any) -> Any:
    start = place.first_row
    try:
        source = read_source(block)
        count = len(source)
        if isinstance(source, Table):
            source = read_part(source, start + np.arange(count))
        targets = np.empty((count, 0)) if targets is None else read_numbers(targets, "y", start)
        weights = read_weights(weights, count, first_row=start)
    except ValueError as error:
        return error
    return LocalRows(source, weights, targets, place.most, place.side_by_side, start).try_fold(*job)


def _take(block: Any, indices: Indices) -> list[Any]:
    return [(block.tocsr() if sparse.issparse(block) else block)[indices]]
