"""Resolving a kernel on rows that come in batches."""

from collections.abc import Iterator
from typing import Any, TypeGuard

from kernelkit.data.batches import Batch, Rows
from kernelkit.data.moments import Moments, pooled_moments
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


def _learns_next(kernel: Kernel) -> TypeGuard[RBF | Standardized]:
    return isinstance(kernel, RBF) or (isinstance(kernel, Standardized) and kernel.moments is None)


def _tally(batch: Batch, kernel: Kernel) -> _Tally:
    if kernel._is_resolved:
        return []
    table, weights, _ = batch
    if _learns_next(kernel):
        return [
            (
                weights.sum(),
                kernel._moments_of(table, weights),
                table.names if table.is_labelled else None,
            )
        ]
    seen = batch._replace(table=kernel._map(table)) if isinstance(kernel, Mapped) else batch
    return [each for part in kernel._parts for each in _tally(seen, part)]


def _pool(first: _Tally, second: _Tally) -> _Tally:
    return [
        (v + w, pooled_moments(a, b, w / (v + w)), names)
        for (v, a, names), (w, b, _) in zip(first, second, strict=True)
    ]


def _filled(kernel: Kernel, tally: Iterator[Any]) -> Kernel:
    if kernel._is_resolved:
        return kernel
    if _learns_next(kernel):
        _, moments, names = next(tally)
        return kernel._with_moments(moments, names)
    assert isinstance(kernel, Compound)
    return kernel._with_parts([_filled(part, tally) for part in kernel._parts])
