"""Cholesky factors through SciPy's own LAPACK, without the GIL, which its Python wrappers hold.

Matrices are in Fortran order, and only their lower triangle is read or written.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from kernelkit.arrays import EPSILON, Floats
from kernelkit.runtime.threads import threaded_blas
from kernelkit.tuning import CHOLESKY_EXTRA_SHIFTS


def factor(matrix: Floats) -> Floats | None:
    """Overwrite a matrix with its Cholesky factor L; `None` if it is not positive definite."""
    size, info = _order(matrix), ctypes.c_int()
    with threaded_blas(len(matrix)):
        routine("lapack", "dpotrf")(b"L", size, matrix.ctypes, size, ctypes.byref(info))
    return None if info.value else matrix


def factor_shifted(matrix: Floats, shift: float | Floats) -> Floats:
    """The Cholesky factor of a semidefinite `matrix` plus `shift` on its diagonal, in a new array.

    The diagonal is raised further by as little as rounding needs, so the factor suits a
    preconditioner or a Newton step. Raises `LinAlgError` if the matrix is plainly indefinite.
    """
    diagonal = matrix.diagonal() + shift
    diagonal[diagonal == 0] = 1  # a row of zeros has no scale to raise it by
    rounding = EPSILON * np.abs(matrix.diagonal())
    for extra in CHOLESKY_EXTRA_SHIFTS:
        shifted = np.array(matrix, np.float64, order="C")
        np.fill_diagonal(shifted, diagonal + extra * rounding)
        if (lower := factor(shifted.T)) is not None:
            return lower
    raise np.linalg.LinAlgError("the matrix is not positive definite")


def solve(lower: Floats, right: Floats) -> Floats:
    """(LLᵀ)⁻¹ times a vector or a matrix."""
    result, size = np.array(right, np.float64, order="F"), _order(lower)
    if len(result) != len(lower):
        raise ValueError(f"{len(result)} rows do not match a factor of order {len(lower)}")
    count = ctypes.byref(ctypes.c_int(result.size // len(lower)))
    if result.size == len(lower):  # LAPACK would repack the whole factor, for one vector
        for turned in (b"N", b"T"):
            routine("blas", "dtrsv")(
                b"L", turned, b"N", size, lower.ctypes, size, result.ctypes, count
            )
    else:
        info = ctypes.byref(ctypes.c_int())
        routine("lapack", "dpotrs")(
            b"L", size, count, lower.ctypes, size, result.ctypes, size, info
        )
    return result


def solve_half(lower: Floats, right: Floats, transposed: bool = False) -> Floats:
    """L⁻¹ times a matrix; or L⁻ᵀ, if `transposed`."""
    turned = b"T" if transposed else b"N"
    result, size = np.array(right, np.float64, order="F"), _order(lower)
    if len(result) != len(lower):
        raise ValueError(f"{len(result)} rows do not match a factor of order {len(lower)}")
    count, one = ctypes.byref(ctypes.c_int(result.shape[1])), ctypes.byref(ctypes.c_double(1))
    if result.shape[1] == 1:
        routine("blas", "dtrsv")(b"L", turned, b"N", size, lower.ctypes, size, result.ctypes, count)
    else:
        routine("blas", "dtrsm")(
            b"L", b"L", turned, b"N", size, count, one, lower.ctypes, size, result.ctypes, size
        )
    return result


def _order(matrix: Floats) -> Any:
    assert matrix.flags.f_contiguous
    assert matrix.dtype == np.float64
    assert matrix.shape == (len(matrix), len(matrix))
    return ctypes.byref(ctypes.c_int(len(matrix)))


@cache
def routine(library: str, name: str) -> Any:
    return ctypes.CFUNCTYPE(None)(
        get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    )
