"""Merging equal rows, and putting the rest in an order that depends only on their content."""

from functools import lru_cache
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices, Mask, Matrix
from kernelkit.data.categories import content_keys, mix
from kernelkit.data.table import Table
from kernelkit.runtime.threads import run_all, spans
from kernelkit.tuning import DISTINCT_ROWS_VALUES_AT_ONCE


@attrs.frozen(eq=False)
class Groups:
    """The rows of positive weight, in groups of equal ones.

    Attributes
    ----------
    leaders : the first row of each group
    weights : the total weight of each group
    members : the rows of positive weight, in ascending order
    group_of : the group of each member
    shares : each member's share of its group's weight
    """

    leaders: Indices
    weights: Floats
    members: Indices
    group_of: Indices
    shares: Floats

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Each group's weighted mean of the rows of a matrix, and each member's deviation."""
        offsets = values[self.members] - values[self.leaders][self.group_of]
        shifts = np.array([np.bincount(self.group_of, c * self.shares) for c in offsets.T]).T
        return values[self.leaders] + shifts, offsets - shifts[self.group_of]


def group_rows(table: Table | None, weights: Floats, labels: Indices | None = None) -> Groups:
    """Group the rows of `table` that are equal and have equal `labels`; without one, none."""
    members = np.flatnonzero(weights)
    order, repeats = members, np.zeros(len(members), dtype=bool)
    if table is not None:
        keys, categories = row_keys(table)
        order = members[keys[members].argsort()]
        if labels is not None:  # NumPy sorts short integers by radix
            short = labels[order].astype(np.min_scalar_type(labels.max()))
            order = order[short.argsort(kind="stable")]
        ordered = keys[order]
        suspects = np.flatnonzero(ordered[1:] == ordered[:-1])
        if len(suspects):
            others = categories if labels is None else [*categories, labels]
            repeats[suspects + 1] = _equal(
                table.values, others, order[suspects], order[suspects + 1]
            )
    group_of = np.empty(len(weights), dtype=np.intp)
    group_of[order] = (~repeats).cumsum() - 1
    group_of = group_of[members]
    totals = np.bincount(group_of, weights[members])
    leaders = np.minimum.reduceat(order, np.flatnonzero(~repeats))
    return Groups(leaders, totals, members, group_of, weights[members] / totals[group_of])


def row_keys(table: Table) -> tuple[Any, list[Any]]:
    """A 64-bit key for each row's content, and the keys of each column that is not numbers."""
    keys, categories = _hash_rows(table.values), [content_keys(table, p) for p in table.other]
    for column in categories:
        keys = mix(keys) + column
    return keys, categories


def _equal(values: Matrix, others: list[Any], first: Indices, second: Indices) -> Mask:
    if sparse.issparse(values):
        equal: Mask = (values[first] != values[second]).sum(axis=1) == 0
    else:
        equal = np.ones(len(first), dtype=bool)
        for span in spans(len(first), DISTINCT_ROWS_VALUES_AT_ONCE // max(1, values.shape[1])):
            unequal = values.take(first[span], axis=0) != values.take(second[span], axis=0)
            if unequal.any():  # only NaN, other categories or a collision of keys
                equal[span] = ~unequal.any(axis=1)
    for column in others:
        equal &= column[first] == column[second]
    return equal


def _hash_rows(matrix: Matrix) -> Any:
    """A 64-bit key for each row, the same whether it is stored dense or sparse."""
    if sparse.issparse(matrix):
        terms = _scramble(matrix.data) * _multipliers(matrix.indices)
        totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])
        return np.diff(totals[matrix.indptr])
    multipliers = _dense_multipliers(matrix.shape[1])
    chunks = spans(len(matrix), DISTINCT_ROWS_VALUES_AT_ONCE // max(1, matrix.shape[1]))
    return np.concatenate(run_all(lambda rows: _scramble(matrix[rows]) @ multipliers, chunks))


def _scramble(values: Floats) -> Any:
    """Spread a float's high bits downwards. Both zeros give 0."""
    bits = (values + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(31)
    return bits


@lru_cache(1)
def _dense_multipliers(width: int) -> Any:
    """They take as long as hashing a hundred rows does, so those of the last width are kept."""
    return _multipliers(np.arange(width))


def _multipliers(columns: Any) -> Any:
    """An odd pseudo-random number for each column."""
    return mix(columns.astype(np.uint64) + np.uint64(1)) | np.uint64(1)
