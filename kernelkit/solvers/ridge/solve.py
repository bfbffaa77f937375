"""Kernel ridge regression on any Gram operator."""

from typing import Any

import attrs
import numpy as np

from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.factored import FactoredGram
from kernelkit.runtime.threads import spans, team
from kernelkit.solvers.ridge.primal import solve_primal
from kernelkit.solvers.ridge.problem import RidgeProblem
from kernelkit.solvers.ridge.proximal import solve_at_any_scale
from kernelkit.solvers.solution import Settings, Solution


def solve_ridge(
    gram: Gram, targets: Any, weights: Any, alpha: Any, settings: Settings, intercept: bool = True
) -> Solution:
    """Minimise Σ wᵢ(yᵢ − f(xᵢ) − b)² + α‖f‖², for each column y of `targets`.

    `alpha` is a number, or one for each column. Without an `intercept`, b is 0.
    """
    alphas = np.full((1, targets.shape[1]), alpha, dtype=np.float64)
    return ridge_path(RidgeProblem(gram, targets, weights, alphas, intercept), settings)[0]


@team()
def ridge_path(problem: RidgeProblem, settings: Settings) -> list[Solution]:
    """A solution for each row of α. They share their passes through the matrix."""
    if isinstance(problem.gram, FactoredGram):
        found = solve_primal(problem, problem.gram.streamed, settings)
    else:
        found = solve_at_any_scale(problem, settings)
    return [_part(found, own) for own in spans(problem.alphas.size, problem.alphas.shape[1])]


def _part(found: Solution, columns: slice) -> Solution:
    """Some outputs of a solution that has an error for each."""

    def own(matrix: Any) -> Any:
        return None if matrix is None else matrix[..., columns].copy()

    return attrs.evolve(
        found,
        coefficients=own(found.coefficients),
        intercepts=own(found.intercepts),
        feature_weights=own(found.feature_weights),
        error=float(own(found.error).max()),
    )
