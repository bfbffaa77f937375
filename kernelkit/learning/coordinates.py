"""A kernel's free parameters as one vector, which is 0 at the start and has no unit."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.kernels.parameters import continuous_parameters, isolated_parts
from kernelkit.mercer.proof import doubts

_PROBE = 1e-6


class Axis(NamedTuple):
    """One parameter: its value at the start, and its `place` in the vector.

    A coordinate x multiplies the start by exp(unit · x), or `is_additive` and adds unit · x.
    """

    role: str
    start: Floats
    place: slice
    unit: float = 1.0
    is_additive: bool = False

    def value(self, x: Floats) -> Floats:
        """The parameter at a point."""
        step = self.unit * x[self.place].reshape(self.start.shape)
        return self.start + step if self.is_additive else self.start * np.exp(step)


class Coordinates:
    """The parameters `names` of a resolved kernel. A few `rows` show what is a long step in each.

    A parameter that can't be moved without an error or a jump is left out.
    """

    def __init__(self, kernel: Kernel, names: Iterable[str], rows: Table) -> None:
        self.kernel = kernel
        self.axes: dict[str, Axis] = {}
        self.size = 0
        parameters = continuous_parameters(kernel)
        for name in names:
            value, role = parameters[name]
            place = slice(self.size, self.size + np.size(value))
            axis = Axis(str(role), np.array(value, dtype=np.float64), place)
            if role in ("period", "offset", "shape"):
                axis = self._measured(name, axis, rows)
            if axis.unit:
                self.axes[name] = axis
                self.size = place.stop

    def kernel_at(self, x: Floats) -> Kernel:
        """The kernel at a point. Any further coordinates are ignored."""
        values = {name: plain(axis.value(x)) for name, axis in self.axes.items()}
        return self.kernel.with_params(**values) if values else self.kernel

    def gradient(self, x: Floats, derivatives: dict[str, Floats]) -> Floats:
        """The result of `Derivative.weighted_sum` at a point, as a vector."""
        gradient = np.zeros(self.size)
        for name, axis in self.axes.items():
            gradient[axis.place] = axis.unit * derivatives[name]
            if axis.role == "offset" and not axis.is_additive:
                gradient[axis.place] *= axis.value(x)
        return gradient

    def _measured(self, name: str, axis: Axis, rows: Table) -> Axis:
        """The axis with the unit that changes its base kernel by about as much as that varies."""
        prefix, _, field = name.rpartition("__")
        part = isolated_parts(self.kernel).get(prefix and f"{prefix}__")
        if part is None:  # it belongs to a wrapper
            return axis
        try:
            if axis.role == "offset":  # one that a proof needs positive, such as coef0, stays so
                negative = part.with_params(**{field: plain(np.full_like(axis.start, -1.0))})
                axis = axis._replace(is_additive=len(doubts(negative)) <= len(doubts(part)))
            moved = part.with_params(
                **{field: plain(axis.value(np.full(axis.place.stop, -_PROBE)))}
            )
            before, after = (bind_kernel(each, rows).gram().block() for each in (part, moved))
        except ValueError:
            return axis._replace(unit=0.0)
        change, spread = np.std(after - before), np.std(before)
        if not 0 < change < 0.3 * spread:
            return axis._replace(unit=0.0 if change else 1.0)
        unit = float(_PROBE * spread / change)
        return axis._replace(unit=unit if axis.is_additive else min(1.0, unit))


def free_names(kernel: Kernel, fixed: Collection[str]) -> list[str]:
    """The continuous parameters, but for those that are `fixed`, or belong to a part that is.

    A name may also be given as a learner spells it, under "kernel".
    """
    known = kernel.get_params() | continuous_parameters(kernel)

    def covers(given: str, name: str) -> bool:
        spellings = (f"{name}__", f"kernel__{name}__")
        return any(each.startswith(f"{given}__") for each in spellings)

    for given in fixed:
        if not any(covers(given, name) for name in known):
            raise ValueError(f"fixed has {given!r}, but the kernel's parameters are {list(known)}")
    names = continuous_parameters(kernel)
    return [name for name in names if not any(covers(given, name) for given in fixed)]


def plain(value: Floats) -> float | tuple[float, ...]:
    """An array as the value of a parameter."""
    return tuple(value.tolist()) if value.ndim else float(value)
