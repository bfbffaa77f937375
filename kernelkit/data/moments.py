"""Weighted means and variances of columns."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices, Mask, Matrix
from kernelkit.data.sparse_columns import take_columns, used_columns
from kernelkit.data.table import as_dense
from kernelkit.tuning import CONSTANT_COLUMN_FLOAT32, CONSTANT_COLUMN_FLOAT64


class Moments(NamedTuple):
    """The mean and variance of `columns`. Any other column is all zeros."""

    columns: Indices
    mean: Floats
    variance: Floats


class Extremes(NamedTuple):
    """The least and the greatest value of some columns, and how few digits their values have.

    Attributes
    ----------
    in_float32 : whether float32 holds all of a column
    cancelled : whether all of it could be left from subtracting two numbers near 1
    """

    low: Floats
    high: Floats
    in_float32: Mask
    cancelled: Mask

    @classmethod
    def of(cls, matrix: Matrix, columns: Indices) -> "Extremes":
        """Measure some columns of a matrix."""
        values = as_dense(take_columns(matrix, columns))
        with np.errstate(over="ignore"):
            in_float32: Any = (values.astype(np.float32) == values).all(axis=0)
        cancelled: Any = (np.abs(values) <= CONSTANT_COLUMN_FLOAT64) & (values % 2.0**-53 == 0)
        return cls(values.min(axis=0), values.max(axis=0), in_float32, cancelled.all(axis=0))

    def joined(self, other: "Extremes") -> "Extremes":
        """Those of two sets of rows together."""
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Extremes(
            low, high, self.in_float32 & other.in_float32, self.cancelled & other.cancelled
        )


def column_moments(matrix: Matrix, weights: Floats | None = None) -> Moments:
    """The moments, with a variance of exactly 0 for a column that is constant but for rounding.

    The weights must be positive.
    """
    moments = raw_moments(matrix, weights)
    moments.variance[varies_by_rounding(moments, partial(Extremes.of, matrix))] = 0.0
    return moments


def varies_by_rounding(moments: Moments, extremes: Callable[[Indices], Extremes]) -> Mask:
    """Which columns vary, but only in the last digits. `extremes` measures the few that may."""
    size, deviation = np.abs(moments.mean), np.sqrt(moments.variance)
    found: Mask = (deviation <= CONSTANT_COLUMN_FLOAT32 * size) & (deviation > 0)
    found |= (deviation <= CONSTANT_COLUMN_FLOAT64) & (deviation > 2.0**-64)  # as 1 − Σ shares
    if found.any():
        low, high, in_float32, cancelled = extremes(moments.columns[found])
        # Whole steps are real: float32 holds ids or counts near ten million exactly.
        in_float32 = in_float32 & (high - low < 1)
        share = np.where(in_float32, CONSTANT_COLUMN_FLOAT32, CONSTANT_COLUMN_FLOAT64)
        found[found] = cancelled | (high - low <= 2 * share * size[found])
    return found


def raw_moments(matrix: Matrix, weights: Floats | None) -> Moments:
    """Take the moments in two passes, so that a large mean costs no precision."""
    count, width = matrix.shape
    shares = np.full(count, 1 / count) if weights is None else weights / weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(matrix):
            moments = _sparse_moments(matrix, shares)
        else:
            deviations = matrix - matrix[0]
            offset = shares @ deviations
            deviations -= offset
            np.square(deviations, out=deviations)
            moments = Moments(np.arange(width), matrix[0] + offset, shares @ deviations)
    return _checked(moments)


def pooled_moments(first: Moments, second: Moments, share: float) -> Moments:
    """The moments of two sets of rows together, of whose weight the second has this `share`."""
    columns = np.union1d(first.columns, second.columns)
    means, variances = np.zeros((2, 2, len(columns)))
    for side, own in enumerate((first, second)):
        places = np.searchsorted(columns, own.columns)
        means[side, places], variances[side, places] = own.mean, own.variance
    with np.errstate(over="ignore", invalid="ignore"):
        step = means[1] - means[0]
        variance = (1 - share) * (variances[0] + share * np.square(step)) + share * variances[1]
        return _checked(Moments(columns, means[0] + share * step, variance))


def absolute_deviation(matrix: Matrix, weights: Floats, moments: Moments) -> float:
    """Σᵢ wᵢ Σⱼ |xᵢⱼ − meanⱼ|, over the columns that vary."""
    varying = moments.variance > 0
    values, mean = take_columns(matrix, moments.columns[varying]), moments.mean[varying]
    if not sparse.issparse(values):
        values -= mean
        return float(weights @ np.abs(values, out=values).sum(axis=1))
    stored_weights = np.repeat(weights, np.diff(values.indptr))
    is_full = np.bincount(values.indices, minlength=len(mean)) == len(weights)
    weight_of_zeros = weights.sum() - np.bincount(values.indices, stored_weights, len(mean))
    at_zeros = np.where(is_full, 0.0, weight_of_zeros) @ np.abs(mean)
    return float(stored_weights @ np.abs(values.data - mean[values.indices]) + at_zeros)


def _checked(moments: Moments) -> Moments:
    if not np.isfinite(moments.variance).all():
        raise ValueError("the variance of a column overflows float64; rescale the data first")
    return moments


def _sparse_moments(matrix: Matrix, shares: Floats) -> Moments:
    columns, slots = used_columns(matrix)
    share = np.repeat(shares, np.diff(matrix.indptr))

    def total(values: Floats) -> Floats:
        return np.bincount(slots, values * share, minlength=len(columns))

    full = np.bincount(slots, minlength=len(columns)) == matrix.shape[0]
    origin = np.zeros(len(columns))
    origin[slots] = matrix.data
    origin[~full] = 0.0
    mean = origin + total(matrix.data - origin[slots])
    share_of_zeros = np.where(full, 0.0, (1 - total(np.ones(1))).clip(min=0))
    variance = total(np.square(matrix.data - mean[slots])) + share_of_zeros * np.square(mean)
    return Moments(columns, mean, variance)
