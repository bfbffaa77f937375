"""Deciding how each primitive is computed, and laying the features out for the compiled loop."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices, Matrix
from kernelkit.data.table import as_dense
from kernelkit.gram.backends.cpu.primitives import Side
from kernelkit.gram.backends.cpu.sweep import BLOCK, DEPTH, METRIC, SOURCE, START
from kernelkit.gram.plan import Metric, Primitive
from kernelkit.gram.points import Points

_SAMPLE = 256  # rows that the choices are based on; they change the speed, never the result
_DIFFERENCES_UP_TO = 24  # columns; beyond them, a dot product's single operation a column wins
_SHARING_FROM = 8  # columns


@attrs.frozen(eq=False)
class Layout:
    """The features of both sides, in blocks that primitives refer to by their recipes."""

    recipes: Indices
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
        recipes = np.full((len(primitives), 5), -1, dtype=np.intp)
        dense: list[list[Floats]] = []
        shiftable: list[bool] = []
        stored: list[list[Matrix]] = []
        norms: list[list[Floats] | None] = [None] * len(primitives)
        products: dict[Any, int] = {}
        work, width = 0.0, 0
        for p in sorted(range(len(primitives)), key=lambda p: primitives[p].measure != 0):
            primitive = primitives[p]
            metric, view = primitive.measure, primitive.view
            assert isinstance(metric, Metric)
            pair = features[p]
            sides = list(pair[:1] if left is right else pair)
            counts = [side.shape[0] for side in sides]
            columns = sides[0].shape[1]
            filled = float(np.dot([*map(_values_in_a_row, sides)], counts)) / sum(counts)
            is_sparse = 2 * filled + 16 < columns
            sample = None if is_sparse else as_dense(_sample(sides[-1]))
            by_product = metric is Metric.SQUARED_DISTANCE and (
                sample is None or _is_near_origin(sample)
            )
            if by_product and view in products and columns >= _SHARING_FROM:
                recipes[p] = recipes[products[view]]
                recipes[p, SOURCE] = products[view]
            elif sample is None:
                recipes[p, [BLOCK, SOURCE]] = len(stored), p if metric.is_distance else -1
                stored.append([_as_sparse(side) for side in sides])
                sides, work = stored[-1], work + 2 * filled + 8
            else:
                from_norms = by_product and columns > _DIFFERENCES_UP_TO
                recipes[p, [START, DEPTH, SOURCE]] = width, columns, p if from_norms else -1
                dense.append([as_dense(side) for side in sides])
                shifts = metric in (Metric.SQUARED_DISTANCE, Metric.MANHATTAN) and not from_norms
                shiftable.append(shifts)
                work, width = work + columns * (8 if metric is Metric.CHI2 else 1), width + columns
            recipes[p, METRIC] = metric
            if recipes[p, SOURCE] >= 0:
                norms[p] = [points.row_sums(primitive) for points in (left, right)]
            if metric is Metric.PRODUCT:
                products[view] = p
        return cls(recipes, dense, shiftable, stored, norms, work * 0.025)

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
                _joined(blocks, (count, 0), dtype, axis=1),
                _joined(
                    [b.indptr[None] + entries[k] for k, b in enumerate(stored)], (0, 0), np.intp
                ),
                _joined([b.indices + widths[k] for k, b in enumerate(stored)], (0,), np.uint32),
                _joined([block.data for block in stored], (0,), dtype),
                _joined([norm[None] for norm in norms], (0, 0), dtype),
            )


def _joined(arrays: list[Any], empty: tuple[int, ...], dtype: Any, axis: int = 0) -> Any:
    """A read-only concatenation, which copies nothing if it need not."""
    if len(arrays) > 1:
        arrays = [np.concatenate(arrays, axis=axis, dtype=dtype, casting="unsafe")]
    joined = np.require(arrays[0] if arrays else np.empty(empty), dtype, ["C", "A"]).view()
    joined.flags.writeable = False
    return joined


def _sample(rows: Matrix) -> Matrix:
    return rows[:: max(1, rows.shape[0] // _SAMPLE)]


def _values_in_a_row(rows: Matrix) -> float:
    if sparse.issparse(rows):
        return float(rows.nnz / rows.shape[0])
    return np.count_nonzero(_sample(rows)) / len(_sample(rows))


def _is_near_origin(sample: Floats) -> bool:
    """Whether neighbouring rows are about as far apart as they are long, so norms do not cancel."""
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.square(sample).sum() <= 8 * np.square(np.diff(sample, axis=0)).sum())


def _as_sparse(rows: Matrix) -> Matrix:
    if sparse.issparse(rows):
        return rows
    filled = np.flatnonzero(rows != 0)  # several times faster than SciPy's own conversion
    starts = np.searchsorted(filled, np.arange(len(rows) + 1) * rows.shape[1])
    arrays = (rows.ravel()[filled], filled % max(1, rows.shape[1]), starts)
    return sparse.csr_array(arrays, shape=rows.shape)
