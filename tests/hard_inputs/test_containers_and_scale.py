"""Odd containers, bad values and large sizes. Threads and processes are in `tests/runtime`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score

import kernelkit as kk
from tests.hard_inputs import oracles
from tests.hard_inputs.oracles import blobs, each, outputs, rbf

NAMES = list("abcde")
each_learner = pytest.mark.parametrize("kind", oracles.SOLVERS)
each_frame = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pd", "pl"])


def wide_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def every_entry(X, order):
    """A CSR matrix that stores, zeros included, the columns listed in `order`."""
    data = X[:, order] / np.bincount(order)[order]
    parts = data.ravel(), np.tile(order, len(X)), len(order) * np.arange(len(X) + 1)
    return sparse.csr_matrix(parts, shape=X.shape)


SPARSE_FORMS = {
    "64-bit": wide_indices,
    "stored zeros": lambda X: every_entry(X, [0, 1, 2, 3, 4]),
    "unsorted": lambda X: every_entry(X, [4, 2, 0, 1, 3]),
    "duplicates": lambda X: every_entry(X, [0, 0, 1, 2, 3, 4, 1]),
    "CSC": sparse.csc_matrix,
    "COO": lambda X: every_entry(X, [0, 0, 1, 2, 3, 4, 1]).tocoo(),
}


def stored_arrays(matrix):
    rest = matrix.coords if matrix.format == "coo" else (matrix.indices, matrix.indptr)
    return [array.tolist() for array in (matrix.data, *rest)]


@pytest.mark.usefixtures("path")
@each_learner
@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_sparse_forms_give_the_dense_result(kind, form):
    X, y = blobs(60)
    X[(X < 0.3) | (np.arange(60) % 10 == 0)[:, None]] = 0
    matrix = SPARSE_FORMS[form](X)
    before = stored_arrays(matrix)
    kernel = kk.RBF() + kk.Cosine() + kk.Laplacian().on(3, 1) + kk.Chi2()
    on_dense, on_sparse = (kind(kernel, tol=1e-8).fit(rows, y) for rows in (X, matrix))
    for model, rows in (on_sparse, matrix), (on_sparse, X), (on_dense, matrix):
        assert_allclose(outputs(model, rows), outputs(on_dense, X), atol=1e-6)
    assert stored_arrays(matrix) == before


@each_learner
@pytest.mark.parametrize("kernel", [kk.RBF(), kk.Linear()], ids=repr)
def test_ten_million_sparse_columns(kind, kernel):
    """A dense copy of these rows would take 160 GB."""
    rng = np.random.default_rng(0)
    narrow = sparse.random_array((2000, 300), density=0.03, format="csr", rng=rng)
    columns = np.sort(rng.choice(10**7, 300, replace=False))[narrow.indices]
    wide = sparse.csr_array((narrow.data, columns, narrow.indptr), shape=(2000, 10**7))
    y = np.sign(narrow @ rng.standard_normal(300) + 0.01)
    expected = outputs(kind(kernel, tol=1e-7).fit(narrow, y), narrow[:50])
    assert_allclose(outputs(kind(kernel, tol=1e-7).fit(wide, y), wide[:50]), expected, atol=1e-4)


def columns_of(X):
    return dict(zip(NAMES, X.T, strict=True))


@pytest.mark.usefixtures("path")
@each_learner
@each_frame
def test_columns_are_matched_by_name(kind, frame):
    X, y = blobs()
    table = frame(columns_of(X))
    model = kind(kk.RBF().on("a", "b") + kk.Linear().on(2)).fit(table, y)
    expected = outputs(kind(kk.RBF().on(0, 1) + kk.Linear().on(2)).fit(X, y), X)
    assert_allclose(outputs(model, table[NAMES[::-1]]), expected, atol=1e-12)


@each_learner
@each_frame
def test_a_missing_column_is_named(kind, frame):
    X, y = blobs()
    table = frame(columns_of(X))
    with pytest.raises(ValueError, match='column "c" is missing'):
        outputs(kind().fit(table, y), table[["a", "b", "d", "e"]])
    with pytest.raises(ValueError, match='column "z" is missing'):
        kind(kk.RBF().on("z")).fit(table, y)


def assert_refused_in_fit_and_after(kind, good, bad, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(bad, y)
    model = kind().fit(good, y)
    with pytest.raises(ValueError, match=message):
        outputs(model, bad)


@each_learner
@each_frame
def test_a_number_column_read_as_text(kind, frame):
    X, y = blobs()
    text = ["2"] * 17 + ["1,5"] * 183
    good, bad = frame(columns_of(X)), frame(columns_of(X) | {"c": text})
    assert_refused_in_fit_and_after(kind, good, bad, y, 'column "c".*row 17.*1,5')


@pytest.mark.usefixtures("path")
@each_learner
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "inf")])
@pytest.mark.parametrize(
    ("container", "column"),
    [
        (np.array, "2"),
        (np.ndarray.tolist, "2"),
        (sparse.csc_array, "2"),
        (lambda X: pd.DataFrame(columns_of(X)), '"c"'),
        (lambda X: pl.DataFrame(columns_of(X)), '"c"'),
    ],
)
def test_values_that_are_not_finite(kind, value, word, container, column):
    X, y = blobs(60)
    bad = X.copy()
    bad[[17, 40], 2] = value
    message = f"column {column}.*{word}.*row 17"
    assert_refused_in_fit_and_after(kind, container(X), container(bad), y, message)


@each_learner
def test_no_rows_and_the_wrong_width(kind):
    X, y = blobs()
    assert_refused_in_fit_and_after(kind, X, X[:0], y, "no rows")
    with pytest.raises(ValueError, match=r"4 features.*expecting 5"):
        outputs(kind().fit(X, y), X[:, :4])


@pytest.mark.usefixtures("path")
@each(kk.SVC, kk.KernelRidge)
def test_model_selection_splits_rows_and_columns_of_a_matrix(make):
    X, y = blobs(90)
    results = []
    for kernel, rows in (kk.RBF(gamma=0.2), X), (kk.Precomputed(), rbf(X, X)):
        model = make(kernel)
        grid = {"C" if isinstance(model, kk.SVC) else "alpha": [0.3, 10]}
        found = [cross_val_score(model, rows, y, cv=3)]
        found.append(GridSearchCV(model, grid, cv=3).fit(rows, y).cv_results_["mean_test_score"])
        if isinstance(model, kk.SVC):
            # With ensemble=True scikit-learn splits only the rows, for its own SVC too.
            calibrated = CalibratedClassifierCV(model, cv=3, ensemble=False).fit(rows, y)
            found.append(calibrated.predict_proba(rows)[:, 0])
        results.append(np.concatenate(found))
    assert_allclose(*results, atol=1e-5, equal_nan=False)


@pytest.fixture(scope="module")
def many_rows():
    """More rows than the square root of 2³¹."""
    return blobs(47_000, 2)[0]


def test_product_past_two_billion_entries(many_rows):
    X, some = many_rows, [0, 23_456, 46_341, 46_999]
    product = kk.RBF(gamma=0.2).matmul(X, None, X[:, 0])
    assert_allclose(product[some], rbf(X[some], X) @ X[:, 0], rtol=1e-10)


def test_learners_past_two_billion_entries(many_rows):
    X, t = many_rows, many_rows @ [1.0, -2.0]
    Z = X - X.mean(axis=0)
    w = np.linalg.solve(Z.T @ Z + np.eye(2), Z.T @ t)
    assert_allclose(kk.KernelRidge(kk.Linear()).fit(X, t).predict(X), Z @ w + t.mean(), atol=1e-4)
    spectrum = np.linalg.eigvalsh(Z.T @ Z)[::-1]
    assert_allclose(kk.KernelPCA(kk.Linear()).fit(X).eigenvalues_, spectrum)
    X, y = X + np.sign(t)[:, None] * [1, -2], np.sign(t)
    model = kk.SVC(kk.RBF(gamma=0.2)).fit(X, y)
    margins = y * (rbf(X, X[model.support_]) @ model.dual_coef_[0] + model.intercept_)
    assert np.delete(margins, model.support_).min() >= 1 - model.tol
    assert margins[model.support_].max() <= 1 + model.tol


@pytest.mark.usefixtures("path")
def test_a_sum_of_a_thousand_kernels():
    X, y = blobs(40)
    gammas = np.linspace(0.01, 1, 1000)
    kernel = sum(kk.RBF(gamma=gamma) / 1000 for gamma in gammas)
    K = np.mean([rbf(X, X, gamma) for gamma in gammas], axis=0)
    assert_allclose(kernel(X), K, rtol=1e-12)
    assert kk.check_mercer(kernel).verdict == "proved"
    oracles.assert_optimal(kk.SVC(kernel).fit(X, y), K, y)


def test_a_thousand_nested_sums_and_products_are_flat():
    X, _ = blobs(20)
    total = product = kk.RBF(gamma=0.001)
    for _ in range(999):
        total, product = kk.RBF(gamma=0.001) + total, kk.RBF(gamma=0.001) * product
    assert_allclose(total(X), 1000 * rbf(X, X, 0.001))
    assert_allclose(product(X), rbf(X, X, 1))
    assert_array_equal(product.diag(X), 1)
