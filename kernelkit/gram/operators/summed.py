"""The sum of several Gram operators."""

from collections.abc import Sequence

import numpy as np

from kernelkit.arrays import EPSILON, Floats, Indices
from kernelkit.gram.operators.planned import PlannedGram
from kernelkit.gram.plan import Plan
from kernelkit.gram.points import Points


class SummedGram(PlannedGram):
    """Runs `plan` as the sum of `terms`, each in the way that suits it."""

    def __init__(
        self, plan: Plan, left: Points, right: Points, terms: Sequence[PlannedGram]
    ) -> None:
        super().__init__(plan, left, right)
        self.terms, self.cost = terms, sum(term.cost for term in terms)

    def precision(self) -> float:
        """Each term's counts by its share of the trace."""
        inexact = [term for term in self.terms if term.precision() > EPSILON]
        error = sum(term.precision() * np.abs(term.diagonal()).sum() for term in inexact)
        return max(EPSILON, float(error and error / np.abs(self.diagonal()).sum()))

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        block = self.terms[0].compute_block(rows, columns, mirrored)
        for term in self.terms[1:]:
            block += term.compute_block(rows, columns, mirrored)
        return self._checked_block(block, rows, columns)

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        product = self.terms[0].compute_product(V, rows, columns, mirrored)
        for term in self.terms[1:]:
            product += term.compute_product(V, rows, columns, mirrored)
        return self._checked_product(product, rows, columns)
