"""Rows of data as the primitives see them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices, Matrix
from kernelkit.data.sparse_columns import share_columns, used_columns
from kernelkit.data.table import Table
from kernelkit.data.tokens import Categories, Substrings
from kernelkit.data.transforms import RelativeMap
from kernelkit.gram.plan import InverseRootDiagonal, Metric, Plan, Primitive, View
from kernelkit.tuning import SPARSE_COLUMNS_ALWAYS_KEPT

_TOKEN_COLUMNS = 2**62


class Points:
    """Rows of data, and the views of them that have been needed so far.

    `reference` holds the points that these are compared with, unless that is themselves.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.reference: Points | None = None
        self._views: dict[View, Table] = {(): table}
        self._numbers: dict[View, Matrix] = {}
        self._sums: dict[tuple[View, bool], Floats] = {}
        self._diagonals: dict[Primitive, Floats] = {}
        self._narrowed: dict[View, tuple[Indices, Indices]] = {}

    def __len__(self) -> int:
        return len(self.table)

    def __reduce__(self) -> tuple[Any, ...]:
        return Points, (self.table,)

    def features(self, primitive: Primitive) -> Matrix:
        """The validated columns that a primitive sees."""
        if not isinstance(primitive.measure, Metric) and self.view(primitive.view).other:
            return self.view(primitive.view).as_array()
        if primitive.view not in self._numbers:
            self._numbers[primitive.view] = self.view(primitive.view).numbers()
        return self._numbers[primitive.view]

    def checked_width(self, primitive: Primitive) -> int:
        """The number of features that a primitive sees. It raises if the rows don't suit it.

        It stops short of the steps whose work is out of proportion to the size of the rows.
        """
        last = primitive.view[-1] if primitive.view else None
        if isinstance(last, InverseRootDiagonal):
            return 1
        if not isinstance(last, Categories | Substrings):
            return int(self.features(primitive).shape[1])
        table = self.view(primitive.view[:-1])
        if isinstance(last, Categories):
            last(Table(table.values.data[:, None]) if sparse.issparse(table.values) else table)
        return _TOKEN_COLUMNS

    def row_sums(self, primitive: Primitive) -> Floats:
        """Σx² for each row under a quadratic metric, and Σ|x| under another."""
        quadratic = primitive.measure in (Metric.PRODUCT, Metric.SQUARED_DISTANCE)
        if (key := (primitive.view, quadratic)) not in self._sums:
            self._sums[key] = _row_sums(self.features(primitive), quadratic)
        return self._sums[key]

    def diagonal(self, primitive: Primitive) -> Floats:
        """A primitive between each row and itself."""
        measure, rows = primitive.measure, self.features(primitive)
        if isinstance(measure, Metric):
            return np.zeros(len(self)) if measure.is_distance else self.row_sums(primitive).copy()
        if primitive not in self._diagonals:
            self._diagonals[primitive] = measure.diagonal(rows)
        return self._diagonals[primitive].copy()

    def beside(self, right: Points, primitive: Primitive) -> tuple[Matrix, Matrix]:
        """The features of both sides, less the columns of wide sparse rows that neither uses."""
        x, y = self.features(primitive), right.features(primitive)
        if x.shape[1] != y.shape[1]:
            raise ValueError(f"the rows compared have {x.shape[1]} and {y.shape[1]} columns")
        wide = (
            sparse.issparse(x)
            and sparse.issparse(y)
            and x.shape[1] > max(SPARSE_COLUMNS_ALWAYS_KEPT, x.nnz + y.nnz)
        )
        if not (wide and isinstance(primitive.measure, Metric)):
            return x, y
        if primitive.view not in right._narrowed:  # kept, since a model meets many left sides
            right._narrowed[primitive.view] = used_columns(y)
        return share_columns(x, y, *right._narrowed[primitive.view])

    def view(self, view: View) -> Table:
        """The table at the end of a view."""
        if view not in self._views:
            if isinstance(view[-1], InverseRootDiagonal):
                self._views[view] = self._inverse_root(view[-1].plan)
            elif isinstance(view[-1], RelativeMap):
                tables = (points.view(view[:-1]) for points in (self, self.reference or self))
                self._views[view] = view[-1](*tables)
            else:
                self._views[view] = view[-1](self.view(view[:-1]))
        return self._views[view]

    def _inverse_root(self, plan: Plan) -> Table:
        diagonal = plan.diagonal(self)
        if diagonal.min(initial=0) < 0:
            raise ValueError(
                f"{plan.formula.label!r} can't be normalized: k(x, x) is negative in row "
                f"{self.table.origins[diagonal < 0].min()}, so it is not a Mercer kernel"
            )
        roots = np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
        return Table(1 / roots[:, None])


def _row_sums(rows: Matrix, quadratic: bool) -> Floats:
    with np.errstate(over="ignore"):
        if sparse.issparse(rows):
            terms = np.square(rows.data) if quadratic else np.abs(rows.data)
            owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
            return np.bincount(owners, terms, minlength=rows.shape[0]).astype(np.float64)
        sums: Floats = np.einsum("ij,ij->i", rows, rows) if quadratic else np.abs(rows).sum(axis=1)
    return sums
