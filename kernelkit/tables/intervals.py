"""Prediction intervals: normalised conformal prediction (Papadopoulos and others, 2002)."""

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.learners.kernel_ridge import KernelRidge
from kernelkit.registry import register
from kernelkit.tables.features import finite_array
from kernelkit.tables.fitting import StoredFit, Task
from kernelkit.tables.likelihoods import Normal
from kernelkit.tables.links import quantiles
from kernelkit.tuning import (
    TABLE_BIN_ROWS,
    TABLE_LEAST_SPREAD,
    TABLE_MOST_BINS,
    TABLE_SPREAD_ROWS,
    TABLE_SPREAD_STEPS,
)

_LEVELS = np.linspace(0, 1, 401)


@register("errors")
@attrs.frozen(eq=False)
class Errors:
    """How far a target lies from the function: a size for its row, times a standard error.

    Attributes
    ----------
    roots : predicts the root of an error's size, under a kernel of its own, since the noise may
        follow other columns than the mean does
    least_root : what such a prediction is raised to
    centres : some rising values of the function
    standard : for each centre, evenly spaced quantiles of the standard errors near it
    """

    roots: KernelRidge = attrs.field(validator=attrs.validators.instance_of(KernelRidge))
    least_root: float = attrs.field(converter=float)
    centres: Floats = attrs.field(converter=finite_array)
    standard: Floats = attrs.field(converter=finite_array)

    def __attrs_post_init__(self) -> None:
        if self.standard.shape != (*self.centres.shape, len(_LEVELS)):
            raise ValueError(f"each centre must have {len(_LEVELS)} quantiles")

    @classmethod
    def of(cls, task: Task, values: Floats, errors: Floats) -> "Errors":
        """From the function's values and errors on the first rows, which were left out of it."""
        rows = task.rows.first(len(values))
        roots = np.sqrt(np.abs(errors))[:, None]
        learned = task.learn(Normal(roots, rows.weights), TABLE_SPREAD_STEPS, (0.9, 1.0))
        stored = StoredFit.of(learned.kernel, rows.table, roots, learned.noise, TABLE_SPREAD_ROWS)
        least = TABLE_LEAST_SPREAD * float(roots.mean()) or 1.0
        sizes = stored.on_all(learned.kernel, rows.table)[:, 0].clip(min=least) ** 2
        standard = learned.optimism * errors / sizes
        count = np.clip(rows.size // TABLE_BIN_ROWS, 1, TABLE_MOST_BINS)
        bins = np.array_split(np.argsort(values, kind="stable"), count)
        return cls(
            task.as_learner(learned, roots, stored),
            least,
            centres=np.array([np.median(values[own]) for own in bins]),
            standard=np.array(
                [quantiles(standard[own], rows.weights[own], _LEVELS) for own in bins]
            ),
        )

    def bounds(self, table: Table, values: Floats, coverage: float) -> Floats:
        """For each row, the two bounds that its target lies between with this probability."""
        sizes = self.roots.predict(table).clip(min=self.least_root) ** 2
        bounds = []
        for level in ((1 - coverage) / 2, (1 + coverage) / 2):
            at_centres = [np.interp(level, _LEVELS, own) for own in self.standard]
            bounds.append(values + sizes * np.interp(values, self.centres, at_centres))
        return np.column_stack(bounds)
