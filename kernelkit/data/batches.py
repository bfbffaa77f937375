"""Rows that are visited a batch at a time, so that they are never converted or held whole."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.read import read_table
from kernelkit.data.table import Table, joined_errors
from kernelkit.data.targets import NO_WEIGHT
from kernelkit.runtime.threads import run_all, spans, team, thread_count

R = TypeVar("R")

_VALUES_IN_A_BATCH = 2**19


class Batch(NamedTuple):
    """Some rows of positive weight. `targets` has a column for each target, if there are any."""

    table: Table
    weights: Floats
    targets: Floats


class SentOnce:
    """An argument of `Rows.fold` that recurs in many passes, and so stays on the workers."""

    __slots__ = ()


class Rows(ABC):
    """Weighted rows with their targets, wherever they are held.

    Attributes
    ----------
    weights, targets : a weight and a row of targets for each row, maybe as Dask arrays
    most : the most rows in a batch
    side_by_side : whether several threads may each work on a batch
    """

    weights: Any
    targets: Any
    most: int
    side_by_side: bool

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows, those of weight 0 included."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """Rough nanoseconds to visit one row, before any work is done on it."""

    @abstractmethod
    def carrying(self, weights: Any, targets: Any) -> Rows:
        """The same rows with other weights and targets."""

    @abstractmethod
    def take(self, indices: Indices) -> Table:
        """A copy of the rows at these positions."""

    @abstractmethod
    def try_fold(self, function: Callable[..., R], merge: Callable[[R, R], R], *more: Any) -> Any:
        """As `fold`, but a `ValueError` is returned, and so is `None` if no row has any weight."""

    def fold(self, function: Callable[..., R], merge: Callable[[R, R], R], *more: Any) -> R:
        """Merge `function(batch, *more)` over all batches, in their order.

        Of several errors, the one from the earliest rows is raised.
        """
        result = self.try_fold(function, merge, *more)
        if isinstance(result, ValueError):
            raise result
        if result is None:
            raise ValueError(NO_WEIGHT)
        return result  # type: ignore[no-any-return]


@attrs.frozen(eq=False)
class LocalRows(Rows):
    """Rows that this process can read.

    Attributes
    ----------
    source : what `read_source` returns
    first_row : the position of an array's first row in the user's input
    """

    source: Any
    weights: Floats
    targets: Floats
    most: int
    side_by_side: bool
    first_row: int = 0

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def cost(self) -> float:
        return 50 + 3 * values_in_a_row(self.source) + 500 * len(getattr(self.source, "other", ()))

    def carrying(self, weights: Any, targets: Any) -> LocalRows:
        return attrs.evolve(self, weights=weights, targets=targets)

    def take(self, indices: Indices) -> Table:
        if isinstance(self.source, Table):
            return self.source.take(indices)
        return read_part(self.source[indices], indices + self.first_row)

    @team()
    def try_fold(self, function: Callable[..., R], merge: Callable[[R, R], R], *more: Any) -> Any:
        def visit(span: slice) -> Any:
            indices = span.start + np.flatnonzero(self.weights[span])
            if not len(indices):
                return None
            try:
                batch = Batch(self.take(indices), self.weights[indices], self.targets[indices])
                return function(batch, *more)
            except ValueError as error:
                return error

        batches, total = _batch_spans(self.source, self.most), None
        for wave in spans(len(batches), 2 * thread_count() if self.side_by_side else 1):
            total = reduce(partial(merge_results, merge), run_all(visit, batches[wave]), total)
        return total


def merge_results(merge: Callable[[R, R], R], first: Any, second: Any) -> Any:
    """Merge two results of `Rows.try_fold`."""
    if isinstance(first, ValueError) and isinstance(second, ValueError):
        return joined_errors(first, second)
    if isinstance(first, ValueError) or second is None:
        return first
    if isinstance(second, ValueError) or first is None:
        return second
    return merge(first, second)


def add_each(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """The merge for tuples of sums."""
    return tuple(a + b for a, b in zip(first, second, strict=True))


def read_source(X: Any) -> Any:
    """A matrix of numbers as it is, for it may be a memory map. Anything else as a table."""
    plain = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf" and X.size
    return X if plain and not np.ma.is_masked(X) else read_table(X)


def read_part(values: Any, origins: Indices) -> Table:
    """Read some rows of the user's input, which are at the positions `origins` in it."""
    return attrs.evolve(read_table(values), row_ids=origins)


def values_in_a_row(source: Any) -> float:
    """How many numbers are stored for a row, on average."""
    values = source.values if isinstance(source, Table) else source
    return float(
        max(1, values.nnz / len(source) if sparse.issparse(values) else np.prod(values.shape[1:]))
    )


def _batch_spans(source: Any, most: int) -> list[slice]:
    """Cut a source into batches of about one size: at most `most` rows, and fewer if wide."""
    size = min(most, max(1024, int(_VALUES_IN_A_BATCH / values_in_a_row(source))))
    count = -(-len(source) // size)
    count += count % 2 if count > 1 else 0  # an odd one out would have one thread to itself
    return spans(len(source), -(-len(source) // count))


def is_dask_array(X: Any) -> bool:
    """Whether X is a Dask array. This does not import Dask."""
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))
