"""The compiled loop over tiles: primitives, then the formula, then the use of the result.

The formula is called through a pointer, so this loop is compiled once for each float type and a
new kernel compiles only its own few lines. Points are packed a *group* of strips at a time, and
every row is swept past the group while its panels are in the L2 cache.
"""

from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from kernelkit.gram.cpu.lanes import call, lane_count, load, spread, store, total
from kernelkit.gram.cpu.primitives import (
    PRODUCT,
    SQUARED_DISTANCE,
    TILE_ROWS,
    Side,
    fill_dense,
    fill_sparse,
    four_rows,
    from_norms,
    one_row,
    redo_sparse,
)
from kernelkit.runtime.compiler import compile_function, subroutine

#: The fields of a recipe, which says how to compute one primitive. BLOCK is its sparse block, or
#: −1 for DEPTH dense columns from START. SOURCE is −1 for a direct sum; for a distance taken from
#: norms it is the primitive whose tile holds the cross term, which may be this one.
METRIC, BLOCK, START, DEPTH, SOURCE = range(5)


#: Marks an index as not negative, which spares numba's test for one that counts from the end.
_at = np.uintp


class Scratch(NamedTuple):
    """The memory that one task works in."""

    panels: Any  # a row a strip
    norms: Any  # a row a primitive, a column a packed point
    tiles: Any  # a row a primitive, and a spare one
    line_of: Any  # the line of the panels for each sparse column; 0 if no packed point has it
    block_lines: Any  # where each sparse block's lines start
    blank: Any  # a zero for each line


@subroutine
def _pack(side: Side, points: Any, scratch: Scratch) -> None:
    """Transpose points into the panels. The last strip is filled up with the last point."""
    panels, line_of, lanes = scratch.panels, scratch.line_of, lane_count(scratch.panels)
    strips = (len(points) + lanes - 1) // lanes
    lines = 1 + side.dense.shape[1]
    for block in range(len(side.starts)):
        scratch.block_lines[block] = lines
        for point in points:
            for k in range(side.starts[block, point], side.starts[block, point + 1]):
                if not line_of[side.columns[k]]:
                    line_of[side.columns[k]] = lines
                    lines += 1
    scratch.block_lines[len(side.starts)] = lines
    for strip in range(strips):
        panel = panels[strip]
        for k in range(lines * lanes if len(side.starts) else 0):
            panel[k] = 0
        for lane in range(lanes):
            point = points[min(strip * lanes + lane, len(points) - 1)]
            for k in range(side.dense.shape[1]):
                panel[_at((1 + k) * lanes + lane)] = side.dense[point, k]
            for block in range(len(side.starts)):
                for k in range(side.starts[block, point], side.starts[block, point + 1]):
                    panel[line_of[side.columns[k]] * lanes + lane] = side.values[k]
            for primitive in range(len(side.norms)):
                scratch.norms[primitive, strip * lanes + lane] = side.norms[primitive, point]


@subroutine
def _unpack(side: Side, points: Any, line_of: Any) -> None:
    for block in range(len(side.starts)):
        for point in points:
            for k in range(side.starts[block, point], side.starts[block, point + 1]):
                line_of[side.columns[k]] = 0


@subroutine
def _fill_tiles(recipes: Any, side: Side, rows: Any, strip: int, scratch: Scratch) -> None:
    """Compute every primitive between `rows` and one strip."""
    panel, tiles, lanes = scratch.panels[strip], scratch.tiles, lane_count(scratch.tiles)
    for p in range(len(recipes)):
        metric, block, source = recipes[p, METRIC], recipes[p, BLOCK], recipes[p, SOURCE]
        if source == p and metric == SQUARED_DISTANCE:
            metric = PRODUCT
        if source >= 0 and source != p:
            continue
        if block < 0:
            fill_dense(
                metric, side.dense, rows, recipes[p, START], recipes[p, DEPTH], panel, tiles[p]
            )
        else:
            fill_sparse(metric, side, block, rows, scratch.line_of, panel, tiles[p])
    for p in range(len(recipes)):
        block, start, source = recipes[p, BLOCK], recipes[p, START], recipes[p, SOURCE]
        if source < 0:
            continue
        tile, strip_norms = tiles[p], load(scratch.norms[p], strip * lanes)
        for i in range(len(rows)):
            row = rows[i]
            if from_norms(tiles[source], side.norms[p, row], strip_norms, tile, i * lanes):
                continue
            if block < 0:
                offset, at = row * side.dense.shape[1] + start, (1 + start) * lanes
                exact = one_row(SQUARED_DISTANCE, side.dense, offset, recipes[p, DEPTH], panel, at)
            else:
                exact = redo_sparse(
                    recipes[p, METRIC], side, side.starts[block, row], side.starts[block, row + 1],
                    scratch.line_of, scratch.block_lines[block], scratch.block_lines[block + 1],
                    scratch.blank, panel,
                )  # fmt: skip
            store(tile, i * lanes, exact)


@subroutine
def _write(tile: Any, i: int, height: int, j: int, width: int, mirror: bool, out: Any) -> bool:
    """Copy a tile into a block, and to its mirror image. Says whether all of it is finite."""
    lanes, poison = lane_count(tile), spread(tile, 0)
    for a in range(height):
        poison = poison + load(tile, a * lanes) * spread(tile, 0)
        for b in range(width):
            out[_at(i + a), _at(j + b)] = tile[_at(a * lanes + b)]
    for b in range(width if mirror else 0):
        for a in range(height):
            out[_at(j + b), _at(i + a)] = tile[_at(a * lanes + b)]
    return total(poison) == 0  # type: ignore[no-any-return]


@subroutine
def _accumulate(scratch: Scratch, V: Any, i: int, height: int, j: int, out: Any) -> None:
    """out[:, strip] += V[:, rows] @ tile. Sums over more than one tile are in float64."""
    tile, sums, lanes = scratch.tiles[0], scratch.tiles[-1], lane_count(V)
    width, c = V.shape[1], 0
    while c < len(V):
        at, count = c * width + i, 4 if c + 4 <= len(V) else 1
        if count == 4:
            starts = (at, at + width, at + 2 * width, at + 3 * width)
            four_rows(PRODUCT, V, starts, height, tile, 0, sums, 0)
        else:
            store(sums, 0, one_row(PRODUCT, V, at, height, tile, 0))
        for a in range(count):
            for b in range(lanes):
                out[_at(c + a), _at(j + b)] += sums[_at(a * lanes + b)]
        c += count


@subroutine
def _accumulate_mirror(tile: Any, V: Any, i: int, height: int, j: int, out: Any) -> None:
    """out[:, rows] += V[:, strip] @ tileᵀ."""
    for c in range(len(V)):
        factors = load(V, c * V.shape[1] + j)
        for a in range(height):
            out[_at(c), _at(i + a)] += total(load(tile, a * lane_count(tile)) * factors)


def _sweep(
    formula: int, numbers: Any, recipes: Any, swept: Side, packed: Side, rows: Any, points: Any,
    area: tuple[int, int, int, int], mirrored: bool, V: Any, out: Any, mirror_out: Any,
    scratch: Scratch,
) -> bool:  # fmt: skip
    """Visit `rows[top:bottom]` × `points[left:right]`, where `area` gives those four.

    If V has no rows, write the entries to `out`, and return whether they are finite. Otherwise add
    V @ entries to `out`. If `mirrored`, skip what lies below the diagonal, and let each entry above
    it count for its image too; the images' products go to `mirror_out`.
    """
    top, bottom, left, right = area
    lanes, tile, finite = lane_count(V), scratch.tiles[0], True
    group = len(scratch.panels) * lanes
    for start in range(left, right, group):
        stop = min(start + group, right)
        _pack(packed, points[start:stop], scratch)
        end = min(bottom, stop) if mirrored else bottom
        for i in range(top, end, TILE_ROWS):
            height, above = min(TILE_ROWS, end - i), mirrored and i < start
            for j in range(start, stop, lanes):
                _fill_tiles(recipes, swept, rows[i : i + height], (j - start) // lanes, scratch)
                call(formula, scratch.tiles, numbers, height * lanes)
                if not len(V):
                    finite &= _write(tile, i, height, j, min(lanes, stop - j), above, out)
                    continue
                _accumulate(scratch, V, i, height, j, out)
                if above:
                    _accumulate_mirror(tile, V, i, height, j, mirror_out)
        if mirrored and not len(V) and top <= start < bottom:
            for i in range(start, stop):
                for j in range(start, i):
                    out[i, j] = out[j, i]
        _unpack(packed, points[start:stop], scratch.line_of)
    return finite


@cache
def compile_sweep(dtype: np.dtype[Any]) -> Any:
    """The loop for float32 or float64."""
    real, index, column = numba.from_dtype(dtype), numba.intp, numba.uint32

    def fixed(kind: Any, dimensions: int) -> Any:
        return numba.types.Array(kind, dimensions, "C", readonly=True)

    side = [fixed(real, 2), fixed(index, 2), fixed(column, 1), fixed(real, 1), fixed(real, 2)]
    scratch = [*[real[:, ::1]] * 3, column[::1], index[::1], real[::1]]
    sides, indices = [numba.types.NamedTuple(side, Side)] * 2, [fixed(index, 1)] * 2
    signature = numba.boolean(
        index, real[::1], index[:, ::1], *sides, *indices, numba.types.UniTuple(index, 4),
        numba.boolean, real[:, ::1], *[numba.float64[:, ::1]] * 2,
        numba.types.NamedTuple(scratch, Scratch),
    )  # fmt: skip
    return compile_function(_sweep, signature)
