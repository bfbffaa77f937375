"""What every eigensolver returns."""

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram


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
    converged: bool
    directions: Floats | None = None

    def first(self, count: int) -> "Eigenpairs":
        """The leading pairs."""
        vectors, images = self.vectors[:, :count], self.images[:, :count]
        directions = None if self.directions is None else self.directions[:, :count]
        return attrs.evolve(
            self, values=self.values[:count], vectors=vectors, images=images, directions=directions
        )


def noise_of(gram: Gram) -> float:
    """The size of the eigenvalues that rounding alone can make."""
    return 8 * float(gram.rounding().sum())


def judged(
    gram: Gram, values: Floats, vectors: Floats, images: Floats, residual: float, passes: int,
    tol: float,
) -> Eigenpairs:  # fmt: skip
    """Drop the pairs that are rounding, and count rounding into the residual."""
    count = int(np.count_nonzero(values > noise_of(gram)))
    if count:
        residual = max(residual, float(np.linalg.norm(gram.rounding())) / values[0])
    return Eigenpairs(values, vectors, images, residual, passes, bool(residual <= tol)).first(count)
