"""The wrapper that brings columns to mean 0 and variance 1."""

from collections.abc import Mapping

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.moments import Moments, column_moments
from kernelkit.data.table import Column, Table
from kernelkit.data.transforms import Rescale, Select
from kernelkit.gram.plan import View
from kernelkit.kernels.algebra import Scaled
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import FINITE, POSITIVE, checked
from kernelkit.kernels.wrappers import Mapped, Named, On, as_column

#: Each column with its mean and its standard deviation.
ColumnMoments = tuple[tuple[Column, float, float], ...]


@attrs.frozen(cache_hash=True)
class Standardize:
    """The map that a `Standardized` kernel applies."""

    moments: ColumnMoments
    shift_matters: bool
    periods: bool

    def __call__(self, table: Table) -> Table:
        return self._rescale(table)(table) if self.moments else table

    def pullback(self, table: Table, gradient: Floats) -> Floats:
        return self._rescale(table).pullback(table, gradient) if self.moments else gradient

    def _rescale(self, table: Table) -> Rescale:
        columns, means, deviations = zip(*self.moments, strict=True)
        if not table.is_labelled and isinstance(columns[0], str) and len(columns) == table.width:
            columns = tuple(range(table.width))  # learned on a frame, and given its values alone
        positions = np.array(table.positions(columns))
        order = positions.argsort()
        mean, deviation = np.array(means)[order], np.array(deviations)[order]
        if not self.shift_matters:
            # Shift only where it keeps precision. Such a column is over half full, so sparse
            # rows stay sparse.
            mean[np.abs(mean) <= deviation] = 0
        return Rescale(positions[order], mean, 1 / deviation)


def in_own_units(view: View) -> View:
    """A view without its standardisations, but for those whose result a user's function sees."""
    if not view:
        return view
    *earlier, last = view
    if isinstance(last, Standardize) and not last.periods:
        return in_own_units(tuple(earlier))
    return (*in_own_units(tuple(earlier)), last) if isinstance(last, Select | Standardize) else view


@attrs.frozen(repr=False)
class Standardized(Mapped):
    """A kernel on standardised columns. `moments` is `None` until it is resolved."""

    moments: ColumnMoments | None
    periods: bool = False

    @property
    def _map(self) -> Standardize:
        return Standardize(self.moments or (), not self.kernel._is_stationary, self.periods)

    @property
    def _is_resolved(self) -> bool:
        return self.moments is not None and self.kernel._is_resolved

    def _resolve(self, table: Table, weights: Floats | None) -> Kernel:
        if self.moments is not None:
            return super()._resolve(table, weights)
        learned = self._with_moments(
            self._moments_of(table, weights), table.names if table.is_labelled else None
        )
        return learned._resolve(table, weights)

    def _moments_of(self, table: Table, weights: Floats | None) -> Moments:
        used = self.kernel._columns_used(table, as_numbers=True)
        positions = None
        if used is not None or table.other:
            positions = sorted((set(range(table.width)) if used is None else used) - {*table.other})
        seen = table if positions is None else table.select(positions)
        found, means, variances = column_moments(seen.numbers(), weights)
        columns = found if positions is None else np.array(positions, dtype=np.intp)[found]
        return Moments(columns, means, variances)

    def _with_moments(self, moments: Moments, names: tuple[str, ...] | None) -> Kernel:
        columns, means, variances = moments
        labels = [column if names is None else str(names[column]) for column in columns.tolist()]
        deviations = np.sqrt(np.where(variances > 0, variances, 1.0))
        learned = zip(labels, means.tolist(), deviations.tolist(), strict=True)
        return attrs.evolve(self, moments=tuple(learned))

    def __repr__(self) -> str:
        arguments = []
        if self.moments is not None:
            arguments.append(repr({column: (mean, sd) for column, mean, sd in self.moments}))
        if self.periods:
            arguments.append("periods=True")
        return self._method("standardized", *arguments)


def standardized(
    kernel: Kernel, moments: Mapping[Column, tuple[float, float]] | None, periods: bool
) -> Kernel:
    """`kernel.standardized(moments)`. It goes inside `on`, so that either order is one kernel."""
    if isinstance(kernel, Scaled) or (moments is None and isinstance(kernel, On | Named)):
        return kernel._with_parts([standardized(kernel.kernel, moments, periods)])
    if moments is None:
        return Standardized(kernel, None, periods)
    given = tuple(
        (as_column(column), checked(mean, "a mean", FINITE), checked(sd, "a deviation", POSITIVE))
        for column, (mean, sd) in moments.items()
    )
    return Standardized(kernel, given, periods)
