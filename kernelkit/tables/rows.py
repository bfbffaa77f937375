"""The rows that a raw-table learner counts as observations."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.categories import category_keys
from kernelkit.data.distinct import Groups, group_rows
from kernelkit.data.table import Table
from kernelkit.tuning import (
    TABLE_CHANCE_REPEATS,
    TABLE_CHANCE_REPEATS_CONTINUOUS,
    TABLE_FEW_LEVELS,
    TABLE_MOST_REPEATED_ROWS,
)


class ColumnKinds(NamedTuple):
    """The positions of the columns that have no order, and of those that held whole numbers."""

    categories: Collection[int]
    whole: Collection[int] = ()


class Rows(NamedTuple):
    """Rows in a random order that depends only on their content, so any first few are a sample.

    Attributes
    ----------
    table : what the kernel reads. Its `origins` are positions in the user's input.
    targets : a number or the position of a class for each row
    weights : how precise each row is. Their mean is 1.
    """

    table: Table
    targets: Any
    weights: Floats

    @classmethod
    def of(
        cls, table: Table, targets: Any, weights: Floats, kinds: ColumnKinds, rng: Any
    ) -> "Rows":
        """Treat a whole weight as so many copies, and count copies only if they arose by chance.

        A row that is left out must not be predicted from a copy of itself, so other copies are
        merged into one row with the sum of their weights.
        """
        repeats = _Repeats.of(table, targets, weights, kinds.categories)
        rest = _without_identifiers(table.take(repeats.groups.leaders), kinds.whole)
        if 0 < len(rest) < table.width:  # copies may differ in a row number alone
            categories = {new for new, old in enumerate(rest) if old in kinds.categories}
            alike = _Repeats.of(table.select(rest), targets, weights, categories)
            if not alike.by_chance and len(alike.counts) < len(repeats.counts):
                repeats = alike
        groups, counts, by_chance = repeats
        copies = np.ones(len(counts), dtype=np.intp)
        if by_chance:
            unit = max(1.0, counts.sum() / max(TABLE_MOST_REPEATED_ROWS, len(weights)))
            copies = np.ceil(counts / unit).astype(np.intp)
        chosen, own = groups.leaders.repeat(copies), (groups.weights / copies).repeat(copies)
        if len(chosen) < 2:
            raise ValueError("learning needs two different rows, but X and y amount to 1 sample")
        order = rng.permutation(len(chosen))
        chosen, own = chosen[order], own[order] / own.max()
        return cls(table.take(chosen), targets[chosen], own / own.mean())

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.weights)

    def take(self, rows: Indices) -> "Rows":
        """Some of the rows."""
        return Rows(self.table.take(rows), self.targets[rows], self.weights[rows])

    def first(self, count: int) -> "Rows":
        """A sample of at most so many rows."""
        return self if count >= self.size else self.take(np.arange(count))


class _Repeats(NamedTuple):
    """Rows that are equal in a table and in their targets, and how often each came.

    `by_chance` says that they are observations in their own right, as among few possible rows.
    """

    groups: Groups
    counts: Floats
    by_chance: bool

    @classmethod
    def of(
        cls, table: Table, targets: Any, weights: Floats, categories: Collection[int]
    ) -> "_Repeats":
        levels, labels = np.unique(targets, return_inverse=True)
        groups = group_rows(table, weights, labels)
        has_fractions = (weights % 1).any()
        counts = np.bincount(groups.group_of).astype(float) if has_fractions else groups.weights
        distinct = table.take(groups.leaders)
        is_continuous = levels.dtype.kind == "f" and len(levels) > TABLE_FEW_LEVELS
        share = TABLE_CHANCE_REPEATS_CONTINUOUS if is_continuous else TABLE_CHANCE_REPEATS
        disagree = _targets_disagree(distinct, counts, share)
        return cls(groups, counts, disagree or _must_repeat(distinct, categories, counts.sum()))


def _without_identifiers(distinct: Table, whole: Collection[int]) -> list[int]:
    """The positions of all columns but those with another whole number in every row."""
    return [
        position
        for position in range(distinct.width)
        if position not in whole or _count_levels(distinct, position) < len(distinct)
    ]


def _targets_disagree(table: Table, counts: Floats, share: float) -> bool:
    """Whether more than this share of the repeated rows come with several targets.

    `table` has a row once for each of its targets, and `counts` says how often that pair came.
    """
    equal_rows = group_rows(table, counts)
    disagreeing = (np.bincount(equal_rows.group_of) > 1).sum()
    repeated = (equal_rows.weights > counts.min()).sum()
    return bool(disagreeing > share * repeated)


def _must_repeat(table: Table, categories: Collection[int], count: float) -> bool:
    """Whether `count` rows outnumber the combinations of the values in the table's columns."""
    combinations = 1
    for position in range(table.width):
        levels = _count_levels(table, position)
        combinations *= levels
        is_continuous = position not in categories and levels > TABLE_FEW_LEVELS
        if is_continuous or combinations >= count:
            return False
    return True


def _count_levels(table: Table, position: int) -> int:
    return len(np.unique(category_keys(table, position)))
