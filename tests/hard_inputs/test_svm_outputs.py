"""The edge of a one-class region, votes among many classes, `coef_`, and SVR's target scale."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context, svm
from sklearn.datasets import load_wine
from sklearn.feature_selection import RFE
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import kernelkit as kk
from tests.expressions import random_kernel

RNG = np.random.default_rng(0)
Z = RNG.standard_normal((120, 4))
T = 2 * Z[:, 0] - Z[:, 2] + 0.1 * RNG.standard_normal(len(Z))
UNITS = np.array([1e-3, 1, 50, 1e4])


def assert_flags_at_most_nu(model, X, weights):
    model.fit(X, sample_weight=weights)
    flagged = model.predict(X) < 0
    assert weights @ flagged <= model.nu * weights.sum() * (1 + 1e-12)
    assert np.array_equal(model.decision_function(X) < 0, flagged)
    on_edge = model.support_[model.dual_coef_[0] < 0.999 * weights[model.support_]]
    assert not flagged[on_edge].any()
    assert all(model.predict(X[[row]]) == 1 for row in on_edge[:: 1 + len(on_edge) // 12])


@pytest.mark.parametrize(
    ("X", "nu"),
    [(RNG.integers(2, size=(5000, 3)), 0.1), (scale(load_wine().data), 0.01)],
    ids=["binary", "wine"],
)
def test_one_class_flags_at_most_nu(X, nu):
    assert_flags_at_most_nu(kk.OneClassSVM(nu=nu), X, np.ones(len(X)))


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("seed", range(6))
def test_one_class_flags_at_most_nu_with_any_kernel(seed):
    rng = np.random.default_rng(seed)
    X = np.round(Z, seed % 3)
    kernel = random_kernel(rng, 4, depth=seed % 2)[0]
    model = kk.OneClassSVM(kernel, rng.uniform(0.01, 0.5), tol=10 ** rng.uniform(-6, -1))
    assert_flags_at_most_nu(model, X, rng.uniform(0.2, 3, len(X)))


def test_votes_stay_within_working_memory():
    X = RNG.standard_normal((300, 3))
    model = kk.SVC(kk.RBF(gamma=5), C=10).fit(X, np.arange(300) // 2)
    expected = model.predict(X)
    tracemalloc.start()
    with config_context(working_memory=8):
        found = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(found, expected)
    assert peak < 8 * 2**20  # the margins of all rows take 26 MB


def test_a_fit_frees_its_stored_matrix_without_the_garbage_collector():
    X = np.random.default_rng(1).standard_normal((300, 4))
    kk.SVC().fit(X, X[:, 0] > 0)
    gc.disable()
    tracemalloc.start()
    try:
        kk.SVC().fit(X, X[:, 0] > 0)
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < 200_000  # the matrix takes 720 kB


def test_nothing_is_kept_for_each_class_count():
    def fit_each(counts):
        for count in counts:
            kk.SVC(kk.Linear(), C=1e-3).fit(Z[:count], np.arange(count)).predict(Z[:1])
        gc.collect()

    fit_each([60, 61])
    tracemalloc.start()
    fit_each([*range(50, 60), *range(3, 8)])
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 200_000  # the tables of those pairs take 700 kB


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_coef_is_in_the_columns_own_units(container):
    X, kernel, y = (Z + 9) * UNITS, kk.Linear().standardized(), np.digitize(T, [-1, 1])
    classifier = kk.SVC(kernel, tol=1e-7).fit(container(X), y)
    expected = svm.SVC(kernel="linear", tol=1e-7).fit(scale(X), y).coef_ / X.std(axis=0)
    assert_allclose(classifier.coef_, expected, rtol=1e-2)
    for targets in T, np.c_[T, Z[:, 1]]:
        found = kk.KernelRidge(kernel).fit(container(X), targets).coef_
        assert_allclose(found, Ridge().fit(scale(X), targets).coef_ / X.std(axis=0))


@pytest.mark.parametrize("learner", [kk.SVR, kk.KernelRidge, kk.OneClassSVM])
@pytest.mark.parametrize("extra", [0, 400], ids=["narrow", "wide"])
def test_coef_of_a_sum_gives_the_slopes_of_the_function(learner, extra):
    X = np.c_[Z + 6, 0.1 * RNG.standard_normal((len(Z), extra))]
    kernel = 3 * kk.Linear().on(2, 0).standardized() + kk.Linear().on(range(2, X.shape[1])) + 1
    model = learner(kernel).fit(X, T)
    function = getattr(model, "decision_function", model.predict)
    slopes = function(np.eye(X.shape[1])) - function(np.zeros((1, X.shape[1])))
    assert_allclose(model.coef_.ravel(), slopes, atol=1e-8)


@pytest.mark.parametrize("kernel", [kk.RBF(), kk.Cosine(), kk.Linear() + kk.RBF()], ids=repr)
def test_only_a_linear_kernel_has_coef(kernel):
    assert not hasattr(kk.KernelRidge(kernel).fit(Z, T), "coef_")


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (kk.KernelRidge(kk.Linear()), T),
        (kk.KernelRidge(kk.Linear(), rank=10), T),
        (kk.SVC(kk.Linear().standardized()), T > 0),
    ],
)
def test_recursive_feature_elimination(model, y):
    assert RFE(model, n_features_to_select=2).fit(Z, y).support_.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(("unit", "culprit"), [(1e5, "C=1 "), (1e-3, "epsilon=0.1")])
def test_svr_names_a_target_scale_that_makes_it_a_constant(unit, culprit):
    with pytest.warns(UserWarning, match=f"target's scale.*{culprit}.*TransformedTargetRegressor"):
        kk.SVR().fit(Z, unit * T)
    assert kk.SVR(C=2 * unit, epsilon=unit / 5).fit(Z, unit * T).score(Z, unit * T) > 0.9


def test_svr_does_not_warn_of_a_few_wild_targets():
    wild = np.where(np.arange(len(T)) % 25, T, 1e6)
    assert kk.SVR().fit(Z, wild).score(Z, T) > 0.9


def test_svr_does_not_warn_of_a_large_target_that_it_fits():
    assert kk.SVR(kk.Linear()).fit(1e3 * Z, 1e5 * T).score(1e3 * Z, 1e5 * T) > 0.9


@pytest.mark.parametrize("learner", [kk.SVR, kk.KernelRidge])
def test_a_linear_term_of_weight_zero_changes_nothing(learner):
    expected = learner(kk.Linear().on(2)).fit(Z, T).predict(Z)
    found = learner(0 * kk.Linear() + kk.Linear().on(2)).fit(Z, T).predict(Z)
    assert_allclose(found, expected, atol=1e-2)
