"""Compiled code for the primitives between a few rows and one strip of points.

A *strip* is as many points as fill the lanes. Its *panel* holds them transposed: line 0 is zeros,
then comes a line for each dense column, then one for each sparse column that the points use. A
*tile* holds a primitive between `TILE_ROWS` rows and a strip, and stays in the L1 cache.
"""

from typing import Any, NamedTuple

from kernelkit.gram.cpu.lanes import all_at_least, lane_count, larger, load, smaller, spread, store
from kernelkit.gram.plan import Metric
from kernelkit.runtime.compiler import inlined, subroutine

TILE_ROWS = 32

_PRODUCT, _MINIMUM = int(Metric.PRODUCT), int(Metric.MINIMUM)
_SQUARED_DISTANCE, _MANHATTAN = int(Metric.SQUARED_DISTANCE), int(Metric.MANHATTAN)
_CHI2 = int(Metric.CHI2)

#: A distance taken from norms is recomputed from differences when it is below this share of them,
#: so cancellation never costs more than seven bits.
CANCELLATION = 2.0**-7


class Side(NamedTuple):
    """The features of one set of points, for all primitives together."""

    dense: Any  # a row a point
    starts: Any  # a row of CSR pointers for each sparse block
    columns: Any  # the blocks' columns do not overlap
    values: Any
    norms: Any  # a row a primitive: its distance from each point to the origin


@inlined
def _term(metric: int, x: Any, y: Any) -> Any:
    if metric == _PRODUCT:
        return x * y
    if metric == _MINIMUM:
        return smaller(x, y)
    if metric == _SQUARED_DISTANCE:
        return (x - y) * (x - y)
    if metric == _MANHATTAN:
        return larger(x - y, y - x)
    return (x - y) * (x - y) / larger(x + y, _least(x))


@inlined
def _least(like: Any) -> Any:
    """A positive floor for a denominator: float32 rounds the first number to 0."""
    first = spread(like, 1e-300)
    return spread(like, 1e-37) if all_at_least(spread(like, 0), first) else first


@inlined
def dense_rows(
    metric: int, x: Any, rows: Any, start: int, stop: int, panel: Any, at: int, tile: Any
) -> None:
    """Sum a metric over `x[rows, start:stop]` and the lines of `panel` from the offset `at`."""
    lanes, count, zero = lane_count(tile), len(rows), spread(tile, 0)
    for i in range(0, count - 3, 4):
        x0, x1 = x[rows[i], start:stop], x[rows[i + 1], start:stop]
        x2, x3 = x[rows[i + 2], start:stop], x[rows[i + 3], start:stop]
        s0 = s1 = s2 = s3 = zero
        for k in range(stop - start):
            y = load(panel, at + k * lanes)
            s0 = s0 + _term(metric, spread(y, x0[k]), y)
            s1 = s1 + _term(metric, spread(y, x1[k]), y)
            s2 = s2 + _term(metric, spread(y, x2[k]), y)
            s3 = s3 + _term(metric, spread(y, x3[k]), y)
        store(tile, i * lanes, s0)
        store(tile, (i + 1) * lanes, s1)
        store(tile, (i + 2) * lanes, s2)
        store(tile, (i + 3) * lanes, s3)
    for i in range(count - count % 4, count):
        store(tile, i * lanes, _dense_row(metric, x[rows[i], start:stop], panel, at))


@inlined
def _dense_row(metric: int, x: Any, panel: Any, at: int) -> Any:
    sums = spread(panel, 0)
    for k in range(len(x)):
        y = load(panel, at + k * lane_count(panel))
        sums = sums + _term(metric, spread(y, x[k]), y)
    return sums


@subroutine
def fill_dense(
    metric: int, x: Any, rows: Any, start: int, stop: int, panel: Any, tile: Any
) -> None:
    """Fill a tile from dense columns. Each branch becomes a loop of its own."""
    at = (1 + start) * lane_count(tile)
    if metric == _PRODUCT:
        dense_rows(_PRODUCT, x, rows, start, stop, panel, at, tile)
    elif metric == _SQUARED_DISTANCE:
        dense_rows(_SQUARED_DISTANCE, x, rows, start, stop, panel, at, tile)
    elif metric == _MANHATTAN:
        dense_rows(_MANHATTAN, x, rows, start, stop, panel, at, tile)
    elif metric == _MINIMUM:
        dense_rows(_MINIMUM, x, rows, start, stop, panel, at, tile)
    else:
        dense_rows(_CHI2, x, rows, start, stop, panel, at, tile)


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
        columns, values = side.columns[first:last], side.values[first:last]
        sums = zero
        if metric == _PRODUCT:
            for k in range(last - first):
                sums = sums + spread(tile, values[k]) * load(panel, line_of[columns[k]] * lanes)
        else:
            for k in range(last - first):
                x, y = spread(tile, values[k]), load(panel, line_of[columns[k]] * lanes)
                term = _term(metric, x, y)
                if metric != _MINIMUM:
                    term = (_term(metric, x, zero) + _term(metric, zero, y) - term) * spread(x, 0.5)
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
def redo_dense(x: Any, start: int, panel: Any, tile: Any, offset: int) -> None:
    """One row of squared distances, from differences."""
    store(tile, offset, _dense_row(_SQUARED_DISTANCE, x, panel, (1 + start) * lane_count(tile)))


@subroutine
def redo_sparse(
    metric: int, columns: Any, values: Any, line_of: Any, start: int, stop: int, blank: Any,
    panel: Any, tile: Any, offset: int,
) -> None:  # fmt: skip
    """One row of distances, from differences with the lines `start:stop` of the panel.

    `blank` is a zero for each line, and is left so.
    """
    outside = zero = spread(tile, 0)
    for k in range(len(columns)):
        if line_of[columns[k]]:
            blank[line_of[columns[k]]] = values[k]
        else:
            outside = outside + _term(metric, spread(tile, values[k]), zero)
    inside = _dense_row(metric, blank[start:stop], panel, start * lane_count(tile))
    store(tile, offset, inside + outside)
    for k in range(len(columns)):
        blank[line_of[columns[k]]] = 0
