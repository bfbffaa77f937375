"""Keeping a few wrong targets from deciding a kernel, or the fit that follows."""

from typing import Any, NamedTuple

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
from kernelkit.tuning import (
    LEARNING_APART_LEAN,
    LEARNING_APART_SHARE,
    LEARNING_APART_SIZE,
    LEARNING_APART_TAIL,
    LEARNING_ERROR_GAP,
    LEARNING_GROSS_ERROR,
    LEARNING_HEAVY_TAIL,
    LEARNING_LEAST_JUDGING_NOISE,
    LEARNING_WITNESS_ROWS,
    OUTLIER_NOISE,
    OUTLIER_RESIDUAL,
)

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


def mended(kernel: Kernel, noise: float, batches: list[Observations]) -> list[Observations]:
    """The batches, with wrong targets replaced."""
    return for_each(kernel, lambda batch: _mended(kernel, noise, batch), batches)


class Corrections(NamedTuple):
    """The rows of some batches: their positions in X, their weights, and both their targets."""

    origins: Indices
    weights: Floats
    given: Floats
    replaced: Floats

    @classmethod
    def of(cls, given: list[Observations], replaced: list[Observations]) -> "Corrections":
        """From the batches before and after they were `mended`."""
        return cls(
            origins=np.concatenate([batch.table.origins for batch in given]),
            weights=np.concatenate([batch.weights for batch in given]),
            given=np.vstack([batch.targets for batch in given]),
            replaced=np.vstack([batch.targets for batch in replaced]),
        )

    def gap(self, deviation: float) -> float:
        """A size past which a few errors stand apart from the rest, as no tail does; or infinity.

        `deviation` is that of the noise.
        """
        errors, usual = np.abs(self.given - self.replaced), OUTLIER_RESIDUAL * deviation
        sizes = np.append(usual, np.sort(errors[errors > usual]))
        below, above = sizes[:-1], sizes[1:]
        bounds = np.maximum(1.0, LEARNING_ERROR_GAP * below)
        are_few = np.arange(len(above), 0, -1) <= LEARNING_APART_SHARE * errors.size
        rest_is_light = below < max(1.0, 2 * usual)
        return float(bounds[(above > bounds) & are_few & rest_is_light].min(initial=np.inf))

    def mean_square(self, left_out: Indices) -> float:
        """That of the weighted corrections, but for gross errors and the origins `left_out`."""
        is_gone = np.isin(self.origins, left_out)[:, None] | _is_gross(self.given, self.replaced)
        errors = np.where(is_gone, 0.0, self.given - self.replaced)
        return float(np.mean(self.weights[:, None] * np.square(errors)))


def gross_errors(
    kernel: Kernel,
    noise: float,
    table: Table,
    targets: Floats,
    weights: Floats,
    gap: float,
    rng: Any,
) -> Indices:
    """The rows whose robustly standardised targets are extreme, and far from their prediction."""
    least = LEARNING_APART_SIZE if np.isfinite(gap) else LEARNING_GROSS_ERROR
    is_extreme = (np.abs(targets) > least).any(axis=1) & (weights > 0)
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
        is_gross = _is_gross(batch.targets, _mended(kernel, noise, batch).targets, gap)
        found.append(own[is_gross[: len(own)].any(axis=1)])
    return groups.members[np.isin(groups.group_of, np.concatenate(found))]


def _is_gross(given: Floats, predicted: Floats, gap: float = np.inf) -> Mask:
    """Extreme, and far from the prediction. In a heavy tail, that leans the same way.

    Less is enough for an error past the `gap`.
    """
    size, error, lean = np.abs(given), np.abs(given - predicted), np.sign(given) * predicted
    is_far = (np.minimum(size, error) > LEARNING_GROSS_ERROR) & (size >= LEARNING_HEAVY_TAIL * lean)
    is_unforeseen = (lean < LEARNING_APART_LEAN) | (size > LEARNING_APART_TAIL * lean)
    is_apart = (size > LEARNING_APART_SIZE) & (error > gap) & is_unforeseen
    return is_far | is_apart  # type: ignore[no-any-return]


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
