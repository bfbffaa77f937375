"""Solving (A + αI)x = b for many α with one Cholesky factor.

With M = (A + σI)⁻¹, the system is (I + (α − σ)M)y = b and x = My. Its Krylov space is the same for
every α, so one run of Lanczos serves them all, in about 7√(α/σ) or 7√(σ/α) steps.
"""

import numpy as np
from scipy.linalg import eigh_tridiagonal

from kernelkit.arrays import Floats
from kernelkit.runtime.threads import checkpoint
from kernelkit.solvers.linalg import cholesky
from kernelkit.tuning import RIDGE_LANCZOS_STEPS


def solve_shifted(lower: Floats, offsets: Floats, right: Floats, tol: float) -> Floats:
    """Solve (LLᵀ + offset·I)x = b for each column b and its offset, to a residual of `tol`."""
    solution = right.copy()
    if offsets.any():
        same = np.unique(right, axis=1, return_inverse=True)[1].ravel()
        for columns in (np.flatnonzero(same == each) for each in range(same.max() + 1)):
            solution[:, columns] = _lanczos(lower, offsets[columns], right[:, columns[0]], tol)
    return cholesky.solve(lower, solution)


def _lanczos(lower: Floats, offsets: Floats, b: Floats, tol: float) -> Floats:
    """A column y for each offset."""
    basis, length = np.empty((min(RIDGE_LANCZOS_STEPS, len(b)), len(b))), float(np.linalg.norm(b))
    diagonal, beside, vector = list[float](), [length], b
    pivots, residuals = np.full(len(offsets), np.inf), np.full(len(offsets), length)
    while len(diagonal) < len(basis) and np.abs(residuals).max() > tol:
        checkpoint()
        known = basis[: len(diagonal) + 1]
        known[-1] = vector / beside[-1]
        vector = cholesky.solve(lower, known[-1])
        diagonal.append(float(vector @ known[-1]))
        for _ in range(2):
            vector -= (known @ vector) @ known
        # Eliminating along the tridiagonal system gives each residual without solving it.
        pivots = 1 + offsets * diagonal[-1] - (offsets * beside[-1]) ** 2 / pivots
        beside.append(float(np.linalg.norm(vector)))
        residuals *= offsets * beside[-1] / pivots
    if not diagonal:
        return np.zeros((len(b), len(offsets)))
    values, vectors = eigh_tridiagonal(diagonal, beside[1:-1])
    mixes = vectors @ (length * vectors[0, :, None] / (1 + np.outer(values, offsets)))
    return basis[: len(diagonal)].T @ mixes  # type: ignore[no-any-return]
