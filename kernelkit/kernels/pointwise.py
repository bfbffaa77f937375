"""Operations on a kernel's values: powers, the exponential, and normalisation."""

import attrs
import numpy as np

from kernelkit.formula.expression import Expression
from kernelkit.gram.plan import InverseRootDiagonal, Metric, Plan, Primitive, View
from kernelkit.kernels.compound import Wrapper, bracketed
from kernelkit.kernels.validation import WHOLE, checked_field


@attrs.frozen(repr=False)
class Power(Wrapper):
    """k to a whole power."""

    _precedence = 2
    _rule = "a whole power is a product of Mercer kernels"

    exponent: int = checked_field(1, "fixed", WHOLE)

    def _formula(self, view: View) -> Expression:
        return self.kernel._lower(view) ** self.exponent  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"{bracketed(self.kernel, 3)} ** {self.exponent}"


@attrs.frozen(repr=False)
class Exponential(Wrapper):
    """exp(k)."""

    _rule = "the exponential is a limit of sums of powers with positive coefficients"

    def _formula(self, view: View) -> Expression:
        return np.exp(self.kernel._lower(view))  # type: ignore[return-value]

    def __repr__(self) -> str:
        return self._method("exp")


@attrs.frozen(repr=False)
class Normalized(Wrapper):
    """k(x, y)/√(k(x, x) k(y, y))."""

    _rule = "normalising multiplies by g(x)g(y), which is a Mercer kernel"

    def _formula(self, view: View) -> Expression:
        inner = self.kernel._lower(view)
        return inner * Primitive(Metric.PRODUCT, (InverseRootDiagonal(Plan(inner)),))()  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return self._method("normalized")
