"""Keys that tell values apart: as categories, and as the content of rows.

An object's text is never its identity, since different objects may print alike.
"""

import datetime
import hashlib
import math
import numbers
from decimal import Decimal
from typing import Any
from uuid import UUID

import attrs
import numpy as np

from kernelkit.data.labels import spell_time
from kernelkit.data.table import Table, as_dense
from kernelkit.data.transforms import RelativeMap

#: From here on, one float64 stands for several whole numbers.
EXACT_BELOW = 2**53


class Label:
    """A saved interval or period of pandas. Its text is all of its value."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Label) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)


_NUMBER = numbers.Real | Decimal | np.bool_
_DURATION = datetime.timedelta | np.timedelta64
_DATE = datetime.date | np.datetime64
_PRINTED_IN_FULL = bytes | UUID | datetime.time | Label
_PLAIN = str | _NUMBER | _DURATION | _DATE | _PRINTED_IN_FULL | None

#: No value of one kind equals a value of another. NumPy's durations are numbers too, so lead.
_KINDS: dict[str, Any] = {
    "text": str,
    "durations": _DURATION,
    "numbers": _NUMBER,
    "dates": _DATE,
    "bytes": bytes,
}


def category_keys(table: Table, position: int) -> Any:
    """A 64-bit key for each value in a column. Equal values of any type have equal keys."""
    if position not in table.other:
        return _number_keys(as_dense(table.select([position]).values)[:, 0])
    return _keys(table.other[position].tolist())


def all_category_keys(table: Table) -> Any:
    """The `category_keys` of all columns, side by side."""
    keys = _number_keys(as_dense(table.values))
    for position in table.other:
        keys[:, position] = category_keys(table, position)
    return keys


def refuse_inexact(table: Table) -> None:
    """Refuse numbers that are too large to stand for categories."""
    advice = "float64 can't tell such categories apart; pass them as strings"
    table.refuse(lambda values: np.abs(values) >= EXACT_BELOW, "value", "2⁵³ or more; ", advice)


def content_keys(table: Table, position: int) -> Any:
    """Keys for a column of objects, equal only where no function could tell the values apart.

    A value that is not plain data is known only by its row, so it never equals another.
    """
    values = table.other[position].tolist()
    if all(map(_is_plain_type, set(map(type, values)))):
        return _keys(values)
    plain = np.fromiter(map(_is_plain, values), dtype=bool, count=len(values))
    keys = mix(table.origins.astype(np.uint64) + np.uint64(1))
    keys[plain] = _keys(table.other[position][plain].tolist())
    return keys


def mix(keys: Any) -> Any:
    """The finishing step of Steele, Lea and Flood's SplitMix64: a bijection that scatters bits."""
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> 31)


@attrs.frozen
class SameKinds(RelativeMap):
    """Refuse a column whose categories could not match because of their type, as 7 and "7"."""

    def __call__(self, table: Table, reference: Table) -> Table:
        if table is reference or table.width != reference.width:
            return table
        for position in sorted({*table.other, *reference.other}):
            if _first_kind(table, position) != _first_kind(reference, position):
                _require_common_kind(table, reference, position)
        return table


def _require_common_kind(table: Table, reference: Table, position: int) -> None:
    given, expected = _present(table, position), _present(reference, position)
    kinds, expected_kinds = set(map(_kind, given)), set(map(_kind, expected))
    if not kinds or not expected_kinds or kinds & expected_kinds:
        return
    # Either side may be a part of a column that mixes ids with words such as "other".
    may_be_mixed = position in table.other and position in reference.other
    are_ids = (kinds | expected_kinds).isdisjoint(("objects", "bytes"))
    if may_be_mixed and are_ids and (_are_words(given) or _are_words(expected)):
        return
    raise ValueError(
        f"{table.describe(position)} holds {_examples(given)}, but the rows that it is compared "
        f"with hold {_examples(expected)}, so no category could match; convert one to the other"
    )


def _present(table: Table, position: int) -> list[Any]:
    """A column's values that are not missing."""
    if position in table.other:
        return [value for value in table.other[position] if value is not None]
    found = np.unique(as_dense(table.select([position]).values))
    return [int(each) if each.is_integer() else each for each in found[~np.isnan(found)].tolist()]


def _first_kind(table: Table, position: int) -> str:
    if position not in table.other:
        return "numbers"
    return _kind(next((value for value in table.other[position] if value is not None), None))


def _kind(value: Any) -> str:
    for name, kind in _KINDS.items():
        if isinstance(value, kind):
            return name
    return "objects"


def _are_words(values: list[Any]) -> bool:
    return all(isinstance(value, str) and not any(map(str.isdigit, value)) for value in values)


def _examples(values: list[Any]) -> str:
    return f"{_kind(values[0])} ({type(values[0]).__name__}, such as {values[0]!r:.40})"


def _is_plain_type(kind: type) -> bool:
    is_of_pandas = kind.__module__.startswith("pandas") and kind.__name__ in ("Interval", "Period")
    return issubclass(kind, _PLAIN) or is_of_pandas


def _is_plain(value: Any) -> bool:
    """Whether this is a plain value, or Python's or NumPy's own container of such values."""
    if type(value) is np.ndarray:
        return value.dtype.kind in "biuf" or all(map(_is_plain, value.flat))
    if type(value) in (tuple, list, set, frozenset):
        return all(map(_is_plain, value))
    return _is_plain_type(type(value))


def _keys(values: list[Any]) -> Any:
    try:
        keys = {value: category_key(value) for value in dict.fromkeys(values)}
    except TypeError:  # lists and the like can't be hashed
        return np.fromiter(map(category_key, values), dtype=np.uint64, count=len(values))
    return np.fromiter(map(keys.__getitem__, values), dtype=np.uint64, count=len(values))


def category_key(value: Any) -> Any:
    """Saved models refer to these keys, so those of plain values must never change."""
    if isinstance(value, str):
        text = "1" + value
    elif value is None or (_kind(value) == "numbers" and not _is_long(value)):
        return _number_keys(np.array([value], dtype=np.float64))[0]
    else:
        text = "0" + _spell(value)
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest)


def _spell(value: Any) -> str:
    """Text that is the same for equal values, and differs for others."""
    match _kind(value):
        case "text":
            return str.__repr__(value)
        case "numbers":
            is_whole = _is_long(value) or float(value).is_integer()
            return str(int(value) if is_whole else float(value))
        case "durations":
            span = np.timedelta64(getattr(value, "asm8", value))
            return f"b'after {spell_time(np.datetime64(0, 'Y') + span)}'"
        case "dates":
            return spell_time(value)
    return str(value) if _is_plain_type(type(value)) else _spell_parts(value)


def _spell_parts(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_spell, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return f"array{value.shape} {value.dtype} {(value + value.dtype.type(0)).tobytes().hex()}"
    if isinstance(value, np.ndarray):
        return f"array{value.shape} {_spell(list(value.flat))}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(_spell, value)))}}}"
    if isinstance(value, dict):
        return f"dict{sorted(map(_spell, value.items()))}"
    kind: Any = type(value)
    if kind.__eq__ is object.__eq__:  # it equals only itself
        return f"object {id(value)}"
    # What pickle would store: the arguments of its constructor, its state, and its items.
    _, arguments, *state = value.__reduce_ex__(4)
    contents = [list(part) if hasattr(part, "__next__") else part for part in state]
    arguments = [part.__qualname__ if isinstance(part, type) else part for part in arguments]
    return f"{kind.__qualname__}{_spell([arguments, contents])}"


def _is_long(number: Any) -> bool:
    return EXACT_BELOW <= abs(float(number)) < math.inf


def _number_keys(values: Any) -> Any:
    """The bits of each number, with one zero and one NaN, which stands for a missing value."""
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
