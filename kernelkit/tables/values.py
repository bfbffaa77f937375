"""Reading a raw column as numbers, dates, categories or text, whatever form it came in."""

import datetime
import math
import numbers
import re
import unicodedata
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from kernelkit.data.categories import EXACT_BELOW, Label, category_key, refuse_inexact
from kernelkit.data.labels import spell_time
from kernelkit.data.table import Table

#: What people and programs write for a missing number or date, in lower case.
MISSING_WORDS = frozenset(
    ["", "-", "--", ".", "?", "#n/a", "<na>", "n/a", "na", "nan", "nat", "none", "null"]
)

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_WEEK = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")
_MONTH = re.compile(r"\d{4}-\d\d")
_QUARTER = re.compile(r"(\d{4})-?Q([1-4])")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?")
_TRUTH = {"true": 1.0, "false": 0.0}
_PRIME = 2**53 - 111  # the largest one that float64 tells from its neighbours
_EPOCH = datetime.datetime(1970, 1, 1)
_DAY = datetime.timedelta(days=1)

CURES = {
    "number": "convert the column to numbers, as pandas.read_csv does with decimal= and "
    "thousands=, pandas.to_numeric once units and signs are removed, or pandas.to_timedelta",
    "date": "convert the column to dates, as pandas.to_datetime does with format=",
}
_CURE_FOR_LISTS = "a dict is one row, so pass several as a list of dicts or a data frame"


def as_number(value: Any) -> float | None:
    """A number; a duration or a time of day in seconds; `None` for anything else."""
    if isinstance(value, str):
        text = _tidy(value).lower().replace("−", "-")
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, seconds = map(float, clock.groups("0"))
            return 3600 * hours + 60 * minutes + seconds
        return float(text) if _NUMBER.fullmatch(text) else _TRUTH.get(text)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "s"))
    if isinstance(value, datetime.time):
        return as_number(value.replace(tzinfo=None).isoformat())
    return float(value) if isinstance(value, numbers.Real | Decimal | np.bool_) else None


def as_days(value: Any) -> float | None:
    """A date as days since 1970, in UTC if it has a zone; `None` for anything else.

    Text must start with the year, as in ISO 8601, since 01/02/2024 could be either of two days.
    A period counts as its first day. It is read from its text, which is all that a file keeps.
    """
    if _is_period_or_interval(value):
        value = f"{value}-01" if str(value).isdigit() else str(value)
    if isinstance(value, str):
        text = _first_day(_tidy(value)).replace("/", "-")
        try:
            value = datetime.datetime.fromisoformat(text) if _ISO_DATE.match(text) else None
        except ValueError:
            return None
    elif isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime.datetime):
        offset = value.utcoffset() or datetime.timedelta()
        plain = datetime.datetime.combine(value.date(), value.time())
        return (plain - _EPOCH - offset) / _DAY
    return (value - _EPOCH.date()) / _DAY if isinstance(value, datetime.date) else None


PARSERS = {"number": as_number, "date": as_days}


def is_missing(value: Any, words: Collection[str] = ()) -> bool:
    """Whether this stands for a missing number or date, as do the further `words`."""
    if not isinstance(value, str):
        return value is None
    word = value.strip().lower()
    return word in MISSING_WORDS or word in words


def read_column(table: Table, position: int, kind: str, missing_words: Collection[str]) -> Any:
    """A column of a dense table, as the `kind` of values that it held in training.

    Numbers and dates give numbers, with NaN for what is missing. Categories give a number that
    stands for each, and text gives strings in lower case.
    """
    if kind == "number" and position not in table.other:
        return table.values[:, position]
    values = raw_values(table, position)
    if kind == "text":
        return np.array(_each_distinct(_as_text, values), dtype=object)
    if kind == "category":
        if position not in table.other:
            refuse_inexact(table.select([position]))
        return np.array(_each_distinct(_category_number, values))

    def parse(value: Any) -> float:
        number = math.nan if is_missing(value, missing_words) else PARSERS[kind](value)
        if number is None:
            row = min(table.origins[[each is value for each in values]])
            cure = _CURE_FOR_LISTS if isinstance(value, list | np.ndarray) else CURES[kind]
            raise ValueError(
                f"{table.describe(position)} holds {kind}s, but row {row} has {value!r:.60}; {cure}"
            )
        return number

    return np.array(_each_distinct(parse, values))


def raw_values(table: Table, position: int) -> list[Any]:
    """A column's values as objects, with `None` for what is missing."""
    if position in table.other:
        return table.other[position].tolist()  # type: ignore[no-any-return]
    return [None if math.isnan(each) else each for each in table.values[:, position].tolist()]


def _each_distinct(function: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    try:
        results = {value: function(value) for value in dict.fromkeys(values)}
    except TypeError:  # lists and the like can't be hashed
        return list(map(function, values))
    return list(map(results.__getitem__, values))


def _tidy(text: str) -> str:
    """One spelling for texts that look alike, as an accent or a space may be typed in many ways."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _is_period_or_interval(value: Any) -> bool:
    """Those of pandas, or the `Label` that stands for one in a loaded model."""
    return isinstance(value, Label) or type(value).__name__ in ("Period", "Interval")


def _first_day(text: str) -> str:
    """The date on which a week, a month or a quarter starts. Other text stays as it is."""
    if week := _WEEK.fullmatch(text):
        return week[1]
    if quarter := _QUARTER.fullmatch(text):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02d}-01"
    return f"{text}-01" if _MONTH.fullmatch(text) else text


def _as_text(value: Any) -> str:
    """Words between single spaces, so that substrings show where a word starts and ends."""
    return "" if value is None else f" {_tidy(str(value)).lower()} "


def _category_number(value: Any) -> float:
    """A reader of files gives 7 or "7", by what else the column holds, so they are one category.

    So are a day, an interval, a UUID or a long code and its text.
    """
    is_long = isinstance(value, int) and abs(value) >= EXACT_BELOW
    if isinstance(value, datetime.date | np.datetime64):
        value = spell_time(value)
    elif is_long or isinstance(value, UUID) or _is_period_or_interval(value):
        value = str(value)
    if isinstance(value, str):
        number = as_number(value)
        is_number = number is not None and abs(number) < EXACT_BELOW
        value = number if is_number else _tidy(value) or None
    return float(int(category_key(value)) % _PRIME)
