"""Fields for kernels' parameters, checked on construction and stored as plain Python numbers."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

#: What a parameter must be: the words for it, and the test.
Condition = tuple[str, Callable[[float], bool]]

FINITE: Condition = ("a finite number", lambda value: True)
POSITIVE: Condition = ("a finite number above 0", lambda value: value > 0)
NOT_NEGATIVE: Condition = ("a finite number that is not negative", lambda value: value >= 0)
SHARE: Condition = ("a number above 0 and at most 1", lambda value: 0 < value <= 1)
WHOLE: Condition = ("a whole number of at least 1", lambda value: value >= 1 and value % 1 == 0)


def is_number(value: Any) -> bool:
    """Whether this is one real number, NumPy's included."""
    if isinstance(value, np.ndarray):
        return value.ndim == 0 and value.dtype.kind in "iuf"
    return isinstance(value, numbers.Real)


def checked(value: Any, name: str, condition: Condition) -> Any:
    """`value` as a Python number, or an error that says what `name` must be."""
    words, holds = condition
    if not is_number(value) or isinstance(value, bool):
        raise TypeError(f"{name} must be {words}, not {value!r}")
    if not (math.isfinite(value) and holds(value)):
        raise ValueError(f"{name} must be {words}, not {value}")
    return int(value) if condition is WHOLE else float(value)


def parameter(default: float, condition: Condition) -> Any:
    """An attrs field for a parameter that is one number."""

    def convert(value: Any, kernel: Any, field: Any) -> Any:
        return checked(value, f"{type(kernel).__name__}'s {field.name}", condition)

    converter = attrs.Converter(convert, takes_self=True, takes_field=True)
    return attrs.field(default=default, converter=converter)
