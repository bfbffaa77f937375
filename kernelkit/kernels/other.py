"""Numeric kernels that are built on neither the Euclidean distance nor the dot product alone."""

from typing import Any

import attrs
import numpy as np

from kernelkit.data.table import Table
from kernelkit.data.transforms import NonNegative
from kernelkit.formula.expression import Expression, as_expression
from kernelkit.gram.plan import Metric, Primitive, View
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import parameter


@attrs.frozen(kw_only=True, repr=False)
class Laplacian(Kernel):
    """exp(−γ‖x − y‖₁)."""

    gamma: float = parameter(1.0, role="inverse_width")

    def _formula(self, view: View) -> Any:
        return np.exp(-self.gamma * Primitive(Metric.MANHATTAN, view)())

    @property
    def _is_stationary(self) -> bool:
        return True


@attrs.frozen(kw_only=True, repr=False)
class Chi2(Kernel):
    """exp(−γ Σⱼ (xⱼ − yⱼ)²/(xⱼ + yⱼ)), where 0/0 is 0. Refuses negative input."""

    gamma: float = parameter(1.0, role="inverse_width")

    def _formula(self, view: View) -> Any:
        return np.exp(-self.gamma * Primitive(Metric.CHI2, (*view, NonNegative("Chi2")))())


@attrs.frozen(kw_only=True, repr=False)
class Intersection(Kernel):
    """Σⱼ min(xⱼ, yⱼ). Refuses negative input."""

    def _formula(self, view: View) -> Expression:
        return Primitive(Metric.MINIMUM, (*view, NonNegative("Intersection")))()


@attrs.frozen(kw_only=True, repr=False)
class Tanimoto(Kernel):
    """x·y/(‖x‖² + ‖y‖² − x·y), and 0 between zero rows."""

    def _formula(self, view: View) -> Any:
        product: Any = Primitive(Metric.PRODUCT, view)()
        union = Primitive(Metric.SQUARED_DISTANCE, view)() + product
        return product / np.where(union == 0, 1.0, union)


@attrs.frozen(kw_only=True, repr=False)
class Constant(Kernel):
    """The same `value` for every pair of rows."""

    value: float = parameter(1.0, role="weight")

    def _formula(self, view: View) -> Expression:
        return as_expression(self.value)

    def _columns_used(self, table: Table, as_numbers: bool = False) -> set[int]:
        return set()

    @property
    def _is_stationary(self) -> bool:
        return True
