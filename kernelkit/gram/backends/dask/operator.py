"""The Gram operator whose large products run on a cluster's workers."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.backends.dask.cluster import Cluster, Scattered
from kernelkit.gram.backends.dask.symmetric import symmetric_share
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.gram.operator import Gram
from kernelkit.runtime.jit.spin_pool import Task
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.threads import spans, team
from kernelkit.tuning import (
    DASK_LONGEST_TASK_TIME,
    DASK_REMOTE_TIME,
    DASK_SENDING_COST,
    DASK_SHORTEST_TASK_TIME,
    DASK_SMO_ROUND_COLUMNS,
    DASK_TASK_ARGUMENT_BYTES,
)


class DaskGram(Gram):
    """The symmetric matrix `local`, of which each worker builds its own copy with `make()`.

    `make` holds the rows, and is sent once. From then on only indices and vectors travel.
    """

    def __init__(self, local: Gram, make: Callable[[], Gram], cluster: Cluster) -> None:
        self.local, self.cluster = local, cluster
        self.float32 = False
        self.shape, self.symmetric, self.cost = local.shape, True, local.cost
        self.thread_safe, self._all = local.thread_safe, local._all
        self.on_workers = Scattered(partial(_WorkerCopy, make), to_all=True)
        # If no round of SMO would be worth a trip, it may as well not return to Python.
        one_round = len(local) * DASK_SMO_ROUND_COLUMNS * local.cost
        self.is_compiled = local.is_compiled and one_round <= DASK_REMOTE_TIME

    def compiled_task(self, threads: int) -> Task:
        return self.local.compiled_task(threads)

    def diagonal(self) -> Floats:
        return self.local.diagonal()

    def rounding(self) -> Floats:
        return self.local.rounding()

    def precision(self) -> float:
        return self.local.precision()

    def linear_terms(self) -> LinearTerms | None:
        return self.local.linear_terms()

    def in_float32(self) -> Gram | None:
        local = self.local.in_float32()
        if local is None:
            return None
        gram = copy.copy(self)
        gram.local, gram.cost, gram.float32 = local, local.cost, True
        return gram

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        time = len(rows) * len(columns) * self.cost
        if time <= DASK_REMOTE_TIME or self.cost < DASK_SENDING_COST:
            return self.local.compute_block(rows, columns, mirrored)
        # Short strips, since those of a triangle differ in length.
        count = self._task_count(time) * (2 if mirrored else 1)
        strips = spans(len(rows), math.ceil(len(rows) / count))
        starts = [strip.start if mirrored else 0 for strip in strips]
        tasks = [(rows[s], columns[start:]) for s, start in zip(strips, starts, strict=True)]
        block = np.empty((len(rows), len(columns)))
        for strip, start, part in zip(strips, starts, self._fold(_block, tasks), strict=True):
            block[strip, start:] = part
        if mirrored:
            for row in range(len(rows)):
                block[row, :row] = block[:row, row]
        return block

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        mirrored = mirrored and self.local.mirrors(V.shape[1])
        time = len(rows) * len(columns) * self.cost / (2 if mirrored else 1)
        if time <= DASK_REMOTE_TIME:
            return self.local.compute_product(V, rows, columns, mirrored)
        count = self._task_count(time)
        shared: list[Any] = [None if np.array_equal(columns, self._all[1]) else columns, V]
        if sum(array.nbytes for array in (V, columns)) > DASK_TASK_ARGUMENT_BYTES:
            shared = [
                Scattered(partial(copy.copy, each), to_all=True, once=True) for each in shared
            ]
        if mirrored:
            tasks = [(*shared, task, count) for task in range(count)]
            return self._fold(symmetric_share, tasks)  # type: ignore[no-any-return]
        strips = spans(len(rows), math.ceil(len(rows) / count))
        return np.concatenate(self._fold(_matmul, [(rows[s], *shared) for s in strips]))

    def _task_count(self, time: float) -> int:
        threads = self.cluster.threads
        if time < threads * DASK_SHORTEST_TASK_TIME:
            return max(min(2, threads), int(time / DASK_SHORTEST_TASK_TIME))
        return threads * math.ceil(time / threads / DASK_LONGEST_TASK_TIME)

    def _fold(self, function: Callable[..., Any], tasks: list[Any]) -> Any:
        whole = [(self.on_workers, self.float32, function, *task) for task in tasks]
        return self.cluster.fold(_WorkerCopy.run, whole, operator.add)


class _WorkerCopy:
    """A worker's copy of the operator, which it builds on first use."""

    def __init__(self, make: Callable[[], Gram]) -> None:
        self.make = make

    def __reduce__(self) -> tuple[Any, ...]:
        return _WorkerCopy, (self.make,)

    @cached_property
    def gram(self) -> Gram:
        return self.make()

    @team()
    def run(self, float32: bool, function: Callable[..., Any], *arguments: Any) -> Any:
        return function((self.gram.in_float32() if float32 else None) or self.gram, *arguments)


def _block(gram: Gram, rows: Indices, columns: Indices) -> list[Floats]:
    return [gram.block(rows, columns)]


def _matmul(gram: Gram, rows: Indices, columns: Indices | None, V: Floats) -> list[Floats]:
    return [gram.matmul(V, rows, columns)]
