"""Columns that dwarf the rest of a kernel, in a fit at low rank.

Landmarks would see nothing but those columns. So they are chosen for the kernel without them, and
each such column becomes one more feature.
"""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.gram.operators.streamed import Columns
from kernelkit.gram.operators.wide import WideFactor
from kernelkit.gram.plan import Plan
from kernelkit.gram.points import Points
from kernelkit.kernels.binding import BoundKernel, BoundRows
from kernelkit.runtime.lazy import cached_property
from kernelkit.solvers.large_columns import dwarfed_size
from kernelkit.tuning.svm import LARGE_EXPLICIT_FROM, LINEAR_NARROW


@attrs.define(eq=False, slots=False)
class WithoutColumns(BoundRows):
    """The kernel with zeros in some `columns` of its linear terms."""

    columns: Indices = attrs.field(factory=lambda: np.arange(0))

    def __reduce__(self) -> tuple[Any, ...]:
        return WithoutColumns, attrs.astuple(self, recurse=False)

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.linear_terms().without(self.columns).expression())

    def whole(self) -> BoundRows:
        """The kernel with those columns."""
        return BoundRows(self.kernel, self.points, self.shifts)

    def linear_terms(self) -> LinearTerms:
        """Those of the whole kernel, on the centres."""
        return LinearTerms(self.whole().plan, self.points)


def without_large_columns(bound: BoundKernel, weights: Floats, rank: int) -> WithoutColumns | None:
    """The kernel without the columns that dwarf the rest on its centres, if there are any.

    There are none to take out if `rank` has no room for them, or if it has room for all columns of
    a plain linear kernel: those are then its features.
    """
    if not isinstance(bound, BoundRows):
        return None
    terms = LinearTerms(bound.plan, bound.points)
    is_plain = not (terms.rest.terms or terms.rest.constant)
    if not terms.width or (is_plain and terms.width <= min(rank, LINEAR_NARROW)):
        return None
    if (size := dwarfed_size(terms, weights)) is None:
        return None
    columns = np.flatnonzero(terms.sums_of_squares(weights) > LARGE_EXPLICIT_FROM * size)
    if len(columns) >= rank:
        return None
    return WithoutColumns(bound.kernel, bound.points, bound.shifts, columns=columns)


@attrs.frozen(eq=False)
class MixedFeatures(Columns):
    """The features on the landmarks, which are `bound`'s centres, and then the large columns."""

    bound: WithoutColumns
    basis: Floats

    @property
    def width(self) -> int:
        """The number of features."""
        return int(self.basis.shape[1]) + len(self.bound.columns)

    def against(self, table: Table) -> Gram:
        on_landmarks = WideFactor(self.basis).after_gram(self.bound.against(table))
        terms = attrs.evolve(self.bound, points=Points(table)).linear_terms()
        large = terms.dense_columns(self.bound.columns)
        return StoredGram(np.hstack([on_landmarks, large]), symmetric=False)

    def on_landmarks(self, weights: Floats) -> tuple[Floats, Floats]:
        """From weights on these features to coefficients, and weights on the linear terms."""
        own, large = np.split(weights, [self.basis.shape[1]])
        coefficients = self.basis @ own
        linear = self.bound.linear_terms().transposed_times(coefficients)
        linear[self.bound.columns] = large
        return coefficients, linear
