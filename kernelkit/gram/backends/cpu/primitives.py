"""Compiled code for the primitives between a few rows and one strip of points.

A *strip* is as many points as fill the lanes. Its *panel* holds them transposed: line 0 is zeros,
then comes a line for each dense column, then one for each sparse column that the points use. A
*tile* holds a primitive between `TILE_ROWS` rows and a strip, and stays in the L1 cache.
"""

from typing import Annotated, Any

import numpy as np

from kernelkit.gram.backends.cpu.lanes import (
    all_at_least,
    lane_count,
    larger,
    load,
    load_spread,
    smaller,
    spread,
    store,
    where_equal,
)
from kernelkit.gram.plan import Metric
from kernelkit.runtime.jit.compiler import inlined, subroutine
from kernelkit.runtime.jit.records import IntegerVector, RealMatrix, RealVector, Record, array_of

TILE_ROWS = 32

# NumPy integers: numba would compile a callee anew for each literal Python one.
PRODUCT, MINIMUM, SQUARED_DISTANCE, MANHATTAN, CHI2, MISMATCH = np.array(list(Metric), np.intp)

#: A distance taken from norms is recomputed from differences when it is below this share of them,
#: so cancellation never costs more than seven bits.
CANCELLATION = 2.0**-7


class Side(Record):
    """The features of one set of points, for all primitives together."""

    dense: RealMatrix  # a row a point
    starts: Annotated[Any, array_of(np.intp, 2)]  # a row of CSR pointers for each sparse block
    columns: Annotated[Any, array_of(np.uint32, 1)]  # the blocks' columns do not overlap
    values: RealVector
    norms: RealMatrix  # a row a primitive: its distance from each point to the origin


class Scratch(Record):
    """The memory that one task works in."""

    panels: RealMatrix  # a row a strip
    norms: RealMatrix  # a row a primitive, a column a packed point
    tiles: RealMatrix  # a row a primitive, and two spare ones
    # The line of the panels for each sparse column; 0 if no packed point has it.
    line_of: Annotated[Any, array_of(np.uint32, 1)]
    block_lines: IntegerVector  # where each sparse block's lines start
    blank: RealVector  # a zero for each line


@inlined
def metric_term(metric: int, x: Any, y: Any) -> Any:
    if metric == PRODUCT:
        return x * y
    if metric == MINIMUM:
        return smaller(x, y)
    if metric == SQUARED_DISTANCE:
        return (x - y) * (x - y)
    if metric == MANHATTAN:
        return larger(x - y, y - x)
    return (x - y) * (x - y) / larger(x + y, _least(x))


@inlined
def mismatch(x: Any, y: Any, weight: Any) -> Any:
    """The weight in the lanes where x and y differ, and 0 in the others."""
    return weight - where_equal(x, y, weight)


@inlined
def _least(like: Any) -> Any:
    """A positive floor for a denominator: float32 rounds the first number to 0."""
    first = spread(like, 1e-300)
    return spread(like, 1e-37) if all_at_least(spread(like, 0), first) else first


@inlined
def four_rows(
    metric: Any, x: Any, starts: Any, depth: int, y: Any, at: int, tile: Any, to: int
) -> None:
    """Sum a metric between `depth` values of x from each of four flat offsets, and as many lines
    of y from the offset `at`. The sums go to four lines of the tile from the offset `to`."""
    lanes = lane_count(tile)
    s0 = s1 = s2 = s3 = spread(tile, 0)
    for k in range(depth):
        line = load(y, at + k * lanes)
        s0 = s0 + metric_term(metric, load_spread(x, starts[0] + k), line)
        s1 = s1 + metric_term(metric, load_spread(x, starts[1] + k), line)
        s2 = s2 + metric_term(metric, load_spread(x, starts[2] + k), line)
        s3 = s3 + metric_term(metric, load_spread(x, starts[3] + k), line)
    store(tile, to, s0)
    store(tile, to + lanes, s1)
    store(tile, to + 2 * lanes, s2)
    store(tile, to + 3 * lanes, s3)


@inlined
def one_row(metric: Any, x: Any, start: int, depth: int, y: Any, at: int) -> Any:
    """As `four_rows` for one, and the sum is returned."""
    sums = spread(y, 0)
    for k in range(depth):
        sums = sums + metric_term(
            metric, load_spread(x, start + k), load(y, at + k * lane_count(y))
        )
    return sums


@inlined
def _mismatches(x: Any, start: int, count: int, y: Any, at: int) -> Any:
    """As `one_row`, for `count` categories that are followed by their weights."""
    sums = spread(y, 0)
    for k in range(count):
        line, weight = load(y, at + k * lane_count(y)), load_spread(x, start + count + k)
        sums = sums + mismatch(load_spread(x, start + k), line, weight)
    return sums


@subroutine
def fill_dense(
    metric: Any, x: Any, rows: Any, start: int, depth: int, panel: Any, tile: Any
) -> None:
    """Fill a tile from `depth` dense columns. Each branch becomes a loop of its own."""
    lanes, width, last = lane_count(tile), x.shape[1], len(rows) - 1
    at = (1 + start) * lanes
    for i in range(0, len(rows), 4):
        starts = (
            rows[i] * width + start,
            rows[min(i + 1, last)] * width + start,
            rows[min(i + 2, last)] * width + start,
            rows[min(i + 3, last)] * width + start,
        )
        if metric == PRODUCT:
            four_rows(PRODUCT, x, starts, depth, panel, at, tile, i * lanes)
        elif metric == SQUARED_DISTANCE:
            four_rows(SQUARED_DISTANCE, x, starts, depth, panel, at, tile, i * lanes)
        elif metric == MANHATTAN:
            four_rows(MANHATTAN, x, starts, depth, panel, at, tile, i * lanes)
        elif metric == MINIMUM:
            four_rows(MINIMUM, x, starts, depth, panel, at, tile, i * lanes)
        elif metric == MISMATCH:
            for k in range(4):
                store(tile, (i + k) * lanes, _mismatches(x, starts[k], depth // 2, panel, at))
        else:
            four_rows(CHI2, x, starts, depth, panel, at, tile, i * lanes)


@subroutine
def fill_sparse(
    metric: int, side: Side, block: int, rows: Any, line_of: Any, panel: Any, tile: Any
) -> None:
    """Fill a tile from the stored values of sparse rows.

    For a distance d it holds ½(d(x, 0) + d(0, y) − d(x, y)), to which a zero in x adds nothing.
    """
    lanes, zero = lane_count(tile), spread(tile, 0)
    for i in range(len(rows)):
        first, last = side.starts[block, rows[i]], side.starts[block, rows[i] + 1]
        sums = zero
        if metric == PRODUCT:
            for k in range(first, last):
                y = load(panel, line_of[side.columns[np.uintp(k)]] * lanes)
                sums = sums + load_spread(side.values, k) * y
        else:
            for k in range(first, last):
                x = load_spread(side.values, k)
                y = load(panel, line_of[side.columns[np.uintp(k)]] * lanes)
                term = metric_term(metric, x, y)
                if metric != MINIMUM:
                    term = (
                        metric_term(metric, x, zero) + metric_term(metric, zero, y) - term
                    ) * spread(x, 0.5)
                sums = sums + term
        store(tile, i * lanes, sums)


@inlined
def from_norms(cross: Any, norm: float, strip_norms: Any, tile: Any, offset: int) -> bool:
    """Write one row of distances as ‖x‖ + ‖y‖ − 2·cross, and say whether it can be trusted."""
    norms = spread(tile, norm) + strip_norms
    distances = norms - spread(tile, 2) * load(cross, offset)
    store(tile, offset, distances)
    return all_at_least(distances - norms * spread(tile, CANCELLATION), spread(tile, 0))  # type: ignore[no-any-return]


@subroutine
def redo_sparse(metric: Any, side: Side, block: int, row: int, scratch: Scratch, panel: Any) -> Any:
    """The distances from a sparse row, from its differences with the panel's lines."""
    first, last = side.starts[block, row], side.starts[block, row + 1]
    start, stop = scratch.block_lines[block], scratch.block_lines[block + 1]
    line_of, blank = scratch.line_of, scratch.blank
    outside = zero = spread(panel, 0)
    for k in range(first, last):
        if line_of[side.columns[k]]:
            blank[line_of[side.columns[k]]] = side.values[k]
        else:
            outside = outside + metric_term(metric, load_spread(side.values, k), zero)
    inside = one_row(metric, blank, start, stop - start, panel, start * lane_count(panel))
    for k in range(first, last):
        blank[line_of[side.columns[k]]] = 0
    return inside + outside
