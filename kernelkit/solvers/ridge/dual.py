"""Ridge for a coefficient on each row: (K + αW⁻¹)c + b = y, with Σc = 0 if there is an intercept.

Scaled by W^½ and centred, that is one symmetric system (A + αI)z = t. Both methods run conjugate
gradients on it, and differ in the preconditioner: a low-rank factor (Díaz, Epperly, Frangella,
Tropp and Webber, 2023), or the whole Cholesky factor, which ends the iteration in one step. The
error is the residual, relative to t.
"""

import numpy as np

from kernelkit.arrays import EPSILON, Floats
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram, WeightedGram
from kernelkit.gram.operators.stored import store_unless_narrow
from kernelkit.runtime import memory
from kernelkit.solvers.ridge.conjugate_gradients import ConjugateGradients, Stage
from kernelkit.solvers.ridge.explicit import solve_by_svd
from kernelkit.solvers.ridge.preconditioners import (
    ShiftedSystem,
    direct_cost,
    iterative_cost,
    precondition_and_solve,
)
from kernelkit.solvers.ridge.problem import RidgeProblem
from kernelkit.solvers.ridge.rounded import solve_above_noise
from kernelkit.solvers.solution import Settings, Solution
from kernelkit.tuning import RIDGE_DIRECT_PASSES, RIDGE_ITERATIVE_PASSES


def solve_dual(problem: RidgeProblem, settings: Settings) -> Solution:
    """An output for each α, with its own error."""
    targets, weights, alphas = problem.targets, problem.weights, problem.alphas.ravel()
    gram, method = problem.gram, "cholesky"
    if problem.stage is None:
        gram, method = _choose_method(gram, alphas, settings.method)
    weighted = (CentredGram if problem.intercept else WeightedGram)(gram, weights)
    mean = np.zeros(targets.shape[1])
    if problem.intercept:
        mean = targets[0] + weights @ (targets - targets[0]) / weights.sum()
    roots, repeats = weighted.roots[:, None], len(problem.alphas)
    right = np.tile(weighted.project((targets - mean) * roots), repeats)

    feature_weights, steps, errors = None, 1, np.full(len(alphas), EPSILON)
    beats_constant = True
    if (features := weighted.features()) is not None:
        z, feature_weights = solve_by_svd(features, right, alphas)
    elif (denoised := solve_above_noise(weighted, right, alphas)) is not None:
        z = denoised
    else:
        scales = _lengths_or_one(right)
        system = ShiftedSystem(weighted, alphas, right / scales)
        solver = ConjugateGradients(system, system.right, settings.tol, settings.report)
        if problem.stage is None or not _is_finished_by(problem.stage, solver):
            precondition_and_solve(solver, system, settings._replace(method=method))
        z, steps, errors = solver.solution * scales, max(1, solver.steps), solver.errors()
        if not errors.max() <= settings.tol:
            beats_constant = _beats_constant(system, solver.solution, settings.tol)

    coefficients, intercepts = weighted.project(z) * roots, np.tile(mean, repeats)
    if isinstance(weighted, CentredGram):
        intercepts -= weighted.mean_output(coefficients, feature_weights)
    return Solution(
        coefficients=coefficients,
        intercepts=intercepts,
        feature_weights=feature_weights,
        error=errors,
        beats_constant=beats_constant,
        iterations=steps,
    )


def _is_finished_by(stage: Stage, solver: ConjugateGradients) -> bool:
    """Run the caller's stage. Only where an exact inverse fails is there a better one to try."""
    columns = np.flatnonzero(solver.lengths)
    return not len(columns) or bool(solver.run(columns, stage).all()) or not stage.is_exact


def _beats_constant(system: ShiftedSystem, z: Floats, tol: float) -> bool:
    """Whether ‖t − Az‖² + αzᵀAz, with all that rounding could add, is at most ‖t‖², which is 1."""
    fitted = system.gram.matmul(z)
    misfit = np.linalg.norm(system.right - fitted, axis=0) + system.noise(z)
    return bool((misfit**2 + system.alphas * (z * fitted).sum(axis=0) <= 1 + tol).all())


def _choose_method(gram: Gram, alphas: Floats, method: str) -> tuple[Gram, str]:
    """The operator, stored if that pays; and "cholesky" in place of "auto" if that is faster."""
    factorings = min(2, len(set(alphas.tolist())))  # about the time that several α take
    if method == "cholesky":
        job = f'solver="cholesky" on {len(gram):,} distinct rows'
        memory.require(8 * len(gram) ** 2, job, 'use solver="auto"')
    elif method == "auto" and factorings * direct_cost(gram) < iterative_cost(gram, len(alphas)):
        method = "cholesky"
    passes = RIDGE_DIRECT_PASSES * factorings if method == "cholesky" else RIDGE_ITERATIVE_PASSES
    return store_unless_narrow(gram, passes), method


def _lengths_or_one(columns: Floats) -> Floats:
    largest = np.abs(columns).max(axis=0)  # taken out first, since the squares could overflow
    largest[largest == 0] = 1
    return largest * np.linalg.norm(columns / largest, axis=0).clip(min=1)  # type: ignore[no-any-return]
