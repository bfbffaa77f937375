"""Ridge on a few explicit features, whose columns may differ in scale by any factor."""

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.solvers.linalg.svd import significant_svd
from kernelkit.tuning import RIDGE_FEATURE_CUTOFF


def solve_by_svd(features: Floats, right: Floats, alphas: Floats) -> tuple[Floats, Floats]:
    """The z with (ΦΦᵀ + αI)z = right, and Φᵀz. For α = 0 that is least squares of least norm."""
    left, values, directions = significant_svd(features, RIDGE_FEATURE_CUTOFF)
    inside = left.T @ right
    shrunk, outside = inside / (values[:, None] ** 2 + alphas), 0.0
    if len(values) < len(right):
        outside = (right - left @ inside) / np.where(alphas, alphas, np.inf)
    z, feature_weights = left @ shrunk + outside, directions.T @ (values[:, None] * shrunk)
    # Rounding leaves some of `outside` along the features, where the kernel would magnify it.
    stray = directions @ (features.T @ z - feature_weights)
    z -= left @ (stray * (values[:, None] / (values[:, None] ** 2 + alphas)))
    return z, feature_weights
