"""Splitting a fitted function among the terms of its kernel's sum."""

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.learners.expansion import Expansion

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


def explain(expansion: Expansion, baseline: Baseline, table: Table) -> dict[str, Any]:
    """Each term's share of each output, measured from its mean; and the mean as "intercept"."""
    terms = expansion.terms()
    if "intercept" in terms:
        raise ValueError('explain uses the name "intercept" itself; give that term another name')
    shares = {
        name: term(table) - baseline.shares @ term(baseline.rows) for name, term in terms.items()
    }
    mean = baseline.shares @ expansion(baseline.rows)
    return shares | {"intercept": np.tile(mean, (len(table), 1))}
