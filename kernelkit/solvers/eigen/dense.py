"""Eigensolvers that hold the whole matrix."""

from functools import partial

import numpy as np
from scipy.linalg import blas
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.solvers.eigen.eigenpairs import Eigenpairs, Noise, above_rounding
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import extreme_eigenpairs
from kernelkit.solvers.solution import Settings
from kernelkit.tuning import EIGH_SUBSET_SHARE, LANCZOS_MOST_RESTARTS


def dense(gram: Gram, count: int) -> Eigenpairs:
    """LAPACK's answer."""
    size = len(gram)
    memory.require(
        8 * size**2 * (1 if count < EIGH_SUBSET_SHARE * size else 3),
        f"the dense solver for {count:,} components of {size:,} distinct rows",
        'ask for fewer components, with solver="auto"',
    )
    values, vectors = extreme_eigenpairs(lambda: gram.block().T, size, count)
    return above_rounding(gram, Eigenpairs(values, vectors, vectors * values, 0.0, 1))


def lanczos(gram: Gram, count: int, settings: Settings) -> Eigenpairs | None:
    """ARPACK's answer on a small matrix, if it can be certified.

    Lanczos can miss a copy of a repeated eigenvalue. None is missed if, with the pairs found taken
    out, all eigenvalues lie below the last found: a Cholesky factorisation shows that.
    """
    matrix, tol = gram.block(), settings.tol
    rng = np.random.default_rng(settings.seed)
    operator = LinearOperator(matrix.shape, partial(blas.dsymv, 1.0, matrix.T), dtype=np.float64)
    try:
        values, vectors = eigsh(
            operator, count, which="LA", tol=tol / 10, maxiter=LANCZOS_MOST_RESTARTS, rng=rng
        )
    except ArpackError:
        return None
    values, vectors = values[::-1], vectors[:, ::-1]
    images = matrix @ vectors
    if not values[-1] > Noise.of(gram).computed:
        return None
    worst = float(np.linalg.norm(images / values - vectors, axis=0).max())
    rest = blas.dgemm(
        1.0, vectors * values, vectors, -1.0, matrix.T, trans_b=True, overwrite_c=True
    )
    rest.flat[:: len(rest) + 1] += values[-1] * (1 + tol / 2)
    if not worst <= tol or cholesky.factor(rest) is None:
        return None
    return above_rounding(gram, Eigenpairs(values, vectors, images, worst, 1))
