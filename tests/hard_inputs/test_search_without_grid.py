"""The search with no grid: fine structure, sorted rows, outsiders' classes and wrappers."""

from typing import ClassVar

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelkit as kk
from kernelkit.kernels.validation import parameter
from kernelkit.model.learner import KernelLearner
from tests.datasets import locate
from tests.hard_inputs.oracles import rbf

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-2, 2, size=(2, 90, 2))
NOISE = 0.05 * RNG.normal(size=300)


def truth(rows):
    return np.sin(2 * rows[:, 0]) + rows[:, 1]


t = truth(X) + NOISE[:90]


def test_the_seasons_of_co2_are_found():
    frame = pd.read_csv(locate("co2.csv"))
    train, test = frame[::5].sample(frac=1, random_state=0), frame[2::5]
    search = kk.KernelSearchCV(kk.KernelRidge()).fit(train[["year"]], train["ppm"])
    assert root_mean_squared_error(test["ppm"], search.predict(test[["year"]])) < 0.5


def test_one_of_two_widths_may_be_far_finer_than_the_other():
    rows, new = np.random.default_rng(1).uniform(0, 1, size=(2, 250, 2))
    target, expected = (np.sin(150 * each[:, 0]) + 3 * each[:, 1] ** 2 for each in (rows, new))
    search = kk.KernelSearchCV(kk.KernelRidge(kk.RBF().on(0) + kk.RBF().on(1)), cv=2)
    assert search.fit(rows, target + NOISE[:250]).score(new, expected) > 0.97


def test_the_scan_reaches_the_extent_of_rows_that_mostly_crowd_together():
    x = np.r_[np.linspace(0, 1e-3, 160), np.linspace(1, 30, 40)]
    search = kk.KernelSearchCV(kk.KernelRidge()).fit(x[:, None], np.sin(x / 3) + NOISE[:200])
    between = np.linspace(1.3, 29, 50)
    assert search.score(between[:, None], np.sin(between / 3)) > 0.98


def test_sorted_rows_are_shuffled_unless_folds_or_a_grid_are_given():
    x = np.linspace(0, 30, 300)[:, None]
    y = np.sin(2 * x[:, 0]) + NOISE
    search = kk.KernelSearchCV(kk.KernelRidge()).fit(x, y)
    assert search.score(x + 0.05, np.sin(2 * x[:, 0] + 0.1)) > 0.99
    folds = KFold(5, shuffle=True, random_state=0)
    shuffled = cross_val_score(search.best_estimator_, x, y, cv=folds)
    assert search.best_score_ == pytest.approx(shuffled.mean())
    for settings in ({"cv": 5}, {"param_grid": {"alpha": [1.0]}}):
        results = kk.KernelSearchCV(kk.KernelRidge(kk.Linear()), **settings).fit(x, y).cv_results_
        in_blocks = cross_val_score(kk.KernelRidge(kk.Linear()), x, y)
        assert results["mean_test_score"][0] == pytest.approx(in_blocks.mean())


@attrs.frozen
class Undeclared(kk.DistanceKernel):
    lengthscale: float = 1.0

    def formula(self, squared_distance):
        return np.exp(-squared_distance / self.lengthscale**2)


def test_a_parameter_is_searched_by_its_role_and_not_by_its_name():
    @attrs.frozen
    class Declared(Undeclared):
        lengthscale: float = parameter(1.0, role="width")
        sigma: float = parameter(2.0, role="fixed")

    search = kk.KernelSearchCV(kk.KernelRidge(Declared())).fit(1000 * X, t)
    assert search.score(1000 * NEW, truth(NEW)) > 0.98
    assert search.untuned_params_ == {"kernel__sigma": 2.0, "tol": 1e-6, "random_state": 0}


def test_a_parameter_with_no_role_is_named():
    with pytest.warns(UserWarning, match=r'leaves kernel__lengthscale as given.*role="width"'):
        kk.KernelSearchCV(kk.KernelRidge(Undeclared()), cv=2).fit(X, t)


class Resampling(Pipeline):
    """As in imbalanced-learn, a step that has no `transform` changes the rows in `fit`."""

    def fit(self, X, y):
        self.steps[-1][1].fit(X[::-1], y[::-1])
        return self

    def score(self, X, y):
        return self.steps[-1][1].score(X, y)


@pytest.mark.parametrize(
    ("wrapper", "name"),
    [
        (Resampling([("resample", object()), ("svr", kk.SVR())]), "svr__C"),
        (BaggingRegressor(kk.KernelRidge(), 1, random_state=0), "estimator__alpha"),
        (VotingRegressor([("a", kk.KernelRidge()), ("b", kk.KernelRidge())]), "b__kernel__gamma"),
        (make_pipeline(kk.KernelPCA(n_components=40), Ridge(1e-3)), "kernelpca__kernel__gamma"),
    ],
)
def test_any_wrapper_is_searched(wrapper, name):
    search = kk.KernelSearchCV(wrapper, cv=2).fit(1e3 * X, t)
    assert name in search.best_params_
    assert search.score(1e3 * NEW, truth(NEW)) > 0.93


def test_ranges_suit_the_targets_that_reach_the_learner():
    model = TransformedTargetRegressor(kk.SVR(), transformer=StandardScaler())
    assert kk.KernelSearchCV(model, cv=2).fit(X, 1e6 * t).score(NEW, 1e6 * truth(NEW)) > 0.95


def test_wrappers_for_several_outputs():
    labels, expected = (np.column_stack([truth(each) > 0, each[:, 0] > 0]) for each in (X, NEW))
    for wrapper in (OneVsRestClassifier(kk.SVC()), MultiOutputRegressor(kk.KernelRidge())):
        search = kk.KernelSearchCV(wrapper, cv=2).fit(X, labels.astype(int))
        assert ((search.predict(NEW) > 0.5) == expected).mean() > 0.9


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("grid", [None, {"alpha": [0.01, 1]}])
def test_a_precomputed_matrix_in_any_container(container, grid):
    ours, expected = (
        kk.KernelSearchCV(kk.KernelRidge(kk.Precomputed()), grid, cv=2).fit(matrix, t)
        for matrix in (container(rbf(X, X)), rbf(X, X))
    )
    assert_allclose(ours.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert_allclose(ours.predict(container(rbf(NEW, X))), expected.predict(rbf(NEW, X)))


def test_a_precomputed_matrix_under_transformed_targets():
    learner = kk.KernelRidge(kk.Precomputed())
    wrapped = TransformedTargetRegressor(learner, transformer=StandardScaler())
    ours, expected = (kk.KernelSearchCV(each).fit(rbf(X, X), t) for each in (wrapped, learner))
    assert_allclose(ours.predict(rbf(NEW, X)), expected.predict(rbf(NEW, X)), atol=1e-5)


class Outsider(RegressorMixin, KernelLearner):
    """Ridge on a stored matrix, whose penalty has a name of its own."""

    parameter_roles: ClassVar = {"shrinkage": "penalty"}
    path_parameters = ("shrinkage",)
    path_lengths: ClassVar = []

    def __init__(self, kernel, shrinkage=1.0, indefinite="raise", progress=False):
        self.kernel, self.shrinkage = kernel, shrinkage
        self.indefinite, self.progress = indefinite, progress

    def fit(self, X, y, sample_weight=None):
        self.fit_path([self], X, y, sample_weight)
        return self

    def fit_path(self, learners, X, y, sample_weight):
        self.path_lengths.append(len(learners))
        kernel = self.kernel.resolve(X)
        values, vectors = np.linalg.eigh(kernel(X))
        for each in learners:
            each.kernel_, each.rows_ = kernel, X
            each.coefficients_ = vectors @ (vectors.T @ y / (values + each.shrinkage))

    def predict(self, X):
        return self.kernel_(X, self.rows_) @ self.coefficients_


def test_an_outsiders_learner_is_tuned_along_its_paths():
    search = kk.KernelSearchCV(Outsider(kk.RBF())).fit(X, t)
    assert search.best_params_.keys() == {"shrinkage", "kernel__gamma"}
    assert search.score(NEW, truth(NEW)) > 0.98
    assert max(Outsider.path_lengths) >= 10


def test_a_subclass_that_declares_no_path_is_fitted_its_own_way():
    class Doubling(kk.KernelRidge):
        def fit(self, X, y):
            return super().fit(np.asarray(X), 2 * y)

    search = kk.KernelSearchCV(Doubling(), {"alpha": [1.0, 2.0]}, cv=2).fit(X, t)
    expected = cross_val_score(Doubling(), X, t, cv=2).mean()
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(expected)
