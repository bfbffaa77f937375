"""What every solver is told, and what every solver returns."""

from typing import Any, NamedTuple

import attrs

from kernelkit.arrays import Floats
from kernelkit.runtime.progress import Report, silent


class Settings(NamedTuple):
    """How to solve.

    Attributes
    ----------
    tol : the largest `Solution.error` that counts as converged
    method : "auto", or the name of one of the solver's methods
    seed : for any random numbers that the method draws
    report : receives the share of the work that is done
    """

    tol: float = 1e-6
    method: str = "auto"
    seed: int = 0
    report: Report = silent


@attrs.frozen(eq=False, kw_only=True)
class Solution:
    """The function f(x) = Σᵢ cᵢ k(x, xᵢ) + b, with a column of c for each output.

    Attributes
    ----------
    coefficients : c, dense or sparse, with a row for each row of the Gram operator. It is `None`
        if the operator is streamed, since `feature_weights` then say everything.
    intercepts : b for each output
    feature_weights : w = Φᵀc, if the solver has worked with the operator's explicit features Φ.
        It is more exact than c, so the part of f that comes from Φ is taken as φ(x)·w. At low rank
        Φ is the streamed features, and in an exact fit the columns of the kernel's linear terms.
    error : the measure that the solver holds against `tol`, for the worst output; inside a
        solver, maybe one for each output
    beats_constant : false if `tol` is missed by so much that a constant may fit as well, by the
        solver's own objective
    iterations : the number of the solver's steps; or one number for each output
    """

    coefficients: Any
    intercepts: Floats
    feature_weights: Floats | None = None
    error: Any = 0.0
    beats_constant: bool = True
    iterations: Any = 1

    def combined(self, mix: Floats, offsets: Any = 0.0) -> "Solution":
        """The function f(x) @ mix + offsets, whose outputs are combinations of this one's."""
        return Solution(
            coefficients=None if self.coefficients is None else self.coefficients @ mix,
            intercepts=self.intercepts @ mix + offsets,
            feature_weights=None if self.feature_weights is None else self.feature_weights @ mix,
            error=self.error,
            iterations=self.iterations,
        )
