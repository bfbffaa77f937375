"""Finding a few wrong targets, so that they don't decide a Gaussian likelihood."""

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.solvers.likelihood import panels
from kernelkit.tuning import OUTLIER_MOST_SHARE, OUTLIER_NOISE, OUTLIER_RESIDUAL


def without_outliers(
    matrix: Floats, targets: Floats, weights: Floats, noise: float = OUTLIER_NOISE
) -> Floats:
    """The targets, with each outlier replaced by what the other rows predict for it.

    `matrix` is a kernel on the rows, with a variance in feature space of about 1. `targets` has a
    column for each output, in any unit, and the rows' `weights` have a mean of 1.

    A row is judged by its leave-one-out residual under a Gaussian process. So an extreme target
    stays if similar rows bear it out, and a wrong one is found even inside the range of the rest.
    """
    precision = _precision(matrix, noise / weights)
    medians = np.median(targets, axis=0)
    mended = [_mended(precision, column) for column in (targets - medians).T]
    return np.asarray(medians + np.column_stack(mended))


def _precision(matrix: Floats, noise: Floats) -> Floats:
    """The inverse of the targets' covariance: the kernel, a constant for the mean, and noise."""
    while (lower := panels.factor((matrix + 1 + np.diag(noise)).T)) is None:
        noise = 4 * noise  # the kernel is indefinite
    triangle = panels.inverse(lower)
    return triangle + np.tril(triangle, -1).T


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
