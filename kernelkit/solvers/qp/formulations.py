"""Support vector regression and the one-class machine, as the quadratic program of `problem.py`."""

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices, evenly_spaced
from kernelkit.gram.operator import Gram
from kernelkit.runtime.threads import team
from kernelkit.solvers.qp.dual import store_for_smo
from kernelkit.solvers.qp.problem import Box, Problems
from kernelkit.solvers.qp.solve import QPSolution, solve_problems
from kernelkit.solvers.solution import Settings
from kernelkit.tuning import (
    ONE_CLASS_FEWEST_SAMPLED,
    ONE_CLASS_MARGIN,
    ONE_CLASS_NOISE_MARGIN,
    ONE_CLASS_SAMPLE_SHARE,
    ONE_CLASS_SAMPLE_TOL,
    ONE_CLASS_SOLVED_SAMPLE_FROM,
)


@team()
def solve_regression(
    gram: Gram,
    targets: Floats,
    costs: Floats,
    epsilon: float,
    settings: Settings,
    start: Floats | None = None,
) -> QPSolution:
    """Fit a tube of half-width `epsilon`, with coefficients within ±`costs`.

    Each point has two variables: one raises the function to t − ε, and one lowers it to t + ε.
    """
    ordered = np.sort(targets)
    middle = (ordered[(len(gram) - 1) // 2] + ordered[len(gram) // 2]) / 2
    unit = _unit(ordered[-1] - ordered[0])
    points, signs = np.arange(len(gram)).repeat(2), np.tile([1.0, -1.0], len(gram))
    box = Box.up_to(signs * costs[points])
    beta = np.zeros(len(points)) if start is None else box.feasible(start[points], 0.0)
    problem = Problems.single(points, targets[points] - middle - signs * epsilon, box)
    settings = settings._replace(tol=settings.tol * unit)
    found = solve_problems(store_for_smo(gram), problem, beta, settings)
    return attrs.evolve(found, intercepts=found.intercepts + middle, error=found.error / unit)


@team()
def solve_one_class(gram: Gram, weights: Floats, nu: float, settings: Settings) -> QPSolution:
    """Minimise ½αᵀKα with 0 ≤ α ≤ `weights`, and Σα the share `nu` of all weight.

    Every point whose α is below its bound gets a positive value, however that is summed. So the
    points outside are all at their bound, and their weight is at most Σα.
    """
    return _solve_one_class(store_for_smo(gram), np.arange(len(gram)), weights, nu, settings)


def _solve_one_class(
    gram: Gram, points: Indices, weights: Floats, nu: float, settings: Settings
) -> QPSolution:
    box, total = Box.up_to(weights), nu * weights.sum()
    # The points with the lowest values end at their bound.
    order = _estimated_values(gram, points, weights, nu, settings.tol).argsort(kind="stable")
    start = weights if nu == 1 else box.filled(order, total)
    unit = _unit(np.abs(gram.diagonal()).max() * total)
    problem = Problems.single(points, np.zeros(len(points)), box)
    found = solve_problems(gram, problem, start, settings._replace(tol=settings.tol * unit))
    margin = ONE_CLASS_MARGIN * np.abs(found.edges) + ONE_CLASS_NOISE_MARGIN * found.noises
    return attrs.evolve(found, intercepts=found.edges + margin, error=found.error / unit)


def _estimated_values(
    gram: Gram, points: Indices, weights: Floats, nu: float, tol: float
) -> Floats:
    """The values at the points of a sample's solution or, if they are few, of its density."""
    size = max(ONE_CLASS_FEWEST_SAMPLED, int(len(points) * ONE_CLASS_SAMPLE_SHARE))
    sample = evenly_spaced(len(points), size)
    centres, coefficients = points[sample], weights[sample]
    if len(points) >= ONE_CLASS_SOLVED_SAMPLE_FROM:
        settings = Settings(ONE_CLASS_SAMPLE_TOL * tol)
        found = _solve_one_class(gram, centres, coefficients, nu, settings).coefficients[:, 0]
        centres = np.flatnonzero(found)
        coefficients = found[centres]
    return gram.matmul(coefficients, points, centres)


def _unit(scale: float) -> float:
    """The unit of `tol` for residuals on that scale: if it is tiny, any point would meet `tol`."""
    return float(scale) if 0 < scale < 1 else 1.0
