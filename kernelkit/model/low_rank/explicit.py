"""Columns of linear terms that serve as features themselves, in a fit at low rank.

The kernel's values lose a small column beside a huge one, and landmarks would see only the huge
one. So a narrow linear kernel keeps its own features. For any other kernel, landmarks are chosen
without the columns that dwarf the rest, and each of those becomes one more feature.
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
from kernelkit.solvers.linalg.svd import significant_svd
from kernelkit.tuning import LARGE_COLLINEAR_CUTOFF, LARGE_EXPLICIT_FROM, LINEAR_NARROW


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
class LinearFeatures(Columns):
    """The features of a linear kernel, whose centres are the landmarks."""

    bound: BoundRows
    width: int
    centred: bool

    def against(self, table: Table) -> Gram:
        terms = LinearTerms(self.bound.plan, Points(table))
        return StoredGram(terms.dense_columns(np.arange(self.width)), symmetric=False)

    def on_landmarks(self, weights: Floats) -> tuple[Floats, Floats]:
        """Coefficients that give these weights, and the weights, on which the function rests."""
        equations, values = self.against(self.bound.points.table).block().T, weights
        if self.centred:  # the coefficients must sum to 0
            equations = np.vstack([equations, np.ones(equations.shape[1])])
            values = np.pad(weights, ((0, 1), (0, 0)))
        scales = np.abs(equations).max(axis=1, keepdims=True).clip(min=1e-300)
        return np.linalg.lstsq(equations / scales, values / scales)[0], weights

    def span_more_than(self, rank: int, table: Table) -> bool:
        """Whether the features of some rows have a higher rank than the landmarks have shown."""
        if rank == self.width:
            return False
        return len(significant_svd(self.against(table).block(), LARGE_COLLINEAR_CUTOFF)[1]) > rank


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

    def span_more_than(self, rank: int, table: Table) -> bool:
        """They always do, since the landmarks were chosen without the large columns."""
        return True
