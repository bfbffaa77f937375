"""The rows that a raw-table learner counts as observations."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.categories import category_keys
from kernelkit.data.distinct import group_rows
from kernelkit.data.table import Table
from kernelkit.tuning import TABLE_CHANCE_REPEATS, TABLE_FEW_LEVELS, TABLE_MOST_REPEATED_ROWS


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
        cls, table: Table, targets: Any, weights: Floats, categories: Collection[int], rng: Any
    ) -> "Rows":
        """Treat a whole weight as so many copies, and count copies only if they arose by chance.

        A row that is left out must not be predicted from a copy of itself, so other copies are
        merged into one row with the sum of their weights. The columns at the positions
        `categories` have no order.
        """
        groups = group_rows(table, weights, np.unique(targets, return_inverse=True)[1])
        has_fractions = (weights % 1).any()
        counts = np.bincount(groups.group_of).astype(float) if has_fractions else groups.weights
        copies = np.ones(len(counts), dtype=np.intp)
        distinct = table.take(groups.leaders)
        if _repeat_by_chance(distinct, counts) or _must_repeat(distinct, categories, len(weights)):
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


def _repeat_by_chance(table: Table, counts: Floats) -> bool:
    """Whether equal rows are observations in their own right, as among few possible rows.

    They show that by their targets, which then often differ. `table` has a row once for each of
    its targets, and `counts` says how often the two came together.
    """
    equal_rows = group_rows(table, counts)
    disagreeing = (np.bincount(equal_rows.group_of) > 1).sum()
    repeated = (equal_rows.weights > counts.min()).sum()
    return bool(disagreeing > TABLE_CHANCE_REPEATS * repeated)


def _must_repeat(table: Table, categories: Collection[int], count: int) -> bool:
    """Whether `count` rows outnumber the combinations of the values in the table's columns."""
    combinations = 1
    for position in range(table.width):
        levels = len(np.unique(category_keys(table, position)))
        combinations *= levels
        is_continuous = position not in categories and levels > TABLE_FEW_LEVELS
        if is_continuous or combinations >= count:
            return False
    return True
