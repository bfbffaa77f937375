"""The function that a learner has fitted."""

from typing import Any

import attrs

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.gram.linear import LinearGram
from kernelkit.kernels.anchored import Anchored


@attrs.frozen(eq=False)
class Expansion:
    """f(x) = Σᵢ cᵢ k(x, aᵢ) + b, with a column of c for each output.

    If it is `primal`, the kernel is linear and f(x) = φ(x)·c + b.
    """

    anchored: Anchored
    coefficients: Any
    intercept: Floats
    primal: bool = False

    def __call__(self, table: Table) -> Floats:
        gram = self.anchored.against(table)
        if self.primal:
            assert isinstance(gram, LinearGram)
            return gram.times_features(self.coefficients) + self.intercept
        return gram.matmul(self.coefficients) + self.intercept
