"""Kernel logistic regression against a dense Newton oracle, and against scikit-learn."""

import tracemalloc

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import kernelkit as kk
from kernelkit import KernelLogisticRegression as Logistic
from tests.expressions import random_kernel
from tests.solvers.dense_newton import dense_newton

each_kind = pytest.mark.parametrize("classes", [2, 4])
each_rank = pytest.mark.parametrize("rank", [None, 80])


def data(count=80, classes=2, width=3, seed=0, noise=0.5):
    """Training rows, their labels, and new rows."""
    rng = np.random.default_rng(seed)
    X, new = rng.standard_normal((count, width)), rng.standard_normal((30, width))
    scores = np.sin(X @ rng.standard_normal((width, classes)))
    y = (scores + noise * rng.standard_normal(scores.shape)).argmax(axis=1)
    y[:classes] = np.arange(classes) if noise else y[:classes]
    return X, y, new


def check_with_oracle(model, X, y, new, weights=1.0):
    K, K_new = model.kernel_(X), model.kernel_(new, X)
    oracle = dense_newton(K, y, model.C * weights, tol=1e-6)
    assert model.converged_
    assert_allclose(model.predict_proba(new), oracle.probabilities(K_new), atol=model.tol)
    expected = oracle.outputs(K).squeeze()
    assert_allclose(model.decision_function(X), expected, rtol=model.tol, atol=model.tol)


def check_optimal(model, X, y, weights=1.0, within=1e-3):
    """At the optimum each coefficient is Cw(y − p), and each function's sum to 0."""
    errors = -model.predict_proba(X)
    own = y[:, None] == model.classes_
    errors[own] = -np.where(own, 0, errors).sum(axis=1)
    expected = (model.C * weights * errors.T)[-len(model.dual_coef_) :]
    assert model.converged_
    assert np.abs(model.dual_coef_ - expected).max() <= within * np.abs(expected).max()
    assert np.abs(expected.sum(axis=1)).max() <= within * np.abs(expected).sum()


@pytest.mark.parametrize("seed", range(10))
def test_random_expressions_give_the_oracles_fit(seed):
    rng = np.random.default_rng(seed)
    X, y, new = data(classes=2 + seed % 3, seed=seed)
    case, weights = random_kernel(rng, 3, depth=2), rng.uniform(0.2, 3, len(X))
    model = Logistic(case.kernel, C=10 ** rng.uniform(-1, 2)).fit(X, y, weights)
    check_with_oracle(model, X, y, new, weights)


@pytest.mark.parametrize(("classes", "tol"), [(2, 1e-2), (2, 1e-6), (3, 1e-4), (30, 1e-4)])
def test_tol_bounds_the_error_of_inexact_steps(classes, tol):
    X, y, new = data(200 if classes < 30 else 90, classes, width=8)
    check_with_oracle(Logistic(kk.Laplacian(), C=30, tol=tol).fit(X, y), X, y, new)


def test_no_matrix_is_stored():
    X, y, _ = data(4000)
    Logistic().fit(X[:1500], y[:1500])
    tracemalloc.start()
    with sklearn.config_context(working_memory=16):
        model = Logistic(C=10).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 / 5
    check_optimal(model, X, y)


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris, load_wine])
@pytest.mark.parametrize("options", [{}, {"C": 0.01, "class_weight": "balanced"}])
@pytest.mark.parametrize("rank", [None, 40])
def test_linear_equals_scikit_learn_on_raw_columns(load, options, rank):
    X, y = load(return_X_y=True)
    ours = Logistic(kk.Linear(), rank=rank, **options).fit(X, y)
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-11, **options).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-5, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-5, atol=1e-6)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), rtol=1e-4, atol=1e-5)


@each_kind
def test_wide_sparse_linear_equals_scikit_learn(classes):
    X = sparse.random_array((300, 1000), density=0.02, format="csr", rng=0)
    y = np.arange(300) % classes
    ours = Logistic(kk.Linear(), C=5).fit(X, y)
    theirs = LogisticRegression(C=5, solver="newton-cg", tol=1e-10).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)


@each_kind
@pytest.mark.parametrize("rest", [0 * kk.Constant(), kk.RBF(gamma=0.5).on([1, 2])], ids=repr)
@pytest.mark.parametrize(("scale", "shift"), [(1e7, 1.7e9), (1e15, 0), (1e40, 0)])
def test_a_linear_column_of_any_scale(classes, rest, scale, shift):
    """From a scale of 100 on, the column's weight is as good as free."""
    X, y, new = data(classes=classes)
    kernel, scales, shifts = kk.Linear() + rest, np.array([scale, 1, 1]), np.array([shift, 0, 0])
    model = Logistic(kernel).fit(X * scales + shifts, y)
    X, moderate = X * [100, 1, 1], new * [100, 1, 1]
    expected = dense_newton(kernel(X), y, 1.0, tol=1e-3).probabilities(kernel(moderate, X))
    assert model.converged_
    assert_allclose(model.predict_proba(new * scales + shifts), expected, atol=2e-4)


@each_kind
@pytest.mark.parametrize("kernel", [kk.RBF(), kk.Linear(), kk.Linear() + kk.RBF()], ids=repr)
@pytest.mark.parametrize("C", [1e-12, 1e6, 1e15])
def test_separable_classes_at_any_cost(classes, kernel, C):
    X = data()[0]
    y = np.digitize(X[:, 0], np.linspace(-1, 1, classes + 1)[1:-1])
    model = Logistic(kernel, C=C).fit(X, y)
    check_optimal(model, X, y)
    assert C < 1 or model.score(X, y) == 1


@each_kind
@each_rank
@pytest.mark.parametrize("light", [1.0, 1e-9])
def test_very_imbalanced_classes(classes, rank, light):
    X, y = data(1000)[0], np.zeros(1000, int)
    y[1:classes] = range(1, classes)
    weights = np.where(y, light, 1.0)
    model = Logistic(C=1000, rank=rank).fit(X, y, weights)
    assert model.converged_
    assert_allclose(weights @ model.predict_proba(X), np.bincount(y, weights), rtol=1e-3)
    if rank is None:
        check_optimal(model, X, y, weights)


@pytest.mark.parametrize("kernel", [kk.Linear(), kk.Linear() + kk.RBF()], ids=repr)
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_huge_columns_that_separate_some_classes_or_all(kernel, load):
    X, y = load(return_X_y=True)
    check_optimal(Logistic(kernel).fit(1e12 * X, y), 1e12 * X, y, within=1e-2)


@each_kind
@pytest.mark.parametrize("kernel", [kk.Linear(), kk.Linear() + kk.RBF(gamma=1)], ids=repr)
def test_one_wild_value(classes, kernel):
    X, y, new = data(150, classes, seed=1)
    found = []
    for value in (1e6, 1e9):
        X[5, 0] = value
        found.append(Logistic(kernel).fit(X, y).predict_proba(new))
    assert_allclose(*found, atol=1e-4)


def test_a_wild_value_that_hides_a_column_from_the_steps_is_reported():
    X, y, _ = data(150, classes=4)
    X[5, 0] = 1e35
    with pytest.warns(ConvergenceWarning, match="column 0"):
        Logistic(kk.Linear()).fit(X, y)


def test_a_cost_beyond_float64_warns_and_leaves_a_good_model():
    X, y, _ = data(150, width=1)
    with pytest.warns(ConvergenceWarning, match="lower C"):
        model = Logistic(C=1e20).fit(X, y)
    assert not model.converged_
    assert model.score(X, y) >= Logistic().fit(X, y).score(X, y)


@pytest.mark.parametrize(("count", "classes", "rank"), [(200, 2, 20), (6000, 2, 20), (200, 15, 60)])
def test_low_rank_is_linear_on_the_landmarks_features(count, classes, rank):
    X, y, new = data(count, classes)
    model = Logistic(C=10, rank=rank).fit(X, y)
    values, vectors = np.linalg.eigh(model.kernel_(model.landmarks_))
    features, new_features = (
        model.kernel_(rows, model.landmarks_) @ vectors / np.sqrt(values) for rows in (X, new)
    )
    theirs = LogisticRegression(C=10, solver="newton-cg", tol=1e-9).fit(features, y)
    assert model.converged_
    assert_allclose(model.predict_proba(new), theirs.predict_proba(new_features), atol=1e-4)


@each_kind
@each_rank
def test_weights_are_repeats(classes, rank):
    X, y, new = data(60, classes)
    counts = np.r_[[1] * classes, np.arange(60 - classes) % 4]
    weighted = Logistic(class_weight={0: 2}, rank=rank).fit(X, y, counts)
    rows = np.repeat(np.arange(60), counts)
    repeated = Logistic(weighted.kernel_, rank=rank).fit(X[rows], y[rows], 1 + (y[rows] == 0))
    assert_allclose(weighted.predict_proba(new), repeated.predict_proba(new), atol=1e-4)


@each_kind
@each_rank
def test_attributes_and_explanation_give_the_decision(classes, rank):
    X, y, new = data(classes=classes)
    model = Logistic(kk.RBF() + kk.Linear(), rank=rank).fit(X + 50, y)
    decisions, centres = model.decision_function(new + 50), getattr(model, "landmarks_", X + 50)
    rebuilt = model.kernel_(new + 50, centres) @ model.dual_coef_.T + model.intercept_
    assert_allclose(rebuilt.squeeze(), decisions, atol=1e-5)
    assert_allclose(sum(model.explain(new + 50).values()), decisions, atol=1e-9)
    assert not hasattr(model, "coef_")


@each_kind
def test_far_rows_do_not_overflow(classes):
    X, y, new = data(classes=classes)
    model = Logistic(kk.Linear()).fit(X, np.array(list("abcd"))[y])
    logarithms = model.predict_log_proba(1e8 * new)
    assert -np.inf < logarithms.min() < -1e6
    assert_allclose(model.predict_proba(1e8 * new), softmax(logarithms, axis=1))
    assert_array_equal(model.predict(1e8 * new), model.classes_[logarithms.argmax(axis=1)])


@pytest.mark.parametrize("indefinite", ["clip", "allow"])
def test_an_indefinite_kernel_is_clipped(indefinite):
    X, y, _ = data()
    kernel = kk.Sigmoid(gamma=1, coef0=1)
    values, vectors = np.linalg.eigh(kernel(X))
    K = vectors * values.clip(min=0) @ vectors.T
    model = Logistic(kernel, indefinite=indefinite).fit(X, y)
    assert_allclose(model.predict_proba(X), dense_newton(K, y, 1.0).probabilities(K), atol=1e-4)


@each_kind
def test_a_path_saves_steps_and_gives_the_same_fits(classes):
    X, y, new = data(classes=classes)
    path = [Logistic(C=C) for C in (30, 1, 100, 3, 10, 100)]
    path[0].fit_path(path, X, y, None)
    alone = [clone(each).fit(X, y) for each in path]
    for one, other in zip(path, alone, strict=True):
        assert_allclose(one.predict_proba(new), other.predict_proba(new), atol=1e-4)
    assert sum(each.n_iter_ for each in path) < sum(each.n_iter_ for each in alone)


def test_the_search_scores_as_grid_search_does():
    X, y, _ = data(classes=3)
    ours, theirs = (
        search(Logistic(), {"C": [0.1, 1, 10]}, cv=2, scoring="neg_log_loss").fit(X, y).cv_results_
        for search in (kk.KernelSearchCV, GridSearchCV)
    )
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=1e-4)
    assert set(kk.KernelSearchCV(Logistic(), cv=2).fit(X, y).best_params_) == {"C", "kernel__gamma"}


@pytest.mark.parametrize("wrapper", [kk.LearnedKernel, kk.MultipleKernel])
def test_a_learned_kernel_gives_the_probabilities_too(wrapper):
    X, y, new = data(classes=3)
    model = wrapper(Logistic(kk.RBF() + kk.Linear())).fit(X, y)
    assert_array_equal(model.predict_log_proba(new), model.estimator_.predict_log_proba(new))
    assert_array_equal(model.predict_proba(new), model.estimator_.predict_proba(new))
