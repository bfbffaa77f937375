"""The result of a Mercer check."""

from typing import Any, Literal

import attrs

from kernelkit.arrays import Floats, Indices
from kernelkit.kernels.base import Kernel

Verdict = Literal["proved", "refuted", "unrefuted"]


@attrs.frozen(eq=False, kw_only=True)
class Witness:
    """A counterexample that you can verify.

    Attributes
    ----------
    points : a few rows; for `Precomputed`, the matrix among them
    coefficients : c with cᵀ k(points) c < 0, or `None` if k is not symmetric on the two points
    rows : the positions of the points in X, or `None` if they were generated
    """

    points: Any
    coefficients: Floats | None
    rows: Indices | None


@attrs.frozen(eq=False, kw_only=True, repr=False)
class MercerReport:
    """What is known of a kernel. It prints as a short explanation.

    Attributes
    ----------
    kernel : the kernel, resolved on the rows if any were tested
    verdict : "proved" for all inputs, "refuted" by a counterexample, or "unrefuted"
    reason : the rules used, or the parts that have no proof and what the test found
    min_eigenvalue : of the Gram matrix that was tested, else `None`
    witness : the counterexample, if the verdict is "refuted"
    n_rows : how many rows that matrix covered
    """

    kernel: Kernel
    verdict: Verdict
    reason: str
    min_eigenvalue: float | None = None
    witness: Witness | None = None
    n_rows: int = 0

    def __repr__(self) -> str:
        return f"{self.verdict}: {abbreviated(self.kernel)}\n{self.reason}"


def abbreviated(kernel: Kernel) -> str:
    """The printed kernel, cut to a length that suits a message."""
    text = repr(kernel)
    return text if len(text) <= 240 else f"{text[:160]} … {text[-60:]}"
