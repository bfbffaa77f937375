"""Inputs on which other libraries return wrong numbers without a word."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer

import kernelkit as kk
from tests.hard_inputs import oracles
from tests.hard_inputs.oracles import assert_optimal, blobs, each, each_container, outputs, rbf

pytestmark = pytest.mark.usefixtures("path")

# Distances are summed from differences in few columns, and come from dot products in many.
each_width = pytest.mark.parametrize("columns", [5, 40])


@each_container
@each_width
def test_rbf_matrix_on_timestamps(container, columns):
    X, _ = blobs(columns=columns)
    gamma, shifted = 1 / X.var(axis=0).sum(), container(X + 1.7e9)
    assert kk.RBF().resolve(shifted).gamma == pytest.approx(gamma, rel=1e-6)
    assert_allclose(kk.RBF()(shifted), rbf(X, X, gamma), atol=1e-6)


@each()
@each_container
@pytest.mark.parametrize("kernel", [kk.RBF(), kk.RBF().standardized()], ids=repr)
def test_rbf_model_on_timestamps(make, container, kernel):
    X, y = blobs()
    shifted = X + 1.7e9
    X = shifted - 1.7e9
    model = make(kernel).fit(container(shifted), y)
    expected = outputs(make(kernel).fit(X, y), X)
    assert_allclose(outputs(model, container(shifted)), expected, atol=1e-6)


def two_clusters(columns):
    X, y = blobs(columns=columns)
    X[::2] += 1e6
    return X, y


def one_outlier(columns):
    X, y = blobs(columns=columns)
    X[7] = 1e9
    return X, y


@each_container
@each_width
@pytest.mark.parametrize("data", [two_clusters, one_outlier])
def test_rbf_matrix_where_centring_does_not_help(container, columns, data):
    X, y = data(columns)
    kernel, K, rows = kk.RBF(gamma=1 / columns), rbf(X, X, 1 / columns), container(X)
    assert_allclose(kernel(rows), K, rtol=0, atol=1e-9)
    assert_allclose(kernel(rows[:9], rows), K[:9], rtol=0, atol=1e-9)
    assert_allclose(kernel.matmul(rows, rows, y), K @ y, rtol=0, atol=1e-8)


@each()
@each_width
@pytest.mark.parametrize("data", [two_clusters, one_outlier])
def test_rbf_model_where_centring_does_not_help(make, columns, data):
    X, y = data(columns)
    model, K = make(kk.RBF(gamma=1 / columns)).fit(X, y), rbf(X, X, 1 / columns)
    assert_allclose(outputs(model, X), oracles.reference_outputs(make, K, y), atol=1e-6)
    if isinstance(model, kk.SVC):
        assert_optimal(model, K, y)


@each_container
@each_width
@pytest.mark.parametrize("apart", [0, 1e-12, 1e-8, 1e-5])
def test_exponential_kernel_on_nearly_equal_rows(container, columns, apart):
    X, _ = blobs(60, columns)
    X = np.vstack([X, X + apart * blobs(60, columns, seed=1)[0]])
    expected = np.exp(-np.sqrt(oracles.squared_distances(X, X)))
    matern = kk.Matern(nu=0.5, length_scale=1)
    for K in matern(container(X)), matern(container(X), X.copy()):
        assert_allclose(K, expected, rtol=0, atol=1e-9)
        assert_array_equal(K.diagonal(), 1)


@each(*oracles.WITHOUT_ORIGIN)
@each_container
@pytest.mark.parametrize(
    "kernel", [kk.Linear(), 2 * kk.Linear() + kk.RBF(), kk.Linear().on(0, 1, 2)], ids=repr
)
def test_linear_kernel_far_from_the_origin(make, container, kernel):
    X, _ = blobs()
    y = np.sign(X[:, 0] + X[:, 1] * X[:, 2])
    model = make(kernel).fit(container(X + 1e5), y)
    expected = outputs(make(kernel).fit(X, y), X)
    assert_allclose(outputs(model, container(X + 1e5)), expected, atol=1e-6)


@each(kk.KernelPCA)
@each_container
def test_rank_of_a_linear_kernel_far_from_the_origin(make, container):
    X, _ = blobs()
    model = make(kk.Linear(), n_components=None).fit(container(X + 1e5))
    assert model.n_components_ == 5
    assert_allclose(model.explained_variance_, np.linalg.eigvalsh(np.cov(X.T))[::-1], rtol=1e-8)


@each(kk.SVC)
def test_unscaled_breast_cancer(make):
    X, y = load_breast_cancer(return_X_y=True)
    model = make(kk.Linear(), tol=1e-3).fit(X, y)
    assert model.objective_[0] == pytest.approx(-48.88, abs=0.01)
    assert oracles.primal_and_dual(model, X @ X.T, y)[0] == pytest.approx(48.88, abs=0.02)
    assert_optimal(model, X @ X.T, y)


def read_only(X, folder):
    X = X.copy()
    X.flags.writeable = False
    return X


def memory_mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


STORAGE = {
    "uint8": lambda X, _: X.astype(np.uint8),
    "sparse uint8": lambda X, _: sparse.csr_matrix(X.astype(np.uint8)),
    "bool": lambda X, _: X > 127,
    "int64": lambda X, _: X.astype(np.int64) * 2**32,
    "float32": lambda X, _: (X / 7).astype(np.float32),
    "float16": lambda X, _: X.astype(np.float16),
    "big-endian": lambda X, _: X.astype(">f8"),
    "Fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X, 2, axis=1)[::-1, ::2],
    "read-only": read_only,
    "memory-mapped": memory_mapped,
}


@pytest.mark.parametrize("storage", STORAGE)
def test_storage_does_not_change_results(storage, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(60, 5)).astype(float)
    X, y = STORAGE[storage](pixels, tmp_path), blobs(60)[1]
    plain = np.array(X.toarray() if sparse.issparse(X) else X, dtype=float, order="C")
    assert_allclose(kk.Linear()(X), plain @ plain.T, rtol=1e-13)
    assert_allclose(kk.RBF()(X), rbf(plain, plain, 1 / plain.var(axis=0).sum()), rtol=1e-12)
    for kind in oracles.SOLVERS:
        expected = outputs(kind(tol=1e-9).fit(plain, y), plain)
        assert_allclose(outputs(kind(tol=1e-9).fit(X, y), X), expected, atol=1e-7)


def not_a_number(X, Y):
    return np.full((len(X), len(Y)), np.nan)


def wrong_shape(X, Y):
    return np.ones(len(X))


@pytest.mark.parametrize(
    ("part", "name"),
    [
        (kk.Polynomial(degree=400), r"Polynomial\(degree=400\)"),
        ((1000 * kk.Linear()).exp(), r"Linear\(\)\)\.exp\(\)"),
        (kk.Function(not_a_number), "not_a_number"),
        (kk.Function(not_a_number, mercer=True), "not_a_number"),
        (kk.Function(wrong_shape), "wrong_shape"),
    ],
)
def test_a_part_that_fails_is_named(part, name):
    X, y = blobs()
    kernel = kk.RBF(gamma=0.2) + part
    calls = [lambda: kernel(X), lambda: kernel.diag(X), lambda: kernel.matmul(X, X, y)]
    calls += [
        lambda kind=kind, solver=solver: kind(kernel, solver=solver).fit(X, y)
        for kind, solvers in oracles.SOLVERS.items()
        for solver in solvers
    ]
    for call in calls:
        with pytest.raises(ValueError, match=name) as caught:
            call()
        assert "RBF" not in str(caught.value)


@each()
def test_overflow_on_new_rows_is_named(make):
    X, y = blobs()
    model = make(kk.Polynomial(degree=3), tol=1e-3).fit(X, y)
    with pytest.raises(kk.NonFiniteKernelError, match="Polynomial"):
        outputs(model, X * 1e120)


@each(kk.KernelRidge)
@pytest.mark.parametrize("alpha", [1.0, 1e-3])
def test_ridge_on_raw_years(make, alpha):
    years = np.linspace(1958, 2002, 300)[:, None]
    t = 315 + 0.012 * (years[:, 0] - 1950) ** 2 + 3 * np.sin(2 * np.pi * years[:, 0])
    model = make(kk.Polynomial(degree=2) + kk.Periodic(), alpha=alpha, tol=1e-6)
    if warning := oracles.fit_noting_warning(model, years, t):
        assert "Polynomial(degree=2)" in warning
        assert "standardized()" in warning
    else:
        K = (years.astype(np.longdouble) @ years.T + 1) ** 2
        K += np.exp(-2 * np.sin(np.pi * (years - years.T)) ** 2)
        assert oracles.ridge_residual(model, K, t) <= model.tol


@each_container
@pytest.mark.parametrize("period", [86400.0, 7.3, 0.1])
def test_periodic_on_timestamps(container, period):
    X = 1.7e9 + 30 * period * np.random.default_rng(0).random((100, 2))
    expected = np.exp(-2 * (np.sin(np.pi * (X[:, None] - X) / period) ** 2).sum(axis=2))
    assert_allclose(kk.Periodic(period=period)(container(X)), expected, rtol=0, atol=1e-9)


@each(kk.KernelRidge)
def test_ridge_with_a_shifted_target(make):
    X, _ = blobs()
    t, new = X[:, 0] * X[:, 1], blobs(seed=1)[0]
    expected = make(kk.RBF()).fit(X, t).predict(new)
    assert_allclose(make(kk.RBF()).fit(X, t + 1e6).predict(new) - 1e6, expected, atol=1e-6)


@each(kk.KernelRidge)
@pytest.mark.parametrize("alpha", [0, 1e-14])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kernel", [kk.RBF(), kk.Linear(), kk.Precomputed()], ids=repr)
def test_ridge_without_a_penalty_on_repeated_rows(make, alpha, fit_intercept, kernel):
    X = np.tile(blobs(60)[0], (3, 1))
    t = X[:, 0] - 2 * X[:, 1]
    X = rbf(X, X) if kernel == kk.Precomputed() else X
    model = make(kernel, alpha=alpha, fit_intercept=fit_intercept, tol=1e-6).fit(X, t)
    assert np.linalg.norm(model.predict(X) - t) <= 1e-6 * np.linalg.norm(t)
    assert np.isfinite(model.dual_coef_).all()


@each()
@each_container
@pytest.mark.parametrize("kernel", [kk.RBF(), kk.Linear(), kk.Precomputed()], ids=repr)
def test_the_model_and_the_callers_arrays_are_independent(make, container, kernel):
    X, y = blobs(60)
    original = rbf(X, X) if kernel == kk.Precomputed() else X
    given, targets, weights = container(original.copy()), y.astype(float), np.full(60, 2.0)
    model = make(kernel).fit(given, targets, sample_weight=weights)
    assert_array_equal(sparse.csr_array(given).toarray(), original)
    assert_array_equal(targets, y)
    assert_array_equal(weights, 2)
    before = outputs(model, original)
    for array in given.data if sparse.issparse(given) else given, targets, weights:
        array[:] = 7
    assert_array_equal(outputs(model, original), before)
