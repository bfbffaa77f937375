"""Deciding how each primitive is computed, and laying the features out for the compiled loop."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Matrix
from kernelkit.data.table import as_dense
from kernelkit.gram.backends.cpu.primitives import Side
from kernelkit.gram.backends.cpu.sweep import RECIPE
from kernelkit.gram.plan import Metric, Primitive
from kernelkit.gram.points import Points
from kernelkit.tuning import (
    LAYOUT_DIFFERENCES_UP_TO,
    LAYOUT_NEAR_ORIGIN,
    LAYOUT_SAMPLE_ROWS,
    LAYOUT_SHARING_FROM,
    LAYOUT_SPARSE_MARGIN,
    LOOP_CHI2_COLUMNS,
    LOOP_COLUMN_COST,
    LOOP_SPARSE_ROW_COLUMNS,
    LOOP_SPARSE_VALUE_COLUMNS,
)


@attrs.frozen(eq=False)
class Layout:
    """The features of both sides, in blocks that primitives refer to by their recipes."""

    recipes: Any  # a `RECIPE` for each primitive
    dense: list[list[Floats]]
    shiftable: list[bool]  # whether a dense block may be moved, on both sides alike
    stored: list[list[Matrix]]
    norms: list[list[Floats] | None]
    cost: float  # nanoseconds an entry, for the primitives in float64

    @classmethod
    def choose(
        cls,
        primitives: Sequence[Primitive],
        features: Sequence[tuple[Matrix, Matrix]],
        left: Points,
        right: Points,
    ) -> "Layout":
        """Plan the primitives between two sets of points, given the features of each."""
        recipes = np.full(len(primitives), -1, RECIPE)
        dense: list[list[Floats]] = []
        shiftable: list[bool] = []
        stored: list[list[Matrix]] = []
        norms: list[list[Floats] | None] = [None] * len(primitives)
        products: dict[Any, int] = {}
        work, width = 0.0, 0
        # Dot products come first, so that distances can share them.
        for p in sorted(
            range(len(primitives)), key=lambda p: primitives[p].measure != Metric.PRODUCT
        ):
            primitive, recipe = primitives[p], recipes[p]
            metric, view = primitive.measure, primitive.view
            assert isinstance(metric, Metric)
            pair = features[p]
            sides = list(pair[:1] if left is right else pair)
            counts = [side.shape[0] for side in sides]
            columns = sides[0].shape[1]
            filled = float(np.dot([*map(_values_in_a_row, sides)], counts)) / sum(counts)
            is_sparse = LOOP_SPARSE_VALUE_COLUMNS * filled + LAYOUT_SPARSE_MARGIN < columns
            sample = None if is_sparse else as_dense(_sample(sides[-1]))
            by_product = metric is Metric.SQUARED_DISTANCE and (
                sample is None or _is_near_origin(sample)
            )
            if by_product and view in products and columns >= LAYOUT_SHARING_FROM:
                recipes[p] = recipes[products[view]]
                recipe["source"] = products[view]
            elif sample is None:
                recipe["block"], recipe["source"] = len(stored), p if metric.is_distance else -1
                stored.append([_as_sparse(side) for side in sides])
                work += LOOP_SPARSE_VALUE_COLUMNS * filled + LOOP_SPARSE_ROW_COLUMNS
            else:
                from_norms = by_product and columns > LAYOUT_DIFFERENCES_UP_TO
                recipe["start"], recipe["depth"] = width, columns
                recipe["source"] = p if from_norms else -1
                dense.append([as_dense(side) for side in sides])
                shifts = metric in (Metric.SQUARED_DISTANCE, Metric.MANHATTAN) and not from_norms
                shiftable.append(shifts)
                work += columns * (LOOP_CHI2_COLUMNS if metric is Metric.CHI2 else 1)
                width += columns
            recipe["metric"] = metric
            if recipe["source"] >= 0:
                norms[p] = [points.row_sums(primitive) for points in (left, right)]
            if metric is Metric.PRODUCT:
                products[view] = p
        return cls(recipes, dense, shiftable, stored, norms, work * LOOP_COLUMN_COST)

    @property
    def sparse_width(self) -> int:
        """The number of columns in all sparse blocks."""
        return sum(block[0].shape[1] for block in self.stored)

    def side(self, which: int, count: int, dtype: np.dtype[Any]) -> Side:
        """The arrays of the left (0) or right (−1) side, which has `count` points."""
        # Float32 has no digits to spare for an offset that a distance does not depend on.
        blocks = [
            block[which] - np.median(_sample(block[-1]), axis=0)
            if shiftable and dtype == np.float32
            else block[which]
            for block, shiftable in zip(self.dense, self.shiftable, strict=True)
        ]
        stored = [block[which] for block in self.stored]
        entries = np.cumsum([0, *(block.nnz for block in stored)])
        widths = np.cumsum([0, *(block.shape[1] for block in stored)])
        norms = [np.zeros(count) if norm is None else norm[which] for norm in self.norms]
        with np.errstate(over="ignore"):
            return Side(
                dense=_joined(blocks, (count, 0), dtype, axis=1),
                starts=_joined(
                    [b.indptr[None] + entries[k] for k, b in enumerate(stored)], (0, 0), np.intp
                ),
                columns=_joined(
                    [b.indices + widths[k] for k, b in enumerate(stored)], (0,), np.uint32
                ),
                values=_joined([block.data for block in stored], (0,), dtype),
                norms=_joined([norm[None] for norm in norms], (0, 0), dtype),
            )


def _joined(arrays: list[Any], empty: tuple[int, ...], dtype: Any, axis: int = 0) -> Any:
    """A contiguous concatenation, which copies nothing if it need not."""
    if len(arrays) > 1:
        arrays = [np.concatenate(arrays, axis=axis, dtype=dtype, casting="unsafe")]
    return np.require(arrays[0] if arrays else np.empty(empty), dtype, ["C", "A"])


def _sample(rows: Matrix) -> Matrix:
    return rows[:: max(1, rows.shape[0] // LAYOUT_SAMPLE_ROWS)]


def _values_in_a_row(rows: Matrix) -> float:
    if sparse.issparse(rows):
        return float(rows.nnz / rows.shape[0])
    return np.count_nonzero(_sample(rows)) / len(_sample(rows))


def _is_near_origin(sample: Floats) -> bool:
    """Whether neighbouring rows are about as far apart as they are long, so norms do not cancel."""
    with np.errstate(over="ignore", invalid="ignore"):
        squared_distances = np.square(np.diff(sample, axis=0)).sum()
        return bool(np.square(sample).sum() <= LAYOUT_NEAR_ORIGIN * squared_distances)


def _as_sparse(rows: Matrix) -> Matrix:
    if sparse.issparse(rows):
        return rows
    filled = np.flatnonzero(rows != 0)  # several times faster than SciPy's own conversion
    starts = np.searchsorted(filled, np.arange(len(rows) + 1) * rows.shape[1])
    arrays = (rows.ravel()[filled], filled % max(1, rows.shape[1]), starts)
    return sparse.csr_array(arrays, shape=rows.shape)
