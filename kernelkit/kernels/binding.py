"""A resolved kernel together with its centres: the rows that others are compared with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.column_scales import ScaledNumbers
from kernelkit.data.moments import column_moments
from kernelkit.data.sparse_columns import take_columns
from kernelkit.data.table import Table, as_dense
from kernelkit.data.transforms import Rescale, Select
from kernelkit.errors import NonFiniteKernelError
from kernelkit.fields import Fields, Group
from kernelkit.formula.affine import Affine
from kernelkit.formula.expression import Expression
from kernelkit.gram.bind import bind
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.gram.operators.streamed import Columns
from kernelkit.gram.plan import Metric, Plan, Primitive, is_dot_product
from kernelkit.gram.points import Points
from kernelkit.gram.symmetry import SYMMETRY_TOLERANCE, largest_asymmetry
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.parameters import named_terms
from kernelkit.kernels.standardized import Standardize
from kernelkit.registry import register
from kernelkit.runtime.lazy import cached_property
from kernelkit.tuning import RECENTRED_FROM


class BoundKernel(Columns, ABC):
    """The functions k(·, c) for some rows c, the centres.

    A term of the kernel's sum is known by its *place* in it, after all brackets are opened.
    """

    @abstractmethod
    def __len__(self) -> int:
        """The number of centres."""

    @abstractmethod
    def gram(self) -> Gram:
        """The symmetric matrix among the centres."""

    @abstractmethod
    def against(self, table: Table) -> Gram:
        """The matrix with a row for each row of `table`, and a column for each centre."""

    @abstractmethod
    def diagonal(self, table: Table) -> Floats:
        """k(x, x) for some training rows."""

    @abstractmethod
    def at(self, table: Table) -> BoundKernel:
        """The same kernel, with other training rows as its centres."""

    @abstractmethod
    def take(self, indices: Indices) -> BoundKernel:
        """Keep the centres at some ascending indices, to be used with `against`."""

    @abstractmethod
    def named_places(self) -> dict[str, Sequence[int]]:
        """By the name that users know each term by, the places that it takes up."""

    @property
    def has_cheap_products(self) -> bool:
        """Whether a product with the matrix takes no longer than reading the centres does."""
        return True

    @property
    def is_affine(self) -> bool:
        """Whether the feature map is an affine function of the row."""
        return False

    def only(self, places: Sequence[int]) -> BoundKernel:
        """The terms at these places, with no constant."""
        return self

    def recentred(self, weights: Floats) -> BoundKernel:
        """An equivalent for methods whose coefficients sum to 0, that loses less to rounding."""
        return self

    def lost_offset(self, coefficients: Any, feature_weights: Floats | None) -> Any:
        """Σᵢ cᵢ (k'(centreᵢ, x) − k(centreᵢ, x)) for the recentred k'. It is the same for all x."""
        return 0.0


def bind_kernel(kernel: Kernel, table: Table) -> BoundKernel:
    """Bind a resolved kernel to the rows of `table`."""
    if kernel._is_pairwise:
        return BoundColumns(table.origins, table)
    return BoundRows(kernel, Points(table))


@register("bound_rows")
@attrs.define(eq=False, slots=False)
class BoundRows(BoundKernel):
    """A kernel whose centres are `points`.

    Attributes
    ----------
    shifts : if it is recentred, the map that moves the columns of each linear term, by its place.
        The constant is then dropped.
    places : the terms that count, if not all do
    """

    kernel: Kernel
    points: Points
    shifts: dict[int, Rescale] | None = None
    places: Sequence[int] | None = None

    def __len__(self) -> int:
        return len(self.points)

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundRows, attrs.astuple(self, recurse=False)  # a plan is too deep to pickle

    @cached_property
    def plan(self) -> Plan:
        """The formula that is run."""
        if self.places is not None:
            return Plan(Affine(0.0, [self.terms[place] for place in self.places]).expression())
        return self._written if self.shifts is None else Plan(Affine(0.0, self.terms).expression())

    @cached_property
    def terms(self) -> list[tuple[float, Expression]]:
        """The weight and the formula of the term at each place."""
        terms = list(self._written.affine.terms)
        for place, shift in (self.shifts or {}).items():
            weight, term = terms[place]
            moved = Primitive(Metric.PRODUCT, (*term.value.view, shift))()
            moved.label = term.label
            terms[place] = weight, moved
        return terms

    @cached_property
    def _written(self) -> Plan:
        return Plan(self.kernel._lower(()))

    @property
    def has_cheap_products(self) -> bool:
        return self.plan.is_linear

    @property
    def is_affine(self) -> bool:
        steps = (step for primitive in self.plan.primitives for step in primitive.view)
        return self.plan.is_linear and all(
            isinstance(step, Select | Rescale | Standardize | ScaledNumbers) for step in steps
        )

    def gram(self) -> Gram:
        return bind(self.plan, self.points)

    def against(self, table: Table) -> Gram:
        return bind(self.plan, Points(table), self.points)

    def both_ways(self, table: Table) -> tuple[Gram, Gram]:
        rows, own = Points(table), Points(self.points.table)
        pair = bind(self.plan, rows, own), bind(self.plan, own, rows)  # they share their views
        own.reference = None  # or the two would keep each other alive
        return pair

    def diagonal(self, table: Table) -> Floats:
        return self.plan.diagonal(Points(table))

    def at(self, table: Table) -> BoundRows:
        return attrs.evolve(self, points=Points(table))

    def take(self, indices: Indices) -> BoundRows:
        return self if len(indices) == len(self) else self.at(self.points.table.take(indices))

    def named_places(self) -> dict[str, Sequence[int]]:
        places: dict[str, Sequence[int]] = {}
        start = 0
        for name, term in named_terms(self.kernel).items():
            places[name] = range(start, start + len(Plan(term._lower(())).affine.terms))
            start += len(places[name])
        return places

    def only(self, places: Sequence[int]) -> BoundRows:
        part = attrs.evolve(self, places=places)
        part.terms = self.terms
        return part

    def without(self, places: Collection[int]) -> BoundRows:
        """The terms at all other places, with no constant."""
        own = range(len(self.terms)) if self.places is None else self.places
        return self.only([place for place in own if place not in places])

    def recentred(self, weights: Floats) -> BoundRows:
        shifts = {}
        for place, (_, term) in enumerate(self.terms):
            if is_dot_product(term):
                columns, mean, variance = column_moments(self.points.features(term.value), weights)
                far = np.abs(mean) > RECENTRED_FROM * np.sqrt(variance)
                if far.any():
                    shifts[place] = Rescale(columns[far], mean[far], np.ones(far.sum()))
        return attrs.evolve(self, shifts=shifts) if shifts or self.plan.affine.constant else self

    def lost_offset(self, coefficients: Any, feature_weights: Floats | None) -> Any:
        explicit = {}
        if self.shifts and feature_weights is not None:
            explicit = self.explicit_weights(coefficients, feature_weights)[0]
        offset: Any = 0.0
        for place, shift in (self.shifts or {}).items():
            if place in explicit:
                offset -= shift.shift @ explicit[place][shift.positions]
            else:
                weight, term = self.terms[place]
                moved = take_columns(self.points.features(term.value), shift.positions)
                offset -= weight * (coefficients.T @ (moved @ shift.shift))
        return offset

    def explicit_weights(
        self, coefficients: Any, feature_weights: Floats
    ) -> tuple[dict[int, Floats], Any]:
        """By place, each linear term's weights on its own columns; and what the constant adds.

        After the linear terms' rows, `feature_weights` may have one for the constant.
        """
        linear, constant = LinearTerms(self.plan, self.points), self.plan.affine.constant
        weights = {t.place: t.weight**0.5 * feature_weights[t.columns] for t in linear.terms}
        if len(feature_weights) > linear.width:
            return weights, constant**0.5 * feature_weights[-1]
        return weights, constant * coefficients.sum(axis=0)

    def linear_outputs(
        self, table: Table, weights: dict[int, Floats], shares: Floats | None = None
    ) -> Floats:
        """Σ x·w over some linear terms, for each row; or for their mean by a row of `shares`."""
        points, outputs = Points(table), []
        with np.errstate(over="ignore", invalid="ignore"):
            for place, own in weights.items():
                rows = points.features(self.terms[place][1].value)
                outputs.append((rows if shares is None else shares @ rows) @ own)
            total: Floats = sum(outputs[1:], outputs[0])
        if not np.isfinite(total).all():
            self.plan.diagonal(points)  # if a row overflows by itself, this names it
            raise NonFiniteKernelError("a linear term overflows to infinity; scale the data down")
        return total

    def is_like(self, other: BoundKernel) -> bool:
        """Whether another is the same kernel, on the same columns."""
        if not isinstance(other, BoundRows) or repr(other.kernel) != repr(self.kernel):
            return False
        own, theirs = self.points.table, other.points.table
        return (own.width, own.names) == (theirs.width, theirs.names)

    def check_centres(self) -> None:
        """Raise what the kernel would on meeting its centres: a missing column, NaN, no text."""
        for primitive in self.plan.primitives:
            self.points.checked_width(primitive)

    def linear_term(self, fields: Fields) -> tuple[int, int]:
        """The place of the linear term that a file's field "term" names, and the term's width."""
        place = int(fields.whole("term", 0, len(self.terms) - 1))
        term = self.terms[place][1]
        fields.require(is_dot_product(term), "term", "be a linear term")
        return place, self.points.checked_width(term.value)

    def save_fields(self) -> dict[str, Any]:
        assert self.places is None
        shifts = None
        if self.shifts is not None:
            shifts = [
                Group(term=place, features=each.positions, shift=each.shift)
                for place, each in self.shifts.items()
            ]
        return {"kernel": self.kernel, "centres": self.points.table, "shifts": shifts}

    @classmethod
    def load_fields(cls, fields: Fields) -> BoundRows:
        plain = cls(fields.take("kernel", Kernel), Points(fields.take("centres", Table)))
        fields.require(plain.kernel._is_resolved, "kernel", "be resolved")
        plain.check_centres()
        if fields.is_null("shifts"):
            return plain
        shifts = {}
        for each in fields.items("shifts", Fields):
            place, width = plain.linear_term(each)
            features = each.indices("features", "features", width)
            each.require((np.diff(features) > 0).all(), "features", "ascend")
            shift = each.floats("shift", "features")
            shifts[place] = Rescale(features, shift, np.ones(len(shift)))
        return attrs.evolve(plain, shifts=shifts)


@register("bound_columns")
@attrs.define(eq=False)
class BoundColumns(BoundKernel):
    """A precomputed matrix, whose centres are some of its `columns`; `table` holds their rows."""

    columns: Indices
    table: Table | None = None

    def __len__(self) -> int:
        return len(self.columns)

    def gram(self) -> Gram:
        assert self.table is not None
        matrix = self._entries(self.table)
        i, j, share = largest_asymmetry(matrix)
        if share > SYMMETRY_TOLERANCE:
            first, second = self.columns[i], self.columns[j]
            raise ValueError(
                f"the precomputed matrix is not symmetric: K[{first}, {second}] = "
                f"{matrix[i, j]:.9g}, but K[{second}, {first}] = {matrix[j, i]:.9g}"
            )
        return StoredGram((matrix + matrix.T) / 2 if share else matrix)

    def against(self, table: Table) -> Gram:
        return StoredGram(self._entries(table), symmetric=False)

    def diagonal(self, table: Table) -> Floats:
        return np.array(table.numbers()[np.arange(len(table)), table.origins])

    def at(self, table: Table) -> BoundKernel:
        return BoundColumns(table.origins, table)

    def take(self, indices: Indices) -> BoundKernel:
        return BoundColumns(self.columns[indices])

    def named_places(self) -> dict[str, Sequence[int]]:
        return {"precomputed": ()}

    def save_fields(self) -> dict[str, Any]:
        return {"columns": self.columns}

    @classmethod
    def load_fields(cls, fields: Fields) -> BoundColumns:
        return cls(fields.indices("columns", None))

    def _entries(self, table: Table) -> Any:
        matrix = as_dense(table.numbers())
        whole = np.array_equal(self.columns, np.arange(table.width))
        return matrix if whole else matrix.take(self.columns, axis=1)
