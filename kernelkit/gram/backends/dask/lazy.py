"""Applying a fitted model to a Dask array, a block at a time and only when it is computed."""

from collections.abc import Callable
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed


def map_rows(function: Callable[[Any, int], Any], X: Any, empty: Any) -> Any:
    """`function(block, its first row)` on each block. `empty` is its result for no rows."""
    X = dask.array.rechunk(X, dict.fromkeys(range(1, X.ndim), -1))
    starts = np.nan_to_num(np.cumsum([0, *X.chunks[0][:-1]])).astype(int)
    extra = dict(zip("jk", empty.shape[1:], strict=False))
    return dask.array.blockwise(
        _apply, ("i", *extra),
        X, ("i", "x")[: X.ndim],
        dask.array.from_array(starts, chunks=1), ("i",),
        delayed(_Job(function, empty), traverse=False), None,  # one copy for all blocks
        new_axes=extra, align_arrays=False, adjust_chunks={"i": X.chunks[0]}, concatenate=False,
        meta=empty,
    )  # fmt: skip


class _Job:
    def __init__(self, function: Callable[[Any, int], Any], empty: Any) -> None:
        self.function, self.empty = function, empty


def _apply(block: Any, start: Any, job: _Job) -> Any:
    block = block[0] if isinstance(block, list) else block
    return job.function(block, int(start[0])) if block.shape[0] else job.empty
