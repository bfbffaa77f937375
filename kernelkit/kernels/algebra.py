"""Operations on kernels' values: sums, products, scalings, powers, exp and normalisation.

An expression is kept in one form: sums and products are flat, a product's scalar factors stand in
front of it, and a scaled sum is a sum of scaled terms. So each term has exactly one weight.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, cast

import attrs
import numpy as np

from kernelkit.errors import NotAKernelError
from kernelkit.fields import Fields
from kernelkit.formula.expression import Expression
from kernelkit.gram.plan import InverseRootDiagonal, Metric, Plan, Primitive, View
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.compound import Compound, Wrapper, bracketed
from kernelkit.kernels.other import Constant
from kernelkit.kernels.validation import NOT_NEGATIVE, POSITIVE, WHOLE, checked, checked_field
from kernelkit.registry import register


@register("sum")
@attrs.frozen(repr=False)
class Sum(Compound):
    """a + b + …"""

    _precedence = 0
    _rule = "a sum of Mercer kernels is one"

    terms: tuple[Kernel, ...]

    @property
    def _parts(self) -> tuple[Kernel, ...]:
        return self.terms

    def _with_parts(self, parts: Sequence[Kernel]) -> Kernel:
        return Sum(tuple(parts))

    def _formula(self, view: View) -> Expression:
        return functools.reduce(operator.add, [term._lower(view) for term in self.terms])

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.terms))

    def save_fields(self) -> dict[str, Any]:
        return {"terms": list(self.terms)}  # a tuple would nest one level deeper

    @classmethod
    def load_fields(cls, fields: Fields) -> Kernel:
        return cls(_several_kernels(fields, "terms"))


@register("product")
@attrs.frozen(repr=False)
class Product(Compound):
    """a · b · …"""

    _precedence = 1
    _rule = "a product of Mercer kernels is one (Schur's product theorem)"

    factors: tuple[Kernel, ...]

    @property
    def _parts(self) -> tuple[Kernel, ...]:
        return self.factors

    def _with_parts(self, parts: Sequence[Kernel]) -> Kernel:
        return Product(tuple(parts))

    def _formula(self, view: View) -> Expression:
        return functools.reduce(operator.mul, [factor._lower(view) for factor in self.factors])

    def __repr__(self) -> str:
        return " * ".join(bracketed(factor, 1) for factor in self.factors)

    def save_fields(self) -> dict[str, Any]:
        return {"factors": list(self.factors)}  # a tuple would nest one level deeper

    @classmethod
    def load_fields(cls, fields: Fields) -> Kernel:
        return cls(_several_kernels(fields, "factors"))


@register("scaled")
@attrs.frozen(repr=False)
class Scaled(Wrapper):
    """weight · k."""

    _precedence = 1
    _rule = "scaling by a number that is not negative keeps the condition"

    weight: float

    def _formula(self, view: View) -> Expression:
        return self.weight * self.kernel._lower(view)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        # Without brackets, the weight would be shared out over a leading sum.
        leading_sum = isinstance(self.kernel, Product) and isinstance(self.kernel.factors[0], Sum)
        return f"{self.weight!r} * {bracketed(self.kernel, 2 if leading_sum else 1)}"

    @classmethod
    def load_fields(cls, fields: Fields) -> Kernel:
        return scale(fields.take("kernel", Kernel), fields.take("weight", float))


@register("power")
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


@register("exp")
@attrs.frozen(repr=False)
class Exponential(Wrapper):
    """exp(k)."""

    _rule = "the exponential is a limit of sums of powers with positive coefficients"

    def _formula(self, view: View) -> Expression:
        return np.exp(self.kernel._lower(view))  # type: ignore[return-value]

    def __repr__(self) -> str:
        return self._method("exp")


@register("normalized")
@attrs.frozen(repr=False)
class Normalized(Wrapper):
    """k(x, y)/√(k(x, x) k(y, y))."""

    _rule = "normalising multiplies by g(x)g(y), which is a Mercer kernel"

    def _formula(self, view: View) -> Expression:
        inner = self.kernel._lower(view)
        return inner * Primitive(Metric.PRODUCT, (InverseRootDiagonal(Plan(inner)),))()  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return self._method("normalized")


def split_weight(kernel: Kernel) -> tuple[float, Kernel]:
    """A term's weight, and the rest of it."""
    return (kernel.weight, kernel.kernel) if isinstance(kernel, Scaled) else (1.0, kernel)


def terms_of(kernel: Kernel) -> tuple[Kernel, ...]:
    """The terms of a sum; any other kernel is its own only term."""
    return kernel.terms if isinstance(kernel, Sum) else (kernel,)


def scale(kernel: Kernel, factor: float) -> Kernel:
    """factor · kernel."""
    if isinstance(kernel, Sum):
        return Sum(tuple(scale(term, factor) for term in kernel.terms))
    weight, rest = split_weight(kernel)
    weight = _amount(weight * _amount(factor, "scale"), "scale")
    return rest if weight == 1 else Scaled(rest, weight)


def add(first: Kernel | float, second: Kernel | float) -> Kernel:
    """The sum. A number adds a constant term, unless it is 0."""
    a, b = (
        x if isinstance(x, Kernel) else Constant(value=x) if _amount(x, "offset") else None
        for x in (first, second)
    )
    if a is None or b is None:
        return cast(Kernel, a or b)
    return Sum(terms_of(a) + terms_of(b), joined=(a, b))


def multiply(kernel: Kernel, other: Kernel | float) -> Kernel:
    """The product with a kernel or a number."""
    if not isinstance(other, Kernel):
        return scale(kernel, other)
    (first_weight, a), (second_weight, b) = split_weight(kernel), split_weight(other)
    first, second = (x.factors if isinstance(x, Product) else (x,) for x in (a, b))
    return scale(Product(first + second, joined=(a, b)), first_weight * second_weight)


def divide(kernel: Kernel, divisor: Kernel | float) -> Kernel:
    """The quotient by a number."""
    if isinstance(divisor, Kernel):
        raise NotAKernelError("a quotient of kernels need not be a Mercer kernel")
    return scale(kernel, 1 / checked(_amount(divisor, "divisor"), "a kernel's divisor", POSITIVE))


def _several_kernels(fields: Fields, name: str) -> tuple[Kernel, ...]:
    parts = fields.items(name, Kernel)
    fields.require(len(parts) > 1, name, "hold two kernels or more")
    return tuple(parts)


def _amount(value: float, role: str) -> float:
    if not isinstance(value, str) and value is not None and value < 0:
        raise ValueError(
            f"a kernel's {role} can't be negative ({value}): the result need not be a Mercer kernel"
        )
    return float(checked(value, f"a kernel's {role}", NOT_NEGATIVE))
