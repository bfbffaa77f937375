"""Decomposing explicit features whose columns may differ in scale by any factor."""

import numpy as np
import scipy.linalg

from kernelkit.arrays import Floats


def significant_svd(features: Floats, cutoff: float) -> tuple[Floats, Floats, Floats]:
    """U, s and Vᵀ, each singular value accurate relative to itself.

    A column counts as a combination of the others if less than `cutoff` of its own length is left.
    The usual SVD would lose every column that is below rounding in the largest; one-sided Jacobi
    does not (Drmač and Veselić, 2008).
    """
    scales = np.abs(features).max(axis=0)
    scales[scales == 0] = 1
    scales *= np.linalg.norm(features / scales, axis=0).clip(min=1)
    # The largest columns should become pivots, since only those take up the error of V below.
    scales *= 1 + np.log(scales.max() / scales).clip(max=40) / 10
    basis, triangle, order = scipy.linalg.qr(features / scales, mode="economic", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > cutoff)
    if not rank:
        return basis[:, :0], scales[:0], triangle[:0]
    small = triangle[:rank, order.argsort()] * scales
    # The options: full pivoting, and both sets of vectors in their economic size.
    values, right, left, work, _, failed = scipy.linalg.lapack.dgejsv(small.T, joba=2, jobp=0)
    if failed:
        raise np.linalg.LinAlgError("the SVD of the kernel's features did not converge")
    kept, pivots = values > 0, order[:rank]
    left, values, right = left[:, kept], values[kept] * (work[0] / work[1]), right[:, kept]
    # V's entries are only right to within ε, and a huge column magnifies that: make ΦV = Us hold.
    error = scipy.linalg.solve_triangular(triangle[:rank, :rank], left * values - small @ right)
    error[np.abs(error) < 1e-12 * values] = 0  # rounding, which a tiny column would magnify
    right[pivots] += error / scales[pivots, None]
    return basis[:, :rank] @ left, values, right.T
