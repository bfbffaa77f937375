"""Small pieces of dense linear algebra. Products with a long side are shared out among threads."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from kernelkit.arrays import Floats
from kernelkit.runtime.threads import run_all, spans, threaded_blas
from kernelkit.tuning import EIGH_SUBSET_SHARE, FLOP_COST, READ_COST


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


def column_dots(A: Floats, B: Floats) -> Floats:
    """The inner product of each column of A with that column of B."""
    return np.einsum("ij,ij->j", A, B)  # type: ignore[no-any-return]


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top/bottom, and 0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=np.abs(bottom) > 1e-290)


def eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """All eigenvalues in ascending order, and a column for each. Only the lower triangle is read.

    The matrix is destroyed if it is in Fortran order, which saves a copy.
    """
    # Divide and conquer is the fastest, but LAPACK counts its workspace in 32 bits.
    workspace = 1 + 6 * len(matrix) + 2 * len(matrix) ** 2
    driver = "evd" if workspace < 2**31 else "evr"
    with threaded_blas(len(matrix), many_steps=True):
        values, vectors = scipy.linalg.eigh(matrix, overwrite_a=True, driver=driver)
    return values, vectors


def extreme_eigenpairs(make: Callable[[], Floats], size: int, count: int) -> tuple[Floats, Floats]:
    """The `count` largest eigenpairs, largest first, of the matrix that `make` gives to destroy."""
    values = vectors = np.empty(0)
    if count < EIGH_SUBSET_SHARE * size:
        matrix, wanted = make(), (size - count, size - 1)
        with threaded_blas(size, many_steps=True):
            values, vectors = scipy.linalg.eigh(matrix, overwrite_a=True, subset_by_index=wanted)
    if len(values) < count:  # LAPACK can return too few of a subset when eigenvalues cluster
        values, vectors = eigh(make())
    return values[::-1][:count], vectors[:, ::-1][:, :count]
