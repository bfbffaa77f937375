"""A Gram matrix that is held in memory."""

from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.compiled import FACTORS, OUT, POINTS, ROWS, CompiledTask
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.runtime.jit.compiler import compile_callback
from kernelkit.runtime.jit.pointers import TASK_SIGNATURE, describe, matrix_at, vector_at
from kernelkit.runtime.threads import run_all, spans
from kernelkit.tuning.costs import FIRST_TOUCH_COST, READ_COST

_CHUNK = 2**19  # entries for one task
_NEVER_TWICE = 100.0  # nanoseconds an entry
_SMALL = 2**21  # entries; the allocator recycles arrays of this size, so they have no first touch


class StoredGram(Gram):
    """The entries of `matrix`, which is never written to. `source` is the operator it came from."""

    def __init__(self, matrix: Floats, symmetric: bool = True, source: Gram | None = None) -> None:
        self.source, self.is_compiled = source, symmetric
        self.matrix = np.ascontiguousarray(matrix)
        self.shape, self.symmetric, self.cost = (
            (len(matrix), matrix.shape[1]),
            symmetric,
            READ_COST,
        )

    def diagonal(self) -> Floats:
        return self.matrix.diagonal().copy()

    def features(self) -> Floats | None:
        return None if self.source is None else self.source.features()

    def linear_terms(self) -> LinearTerms | None:
        return None if self.source is None else self.source.linear_terms()

    def compiled_task(self, threads: int) -> CompiledTask:
        contexts = describe([self.matrix])[None].repeat(threads, axis=0)
        return CompiledTask(compile_callback(_gather, TASK_SIGNATURE), contexts, self.matrix)

    def _block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        if rows is self._all[0] and columns is self._all[1]:
            return self.matrix.copy()
        if 4 * len(columns) < self.shape[1] or len(rows) * self.shape[1] > _SMALL:
            return self.matrix[np.ix_(rows, columns)]
        return self.matrix.take(rows, axis=0).take(columns, axis=1)

    def _matmul(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        height, width = self.shape
        step = max(16, _CHUNK * min(V.shape[1], 4) // width)
        if 8 * len(rows) * len(columns) > height * width:  # reading all beats gathering
            padded = np.zeros((width, V.shape[1]))
            padded[columns] = V
            parts = run_all(lambda span: self.matrix[span] @ padded, spans(height, step))
            return np.concatenate(parts)[rows]
        if self.symmetric and 8 * len(rows) > height:
            parts = run_all(lambda s: V[s].T @ self.matrix[columns[s]], spans(len(columns), step))
            return sum(parts[1:], parts[0]).T[rows]  # type: ignore[no-any-return]
        chunks = spans(len(rows), _CHUNK // len(columns))
        return np.concatenate(run_all(lambda s: self.block(rows[s], columns) @ V, chunks))


def _gather(context: Any, job: Any, start: int, stop: int) -> int:
    K, out = matrix_at(context, 0, np.float64), matrix_at(job, OUT, np.float64)
    factors = matrix_at(job, FACTORS, np.float64)
    rows, points = vector_at(job, ROWS, np.uintp), vector_at(job, POINTS, np.uintp)
    if len(factors):
        for i in range(len(rows)):
            row, factor = K[rows[i]], factors[0, i]
            for j in range(np.uintp(start), np.uintp(stop)):
                out[0, j] += factor * row[points[j]]
    else:  # by symmetry, whole rows of the block can stand for these columns
        for i in range(start, stop):
            row, own = K[rows[i]], out[i]
            for j in range(len(points)):
                own[j] = row[points[j]]
    return 1


def store_unless_narrow(gram: Gram, passes: float) -> Gram:
    """`store_if_faster`, for a method that needs no entries if there are explicit features."""
    return store_if_faster(gram, passes) if gram.features() is None else gram


def store_if_faster(gram: Gram, passes: float) -> Gram:
    """Hold a symmetric matrix if it fits and that saves time over so many `passes` through it."""
    entries = len(gram) ** 2
    storing = gram.cost / 2 + FIRST_TOUCH_COST * (entries > _SMALL) + passes * READ_COST
    worth_it = storing < passes * gram.cost or gram.cost >= _NEVER_TWICE
    if worth_it and 8 * entries <= memory.working_bytes() * 0.75:
        return StoredGram(gram.block(), source=gram)
    return gram
