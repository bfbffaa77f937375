"""Categories and strings as sparse counts, so that their kernels become dot products.

A token's column is computed from the token alone, in a space of 2⁶² columns. So two tables agree
on it without a shared vocabulary, and the engine drops the columns that neither uses. Substrings of
up to three code points have a column of their own; other tokens are hashed, and two among a million
share a column with a chance of 1 in 10 million.
"""

import math
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Indices
from kernelkit.data.categories import category_keys, mix, refuse_inexact
from kernelkit.data.table import Table, as_dense

_COLUMNS = 2**62
_CODE_POINTS = 0x110000


def code_points(texts: Any) -> tuple[Any, Indices]:
    """All the strings end to end as numbers, and where each starts."""
    joined = "".join(texts).encode("utf-32-le", errors="surrogatepass")
    starts = np.concatenate([[0], np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)))])
    return np.frombuffer(joined, dtype="<u4"), starts


@attrs.frozen
class Categories:
    """A column for each pair of a column and a category, scaled so that each row has length 1."""

    def __call__(self, table: Table) -> Table:
        refuse_inexact(table)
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
