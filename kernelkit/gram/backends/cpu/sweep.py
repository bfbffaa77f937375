"""The compiled loop over tiles: primitives, then the formula, then the use of the result.

The formula is called through a pointer, so this loop is compiled once for each float type and a
new kernel compiles only its own few lines. Points are packed a *group* of strips at a time, and
every row is swept past the group while its panels are in the L2 cache.
"""

from typing import Annotated, Any

import numpy as np

from kernelkit.gram.backends.cpu.lanes import lane_count, load, spread, store, total, transpose
from kernelkit.gram.backends.cpu.primitives import (
    PRODUCT,
    SQUARED_DISTANCE,
    TILE_ROWS,
    Scratch,
    Side,
    fill_dense,
    fill_sparse,
    four_rows,
    from_norms,
    one_row,
    redo_sparse,
)
from kernelkit.gram.compiled import Job
from kernelkit.runtime.jit.compiler import subroutine
from kernelkit.runtime.jit.pointers import invoke
from kernelkit.runtime.jit.records import Callee, Reals, Record, array_of

#: How to compute one primitive. `block` is its sparse block, or −1 for `depth` dense columns from
#: `start`. `source` is −1 for a direct sum; for a distance taken from norms it is the primitive
#: whose tile holds the cross term, which may be this one.
RECIPE = np.dtype([(name, np.intp) for name in ("metric", "block", "start", "depth", "source")])

#: Marks an index as not negative, which spares numba's test for one that counts from the end.
_at = np.uintp

_TILE_LINES = np.arange(TILE_ROWS)


class Context(Record):
    """What one thread needs to run the loop, whatever the job."""

    formula: Callee
    numbers: Reals  # the formula's
    recipes: Annotated[Any, array_of(RECIPE, 1)]
    swept: Side  # the job's rows are of this side
    packed: Side  # and its points of this one
    scratch: Scratch


@subroutine
def _pack(side: Side, points: Any, scratch: Scratch) -> None:
    """Transpose points into the panels. The last strip is filled up with the last point."""
    panels, line_of, lanes = scratch.panels, scratch.line_of, lane_count(scratch.panels)
    strips = (len(points) + lanes - 1) // lanes
    width = side.dense.shape[1]
    lines = 1 + width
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
        if len(side.starts):
            for k in range(lines * lanes):
                panel[k] = 0
        whole = min(lanes, len(points) - strip * lanes) // 8 * 8 if width >= 8 else 0
        for lane in range(0, whole, 8):
            eight = points[strip * lanes + lane :]
            for k in range(0, width, 8):
                column = min(k, width - 8)
                transpose(
                    side.dense, eight, width, column, panel, (1 + column) * lanes + lane, lanes
                )
        for lane in range(lanes):
            point = points[min(strip * lanes + lane, len(points) - 1)]
            if lane >= whole:
                for k in range(width):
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
def _fill_tiles(context: Context, rows: Any, strip: int) -> None:
    """Compute every primitive between `rows` and one strip."""
    recipes, side, scratch = context.recipes, context.swept, context.scratch
    panel, tiles, lanes = scratch.panels[strip], scratch.tiles, lane_count(scratch.tiles)
    for p in range(len(recipes)):
        metric, block, source = recipes[p].metric, recipes[p].block, recipes[p].source
        if source == p and metric == SQUARED_DISTANCE:
            metric = PRODUCT
        if source >= 0 and source != p:
            continue
        if block < 0:
            fill_dense(
                metric, side.dense, rows, recipes[p].start, recipes[p].depth, panel, tiles[p]
            )
        else:
            fill_sparse(metric, side, block, rows, scratch.line_of, panel, tiles[p])
    for p in range(len(recipes)):
        block, start, source = recipes[p].block, recipes[p].start, recipes[p].source
        if source < 0:
            continue
        tile, strip_norms = tiles[p], load(scratch.norms[p], strip * lanes)
        for i in range(len(rows)):
            row = rows[i]
            if from_norms(tiles[source], side.norms[p, row], strip_norms, tile, i * lanes):
                continue
            if block < 0:
                offset, at = row * side.dense.shape[1] + start, (1 + start) * lanes
                exact = one_row(SQUARED_DISTANCE, side.dense, offset, recipes[p].depth, panel, at)
            else:
                exact = redo_sparse(recipes[p].metric, side, block, row, scratch, panel)
            store(tile, i * lanes, exact)


@subroutine
def _write(tile: Any, i: int, height: int, j: int, width: int, mirror: bool, out: Any) -> bool:
    """Copy a tile into a block, and to its mirror image. Says whether all of it is finite."""
    lanes, poison, stride = lane_count(tile), spread(tile, 0), out.shape[1]
    for a in range(height):
        poison = poison + load(tile, a * lanes) * spread(tile, 0)
        if width == lanes:
            store(out, (i + a) * stride + j, load(tile, a * lanes))
        else:
            for b in range(width):
                out[_at(i + a), _at(j + b)] = tile[_at(a * lanes + b)]
    whole = width // 8 * 8 if mirror and height % 8 == 0 else 0
    for b in range(0, whole, 8):
        for a in range(0, height, 8):
            transpose(
                tile, _TILE_LINES, lanes, a * lanes + b, out, (j + b) * stride + i + a, stride
            )
    if mirror:
        for b in range(whole, width):
            for a in range(height):
                out[_at(j + b), _at(i + a)] = tile[_at(a * lanes + b)]
    return total(poison) == 0  # type: ignore[no-any-return]


@subroutine
def _accumulate(tile: Any, sums: Any, V: Any, i: int, height: int, j: int, out: Any) -> None:
    """out[:, strip] += V[:, rows] @ tile. Sums over more than one tile are in float64."""
    lanes, width, c = lane_count(V), V.shape[1], 0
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
def _accumulate_mirror(tiles: Any, V: Any, i: int, height: int, j: int, out: Any) -> None:
    """out[:, rows] += V[:, strip] @ tileᵀ, for a full tile."""
    tile, turned, lanes = tiles[0], tiles[-2], lane_count(V)
    if len(V) > 2 and lanes <= TILE_ROWS:  # turning the tile is quicker than summing across lanes
        for top in range(0, height, lanes):
            for b in range(0, lanes, 8):
                for a in range(0, lanes, 8):
                    at = (top + a) * lanes + b
                    transpose(tile, _TILE_LINES, lanes, at, turned, b * lanes + a, lanes)
            _accumulate(turned, tiles[-1], V, j, lanes, i + top, out)
        return
    for c in range(len(V)):
        factors = load(V, c * V.shape[1] + j)
        for a in range(height):
            out[_at(c), _at(i + a)] += total(load(tile, a * lanes) * factors)


def sweep(context: Context, job: Job, left: int, right: int) -> int:
    """Do a job for its points from `left` to `right`. The rows are swept, and the points packed."""
    packed, scratch = context.packed, context.scratch
    rows, points, V, block = job.rows, job.points, job.factors, job.block
    top, bottom, mirrored = job.top, job.bottom, job.mirrored
    lanes, tile = lane_count(V), scratch.tiles[0]
    wants_block, finite = len(V) == 0, True
    group = len(scratch.panels) * lanes
    for start in range(left, right, group):
        stop = min(start + group, right)
        _pack(packed, points[start:stop], scratch)
        end = min(bottom, stop) if mirrored else bottom
        for i in range(top, end, TILE_ROWS):
            height = min(TILE_ROWS, end - i)
            above = mirrored and i < start  # above the diagonal, an entry counts for its image too
            for j in range(start, stop, lanes):
                _fill_tiles(context, rows[i : i + height], (j - start) // lanes)
                invoke(context.formula, scratch.tiles, context.numbers, height * lanes)
                if wants_block:
                    finite &= _write(tile, i, height, j, min(lanes, stop - j), above, block)
                    continue
                _accumulate(tile, scratch.tiles[-1], V, i, height, j, job.product)
                if above:
                    _accumulate_mirror(scratch.tiles, V, i, height, j, job.images)
        if mirrored and wants_block and top <= start < bottom:
            for i in range(start, stop):  # make the square on the diagonal exactly symmetric
                for j in range(start, i):
                    block[i, j] = block[j, i]
        _unpack(packed, points[start:stop], scratch.line_of)
    return finite
