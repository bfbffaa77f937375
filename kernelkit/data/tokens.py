"""Categories and strings as sparse counts, so that their kernels become dot products.

A token's column is computed from the token alone, in a space of 2⁶² columns. So two tables agree
on it without a shared vocabulary, and the engine drops the columns that neither uses. Substrings of
up to three code points have a column of their own; other tokens are hashed, and two among a million
share a column with a chance of 1 in 10 million.
"""

import datetime
import hashlib
import math
import numbers
from decimal import Decimal
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Indices
from kernelkit.data.table import Table, as_dense

_COLUMNS = 2**62
_CODE_POINTS = 0x110000
_EXACT = 2**53  # from here on, one float64 stands for several whole numbers


def category_keys(table: Table, position: int) -> Any:
    """A 64-bit key for each value in a column. Equal values of any type have equal keys."""
    if position not in table.other:
        return _number_keys(as_dense(table.select([position]).values)[:, 0])
    values = table.other[position].tolist()
    try:
        known = dict.fromkeys(values)
    except TypeError:  # lists and the like, which only their text can stand for
        values = [None if value is None else str(value) for value in values]
        known = dict.fromkeys(values)
    keys = {value: _key(value) for value in known}
    return np.fromiter(map(keys.__getitem__, values), dtype=np.uint64, count=len(values))


def _key(value: Any) -> Any:
    if isinstance(value, datetime.timedelta | np.timedelta64):
        span = value if isinstance(value, np.timedelta64) else getattr(value, "asm8", value)
        value = f"after {_moment(np.datetime64(0, 'Y') + np.timedelta64(span))}".encode()
    elif isinstance(value, numbers.Real | Decimal | np.bool_ | None):
        number = np.array([value], dtype=np.float64)
        if not _EXACT <= abs(number[0]) < math.inf:
            return _number_keys(number)[0]
        value = int(value)  # type: ignore[arg-type]
    spelling = _moment(value) if isinstance(value, datetime.date | np.datetime64) else value
    text = f"{isinstance(value, str):d}{spelling}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def _moment(value: Any) -> str:
    """One spelling for a point in time, whatever its type, unit or time zone."""
    if getattr(value, "tzinfo", None) is not None:
        return _moment(value.astimezone(datetime.UTC).replace(tzinfo=None)) + "Z"
    return str(np.datetime_as_string(np.datetime64(getattr(value, "asm8", value)), unit="auto"))


def code_points(texts: Any) -> tuple[Any, Indices]:
    """All the strings end to end as numbers, and where each starts."""
    joined = "".join(texts).encode("utf-32-le", errors="surrogatepass")
    starts = np.concatenate([[0], np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)))])
    return np.frombuffer(joined, dtype="<u4"), starts


@attrs.frozen
class Categories:
    """A column for each pair of a column and a category, scaled so that each row has length 1."""

    def __call__(self, table: Table) -> Table:
        advice = "float64 can't tell such categories apart; pass them as strings"
        table.refuse(lambda values: np.abs(values) >= _EXACT, "value", "2⁵³ or more; ", advice)
        keys = [
            mix(mix(category_keys(table, position)) + np.uint64(position))
            for position in range(table.width)
        ]
        starts = np.arange(len(table) + 1) * table.width
        return _counts(table, np.stack(keys, axis=1).ravel() >> 2, starts, table.width**-0.5)


@attrs.frozen
class Text:
    """Insist on one column of strings, on behalf of the kernel called `owner`."""

    owner: str
    longest: float = math.inf

    def __call__(self, table: Table) -> Table:
        if table.width != 1:
            raise ValueError(
                f"{self.owner} reads one column of text, but it sees {table.width} columns; select "
                "one with .on(...), and add such kernels up for several"
            )
        column = table.other[0] if table.other else as_dense(table.values)[:, 0]
        faults = [
            r for r, v in enumerate(column) if not isinstance(v, str) or len(v) > self.longest
        ]
        if faults:
            row = min(faults, key=table.origins.__getitem__)
            value, where = column[row], f"row {table.origins[row]} of {table.describe(0)}"
            if isinstance(value, str):
                raise ValueError(
                    f"{where} has {len(value):,} characters, past {self.owner}'s limit of "
                    f"{self.longest:,}: it takes quadratic time; cut the text, or use Spectrum"
                )
            if value is None or value != value:
                raise ValueError(f'{self.owner} needs text, but {where} is missing; fill in ""')
            raise ValueError(f"{self.owner} needs text, but {where} holds {value}, not a string")
        return table


@attrs.frozen
class Substrings:
    """A column for each string of `length` code points, holding how often it occurs."""

    length: int

    def __call__(self, table: Table) -> Table:
        codes, starts = code_points(table.other[0])
        counts = (np.diff(starts) - min(self.length, len(codes) + 1) + 1).clip(min=0)
        ends = np.concatenate([[0], counts.cumsum()])
        firsts = np.arange(ends[-1]) + np.repeat(starts[:-1] - ends[:-1], counts)
        keys = np.zeros(len(firsts), dtype=np.uint64)
        for offset in range(self.length if len(firsts) else 0):
            keys = keys * np.uint64(_CODE_POINTS) if self.length <= 3 else mix(keys + np.uint64(1))
            keys += codes[firsts + offset]
        return _counts(table, keys if self.length <= 3 else mix(keys) >> 2, ends, 1.0)


def _counts(table: Table, columns: Any, starts: Indices, each: float) -> Table:
    arrays = (np.full(len(columns), each), columns.astype(np.int64), starts)
    counts = sparse.csr_array(arrays, shape=(len(table), _COLUMNS))
    counts.sum_duplicates()
    return Table(counts, row_ids=table.row_ids)


def _number_keys(values: Any) -> Any:
    """The bits of each number, with one zero and one NaN, which stands for a missing value."""
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)


def mix(keys: Any) -> Any:
    """The finishing step of Steele, Lea and Flood's SplitMix64: a bijection that scatters bits."""
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> 31)
