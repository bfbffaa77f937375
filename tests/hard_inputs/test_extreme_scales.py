"""Columns, terms and offsets whose scales differ by more than float64 can span."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import kernelkit as kk
from tests.hard_inputs.oracles import blobs

X, y = blobs()
TIMESTAMPS = np.column_stack([1.7e18 + 2e15 * X[:, 0], X[:, 1:]])  # in nanoseconds


@pytest.mark.parametrize("solver", ["auto", "cholesky", "cg"])
def test_linear_ridge_keeps_columns_beside_a_huge_one(solver):
    t = X @ [1.0, 2.0, 3.0, 0.0, -1.0] + y
    # In units of its own spread, the huge column is in effect not penalised.
    A = np.column_stack([X, np.ones(len(X))])
    w = np.linalg.solve(A.T @ A + np.diag([0, 1, 1, 1, 1, 0]), A.T @ t)
    model = kk.KernelRidge(kk.Linear(), solver=solver).fit(TIMESTAMPS, t)
    assert_allclose(model.predict(TIMESTAMPS), A @ w, atol=1e-9)


def test_linear_pca_keeps_columns_beside_a_huge_one():
    centred = X - X.mean(axis=0)
    first, rest = centred[:, :1], centred[:, 1:]
    rest = rest - first @ np.linalg.lstsq(first, rest)[0]
    expected = [4e30 * (first**2).sum(), *np.linalg.svd(rest, compute_uv=False) ** 2]
    model = kk.KernelPCA(kk.Linear(), 5)
    scores = model.fit_transform(TIMESTAMPS)
    assert_allclose(model.eigenvalues_, expected, rtol=1e-9)
    assert_allclose(model.transform(TIMESTAMPS)[:, 1:], scores[:, 1:], atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_linear_ridge_meets_its_equations_with_columns_of_every_scale(seed):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((33, 30)) * 10 ** rng.uniform(-8, 6, 30)
    t = rng.standard_normal(33)
    model = kk.KernelRidge(kk.Linear(), alpha=1e7, fit_intercept=False).fit(rows, t)
    assert_allclose(rows @ (rows.T @ model.dual_coef_) + 1e7 * model.dual_coef_, t, atol=1e-6)


def test_linear_pca_finds_the_rank_of_shifted_rows():
    flat = X[:, :2] @ X[:2] + 1e5
    assert kk.KernelPCA(kk.Linear(), None).fit(flat).n_components_ == 2


@pytest.mark.parametrize(
    ("kernel", "rows"),
    [
        (kk.Polynomial(degree=2), X + 1e8),
        (kk.Precomputed(), kk.Linear()(X + 1e7)),
        (kk.RBF(gamma=1e-15), X),
        (kk.Linear().on(0) ** 2 + kk.RBF(gamma=0.2).on(1, 2, 3, 4), X * [1e4, 1, 1, 1, 1]),
    ],
)
def test_pca_says_when_rounding_hides_a_term(kernel, rows):
    with pytest.warns(ConvergenceWarning) as caught:
        assert kk.KernelPCA(kernel, 3).fit(rows).converged_ is False
    assert caught[0].filename == __file__


def test_a_constant_does_not_hide_an_indefinite_kernel():
    with pytest.raises(kk.NotMercerError):
        kk.SVC(kk.Precomputed()).fit(kk.Sigmoid(coef0=-1)(X) + 1e5, y)
    with pytest.raises(kk.NotMercerError):
        kk.SVC(kk.Function(lambda a, b: np.tanh(a @ b.T - 1)) + 1e5).fit(X, y)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("each", "one"),
    [
        (kk.RBF(gamma=[0.3] * 5), kk.RBF(gamma=0.3)),
        (kk.Matern(length_scale=[3] * 5).normalized(), kk.Matern(length_scale=3)),
    ],
)
def test_a_width_for_each_column_keeps_the_digits_of_timestamps(each, one, container):
    ticks = np.round(3 * X)
    rows = container(ticks + 1.7e12)
    assert_allclose(each(rows[:50], rows), one(ticks[:50], ticks), atol=1e-12)
    assert_allclose(each(rows), one(ticks), atol=1e-12)


@pytest.mark.parametrize("scales", [[1e7, 1, 1, 1, 1], [1e12, 1e6, 1, 1, 1]])
@pytest.mark.parametrize(
    ("learner", "method", "targets"),
    [
        ("SVC", "decision_function", y),
        ("SVC", "decision_function", np.digitize(X[:, 0] + X[:, 2] + np.sin(9 * X[:, 3]), [-1, 1])),
        ("SVR", "predict", X[:, 0] - X[:, 2] + np.sin(9 * X[:, 3])),
    ],
    ids=["two classes", "three classes", "regression"],
)
def test_linear_svm_keeps_columns_beside_a_huge_one(learner, method, targets, scales):
    # A column 30 times too large is already all but free of the penalty.
    mild, huge = X * np.minimum(scales, 30), (X + 3) * scales
    peer = getattr(svm, learner)(kernel="linear", tol=1e-4).fit(mild, targets)
    model = getattr(kk, learner)(kk.Linear()).fit(huge, targets)
    assert_allclose(
        huge @ model.coef_.T + model.intercept_, mild @ peer.coef_.T + peer.intercept_, atol=0.05
    )
    assert_allclose(getattr(model, method)(huge), getattr(peer, method)(mild), atol=0.05)
