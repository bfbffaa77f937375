"""Ridge where linear terms have large columns, by the steps of `large_columns.py`.

The penalty's row weights are ρ = w / cap. A step leaves the share (α + trace of the rest) / cap of
the weights' error, at most, so one to three steps are enough.
"""

import attrs
import numpy as np

from kernelkit.solvers.large_columns import LargeColumns, dwarfed_size, largest_cap
from kernelkit.solvers.ridge.dual import solve_dual
from kernelkit.solvers.ridge.problem import RidgeProblem
from kernelkit.solvers.solution import Settings, Solution
from kernelkit.tuning import PROXIMAL_MOST_STEPS, PROXIMAL_RIDGE_CAP


def solve_at_any_scale(problem: RidgeProblem, settings: Settings) -> Solution:
    """`solve_dual`, or proximal steps if that misses `tol` or is bound to."""
    if _is_dwarfed(problem, settings.tol) and (found := _solve_in_steps(problem, settings)):
        return found
    found = solve_dual(problem, settings)
    if np.max(found.error) <= settings.tol:
        return found
    other = _solve_in_steps(problem, settings)
    return found if other is None or np.max(found.error) < np.max(other.error) else other


def _is_dwarfed(problem: RidgeProblem, tol: float) -> bool:
    """Whether a column hides the rest of the kernel, and its rounding matters beside α."""
    gram, weights = problem.gram, problem.weights
    if (terms := gram.linear_terms()) is None or gram.features() is not None:
        return False
    matters = weights @ np.abs(gram.diagonal()) > problem.alphas.min() * largest_cap(tol)
    return bool(matters and dwarfed_size(terms, weights))


def _solve_in_steps(problem: RidgeProblem, settings: Settings) -> Solution | None:
    """An output for each α, with its own error; or `None` if no column is large."""
    weights, alphas, tol = problem.weights, problem.alphas.reshape(1, -1), settings.tol
    affordable = alphas.min() * largest_cap(tol)
    terms, harmless = problem.gram.linear_terms(), alphas.min() * len(weights)
    large = terms and LargeColumns.find(terms, weights, harmless, affordable, problem.intercept)
    if not large:
        return None
    rest = large.rest_trace(weights) + alphas.max()
    cap = max(affordable, PROXIMAL_RIDGE_CAP * rest) or 1.0
    targets = np.tile(problem.targets, len(problem.alphas))
    mean = np.average(targets, axis=0, weights=weights) * problem.intercept
    lengths = np.sqrt(weights @ np.square(targets - mean)).clip(min=1e-300)

    start, last_bias = np.zeros((large.features.shape[1], alphas.size)), np.inf
    for _ in range(PROXIMAL_MOST_STEPS):
        step = large.step(weights / cap, start)
        gram, shifted = large.gram_with(step.features), targets - step.offsets
        capped = RidgeProblem(gram, shifted, weights, alphas, problem.intercept)
        found = solve_dual(capped, settings._replace(tol=tol / 2))
        moved = step.features @ step.move(found.coefficients)  # the change in the outputs
        bias = rest / cap * np.sqrt(weights @ np.square(moved)) / lengths
        if bias.max() <= tol / 2 or not bias.max() < last_bias / 2:
            break
        start, last_bias = step.weights_after(found.coefficients), bias.max()

    feature_weights, shift = step.result(found.coefficients)
    return attrs.evolve(
        found,
        coefficients=found.coefficients - moved * (weights / cap)[:, None],  # so that w = Φᵀc
        intercepts=found.intercepts - shift,
        feature_weights=feature_weights,
        error=found.error + bias,
    )
