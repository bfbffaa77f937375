"""Weighted samples of distinct rows, in one pass: priority sampling (Duffield, Lund and Thorup,
2007).

A row's random number is a hash of its content. So a sample does not depend on the order of the
rows or on how they are cut into batches, and a repeated row counts as one with the summed weight.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.batches import Batch, Rows
from kernelkit.data.categories import mix
from kernelkit.data.distinct import row_keys
from kernelkit.data.table import Table

#: Up to this many rows, all copies of a row are found. Of more, only the best so far are kept,
#: and a row that is dropped loses the weight of its earlier copies.
ALL_MERGED_UP_TO = 2**21
KEPT_OFFERS = 2**16

_Score = Callable[..., Floats]


class Sample(NamedTuple):
    """Distinct rows, weighted so that their sums estimate those over all rows without bias.

    If it is `complete`, it holds every distinct row, each with its true weight.
    """

    table: Table
    weights: Floats
    complete: bool


class _Offers(NamedTuple):
    keys: Any
    origins: Indices
    weights: Floats
    scores: Floats

    @classmethod
    def merged(cls, parts: list["_Offers"]) -> "_Offers":
        """One offer for each key, in the order of the keys."""
        keys, origins, weights, scores = map(np.concatenate, zip(*parts, strict=True))
        keys, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        return cls(keys, origins[first], np.bincount(groups, weights), scores[first])

    def best(self, size: int, salt: Any) -> tuple["_Offers", float]:
        """The `size` offers of highest priority, and the highest priority among the rest."""
        if len(self.keys) <= size:
            return self, 0.0
        uniform = ((mix(self.keys + salt) >> np.uint64(11)) + 1) / 2.0**53
        priorities = self.weights * self.scores / uniform
        order = np.argpartition(-priorities, size)
        kept = np.sort(order[:size])
        return _Offers(*(field[kept] for field in self)), float(priorities[order[size]])


class Sampler(NamedTuple):
    """Draws from `rows`, which are equal if they agree in `columns` (`None` for all of them).

    Without `by_content`, no two rows are equal.
    """

    rows: Rows
    columns: set[int] | None
    by_content: bool
    seed: int

    def draw(self, size: int, turn: int, score: _Score, *more: Any) -> Sample:
        """At most `size` rows, with chances that follow weight × `score(table, *more)` > 0.

        Draws with different values of `turn` are independent.
        """
        salt = np.random.default_rng([self.seed, turn]).integers(2**64, dtype=np.uint64)
        kept = len(self.rows) if len(self.rows) <= ALL_MERGED_UP_TO else max(2 * size, KEPT_OFFERS)
        parts = self.rows.fold(
            _offer, partial(_join, kept, salt), self.columns, self.by_content, score, *more
        )
        chosen, threshold = _Offers.merged(parts).best(size, salt)
        weights = np.maximum(chosen.weights, threshold / chosen.scores)
        return self.take(chosen.origins, weights, complete=not threshold)

    def take(self, origins: Indices, weights: Floats, complete: bool = False) -> Sample:
        """The sample of the rows at these positions."""
        table = self.rows.take(origins)
        if self.columns is not None and len(self.columns) < table.width:
            table = table.reduced_to(self.columns, weights)  # a model keeps only what it reads
        return Sample(table, weights, complete)


def _offer(
    batch: Batch, columns: set[int] | None, by_content: bool, score: _Score, *more: Any
) -> list[_Offers]:
    table = batch.table
    scores = score(table, *more)
    if by_content:
        keys = row_keys(table if columns is None else table.select(sorted(columns)))[0]
    else:
        keys = table.origins.astype(np.uint64)
    return [_Offers(keys, table.origins, batch.weights, scores)]


def _join(kept: int, salt: Any, first: list[_Offers], second: list[_Offers]) -> list[_Offers]:
    parts = first + second
    if sum(len(part.keys) for part in parts) <= 2 * kept:
        return parts
    return [_Offers.merged(parts).best(kept, salt)[0]]
