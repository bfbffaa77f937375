"""The terms of a kernel's sum that are dot products, and so have explicit features."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices, Matrix
from kernelkit.data.sparse_columns import take_columns
from kernelkit.data.table import Table, as_dense
from kernelkit.data.transforms import Rescale
from kernelkit.formula.affine import Affine
from kernelkit.gram.plan import Metric, Plan, Primitive, is_dot_product
from kernelkit.gram.points import Points
from kernelkit.tuning import LINEAR_WIDEST_TERM


@attrs.frozen(eq=False)
class _Term:
    """weight · x·y on the `rows` of a primitive, which are the `columns` of Φ."""

    place: int  # among all terms of the sum
    weight: float
    primitive: Primitive
    rows: Matrix
    columns: slice

    def sums_of_squares(self, weights: Floats) -> Any:
        if sparse.issparse(self.rows):
            return self.weight * (weights @ self.rows**2)
        return self.weight * np.einsum("i,ij,ij->j", weights, self.rows, self.rows)

    def positions(self, columns: Indices) -> Indices:
        """Where some columns of Φ are among this term's own, for those that are."""
        own = (columns >= self.columns.start) & (columns < self.columns.stop)
        return columns[own] - self.columns.start  # type: ignore[no-any-return]


class LinearTerms:
    """A plan on some points, read as ΦΦᵀ plus the `rest`.

    Φ has `width` columns: those of each linear term in turn, times the root of the term's weight.
    It is never formed, so sparse rows stay sparse.
    """

    def __init__(self, plan: Plan, points: Points) -> None:
        self.plan, self.points = plan, points
        self.terms: list[_Term] = []
        self.rest = Affine(plan.affine.constant, [])
        self.width = 0
        for place, (weight, term) in enumerate(plan.affine.terms):
            rows = points.features(term.value) if is_dot_product(term) and weight >= 0 else None
            if rows is None or rows.shape[1] > LINEAR_WIDEST_TERM:
                self.rest.terms.append((weight, term))
            else:
                columns = slice(self.width, self.width + rows.shape[1])
                self.terms.append(_Term(place, weight, term.value, rows, columns))
                self.width = columns.stop

    def take(self, indices: Indices) -> LinearTerms:
        """The same on some of the points, without what a search keeps for all of them."""
        table = attrs.evolve(self.points.table.take(indices), shared=None)
        return LinearTerms(self.plan, Points(table))

    def transposed_times(self, coefficients: Matrix) -> Floats:
        """Φᵀ @ coefficients, which may be sparse."""
        return np.concatenate(
            [term.weight**0.5 * as_dense(term.rows.T @ coefficients) for term in self.terms]
        )

    def sums_of_squares(self, weights: Floats) -> Floats:
        """Σᵢ wᵢ Φᵢⱼ² for each column j. It may be infinite."""
        with np.errstate(over="ignore"):
            return np.concatenate([term.sums_of_squares(weights) for term in self.terms])

    def rest_diagonal(self) -> Floats:
        """k(x, x) without the linear terms."""
        return Plan(self.rest.expression()).diagonal(self.points)

    def dense_columns(self, columns: Indices) -> Floats:
        """Some ascending columns of Φ."""
        return np.hstack(
            [
                term.weight**0.5 * as_dense(take_columns(term.rows, term.positions(columns)))
                for term in self.terms
            ]
        )

    def without(self, columns: Indices) -> Affine:
        """The kernel's sum, with zeros in some ascending `columns` of Φ."""
        terms = list(self.rest.terms)
        for term in self.terms:
            positions = term.positions(columns)
            if len(positions) < term.rows.shape[1]:
                zeros = np.zeros(len(positions))
                view = (*term.primitive.view, Rescale(positions, zeros, zeros))
                terms.append((term.weight, Primitive(Metric.PRODUCT, view)()))
        return Affine(self.rest.constant, terms)

    def plan_with(self, columns: Indices, features: Floats) -> Plan:
        """The plan in which those columns give way to other `features`, on these very points."""
        total = self.without(columns)
        total.terms.append((1.0, Primitive(Metric.PRODUCT, (_Given(features),))()))
        return Plan(total.expression())


@attrs.frozen(eq=False)
class _Given:
    """The map from one particular table to features that were computed beforehand."""

    features: Floats

    def __call__(self, table: Table) -> Table:
        return Table(self.features, row_ids=table.row_ids)
