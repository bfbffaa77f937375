"""Kernel logistic regression by Newton's method on the stored matrix, as an oracle.

The steps are algorithms 3.1 and 3.3 of Rasmussen and Williams (2006), with a free intercept and a
line search.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax, softmax


class DenseFit(NamedTuple):
    """A column of coefficients and an intercept: one for two classes, or else one a class."""

    coefficients: np.ndarray
    intercepts: np.ndarray

    def outputs(self, K):
        return K @ self.coefficients + self.intercepts

    def probabilities(self, K):
        return softmax(_scores(self.outputs(K)), axis=1)


def dense_newton(K, y, costs, tol=1e-9):
    """Minimise ½‖f‖² + Σ costᵢ·log-loss, until a step changes no output by more than `tol`."""
    classes, labels = np.unique(y, return_inverse=True)
    costs = np.broadcast_to(costs, len(K))[:, None]
    indicators = np.eye(len(classes))[labels]
    free = slice(1, None) if len(classes) == 2 else slice(None)

    def objective(c, f, b):
        losses = -costs * indicators * log_softmax(_scores(f), axis=1)
        return np.vdot(c, f - b) / 2 + losses.sum()

    c, f = np.zeros((2, *indicators[:, free].shape))
    b = np.zeros(f.shape[1])
    for _ in range(200):
        p = softmax(_scores(f), axis=1)
        times_hessian, smooth = (_two_classes if len(b) == 1 else _more_classes)(K, p, costs)
        working = times_hessian(f) + costs * (indicators - p)[:, free]
        new_c = working - smooth(K @ working)
        units = np.array([smooth(np.tile(unit, (len(K), 1))) for unit in np.eye(len(b))])
        new_b = np.linalg.lstsq(units.sum(axis=1).T + (len(b) > 1), new_c.sum(axis=0))[0]
        new_c -= np.tensordot(new_b, units, 1)
        new = new_c, K @ new_c + new_b, new_b
        del smooth  # and its factor, before the next is made
        if np.abs(new[1] - f).max() <= tol:
            return DenseFit(new_c, new_b)
        while objective(*new) > objective(c, f, b) * (1 + 1e-9):
            new = [(old + each) / 2 for old, each in zip((c, f, b), new, strict=True)]
        c, f, b = new
    raise AssertionError("the oracle did not converge")


def _scores(outputs):
    return np.hstack([0 * outputs, outputs]) if outputs.shape[1] == 1 else outputs


def _factor(K, roots):
    matrix = K * roots
    matrix *= roots.T
    matrix.flat[:: len(K) + 1] += 1
    return cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)


def _two_classes(K, p, costs):
    """The products with the Hessian H of the loss, and with (K + H⁻¹)⁻¹."""
    roots = np.sqrt(costs * p[:, :1] * p[:, 1:])
    factor = _factor(K, roots)
    return lambda f: roots**2 * f, lambda f: roots * cho_solve(factor, roots * f, False, False)


def _more_classes(K, p, costs):
    columns = np.sqrt(costs * p).T[:, :, None]
    inverses = np.array([r * cho_solve(_factor(K, r), np.diag(r[:, 0])) for r in columns])
    total = cho_factor(inverses.sum(axis=0))

    def smooth(f):
        each = inverses @ f.T[:, :, None]
        return (each - inverses @ cho_solve(total, each.sum(axis=0)))[:, :, 0].T

    return lambda f: costs * p * (f - (p * f).sum(axis=1, keepdims=True)), smooth
