"""Running a plan with NumPy, one tile at a time."""

from collections.abc import Sequence

import numpy as np

from kernelkit.arrays import EPSILON, Floats, Indices, Matrix, evenly_spaced
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.planned import PlannedGram, pairwise
from kernelkit.gram.plan import Opaque, Plan
from kernelkit.gram.points import Points
from kernelkit.gram.precision import precision_of_values
from kernelkit.runtime.threads import checkpoint, spans
from kernelkit.tuning import (
    PRECISION_SAMPLE,
    TILED_ENTRY_COST,
    TILED_SIDE,
    TILED_SMALLEST_SIDE,
    TILED_USUAL_PRIMITIVES,
)


class TiledGram(PlannedGram):
    """For inputs too small to pay for compiling, and formulas that can't be compiled.

    It calls a user's function from one thread only. `sources` may give, for
    each primitive, an operator that computes it faster than NumPy does.
    """

    def __init__(
        self, plan: Plan, left: Points, right: Points, sources: Sequence[Gram | None] = ()
    ) -> None:
        super().__init__(plan, left, right)
        self.sources = sources or [None] * len(plan.primitives)
        opaque_cost = sum(measure.cost for measure in plan.opaque)
        self.cost = TILED_ENTRY_COST + len(plan.program.steps) + opaque_cost
        side = min((measure.tile_side for measure in plan.opaque), default=TILED_SIDE)
        crowding = max(1, len(plan.primitives) / TILED_USUAL_PRIMITIVES)
        self.side = max(TILED_SMALLEST_SIDE, int(side / crowding**0.5))
        self._precision: float | None = None if plan.opaque and self.symmetric else EPSILON

    def precision(self) -> float:
        if self._precision is None:  # the first tile of some size tells it
            sample = evenly_spaced(len(self), PRECISION_SAMPLE)
            self.block(sample, sample)
        return self._precision or EPSILON

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        block = np.empty((len(rows), len(columns)))
        for down, across in self._tiles(len(rows), len(columns), mirrored):
            tile = block[down, across] = self._tile(rows, columns, down, across, mirrored)
            if mirrored and down == across:
                np.copyto(block[down, down], tile.T, where=np.tri(len(tile), dtype=bool))
            elif mirrored:
                block[across, down] = tile.T
        return block

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        product = np.zeros((len(rows), V.shape[1]))
        for down, across in self._tiles(len(rows), len(columns), mirrored):
            tile = self._tile(rows, columns, down, across, mirrored)
            with np.errstate(over="ignore", invalid="ignore"):
                product[down] += tile @ V[across]
                if mirrored and down != across:
                    product[across] += tile.T @ V[down]
        return self._checked_product(product, rows, columns)

    def _tiles(self, height: int, width: int, mirrored: bool) -> list[tuple[slice, slice]]:
        reach = self.side if mirrored else self.side**2 // max(1, min(height, self.side))
        return [
            (down, across)
            for down in spans(height, self.side)
            for across in spans(width, reach)
            if not mirrored or down.start <= across.start
        ]

    def _tile(
        self, rows: Indices, columns: Indices, down: slice, across: slice, mirrored: bool
    ) -> Floats:
        checkpoint()
        # Slices copy nothing. For one new row, a copy of the others would be most of the work.
        from_left = down if rows is self._all[0] else rows[down]
        from_right = across if columns is self._all[1] else columns[across]
        rows, columns = rows[down], columns[across]
        mirrored = mirrored and down == across
        inputs = []
        for primitive, (x, y), source in zip(
            self.plan.primitives, self.sides, self.sources, strict=True
        ):
            if source is None:
                own = _part(x, from_left)
                inputs.append(
                    pairwise(primitive.measure, own, own if mirrored else _part(y, from_right))
                )
            else:
                inputs.append(source.compute_block(rows, columns, mirrored))
        is_large_enough = min(len(rows), len(columns)) >= min(len(self), PRECISION_SAMPLE)
        if self._precision is None and is_large_enough:
            self._precision = self._precision_of(inputs)
        tile = self.plan.evaluate(inputs, (len(rows), len(columns)))
        return self._checked_block(tile, rows, columns)

    def _precision_of(self, inputs: list[Floats]) -> float:
        """The worst among a tile's opaque primitives, judged on a sample of its entries."""
        sample = np.ix_(*(evenly_spaced(length, PRECISION_SAMPLE) for length in inputs[0].shape))
        return max(
            precision_of_values(values[sample])
            for primitive, values in zip(self.plan.primitives, inputs, strict=True)
            if isinstance(primitive.measure, Opaque)
        )


def _part(rows: Matrix, chosen: Indices | slice) -> Matrix:
    whole = isinstance(chosen, slice) and chosen.stop - chosen.start == rows.shape[0]
    return rows if whole else rows[chosen]  # a slice of sparse rows is a copy
