"""The labels of a frame's columns."""

import datetime
import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

#: A whole number labels a column as it is. Any other label goes by its text.
Names: TypeAlias = tuple[str | int, ...]


def as_name(label: Any) -> str | int:
    """One form for a column's label, whichever library's type it came in."""
    if isinstance(label, str):
        return str(label)
    if isinstance(label, datetime.date | np.datetime64):
        return spell_time(label)
    if isinstance(label, tuple):
        return str(tuple(map(as_name, label)))
    if isinstance(label, numbers.Real) and not isinstance(label, bool) and label % 1 == 0:
        return int(label)  # type: ignore[call-overload, no-any-return]
    return str(label)


def as_names(labels: Sequence[Any]) -> Names:
    """The names for a frame's distinct labels."""
    if set(map(type, labels)) in ({str}, {int}):
        return tuple(labels)
    names = tuple(map(as_name, labels))
    texts = list(map(str, names))
    if len(set(texts)) < len(texts):
        raise ValueError(f'two columns are labelled "{max(texts, key=texts.count)}"; rename one')
    return names


def are_positions(names: Names) -> bool:
    """Whether these are 0, 1, 2, …, as pandas labels the columns unless it is told otherwise."""
    return names[:1] == (0,) and names == tuple(range(len(names)))


def feature_names(names: Names | None) -> Any:
    """scikit-learn's `feature_names_in_`, or `None` where the columns have only numbers."""
    if names is None or not any(isinstance(name, str) for name in names):
        return None
    return np.array(list(map(str, names)), dtype=object)


def spell_time(value: Any) -> str:
    """One spelling for a point in time, whatever its type, unit or time zone."""
    if getattr(value, "tzinfo", None) is not None:
        return spell_time(value.astimezone(datetime.UTC).replace(tzinfo=None)) + "Z"
    return str(np.datetime_as_string(np.datetime64(getattr(value, "asm8", value)), unit="auto"))
