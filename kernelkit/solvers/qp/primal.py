"""A linear SVM's weights, where its coefficients can't give them.

The weight of a huge column is tiny, and is a sum of huge terms: w = Φᵀβ has no digit of it right,
even at the best β that float64 holds. But such a weight is all but free of the penalty, and stays
so when its column is shrunk to a size that float64 can handle.
"""

import math

import numpy as np

from kernelkit.arrays import EPSILON, Floats
from kernelkit.solvers.qp.box import Box, measure
from kernelkit.solvers.qp.interior_point import LowRank, interior_point
from kernelkit.solvers.qp.problems import Outcomes, Problems, errors


def recover_weights(
    features: Floats, problems: Problems, beta: Floats, outcomes: Outcomes, tol: float
) -> Floats:
    """A column of weights for each problem. Those that missed `tol` may change β and outcome."""
    normals = np.empty((features.shape[1], len(outcomes)))
    for number, outcome in enumerate(outcomes):
        span = problems.span(number)
        rows = features[problems.points[span]]
        normals[:, number] = beta[span] @ rows
        if not errors(outcome) <= tol:
            targets, box = problems.targets[span], problems.box.take(span)
            with np.errstate(over="ignore", invalid="ignore"):
                _solve_shrunk(rows, targets, box, beta[span], normals[:, number], outcome, tol)
    return normals


def _solve_shrunk(
    rows: Floats, targets: Floats, box: Box, beta: Floats, normal: Floats, outcome: Outcomes,
    tol: float,
) -> None:  # fmt: skip
    """Overwrite `beta`, `normal` and `outcome`, if that lowers the true problem's primal value."""

    def primal_value(w: Floats, b: float) -> float:
        r = targets - rows @ w - b
        return float(w @ w / 2 + np.maximum(box.upper * r, box.lower * r).sum() + b * beta.sum())

    # Up to this size, rounding in a column's products is a small part of `tol`.
    largest = math.sqrt(tol / (100 * EPSILON * float(np.linalg.norm(box.upper - box.lower))))
    factors = largest / np.abs(rows).max(axis=0).clip(min=largest)
    if factors.min() == 1:
        return
    shrunk = rows * factors
    hessian = LowRank(np.ascontiguousarray((shrunk - shrunk.mean(axis=0)).T))
    found = interior_point(hessian, box, beta, targets - shrunk @ (beta @ shrunk), tol)
    w = found @ shrunk
    measures = measure(found, targets - shrunk @ w, targets, box, np.zeros_like(found))
    if primal_value(w * factors, measures.intercept) < primal_value(normal, outcome["intercept"]):
        beta[:], normal[:] = found, w * factors
        outcome["intercept"], outcome["objective"] = measures.intercept, measures.objective
