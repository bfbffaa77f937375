"""Wrappers that change what a kernel sees, or what it is called."""

import datetime
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from kernelkit.data.labels import as_name
from kernelkit.data.summaries import TrainingRows
from kernelkit.data.table import Column, Table
from kernelkit.data.transforms import Apply, Select, function_name
from kernelkit.fields import Fields
from kernelkit.formula.expression import Expression
from kernelkit.gram.plan import View
from kernelkit.kernels.algebra import scale, split_weight
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.compound import Wrapper
from kernelkit.registry import register

_MOST_LISTED = 20  # more consecutive positions than this print as a range


@attrs.frozen(repr=False)
class Mapped(Wrapper):
    """A kernel on the rows after a map."""

    _rule = "a Mercer kernel on transformed rows is one"

    @property
    def _map(self) -> Callable[[Table], Table]:
        raise NotImplementedError

    def _formula(self, view: View) -> Expression:
        return self.kernel._lower((*view, self._map))

    def _learn(self, rows: TrainingRows) -> Kernel:
        if self.kernel._is_resolved:
            return self
        return self._with_parts([self.kernel._learn(rows.after(self._map))])


@register("on")
@attrs.frozen(repr=False)
class On(Mapped):
    """A kernel on some columns."""

    columns: tuple[Column, ...]

    @property
    def _map(self) -> Select:
        return Select(self.columns)

    @property
    def _columns_chosen(self) -> tuple[Column, ...]:
        return self.columns

    def _columns_used(self, table: Table, as_numbers: bool = False) -> set[int]:
        positions = table.locate(self.columns)
        no_rows = Table(table.values[:0], table.names, column_ids=table.column_ids).select(
            positions
        )
        inner = self.kernel._columns_used(no_rows, as_numbers)
        return set(positions) if inner is None else {positions[column] for column in inner}

    def __repr__(self) -> str:
        first, count = self.columns[0], len(self.columns)
        if count > _MOST_LISTED and isinstance(first, int):
            consecutive = range(first, first + count)
            if self.columns == tuple(consecutive):
                return self._method("on", repr(consecutive))
        return self._method("on", *map(repr, self.columns))

    @classmethod
    def load_fields(cls, fields: Fields) -> Kernel:
        return fields.take("kernel", Kernel).on(fields.take("columns", list, tuple))  # type: ignore[no-any-return]


@attrs.frozen(repr=False)
class After(Mapped):
    """A kernel on the rows after a user's function."""

    _runs_user_code = True

    function: Callable[[Any], Any] = attrs.field(
        hash=False, validator=attrs.validators.is_callable()
    )

    @property
    def _map(self) -> Apply:
        return Apply(self.function)

    def _columns_used(self, table: Table, as_numbers: bool = False) -> None:
        return None

    @property
    def _is_stationary(self) -> bool:
        return False

    def __repr__(self) -> str:
        return self._method("after", function_name(self.function))


def _check_name(kernel: Any, field: Any, name: Any) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a kernel's name must be a string, not {name!r}")
    if not name or "__" in name:
        raise ValueError(
            f"a kernel's name can't be empty or hold \"__\", which separates the levels of a "
            f"parameter's name; got {name!r}"
        )


@register("named")
@attrs.frozen(repr=False)
class Named(Wrapper):
    """A kernel with a name."""

    name: str = attrs.field(validator=_check_name)

    @property
    def _own_names(self) -> tuple[str, ...]:
        return (self.name,)

    def _formula(self, view: View) -> Expression:
        return self.kernel._lower(view)

    def __repr__(self) -> str:
        return self._method("named", repr(self.name))

    @classmethod
    def load_fields(cls, fields: Fields) -> Kernel:
        return wrap(cls, fields.take("kernel", Kernel), fields.take("name"))


def wrap(wrapper: Callable[..., Kernel], kernel: Kernel, argument: Any) -> Kernel:
    """Apply a wrapper that commutes with scaling, and keep the weight outside it."""
    weight, rest = split_weight(kernel)
    return scale(wrapper(rest, argument), weight)


def on(kernel: Kernel, arguments: tuple[Any, ...]) -> Kernel:
    """`kernel.on(*arguments)`."""
    if len(arguments) == 1 and isinstance(arguments[0], Iterable):
        arguments = arguments if isinstance(arguments[0], str) else tuple(arguments[0])
    columns = tuple(map(as_column, arguments))
    if not columns:
        raise ValueError("on() needs at least one column")
    if len(set(columns)) < len(columns):
        raise ValueError(f"on() was given column {max(columns, key=columns.count)!r} twice")
    return wrap(On, kernel, columns)


def as_column(value: Any) -> Column:
    """A column's position or name, as a plain Python value."""
    is_label = isinstance(value, str | numbers.Integral | datetime.date | np.datetime64 | tuple)
    if not is_label or isinstance(value, bool):
        raise TypeError(
            f"a column is given by its position or its name, not by {value!r}; write a label of "
            "another type as text"
        )
    return as_name(value)
