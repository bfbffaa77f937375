"""Finding a few wrong targets, so that they don't decide a Gaussian likelihood."""

import numpy as np
from scipy.linalg import lapack

from kernelkit.arrays import Floats
from kernelkit.tuning.selection import OUTLIER_MOST_SHARE, OUTLIER_NOISE, OUTLIER_RESIDUAL


def without_outliers(matrix: Floats, targets: Floats, weights: Floats) -> Floats:
    """The targets, with each outlier replaced by what the other rows predict for it.

    `matrix` is a kernel on the rows, with a variance in feature space of about 1. `targets` has a
    column for each output, in any unit, and the rows' `weights` have a mean of 1.

    A row is judged by its leave-one-out residual under a Gaussian process. So an extreme target
    stays if similar rows bear it out, and a wrong one is found even inside the range of the rest.
    """
    precision = _precision(matrix, weights)
    medians = np.median(targets, axis=0)
    mended = [_mended(precision, column) for column in (targets - medians).T]
    return np.asarray(medians + np.column_stack(mended))


def _precision(matrix: Floats, weights: Floats) -> Floats:
    """The inverse of the targets' covariance: the kernel, a constant for the mean, and noise."""
    noise = OUTLIER_NOISE
    while True:
        lower, failed = lapack.dpotrf((matrix + 1 + np.diag(noise / weights)).T, lower=1)
        if not failed:
            triangle: Floats = lapack.dpotri(lower, lower=1, overwrite_c=1)[0]
            return triangle + np.tril(triangle, -1).T
        noise *= 4  # the kernel is indefinite


def _mended(precision: Floats, targets: Floats) -> Floats:
    """Grubbs's test, repeated: replace the worst target for as long as it stands out."""
    wrong: list[int] = []
    while len(wrong) < OUTLIER_MOST_SHARE * len(targets) and targets.any():
        scaled = targets / np.abs(targets).max()
        solved = precision @ scaled
        squared_residuals = solved**2 / precision.diagonal()
        if squared_residuals.max() <= OUTLIER_RESIDUAL**2 * np.mean(scaled * solved):
            break
        wrong.append(int(squared_residuals.argmax()))
        targets[wrong] = 0
        own_rows = precision[wrong]
        targets[wrong] = -np.linalg.solve(own_rows[:, wrong], own_rows @ targets)
    return targets
