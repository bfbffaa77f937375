"""A Gram matrix that is held in memory."""

import numpy as np

from kernelkit.arrays import Floats, Indices, evenly_spaced
from kernelkit.gram.compiled import Job
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.gram.operator import Gram
from kernelkit.gram.precision import precision_of_values
from kernelkit.runtime import memory
from kernelkit.runtime.jit.records import DoubleMatrix, Record, compile_entry
from kernelkit.runtime.jit.spin_pool import Task
from kernelkit.runtime.threads import run_all, spans
from kernelkit.tuning import (
    FIRST_TOUCH_COST,
    PRECISION_SAMPLE,
    READ_COST,
    STORED_ALWAYS_FROM_COST,
    STORED_FEWEST_TASK_ROWS,
    STORED_MEMORY_SHARE,
    STORED_READ_ALL_FROM,
    STORED_RECYCLED_ENTRIES,
    STORED_TASK_COLUMNS,
    STORED_TASK_ENTRIES,
    STORED_WHOLE_ROWS_FROM,
)


class StoredGram(Gram):
    """The entries of `matrix`, which is never written to. `source` is the operator it came from."""

    def __init__(self, matrix: Floats, symmetric: bool = True, source: Gram | None = None) -> None:
        self.source, self.is_compiled = source, symmetric
        self.matrix = np.ascontiguousarray(matrix)
        self.shape, self.symmetric = (len(matrix), matrix.shape[1]), symmetric
        self.cost = READ_COST

    def diagonal(self) -> Floats:
        return self.matrix.diagonal().copy()

    def precision(self) -> float:
        if self.source is not None:
            return self.source.precision()
        sample = evenly_spaced(len(self), PRECISION_SAMPLE)
        return precision_of_values(self.block(sample, sample))

    def features(self) -> Floats | None:
        return None if self.source is None else self.source.features()

    def linear_terms(self) -> LinearTerms | None:
        return None if self.source is None else self.source.linear_terms()

    def compiled_task(self, threads: int) -> Task:
        contexts = [_Entries(matrix=self.matrix)] * threads
        return Task(function=compile_entry(_gather, np.float64), contexts=contexts)

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        if rows is self._all[0] and columns is self._all[1]:
            return self.matrix.copy()
        few_columns = len(columns) < STORED_WHOLE_ROWS_FROM * self.shape[1]
        if few_columns or len(rows) * self.shape[1] > STORED_RECYCLED_ENTRIES:
            return self.matrix[np.ix_(rows, columns)]
        return self.matrix.take(rows, axis=0).take(columns, axis=1)

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        height, width = self.shape
        entries = STORED_TASK_ENTRIES * min(V.shape[1], STORED_TASK_COLUMNS)
        step = max(STORED_FEWEST_TASK_ROWS, entries // width)
        if len(rows) * len(columns) > STORED_READ_ALL_FROM * height * width:
            padded = np.zeros((width, V.shape[1]))
            padded[columns] = V
            parts = run_all(lambda span: self.matrix[span] @ padded, spans(height, step))
            return np.concatenate(parts)[rows]
        if self.symmetric and len(rows) > STORED_READ_ALL_FROM * height:
            parts = run_all(lambda s: V[s].T @ self.matrix[columns[s]], spans(len(columns), step))
            return sum(parts[1:], parts[0]).T[rows]  # type: ignore[no-any-return]
        chunks = spans(len(rows), STORED_TASK_ENTRIES // len(columns))
        return np.concatenate(run_all(lambda s: self.block(rows[s], columns) @ V, chunks))


class _Entries(Record):
    matrix: DoubleMatrix


def _gather(entries: _Entries, job: Job, start: int, stop: int) -> int:
    """Do a job for a span of its points. Unsigned indices spare numba's test for negative ones."""
    K, rows, points = entries.matrix, job.rows, job.points
    if len(job.factors):
        out = job.product[0]
        for i in range(len(rows)):
            row, factor = K[rows[i]], job.factors[0, i]
            for j in range(np.uintp(start), np.uintp(stop)):
                out[j] += factor * row[np.uintp(points[j])]
    else:  # by symmetry, whole rows of the block can stand for these columns
        for i in range(start, stop):
            row, out = K[rows[i]], job.block[i]
            for j in range(len(points)):
                out[j] = row[np.uintp(points[j])]
    return 1


def store_unless_narrow(gram: Gram, passes: float) -> Gram:
    """`store_if_faster`, for a method that needs no entries if there are explicit features."""
    return store_if_faster(gram, passes) if gram.features() is None else gram


def store_if_faster(gram: Gram, passes: float) -> Gram:
    """Hold a symmetric matrix if it fits and that saves time over so many `passes` through it."""
    entries = len(gram) ** 2
    first_touch = FIRST_TOUCH_COST if entries > STORED_RECYCLED_ENTRIES else 0
    storing = gram.cost / 2 + first_touch + passes * READ_COST
    worth_it = storing < passes * gram.cost or gram.cost >= STORED_ALWAYS_FROM_COST
    if worth_it and 8 * entries <= memory.working_bytes() * STORED_MEMORY_SHARE:
        return StoredGram(gram.block(), source=gram)
    return gram
