"""Support vector regression and the one-class machine, as the quadratic program of `box.py`."""

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices, evenly_spaced
from kernelkit.gram.operator import Gram
from kernelkit.runtime.threads import team
from kernelkit.solvers.qp.box import Box
from kernelkit.solvers.qp.problems import Problems, Solutions
from kernelkit.solvers.qp.solve import Options, solve_all, store_for_smo

_SAMPLED_FROM = 2000  # points


@team()
def solve_regression(
    gram: Gram, targets: Floats, costs: Floats, epsilon: float, options: Options,
    start: Floats | None = None,
) -> Solutions:  # fmt: skip
    """Fit a tube of half-width `epsilon`, with coefficients within ±`costs`.

    Each point has two variables: one pulls the function up to t − ε, and one down to t + ε.
    """
    options.check_size(2 * len(gram))
    middle, spread = np.median(targets), np.ptp(targets)
    points, signs = np.arange(len(gram)).repeat(2), np.tile([1.0, -1.0], len(gram))
    box = Box.up_to(signs * costs[points])
    beta = np.zeros(len(points)) if start is None else box.feasible(start[points], 0.0)
    problem = Problems.single(points, targets[points] - middle - signs * epsilon, box)
    found = solve_all(store_for_smo(gram, passes=0.5), problem, beta, options.in_units_of(spread))
    net = beta[::2] + beta[1::2]
    kept = np.flatnonzero(net)
    return attrs.evolve(
        found, problems=np.zeros_like(kept), points=kept, coefficients=net[kept],
        intercepts=found.intercepts + middle,
    )  # fmt: skip


@team()
def solve_one_class(gram: Gram, weights: Floats, nu: float, options: Options) -> Solutions:
    """Minimise ½αᵀKα with 0 ≤ α ≤ `weights`, and Σα the share `nu` of all weight."""
    options.check_size(len(gram))
    gram = store_for_smo(gram, passes=0.5)
    return _solve_one_class(gram, np.arange(len(gram)), weights, nu, options)


def _solve_one_class(
    gram: Gram, points: Indices, weights: Floats, nu: float, options: Options
) -> Solutions:
    # The points with the lowest values end at their bound. A sample's solution foretells which.
    sample = evenly_spaced(len(points), max(64, len(points) // 8))
    anchors, coefficients = points[sample], weights[sample]
    if len(points) >= _SAMPLED_FROM:
        found = _solve_one_class(gram, anchors, coefficients, nu, Options(100 * options.tol))
        anchors, coefficients = found.points, found.coefficients
    order = np.argsort(gram.matmul(coefficients, points, anchors), kind="stable")
    beta, own = np.empty(len(points)), weights[order]
    beta[order] = own if nu == 1 else (nu * own.sum() - (own.cumsum() - own)).clip(0, own)
    problem = Problems.single(points, np.zeros(len(points)), Box.up_to(weights))
    unit = np.abs(gram.diagonal()).max() * beta.sum()
    return solve_all(gram, problem, beta, options.in_units_of(unit))
