"""Columns such as Unix seconds under a linear term. Any warning fails a test.

The oracles put the same column, in units of its spread, under a weight so small that its penalty is
negligible either way, and solve on a matrix that float64 holds.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm

import kernelkit as kk
from kernelkit.solvers.ridge import proximal as ridge_steps
from tests.expressions import random_kernel
from tests.hard_inputs import oracles
from tests.solvers.oracles import ridge

RNG = np.random.default_rng(0)
COUNT = 150
Z = RNG.standard_normal((COUNT + 30, 5))
T = Z[:, 3] + np.sin(2 * Z[:, 0]) + 0.5 * Z[:, 1] + 0.3 * Z[:, 4] + 0.1 * RNG.normal(size=len(Z))
TIME = np.round(1.7e9 + 3e7 * Z[:, 3])
FILLER = sparse.random_array((len(Z), 49_996), density=2e-4, rng=RNG, format="csr")
WIDE = 0.05 * RNG.standard_normal((len(Z), 397))
SUM = kk.Linear() + kk.RBF(gamma=0.5).on(0, 1, 2)
SMALL, CURVE = Z[:, :3] @ Z[:, :3].T, oracles.rbf(Z[:, :3], Z[:, :3], 0.5)
CODES = np.arange(len(Z)) % 3.0

#: The kernel, X, the matrix without the large columns, and the columns of Z that those span.
CASES = {
    "sum": (SUM, np.c_[Z[:, :3], TIME], SMALL + CURVE, [3]),
    "nanoseconds": (SUM, np.c_[Z[:, :3], 1e9 * TIME], SMALL + CURVE, [3]),
    "collinear": (
        SUM,
        np.c_[Z[:, :3], TIME, 1000 * TIME, TIME + 1e4 * Z[:, 4], TIME],
        SMALL + CURVE,
        [3, 4],
    ),
    "401 columns": (kk.Linear(), np.c_[Z[:, :3], TIME, WIDE], SMALL + WIDE @ WIDE.T, [3]),
    "sparse": (
        kk.Linear(),
        sparse.hstack([np.c_[Z[:, :3], TIME], FILLER], format="csr"),
        SMALL + (FILLER @ FILLER.T).toarray(),
        [3],
    ),
    "tokens": (
        kk.Overlap().on(0) + 2 * kk.Linear().on(1) + kk.Linear().on(2, 3, 4) + 1,
        np.c_[CODES, TIME, Z[:, :3]],
        SMALL + (CODES[:, None] == CODES),
        [3],
    ),
}
each_case = pytest.mark.parametrize("case", CASES)


def mild(case, size):
    """The matrix of all rows against the training rows, with the large columns of that size."""
    _, _, rest, free = CASES[case]
    return (rest + size**2 * Z[:, free] @ Z[:, free].T)[:, :COUNT]


def assert_survives(model, X, tmp_path):
    """It explains its outputs, and gives the same ones after saving."""
    outputs = oracles.outputs(model, X)
    kk.save(model, tmp_path / "model.kk")
    loaded = kk.load(tmp_path / "model.kk")
    assert np.array_equal(oracles.outputs(loaded, X), outputs)
    if hasattr(model, "explain"):
        assert_allclose(sum(loaded.explain(X).values()), outputs, rtol=1e-9, atol=1e-6)


@each_case
@pytest.mark.parametrize(("learner", "y"), [("SVR", T), ("SVC", T > 0)], ids=["SVR", "SVC"])
def test_svm(case, learner, y, tmp_path):
    kernel, X, _, _ = CASES[case]
    K = mild(case, 20)
    peer = getattr(svm, learner)(kernel="precomputed", tol=1e-4).fit(K[:COUNT], y[:COUNT])
    model = getattr(kk, learner)(kernel).fit(X[:COUNT], y[:COUNT])
    assert_allclose(oracles.outputs(model, X), oracles.outputs(peer, K), atol=0.04)
    assert_survives(model, X, tmp_path)


@each_case
@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_ridge(case, solver, tmp_path):
    kernel, X, _, _ = CASES[case]
    K, weights = mild(case, 300), np.linspace(0.5, 2, COUNT)
    c, b = ridge(K[:COUNT], T[:COUNT], 0.5, weights)
    model = kk.KernelRidge(kernel, 0.5, solver=solver).fit(X[:COUNT], T[:COUNT], weights)
    assert_allclose(model.predict(X), K @ c + b, atol=1e-4)
    assert_allclose(model.dual_coef_, c, atol=1e-4)
    assert_survives(model, X, tmp_path)


def test_ridge_without_an_intercept_and_with_an_alpha_for_each_target():
    X, K = np.c_[Z[:, :3], 1e9 * Z[:, 3]][:COUNT], mild("sum", 300)[:COUNT]
    y, alphas = np.c_[T, Z[:, 0] ** 2][:COUNT], [0.01, 3]
    found = kk.KernelRidge(SUM, alphas, fit_intercept=False).fit(X, y).predict(X)
    for column, alpha in enumerate(alphas):
        c, _ = ridge(K, y[:, column], alpha, intercept=False)
        assert_allclose(found[:, column], K @ c, atol=1e-4)


def test_many_classes():
    kernel, X, _, _ = CASES["sum"]
    K, y = mild("sum", 100), np.argsort(np.argsort(T + Z[:, 2] ** 2))[:COUNT] * 6 // len(T)
    peer = svm.SVC(kernel="precomputed", tol=1e-4).fit(K[:COUNT], y)
    assert np.mean(kk.SVC(kernel).fit(X[:COUNT], y).predict(X) == peer.predict(K)) > 0.97


@pytest.mark.parametrize("kernel", [SUM, kk.Linear()], ids=["sum", "linear"])
def test_classes_that_two_seconds_separate(kernel):
    """The two rows next to the threshold agree in all else, so f is the time since its middle."""
    X, order = np.c_[Z[:, :3], TIME], np.argsort(TIME)
    X[order[91]] = X[order[90]] + [0, 0, 0, 2]
    middle = X[order[90], 3] + 1
    model = kk.SVC(kernel).fit(X, X[:, 3] > middle)
    assert_allclose(model.decision_function(X), X[:, 3] - middle, rtol=2e-3)


def test_one_wild_value_does_not_silence_its_column():
    X, y = np.c_[Z[:, :3], TIME], T > 0
    row = np.flatnonzero(y)[0]
    X[row, 1] = 999_999_999  # far on the right side of the margin, so the row does not count
    kept = np.arange(len(X)) != row
    expected = kk.SVC(kk.Linear()).fit(Z[kept, :4] * [1, 1, 1, 100], y[kept]).coef_[0, :3]
    assert_allclose(kk.SVC(kk.Linear()).fit(X, y).coef_[0, :3], expected, atol=0.02)


def test_one_class_with_a_large_column_around_the_origin(tmp_path):
    X, K = np.c_[Z[:, :3], 1e9 * Z[:, 3]], mild("sum", 10)
    peer = svm.OneClassSVM(kernel="precomputed", nu=0.2, tol=1e-5).fit(K[:COUNT])
    model = kk.OneClassSVM(SUM, 0.2).fit(X[:COUNT])
    assert_allclose(model.decision_function(X), peer.decision_function(K), atol=0.01)
    assert_survives(model, X, tmp_path)


@each_case
def test_one_class_flags_the_rows_nearest_to_the_origin(case):
    kernel, X, _, _ = CASES[case]
    flagged = kk.OneClassSVM(kernel, 18.5 / len(Z)).fit(X).predict(X) < 0
    assert np.array_equal(flagged, np.sort(TIME)[18] > TIME)


def test_one_class_with_a_large_constant_column():
    X = np.c_[Z[:, :3], np.full(len(Z), 1.7e9)]
    expected = kk.OneClassSVM(SUM, 0.2).fit(X[:, :3]).decision_function(X[:, :3])
    assert_allclose(kk.OneClassSVM(SUM, 0.2).fit(X).decision_function(X), expected, atol=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_the_unit_of_a_large_column_changes_nothing_beside_any_kernel(seed):
    rng = np.random.default_rng(seed)
    other = random_kernel(rng, 3, depth=seed % 2)[0].resolve(Z[:60, :3])
    kernel = other.on(0, 1, 2) + kk.Linear().on(3)
    learner = [kk.SVR(kernel, tol=1e-5), kk.KernelRidge(kernel)][seed % 4 // 2]
    tables = [np.c_[Z[:60, :3], unit * TIME[:60]] for unit in (1e-4, 10 ** rng.uniform(0, 9))]
    first, second = (learner.fit(X, T[:60]).predict(X) for X in tables)
    assert_allclose(first, second, atol=2e-3)


@each_case
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_with_a_rank_that_covers_the_rows(case, fit_intercept, tmp_path):
    kernel, X, _, _ = CASES[case]
    exact = kk.KernelRidge(kernel, fit_intercept=fit_intercept).fit(X[:COUNT], T[:COUNT])
    model = kk.KernelRidge(kernel, fit_intercept=fit_intercept, rank=160).fit(X[:COUNT], T[:COUNT])
    assert_allclose(model.predict(X), exact.predict(X), atol=1e-4)
    assert_survives(model, X, tmp_path)


def test_ridge_with_a_low_rank_is_as_good_as_on_a_scaled_column():
    huge, scaled = (
        kk.KernelRidge(SUM, rank=30).fit(X, T).score(X, T) for X in (CASES["sum"][1], Z[:, :4])
    )
    assert huge > scaled - 0.01 > 0.9


@each_case
@pytest.mark.parametrize("settings", [{"solver": "dense"}, {"solver": "krylov"}, {"rank": 160}])
def test_pca(case, settings, tmp_path):
    """The other components are those of the rest, with the large columns regressed out."""
    kernel, X, rest, free = CASES[case]
    basis = np.linalg.qr(np.c_[np.ones(COUNT), Z[:COUNT, free]])[0]
    projector = np.eye(COUNT) - basis @ basis.T
    values, vectors = np.linalg.eigh(projector @ rest[:COUNT, :COUNT] @ projector)
    model = kk.KernelPCA(kernel, len(free) + 3, **settings)
    scores = model.fit_transform(X[:COUNT])
    assert abs(np.corrcoef(scores[:, 0], TIME[:COUNT])[0, 1]) == pytest.approx(1)
    assert_allclose(model.eigenvalues_[len(free) :], values[:-4:-1], rtol=1e-5)
    expected = vectors[:, :-4:-1] * np.sqrt(values[:-4:-1])
    assert_allclose(np.abs(scores[:, len(free) :]), np.abs(expected), atol=1e-3)
    assert_allclose(model.transform(X[:COUNT]), scores, rtol=1e-5, atol=1e-4)
    assert_survives(model, X, tmp_path)


def test_pca_by_a_share_of_the_variance_and_with_all_components():
    X = CASES["sum"][1][:40]
    assert kk.KernelPCA(SUM, 0.99).fit(X).n_components_ == 1
    assert kk.KernelPCA(SUM, None).fit(X).n_components_ == 39


def test_nystroem_keeps_the_other_terms():
    X = CASES["sum"][1]
    features = kk.Nystroem(SUM, rank=len(X) + 1).fit_transform(X)
    large = np.abs(features).max(axis=0) > 1e6
    assert_allclose(features[:, large].ravel(), TIME)
    assert_allclose(features[:, ~large] @ features[:, ~large].T, SMALL + CURVE, atol=1e-6)


@pytest.mark.parametrize("rank", [4, 10])
def test_nystroem_keeps_the_other_columns_of_a_linear_kernel(rank):
    X = CASES["sum"][1]
    model = kk.Nystroem(kk.Linear(), rank).fit(X[:COUNT])
    assert model.rank_ == 4
    assert_allclose(model.transform(X), np.pad(X, ((0, 0), (0, rank - 4))), rtol=1e-12)


def test_pca_does_not_give_distances_that_are_all_rounding():
    X = CASES["sum"][1]
    with pytest.raises(ValueError, match="standardized"):
        kk.KernelPCA(SUM, 3).fit(X).reconstruction_error(X)


def test_ridge_where_all_of_many_columns_are_large():
    X = np.random.default_rng(1).standard_normal((450, 401))
    y, with_ones = X[:, 0] + np.sin(9 * X[:, 1]), np.c_[X, np.ones(450)]
    found = kk.KernelRidge(kk.Linear()).fit(1e7 * X, y).predict(1e7 * X)
    assert_allclose(found, with_ones @ np.linalg.lstsq(with_ones, y)[0], atol=1e-5)


def test_ridge_does_not_iterate_on_a_matrix_that_is_all_rounding(monkeypatch):
    largest, solve = [], ridge_steps.solve_dual

    def noting(problem, settings):
        largest.append(problem.gram.diagonal().max())
        return solve(problem, settings)

    monkeypatch.setattr(ridge_steps, "solve_dual", noting)
    kk.KernelRidge(SUM).fit(CASES["sum"][1], T)
    assert max(largest) < 1e8
