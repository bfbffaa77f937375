"""Eigenvalues that hide in a cluster, or that are only the rounding of a user's values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import kernelkit as kk

SOLVERS = ["auto", "dense", "krylov"]


def centred_basis(size, seed):
    columns = np.random.default_rng(seed).normal(size=(size, size - 1))
    return np.linalg.qr(columns - columns.mean(axis=0))[0]


@pytest.mark.parametrize("solver", ["auto", "krylov"])
@pytest.mark.parametrize(("tol", "lead"), [(1e-3, 2e-3), (1e-2, 3e-2), (1e-8, 1e-7)])
@pytest.mark.parametrize(("above", "ones", "rest"), [(0, 699, 0), (0, 300, 0.9), (2, 40, 0.1)])
def test_an_eigenvalue_just_above_many_equal_ones(solver, tol, lead, above, ones, rest):
    values = np.r_[[5, 3][:above], 1 + lead, np.ones(ones), np.linspace(rest, 0, 699)][:699]
    roots = centred_basis(700, above) * np.sqrt(values)
    model = kk.KernelPCA(kk.Precomputed(), above + 1, tol=tol, solver=solver).fit(roots @ roots.T)
    assert model.converged_
    assert_allclose(model.eigenvalues_, values[: above + 1], rtol=tol / 2)


@pytest.mark.parametrize("solver", ["auto", "krylov"])
def test_one_close_pair_among_far_rows(solver):
    X = 10.0 * np.arange(2000)[:, None]
    X[701] = X[700] + np.sqrt(-np.log(0.002))
    model = kk.KernelPCA(kk.RBF(gamma=1), 1, tol=1e-3, solver=solver).fit(X)
    assert_allclose(model.eigenvalues_, 1.002, atol=2e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("size", [12, 60, 400])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("source", ["matrix", "function", "in a sum"])
def test_rounded_values_of_rank_3_give_3_components(solver, size, dtype, source):
    X = np.random.default_rng(size).normal(0.5, [3, 1, 0.5], (size, 3))

    def product(A, B):
        return (A.astype(np.float32) @ B.astype(np.float32).T).astype(dtype)

    kernel = kk.Precomputed() if source == "matrix" else kk.Function(product, mercer=True)
    if source == "in a sum":
        kernel = 0.3 * kernel + 0.7 * kk.Linear()
    model = kk.KernelPCA(kernel, None, solver=solver)
    model.fit(product(X, X) if source == "matrix" else X)
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    assert model.converged_
    assert_allclose(model.eigenvalues_, expected, rtol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("unit", "largest"), [(1, 40), (1, 3000), (1 / 16, 40)])
def test_exact_values_that_fit_a_short_type_keep_their_small_components(unit, largest):
    rng = np.random.default_rng(0)
    X = unit * np.column_stack([rng.integers(largest, size=200), np.arange(200) == 7])
    model = kk.KernelPCA(kk.Precomputed(), None).fit(X @ X.T)
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    assert_allclose(model.eigenvalues_, expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("alpha", [0, 1e-6, 1e-2])
def test_ridge_does_not_fit_the_rounding_of_its_matrix(dtype, alpha):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y, K = X[:300] @ [1, 2, 3] + rng.normal(size=300), (X @ X[:300].T).astype(dtype)
    found = kk.KernelRidge(kk.Precomputed(), alpha=alpha).fit(K[:300], y).predict(K[300:])
    assert_allclose(found, Ridge(alpha).fit(X[:300], y).predict(X[300:]), atol=0.01)
