"""Fields for kernels' parameters, checked on construction and stored as plain Python numbers."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

#: What a parameter must be: the words for it, and the test.
Condition = tuple[str, Callable[[float], bool]]

ANYTHING: Condition = ("any value", lambda value: True)
FINITE: Condition = ("a finite number", lambda value: True)
POSITIVE: Condition = ("a finite number above 0", lambda value: value > 0)
NOT_NEGATIVE: Condition = ("a finite number that is not negative", lambda value: value >= 0)
SHARE: Condition = ("a number above 0 and at most 1", lambda value: 0 < value <= 1)
WHOLE: Condition = ("a whole number of at least 1", lambda value: value >= 1 and value % 1 == 0)


class _UnknownWordError(TypeError, ValueError):
    """Text in place of a width: a misspelt "scale", or a number of the wrong type."""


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


#: Each role of a parameter, and what a value in that role must be.
ROLES: dict[str, Condition] = {
    "width": POSITIVE,
    "inverse_width": POSITIVE,
    "weight": NOT_NEGATIVE,
    "period": POSITIVE,
    "shape": POSITIVE,
    "offset": FINITE,
    "fixed": ANYTHING,
}

#: What "scale" becomes, given the rows' spread. The two give the same Gaussian: γ = 1/(2ℓ²).
SCALE_RULES: dict[str, Callable[[float], float]] = {
    "width": lambda spread: math.sqrt(spread / 2),
    "inverse_width": lambda spread: 1 / spread,
}

#: The roles of plain attrs fields with these customary names.
_ROLES_BY_NAME = {
    "gamma": "inverse_width",
    "length_scale": "width",
    "width": "width",
    "sigma": "width",
    "bandwidth": "width",
}


def parameter(default: Any, role: str) -> Any:
    """An attrs field of a kernel. Its role says what it must be, and how it is tuned.

    Parameters
    ----------
    default : its value unless another is given. Either kind of width may be "scale", which is
        resolved on the training rows.
    role : one of
        "width", a length: the formula divides the distance by it;
        "inverse_width", a factor on the formula's argument, as RBF's gamma is;
        "weight", a factor on a term, which may be 0;
        "period", a length after which the kernel repeats;
        "shape", any other positive number;
        "offset", any real number;
        "fixed", a value of any type that is never tuned.
    """
    if role not in ROLES:
        raise ValueError(f"a parameter's role must be one of {list(ROLES)}, not {role!r}")
    return checked_field(default, role, ROLES[role], scales=role in SCALE_RULES)


def checked_field(
    default: Any,
    role: str,
    condition: Condition,
    scales: bool = False,
    each: Condition | None = None,
) -> Any:
    """As `parameter`, under any condition.

    If it `scales`, it may be "scale". Given the condition on `each`, it may hold a value a column.
    """

    def convert(value: Any, kernel: Any, field: Any) -> Any:
        name = f"{type(kernel).__name__}'s {field.name}"
        if condition is ANYTHING:
            return value
        if scales and isinstance(value, str):
            if value != "scale":
                raise _UnknownWordError(f'{name} must be "scale" or numbers, not {value!r}')
            return "scale"
        if each is None or np.ndim(value) == 0:
            return checked(value, name, condition)
        if np.ndim(value) > 1 or not len(value):
            raise ValueError(f"{name} must hold one value a column, not shape {np.shape(value)}")
        return tuple(checked(number, f"each value of {name}", each) for number in value)

    converter = attrs.Converter(convert, takes_self=True, takes_field=True)
    return attrs.field(default=default, converter=converter, metadata={"role": role})


def role_of(field: Any, value: Any) -> str | None:
    """The role that a kernel's field declares, else the one that its name suggests."""
    if "role" in field.metadata:
        return str(field.metadata["role"])
    numeric = is_number(value) or isinstance(value, tuple)
    return _ROLES_BY_NAME.get(field.alias) if numeric else None
