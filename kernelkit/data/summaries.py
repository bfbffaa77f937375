"""What a kernel can learn from its training rows, be they held whole or in batches."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices, Mask
from kernelkit.data.batches import Batch, Rows
from kernelkit.data.labels import Names
from kernelkit.data.moments import (
    Extremes,
    Moments,
    absolute_deviation,
    pooled_moments,
    raw_moments,
    varies_by_rounding,
)
from kernelkit.data.table import Table

R = TypeVar("R")

Map = Callable[[Table], Table]
#: Gives the positions of the columns to summarise, or `None` for all.
Choice = Callable[[Table], list[int] | None]


class Summary(NamedTuple):
    """The moments of some rows' columns.

    Attributes
    ----------
    weight : the rows' total weight
    names : the columns' names, if they say more than their positions
    rounded : which columns count as constant although they vary, in their last digits
    """

    moments: Moments
    weight: float
    names: Names | None
    rounded: Mask = np.zeros(0, dtype=bool)


class TrainingRows(ABC):
    """Weighted rows, as one part of a kernel sees them."""

    __slots__ = ()

    @abstractmethod
    def after(self, step: Map) -> "TrainingRows":
        """The same rows after a map."""

    @abstractmethod
    def fold(self, measure: Callable[[Table, Floats], R], merge: Callable[[R, R], R]) -> R:
        """Merge `measure(table, weights)` over all parts of the rows."""

    def summary(self, choose: Choice | None = None) -> Summary:
        """The moments of the chosen columns, which must be finite numbers."""
        found = self.fold(partial(_summarise, choose), _pool)
        rounded = varies_by_rounding(found.moments, self._extremes)
        found.moments.variance[rounded] = 0.0
        return Summary(found.moments, found.weight, found.names, rounded)

    def total_variance(self) -> float:
        """The mean squared distance from a row to the mean."""
        return float(self.summary().moments.variance.sum())

    def total_absolute_deviation(self) -> float:
        """The mean Manhattan distance from a row to the mean."""
        found = self.summary()
        total: float = self.fold(partial(_deviation, found.moments), operator.add)
        return total / found.weight

    def _extremes(self, columns: Indices) -> Extremes:
        return self.fold(partial(_extremes, columns), Extremes.joined)


@attrs.frozen(eq=False)
class WholeRows(TrainingRows):
    """Rows in one table. Their weights are positive."""

    table: Table
    weights: Floats

    def after(self, step: Map) -> TrainingRows:
        return WholeRows(step(self.table), self.weights)

    def fold(self, measure: Callable[[Table, Floats], R], merge: Callable[[R, R], R]) -> R:
        return measure(self.table, self.weights)


@attrs.frozen(eq=False)
class BatchedRows(TrainingRows):
    """Rows that come in batches, after some `steps`. Each fold is a pass over them."""

    rows: Rows
    steps: tuple[Map, ...] = ()

    def after(self, step: Map) -> TrainingRows:
        return BatchedRows(self.rows, (*self.steps, step))

    def fold(self, measure: Callable[[Table, Floats], R], merge: Callable[[R, R], R]) -> R:
        return self.rows.fold(_measure_after, merge, self.steps, measure)


def _measure_after(
    batch: Batch, steps: tuple[Map, ...], measure: Callable[[Table, Floats], R]
) -> R:
    table = batch.table
    for step in steps:
        table = step(table)
    return measure(table, batch.weights)


def _summarise(choose: Choice | None, table: Table, weights: Floats) -> Summary:
    positions = None if choose is None else choose(table)
    if positions is None:
        moments = raw_moments(table.numbers(), weights)
    else:
        places, mean, variance = raw_moments(table.select(positions).numbers(), weights)
        moments = Moments(np.array(positions, dtype=np.intp)[places], mean, variance)
    return Summary(moments, float(weights.sum()), table.names if table.is_labelled else None)


def _pool(first: Summary, second: Summary) -> Summary:
    weight = first.weight + second.weight
    moments = pooled_moments(first.moments, second.moments, second.weight / weight)
    return Summary(moments, weight, first.names)


def _deviation(moments: Moments, table: Table, weights: Floats) -> float:
    return absolute_deviation(table.values, weights, moments)


def _extremes(columns: Indices, table: Table, weights: Floats) -> Extremes:
    return Extremes.of(table.values, columns)
