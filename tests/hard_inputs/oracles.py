"""Data, and measures of a fitted model that use only its public attributes and a plain matrix."""

import itertools
import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

import kernelkit as kk

SOLVERS = {
    kk.SVC: ("smo", "cvxopt"),
    kk.SVR: ("smo",),
    kk.OneClassSVM: ("smo",),
    kk.KernelRidge: ("cholesky", "cg"),
    kk.KernelPCA: ("dense", "krylov"),
}

#: The learners to which it makes no difference where the origin of feature space lies.
WITHOUT_ORIGIN = [kind for kind in SOLVERS if kind is not kk.OneClassSVM]


def each(*kinds):
    """Parametrize a test by `make(kernel, **settings)`, for each solver of these learners."""

    def maker(kind, solver):
        def make(kernel, **settings):
            return kind(kernel, **{"solver": solver, "tol": 1e-8} | settings)

        return pytest.param(make, id=f"{kind.__name__}-{solver}")

    makers = [maker(kind, solver) for kind in kinds or SOLVERS for solver in SOLVERS[kind]]
    return pytest.mark.parametrize("make", makers)


each_container = pytest.mark.parametrize(
    "container", [np.asarray, sparse.csr_array], ids=["dense", "sparse"]
)


def blobs(rows=200, columns=5, seed=0):
    """Standard normal columns, labelled ±1 by the sign of x₀x₁ + 0.3·noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    return X, np.where(X[:, 0] * X[:, 1] + 0.3 * rng.standard_normal(rows) > 0, 1, -1)


def squared_distances(X, Y):
    return cdist(X, Y, "sqeuclidean")


def rbf(X, Y, gamma=0.2):
    return np.exp(-gamma * squared_distances(X, Y))


def outputs(model, X):
    """Decision values, predictions or scores, whichever the learner has."""
    names = ("decision_function", "predict", "transform")
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


def reference_outputs(make, K, y, K_new=None, sample_weight=None):
    """The outputs of the same learner on a matrix that the test has computed."""
    model = make(kk.Precomputed()).fit(K, y, sample_weight=sample_weight)
    return outputs(model, K if K_new is None else K_new)


def fit_noting_warning(model, *data, **keywords):
    """Fit, and return the text of the `ConvergenceWarning`, or `None` if the fit converged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(*data, **keywords)
    messages = [str(w.message) for w in caught if w.category is ConvergenceWarning]
    assert model.converged_ == (not messages), "converged_ and the warning disagree"
    return messages[0] if messages else None


def pairs(model, y, weights=None):
    """For each pair of classes: its rows, their signs, β = signs·α, the bounds on α, and b."""
    weights = np.ones(len(y)) if weights is None else weights
    count = len(model.classes_)
    packed = np.zeros((count - 1, len(y)))
    packed[:, model.support_] = model.dual_coef_
    turn = -1 if count == 2 else 1
    for (i, j), b in zip(itertools.combinations(range(count), 2), model.intercept_, strict=True):
        rows = np.flatnonzero(np.isin(y, model.classes_[[i, j]]) & (weights > 0))
        first = y[rows] == model.classes_[i]
        beta = np.where(first, packed[j - 1, rows], packed[i, rows])
        bounds = model.C * weights[rows] * model.class_weight_[np.where(first, i, j)]
        signs = np.where(first, turn, -turn)
        alpha = signs * beta
        assert ((alpha >= 0) & (alpha <= bounds * (1 + 1e-12))).all(), "α is outside its box"
        assert abs(beta.sum()) <= 1e-10 * alpha.sum(), "the coefficients do not sum to 0"
        yield rows, signs, beta, bounds, b


def off_the_bounds(beta, bounds):
    """Where α is above 0, and where it is below its bound, by more than rounding."""
    alpha = np.abs(beta)
    return alpha > 1e-12 * np.minimum(bounds, alpha.max()), alpha < bounds * (1 - 1e-12)


def kkt_gap(model, K, y, weights=None):
    """The largest violation of the optimality conditions by two rows of one pair of classes."""
    gaps = []
    for rows, signs, beta, bounds, _ in pairs(model, y, weights):
        residual = signs - K[np.ix_(rows, rows)] @ beta
        positive, below_bound = off_the_bounds(beta, bounds)
        can_rise = np.where(signs > 0, below_bound, positive)
        can_fall = np.where(signs > 0, positive, below_bound)
        gaps.append(residual[can_rise].max() - residual[can_fall].min())
    return max(gaps)


def primal_and_dual(model, K, y, weights=None):
    """The two objectives of a two-class model, and ΣCᵢ."""
    ((rows, signs, beta, bounds, b),) = pairs(model, y, weights)
    values = K[np.ix_(rows, rows)] @ beta
    primal = beta @ values / 2 + bounds @ np.maximum(0, 1 - signs * (values + b))
    return primal, np.abs(beta).sum() - beta @ values / 2, bounds.sum()


def assert_optimal(model, K, y, weights=None):
    """The KKT gap is within `tol`, and the primal-dual gap within `tol`·ΣCᵢ."""
    assert model.converged_
    assert kkt_gap(model, K, y, weights) <= model.tol
    primal, dual, total = primal_and_dual(model, K, y, weights)
    assert abs(primal - dual) <= model.tol * total


def coefficients(model, count):
    """`dual_coef_` of a machine with one program, with a place for each row."""
    beta = np.zeros(count)
    beta[model.support_] = model.dual_coef_[0]
    return beta


def assert_tube_is_optimal(model, K, t, weights=None):
    """SVR's errors are within ε where β = 0, at ε where it is free, and beyond ε at its bound."""
    beta = coefficients(model, len(t))
    bounds = model.C * (np.ones(len(t)) if weights is None else weights)
    errors, (used, below) = t - K @ beta - model.intercept_, off_the_bounds(beta, bounds)
    assert model.converged_
    assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
    assert (np.abs(beta) <= bounds * (1 + 1e-12)).all()
    assert (np.abs(errors)[below] <= model.epsilon + model.tol).all()
    assert ((np.sign(beta) * errors)[used] >= model.epsilon - model.tol).all()
    objective = beta @ (K @ beta / 2 - t) + model.epsilon * np.abs(beta).sum()
    assert model.objective_ == pytest.approx([objective], rel=1e-7, abs=1e-9)


def assert_region_is_optimal(model, K, weights=None):
    """The one-class machine's decision values are ≥ 0 where α can rise, ≤ 0 where it can fall."""
    alpha, weights = coefficients(model, len(K)), np.ones(len(K)) if weights is None else weights
    values, (used, below) = K @ alpha + model.intercept_, off_the_bounds(alpha, weights)
    assert model.converged_
    assert alpha.sum() == pytest.approx(model.nu * weights.sum(), rel=1e-10)
    assert ((alpha >= 0) & (alpha <= weights * (1 + 1e-12))).all()
    assert (values[below] >= -model.tol).all()
    assert (values[used] <= model.tol).all()
    assert model.objective_ == pytest.approx([alpha @ K @ alpha / 2], rel=1e-7, abs=1e-9)


def ridge_residual(model, K, t, weights=None):
    """The weighted norm of t − b − (K + αW⁻¹)c, over that of the (centred) target."""
    weights = np.ones(len(t)) if weights is None else weights
    c = model.dual_coef_
    residual = t - model.intercept_ - K @ c - model.alpha * c / weights
    target = t - np.average(t, weights=weights) * model.fit_intercept
    return np.sqrt((weights @ residual**2) / (weights @ target**2))


def centred(K, weights=None):
    K = K - np.average(K, axis=0, weights=weights)
    return K - np.average(K, axis=1, weights=weights)[:, None]


def eigen_residuals(model, K, weights=None):
    """‖Kv − λv‖ for each component, in the weighted norm, with K centred."""
    weights = np.ones(len(K)) if weights is None else weights
    V = model.eigenvectors_
    residuals = centred(K, weights) @ (weights[:, None] * V) - V * model.eigenvalues_
    return np.sqrt(weights @ residuals**2)
