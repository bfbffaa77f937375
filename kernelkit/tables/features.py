"""The map from a raw table to the features that a kernel compares."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np
from attrs.validators import deep_iterable, instance_of

from kernelkit.arrays import Floats
from kernelkit.data.table import Column, Table, as_dense
from kernelkit.kernels.wrappers import as_column
from kernelkit.registry import register
from kernelkit.runtime import memory
from kernelkit.runtime.lazy import cached_property
from kernelkit.tables.values import read_column

_YEAR = 365.2425


def _day_of_month(days: Floats) -> Floats:
    dates = np.floor(np.nan_to_num(days)).astype(np.int64).astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, (dates - dates.astype("datetime64[M]")).astype(float))


#: By name, what a feature may take from its column's values.
PARTS: dict[str, Callable[[Any], Any]] = {
    "value": lambda values: values,
    "text": lambda texts: texts,
    "linear": lambda values: values,
    "missing": np.isnan,
    "length": lambda texts: np.array(list(map(len, texts)), dtype=np.float64),
    "weekday": lambda days: np.nan_to_num(np.floor(days) % 7, nan=-1.0),
    "day of month": _day_of_month,
    "time of day": lambda days: np.round(days % 1 * 86_400),
    "sine of year": lambda days: np.sin(2 * np.pi / _YEAR * np.floor(days)),
    "cosine of year": lambda days: np.cos(2 * np.pi / _YEAR * np.floor(days)),
}

#: By the kind of a column, the parts that it has.
PARTS_OF = {
    "number": ["value", "missing", "linear"],
    "date": [part for part in PARTS if part not in ("text", "length", "linear")],
    "category": ["value"],
    "text": ["text", "length"],
}


def _as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(items)


def finite_array(values: Any) -> Floats:
    """The values of a record's field, which may come from a file."""
    return np.asarray_chkfinite(values, dtype=np.float64)


@register("table_feature")
@attrs.frozen
class Feature:
    """One `part` of a column, which holds a `kind` of values: number, date, category or text.

    Attributes
    ----------
    knots, levels : for a feature that is a number, the corners of the rising map that it is put
        through. Without them it is compared for equality, or as text.
    usual : the level that a missing number gets
    missing_words : what this column has for a missing value, beside the common words
    """

    column: Column = attrs.field(converter=as_column)
    kind: str
    part: str
    knots: Floats = attrs.field(default=(), converter=finite_array, eq=np.ndarray.tobytes)
    levels: Floats = attrs.field(default=(), converter=finite_array, eq=np.ndarray.tobytes)
    usual: float = attrs.field(default=0.0, converter=float)
    missing_words: tuple[str, ...] = attrs.field(default=(), converter=_as_tuple)

    def __attrs_post_init__(self) -> None:
        if self.part not in PARTS_OF.get(self.kind, ()):
            raise ValueError(f"a column of the kind {self.kind!r} has no part {self.part!r}")
        if self.knots.ndim != 1 or self.knots.shape != self.levels.shape:
            raise ValueError("a feature must have a level for each of its knots")

    @property
    def name(self) -> str:
        """Its column's label, and its part."""
        return str(self.column) if self.part == "value" else f"{self.column}: {self.part}"

    @property
    def is_number(self) -> bool:
        """Whether its values have an order and a distance."""
        return len(self.knots) > 0

    @property
    def is_text(self) -> bool:
        """Whether its values are strings."""
        return self.part == "text"

    def __call__(self, values: Any) -> Any:
        """The feature, from its column's values."""
        part = PARTS[self.part](values)
        if not self.is_number:
            return part
        return np.where(np.isnan(part), self.usual, np.interp(part, self.knots, self.levels))


@register("table_features")
@attrs.frozen(cache_hash=True, slots=False)
class Encode:
    """The row-wise map to a column for each feature. None of its values is missing."""

    features: tuple[Feature, ...] = attrs.field(
        converter=_as_tuple, validator=deep_iterable(instance_of(Feature))
    )

    @cached_property
    def columns(self) -> list[Column]:
        """The column that each feature comes from."""
        return [feature.column for feature in self.features]

    def __call__(self, table: Table) -> Table:
        positions = table.positions(self.columns)
        table = dense(table)
        read: dict[tuple[int, str], Any] = {}
        values, texts = np.zeros((len(table), len(self.features))), {}
        for place, feature in enumerate(self.features):
            source = positions[place], feature.kind
            if source not in read:
                read[source] = read_column(table, *source, feature.missing_words)
            if feature.is_text:
                texts[place] = read[source]
            else:
                values[:, place] = feature(read[source])
        return Table(values, other=texts, row_ids=table.row_ids)


def dense(table: Table) -> Table:
    """The table with its zeros written out."""
    if isinstance(table.values, np.ndarray):
        return table
    advice = "give sparse rows to SVC or KernelRidge, with a kernel such as Cosine() or RBF()"
    memory.require(32 * len(table) * table.width, "reading sparse rows as a raw table", advice)
    return table.with_values(as_dense(table.values))
