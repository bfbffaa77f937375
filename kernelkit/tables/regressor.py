"""Regression on a raw table."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.fields import Fields
from kernelkit.kernels.validation import Condition, checked
from kernelkit.model.examples import Examples
from kernelkit.registry import register
from kernelkit.tables.descent import process_on
from kernelkit.tables.fitting import StoredFit, Task
from kernelkit.tables.intervals import Errors
from kernelkit.tables.learner import TableLearner
from kernelkit.tables.likelihoods import Normal
from kernelkit.tables.links import MeanLink, Warp
from kernelkit.tuning import (
    TABLE_FAR_TARGET,
    TABLE_PILOT_NOISE,
    TABLE_PILOT_ROWS,
    TABLE_STEPS,
)

_COVERAGE: Condition = ("a number between 0 and 1", lambda value: 0 < value < 1)


@register("kernel_regressor")
class KernelRegressor(RegressorMixin, TableLearner):  # type: ignore[misc]
    """Predicts a number from a raw table, with no encoding, imputing or tuning.

    It builds `table_kernel`, learns it, and fits ridge regression, to a power or the logarithm of a
    skewed target if that predicts better.

    Parameters
    ----------
    kernel : a kernel to learn in place of the table's own
    exact : whether very many rows, too, are fitted without landmarks, in quadratic time
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    random_state : seeds the batches that the kernel is learned from

    Attributes
    ----------
    kernel_ : the learned kernel, which any learner takes
    estimator_ : the `KernelRidge` with that kernel, on the warped target
    feature_importances_ : a share for each column of X
    rank_ : `None` if the fit is exact; on very many rows, the number of landmarks it is built on
    converged_ : whether `estimator_` met its tolerance
    """

    _errors: Errors

    def predict(self, X: Any) -> Floats:
        """The expected target of each row."""
        return self.evaluate(X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """For each row, two bounds that its target lies between with the probability `coverage`."""
        coverage = checked(coverage, "coverage", _COVERAGE)

        def bounds(model: KernelRegressor, table: Table) -> Floats:
            warped = model._errors.bounds(table, model._expansion(table)[:, 0], coverage)
            return model._link.warp.inverse(warped)  # type: ignore[no-any-return]

        return self._for_each_row(X, bounds, lambda: np.empty((0, 2)))  # type: ignore[no-any-return]

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        fit.require(fit.lengths["outputs"] == 1, "estimator_", "have one output")
        fit.require(
            fit.take("_link", MeanLink).errors.ndim == 1, "_link", "have a vector of errors"
        )
        width = getattr(fit.take("_errors", Errors).roots, "n_features_in_", None)
        fit.require(width == self.n_features_in_, "_errors", "be fitted to the same columns")

    def _with_targets(self, examples: Examples, y: Any) -> Examples:
        return examples.with_numbers(y, several=False)

    def _fit(self, task: Task, examples: Examples) -> dict[str, Any]:
        targets, weights = _without_far_values(task.rows.targets), task.rows.weights
        warps = Warp.candidates(targets)
        warped = np.column_stack([warp(targets) for warp in warps])
        likeliest = _likeliest(task, warps, targets, warped)
        learned = task.learn(Normal(warped[:, [likeliest]], weights), TABLE_STEPS, (0.0, 0.5))
        stored = task.stored_fit(learned, warped)
        best = _most_accurate(warps, stored, targets, weights)
        ridge, left_out = task.finish(learned, warped[:, [best]], stored.only(best))
        values, seen = left_out[:, 0], slice(len(left_out))
        errors = (warped[seen, best] - values) * learned.optimism
        return {
            "estimator_": ridge,
            "_link": MeanLink.of(warps[best], values, warped[:, best], weights),
            "_errors": Errors.of(task, values, errors),
        }


def _without_far_values(targets: Floats) -> Floats:
    """A code such as −9999 among the targets would outweigh the others, so it joins the nearest."""
    low, high = (
        np.quantile(targets, 0.02, method="higher"),
        np.quantile(targets, 0.98, method="lower"),
    )
    reach = TABLE_FAR_TARGET * (high - low)
    if reach <= 0:
        return targets
    near = targets[(low - reach <= targets) & (targets <= high + reach)]
    return targets.clip(near.min(), near.max())


def _likeliest(task: Task, warps: list[Warp], targets: Floats, warped: Floats) -> int:
    """The warp under which a sample's targets are most probable, before anything is learned."""
    sample = task.rows.first(TABLE_PILOT_ROWS)
    own = warped[: sample.size] - warped[: sample.size].mean(axis=0)
    reach = np.abs(own).max(axis=0)  # the squares could overflow
    if not reach.all():
        return 0
    process = process_on(task.start, sample.table, own / reach, TABLE_PILOT_NOISE / sample.weights)
    deviations = reach * np.sqrt((own / reach * process.solved).sum(axis=0))
    slopes = [warp.log_slopes(targets[: sample.size]).mean() for warp in warps]
    return int(np.argmin(np.log(deviations) - slopes))


def _most_accurate(warps: list[Warp], stored: StoredFit, targets: Floats, weights: Floats) -> int:
    """The warp with the least squared error on rows that are left out, once it is undone."""
    seen, unit = slice(len(stored.left_out)), np.ptp(targets) or 1.0
    losses = []
    for warp, values in zip(warps, stored.left_out.T, strict=True):
        predicted = MeanLink.of(warp, values, warp(targets), weights)(values)
        losses.append(weights[seen] @ np.square((predicted - targets[seen]) / unit))
    return int(np.argmin(losses))
