"""A resolved kernel together with the rows that others are compared with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.moments import column_moments
from kernelkit.data.sparse_columns import take_columns
from kernelkit.data.table import Table, as_dense
from kernelkit.data.transforms import Rescale
from kernelkit.formula.affine import Affine
from kernelkit.gram.bind import bind
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.gram.plan import Metric, Plan, Primitive, is_dot_product
from kernelkit.gram.points import Points
from kernelkit.gram.symmetry import SYMMETRY_TOLERANCE, largest_asymmetry
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.opaque import Precomputed
from kernelkit.kernels.parameters import named_terms
from kernelkit.runtime.lazy import cached_property


class BoundKernel(ABC):
    """The functions k(·, a) for some rows a, the anchors."""

    @abstractmethod
    def gram(self) -> Gram:
        """The symmetric matrix among the anchors."""

    @abstractmethod
    def against(self, table: Table) -> Gram:
        """The matrix with a row for each row of `table`, and a column for each anchor."""

    @abstractmethod
    def both_ways(self, table: Table) -> tuple[Gram, Gram]:
        """`against(table)`, and its transpose."""

    @abstractmethod
    def diagonal(self, table: Table) -> Floats:
        """k(x, x) for some training rows."""

    @abstractmethod
    def at(self, table: Table) -> BoundKernel:
        """The same kernel, anchored at other training rows."""

    @abstractmethod
    def take(self, indices: Indices) -> BoundKernel:
        """Keep the anchors at some ascending indices, to be used with `against`."""

    @abstractmethod
    def terms(self) -> dict[str, tuple[BoundKernel, int]]:
        """By name, each term of the kernel's sum without its constant, on the same anchors.

        With it comes its number of explicit features, which means something only if it is linear.
        """

    def recentred(self, weights: Floats) -> BoundKernel:
        """An equivalent for methods whose coefficients sum to 0, that loses less to rounding."""
        return self

    def lost_offset(self, coefficients: Any, normal: Floats | None) -> Any:
        """Σᵢ cᵢ (k'(aᵢ, x) − k(aᵢ, x)), where k' is the recentred k. It is the same for all x.

        `normal`, if given, is Φᵀc for the explicit features of k', and more exact than c is.
        """
        return 0.0


def bind_kernel(kernel: Kernel, table: Table) -> BoundKernel:
    """Anchor a resolved kernel at the rows of `table`."""
    if isinstance(kernel, Precomputed):
        return _Columns(table.origins, table)
    return BoundRows(kernel, Points(table))


@attrs.define(eq=False, slots=False)
class BoundRows(BoundKernel):
    """`shifts`, if set, moves the rows of the linear terms at these places in the kernel's sum."""

    kernel: Kernel
    points: Points
    shifts: dict[int, Rescale] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundRows, (self.kernel, self.points, self.shifts)  # a plan is too deep to pickle

    @cached_property
    def plan(self) -> Plan:
        plan = Plan(self.kernel._lower(()))
        if self.shifts is None:
            return plan
        terms = list(plan.affine.terms)
        for place, shift in self.shifts.items():
            weight, term = terms[place]
            terms[place] = weight, Primitive(Metric.PRODUCT, (*term.value.view, shift))()
            terms[place][1].label = term.label
        return Plan(Affine(0.0, terms).expression())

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

    def at(self, table: Table) -> BoundKernel:
        return attrs.evolve(self, points=Points(table))

    def take(self, indices: Indices) -> BoundKernel:
        if len(indices) == len(self.points):
            return self
        return attrs.evolve(self, points=Points(self.points.table.take(indices)))

    def terms(self) -> dict[str, tuple[BoundKernel, int]]:
        found: dict[str, tuple[BoundKernel, int]] = {}
        start = 0
        for name, term in named_terms(self.kernel).items():
            parts = [part for _, part in Plan(term._lower(())).affine.terms]
            shifts = {
                p - start: s for p, s in (self.shifts or {}).items() if 0 <= p - start < len(parts)
            }
            width = sum(self.points.features(p.value).shape[1] for p in parts if is_dot_product(p))
            found[name], start = (
                (BoundRows(term, self.points, shifts), width),
                start + len(parts),
            )
        return found

    def recentred(self, weights: Floats) -> BoundKernel:
        shifts = {}
        for place, (_, term) in enumerate(self.plan.affine.terms):
            if is_dot_product(term):
                columns, mean, variance = column_moments(self.points.features(term.value), weights)
                far = np.abs(mean) > 4 * np.sqrt(variance)
                if far.any():
                    shifts[place] = Rescale(columns[far], mean[far], np.ones(far.sum()))
        return attrs.evolve(self, shifts=shifts) if shifts or self.plan.affine.constant else self

    def lost_offset(self, coefficients: Any, normal: Floats | None) -> Any:
        offset: Any = 0.0
        start = 0
        for place, (weight, term) in enumerate(self.plan.affine.terms if self.shifts else []):
            if not is_dot_product(term):
                continue
            rows = self.points.features(term.value)
            if self.shifts and (shift := self.shifts.get(place)):
                if normal is None:
                    moved = take_columns(rows, shift.positions) @ shift.shift
                    offset = offset - weight * (coefficients.T @ moved)
                else:
                    offset = offset - weight**0.5 * (shift.shift @ normal[start + shift.positions])
            start += rows.shape[1]
        return offset


@attrs.define(eq=False)
class _Columns(BoundKernel):
    """Anchors that are columns of the user's own matrix; `table` holds their rows."""

    columns: Indices
    table: Table | None = None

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

    def both_ways(self, table: Table) -> tuple[Gram, Gram]:
        entries = self._entries(table)
        return StoredGram(entries, symmetric=False), StoredGram(entries.T, symmetric=False)

    def diagonal(self, table: Table) -> Floats:
        return np.array(table.numbers()[np.arange(len(table)), table.origins])

    def at(self, table: Table) -> BoundKernel:
        return _Columns(table.origins, table)

    def take(self, indices: Indices) -> BoundKernel:
        return _Columns(self.columns[indices])

    def terms(self) -> dict[str, tuple[BoundKernel, int]]:
        return {"precomputed": (self, 0)}

    def _entries(self, table: Table) -> Any:
        matrix = as_dense(table.numbers())
        whole = np.array_equal(self.columns, np.arange(table.width))
        return matrix if whole else matrix.take(self.columns, axis=1)
