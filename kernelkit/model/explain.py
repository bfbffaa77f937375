"""Splitting a fitted function among the terms of its kernel's sum."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.sampling import Sample
from kernelkit.data.table import Table
from kernelkit.fields import Fields
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.parameters import named_terms
from kernelkit.model.expansion import Expansion
from kernelkit.registry import register
from kernelkit.tuning import EXPLAIN_MEAN_ROWS


@register("baseline")
class Baseline:
    """The mean of each term's outputs over the training rows, and last that of the whole function.

    Most models are never explained, so it starts with the rows and takes the means when asked. From
    then on, and in a copy or a file, it holds only the means.
    """

    def __init__(self, means_or_rows: Floats | tuple[Expansion, Table, Floats]) -> None:
        self._held = means_or_rows

    def __reduce__(self) -> tuple[Any, ...]:
        return Baseline, (self.means(),)

    @classmethod
    def over(cls, sample: Sample, expansion: Expansion) -> Baseline:
        """For a function, on the rows of a sample or a fixed part of them."""
        rows, weights = sample.table, sample.weights
        if len(rows) > EXPLAIN_MEAN_ROWS:
            # Evenly spaced along the summed weights, so that a heavy row can't be missed.
            marks = (np.arange(EXPLAIN_MEAN_ROWS) + 0.5) * (weights.sum() / EXPLAIN_MEAN_ROWS)
            chosen, weights = np.unique(weights.cumsum().searchsorted(marks), return_counts=True)
            rows = rows.take(chosen)
        return cls((expansion, rows, weights / weights.sum()))

    def means(self) -> Floats:
        """A row for each term, and one for the whole."""
        if isinstance(held := self._held, tuple):
            expansion, rows, shares = held
            parts = [*expansion.terms().values(), expansion]
            held = self._held = np.array([part.mean(rows, shares) for part in parts])
        return held

    def suits(self, kernel: Kernel, outputs: int) -> bool:
        """Whether it has, or will have, a mean for each term of a kernel and each output."""
        shape = len(named_terms(kernel)) + 1, outputs
        return isinstance(self._held, tuple) or self._held.shape == shape

    def save_fields(self) -> dict[str, Any]:
        return {"means": self.means()}

    @classmethod
    def load_fields(cls, fields: Fields) -> Baseline:
        return cls(fields.floats("means", None, None))


def explain(expansion: Expansion, baseline: Baseline, table: Table) -> dict[str, Floats]:
    """Each term's share of each output, measured from its mean; and the mean as "intercept"."""
    terms = expansion.terms()
    if "intercept" in terms:
        raise ValueError('explain uses the name "intercept" itself; give that term another name')
    *means, mean = baseline.means()
    shares = {name: terms[name](table) - own for name, own in zip(terms, means, strict=True)}
    return shares | {"intercept": np.tile(mean, (len(table), 1))}


def shuffled_changes(
    function: Callable[[Table], Floats], rows: Table, columns: Sequence[int]
) -> Floats:
    """For each column of dense rows, the mean squared change of the outputs when it is shuffled."""
    order = np.random.default_rng(0).permutation(len(rows))
    donors = np.empty_like(order)
    donors[order] = np.roll(order, 1)  # no row keeps its own value
    outputs, changes = function(rows), []
    for column in columns:
        values, other = rows.values.copy(), dict(rows.other)
        values[:, column] = values[donors, column]
        if column in other:
            other[column] = other[column][donors]
        shuffled = function(Table(values, rows.names, other, None, rows.column_ids))
        changes.append(np.square(shuffled - outputs).mean())
    return np.array(changes)
