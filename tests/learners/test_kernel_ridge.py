"""Kernel ridge against dense linear algebra and scikit-learn."""

import numpy as np
import pytest
import sklearn
from scipy.spatial.distance import cdist
from sklearn import kernel_ridge, linear_model
from sklearn.exceptions import ConvergenceWarning

import kernelkit as kk
from tests.expressions import assert_close, random_kernel
from tests.solvers.oracles import ridge

pytestmark = pytest.mark.parametrize("solver", ["auto", "cholesky", "cg"])


def problem(count, seed=0):
    rng = np.random.default_rng(seed)
    X, new = np.split(rng.standard_normal((count + 20, 3)), [count])
    targets = np.column_stack([np.sin(X[:, 0]) + 3, 100 * X[:, 1] * X[:, 2]])
    return X, targets + 0.1 * rng.standard_normal(targets.shape), rng.uniform(0.3, 3, count), new


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_random_kernel_against_a_dense_solve(seed, intercept, solver):
    X, targets, weights, new = problem(90, seed)
    X[-5:] = X[:5]  # equal rows, with targets that differ
    kernel, oracle = random_kernel(np.random.default_rng(seed), 3, depth=2)
    coefficients, b = ridge(oracle(X, X, X), targets, 0.2, weights, intercept)
    model = kk.KernelRidge(kernel.resolve(X), 0.2, intercept, 1e-10, solver)
    model.fit(X, targets, weights)
    assert model.converged_
    assert_close(model.dual_coef_, coefficients, 1e-7)
    assert_close(model.intercept_, b, 1e-7)
    assert_close(model.predict(new), oracle(new, X, X) @ coefficients + b, 1e-7)


@pytest.mark.parametrize("columns", [0, [0], [0, 1]], ids=["vector", "one column", "two columns"])
def test_without_an_intercept_it_is_scikit_learns(columns, solver):
    X, targets, weights, new = problem(120)
    y = targets[:, columns]
    reference = kernel_ridge.KernelRidge(0.1, kernel="rbf", gamma=0.5).fit(X, y, weights)
    model = kk.KernelRidge(kk.RBF(gamma=0.5), 0.1, False, 1e-10, solver).fit(X, y, weights)
    assert_close(model.dual_coef_, reference.dual_coef_, 1e-7)
    assert_close(model.predict(new), reference.predict(new), 1e-7)


def test_linear_kernel_gives_ordinary_ridge(solver):
    X, targets, weights, new = problem(120)
    X, new, y = X + 10, new + 10, targets[:, 0]
    reference = linear_model.Ridge(2.0).fit(X, y, weights)
    model = kk.KernelRidge(kk.Linear(), 2.0, tol=1e-10, solver=solver).fit(X, y, weights)
    assert_close(model.predict(new), reference.predict(new), 1e-8)
    assert_close(X.T @ model.dual_coef_, reference.coef_, 1e-7)
    assert isinstance(model.intercept_, float)
    assert model.intercept_ == pytest.approx(reference.intercept_)


@pytest.mark.parametrize("working_memory", [1024, 4])
def test_each_target_meets_tol_on_many_rows(working_memory, solver):
    X, targets, _, _ = problem(1501)
    with sklearn.config_context(working_memory=working_memory):
        model = kk.KernelRidge(kk.RBF(gamma=0.5), 0.01, solver=solver).fit(X, targets)
    fitted = np.exp(-0.5 * cdist(X, X, "sqeuclidean")) @ model.dual_coef_ + model.intercept_
    residuals = np.linalg.norm(targets - fitted - 0.01 * model.dual_coef_, axis=0)
    assert model.converged_
    assert (residuals <= 1e-6 * np.linalg.norm(targets - targets.mean(axis=0), axis=0)).all()
    assert_close(model.predict(X), fitted, 1e-10)


def test_constant_target_is_all_intercept(solver):
    X, targets, _, new = problem(50)
    targets[:, 0] = 0.1
    model = kk.KernelRidge(solver=solver).fit(X, targets)
    assert not model.dual_coef_[:, 0].any()
    assert_close(model.predict(new)[:, 0], np.full(len(new), 0.1))


def test_tol_out_of_reach_is_reported(solver):
    X, targets, _, new = problem(50)
    with pytest.warns(ConvergenceWarning, match="tol=1e-20"):
        model = kk.KernelRidge(tol=1e-20, solver=solver).fit(X, targets)
    assert not model.converged_
    assert_close(model.predict(new), kk.KernelRidge().fit(X, targets).predict(new), 1e-9)
