"""Keeping a few wrong targets from deciding a kernel, or the fit that follows."""

from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices, Mask
from kernelkit.data.distinct import group_rows
from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel
from kernelkit.learning.objective import for_each, matrix_of
from kernelkit.learning.observations import Observations
from kernelkit.runtime.threads import spans
from kernelkit.solvers.likelihood.outliers import without_outliers
from kernelkit.solvers.likelihood.process import variance_of
from kernelkit.tuning.learning import (
    LEARNING_GROSS_ERROR,
    LEARNING_HEAVY_TAIL,
    LEARNING_LEAST_JUDGING_NOISE,
    LEARNING_WITNESS_ROWS,
)
from kernelkit.tuning.selection import OUTLIER_NOISE, OUTLIER_RESIDUAL

_NORMAL_RANGE = 3.29  # from the 5% to the 95% quantile, in standard deviations
_FARTHEST = 1e50  # its square, summed over the rows, does not overflow


def robustly_standardized(targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column about its median, in a unit that a few extremes don't change; and those units."""
    low, median, high = np.quantile(
        targets, [0.05, 0.5, 0.95], axis=0, weights=weights, method="inverted_cdf"
    )
    centred = targets - median
    extent = np.abs(centred[weights > 0]).max(axis=0)
    units = np.where(high > low, (high - low) / _NORMAL_RANGE, np.where(extent > 0, extent, 1.0))
    with np.errstate(over="ignore"):
        return (centred / units).clip(-_FARTHEST, _FARTHEST), units


def mended(
    kernel: Kernel, noise: float, batches: list[Observations]
) -> tuple[list[Observations], float]:
    """The batches with wrong targets replaced, and the weighted mean square of the corrections.

    The targets are robustly standardised. Gross errors are left out of that mean.
    """
    results = for_each(kernel, lambda batch: _mended(kernel, noise, batch), batches)
    squares = []
    for old, new in zip(batches, results, strict=True):
        errors = np.where(_is_gross(old.targets, new.targets), 0.0, old.targets - new.targets)
        squares.append(old.weights @ np.square(errors) / old.size)
    return results, float(np.mean(squares))


def gross_errors(
    kernel: Kernel, noise: float, table: Table, targets: Floats, weights: Floats, rng: Any
) -> Indices:
    """The rows whose robustly standardised targets are extreme, and far from their prediction."""
    is_extreme = (np.abs(targets) > LEARNING_GROSS_ERROR).any(axis=1) & (weights > 0)
    if not is_extreme.any():
        return np.flatnonzero(is_extreme)
    # Copies of a row are one witness, but rows that differ only in their targets stay apart.
    labels = np.unique(targets, axis=0, return_inverse=True)[1].ravel()
    groups = group_rows(None if kernel._is_pairwise else table, weights, labels)
    none = np.zeros(len(groups.leaders))
    rows = Observations(
        table.take(groups.leaders), targets[groups.leaders], groups.weights, none, none
    )
    suspects = np.flatnonzero(is_extreme[groups.leaders])
    others = rng.permutation(np.flatnonzero(~is_extreme[groups.leaders]))[:LEARNING_WITNESS_ROWS]
    found = []
    for span in spans(len(suspects), LEARNING_WITNESS_ROWS // 20):
        own = suspects[span]
        batch = rows.take(np.concatenate([own, others]))
        is_gross = _is_gross(batch.targets, _mended(kernel, noise, batch).targets)
        found.append(own[is_gross[: len(own)].any(axis=1)])
    return groups.members[np.isin(groups.group_of, np.concatenate(found))]


def _is_gross(given: Floats, predicted: Floats) -> Mask:
    """Extreme, and far from the prediction. In a heavy tail, that leans the same way."""
    is_far = np.minimum(np.abs(given), np.abs(given - predicted)) > LEARNING_GROSS_ERROR
    is_borne_out = np.abs(given) < LEARNING_HEAVY_TAIL * np.sign(given) * predicted
    return is_far & ~is_borne_out  # type: ignore[no-any-return]


def _mended(kernel: Kernel, noise: float, batch: Observations) -> Observations:
    matrix = matrix_of(kernel, batch, free_mean=True)
    matrix -= matrix.mean(axis=0)
    matrix -= matrix.mean(axis=1, keepdims=True)
    variance = variance_of(matrix, centred=False) or 1.0
    matrix /= variance
    weight = batch.weights.mean()
    share = np.clip(noise / weight / variance, LEARNING_LEAST_JUDGING_NOISE, OUTLIER_NOISE)
    targets = without_outliers(matrix, batch.targets, batch.weights / weight, share)
    for given, replaced in zip(batch.targets.T, targets.T, strict=True):
        kept = _in_company(matrix, given - replaced)
        replaced[kept] = given[kept]
    scatter, repeated = batch.scatter, batch.repeats > 0
    if repeated.any():
        usual = np.median(scatter[repeated] / batch.repeats[repeated])
        scatter = np.minimum(scatter, OUTLIER_RESIDUAL**2 * usual * batch.repeats)
    return batch._replace(targets=targets, scatter=scatter)


def _in_company(matrix: Floats, errors: Floats) -> Indices:
    """The rows that stand out together with their nearest neighbours, as on a narrow peak.

    Both of a row's two nearest must err the same way, or one that is in company itself.
    """
    signs = np.sign(errors) * (np.abs(errors) > 1e-9)
    rows = np.flatnonzero(signs)
    distances = matrix.diagonal() - 2 * matrix[rows]
    distances[np.arange(len(rows)), rows] = np.inf
    nearest = np.argsort(distances, axis=1)[:, :2]
    agree = signs[nearest] == signs[rows, None]
    found = np.zeros(len(errors), dtype=bool)
    joining = agree.all(axis=1)
    while joining.any():
        found[rows[joining]] = True
        joining = (agree & found[nearest]).any(axis=1) & ~found[rows]
    return np.flatnonzero(found)
