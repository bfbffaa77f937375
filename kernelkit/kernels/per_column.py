"""The wrapper that gives each column a scale of its own."""

import datetime
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.column_scales import ColumnScales, Mismatches, ScaledNumbers
from kernelkit.data.summaries import TrainingRows
from kernelkit.data.table import Table
from kernelkit.data.tokens import Categories
from kernelkit.data.transforms import Apply, Rescale, Select
from kernelkit.fields import Fields
from kernelkit.formula.expression import INPUT, Expression, walk
from kernelkit.gram.plan import InverseRootDiagonal, Metric, Plan, Primitive, View
from kernelkit.kernels.algebra import Scaled
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.wrappers import Mapped, Named, On
from kernelkit.registry import register

_MOST_PRINTED = 20
#: The power of a category's scale that a mismatch adds to each distance.
_POWERS = {Metric.SQUARED_DISTANCE: 2, Metric.MANHATTAN: 1}
_NOT_CATEGORIES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64, dict, list)


def _read_scales(scales: Any) -> tuple[float, ...] | None:
    if scales is None:
        return None
    array = np.asarray(scales)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"per_column() takes a number for each column, not {scales!r:.80}")
    if array.ndim != 1 or not array.size:
        raise ValueError(f"per_column() takes one scale a column, not shape {array.shape}")
    if not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError("each scale of per_column() must be a finite number that is not negative")
    return tuple(array.astype(np.float64).tolist())


def _read_categories(categories: Iterable[int]) -> tuple[int, ...]:
    array = np.array(list(categories))
    if array.size and (array.dtype.kind not in "iu" or array.min() < 0):
        raise ValueError(f"categories must be positions of columns, not {categories!r:.80}")
    return tuple(np.unique(array).tolist())


@register("per_column")
@attrs.frozen(repr=False)
class PerColumn(Mapped):
    """A kernel on columns that are each multiplied by a scale. `scales` is `None` until resolved.

    The columns at the positions `categories` are compared for equality alone.
    """

    _own_parameters = ("scales",)

    scales: tuple[float, ...] | None = attrs.field(
        converter=_read_scales, metadata={"role": "column_scales"}
    )
    categories: tuple[int, ...] = attrs.field(default=(), converter=_read_categories)

    @categories.validator
    def _check_categories(self, field: Any, categories: tuple[int, ...]) -> None:
        if categories and self.scales is not None and categories[-1] >= len(self.scales):
            raise ValueError(f"categories has column {categories[-1]}, which has no scale")

    def _formula(self, view: View) -> Expression:
        assert self.scales is not None
        scales = ColumnScales(self.scales, self.categories)
        # The placeholder keeps the kernel from looking past the scales at the maps before them.
        formula = self.kernel._lower((scales,))
        return _substitute(formula, lambda primitive: _scaled(primitive, view))

    @property
    def _map(self) -> Callable[[Table], Table]:
        return self._numbers_for_resolving

    def _numbers_for_resolving(self, table: Table) -> Table:
        """The scaled table. Categories become 0, so they have no part in a width of "scale"."""
        assert self.scales is not None
        positions = ColumnScales(self.scales, ()).positions(table)
        factors = np.array(self.scales)
        factors[list(self.categories)] = 0
        scaled = Rescale(positions, np.zeros(table.width), factors)(table)
        if self.categories and isinstance(scaled.values, np.ndarray):
            scaled.values[:, self.categories] = 0  # a missing category is NaN
        other = {place: table.other[place] for place in table.other.keys() - self.categories}
        return attrs.evolve(scaled, other=other)

    @property
    def _is_resolved(self) -> bool:
        return self.scales is not None and self.kernel._is_resolved

    def _learn(self, rows: TrainingRows) -> Kernel:
        if self.scales is not None:
            return super()._learn(rows)
        width, categories = rows.fold(self._find_categories, _joined)
        numeric = rows.summary(partial(self._numeric_columns, categories))
        columns, means, variances = numeric.moments
        # As under `standardized`, a column that varies only by rounding shrinks if it is large.
        deviations = np.where(numeric.rounded, np.abs(means).clip(min=1.0), 1.0)
        np.sqrt(variances, out=deviations, where=variances > 0)
        scales = np.ones(width)
        scales[columns] = 1 / deviations
        return attrs.evolve(self, scales=scales, categories=categories)._learn(rows)

    def _find_categories(self, table: Table, weights: Floats) -> tuple[int, set[int]]:
        """The number of columns, and the positions of those that hold categories."""
        read = table.other.keys() & self._numeric_columns(set(), table)
        found = {position for position in read if _holds_categories(table, position)}
        return table.width, found.union(self.categories)

    def _numeric_columns(self, categories: set[int], table: Table) -> list[int]:
        used = self.kernel._columns_used(table, as_numbers=True)
        return sorted((set(range(table.width)) if used is None else used) - categories)

    def _columns_used(self, table: Table, as_numbers: bool = False) -> set[int] | None:
        used = self.kernel._columns_used(table, as_numbers)
        if not as_numbers or not (self.categories or table.other):
            return used
        used = set(range(table.width)) if used is None else used
        return used.difference(self.categories, table.other)

    @property
    def _has_row_gradient(self) -> bool:
        return not self.categories and self.kernel._has_row_gradient

    def __repr__(self) -> str:
        arguments = [] if self.scales is None else [_abridged(self.scales)]
        if self.categories:
            arguments.append(f"categories={_abridged(self.categories)}")
        return self._method("per_column", *arguments)

    def save_fields(self) -> dict[str, Any]:
        scales = None if self.scales is None else np.array(self.scales)
        return {"kernel": self.kernel, "scales": scales, "categories": list(self.categories)}

    @classmethod
    def load_fields(cls, fields: Fields) -> Kernel:
        scales = None if fields.is_null("scales") else fields.floats("scales", None)
        return per_column(fields.take("kernel", Kernel), scales, fields.items("categories", int))


def per_column(kernel: Kernel, scales: Any, categories: Iterable[int]) -> Kernel:
    """`kernel.per_column(…)`. With no arguments it goes inside `on`, as `standardized` does."""
    categories = _read_categories(categories)
    is_plain = scales is None and not categories
    if isinstance(kernel, Scaled) or (is_plain and isinstance(kernel, On | Named)):
        return kernel._with_parts([per_column(kernel.kernel, scales, categories)])
    if "scales" in kernel.get_params():
        raise ValueError(f'{kernel!r} already has "scales"; change them with with_params')
    return PerColumn(kernel, scales, categories)


def _scaled(primitive: Primitive, before: View) -> Any:
    """A primitive whose view starts with the placeholder, in terms of real maps after `before`."""
    placeholder, *rest = primitive.view
    if Categories in map(type, rest) and Apply not in map(type, rest):
        selections = tuple(each for each in rest if isinstance(each, Select))
        shares = Mismatches(attrs.evolve(placeholder, selections=selections), 1, as_shares=True)
        return 1 - Primitive(Metric.MISMATCH, (*before, shares))()
    count = next((k for k, each in enumerate(rest) if not isinstance(each, Select)), len(rest))
    scales = attrs.evolve(placeholder, selections=tuple(rest[:count]))
    only_mixes = all(hasattr(each, "mixes_numbers") for each in rest[count:])
    for_distance = only_mixes and primitive.measure in _POWERS
    view = (*before, ScaledNumbers(scales, for_distance), *rest[count:])
    numbers = Primitive(primitive.measure, view)()
    if not (for_distance and scales.categories):
        return numbers
    mismatches = Mismatches(scales, _POWERS[primitive.measure])  # type: ignore[index]
    return numbers + Primitive(Metric.MISMATCH, (*before, mismatches))()


def _substitute(root: Expression, replace: Callable[[Primitive], Expression]) -> Expression:
    """A copy of a formula, with an expression in place of each primitive of the rows."""
    copies: dict[int, Expression] = {}
    for node in walk(root):
        if node.operation is not INPUT:
            operands = tuple(copies[id(operand)] for operand in node.operands)
            copy = Expression(node.operation, operands, node.value)
        elif isinstance(first := node.value.view[0], InverseRootDiagonal):
            inner = Plan(copies[id(first.plan.formula)])
            copy = Primitive(node.value.measure, (InverseRootDiagonal(inner),))()
        else:
            copy = replace(node.value)
        copy.label = node.label
        copies[id(node)] = copy
    return copies[id(root)]


def _joined(first: tuple[int, set[int]], second: tuple[int, set[int]]) -> tuple[int, set[int]]:
    return first[0], first[1] | second[1]


def _holds_categories(table: Table, position: int) -> bool:
    """Dates and containers are left to be refused, and so are numbers that came as text."""
    values = [value for value in table.other[position] if value is not None]
    kinds = set(map(type, values))
    if all(issubclass(kind, str) for kind in kinds):
        try:
            np.array(values, dtype=np.float64)
        except ValueError:
            return True
        return False
    return not any(issubclass(kind, _NOT_CATEGORIES) for kind in kinds)


def _abridged(values: tuple[float, ...]) -> str:
    if len(values) <= _MOST_PRINTED:
        return repr(list(values))
    first = ", ".join(f"{value:.3g}" for value in values[:3])
    return f"[{first}, <{len(values) - 3:,} more>]"
