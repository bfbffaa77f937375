"""SVC against scikit-learn's."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

import kernelkit as kk
from tests.expressions import assert_close, squared_distances

KERNEL = kk.RBF(gamma=0.4)


def blobs(classes, seed=0):
    """Overlapping classes of unequal sizes, labelled 10, 20, …, and some new rows."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(classes), 15 + 4 * np.arange(classes)))
    X = 1.2 * rng.standard_normal((classes, 3))[y] + rng.standard_normal((len(y), 3))
    return X, 10 * (y + 1), 1.5 * rng.standard_normal((40, 3))


def assert_same_model(model, reference, new):
    for name in ("classes_", "support_", "n_support_", "support_vectors_"):
        np.testing.assert_array_equal(getattr(model, name), getattr(reference, name), strict=True)
    assert_close(model.dual_coef_, reference.dual_coef_, 1e-3)
    assert_close(1 + model.intercept_, 1 + reference.intercept_, 1e-4)
    assert_close(model.decision_function(new), reference.decision_function(new), 1e-4)


@pytest.mark.parametrize("solver", ["auto", "smo", "cvxopt"])
@pytest.mark.parametrize("classes", [2, 3, 7])
def test_attributes_shapes_and_signs(classes, solver):
    X, y, new = blobs(classes)
    model = kk.SVC(KERNEL, C=2, tol=1e-8, solver=solver).fit(X, y)
    reference = svm.SVC(gamma=0.4, C=2, tol=1e-8, break_ties=True).fit(X, y)
    assert_same_model(model, reference, new)
    assert np.array_equal(model.predict(new), reference.predict(new))
    assert model.objective_.shape == model.n_iter_.shape == reference.n_iter_.shape
    assert model.converged_ is True
    by_pair = (each.set_params(decision_function_shape="ovo") for each in (model, reference))
    assert_same_model(*by_pair, new)


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("weighting", ["sample", "class", "balanced", "both"])
def test_weights(classes, weighting):
    X, y, new = blobs(classes, seed=1)
    weights = np.random.default_rng(2).uniform(0.2, 4, len(y))
    weights = weights if weighting in ("sample", "both") else None
    class_weight = {"sample": None, "balanced": "balanced"}.get(weighting, {10: 3, 20: 0.5})
    model = kk.SVC(KERNEL, class_weight=class_weight, tol=1e-8).fit(X, y, weights)
    reference = svm.SVC(gamma=0.4, class_weight=class_weight, tol=1e-8).fit(X, y, weights)
    assert_same_model(model, reference, new)
    assert_close(model.class_weight_, reference.class_weight_)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_compound_precomputed_and_sparse_give_one_model(classes, path):
    X, y, new = blobs(classes, seed=3)
    K, K_new = (np.exp(-0.4 * squared_distances(A, X)) + 0.5 * A @ X.T + 2 for A in (X, new))
    options = {"tol": 1e-8, "decision_function_shape": "ovo"}
    expected = svm.SVC(kernel="precomputed", **options).fit(K, y).decision_function(K_new)
    kernel = KERNEL + 0.5 * kk.Linear() + 2
    for k, old, rows in [(kernel, sparse.csr_array(X), new), (kk.Precomputed(), K, K_new)]:
        assert_close(kk.SVC(k, **options).fit(old, y).decision_function(rows), expected, 1e-4)


def test_public_attributes_give_the_decision_function():
    X, y, new = blobs(2)
    X, y, new = np.vstack([X, X[:9]]) + 20, np.r_[y, y[:9]], new + 20
    model = kk.SVC(kk.RBF() + 0.1 * kk.Linear() + 1).fit(X, y)
    by_hand = model.kernel_(new, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_close(model.decision_function(new), by_hand, 1e-9)


def test_objective_is_that_of_each_pair_alone():
    X, y, _ = blobs(3)
    pairs = [np.isin(y, pair) for pair in ([10, 20], [10, 30], [20, 30])]
    alone = [kk.SVC(KERNEL, tol=1e-8).fit(X[rows], y[rows]).objective_[0] for rows in pairs]
    assert kk.SVC(KERNEL, tol=1e-8).fit(X, y).objective_ == pytest.approx(alone)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_warm_start_saves_steps_and_changes_no_result(classes):
    X, y, new = blobs(classes)
    options = {"tol": 1e-8, "decision_function_shape": "ovo"}
    warm = kk.SVC(KERNEL, C=5, warm_start=True, **options).fit(X, y)
    assert warm.n_iter_.min() > 10
    assert warm.fit(X, y).n_iter_.max() <= 1
    other_rows, other_labels, _ = blobs(classes, seed=5)
    for changes, rows, labels in [
        ({"C": 20}, X, y),
        ({"C": 0.3}, X, y),
        ({"kernel__gamma": 1}, X, y),
        ({}, other_rows, other_labels),
        ({}, X[5:], y[5:]),
    ]:
        warm.set_params(**changes).fit(rows, labels)
        cold = kk.SVC(warm.kernel, warm.C, **options).fit(rows, labels)
        assert warm.objective_ == pytest.approx(cold.objective_, rel=1e-8)
        assert_close(warm.decision_function(new), cold.decision_function(new), 1e-5)
