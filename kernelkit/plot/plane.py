"""A line or plane through the space of rows, and a model's outputs on it."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Callable
from typing import Any

import attrs
import narwhals.stable.v2 as nw
import numpy as np
from scipy import ndimage, sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.read import as_frame
from kernelkit.data.table import Table, as_dense
from kernelkit.kernels.wrappers import as_column
from kernelkit.plot.models import Fitted
from kernelkit.plot.rows import column_name, sample
from kernelkit.runtime.threads import spans

_CURVE_POINTS = 2000
_FINEST = 513  # points a side; one more than a power of two, as all grids have
_ENTRIES = 3e8  # of the kernel, for one grid
_CELLS_AT_ONCE = 2**23


@attrs.frozen(eq=False)
class Plane:
    """Rows that vary in one or two `columns`, and hold typical values in all others.

    Attributes
    ----------
    points : where each row of X lies in those columns
    limits : the low and the high end of the picture, in a row for each of them
    ends : the same for the part of it in which the model can be asked
    """

    model: Fitted
    X: Any
    table: Table
    columns: list[int]
    points: Floats
    limits: Floats
    ends: Floats
    note: str

    @classmethod
    def through(cls, model: Fitted, X: Any, table: Table, wanted: Any) -> Plane:
        """The plane of the `wanted` columns, or of the only ones that the model reads."""
        read = model.columns_read(table)
        columns = _chosen_columns(table, read, wanted)
        numeric = model.columns_read(table, as_numbers=True)
        for column in columns:
            if column in table.other or (column in read and column not in numeric):
                raise ValueError(
                    f"{table.describe(column)} holds categories or text, which have no values in "
                    "between to draw; choose numeric ones with columns=, or use embedding()"
                )
        points = as_dense(table.select(columns).numbers())
        ends = np.column_stack([points.min(axis=0), points.max(axis=0)])
        sizes = np.ptp(ends, axis=1, keepdims=True)
        pad = 0.06 if len(points) > 20 else 0.25
        limits = ends + np.where(sizes > 0, pad * sizes, 1 + 1e-6 * abs(ends[:, :1])) * [-1, 1]
        note = ""
        if held := len(read) - sum(column in read for column in columns):
            others = f"{held:,} other column{'s' * (held > 1)}"
            note = f"a slice with {others} held fixed, so the rows lie off it"
        plane = cls(model, X, table, columns, points, limits, limits, note)
        try:
            with np.errstate(all="ignore"):
                plane.at("predict", limits.T)
        except ValueError:  # such as Chi2 below 0; any other fault comes up again
            return attrs.evolve(plane, ends=np.where(sizes > 0, ends, ends + np.array([0, 1])))
        return plane

    @property
    def names(self) -> list[str]:
        """The labels of the columns that vary."""
        return [column_name(self.table, column) for column in self.columns]

    @property
    def side(self) -> int:
        """The points along each side of a grid: fewer where each costs more."""
        if len(self.columns) == 1:
            return _CURVE_POINTS
        learner = self.model.learner
        centres = len(getattr(learner, "support_", getattr(learner, "dual_coef_", ())))
        cost = max(centres, 1000) * (1 + min(self.table.width, 1000) / 30)
        return next((side for side in (257, 129) if side**2 * cost <= _ENTRIES), 65)

    def ticks(self, side: int) -> Floats:
        """The coordinates of a grid, in a row for each column."""
        return np.linspace(self.ends[:, 0], self.ends[:, 1], side, axis=1)

    def at(self, method: str, points: Floats, **options: Any) -> Any:
        """The outputs of the model's method at some points."""
        rows_at = self._row_maker()
        dense_width = 1 if sparse.issparse(self.X) else self.table.width
        chunks = spans(len(points), max(1, _CELLS_AT_ONCE // dense_width))
        outputs = [self.model.call(method, rows_at(points[part]), **options) for part in chunks]
        return np.concatenate(outputs)

    def on_grid(self, method: str) -> Any:
        """The outputs on a grid, whose last axis but for the outputs' own is the first column."""
        mesh = np.meshgrid(*self.ticks(self.side))
        outputs = self.at(method, np.column_stack([each.ravel() for each in mesh]))
        return outputs.reshape(mesh[0].shape + outputs.shape[1:])

    def regions(self, encode: Callable[[Any], Indices]) -> Indices:
        """The predicted classes on a fine grid, found by refining a coarse one where they meet."""
        codes = encode(self.on_grid("predict"))
        while len(codes) < _FINEST:
            codes = codes.repeat(2, axis=0).repeat(2, axis=1)[:-1, :-1]
            unsure = ndimage.maximum_filter(codes, 3) != ndimage.minimum_filter(codes, 3)
            unsure[::2, ::2] = False
            if unsure.any():
                (x, y), (rows, columns) = self.ticks(len(codes)), np.nonzero(unsure)
                codes[unsure] = encode(self.at("predict", np.column_stack([x[columns], y[rows]])))
        return codes

    def _row_maker(self) -> Callable[[Floats], Any]:
        """From points to rows in the container that X came in, which a pipeline may rely on."""
        some = self.table.take(sample(len(self.table), 2000).rows)
        if sparse.issparse(self.X):
            return lambda points: _sparse_rows(some.values, self.columns, points)
        typical = _typical_rows(some)
        if (frame := as_frame(self.X)) is not None:
            return lambda points: _frame_rows(frame, some.origins[typical], self.columns, points)

        def dense_rows(points: Floats) -> Any:
            rows = np.tile(some.as_array()[typical, np.arange(some.width)], (len(points), 1))
            rows[:, self.columns] = points
            return rows

        return dense_rows


def _chosen_columns(table: Table, read: range | list[int], wanted: Any) -> list[int]:
    if wanted is None:
        if len(read) > 2:
            example = table.names[:2] if table.names else (0, 1)
            raise ValueError(
                f"the model reads {len(read):,} columns, and a picture has room for two; draw a "
                f"slice with columns={example!r} or the like, or see all at once with embedding()"
            )
        return list(read)
    given = [wanted] if isinstance(wanted, str | numbers.Real) else list(wanted)
    try:
        columns = table.locate([as_column(each) for each in given])
    except ValueError as error:
        known = list(table.names) if table.names else f"no names, only 0 to {table.width - 1}"
        raise ValueError(f"columns={wanted!r} is not among X's, which has {known}") from error
    if len(columns) not in (1, 2) or len(set(columns)) < len(columns):
        raise ValueError(f"columns must be one column or two different ones, not {wanted!r}")
    return columns


def _typical_rows(table: Table) -> Indices:
    """For each column, a row that holds its median, or its commonest value if it is not numeric."""
    middles = np.maximum(np.count_nonzero(~np.isnan(table.values), axis=0) - 1, 0) // 2
    rows: Indices = np.argsort(table.values, axis=0)[middles, np.arange(table.width)]
    for position, column in table.other.items():
        texts = [repr(value) for value in column]
        rows[position] = texts.index(Counter(texts).most_common(1)[0][0])
    return rows


def _frame_rows(frame: Any, typical: Indices, columns: list[int], points: Floats) -> Any:
    backend = frame.implementation
    made = {
        series.name: nw.new_series(series.name, points[:, columns.index(j)], backend=backend)
        if j in columns
        else nw.maybe_reset_index(series[np.full(len(points), typical[j])])
        for j, series in enumerate(frame.iter_columns())
    }
    return nw.from_dict(made, backend=backend).to_native()


def _sparse_rows(matrix: Any, columns: list[int], points: Floats) -> Any:
    count, width = matrix.shape
    filled, sizes = np.unique(matrix.indices, return_counts=True)
    held = np.setdiff1d(filled[2 * sizes >= count], columns)  # any other column's median is 0
    medians = np.sort(matrix[:, held].toarray(), axis=0)[(count - 1) // 2]
    values = np.hstack([np.tile(medians, (len(points), 1)), points])
    places = np.tile([*held, *columns], len(points)).astype(np.int32)
    starts = np.arange(len(points) + 1, dtype=np.int32) * values.shape[1]
    shape = len(points), width
    return sparse.csr_array((values.ravel(), places, starts), shape=shape).sorted_indices()
