"""Kernels that are a function of the squared Euclidean distance."""

from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

from kernelkit.data.transforms import Circle, Stretch
from kernelkit.formula.expression import Expression, trace
from kernelkit.gram.plan import Metric, Primitive, View
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.standardized import in_own_units
from kernelkit.kernels.validation import (
    NOT_NEGATIVE,
    POSITIVE,
    Condition,
    checked_field,
    parameter,
)
from kernelkit.registry import register


class DistanceKernel(Kernel):
    """The base of kernels f(‖x − y‖²). Subclass it as an attrs class, and define `formula`."""

    __slots__ = ()

    @abstractmethod
    def formula(self, squared_distance: Any) -> Any:
        """The kernel's value, written with arithmetic, NumPy's ufuncs, `np.where` and `np.clip`."""

    def _formula(self, view: View) -> Expression:
        if self._has_period:
            view = in_own_units(view)
        return trace(self.formula, Primitive(Metric.SQUARED_DISTANCE, self._view(view))())

    def _view(self, view: View) -> View:
        return view

    @property
    def _is_stationary(self) -> bool:
        return True


@register("rbf")
@attrs.frozen(kw_only=True, repr=False)
class RBF(DistanceKernel):
    """exp(−γ‖x − y‖²).

    `gamma` is a number, one number for each column, or "scale": 1 over the sum of the columns'
    variances on the training rows.
    """

    gamma: Any = checked_field("scale", "inverse_width", POSITIVE, scales=True, each=NOT_NEGATIVE)

    def formula(self, squared_distance: Any) -> Any:
        return np.exp((-1.0 if isinstance(self.gamma, tuple) else -self.gamma) * squared_distance)

    def _view(self, view: View) -> View:
        if not isinstance(self.gamma, tuple):
            return view
        return (*view, Stretch(tuple(np.sqrt(self.gamma)), "RBF's gamma"))


_SMOOTHNESS: Condition = (
    "0.5, 1.5 or 2.5 (for ν → ∞, use RBF)",
    lambda nu: nu in (0.5, 1.5, 2.5),
)


@register("matern")
@attrs.frozen(kw_only=True, repr=False)
class Matern(DistanceKernel):
    """e⁻ʳ, (1 + r)e⁻ʳ or (1 + r + r²/3)e⁻ʳ for ν = ½, 3/2 or 5/2, with r = √(2ν)‖x − y‖/ℓ.

    `length_scale` is a number, one for each column, or "scale": the root of half the sum of
    the columns' variances on the training rows.
    """

    nu: float = checked_field(1.5, "fixed", _SMOOTHNESS)
    length_scale: Any = checked_field("scale", "width", POSITIVE, scales=True, each=POSITIVE)

    def _view(self, view: View) -> View:
        if not isinstance(self.length_scale, tuple):
            return view
        return (*view, Stretch(tuple(1 / np.array(self.length_scale)), "Matern's length_scale"))

    def formula(self, squared_distance: Any) -> Any:
        scale = 1.0 if isinstance(self.length_scale, tuple) else self.length_scale
        r = np.sqrt(squared_distance) * (np.sqrt(2 * self.nu) / scale)
        if self.nu == 0.5:
            return np.exp(-r)
        r = np.minimum(r, 1e3)  # the value is 0 by then, and ∞ · 0 is not
        return (1 + r if self.nu == 1.5 else 1 + r + r * r * (1 / 3)) * np.exp(-r)


@register("rational_quadratic")
@attrs.frozen(kw_only=True, repr=False)
class RationalQuadratic(DistanceKernel):
    """(1 + ‖x − y‖²/(2αℓ²))^−α.

    `length_scale` is a number, or "scale" as for `Matern`.
    """

    alpha: float = parameter(1.0, role="shape")
    length_scale: Any = parameter("scale", role="width")

    def formula(self, squared_distance: Any) -> Any:
        ratio = squared_distance * (0.5 / self.alpha / self.length_scale / self.length_scale)
        return 1 / (1 + ratio) if self.alpha == 1 else np.exp(-self.alpha * np.log1p(ratio))


@register("periodic")
@attrs.frozen(kw_only=True, repr=False)
class Periodic(DistanceKernel):
    """exp(−2 Σⱼ sin²(π(xⱼ − yⱼ)/p)/ℓ²). Summing by column keeps it Mercer in any dimension.

    The period is in the columns' own unit, even under `standardized()`.
    """

    period: float = parameter(1.0, role="period")
    length_scale: float = checked_field(1.0, "width", POSITIVE)  # on a unit circle, so no "scale"

    def formula(self, squared_distance: Any) -> Any:
        # Between points on unit circles, the squared distance is 4 Σⱼ sin²(π(xⱼ − yⱼ)/p).
        return np.exp(squared_distance * (-0.5 / self.length_scale / self.length_scale))

    def _view(self, view: View) -> View:
        return (*view, Circle(self.period))
