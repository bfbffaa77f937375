"""One product Σᵢⱼ Wᵢⱼ ∂Kᵢⱼ/∂θ for all the continuous parameters θ of a kernel.

A formula may do anything with its parameters while it is traced. So each parameter is moved a
little and the formula traced again, which shows how its numbers and its maps depend on it.
The chain rule does the rest, in one pass over the entries. Where it can't, as for the decay of
`Subsequence`, two whole matrices are subtracted.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.gram.bind import bind
from kernelkit.gram.parameter_gradient import (
    coordinates_of,
    is_differentiable,
    number_keys,
    plan_gradient,
)
from kernelkit.gram.plan import InverseRootDiagonal, Plan
from kernelkit.gram.points import Points
from kernelkit.kernels.algebra import Sum
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.parameters import continuous_parameters, part_names
from kernelkit.learning.coordinates import plain

#: The step of a difference. It goes down, since a value may sit on an upper limit such as 1.
_STEP = -1e-7

#: Each parameter is first moved by a multiple of this, which no result can show. Then no two share
#: a map because they are equal, and none sits on a special case such as α = 1.
_TIE_BREAK = -(2.0**-48)


class _Link(NamedTuple):
    """How a part of a plan moves with a parameter, or with the `element` of it."""

    name: str
    element: Any
    key: Any
    rate: Any


class Derivative:
    """The derivatives of a resolved kernel for the parameters `names`, at their present values.

    They are taken with respect to a parameter's logarithm, and for an offset to the offset itself.
    The name "weight" is the factor on a kernel that is not a sum.
    """

    def __init__(self, kernel: Kernel, names: Collection[str]) -> None:
        terms = {"": kernel}
        if isinstance(kernel, Sum):  # short formulas are traced sooner, and share compiled code
            prefixes = [f"{name}__" for name in part_names(kernel.terms)]
            terms = dict(zip(prefixes, kernel.terms, strict=True))
        self.terms = {
            prefix: _Term(term, [n.removeprefix(prefix) for n in names if n.startswith(prefix)])
            for prefix, term in terms.items()
            if any(name.startswith(prefix) for name in names)
        }

    def weighted_sum(self, table: Table, triangle: Floats) -> dict[str, Floats]:
        """Σ triangleᵢⱼ ∂Kᵢⱼ/∂θ among the rows of `table`, as a vector for each parameter.

        `triangle` has zeros below its diagonal. For a symmetric W, it is W's diagonal and twice
        what lies above that.
        """
        points = Points(table)
        triangle = np.ascontiguousarray(triangle, dtype=np.float64)
        return {
            prefix + name: gradient
            for prefix, term in self.terms.items()
            for name, gradient in term.weighted_sum(points, triangle).items()
        }


class _Term:
    """A kernel's plan, and its links to the parameters."""

    def __init__(self, kernel: Kernel, names: list[str]) -> None:
        parameters = continuous_parameters(kernel)
        self.offsets = {name for name in names if parameters[name].role == "offset"}
        self.values = {
            name: self._moved(name, np.array(parameters[name].value, float), _TIE_BREAK * number)
            for number, name in enumerate(names, 1)
        }
        self.kernel = kernel.with_params(**{n: plain(v) for n, v in self.values.items()})
        self.plan = Plan(self.kernel._lower(()))
        self.links: list[_Link] = []
        self.differenced: list[str] = []
        for name in names:
            try:
                self.links += list(self._links_of(name))
            except _NoChainRuleError:
                self.differenced.append(name)

    def weighted_sum(self, points: Points, triangle: Floats) -> dict[str, Floats]:
        gradients = {name: np.zeros(value.size) for name, value in self.values.items()}
        found = plan_gradient(self.plan, points, triangle, {link.key for link in self.links})
        for name, element, key, rate in self.links:
            gradients[name][element] += rate * found[key]
        if self.differenced:
            block = bind(self.plan, points).block()
        for name in self.differenced:
            for element in range(self.values[name].size):
                change = bind(self._stepped(name, element), Points(points.table)).block() - block
                gradients[name][element] = np.vdot(triangle, change) / _STEP
        return gradients

    def _moved(self, name: str, value: Floats, step: Any) -> Floats:
        return value + step if name in self.offsets else value * np.exp(step)  # type: ignore[no-any-return]

    def _stepped(self, name: str, element: Any) -> Plan:
        """The plan after a step in some elements of a parameter."""
        value = self.values[name]
        steps = np.zeros(value.size)
        steps[element] = _STEP
        moved = plain(self._moved(name, value, steps.reshape(value.shape)))
        return Plan(self.kernel.with_params(**{name: moved})._lower(()))

    def _links_of(self, name: str) -> Iterator[_Link]:
        """A map's coordinates follow a vector element by element, so one step shows them all."""
        size = self.values[name].size
        numbers, maps = _rates(self.plan, self._stepped(name, slice(None)))
        for each, rate in maps.items():
            if len(rate) != size:
                raise _NoChainRuleError
            yield _Link(name, slice(None), each, rate)
        for element in range(size if numbers or not maps else 0):
            if size > 1:
                numbers = _rates(self.plan, self._stepped(name, element))[0]
            yield from (_Link(name, element, key, rate) for key, rate in numbers.items())


class _NoChainRuleError(Exception):
    """A step in a parameter changes more than the chain rule can follow."""


def _rates(plan: Plan, stepped: Plan) -> tuple[dict[int, float], dict[Any, Floats]]:
    """How fast a step moves the plan's numbers, and the coordinates of its maps."""
    if stepped.program.steps != plan.program.steps:
        raise _NoChainRuleError
    pairs = zip(number_keys(plan), plan.program.numbers, stepped.program.numbers, strict=True)
    numbers = {key: (new - old) / _STEP for key, old, new in pairs if new != old}
    maps = {}
    for old, new in zip(plan.primitives, stepped.primitives, strict=True):
        if old.measure != new.measure or len(old.view) != len(new.view):
            raise _NoChainRuleError
        for position, (before, after) in enumerate(zip(old.view, new.view, strict=True)):
            if before == after or isinstance(before, InverseRootDiagonal):
                continue  # a nested plan is made of the numbers and maps of the whole
            if not is_differentiable(old, position):
                raise _NoChainRuleError
            maps[before] = (coordinates_of(after) - coordinates_of(before)) / _STEP
    return numbers, maps
