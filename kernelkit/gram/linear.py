"""Products with a linear kernel, which need no entries at all."""

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.plan import Plan, Points
from kernelkit.gram.planned import PlannedGram, without_empty_columns


class LinearGram(PlannedGram):
    """Multiplies as X(YᵀV), and leaves blocks to the operator `entries`."""

    def __init__(self, plan: Plan, left: Points, right: Points, entries: Gram) -> None:
        super().__init__(plan, left, right)
        self.entries, self.cost = entries, entries.cost
        self.factors = [
            (weight, *without_empty_columns(*self.features[plan.primitives.index(term.value)]))
            for weight, term in plan.affine.terms
        ]

    def _block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self.entries._block(rows, columns, mirrored)

    def _matmul(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        product = np.tile(self.plan.affine.constant * V.sum(axis=0), (len(rows), 1))
        with np.errstate(over="ignore", invalid="ignore"):
            for weight, x, y in self.factors:
                normal = weight * (y[columns].T @ V)
                product += (x @ normal)[rows] if 4 * len(rows) > x.shape[0] else x[rows] @ normal
        return self._checked_product(product, rows, columns)
