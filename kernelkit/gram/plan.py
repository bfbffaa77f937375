"""A kernel as a few pairwise primitives and one scalar formula."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NoReturn, TypeAlias

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Matrix
from kernelkit.data.table import Table
from kernelkit.errors import NonFiniteKernelError
from kernelkit.formula.affine import Affine, as_affine
from kernelkit.formula.expression import INPUT, Expression, variable
from kernelkit.formula.program import Program
from kernelkit.runtime.threads import spans


class Metric(enum.IntEnum):
    """A sum over the columns of two rows x and y."""

    PRODUCT = 0  # x·y
    MINIMUM = 1  # min(x, y), for x, y ≥ 0
    SQUARED_DISTANCE = 2  # (x − y)²
    MANHATTAN = 3  # |x − y|
    CHI2 = 4  # (x − y)²/(x + y), for x, y ≥ 0

    @property
    def is_distance(self) -> bool:
        """Whether it is 0 between equal rows."""
        return self >= Metric.SQUARED_DISTANCE


#: Any function from two sets of rows to their block of values.
Opaque: TypeAlias = Callable[[Matrix, Matrix], Floats]

#: The maps that lead from the user's table to the columns that a primitive sees.
View: TypeAlias = tuple[Any, ...]


@attrs.frozen
class Primitive:
    """A pairwise quantity that formulas are built on. Equal ones are computed once."""

    measure: Metric | Opaque
    view: View

    def __call__(self) -> Expression:
        """The quantity, as an input of a formula."""
        return variable(self)


@attrs.frozen(eq=False)
class InverseRootDiagonal:
    """A view with the one column 1/√k(x, x), or 0 where k(x, x) is 0."""

    plan: Plan


class Points:
    """Rows of data, and the views of them that have been needed so far."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._views: dict[View, Table] = {(): table}
        self._numbers: dict[View, Matrix] = {}
        self._sums: dict[tuple[View, bool], Floats] = {}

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

    def row_sums(self, primitive: Primitive) -> Floats:
        """Σx² for each row under a quadratic metric, and Σ|x| under another."""
        quadratic = primitive.measure in (Metric.PRODUCT, Metric.SQUARED_DISTANCE)
        if (key := (primitive.view, quadratic)) not in self._sums:
            self._sums[key] = _row_sums(self.features(primitive), quadratic)
        return self._sums[key]

    def view(self, view: View) -> Table:
        """The table at the end of a view."""
        if view not in self._views:
            if isinstance(view[-1], InverseRootDiagonal):
                self._views[view] = self._inverse_root(view[-1].plan)
            else:
                self._views[view] = view[-1](self.view(view[:-1]))
        return self._views[view]

    def _inverse_root(self, plan: Plan) -> Table:
        diagonal = plan.diagonal(self)
        if diagonal.min() < 0:
            raise ValueError(
                f"{plan.formula.label!r} can't be normalized: k(x, x) is negative in row "
                f"{self.table.origins[diagonal < 0].min()}, so it is not a Mercer kernel"
            )
        roots = np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
        return Table(1 / roots[:, None])


class Plan:
    """A formula whose inputs are primitives."""

    def __init__(self, formula: Expression) -> None:
        self.formula = formula
        self.program = Program.of(formula)
        self.primitives: tuple[Primitive, ...] = self.program.inputs

    @cached_property
    def affine(self) -> Affine:
        """The formula as a weighted sum."""
        return as_affine(self.formula)

    @cached_property
    def is_linear(self) -> bool:
        """Whether the formula is a constant plus a weighted sum of dot products."""
        return all(is_dot_product(term) for _, term in self.affine.terms)

    @property
    def is_opaque(self) -> bool:
        """Whether a primitive calls a user's function."""
        return not all(isinstance(primitive.measure, Metric) for primitive in self.primitives)

    def diagonal(self, points: Points) -> Floats:
        """k(x, x) for each point."""
        inputs = [_diagonal(p, points) for p in self.primitives]
        values = self.evaluate(inputs, (len(points),))
        if not np.isfinite(values).all():
            origins = np.where(np.isfinite(values), np.inf, points.table.origins)
            row = origins.argmin()
            self.refuse([each[row] for each in inputs], f"row {origins[row]:.0f} with itself")
        return values

    def evaluate(self, inputs: Sequence[Any], shape: tuple[int, ...]) -> Floats:
        """The formula on arrays of the primitives' values."""
        values = np.asarray(self.program.evaluate(inputs), dtype=np.float64)
        return values if values.shape == shape else np.full(shape, values)

    def refuse(self, inputs: Sequence[Any], where: str) -> NoReturn:
        """Name the part of the kernel that is not finite at these values of the primitives."""
        culprit = self.program.blame(inputs)
        raise NonFiniteKernelError(
            f"{'the kernel' if culprit is None else repr(culprit)} gives NaN or overflows to "
            f"infinity for {where}; check its parameters, or scale the data with .standardized()"
        )


def is_dot_product(term: Expression) -> bool:
    """Whether a node of a formula is a plain dot product."""
    return term.operation is INPUT and term.value.measure is Metric.PRODUCT


def _row_sums(rows: Matrix, quadratic: bool) -> Floats:
    with np.errstate(over="ignore"):
        if sparse.issparse(rows):
            terms = np.square(rows.data) if quadratic else np.abs(rows.data)
            owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
            return np.bincount(owners, terms, minlength=rows.shape[0]).astype(np.float64)
        sums: Floats = np.einsum("ij,ij->i", rows, rows) if quadratic else np.abs(rows).sum(axis=1)
    return sums


def _diagonal(primitive: Primitive, points: Points) -> Floats:
    measure, rows = primitive.measure, points.features(primitive)
    if not isinstance(measure, Metric):
        chunks = spans(rows.shape[0], 64)
        return np.concatenate([measure(rows[chunk], rows[chunk]).diagonal() for chunk in chunks])
    return np.zeros(rows.shape[0]) if measure.is_distance else points.row_sums(primitive).copy()
