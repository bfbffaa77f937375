"""The kernel for a raw table, and the two wrappers that it is built with."""

import math
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.read import eager, read_table
from kernelkit.data.table import Column, Table
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.distance import RationalQuadratic
from kernelkit.kernels.dot_product import Linear
from kernelkit.kernels.other import Laplacian
from kernelkit.kernels.text import Spectrum
from kernelkit.kernels.wrappers import Mapped
from kernelkit.registry import register
from kernelkit.tables.choose import choose_features, declared_categories
from kernelkit.tables.features import Encode, Feature, finite_array
from kernelkit.tuning import (
    TABLE_LINEAR_SCALE,
    TABLE_MISMATCH,
    TABLE_MIXING_LEAST_ROWS,
    TABLE_MIXING_MOST_FEATURES,
    TABLE_ROUGH_DISTANCE,
    TABLE_ROUGH_WEIGHT,
    TABLE_SMOOTH_DISTANCE,
    TABLE_SMOOTH_WEIGHT,
    TABLE_TEXT_WEIGHT,
)

_MOST_PRINTED = 20


def table_kernel(X: Any) -> Kernel:
    """A Mercer kernel for rows like those of a raw frame or array, for any learner.

    It reads numbers, categories, dates and text, any of which may be missing, and leaves out
    identifiers and constant columns. On the features that it takes from them, it is the sum of

    - "rough", a `Laplacian`, which can follow steps as trees do;
    - "smooth", a `RationalQuadratic`, which may also mix the numbers if they are few;
    - "linear", for columns with a long tail, which the other two press together;
    - "text1", "text2", …, a normalised `Spectrum` for each column of free text.

    All features count alike until `LearnedKernel` learns their scales.
    """
    X = eager(X)
    table = read_table(X)
    return kernel_on(
        choose_features(table, np.ones(len(table)), declared_categories(X)), len(table)
    )


def kernel_on(features: list[Feature], rows: float) -> "Encoded":
    """The table kernel on these features, which were chosen from so many rows."""
    texts = [feature for feature in features if feature.is_text]
    linear = [feature for feature in features if feature.part == "linear"]
    plain = [feature for feature in features if feature.part not in ("text", "linear")]
    are_numbers = np.array([feature.is_number for feature in plain], dtype=bool)
    terms = []
    if plain:
        gaps = np.where(are_numbers, 1.0, TABLE_MISMATCH)
        categories = np.flatnonzero(~are_numbers).tolist()
        smooth: Kernel = RationalQuadratic(length_scale=1.0)
        numbers = int(are_numbers.sum())
        if 2 <= numbers <= TABLE_MIXING_MOST_FEATURES and rows >= TABLE_MIXING_LEAST_ROWS:
            smooth = Mixed(smooth, np.eye(numbers).ravel())
        for name, base, weight, scale in (
            ("rough", Laplacian(gamma=1.0), TABLE_ROUGH_WEIGHT, TABLE_ROUGH_DISTANCE / len(plain)),
            ("smooth", smooth, TABLE_SMOOTH_WEIGHT, TABLE_SMOOTH_DISTANCE / math.sqrt(len(plain))),
        ):
            term = base.per_column(significant(scale * gaps), categories=categories)
            terms.append(
                weight * (term.on(range(len(plain))) if texts or linear else term).named(name)
            )
    if linear:
        scales = significant(np.full(len(linear), TABLE_LINEAR_SCALE / math.sqrt(len(linear))))
        places = range(len(plain), len(plain) + len(linear))
        terms.append(Linear().per_column(scales).on(places).named("linear"))
    for number in range(len(texts)):
        term = Spectrum().normalized().on(number - len(texts)).named(f"text{number + 1}")
        terms.append(TABLE_TEXT_WEIGHT * term)
    return Encoded(sum(terms[1:], terms[0]), Encode((*plain, *linear, *texts)))


def significant(values: Any) -> Any:
    """Numbers rounded to three digits, so that a kernel prints briefly."""
    return np.vectorize(lambda value: float(f"{value:.3g}"))(values)


@register("encoded")
@attrs.frozen(repr=False)
class Encoded(Mapped):
    """A kernel on the features of a raw table."""

    encode: Encode = attrs.field(validator=attrs.validators.instance_of(Encode))

    @property
    def feature_names(self) -> list[str]:
        """What the inner kernel's columns are, in the order of its scales."""
        return [feature.name for feature in self.encode.features]

    @property
    def number_columns(self) -> list[Column]:
        """The columns of the raw table that are read as numbers."""
        return [feature.column for feature in self.encode.features if feature.kind == "number"]

    @property
    def _map(self) -> Encode:
        return self.encode

    def _columns_used(self, table: Table, as_numbers: bool = False) -> set[int]:
        return set() if as_numbers else set(table.positions(self.encode.columns))

    @property
    def _is_stationary(self) -> bool:
        return False

    def __repr__(self) -> str:
        names = self.feature_names
        more = [f"<{len(names) - _MOST_PRINTED:,} more>"] if len(names) > _MOST_PRINTED else []
        return (
            f"Encoded({self.kernel!r}, [{', '.join([*map(repr, names[:_MOST_PRINTED]), *more])}])"
        )


@attrs.frozen(cache_hash=True)
class Mix:
    """Multiply the rows by a square matrix, which is given row by row."""

    #: `per_column` keeps categories apart from such a map, and adds them to the distance itself.
    mixes_numbers = True

    coordinates: tuple[float, ...]

    def __call__(self, table: Table) -> Table:
        return Table(table.numbers() @ self._matrix(table), row_ids=table.row_ids)

    def pullback(self, table: Table, gradient: Floats) -> Floats:
        return gradient @ self._matrix(table).T

    def coordinate_gradient(self, table: Table, gradient: Floats) -> Floats:
        return (table.values.T @ gradient).ravel()  # type: ignore[no-any-return]

    def _matrix(self, table: Table) -> Floats:
        if len(self.coordinates) != table.width**2:
            raise ValueError(
                f"mixing has {len(self.coordinates)} values, for {table.width} columns"
            )
        return np.reshape(self.coordinates, (table.width, table.width))


def _read_mixing(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(finite_array(values).ravel().tolist())


@register("mixed")
@attrs.frozen(repr=False)
class Mixed(Mapped):
    """A kernel on linear combinations of the columns, so that it may vary along any direction."""

    _own_parameters = ("mixing",)

    mixing: tuple[float, ...] = attrs.field(converter=_read_mixing, metadata={"role": "offset"})

    @property
    def _map(self) -> Mix:
        return Mix(self.mixing)

    def __repr__(self) -> str:
        order = math.isqrt(len(self.mixing))
        return f"Mixed({self.kernel!r}, <{order} × {order}>)"
