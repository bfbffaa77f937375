"""The maps that give each column a scale of its own.

Each has `factors`, and a `factor_gradient(table, sums)` that turns the gradient with respect to the
logarithm of a factor on each of its result's columns into that for the logarithms of `factors`.
"""

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.categories import SameKinds, all_category_keys, mix, refuse_inexact
from kernelkit.data.table import Table, as_dense
from kernelkit.data.transforms import RelativeMap, Rescale, Select, Stretch

_OWNER = "per_column()"


@attrs.frozen(cache_hash=True)
class ColumnScales:
    """A factor for each column, the positions of categories, and the choices of columns to come."""

    factors: tuple[float, ...]
    categories: tuple[int, ...]
    selections: tuple[Select, ...] = ()

    def positions(self, table: Table) -> Indices:
        """The columns that are left after the selections."""
        if len(self.factors) != table.width:
            raise ValueError(
                f"{_OWNER} has {len(self.factors)} scales, but it sees {table.width} columns"
            )
        positions = np.arange(table.width)
        for selection in self.selections:
            chosen = table.locate(selection.columns)
            positions = positions[chosen]
            table = Table(table.values[:0], table.names, column_ids=table.column_ids).select(chosen)
        return positions

    def are_categories(self, positions: Indices) -> np.ndarray:
        """Which of these columns hold categories."""
        mask = np.zeros(len(self.factors), dtype=bool)
        mask[list(self.categories)] = True
        return mask[positions]


@attrs.frozen(cache_hash=True)
class ScaledNumbers(RelativeMap):
    """Multiply the selected columns by their scales.

    `for_distance`, it leaves the categories to `Mismatches`, and may shift a column as `Stretch`
    does. Otherwise categories stay, as columns that no numeric kernel accepts.
    """

    scales: ColumnScales
    for_distance: bool

    @property
    def factors(self) -> tuple[float, ...]:
        return self.scales.factors

    def __call__(self, table: Table, reference: Table) -> Table:
        positions = self._positions(table)
        if not len(positions):
            return Table(np.zeros((len(table), 1)), row_ids=table.row_ids)
        factors = np.array(self.factors)[positions]
        own = _select(table, positions)
        if self.for_distance:
            other = own if reference is table else _select(reference, positions)
            return Stretch(tuple(factors.tolist()), _OWNER)(own, other)
        categories = {
            place: as_dense(own.select([place]).values)[:, 0].astype(object)
            for place in np.flatnonzero(self.scales.are_categories(positions)).tolist()
        }
        own = attrs.evolve(own, other={**categories, **own.other})
        return Rescale(np.arange(own.width), np.zeros(own.width), factors)(own)

    def pullback(self, table: Table, gradient: Floats) -> Floats:
        positions = self._positions(table)
        result = np.zeros((len(table), table.width))
        result[:, positions] = gradient * np.array(self.factors)[positions]
        return result

    def factor_gradient(self, table: Table, sums: Floats) -> Floats:
        gradient = np.zeros(table.width)
        gradient[self._positions(table)] = sums
        return gradient

    def _positions(self, table: Table) -> Indices:
        positions = self.scales.positions(table)
        return positions[~self.scales.are_categories(positions)] if self.for_distance else positions


@attrs.frozen(cache_hash=True)
class Mismatches(RelativeMap):
    """The features of `Metric.MISMATCH`: a key for each category, and then each column's weight.

    A weight is a scale to the `power`. `as_shares`, all the selected columns hold categories, and
    their weights are made to sum to 1.
    """

    scales: ColumnScales
    power: int
    as_shares: bool = False

    @property
    def factors(self) -> tuple[float, ...]:
        return self.scales.factors

    def __call__(self, table: Table, reference: Table) -> Table:
        positions = self._positions(table)
        if not len(positions):
            return Table(np.zeros((len(table), 2)), row_ids=table.row_ids)
        own = _select(table, positions)
        if reference is not table and (own.other or reference.other):
            SameKinds()(own, _select(reference, positions))
        refuse_inexact(own)
        keys = all_category_keys(own)
        weights = np.broadcast_to(self._weights(positions), keys.shape)
        return Table(np.hstack([_as_floats(keys), weights]), row_ids=table.row_ids)

    def factor_gradient(self, table: Table, sums: Floats) -> Floats:
        positions = self._positions(table)
        if self.as_shares:
            sums = sums - self._weights(positions) * sums.sum()
        gradient = np.zeros(table.width)
        gradient[positions] = self.power * sums
        return gradient

    def _positions(self, table: Table) -> Indices:
        positions = self.scales.positions(table)
        return positions if self.as_shares else positions[self.scales.are_categories(positions)]

    def _weights(self, positions: Indices) -> Floats:
        weights: Floats = np.array(self.factors)[positions] ** self.power
        if self.as_shares and not weights.any():
            raise ValueError(f"under Overlap(), at least one scale of {_OWNER} must be above 0")
        return weights / weights.sum() if self.as_shares else weights


def _select(table: Table, positions: Indices) -> Table:
    is_whole = np.array_equal(positions, np.arange(table.width))
    return table if is_whole else table.select(positions.tolist())


def _as_floats(keys: np.ndarray) -> Floats:
    """Numbers that keep 58 bits of each key, and 29 of them in float32."""
    bits = mix(keys)
    fractions = 1 + (bits >> np.uint64(12)) * 2.0**-52
    return np.ldexp(fractions, (bits & np.uint64(63)).astype(np.int32) - 32)  # type: ignore[no-any-return]
