"""Kernel ridge regression: (K + αW⁻¹)c + b = y, with Σc = 0 if there is an intercept b.

Scaled by W^½ and centred, that is one symmetric system (A + αI)z = t. Both methods run conjugate
gradients on it, and differ in the preconditioner: a low-rank factor (Díaz, Epperly, Frangella,
Tropp and Webber, 2023), or the whole Cholesky factor, which ends the iteration in one step.
"""

import attrs
import numpy as np

from kernelkit.arrays import EPSILON, Floats
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram, WeightedGram
from kernelkit.gram.operators.stored import store_unless_narrow
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import spans, team
from kernelkit.solvers.linalg.svd import significant_svd
from kernelkit.solvers.ridge.conjugate_gradients import ConjugateGradients
from kernelkit.solvers.ridge.preconditioners import (
    direct_cost,
    iterative_cost,
    precondition_and_solve,
)


@attrs.frozen(eq=False)
class RidgeSolution:
    """Coefficients and an intercept for each target, and the worst relative residual.

    `normal` holds Φᵀc, if explicit features Φ were used.
    """

    coefficients: Floats
    intercept: Floats
    residual: float
    iterations: int
    converged: bool
    normal: Floats | None


@team()
def solve_ridge(
    gram: Gram, targets: Floats, weights: Floats, alphas: Floats, *, intercept: bool, tol: float,
    method: str = "auto", seed: int = 0, report: Report = silent,
) -> list[RidgeSolution]:  # fmt: skip
    """A solution for each row of `alphas`, which holds an α for each column of `targets`.

    Each meets a weighted residual of `tol` times its target's norm. All share their passes through
    the matrix and their low-rank factor.
    """
    count, outputs, penalties = len(gram), targets.shape[1], alphas.ravel()
    factorings = min(2, len(set(penalties.tolist())))  # about the time that several α take
    if method == "cholesky":
        memory.require(
            8 * count**2, f'solver="cholesky" on {count:,} distinct rows', 'use solver="auto"'
        )
    elif method == "auto" and factorings * direct_cost(gram) < iterative_cost(gram, alphas.size):
        method = "cholesky"
    gram = store_unless_narrow(gram, passes=3 * factorings if method == "cholesky" else 12)
    system = (CentredGram if intercept else WeightedGram)(gram, weights)
    mean = np.zeros(outputs)
    if intercept:
        mean = targets[0] + np.average(targets - targets[0], axis=0, weights=weights)
    right = np.tile(system.project((targets - mean) * system.roots[:, None]), len(alphas))
    normal, steps, errors = None, 1, np.full(alphas.size, EPSILON)
    if (features := system.features()) is not None:
        solution, normal = _in_feature_space(features, right, penalties)
    else:
        scales = np.abs(right).max(axis=0)  # first, since the squares could overflow
        scales[scales == 0] = 1
        scales *= np.linalg.norm(right / scales, axis=0).clip(min=1)
        solver = ConjugateGradients(system, penalties, right / scales, tol, report)
        precondition_and_solve(solver, penalties, method, seed)
        solution, steps, errors = solver.solution * scales, max(1, solver.steps), solver.errors()
    coefficients, offsets = (
        system.project(solution) * system.roots[:, None],
        np.tile(mean, len(alphas)),
    )
    if isinstance(system, CentredGram):
        offsets -= system.mean_output(coefficients, normal)
    parts = [(own, float(errors[own].max())) for own in spans(alphas.size, outputs)]
    return [
        RidgeSolution(
            coefficients[:, own].copy(), offsets[own], error, steps, bool(error <= tol),
            None if normal is None else normal[:, own].copy(),
        )
        for own, error in parts
    ]  # fmt: skip


def _in_feature_space(features: Floats, right: Floats, alphas: Floats) -> tuple[Floats, Floats]:
    """The solution z, and Φᵀz. For α = 0 it is the least-squares solution of least norm."""
    left, values, directions = significant_svd(features, cutoff=1e-13)
    inside = left.T @ right
    shrunk, outside = inside / (values[:, None] ** 2 + alphas), 0.0
    if len(values) < len(right):
        outside = (right - left @ inside) / np.where(alphas, alphas, np.inf)
    solution, normal = left @ shrunk + outside, directions.T @ (values[:, None] * shrunk)
    # Rounding leaves some of `outside` along the features, where the kernel would magnify it.
    stray = directions @ (features.T @ solution - normal)
    solution -= left @ (stray * (values[:, None] / (values[:, None] ** 2 + alphas)))
    return solution, normal
