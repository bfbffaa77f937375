"""Numeric kernels that are built on neither the Euclidean distance nor the dot product alone."""

from typing import Any

import attrs
import numpy as np

from kernelkit.data.summaries import TrainingRows
from kernelkit.data.table import Table
from kernelkit.data.transforms import NonNegative
from kernelkit.formula.expression import Expression, as_expression
from kernelkit.gram.plan import Metric, Primitive, View
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import parameter
from kernelkit.registry import register


@register("laplacian")
@attrs.frozen(kw_only=True, repr=False)
class Laplacian(Kernel):
    """exp(−γ‖x − y‖₁).

    `gamma` is a number, or "scale": 1 over the sum of the columns' mean absolute deviations on the
    training rows.
    """

    gamma: Any = parameter("scale", role="inverse_width")

    def _formula(self, view: View) -> Any:
        return np.exp(-self.gamma * Primitive(Metric.MANHATTAN, view)())

    def _spread(self, rows: TrainingRows) -> float:
        # Standard deviations would overstate the distances in sparse columns many times.
        return rows.total_absolute_deviation()

    @property
    def _is_stationary(self) -> bool:
        return True


@register("chi2")
@attrs.frozen(kw_only=True, repr=False)
class Chi2(Kernel):
    """exp(−γ Σⱼ (xⱼ − yⱼ)²/(xⱼ + yⱼ)), where 0/0 is 0. Refuses negative input.

    `gamma` is a number, or "scale": 1 over twice the sum of the variances of the columns' square
    roots on the training rows.
    """

    gamma: Any = parameter("scale", role="inverse_width")

    def _formula(self, view: View) -> Any:
        return np.exp(-self.gamma * Primitive(Metric.CHI2, (*view, NonNegative("Chi2")))())

    def _spread(self, rows: TrainingRows) -> float:
        # (x − y)²/(x + y) lies between (√x − √y)² and twice that.
        rows = rows.after(NonNegative("Chi2"))
        return 2 * rows.after(_square_roots).total_variance() if rows.total_variance() else 0.0


def _square_roots(table: Table) -> Table:
    return table.with_values(np.sqrt(table.values))


@register("intersection")
@attrs.frozen(kw_only=True, repr=False)
class Intersection(Kernel):
    """Σⱼ min(xⱼ, yⱼ). Refuses negative input."""

    def _formula(self, view: View) -> Expression:
        return Primitive(Metric.MINIMUM, (*view, NonNegative("Intersection")))()


@register("tanimoto")
@attrs.frozen(kw_only=True, repr=False)
class Tanimoto(Kernel):
    """x·y/(‖x‖² + ‖y‖² − x·y), and 0 between zero rows."""

    def _formula(self, view: View) -> Any:
        product: Any = Primitive(Metric.PRODUCT, view)()
        union = Primitive(Metric.SQUARED_DISTANCE, view)() + product
        return product / np.where(union == 0, 1.0, union)


@register("constant")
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
