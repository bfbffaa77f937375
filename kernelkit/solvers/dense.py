"""Linear algebra on matrices with one long side. Products are shared out among threads."""

import numpy as np
import scipy.linalg

from kernelkit.arrays import EPSILON, Floats
from kernelkit.runtime.threads import run_all, spans

#: Rough nanoseconds for one multiply-add in a matrix product, and for reading one float64.
FLOP_COST, READ_COST = 0.03, 0.5


def column_spans(count: int, cost: float) -> list[slice]:
    """Cut `count` columns that take `cost` nanoseconds each into tasks."""
    time = min(max(count * cost / 16, 5e5), 1e8)
    return spans(count, max(256, int(time / max(cost, 1e-3))))


def inner(A: Floats, B: Floats) -> Floats:
    """A @ B.T, for two wide matrices. Parts are summed in A's precision, the total in float64."""
    B = B.astype(A.dtype, copy=False)
    tasks = column_spans(A.shape[1], len(A) * (READ_COST + len(B) * FLOP_COST))
    result = np.zeros((len(A), len(B)))
    for wave in spans(len(tasks), max(2, 2**22 // max(1, result.size))):
        for part in run_all(lambda span: A[:, span] @ B[:, span].T, tasks[wave]):
            result += part
    return result


def combine(weights: Floats, A: Floats) -> Floats:
    """weights @ A, for a wide matrix A, in its precision."""
    weights = weights.astype(A.dtype, copy=False)
    result = np.empty((len(weights), A.shape[1]), dtype=A.dtype)
    tasks = column_spans(A.shape[1], len(A) * (READ_COST + len(weights) * FLOP_COST))
    run_all(lambda span: np.matmul(weights, A[:, span], out=result[:, span]), tasks)
    return result


def significant_svd(features: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and Vᵀ, without the singular values that rounding alone could make."""
    left, values, right = scipy.linalg.svd(features, full_matrices=False)
    kept = values > 16 * EPSILON * np.sqrt(max(features.shape)) * values[0]
    return left[:, kept], values[kept], right[kept]


def column_dots(A: Floats, B: Floats) -> Floats:
    """The inner product of each column of A with that column of B."""
    return np.einsum("ij,ij->j", A, B)  # type: ignore[no-any-return]


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top/bottom, and 0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=np.abs(bottom) > 1e-290)
