"""Kernels that are a function of the squared Euclidean distance."""

from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.moments import Moments, column_moments
from kernelkit.data.table import Table
from kernelkit.data.transforms import Circle, Stretch
from kernelkit.formula.expression import Expression, trace
from kernelkit.gram.plan import Metric, Primitive, View
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.standardized import in_own_units
from kernelkit.kernels.validation import (
    NOT_NEGATIVE,
    POSITIVE,
    Condition,
    checked,
    checked_field,
    parameter,
)


class DistanceKernel(Kernel):
    """The base of kernels f(‖x − y‖²). Subclass it as an attrs class, and define `formula`."""

    __slots__ = ()

    @abstractmethod
    def formula(self, squared_distance: Any) -> Any:
        """The kernel's value, written with arithmetic, NumPy's ufuncs, `np.where` and `np.clip`."""

    def _formula(self, view: View) -> Expression:
        return trace(self.formula, Primitive(Metric.SQUARED_DISTANCE, self._view(view))())

    def _view(self, view: View) -> View:
        return view

    @property
    def _is_stationary(self) -> bool:
        return True


def _one_or_each(value: Any, name: str, each: Condition) -> Any:
    """A positive number, or a tuple with a number for each column."""
    if np.ndim(value) == 0:
        return checked(value, name, POSITIVE)
    if np.ndim(value) > 1 or not len(value):
        raise ValueError(f"{name} must hold one value a column, not shape {np.shape(value)}")
    return tuple(checked(number, f"each value of {name}", each) for number in value)


def _gamma(value: Any) -> Any:
    if isinstance(value, str) and value != "scale":
        raise ValueError(f'RBF\'s gamma must be "scale" or numbers, not {value!r}')
    return "scale" if isinstance(value, str) else _one_or_each(value, "RBF's gamma", NOT_NEGATIVE)


def _length_scale(value: Any) -> Any:
    return _one_or_each(value, "Matern's length_scale", POSITIVE)


@attrs.frozen(kw_only=True, repr=False)
class RBF(DistanceKernel):
    """exp(−γ‖x − y‖²).

    `gamma` is a number, one number for each column, or "scale": 1 over the sum of the columns'
    variances on the training rows.
    """

    gamma: Any = attrs.field(default="scale", converter=_gamma, metadata={"role": "inverse_width"})

    def formula(self, squared_distance: Any) -> Any:
        return np.exp((-1.0 if isinstance(self.gamma, tuple) else -self.gamma) * squared_distance)

    def _view(self, view: View) -> View:
        if not isinstance(self.gamma, tuple):
            return view
        return (*view, Stretch(tuple(np.sqrt(self.gamma)), "RBF's gamma"))

    @property
    def _is_resolved(self) -> bool:
        return bool(self.gamma != "scale")

    def _resolve(self, table: Table, weights: Floats | None) -> Kernel:
        if self._is_resolved:
            return self
        return self._with_moments(self._moments_of(table, weights), table.names)

    def _moments_of(self, table: Table, weights: Floats | None) -> Moments:
        return column_moments(table.numbers(), weights)

    def _with_moments(self, moments: Moments, names: tuple[str, ...] | None) -> Kernel:
        spread = moments.variance.sum()
        return attrs.evolve(self, gamma=1 / spread if spread else 1.0)


_SMOOTHNESS: Condition = (
    "0.5, 1.5 or 2.5 (for ν → ∞, use RBF)",
    lambda nu: nu in (0.5, 1.5, 2.5),
)


@attrs.frozen(kw_only=True, repr=False)
class Matern(DistanceKernel):
    """e⁻ʳ, (1 + r)e⁻ʳ or (1 + r + r²/3)e⁻ʳ for ν = ½, 3/2 or 5/2, with r = √(2ν)‖x − y‖/ℓ.

    `length_scale` is a number, or one for each column.
    """

    nu: float = checked_field(1.5, "fixed", _SMOOTHNESS)
    length_scale: Any = attrs.field(
        default=1.0, converter=_length_scale, metadata={"role": "width"}
    )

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


@attrs.frozen(kw_only=True, repr=False)
class RationalQuadratic(DistanceKernel):
    """(1 + ‖x − y‖²/(2αℓ²))^−α."""

    alpha: float = parameter(1.0, role="shape")
    length_scale: float = parameter(1.0, role="width")

    def formula(self, squared_distance: Any) -> Any:
        ratio = squared_distance * (0.5 / self.alpha / self.length_scale / self.length_scale)
        return 1 / (1 + ratio) if self.alpha == 1 else np.exp(-self.alpha * np.log1p(ratio))


@attrs.frozen(kw_only=True, repr=False)
class Periodic(DistanceKernel):
    """exp(−2 Σⱼ sin²(π(xⱼ − yⱼ)/p)/ℓ²). Summing by column keeps it Mercer in any dimension."""

    period: float = parameter(1.0, role="period")
    length_scale: float = parameter(1.0, role="width")

    def formula(self, squared_distance: Any) -> Any:
        # Between points on unit circles, the squared distance is 4 Σⱼ sin²(π(xⱼ − yⱼ)/p).
        return np.exp(squared_distance * (-0.5 / self.length_scale / self.length_scale))

    def _view(self, view: View) -> View:
        return (*in_own_units(view), Circle(self.period))
