"""Resolving a kernel on rows that come in batches."""

from collections.abc import Callable
from typing import TypeVar

import attrs

from kernelkit.arrays import Floats
from kernelkit.data.batches import Batch, Rows
from kernelkit.data.summaries import Map, TrainingRows
from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel

R = TypeVar("R")


def resolve_in_batches(kernel: Kernel, rows: Rows) -> Kernel:
    """As `kernel.resolve` on all rows. Each part that learns from them takes a pass or two."""
    if kernel._extent.size > 1 and any(part._columns_chosen for part in kernel._walk()):
        rows.fold(_check_numbers, max, kernel)
    return kernel._learn(_BatchedRows(rows, ()))


@attrs.frozen(eq=False)
class _BatchedRows(TrainingRows):
    rows: Rows
    steps: tuple[Map, ...]

    def after(self, step: Map) -> TrainingRows:
        return _BatchedRows(self.rows, (*self.steps, step))

    def fold(self, measure: Callable[[Table, Floats], R], merge: Callable[[R, R], R]) -> R:
        return self.rows.fold(_measure_after, merge, self.steps, measure)


def _check_numbers(batch: Batch, kernel: Kernel) -> int:
    kernel._check_numbers(batch.table)
    return len(batch.table)


def _measure_after(
    batch: Batch, steps: tuple[Map, ...], measure: Callable[[Table, Floats], R]
) -> R:
    table = batch.table
    for step in steps:
        table = step(table)
    return measure(table, batch.weights)
