"""The one-class machine, against scikit-learn's and against its optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

import kernelkit as kk
from tests.expressions import random_kernel
from tests.hard_inputs.oracles import assert_region_is_optimal, blobs, rbf

X = blobs()[0]


@pytest.mark.parametrize("solver", ["smo", "cvxopt"])
@pytest.mark.parametrize("nu", [0.02, 0.333, 0.9])
def test_attributes_are_scikit_learns(nu, solver, path):
    ours = kk.OneClassSVM(kk.RBF(gamma=0.2), nu, tol=1e-8, solver=solver).fit(X)
    theirs = svm.OneClassSVM(gamma=0.2, nu=nu, tol=1e-8).fit(X)
    for name in [
        "support_",
        "support_vectors_",
        "n_support_",
        "dual_coef_",
        "intercept_",
        "offset_",
    ]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4, err_msg=name)
    for name in ("decision_function", "score_samples", "predict"):
        assert_allclose(getattr(ours, name)(X + 0.1), getattr(theirs, name)(X + 0.1), atol=1e-4)


@pytest.mark.parametrize("solver", ["smo", "cvxopt"])
def test_the_origin_of_a_linear_kernel_is_kept(solver):
    far, weights = X + 20, np.random.default_rng(0).uniform(0.5, 2, len(X))
    ours = kk.OneClassSVM(kk.Linear(), 0.2, tol=1e-6, solver=solver).fit(far, None, weights)
    theirs = svm.OneClassSVM(kernel="linear", nu=0.2, tol=1e-6).fit(far, None, weights)
    assert_region_is_optimal(ours, far @ far.T, weights)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-4)
    assert_allclose(ours.offset_, theirs.offset_, rtol=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_random_kernel_reaches_the_optimum(seed):
    rng = np.random.default_rng(seed)
    rows = X[: rng.integers(2, 120)]
    kernel, oracle = random_kernel(rng, 5, depth=seed % 3)
    weights = rng.uniform(0.2, 3, len(rows))
    model = kk.OneClassSVM(kernel.resolve(rows), rng.uniform(0.01, 0.99), tol=1e-6)
    assert_region_is_optimal(model.fit(rows, None, weights), oracle(rows, rows, rows), weights)


@pytest.mark.parametrize(("nu", "tol"), [(0.5, 1e-3), (0.02, 1e-3), (0.3, 1e-8)])
def test_enough_rows_for_float32_and_a_start_from_a_sample(nu, tol):
    rows = blobs(2500)[0]
    model = kk.OneClassSVM(kk.RBF(gamma=0.2), nu, tol=tol).fit(rows)
    assert_region_is_optimal(model, rbf(rows, rows))
    assert np.mean(model.decision_function(rows) < -tol) <= nu <= len(model.support_) / len(rows)


def test_a_share_of_one_gives_the_kernel_density():
    model = kk.OneClassSVM(kk.RBF(gamma=0.2), 1).fit(X)
    assert_allclose(model.score_samples(X), rbf(X, X).sum(axis=1))
    assert model.decision_function(X).max() == pytest.approx(0, abs=1e-9)


def test_the_scale_of_the_kernel_does_not_matter():
    expected = kk.OneClassSVM(tol=1e-8).fit(X).decision_function(X)
    tiny = kk.OneClassSVM(1e-14 * kk.RBF()).fit(X).decision_function(X)
    assert_allclose(tiny * 1e14, expected, atol=0.1)
