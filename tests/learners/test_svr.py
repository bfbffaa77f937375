"""Support vector regression, against scikit-learn's and against its optimality conditions."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

import kernelkit as kk
from tests.expressions import random_kernel
from tests.hard_inputs.oracles import assert_tube_is_optimal, blobs, fit_noting_warning, rbf


def wavy(count=200):
    X, _ = blobs(count)
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * np.random.default_rng(1).normal(size=count)


@pytest.mark.parametrize("solver", ["smo", "cvxopt"])
@pytest.mark.parametrize(("C", "epsilon"), [(1, 0.1), (30, 0.3), (0.05, 0.01)])
def test_attributes_are_scikit_learns(C, epsilon, solver, path):
    X, t = wavy()
    ours = kk.SVR(kk.RBF(gamma=0.2), C, epsilon, tol=1e-8, solver=solver).fit(X, t)
    theirs = svm.SVR(gamma=0.2, C=C, epsilon=epsilon, tol=1e-8).fit(X, t)
    for name in ("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3, err_msg=name)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-4)
    assert isinstance(ours.n_iter_, int)


def test_linear_coefficients_are_scikit_learns():
    X, t = wavy()
    ours, theirs = kk.SVR(kk.Linear(), tol=1e-8), svm.SVR(kernel="linear", tol=1e-8)
    assert_allclose(ours.fit(X + 9, t).coef_, theirs.fit(X, t).coef_, atol=1e-4)
    assert_allclose((X + 9) @ ours.coef_[0] + ours.intercept_, ours.predict(X + 9), atol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_random_kernel_reaches_the_optimum(seed):
    rng = np.random.default_rng(seed)
    X, t = wavy(rng.integers(3, 120))
    kernel, oracle = random_kernel(rng, 5, depth=seed % 3)
    weights, epsilon = rng.uniform(0.2, 3, len(t)), rng.choice([0, 0.05, 0.5])
    model = kk.SVR(kernel.resolve(X), 10 ** rng.uniform(-2, 2), epsilon, tol=1e-6)
    assert_tube_is_optimal(model.fit(X, t, weights), oracle(X, X, X), t, weights)


@pytest.mark.parametrize(
    ("C", "epsilon", "tol"), [(1, 0.1, 1e-3), (100, 0.3, 1e-3), (1, 0, 1e-3), (1, 0.1, 1e-9)]
)
def test_enough_rows_for_float32_and_shrinking(C, epsilon, tol):
    X, t = wavy(2500)
    model = kk.SVR(kk.RBF(gamma=0.2), C, epsilon, tol=tol).fit(X, t)
    assert_tube_is_optimal(model, rbf(X, X), t)


@pytest.mark.parametrize("solver", ["smo", "cvxopt"])
def test_a_tube_that_holds_every_row_gives_a_constant(solver, path):
    X, t = wavy()
    model = kk.SVR(epsilon=100, solver=solver).fit(X, t)
    assert model.dual_coef_.shape == (1, 0)
    assert model.n_support_.tolist() == [len(model.support_)] == [0]
    assert_allclose(model.predict(X), (t.min() + t.max()) / 2)


def test_the_units_of_the_target_do_not_matter():
    X, t = wavy()
    expected = kk.SVR().fit(X, t).predict(X)
    assert_allclose(kk.SVR().fit(X, t + 1e9).predict(X) - 1e9, expected, atol=2e-3)
    assert_allclose(
        kk.SVR(C=1e-6, epsilon=1e-7).fit(X, t / 1e6).predict(X) * 1e6, expected, atol=0.02
    )


def test_equal_rows_with_unequal_targets():
    X, t = wavy(60)
    X, t = np.vstack([X, X, X]), np.concatenate([t, t + 1, t])
    assert_tube_is_optimal(kk.SVR(kk.RBF(gamma=0.2), 5, tol=1e-7).fit(X, t), rbf(X, X), t)


def test_warm_start_reaches_the_optimum_of_the_new_problem():
    X, t = wavy()
    model = kk.SVR(kk.RBF(gamma=0.2), warm_start=True)
    for C, epsilon, targets in (1, 0.1, t), (30, 0.1, t), (0.1, 0.4, t), (1, 0.1, -t):
        model.set_params(C=C, epsilon=epsilon).fit(X, targets)
        assert_tube_is_optimal(model, rbf(X, X), targets)
    assert model.fit(X, -t).n_iter_ == 0


def test_shares_add_up_to_the_prediction():
    X, t = wavy()
    model = kk.SVR(kk.RBF().on(0) + kk.Linear().on(1)).fit(X, t)
    shares = model.explain(X)
    assert_allclose(sum(shares.values()), model.predict(X), atol=1e-10)
    assert np.corrcoef(shares["rbf"], np.sin(2 * X[:, 0]))[0, 1] > 0.95


def test_several_targets_are_refused():
    X, _ = wavy()
    with pytest.raises(ValueError, match="1d array"):
        kk.SVR().fit(X, X)


def test_a_warning_gives_the_gap_in_the_units_of_tol():
    X, t = wavy()
    warning = fit_noting_warning(kk.SVR(C=1e-6, epsilon=0, tol=1e-17), X, t * 1e-6)
    assert float(re.search(r"gap of (\S+), above tol=1e-17", warning)[1]) > 1e-17
