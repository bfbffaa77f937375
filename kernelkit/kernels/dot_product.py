"""Kernels that are a function of the dot product."""

from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

from kernelkit.data.transforms import UnitRows
from kernelkit.formula.expression import Expression, trace
from kernelkit.gram.plan import Metric, Primitive, View
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import WHOLE, checked_field, parameter
from kernelkit.registry import register


class DotProductKernel(Kernel):
    """The base of kernels f(x·y). Subclass it as an attrs class, and define `formula`."""

    __slots__ = ()

    @abstractmethod
    def formula(self, dot_product: Any) -> Any:
        """The kernel's value, written with arithmetic, NumPy's ufuncs, `np.where` and `np.clip`."""

    def _formula(self, view: View) -> Expression:
        return trace(self.formula, Primitive(Metric.PRODUCT, view)())


@register("linear")
@attrs.frozen(kw_only=True, repr=False)
class Linear(DotProductKernel):
    """x·y."""

    def formula(self, dot_product: Any) -> Any:
        return dot_product


@register("polynomial")
@attrs.frozen(kw_only=True, repr=False)
class Polynomial(DotProductKernel):
    """(γ x·y + c)^degree, where c is `coef0`. Proved to be a Mercer kernel for c ≥ 0.

    `gamma` is a number, or "scale" as for `RBF`.
    """

    degree: int = checked_field(3, "fixed", WHOLE)
    gamma: Any = parameter(1.0, role="inverse_width")
    coef0: float = parameter(1.0, role="offset")

    def formula(self, dot_product: Any) -> Any:
        return (self.gamma * dot_product + self.coef0) ** self.degree

    def _doubt(self) -> str | None:
        return "its coef0 is negative" if self.coef0 < 0 else super()._doubt()


@register("sigmoid")
@attrs.frozen(kw_only=True, repr=False)
class Sigmoid(DotProductKernel):
    """tanh(γ x·y + c), where c is `coef0`. Not a Mercer kernel in general.

    `gamma` is a number, or "scale" as for `RBF`.
    """

    gamma: Any = parameter(1.0, role="inverse_width")
    coef0: float = parameter(0.0, role="offset")

    def formula(self, dot_product: Any) -> Any:
        return np.tanh(self.gamma * dot_product + self.coef0)

    def _doubt(self) -> str:
        return "the sigmoid is not a Mercer kernel in general"


@register("cosine")
@attrs.frozen(kw_only=True, repr=False)
class Cosine(Kernel):
    """x·y/(‖x‖‖y‖), and 0 for a zero row."""

    def _formula(self, view: View) -> Expression:
        return Primitive(Metric.PRODUCT, (*view, UnitRows()))()
