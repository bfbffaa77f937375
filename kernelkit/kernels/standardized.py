"""The wrapper that brings columns to mean 0 and variance 1."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.summaries import TrainingRows
from kernelkit.data.table import Column, Table
from kernelkit.data.transforms import Rescale, Select
from kernelkit.fields import Fields, Group
from kernelkit.gram.plan import View
from kernelkit.kernels.algebra import Scaled
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import FINITE, POSITIVE, checked
from kernelkit.kernels.wrappers import Mapped, Named, On, as_column
from kernelkit.registry import register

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


@register("standardized")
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

    def _learn(self, rows: TrainingRows) -> Kernel:
        for part in self._walk():
            if not (self.periods or part._is_resolved) and part._has_period:
                raise ValueError(
                    f'{part!r} has a period, so it keeps its columns\' units, and its "scale" '
                    "can't follow standardised ones; take it out of standardized(), or give a width"
                )
        if self.moments is not None:
            return super()._learn(rows)
        (columns, means, variances), _, names, rounded = rows.summary(self._numeric_columns)
        labels = [column if names is None else str(names[column]) for column in columns.tolist()]
        # A constant column is only shifted. One with rounding errors also shrinks if it is large.
        deviations = np.where(rounded, np.abs(means).clip(min=1.0), 1.0)
        np.sqrt(variances, out=deviations, where=variances > 0)
        moments = tuple(zip(labels, means.tolist(), deviations.tolist(), strict=True))
        learned = attrs.evolve(self, moments=moments)
        if self.kernel._is_resolved:
            return learned
        seen = rows.after(learned._map)
        if rounded.any():  # once they are centred, those errors would pass for a tiny real column
            zeros = np.zeros(rounded.sum())
            seen = seen.after(Rescale(columns[rounded], shift=zeros, factor=zeros))
        return learned._with_parts([self.kernel._learn(seen)])

    def _numeric_columns(self, table: Table) -> list[int] | None:
        """The positions of the columns to standardise, or `None` for all."""
        used = self.kernel._columns_used(table, as_numbers=True)
        if used is None and not table.other:
            return None
        return sorted((set(range(table.width)) if used is None else used) - {*table.other})

    def __repr__(self) -> str:
        arguments = []
        if self.moments is not None:
            arguments.append(repr({column: (mean, sd) for column, mean, sd in self.moments}))
        if self.periods:
            arguments.append("periods=True")
        return self._method("standardized", *arguments)

    def save_fields(self) -> dict[str, Any]:
        moments = None
        if self.moments is not None:
            columns, means, deviations = ([each[k] for each in self.moments] for k in range(3))
            moments = Group(columns=columns, means=np.array(means), deviations=np.array(deviations))
        return {"kernel": self.kernel, "moments": moments, "periods": self.periods}

    @classmethod
    def load_fields(cls, fields: Fields) -> Kernel:
        given = None
        if not fields.is_null("moments"):
            moments = fields.group("moments")
            columns = moments.items("columns", int, str)
            moments.require(len(set(columns)) == len(columns), "columns", "be distinct")
            numbers = [moments.floats(name, len(columns)) for name in ("means", "deviations")]
            given = dict(zip(columns, zip(*numbers, strict=True), strict=True))
        return standardized(fields.take("kernel", Kernel), given, fields.take("periods", bool))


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
