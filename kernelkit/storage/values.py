"""Records for the plain values that parameters, labels and categories can be."""

import datetime
from collections import Counter, OrderedDict
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any
from uuid import UUID

import numpy as np

from kernelkit.data.categories import Label
from kernelkit.fields import NONE, Fields
from kernelkit.storage.container import is_plain
from kernelkit.storage.tree import Record

#: By the kind of a NumPy scalar, the Python type that holds its value.
_HELD_AS = {"b": bool, "f": float, "U": str, "S": bytes} | dict.fromkeys("iuMm", int)
_SCALARS = tuple(kind for kind in set(np.sctypeDict.values()) if np.dtype(kind).kind in _HELD_AS)
_MT_WORDS = 624


def _as_text(
    tag: str,
    kinds: tuple[type | str, ...],
    parse: Callable[[str], Any],
    spell: Callable[[Any], str] = str,
) -> Record:
    return Record(
        tag, kinds, lambda value: {"text": spell(value)}, lambda f: parse(f.take("text", str))
    )


def _as_items(tag: str, kind: type, listed: Callable[[Any], list[Any]]) -> Record:
    return Record(
        tag, (kind,), lambda value: {"items": listed(value)}, lambda f: kind(f.take("items", list))
    )


def _as_integers(tag: str, kind: type, *names: str, also: tuple[str, ...] = ()) -> Record:
    return Record(
        tag,
        (kind, *also),
        lambda value: {name: int(getattr(value, name)) for name in names},
        lambda fields: kind(*(fields.take(name, int) for name in names)),
    )


def _scalar_dtype(value: Any) -> str:
    dtype = getattr(value, "asm8", value).dtype
    return {"U": "<U1", "S": "|S1"}.get(dtype.kind) or str(dtype.str.replace(">", "<"))


def _scalar_fields(value: Any) -> dict[str, Any]:
    value = getattr(value, "asm8", value)
    if value.dtype.kind in "US":  # `item` would drop NULs from the end
        plain = bytes(list(value)) if value.dtype.kind == "S" else "".join(value)
    else:
        plain = (value.astype(np.int64) if value.dtype.kind in "Mm" else value).item()
    return {"dtype": _scalar_dtype(value), "value": plain}


def _scalar(fields: Fields) -> Any:
    spelling = fields.take("dtype")
    fields.require(is_plain(spelling), "dtype", "be one that the format allows")
    dtype = np.dtype(spelling)
    value = fields.take("value", _HELD_AS[dtype.kind])
    return np.int64(value).astype(dtype) if dtype.kind in "Mm" else dtype.type(value)


def _needs_numpy(value: Any) -> bool:
    """Whether a scalar is NumPy's, or a time of pandas that Python's own types can't hold."""
    if isinstance(value, np.generic):
        return is_plain(_scalar_dtype(value))
    if isinstance(value, datetime.timedelta):
        return bool(getattr(value, "nanoseconds", 0))
    return bool(value.nanosecond) and value.tzinfo is None


def _random_fields(generator: Any) -> dict[str, Any]:
    _, key, position, has_normal, normal = generator.get_state()
    return {"key": key, "position": position, "normal": normal if has_normal else None}


def _random_state(fields: Fields) -> Any:
    key, generator = fields.array("key", "uint32", _MT_WORDS), np.random.RandomState(0)
    fields.require(key[1:].any(), "key", "not be all zeros")
    position = fields.whole("position", 0, _MT_WORDS)  # NumPy would read wherever it points
    normal = fields.take("normal", float, NONE)
    generator.set_state(("MT19937", key, position, int(normal is not None), normal or 0.0))
    return generator


RECORDS = [
    _as_text("float", (float,), float),
    _as_text("decimal", (Decimal,), Decimal),
    _as_text("bytes", (bytes,), bytes.fromhex, bytes.hex),
    _as_text("uuid", (UUID,), UUID),
    _as_text("label", (Label, "pandas.Interval", "pandas.Period"), Label),
    _as_text("date", (datetime.date,), datetime.date.fromisoformat),
    _as_text("time", (datetime.time,), datetime.time.fromisoformat),
    Record(
        "scalar",
        (*_SCALARS, "pandas.Timestamp", "pandas.Timedelta"),
        _scalar_fields,
        _scalar,
        _needs_numpy,
    ),
    _as_text(
        "datetime", (datetime.datetime, "pandas.Timestamp"), datetime.datetime.fromisoformat
    )._replace(when=lambda value: not getattr(value, "nanosecond", 0)),
    _as_integers(
        "duration",
        datetime.timedelta,
        "days",
        "seconds",
        "microseconds",
        also=("pandas.Timedelta",),
    ),
    _as_integers("fraction", Fraction, "numerator", "denominator"),
    _as_integers("range", range, "start", "stop", "step"),
    _as_items("tuple", tuple, list),
    _as_items("set", set, partial(sorted, key=repr)),
    _as_items("frozenset", frozenset, partial(sorted, key=repr)),
    Record(
        "dict",
        (dict, OrderedDict, Counter),
        lambda mapping: {"keys": list(mapping), "values": list(mapping.values())},
        lambda f: dict(zip(f.take("keys", list), f.take("values", list), strict=True)),
    ),
    Record(
        "random_state",
        (np.random.RandomState,),
        _random_fields,
        _random_state,
        lambda generator: generator.get_state(legacy=False)["bit_generator"] == "MT19937",
    ),
]
