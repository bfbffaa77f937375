"""A Cholesky factor and its inverse, a panel of columns at a time, on our own threads.

The likelihood needs both dozens of times. BLAS's threads spin while they wait for each other, which
makes them ten times slower beside other work. Matrices are in Fortran order.
"""

import ctypes
from typing import Any

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.runtime.threads import run_all, spans
from kernelkit.solvers.linalg.cholesky import routine
from kernelkit.tuning import LIKELIHOOD_PANEL


def factor(matrix: Floats) -> Floats | None:
    """Overwrite a matrix's lower triangle with its Cholesky factor; `None` if it has none."""
    size, info = len(matrix), ctypes.c_int()
    panels = spans(size, LIKELIHOOD_PANEL)
    for number, panel in enumerate(panels, 1):
        corner = matrix[panel, panel]
        _call("lapack", "dpotrf", b"L", len(corner), corner, size, ctypes.byref(info))
        if info.value:
            return None

        def solve(rows: slice, panel: slice = panel) -> None:
            block, corner = matrix[rows, panel], matrix[panel, panel]
            arguments = (*block.shape, 1.0, corner, size, block, size)
            _call("blas", "dtrsm", b"R", b"L", b"T", b"N", *arguments)

        def update(columns: slice, panel: slice = panel) -> None:
            rest, solved = matrix[columns.start :, columns], matrix[columns.start :, panel]
            arguments = (*rest.shape, solved.shape[1], -1.0, solved, size, solved, size)
            _call("blas", "dgemm", b"N", b"T", *arguments, 1.0, rest, size)

        run_all(solve, panels[number:])
        run_all(update, panels[number:])
    return matrix


def inverse(lower: Floats) -> Floats:
    """The lower triangle of (LLᵀ)⁻¹, with zeros above it.

    From any column on, it is the inverse for the rest of L, so the panels are independent.
    """
    size, result = len(lower), np.eye(len(lower)).T

    def solve(span: slice) -> None:
        rest, panel = lower[span.start :, span.start :], result[span.start :, span]
        _call("lapack", "dpotrs", b"L", *panel.shape, rest, size, panel, size, 0)
        result[span, span] = np.tril(result[span, span])

    run_all(solve, spans(size, LIKELIHOOD_PANEL))
    return result


def inverse_diagonal(lower: Floats) -> Floats:
    """The diagonal of (LLᵀ)⁻¹, in half the time of the whole and without its memory."""

    def solve(span: slice) -> Any:
        rest = lower[span.start :, span.start :]
        panel = np.eye(len(rest), span.stop - span.start, order="F")
        arguments = (*panel.shape, 1.0, rest, len(lower), panel, len(rest))
        _call("blas", "dtrsm", b"L", b"L", b"N", b"N", *arguments)
        return np.einsum("ij,ij->j", panel, panel)

    return np.concatenate(run_all(solve, spans(len(lower), LIKELIHOOD_PANEL)))


def add_outer(lower: Floats, keep: float, weight: float, columns: Floats) -> None:
    """Overwrite the lower triangle of a matrix M with that of keep · M + weight · AAᵀ."""
    A, size = np.asfortranarray(columns, np.float64), len(lower)
    _call("blas", "dsyrk", b"L", b"N", *A.shape, float(weight), A, size, float(keep), lower, size)


def _call(library: str, name: str, *arguments: Any) -> None:
    """Call a Fortran routine, which takes everything by reference."""

    def reference(value: Any) -> Any:
        if isinstance(value, int):
            return ctypes.byref(ctypes.c_int(value))
        if isinstance(value, float):
            return ctypes.byref(ctypes.c_double(value))
        return value.ctypes if isinstance(value, np.ndarray) else value

    routine(library, name)(*map(reference, arguments))
