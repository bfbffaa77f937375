"""What every eigensolver returns."""

from typing import NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.solvers.linalg.precision import given_noise
from kernelkit.tuning import EIGENVALUE_ROUNDING


@attrs.frozen(eq=False)
class Eigenpairs:
    """Positive eigenvalues in descending order, with a column of `vectors` for each.

    There are fewer than were asked for if the rest are not above rounding. `images` is the matrix
    times the vectors, and `residual` the worst ‖Av − λv‖/λ beyond rounding, or the rounding
    itself over the largest λ if that is more. `directions` holds Φᵀv/√λ, if features Φ were used.
    """

    values: Floats
    vectors: Floats
    images: Floats
    residual: float
    iterations: int
    directions: Floats | None = None

    def first(self, count: int) -> "Eigenpairs":
        """The leading pairs."""
        vectors, images = self.vectors[:, :count], self.images[:, :count]
        directions = None if self.directions is None else self.directions[:, :count]
        return attrs.evolve(
            self, values=self.values[:count], vectors=vectors, images=images, directions=directions
        )


class Noise(NamedTuple):
    """The size of the eigenvalues that rounding alone can make.

    Attributes
    ----------
    computed : our own rounding, which also limits how small a residual can get
    given : that of values which the user has supplied in float32 or float16; else 0
    """

    computed: float
    given: float

    @classmethod
    def of(cls, gram: Gram) -> "Noise":
        """That of a symmetric matrix."""
        return cls(EIGENVALUE_ROUNDING * float(gram.rounding().sum()), given_noise(gram))


def above_rounding(gram: Gram, pairs: Eigenpairs) -> Eigenpairs:
    """Drop the pairs that are only rounding, and count rounding into the residual."""
    count = int(np.count_nonzero(pairs.values > max(Noise.of(gram))))
    if count:
        floor = float(np.linalg.norm(gram.rounding())) / pairs.values[0]
        pairs = attrs.evolve(pairs, residual=max(pairs.residual, floor))
    return pairs.first(count)
