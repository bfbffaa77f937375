"""The function that a learner has fitted."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.gram.operators.linear import LinearGram
from kernelkit.gram.operators.wide import WideFactor
from kernelkit.kernels.binding import BoundKernel
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.threads import team

#: From so many outputs and rows on, and up to so many anchors, blocks go to BLAS.
_WIDE, _MOST_HELD = 160, 10_000


@attrs.frozen(eq=False, slots=False)
class Expansion:
    """f(x) = Σᵢ cᵢ k(x, aᵢ) + b, with a column of c for each output.

    If it is `primal`, the kernel is linear and f(x) = φ(x)·c + b. If c is sparse, `labels` gives a
    label to each anchor such that those with one label have their values in the same few columns.
    """

    bound: BoundKernel
    coefficients: Any
    intercept: Floats
    primal: bool = False
    labels: Indices | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Expansion, attrs.astuple(self, recurse=False)  # without what is cached

    def __call__(self, table: Table) -> Floats:
        gram = self.bound.against(table)
        if self.primal:
            assert isinstance(gram, LinearGram)
            return gram.times_features(self.coefficients) + self.intercept
        if not sparse.issparse(self.coefficients):
            if min(len(table), len(self.intercept)) >= _WIDE and gram.shape[1] <= _MOST_HELD:
                values = WideFactor(self.coefficients).after_gram(gram)
                values += self.intercept
                return values
            return gram.matmul(self.coefficients) + self.intercept
        if len(table) < 8:
            return (self._transposed @ gram.block().T).T + self.intercept  # type: ignore[no-any-return]
        outputs = np.tile(self.intercept[:, None], len(table))
        with team():
            for anchors, columns, block in self._dense_blocks:
                outputs[columns] += gram.matmul(block, None, anchors).T
        return outputs.T

    def terms(self) -> dict[str, Expansion]:
        """By name, the part of f that comes from each term of the kernel, up to a constant."""
        parts, start = {}, 0
        for name, (bound, width) in self.bound.terms().items():
            own = self.coefficients[start : start + width] if self.primal else self.coefficients
            parts[name], start = (
                attrs.evolve(self, bound=bound, coefficients=own),
                start + width,
            )
        return parts

    @cached_property
    def _transposed(self) -> Any:
        return self.coefficients.T.tocsr()

    @cached_property
    def _dense_blocks(self) -> list[tuple[Indices, Indices, Floats]]:
        assert self.labels is not None
        blocks = []
        for label in np.unique(self.labels):
            anchors = np.flatnonzero(self.labels == label)
            own = self.coefficients[anchors]
            columns = np.unique(own.indices)
            blocks.append((anchors, columns, own[:, columns].toarray()))
        return blocks
