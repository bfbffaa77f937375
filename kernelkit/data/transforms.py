"""Row-wise maps from table to table. Equal maps are applied once, however many parts use them.

A map's `pullback(table, gradient)` turns a gradient with respect to its result on a dense table
into one with respect to that table.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.read import read_table
from kernelkit.data.table import Column, Table, as_dense
from kernelkit.runtime import memory

#: The most columns with which sparse rows reach a user's function as a dense array.
DENSE_FOR_USERS = 2000


class RelativeMap(ABC):
    """A map that also sees the rows which its own are compared with."""

    __slots__ = ()

    @abstractmethod
    def __call__(self, table: Table, reference: Table) -> Table:
        """All tables that are compared must have the same `reference`."""


@attrs.frozen
class Select:
    """Keep some columns."""

    columns: tuple[Column, ...]

    def __call__(self, table: Table) -> Table:
        positions = table.locate(self.columns)
        if len(set(positions)) < len(self.columns):
            raise ValueError(f"the columns {self.columns} name the same column twice")
        return table.select(positions)

    def pullback(self, table: Table, gradient: Floats) -> Floats:
        result = np.zeros((len(table), table.width))
        result[:, table.locate(self.columns)] = gradient
        return result


@attrs.frozen
class Rescale:
    """Map the columns at the ascending `positions` to (x − shift) · factor."""

    positions: Indices = attrs.field(eq=np.ndarray.tobytes)
    shift: Floats = attrs.field(eq=np.ndarray.tobytes)
    factor: Floats = attrs.field(eq=np.ndarray.tobytes)

    def __call__(self, table: Table) -> Table:
        if not len(self.positions):
            return table
        if sparse.issparse(table.values):
            return table.with_values(self._apply_sparse(table.values))
        shift, factor = np.zeros(table.width), np.ones(table.width)
        shift[self.positions], factor[self.positions] = self.shift, self.factor
        values = table.values - shift
        values *= factor
        return table.with_values(values)

    def pullback(self, table: Table, gradient: Floats) -> Floats:
        result = gradient.copy()
        result[:, self.positions] *= self.factor
        return result

    def _apply_sparse(self, values: Any) -> Any:
        count, moved = values.shape[0], np.flatnonzero(self.shift)
        memory.require(
            64 * count * len(moved),
            f"centring {len(moved):,} sparse columns",
            "scale them beforehand, without centring, in place of standardized()",
        )
        starts = np.arange(count + 1) * len(moved)
        shifts = (np.tile(self.shift[moved], count), np.tile(self.positions[moved], count), starts)
        result = values - sparse.csr_array(shifts, shape=values.shape)
        found = np.searchsorted(self.positions, result.indices).clip(max=len(self.positions) - 1)
        result.data *= np.where(self.positions[found] == result.indices, self.factor[found], 1.0)
        return result


@attrs.frozen(cache_hash=True)
class Stretch(RelativeMap):
    """Multiply each column by its factor, for a distance. `parameter` is where they came from."""

    factors: tuple[float, ...]
    parameter: str = attrs.field(eq=False)

    def __call__(self, table: Table, reference: Table) -> Table:
        # Columns in which the reference lies far from 0 are moved there first, or the products
        # would round away their differences.
        count = len(self.factors)
        for each in (table, reference):
            if count != each.width:
                raise ValueError(
                    f"{self.parameter} has {count} values, but it sees {each.width} columns"
                )
            each.numbers()
        shift = np.zeros(count)
        if len(reference):  # a constant function has no centres
            first, last = as_dense(reference.values[[0, -1]])
            shift = np.where(np.abs(first) > 1e3 * np.abs(last - first), first, 0.0)
        return Rescale(np.arange(count), shift, np.array(self.factors))(table)

    def pullback(self, table: Table, gradient: Floats) -> Floats:
        return np.multiply(gradient, self.factors)

    def factor_gradient(self, table: Table, sums: Floats) -> Floats:
        return sums


@attrs.frozen
class UnitRows:
    """Scale each row to length 1. A zero row stays zero."""

    def __call__(self, table: Table) -> Table:
        values = table.numbers()
        if sparse.issparse(values):
            lengths, rows = np.zeros(len(table)), values.tocoo().row
            np.hypot.at(lengths, rows, values.data)
            values = values.copy()
            values.data /= np.where(lengths > 0, lengths, 1.0)[rows]
            return table.with_values(values)
        largest = np.abs(values).max(axis=1, keepdims=True)  # the squares could overflow
        values = values / np.where(largest > 0, largest, 1.0)
        values /= np.linalg.norm(values, axis=1, keepdims=True).clip(min=1.0)
        return table.with_values(values)

    def pullback(self, table: Table, gradient: Floats) -> Floats:
        units, lengths = self(table).values, np.hypot.reduce(np.abs(table.values), axis=1)
        across: Floats = gradient - units * (units * gradient).sum(axis=1, keepdims=True)
        return across / np.where(lengths > 0, lengths, np.inf)[:, None]


@attrs.frozen
class Circle:
    """Wind each column round a unit circle through the origin, so that zeros stay zeros."""

    period: float

    @property
    def coordinates(self) -> Floats:
        return np.log([self.period])

    def coordinate_gradient(self, table: Table, gradient: Floats) -> Floats:
        return np.array([-float(np.vdot(self.pullback(table, gradient), table.values))])

    def __call__(self, table: Table) -> Table:
        values = table.numbers()
        stored = values.data if sparse.issparse(values) else values
        angles = 2 * np.pi * (np.fmod(stored, self.period) / self.period)  # fmod is exact
        points = np.stack([np.sin(angles), 2 * np.sin(angles / 2) ** 2], axis=-1)
        shape = (len(table), 2 * table.width)
        if not sparse.issparse(values):
            return Table(points.reshape(shape), row_ids=table.row_ids)
        columns = (2 * values.indices[:, None].astype(np.intp) + [0, 1]).ravel()
        arrays = (points.ravel(), columns, 2 * values.indptr.astype(np.intp))
        return Table(sparse.csr_array(arrays, shape=shape), row_ids=table.row_ids)

    def pullback(self, table: Table, gradient: Floats) -> Floats:
        points = self(table).values
        along: Floats = (
            gradient[:, ::2] * (1 - points[:, 1::2]) + gradient[:, 1::2] * points[:, ::2]
        )
        return along * (2 * np.pi / self.period)


@attrs.frozen
class NonNegative:
    """Refuse negative values on behalf of the kernel called `owner`."""

    owner: str

    def __call__(self, table: Table) -> Table:
        if table.numbers().min() < 0:
            advice = f"Negative values in data can't be passed to {self.owner}, which needs x ≥ 0"
            table.refuse(lambda values: values < 0, "negative value", "", advice)
        return table

    def pullback(self, table: Table, gradient: Floats) -> Floats:
        return gradient


@attrs.frozen
class Apply:
    """Pass the rows through a user's function."""

    function: Callable[[Any], Any] = attrs.field(hash=False)

    def __call__(self, table: Table) -> Table:
        source = f"the result of after({function_name(self.function)})"
        rows = table.as_array() if table.other else table.numbers()
        result = read_table(self.function(for_user(rows)), source)
        if len(result) != len(table):
            raise ValueError(f"{source} has {len(result)} rows, for {len(table)} rows of input")
        try:
            Table(result.values, result.names, row_ids=table.row_ids).numbers()
        except ValueError as error:
            raise ValueError(f"in {source}, {error}") from None
        return attrs.evolve(result, row_ids=table.row_ids)


def for_user(rows: Any) -> Any:
    """A copy of rows for a user's function, which may write to them.

    Narrow ones are dense, so that the function's result does not depend on the container.
    """
    if not sparse.issparse(rows) or rows.shape[1] > DENSE_FOR_USERS:
        return rows.copy()
    job = "making sparse rows dense for a user's function"
    memory.require(8 * rows.shape[0] * rows.shape[1], job, "transform the rows beforehand")
    return as_dense(rows)


def function_name(function: Callable[..., Any]) -> str:
    """What to call a user's function in a message."""
    return str(getattr(function, "__name__", None) or function)
