"""Applying a fitted model to a Dask array, a block at a time and only when it is computed."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed


def map_rows(function: Callable[[Any, int], Any], X: Any, empty: Any) -> Any:
    """`function(block, its first row)` on each block. `empty` is its result for no rows."""
    X = dask.array.rechunk(X, dict.fromkeys(range(1, X.ndim), -1))
    starts = np.nan_to_num(np.cumsum([0, *X.chunks[0][:-1]])).astype(int)
    output_axes = dict(zip("jk", empty.shape[1:], strict=False))
    job = delayed(partial(_apply, function, empty), traverse=False)  # one copy for all blocks
    # Each argument is followed by the names of its axes: "i" for rows, and "x" for columns.
    return dask.array.blockwise(
        operator.call,
        ("i", *output_axes),
        *(job, None),
        *(X, "ix" if X.ndim > 1 else "i"),
        *(dask.array.from_array(starts, chunks=1), "i"),
        new_axes=output_axes,
        align_arrays=False,
        adjust_chunks={"i": X.chunks[0]},
        concatenate=False,
        meta=empty,
    )


def _apply(function: Callable[[Any, int], Any], empty: Any, block: Any, start: Any) -> Any:
    block = block[0] if isinstance(block, list) else block
    return function(block, int(start[0])) if block.shape[0] else empty
