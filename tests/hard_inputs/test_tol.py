"""A fit that says it has converged meets `tol`, as measured from its public attributes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernelkit as kk
from tests.hard_inputs import oracles
from tests.hard_inputs.oracles import blobs, each, rbf

pytestmark = pytest.mark.usefixtures("path")


@pytest.mark.parametrize(
    ("gamma", "C", "tol"),
    [
        pytest.param(0.2, 1, 1e-3, id="easy"),
        pytest.param(0.2, 1, 1e-10, id="tol below float32"),
        pytest.param(0.2, 1e5, 1e-3, id="large coefficients"),
        pytest.param(1e-4, 1e7, 1e-3, id="nearly constant matrix"),
        pytest.param(100, 10, 1e-6, id="nearly the identity"),
    ],
)
def test_svc_on_enough_rows_for_float32_and_shrinking(gamma, C, tol):
    X, y = blobs(1600)
    model = kk.SVC(kk.RBF(gamma=gamma), C=C, tol=tol).fit(X, y)
    K = rbf(X, X, gamma)
    oracles.assert_optimal(model, K, y)
    assert model.objective_[0] == pytest.approx(-oracles.primal_and_dual(model, K, y)[1])


@each(kk.SVC)
@pytest.mark.parametrize("classes", [2, 3, 6])
def test_svc_with_weights_over_twelve_decades(make, classes):
    rng = np.random.default_rng(0)
    X, y, weights = blobs()[0], rng.integers(classes, size=200), 10 ** rng.uniform(-6, 6, 200)
    model = make(kk.RBF(gamma=0.2), class_weight={0: 3}, tol=1e-6).fit(X, y, weights)
    assert oracles.kkt_gap(model, rbf(X, X), y, weights) <= model.tol


def test_svc_from_a_warm_start():
    X, y = blobs()
    model = kk.SVC(kk.RBF(gamma=0.2), warm_start=True)
    for C, labels in (1, y), (100, y), (0.01, y), (1, np.roll(y, 1)):
        oracles.assert_optimal(model.set_params(C=C).fit(X, labels), rbf(X, X), labels)


@each(kk.KernelRidge)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("gamma", "alpha", "tol"),
    [(0.2, 1, 1e-2), (0.2, 1, 1e-11), (0.2, 1e-6, 1e-6), (1e-3, 1e-6, 1e-6)],
)
def test_ridge_residual(make, fit_intercept, gamma, alpha, tol):
    X, y = blobs(900)
    weights = np.random.default_rng(0).uniform(0.1, 2, 900)
    model = make(kk.RBF(gamma=gamma), alpha=alpha, tol=tol, fit_intercept=fit_intercept)
    model.fit(X, y + 5, weights)
    assert oracles.ridge_residual(model, rbf(X, X, gamma), y + 5, weights) <= tol


@each(kk.KernelRidge)
def test_ridge_residual_on_repeated_rows_with_large_unequal_targets(make):
    X, y = blobs(30)
    X, t = np.vstack([X, X[:3], X[:3]]), 1e6 + np.concatenate([y, [0.1, 0.2, 0.3] * 2])
    model = make(kk.RBF(gamma=0.2), alpha=1e-7, tol=1e-6).fit(X, t)
    assert oracles.ridge_residual(model, rbf(X, X), t) <= model.tol


@each(kk.KernelPCA)
@pytest.mark.parametrize(("gamma", "tol"), [(0.2, 1e-3), (0.2, 1e-11), (1e-3, 1e-8), (20, 1e-8)])
def test_eigenpair_residuals(make, gamma, tol):
    X, _ = blobs(600)
    model, K = make(kk.RBF(gamma=gamma), n_components=8, tol=tol).fit(X), rbf(X, X, gamma)
    assert (oracles.eigen_residuals(model, K) <= tol * model.eigenvalues_).all()
    assert_allclose(model.eigenvalues_, np.linalg.eigvalsh(oracles.centred(K))[:-9:-1], rtol=tol)
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(8), atol=1e-9)


@each()
def test_a_tol_below_rounding_is_not_claimed(make):
    model = make(kk.RBF(), tol=1e-20)
    assert "tol=1e-20" in (oracles.fit_noting_warning(model, *blobs()) or "no warning")
