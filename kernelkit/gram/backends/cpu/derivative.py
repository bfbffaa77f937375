"""The compiled loop for Σᵢⱼ Wᵢⱼ ∂Kᵢⱼ: primitives, the formula's slopes, and sums by column.

It covers one triangle, a tile at a time. The slopes are a formula too, which is traced from the
rules in `formula/gradient.py`, and called through a pointer.
"""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.formula.expression import INPUT, NUMBER, Expression, variable
from kernelkit.formula.gradient import value_and_slopes, with_numbers_as_inputs
from kernelkit.formula.program import Program, Step
from kernelkit.gram.backends.cpu.generate import OUTPUTS, compile_formula
from kernelkit.gram.backends.cpu.lanes import LANE_BYTES, load, load_spread, store
from kernelkit.gram.backends.cpu.primitives import (
    CHI2,
    MANHATTAN,
    MINIMUM,
    MISMATCH,
    PRODUCT,
    SQUARED_DISTANCE,
    TILE_ROWS,
    fill_dense,
    metric_term,
    mismatch,
)
from kernelkit.gram.plan import Metric
from kernelkit.runtime.jit.compiler import inlined, subroutine
from kernelkit.runtime.jit.pointers import aligned, call, invoke
from kernelkit.runtime.jit.records import (
    Callee,
    DoubleMatrix,
    Doubles,
    IntegerVector,
    Record,
    array_of,
    compile_entry,
)
from kernelkit.runtime.threads import run_all, spans
from kernelkit.tuning import DERIVATIVE_TASK_ENTRIES

_LANES = LANE_BYTES // 8

#: The fields of a recipe. A primitive is computed from DEPTH columns from START, and SUMMED by
#: column or not. If its METRIC is `_STORED`, it is the stored matrix from the row START on.
METRIC, START, DEPTH, SUMMED = range(4)
_STORED = -1


class _Problem(Record):
    """What all tasks share."""

    recipes: Annotated[Any, array_of(np.intp, 2)]
    rows: DoubleMatrix  # the columns of all computed primitives, side by side
    indices: IntegerVector
    panels: DoubleMatrix
    triangle: DoubleMatrix
    matrices: DoubleMatrix  # the stored primitives, which their slopes overwrite
    numbers: Doubles
    formula: Callee


class _Task(Record):
    """The memory of one task."""

    tiles: DoubleMatrix  # one a primitive, one a moving number, and one for the weights
    sums: DoubleMatrix  # a line for each column


class Columns(NamedTuple):
    """A primitive for the loop to compute, and whether its sums by column are wanted."""

    metric: Metric
    features: Floats
    summed: bool


def weighted_slopes(
    program: Program,
    primitives: Sequence[Columns | Floats],
    moving: tuple[int, ...],
    triangle: Floats,
) -> tuple[list[Floats], Floats]:
    """The slopes of Σ triangle · formula along each primitive, and along the `moving` numbers.

    A primitive that is given as a matrix yields the matrix S of its slopes. One that is given by
    its columns yields Σᵢⱼ Sᵢⱼ metric(xᵢₖ, xⱼₖ) for each column k.
    """
    count = len(triangle)
    recipes, rows, matrices = _lay_out(primitives, count)
    steps, constants = _slope_steps(program.steps, len(primitives), moving)
    problem = _Problem(
        recipes=recipes,
        rows=rows,
        indices=np.arange(count),
        panels=_panels(rows),
        triangle=triangle,
        matrices=matrices,
        numbers=np.array(constants + program.numbers),
        formula=compile_formula(steps, np.dtype(np.float64)).address,
    )
    sweep = compile_entry(_sweep)

    def run(span: slice) -> Floats:
        tiles = aligned((len(primitives) + len(moving) + 1, TILE_ROWS * _LANES), np.float64)
        sums = aligned((rows.shape[1], _LANES), np.float64)
        tiles[:] = sums[:] = 0
        call(sweep, problem, _Task(tiles=tiles, sums=sums), span.start, span.stop)
        return np.append(sums.sum(axis=1), tiles[len(primitives) : -1].sum(axis=1))

    height = TILE_ROWS * (1 + DERIVATIVE_TASK_ENTRIES // (TILE_ROWS * count))
    sums, totals = np.split(np.sum(run_all(run, spans(count, height)), axis=0), [rows.shape[1]])
    slopes = [
        (matrices if metric == _STORED else sums)[start : start + depth]
        for metric, start, depth, _ in recipes.tolist()
    ]
    return slopes, totals


def _lay_out(primitives: Sequence[Columns | Floats], count: int) -> tuple[Any, Floats, Floats]:
    """The recipes, all columns side by side, and the upper triangles of the matrices in a stack."""
    recipes: list[tuple[int, int, int, bool]] = []
    blocks, matrices = [np.empty((count, 0))], [np.empty((0, count))]
    for primitive in primitives:
        if isinstance(primitive, Columns):
            start = sum(block.shape[1] for block in blocks)
            recipes.append((primitive.metric, start, primitive.features.shape[1], primitive.summed))
            blocks.append(primitive.features)
        else:
            recipes.append((_STORED, sum(map(len, matrices)), count, False))
            matrices.append(np.triu(primitive))
    rows = np.ascontiguousarray(np.hstack(blocks))
    return np.array(recipes, np.intp), rows, np.ascontiguousarray(np.vstack(matrices))


def _panels(rows: Floats) -> Floats:
    """The panel of each strip of points, as `primitives.py` describes it."""
    strips = -(-len(rows) // _LANES)
    padded = np.zeros((strips * _LANES, 1 + rows.shape[1]))
    padded[: len(rows), 1:] = rows
    panels: Floats = aligned((strips, padded.size // strips), np.float64)
    panels.reshape(strips, -1, _LANES)[:] = padded.reshape(strips, _LANES, -1).swapaxes(1, 2)
    return panels


@cache
def _slope_steps(
    steps: tuple[Step, ...], primitives: int, moving: tuple[int, ...]
) -> tuple[tuple[Step, ...], tuple[float, ...]]:
    """Steps on the tiles of the primitives, of a sum for each moving number, and of the weights.

    Each primitive is replaced by its weighted slope, and each sum grows by its own. The steps read
    the constants that are returned with them, and after those the formula's numbers.
    """
    count = sum(step.operation == NUMBER for step in steps)
    program = Program(steps, (None,) * primitives, (0.0,) * count, ())
    tiles: list[Any] = [variable((INPUT, k)) for k in range(primitives + len(moving) + 1)]
    inputs = tiles[:primitives] + [variable((NUMBER, k)) for k in range(count)]
    slopes = value_and_slopes(with_numbers_as_inputs(program, range(count)), inputs)[1]
    outputs = [tiles[-1] * slope for slope in slopes[:primitives]]
    for place, number in enumerate(moving, primitives):
        outputs.append(tiles[place] + tiles[-1] * slopes[primitives + number])
    traced = Program.of(Expression(OUTPUTS, tuple(outputs)))

    def renumbered(step: Step) -> Step:
        if step.operation != INPUT:
            return step
        kind, index = traced.inputs[step.operands[0]]
        return Step(kind, (index + len(traced.numbers) if kind == NUMBER else index,))

    return tuple(map(renumbered, traced.steps)), traced.numbers


@subroutine
def _read(matrix: Any, top: int, height: int, left: int, tile: Any) -> None:
    """Copy a tile from a matrix, with zeros past its last column."""
    width = matrix.shape[1]
    for i in range(height):
        if left + _LANES <= width:
            store(tile, i * _LANES, load(matrix, (top + i) * width + left))
        else:
            for j in range(_LANES):
                tile[i * _LANES + j] = matrix[top + i, left + j] if left + j < width else 0


@subroutine
def _write(tile: Any, top: int, height: int, left: int, matrix: Any) -> None:
    for i in range(height):
        for j in range(min(_LANES, matrix.shape[1] - left)):
            matrix[top + i, left + j] = tile[i * _LANES + j]


@inlined
def _add_sums(metric: Any, recipe: Any, rows: Any, panel: Any, slopes: Any, sums: Any) -> None:
    """Add the slopes times the metric, for each of a primitive's columns."""
    depth = recipe[DEPTH] // 2 if metric == MISMATCH else recipe[DEPTH]
    for k in range(recipe[START], recipe[START] + depth):
        line, total = load(panel, (1 + k) * _LANES), load(sums, k * _LANES)
        for i in range(len(rows)):
            at = i * rows.shape[1] + k
            if metric == MISMATCH:
                term = mismatch(load_spread(rows, at), line, load_spread(rows, at + depth))
            else:
                term = metric_term(metric, load_spread(rows, at), line)
            total = total + load(slopes, i * _LANES) * term
        store(sums, k * _LANES, total)


@subroutine
def _sum_columns(recipe: Any, rows: Any, panel: Any, slopes: Any, sums: Any) -> None:
    """Each branch becomes a loop of its own."""
    if recipe[METRIC] == PRODUCT:
        _add_sums(PRODUCT, recipe, rows, panel, slopes, sums)
    elif recipe[METRIC] == SQUARED_DISTANCE:
        _add_sums(SQUARED_DISTANCE, recipe, rows, panel, slopes, sums)
    elif recipe[METRIC] == MANHATTAN:
        _add_sums(MANHATTAN, recipe, rows, panel, slopes, sums)
    elif recipe[METRIC] == MINIMUM:
        _add_sums(MINIMUM, recipe, rows, panel, slopes, sums)
    elif recipe[METRIC] == MISMATCH:
        _add_sums(MISMATCH, recipe, rows, panel, slopes, sums)
    else:
        _add_sums(CHI2, recipe, rows, panel, slopes, sums)


def _sweep(problem: _Problem, task: _Task, start: int, stop: int) -> int:
    """Cover the triangle's rows from `start` to `stop`."""
    recipes, rows, matrices, tiles = problem.recipes, problem.rows, problem.matrices, task.tiles
    for top in range(start, stop, TILE_ROWS):
        height = min(TILE_ROWS, stop - top)
        own = problem.indices[top : top + height]
        for left in range(top, len(rows), _LANES):
            panel = problem.panels[left // _LANES]
            for p in range(len(recipes)):
                metric, first = recipes[p, METRIC], recipes[p, START]
                if metric == _STORED:
                    _read(matrices, first + top, height, left, tiles[p])
                else:
                    fill_dense(metric, rows, own, first, recipes[p, DEPTH], panel, tiles[p])
            _read(problem.triangle, top, height, left, tiles[-1])
            invoke(problem.formula, tiles, problem.numbers, height * _LANES)
            for p in range(len(recipes)):
                if recipes[p, METRIC] == _STORED:
                    _write(tiles[p], recipes[p, START] + top, height, left, matrices)
                elif recipes[p, SUMMED]:
                    _sum_columns(recipes[p], rows[top : top + height], panel, tiles[p], task.sums)
    return 1
