"""Rows of data, with enough of their history to say where a bad value came from."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices, Matrix
from kernelkit.data.labels import Names
from kernelkit.data.sparse_columns import take_columns
from kernelkit.fields import Fields, Group
from kernelkit.registry import register

#: A column's position or name.
Column: TypeAlias = int | str

_MOST_NAMED = 100  # columns in one message


class PrimitiveStore(Protocol):
    """Matrices between all rows of a table, kept for many fits on its parts.

    The types of the arguments belong to `gram/`, which lies above this layer.
    """

    def operator(self, primitive: Any, left: Any, right: Any) -> Any:
        """A primitive's Gram operator between two sets of points, or `None` if it is not kept."""


class _BadValues(NamedTuple):
    """A kind of value that is refused, the column where it comes first, and counts by column."""

    noun: str
    where: str
    counts: Counter[str]
    advice: str

    def error(self) -> ValueError:
        """A plain `ValueError`, which carries this along for `joined_errors`."""
        count = self.counts[self.where]
        message = f"{self.where} has {count} {self.noun}{'s' * (count > 1)} {self.advice}"
        if others := [f"{where} ({n})" for where, n in self.counts.items() if where != self.where]:
            message += f". There are more in {', '.join(others[:_MOST_NAMED])}"
        if len(others) > _MOST_NAMED:
            message += f", and {len(others) - _MOST_NAMED:,} other columns"
        error = ValueError(message)
        vars(error)["_bad_values"] = self
        return error


def joined_errors(first: ValueError, later: ValueError) -> ValueError:
    """The first error, with the like values that `later` found in other rows counted too."""
    own, other = (getattr(error, "_bad_values", None) for error in (first, later))
    if own is None or other is None or own.noun != other.noun:
        return first
    return _BadValues(own.noun, own.where, own.counts + other.counts, own.advice).error()


@register("table")
@attrs.frozen(eq=False)
class Table:
    """Columns of data. Nothing is validated until a kernel asks for `numbers()`.

    Attributes
    ----------
    values : the columns in float64, dense or CSR, with 0 in place of those in `other`
    names : the columns' labels, if they came with any
    other : the columns that are not numbers, by position, as object arrays
    row_ids, column_ids : the positions in the user's input; `None` if they are unchanged
    shared : during a search, the primitives that are kept for the input
    """

    values: Matrix
    names: Names | None = None
    other: Mapping[int, Any] = attrs.field(factory=dict)
    row_ids: Indices | None = None
    column_ids: Indices | None = None
    shared: PrimitiveStore | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        """The number of columns."""
        return int(self.values.shape[1])

    @property
    def origins(self) -> Indices:
        """The position of each row in the user's input."""
        return np.arange(len(self)) if self.row_ids is None else self.row_ids

    @property
    def is_labelled(self) -> bool:
        """Whether the columns have names that say more than their positions in the input."""
        if self.names is None:
            return False
        positions = range(self.width) if self.column_ids is None else self.column_ids.tolist()
        return self.names != tuple(positions)

    def take(self, rows: Indices) -> Table:
        """A copy of some rows."""
        other = {position: column[rows] for position, column in self.other.items()}
        row_ids = rows if self.row_ids is None else self.row_ids[rows]
        return Table(self.values[rows], self.names, other, row_ids, self.column_ids, self.shared)

    def from_origins(self, origins: Indices) -> Table:
        """The rows that had these positions in the user's input, in order. Some may be absent."""
        order = self.origins.argsort()
        present = origins[np.isin(origins, self.origins)]
        return self.take(order[self.origins[order].searchsorted(present)])

    def select(self, columns: Sequence[Column]) -> Table:
        """Some columns, by position or name."""
        found = self.positions(columns)
        positions = np.array(found, dtype=np.intp)
        return Table(
            take_columns(self.values, positions),
            self.names and tuple(self.names[position] for position in found),
            {new: self.other[old] for new, old in enumerate(found) if old in self.other},
            self.row_ids,
            positions if self.column_ids is None else self.column_ids[positions],
        )

    def reduced_to(self, used: set[int] | None, weights: Floats | None = None) -> Table:
        """Forget what the other columns hold: they become NaN, or 0 if sparse.

        Given the rows' `weights`, a column of numbers becomes its mean. `None` uses all columns.
        """
        if used is None or len(used) == self.width:
            return self
        if sparse.issparse(self.values):
            values = self.values.copy()
            values.data[~np.isin(values.indices, list(used))] = 0
            values.eliminate_zeros()
            return attrs.evolve(self, values=values)
        values, unused = self.values.copy(), sorted(set(range(self.width)) - used)
        with np.errstate(over="ignore", invalid="ignore"):
            means = np.nan if weights is None else weights / weights.sum() @ values[:, unused]
        values[:, unused] = means
        values[:, sorted(self.other.keys() - used)] = np.nan
        other = {position: self.other[position] for position in self.other.keys() & used}
        return attrs.evolve(self, values=values, other=other)

    def with_values(self, values: Matrix) -> Table:
        """The same rows and columns after a change of units."""
        return Table(values, self.names, self.other, self.row_ids, self.column_ids)

    def positions(self, columns: Sequence[Column]) -> list[int]:
        """Look columns up. A negative position counts from the end."""
        width = self.width
        by_name: dict[str, int] = {}
        if self.names is not None and any(isinstance(column, str) for column in columns):
            by_name = {str(name): position for position, name in enumerate(self.names)}
        for column in columns:
            if not isinstance(column, str):
                if not -width <= column < width:
                    raise ValueError(
                        f"the kernel selects column {column}, but it sees only {width} "
                        "columns; positions count from 0"
                    )
            elif self.names is None:
                raise ValueError(
                    f'the kernel selects column "{column}", but the input has no column names; '
                    "pass a data frame, or select by position"
                )
            elif column not in by_name:
                raise ValueError(f'column "{column}" is missing; there are {list(self.names)}')
        return [by_name[c] if isinstance(c, str) else c % width for c in columns]

    def locate(self, columns: Sequence[Column]) -> list[int]:
        """As `positions`, for a user's choice of columns, where a number may also be a label."""
        if self.names is None or int not in map(type, columns) or not self.is_labelled:
            return self.positions(columns)
        labelled = {name: position for position, name in enumerate(self.names)}
        for column in columns:
            is_both = isinstance(column, int) and -self.width <= column < self.width
            if is_both and labelled.get(column) not in (None, place := int(column) % self.width):
                raise ValueError(
                    f'column {column} is ambiguous: write "{column}" for the column with that '
                    f'label, or "{self.names[place]}" for the one at position {column}'
                )
        return self.positions([labelled.get(column, column) for column in columns])

    def is_finite(self) -> bool:
        """Whether no number is NaN or infinite."""
        stored = self.values.data if sparse.issparse(self.values) else self.values
        return bool(np.isfinite(stored).all())

    def numbers(self) -> Matrix:
        """The values, once they are known to be finite numbers."""
        for position in self.other:
            self._refuse_other(position)
        if not self.is_finite():
            self.refuse(np.isnan, "missing value", "NaN; ", "fill or drop them first")
            self.refuse(np.isinf, "infinite value", "inf; ", "replace or drop them first")
        return self.values

    def refuse(self, is_bad: Any, noun: str, detail: str, advice: str) -> None:
        """Raise an error that locates the values for which `is_bad` holds, if there are any."""
        if sparse.issparse(self.values):
            entries = self.values.tocoo()
            bad = is_bad(entries.data)
            rows, columns = entries.row[bad], entries.col[bad]
        else:
            rows, columns = np.nonzero(is_bad(self.values))
        if len(rows):
            origins = self.origins[rows]
            counts = {self.describe(column): n for column, n in Counter(columns.tolist()).items()}
            where = self.describe(int(columns[origins.argmin()]))
            advice = f"({detail}the first in row {origins.min()}); {advice}"
            raise _BadValues(noun, where, Counter(counts), advice).error()

    def as_array(self) -> Matrix:
        """All columns in one matrix, of objects if some are not numbers."""
        if not self.other:
            return self.values
        array = self.values.astype(object)
        for position, column in self.other.items():
            array[:, position] = column
        return array

    def describe(self, position: int) -> str:
        """A column as the user knows it."""
        if self.names is not None and self.is_labelled:
            return f'column "{self.names[position]}"'
        return f"column {position if self.column_ids is None else self.column_ids[position]}"

    def save_fields(self) -> dict[str, Any]:
        objects = [Group(column=int(at), values=self.other[at]) for at in sorted(self.other)]
        return {
            "numbers": self.values,
            "names": self.names,
            "objects": objects,
            "positions": self.row_ids,
        }

    @classmethod
    def load_fields(cls, fields: Fields) -> Table:
        numbers = fields.array("numbers", "float64", "rows", None, or_sparse=True)
        (count, width), other = numbers.shape, {}
        for each in fields.items("objects", Fields):
            column = int(each.whole("column", 0, width - 1))
            other[column] = each.array("values", "object", count)
        if sparse.issparse(numbers):
            fields.require(not other, "objects", "be empty beside sparse numbers")
        else:
            numbers = np.ascontiguousarray(numbers)
        positions = None if fields.is_null("positions") else fields.indices("positions", "rows")
        return cls(numbers, loaded_names(fields, "names", width), other, positions)

    def _refuse_other(self, position: int) -> None:
        column, origins = self.other[position], self.origins
        in_order = np.argsort(origins)
        row = next((row for row in in_order if not _reads_as_number(column[row])), in_order[0])
        where = f"{self.describe(position)} is not numeric: row {origins[row]} holds"
        if isinstance(column[row], dict | list | set | tuple):
            raise TypeError(
                f"{where} a {type(column[row]).__name__}; each value in the X argument must be "
                "a string or a real number"
            )
        advice = "convert it to numbers, or give it to Overlap() or Spectrum() with .on(...)"
        if isinstance(
            column[row], datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64
        ):
            advice = "convert it to numbers in the unit that you mean, such as days"
        raise ValueError(f"{where} {column[row]!r}; {advice}, or select only the other columns")


def loaded_names(fields: Fields, name: str, width: int) -> Names | None:
    """A field of a file that labels so many columns, or is null."""
    if fields.is_null(name):
        return None
    names: Names = fields.take(name, tuple)
    valid = len(names) == width and set(map(type, names)) <= {str, int}
    fields.require(valid, name, "name each column")
    return names


def as_dense(matrix: Matrix) -> Matrix:
    """The matrix as a NumPy array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _reads_as_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return value is None
    return True
