"""Rows that are held by a cluster's workers, a part by each."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.batches import (
    LocalRows,
    R,
    Rows,
    is_dask_array,
    merge_attempts,
    read_part,
    read_source,
    values_in_a_row,
)
from kernelkit.data.table import Table
from kernelkit.data.targets import check_target_shape, read_numbers, read_targets, read_weights
from kernelkit.gram.backends.dask.cluster import Cluster, Scattered
from kernelkit.runtime.threads import spans

_PART_VALUES = 2**22
_PART_BATCHES = 32
_ROUND_TRIP = 3e7  # nanoseconds
_LARGE_BYTES = 2**21  # too much for a task graph
#: The share of the workers' memory up to which an array's blocks are kept between passes.
_KEPT_SHARE = 0.25


class _RemoteRows(Rows):
    """`visit(*part, function, merge, *more)` makes the attempt on one of the `parts`."""

    _reading_cost: float  # nanoseconds for a row

    def __init__(
        self, cluster: Cluster, visit: Callable[..., Any], parts: list[tuple[Any, ...]]
    ) -> None:
        self.cluster, self.visit, self.parts = cluster, visit, parts
        self._lasting: dict[int, Scattered] = {}

    @property
    def cost(self) -> float:
        return self._reading_cost + _ROUND_TRIP * self.cluster.threads / len(self)

    def attempt(self, function: Callable[..., R], merge: Callable[[R, R], R], *more: Any) -> Any:
        shared = [self._shared(argument) for argument in more]
        tasks = [(*part, function, merge, *shared) for part in self.parts]
        return self.cluster.fold(self.visit, tasks, partial(merge_attempts, merge))

    def _shared(self, argument: Any) -> Any:
        """Landmarks are sent once for all passes, and a large array once for all tasks."""
        if hasattr(argument, "both_ways"):
            scattered = Scattered(lambda: argument, to_all=True)
            return self._lasting.setdefault(id(argument), scattered)
        if isinstance(argument, np.ndarray) and argument.nbytes > _LARGE_BYTES:
            return Scattered(lambda: argument, to_all=True, once=True)
        return argument


class SentRows(_RemoteRows):
    """Rows of this process, sent to the workers in parts."""

    def __init__(self, cluster: Cluster, local: LocalRows) -> None:
        most = min(_PART_BATCHES * local.most, _PART_VALUES / values_in_a_row(local.source))
        count = cluster.threads * math.ceil(len(local) / cluster.threads / most)
        cuts = spans(len(local), math.ceil(len(local) / count))
        parts = [(Scattered(partial(local.part, span)),) for span in cuts]
        super().__init__(cluster, LocalRows.attempt, parts)
        self.local, self._reading_cost = local, local.cost

    def __len__(self) -> int:
        return len(self.local)

    def take(self, indices: Indices) -> Table:
        return self.local.take(indices)


class ArrayRows(_RemoteRows):
    """The rows of a Dask array, which never come together in one process.

    `layout` holds `most` and `side_by_side`, as for `LocalRows`. y counts only if `supervised`.

    Attributes
    ----------
    target_shape : the shape of one row of y
    """

    def __init__(
        self, cluster: Cluster, X: Any, y: Any, sample_weight: Any, supervised: bool,
        layout: tuple[int, bool],
    ) -> None:  # fmt: skip
        for name, array in {"X": X, "y": y, "sample_weight": sample_weight}.items():
            if is_dask_array(array) and math.isnan(array.size):
                raise ValueError(
                    f"the sizes of the chunks of {name} are unknown; call "
                    f"{name}.compute_chunk_sizes() first"
                )
        if not X.size or (X.ndim != 2 and X.dtype.kind in "biuf"):
            read_source(np.broadcast_to(0.0, X.shape))  # raises the usual error
        self.cluster, self.ends = cluster, np.cumsum([0, *X.chunks[0]])
        self.blocks = self._blocks(X)
        self._reading_cost = 50 + X.size / len(self) * (3 if self._can_keep(X) else 30)
        self.target_shape: tuple[int, ...] = ()
        targets = weights = [None] * len(self.blocks)
        if supervised:
            y = y if is_dask_array(y) else read_targets(y, len(self))
            check_target_shape(y, len(self))
            targets, self.target_shape = self._blocks(y), y.shape[1:]
        if is_dask_array(sample_weight) and sample_weight.shape == (len(self),):
            weights = self._blocks(sample_weight)
        elif sample_weight is not None:
            weights = self._blocks(read_weights(sample_weight, len(self)))
        starts, sizes = self.ends[:-1].tolist(), X.chunks[0]
        parts = zip(self.blocks, targets, weights, starts, sizes, strict=True)
        super().__init__(cluster, _visit, [(*part, layout) for *part, size in parts if size])

    def __len__(self) -> int:
        return int(self.ends[-1])

    def take(self, indices: Indices) -> Table:
        order = np.argsort(indices)
        shares = np.split(indices[order], np.searchsorted(indices[order], self.ends[1:-1]))
        tasks = [
            (block, own - start)
            for block, own, start in zip(self.blocks, shares, self.ends, strict=False)
            if len(own)
        ]
        parts = self.cluster.fold(_take, tasks, operator.add)
        values = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        return read_part(values[order.argsort()], indices)

    def _can_keep(self, array: Any) -> bool:
        # Workers that are short of memory spill to disk, or die trying. Reading again is safer.
        return bool(not self.cluster.memory or array.nbytes <= _KEPT_SHARE * self.cluster.memory)

    def _blocks(self, array: Any) -> list[Any]:
        """An array's rows, cut as those of X are."""
        if not is_dask_array(array):
            cuts = zip(self.ends, self.ends[1:], strict=False)
            return [Scattered(partial(np.array, array[start:stop])) for start, stop in cuts]
        sizes = tuple(np.diff(self.ends).tolist())
        array = dask.array.rechunk(array, (sizes, *[-1] * (array.ndim - 1)))
        if self._can_keep(array):
            array = self.cluster.persist(array)
        return list(array.to_delayed().ravel())


def _visit(
    block: Any, y: Floats | None, weights: Floats | None, start: int, layout: tuple[int, bool],
    *job: Any,
) -> Any:  # fmt: skip
    count = block.shape[0]
    try:
        source = read_source(block)
        if isinstance(source, Table):
            source = read_part(source, start + np.arange(count))
        y = np.empty((count, 0)) if y is None else read_numbers(y, "y", start).reshape(count, -1)
        weights = read_weights(weights, count, first_row=start)
    except ValueError as error:
        return error
    return LocalRows(source, weights, y, *layout, start).attempt(*job)


def _take(block: Any, indices: Indices) -> list[Any]:
    return [(block.tocsr() if sparse.issparse(block) else block)[indices]]
