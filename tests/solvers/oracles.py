"""The learners' problems, solved or judged on a stored matrix without kernelkit."""

import cvxopt
import numpy as np


def cvxopt_objective(K, y, costs):
    """The least ½αᵀQα − Σα with yᵀα = 0 and 0 ≤ α ≤ costs."""
    n = len(y)
    bounds = cvxopt.spmatrix([-1.0] * n + [1.0] * n, range(2 * n), [*range(n), *range(n)])
    P, q, h, A, b = map(
        cvxopt.matrix,
        (K * np.outer(y, y), -np.ones(n), np.r_[np.zeros(n), costs], y[None] * 1.0, np.zeros(1)),
    )
    options = {"show_progress": False, "abstol": 1e-9, "reltol": 1e-9, "feastol": 1e-9}
    solution = cvxopt.solvers.qp(P, q, bounds, h, A, b, options=options)
    assert solution["status"] == "optimal"
    return solution["primal objective"]


def signed_coefficients(model, count):
    """yᵢαᵢ for each training row of a two-class model."""
    beta = np.zeros(count)
    beta[model.support_] = model.dual_coef_[0]
    return beta


def kkt_gap(K, y, costs, beta):
    """LIBSVM's stopping measure at β = yα, which must be feasible."""
    alpha, residual = beta * y, y - K @ beta
    assert abs(beta.sum()) <= 1e-10 * alpha.sum()
    assert ((alpha >= 0) & (alpha <= costs * (1 + 1e-12))).all()
    below, above = alpha < costs * (1 - 1e-12), alpha > 0
    can_rise, can_fall = np.where(y > 0, below, above), np.where(y > 0, above, below)
    return residual[can_rise].max() - residual[can_fall].min()


def ridge(K, targets, alpha, weights=None, intercept=True):
    """The coefficients c and intercept b with (K + αW⁻¹)c + b = y, and Σc = 0 or b = 0."""
    A = K + np.diag(alpha / (np.ones(len(K)) if weights is None else weights))
    if not intercept:
        return np.linalg.solve(A, targets), np.zeros(targets.shape[1:])
    ones = np.ones((len(K), 1))
    bordered = np.block([[A, ones], [ones.T, 0]])
    solution = np.linalg.solve(bordered, np.concatenate([targets, 0 * targets[:1]]))
    return solution[:-1], solution[-1]


def centred_spectrum(K, weights=None):
    """The eigenvalues of the centred, weighted matrix, largest first."""
    weights = np.ones(len(K)) if weights is None else weights
    means = K @ weights / weights.sum()
    centred = K - means - means[:, None] + means @ weights / weights.sum()
    return np.linalg.eigvalsh(centred * np.sqrt(np.outer(weights, weights)))[::-1]
