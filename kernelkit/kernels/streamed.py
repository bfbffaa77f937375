"""Resolving a kernel on rows that come in batches."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from kernelkit.data.batches import Batch, Rows
from kernelkit.data.moments import Moments, column_moments, pooled_moments
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.compound import Compound
from kernelkit.kernels.distance import RBF
from kernelkit.kernels.standardized import Standardized
from kernelkit.kernels.wrappers import Mapped

#: For each part that learns next: the summed weight, the moments, and the names of its columns.
_Tally = list[tuple[float, Moments, tuple[str, ...] | None]]


def resolve_in_batches(kernel: Kernel, rows: Rows) -> Kernel:
    """As `kernel.resolve` on all rows. It takes a pass for each level of parts that learn."""
    while not kernel._is_resolved:
        kernel = _filled(kernel, iter(rows.fold(_tally, _pool, kernel)))
    return kernel


def _learns_next(kernel: Kernel) -> bool:
    return isinstance(kernel, RBF) or (isinstance(kernel, Standardized) and kernel.moments is None)


def _tally(batch: Batch, kernel: Kernel) -> _Tally:
    if kernel._is_resolved:
        return []
    table, weights, _ = batch
    if not _learns_next(kernel):
        seen = batch._replace(table=kernel._map(table)) if isinstance(kernel, Mapped) else batch
        return [each for part in kernel._parts for each in _tally(seen, part)]
    if isinstance(kernel, Standardized):
        # What it learns from one batch can't be pooled, but it shows which columns it reads.
        columns = [column for column, *_ in kernel._learn(table, weights)]
        found, mean, variance = column_moments(table.select(columns).values, weights)
        moments = Moments(np.array(table.positions(columns), dtype=np.intp)[found], mean, variance)
    else:
        moments = column_moments(table.numbers(), weights)
    return [(weights.sum(), moments, table.names)]


def _pool(first: _Tally, second: _Tally) -> _Tally:
    return [
        (v + w, pooled_moments(a, b, w / (v + w)), names)
        for (v, a, names), (w, b, _) in zip(first, second, strict=True)
    ]


def _filled(kernel: Kernel, tally: Iterator[Any]) -> Kernel:
    if kernel._is_resolved:
        return kernel
    if not _learns_next(kernel):
        assert isinstance(kernel, Compound)
        return kernel._with_parts([_filled(part, tally) for part in kernel._parts])
    _, (columns, means, variances), names = next(tally)
    if isinstance(kernel, RBF):
        return attrs.evolve(kernel, gamma=1 / (variances.sum() or 1.0))
    assert isinstance(kernel, Standardized)
    labels = [column if names is None else names[column] for column in columns.tolist()]
    deviations = np.sqrt(np.where(variances > 0, variances, 1.0)).tolist()
    return attrs.evolve(kernel, moments=tuple(zip(labels, means.tolist(), deviations, strict=True)))
