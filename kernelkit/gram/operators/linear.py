"""Products with a linear kernel, which need no entries at all."""

import numpy as np

from kernelkit.arrays import Floats, Indices, Matrix
from kernelkit.data.moments import column_moments
from kernelkit.data.table import as_dense
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.planned import PlannedGram
from kernelkit.gram.plan import Plan
from kernelkit.gram.points import Points
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.memory import working_bytes
from kernelkit.tuning import LINEAR_NARROW


class LinearGram(PlannedGram):
    """Multiplies as X(YᵀV), and leaves blocks to the operator `entries`."""

    def __init__(self, plan: Plan, left: Points, right: Points, entries: Gram) -> None:
        super().__init__(plan, left, right)
        self.entries, self.cost = entries, entries.cost
        self._all = entries._all

    def features(self) -> Floats | None:
        width = sum(x.shape[1] for _, x in self._terms)
        positive = all(weight >= 0 for weight, _ in self._terms)
        fits = 32 * width * len(self) <= working_bytes()
        return self._features if positive and fits and 0 < width <= LINEAR_NARROW else None

    def feature_variances(self) -> list[float]:
        """The variance of each explicit feature, however many they are. Zeros may be left out."""
        return [abs(w) * each for w, x in self._terms for each in column_moments(x).variance]

    def by_entries(self) -> Gram:
        return self.entries if self.entries.is_compiled else self

    @cached_property
    def _factors(self) -> list[tuple[float, Matrix, Matrix]]:
        sides = dict(zip(self.plan.primitives, self.sides, strict=True))
        return [(weight, *sides[term.value]) for weight, term in self.plan.affine.terms]

    @cached_property
    def _features(self) -> Floats:
        return np.hstack([weight**0.5 * as_dense(x) for weight, x in self._terms])

    @cached_property
    def _terms(self) -> list[tuple[float, Matrix]]:
        """The weight and the left rows of each term, the constant included."""
        constant, terms = self.plan.affine
        ones = [(constant, np.ones((len(self), 1)))] if constant else []
        return [(weight, self.left.features(term.value)) for weight, term in terms] + ones

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self.entries.compute_block(rows, columns, mirrored)

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        product = np.tile(self.plan.affine.constant * V.sum(axis=0), (len(rows), 1))
        with np.errstate(over="ignore", invalid="ignore"):
            for weight, x, y in self._factors:
                weights = weight * (y[columns].T @ V)
                product += (x @ weights)[rows] if 4 * len(rows) > x.shape[0] else x[rows] @ weights
        return self._checked_product(product, rows, columns)
