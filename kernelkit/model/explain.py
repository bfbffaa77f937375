"""Splitting a fitted function among the terms of its kernel's sum."""

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.model.expansion import Expansion

_MOST_ROWS = 2000


@attrs.frozen(eq=False)
class Baseline:
    """The training rows, or a fixed sample of them, over which a term's mean is taken."""

    rows: Table
    shares: Floats

    @classmethod
    def of(cls, rows: Table, weights: Floats) -> "Baseline":
        """From the distinct rows and their weights."""
        if len(rows) > _MOST_ROWS:
            # Evenly spaced along the summed weights, so that a heavy row can't be missed.
            marks = (np.arange(_MOST_ROWS) + 0.5) * (weights.sum() / _MOST_ROWS)
            chosen, weights = np.unique(
                np.searchsorted(weights.cumsum(), marks), return_counts=True
            )
            rows = rows.take(chosen)
        return cls(rows, weights / weights.sum())

    def means(self, expansion: Expansion) -> Floats:
        """A row for the mean of each term's outputs, and a last one for that of the whole."""
        parts = [*expansion.terms().values(), expansion]
        return np.array([self.shares @ part(self.rows) for part in parts])


def explain(expansion: Expansion, baseline: Baseline | Floats, table: Table) -> dict[str, Any]:
    """Each term's share of each output, measured from its mean; and the mean as "intercept".

    A model that keeps no training rows gives its baseline's `means`.
    """
    terms = expansion.terms()
    if "intercept" in terms:
        raise ValueError('explain uses the name "intercept" itself; give that term another name')
    *means, mean = baseline.means(expansion) if isinstance(baseline, Baseline) else baseline
    shares = {name: terms[name](table) - own for name, own in zip(terms, means, strict=True)}
    return shares | {"intercept": np.tile(mean, (len(table), 1))}
