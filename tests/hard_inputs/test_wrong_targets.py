"""`MultipleKernel` with a few wrong targets, and under metadata routing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_validate

import kernelkit as kk
from kernelkit.solvers.likelihood.outliers import without_outliers
from tests.hard_inputs.oracles import rbf

X, NEW = np.random.default_rng(0).uniform(-2, 2, size=(2, 400, 3))
NOISE = 0.1 * np.random.default_rng(1).normal(size=400)
KERNEL = kk.RBF().on(0) + kk.RBF().on(1) + kk.RBF().on(2)


def truth(rows):
    return np.sin(2 * rows[:, 0]) + rows[:, 1] ** 2 / 2 + 0.3 * np.cos(2 * rows[:, 2])


@pytest.mark.parametrize(
    "errors", [[100], [-1e4, 30, 500], [100] * 20, np.geomspace(10, 1e4, 30)], ids=len
)
def test_wrong_targets_leave_it_as_good_as_a_plain_svr(errors):
    y = truth(X) + NOISE
    y[: len(errors)] += errors
    plain = kk.SVR(KERNEL).fit(X, y).score(NEW, truth(NEW))
    assert kk.MultipleKernel(kk.SVR(KERNEL)).fit(X, y).score(NEW, truth(NEW)) > plain - 0.005


def test_a_wrong_target_inside_the_range_of_the_others_does_not_hide_a_weak_term():
    y = 20 * X[:, 0] + np.sin(2 * X[:, 1]) + NOISE
    y[np.argsort(y)[:5]] *= -1
    model = kk.MultipleKernel(kk.SVR(kk.Linear().on(0) + kk.RBF().on(1) + kk.RBF().on(2), C=100))
    rest = model.fit(X, y).predict(NEW) - 20 * NEW[:, 0]
    assert r2_score(np.sin(2 * NEW[:, 1]), rest) > 0.95


@pytest.mark.parametrize("error", [10, 1e37, -1e300])
def test_only_the_wrong_targets_are_replaced_in_each_column(error):
    clean = np.column_stack([truth(X) + NOISE, 1e6 + X[:, 0] + NOISE, np.ones(400)])
    given = clean.copy()
    given[7, 0] = given[9, 1] = error
    mended = without_outliers(rbf(X, X, 0.5), given, np.ones(400))
    assert np.argwhere(np.abs(mended - given) > 1e-9).tolist() == [[7, 0], [9, 1]]
    assert_allclose(mended, clean, atol=0.4, rtol=0)


def test_extreme_targets_that_a_term_explains_keep_that_term():
    def peak(rows):
        return 30 * np.exp(-200 * rows[:, 0] ** 2) + rows[:, 1]

    kernel = kk.RBF(gamma=100).on(0) + kk.Linear().on(1) + kk.RBF().on(2)
    model = kk.MultipleKernel(kk.KernelRidge(kernel, alpha=0.01)).fit(X, peak(X) + NOISE)
    assert model.score(NEW, peak(NEW)) > 0.99


@pytest.mark.parametrize("name", ["sample_weight", "exposure"])
def test_metadata_goes_where_the_learner_requests_it(name):
    rows, y, weights = X[:90], truth(X)[:90], np.linspace(0.1, 3, 90)
    train, test = next(KFold(3).split(rows))
    direct = kk.MultipleKernel(kk.SVR(KERNEL)).fit(rows[train], y[train], weights[train])
    expected = direct.score(rows[test], y[test], weights[test])
    with config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError, match=r"SVR\.fit"):
            kk.MultipleKernel(kk.SVR(KERNEL)).fit(rows, y, weights)
        request = {"sample_weight": name == "sample_weight" or name}
        learner = kk.SVR(KERNEL).set_fit_request(**request).set_score_request(**request)
        found = cross_validate(
            kk.MultipleKernel(learner), rows, y, cv=[(train, test)], params={name: weights}
        )
    assert found["test_score"][0] == pytest.approx(expected)
