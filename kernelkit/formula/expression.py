"""A value that records the NumPy ufuncs applied to it."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

#: Operations without operands: a value that varies from entry to entry, and one that does not.
INPUT, NUMBER = "input", "number"

_LARGEST_UNROLLED_POWER = 2**16
_GIVE_MASKS = {
    np.less,
    np.less_equal,
    np.greater,
    np.greater_equal,
    np.equal,
    np.not_equal,
    np.logical_and,
    np.logical_or,
    np.logical_not,
    np.bitwise_and,
    np.bitwise_or,
    np.invert,
}
_KEEP_MASKS = {np.multiply, np.maximum, np.minimum, np.absolute, np.where}
_HOW_TO_WRITE = (
    "a formula is traced once, not run on arrays, so write it with arithmetic, NumPy's ufuncs "
    "(np.exp, np.sqrt, np.maximum, ...), np.where and np.clip, or use kk.Function"
)


class Expression(NDArrayOperatorsMixin):
    """A node of a formula: `operation` applied to `operands`, or a leaf that holds `value`.

    `label` is whatever the node should be called in an error message.
    """

    __slots__ = ("is_mask", "label", "operands", "operation", "value")

    def __init__(
        self, operation: Any, operands: tuple[Expression, ...] = (), value: Any = None
    ) -> None:
        self.operation = operation
        self.operands = operands
        self.value = value
        self.label: object = None
        # Whether NumPy would give it the type bool.
        sources = operands[1:] if operation is np.where else operands
        masks = [operand.is_mask for operand in sources]
        self.is_mask: bool = operation in _GIVE_MASKS or (operation in _KEEP_MASKS and all(masks))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # `a += b` arrives with out=(a,). Returning a new node rebinds the name, as for a float.
        options.pop("out", None)
        if method != "__call__" or options or ufunc.nout != 1 or ufunc.signature:
            raise TypeError(f"{ufunc.__name__}.{method} can't be traced: {_HOW_TO_WRITE}")
        operands = tuple(map(as_expression, inputs))
        if ufunc in (np.power, np.float_power):
            return _power(*operands)
        if ufunc is np.add and all(operand.is_mask for operand in operands):
            ufunc = np.logical_or  # as in NumPy
        return Expression(ufunc, operands)

    def astype(self, kind: Any) -> Any:
        if np.dtype(kind).kind != "f":
            self._refuse()
        return 1.0 * self

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where and len(args) == 3:
            return Expression(np.where, tuple(map(as_expression, args)))
        if function is np.clip:
            return self.clip(*args[1:], **options)
        if function in (np.zeros_like, np.ones_like):
            return as_expression(function(0.0).item())
        if function is np.sinc:
            return np.where(self == 0, 1.0, np.sin(np.pi * self) / (np.pi * self))
        raise TypeError(f"np.{function.__name__} can't be traced: {_HOW_TO_WRITE}")

    def clip(self, min: Any = None, max: Any = None) -> Any:
        clipped = self if min is None else np.maximum(self, min)
        return clipped if max is None else np.minimum(clipped, max)

    def _refuse(self, *args: Any, **options: Any) -> Any:
        raise TypeError(f"`if`, `math`, indexing and arrays can't be traced: {_HOW_TO_WRITE}")

    __bool__ = __float__ = __array__ = __getitem__ = __setitem__ = _refuse


def variable(key: Hashable) -> Expression:
    """An input of a formula. Inputs with equal keys are the same input."""
    return Expression(INPUT, value=key)


def as_expression(value: Any) -> Expression:
    """Wrap a number; leave an expression alone."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise TypeError(
            f"a formula works on single real numbers, and got a {type(value).__name__}; "
            + _HOW_TO_WRITE
        )
    return Expression(NUMBER, value=float(value))


def trace(formula: Callable[[Any], Any], argument: Expression) -> Expression:
    """Record what `formula` does to its argument."""
    try:
        return as_expression(formula(argument))
    except TypeError as error:
        raise TypeError(f"in {formula.__qualname__}: {error}") from error
    except AttributeError as error:
        if not isinstance(error.obj, Expression):
            raise
        raise TypeError(
            f"in {formula.__qualname__}: .{error.name} can't be traced: {_HOW_TO_WRITE}"
        ) from error


def walk(root: Expression) -> Iterator[Expression]:
    """Yield each node once, operands first. A loop, since a long sum is a deep graph."""
    seen: set[int] = set()
    stack = [(root, False)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            stack.append((node, True))
            stack.extend((operand, False) for operand in reversed(node.operands))


def _power(base: Expression, exponent: Expression) -> Any:
    """Turn whole and half powers into products and roots, which are faster and more exact."""
    power = exponent.value
    if (
        exponent.operation is not NUMBER
        or not (2 * power).is_integer()
        or not 0 < abs(power) <= _LARGEST_UNROLLED_POWER
    ):
        return Expression(np.power, (base, exponent))
    if power < 0:
        return 1.0 / _power(base, as_expression(-power))
    if power == 0.5:
        return np.sqrt(base)
    if not power.is_integer():
        return np.sqrt(base) * _power(base, as_expression(power - 0.5))
    if power == 1:
        return base
    half = _power(base, as_expression(power // 2))
    return half * half * base if power % 2 else half * half
