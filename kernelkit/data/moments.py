"""Weighted means and variances of columns."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices, Matrix
from kernelkit.data.sparse_columns import used_columns


class Moments(NamedTuple):
    """The mean and variance of `columns`. Any other column is all zeros."""

    columns: Indices
    mean: Floats
    variance: Floats


def column_moments(matrix: Matrix, weights: Floats | None = None) -> Moments:
    """Take the moments in two passes, so that a large mean costs no precision.

    A constant column has a variance of exactly 0. The weights must be positive.
    """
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
    anchor = np.zeros(len(columns))
    anchor[slots] = matrix.data
    anchor[~full] = 0.0
    mean = anchor + total(matrix.data - anchor[slots])
    share_of_zeros = np.where(full, 0.0, (1 - total(np.ones(1))).clip(min=0))
    variance = total(np.square(matrix.data - mean[slots])) + share_of_zeros * np.square(mean)
    return Moments(columns, mean, variance)
