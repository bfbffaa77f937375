"""`KernelSearchCV` with a grid: the results are `GridSearchCV`'s, and the work is shared."""

import io
import pickle
import sys
import threading
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import kernelkit as kk
from kernelkit.gram.operators import shared
from kernelkit.model import learner as model_learner
from tests.expressions import random_kernel
from tests.hard_inputs.oracles import blobs, rbf

X, y = blobs(90)
t = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
WEIGHTS, GROUPS = np.random.default_rng(0).uniform(0.2, 3, 90), np.arange(90) % 7
COSTS = {"C": [10, 0.1, 1], "kernel__gamma": ["scale", 0.05]}
ALPHAS = {"alpha": [1, 1e-3, 0.1], "kernel__gamma": [0.5, 0.05]}


def assert_as_grid_search(learner, grid, *data, atol=1e-6, params=None, **settings):
    ours, theirs = (
        kind(learner, grid, **{"cv": 3} | settings).fit(*data, **params or {})
        for kind in (kk.KernelSearchCV, ms.GridSearchCV)
    )
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for name, expected in theirs.cv_results_.items():
        if name.startswith(("split", "mean_test", "mean_train", "std_test")):
            assert_allclose(ours.cv_results_[name], expected, atol=atol, rtol=atol, err_msg=name)
    return ours, theirs


@parametrize_with_checks(
    [
        kk.KernelSearchCV(kk.SVC(), {"C": [1, 10]}, cv=2, error_score="raise"),
        kk.KernelSearchCV(kk.KernelRidge(), {"alpha": [0.1, 1]}, cv=2, error_score="raise"),
    ],
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("learner", "grid", "target"),
    [
        (kk.SVC(tol=1e-8), COSTS, y),
        (kk.SVC(tol=1e-8, class_weight="balanced"), COSTS, X[:, :3].argmax(1).astype(str)),
        (kk.SVR(tol=1e-8), COSTS | {"epsilon": [0.3, 0.01]}, t),
        (kk.KernelRidge(tol=1e-10), ALPHAS, t),
        (kk.KernelRidge(tol=1e-10), {"alpha": [[1, 0.1], 0.3]}, np.c_[t, y]),
        (kk.KernelRidge(tol=1e-10, rank=20), ALPHAS, t),
        (kk.KernelRidge(kk.RBF() + kk.Linear()), {"kernel__linear__weight": [0, 2]}, t),
        (kk.SVC(tol=1e-8), [{"kernel": [kk.Linear(), kk.Matern()], "C": [1, 3]}, {}], y),
        (DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}, y),
        (kk.MultipleKernel(kk.KernelRidge(kk.RBF() + kk.Linear())), {"learner__alpha": [1, 2]}, t),
    ],
)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_scores_and_best_estimator(learner, grid, target, weights):
    params = {"sample_weight": weights}
    ours, theirs = assert_as_grid_search(learner, grid, X, target, params=params)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_estimator_.get_params().keys() == theirs.best_estimator_.get_params().keys()
    assert repr(ours.best_estimator_) == repr(theirs.best_estimator_)
    assert np.array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))


@pytest.mark.parametrize("seed", range(8))
def test_random_kernels_resolve_within_each_fold(seed):
    rng = np.random.default_rng(seed)
    kernel, _ = random_kernel(rng, 5, depth=seed % 3)
    learner = kk.KernelRidge(kernel + kk.RBF().standardized().named("own"), tol=1e-10)
    drifting = X * np.linspace(0.3, 1, 90)[:, None]
    assert_as_grid_search(learner, {"alpha": [1, 0.01], "kernel__own__weight": [1, 3]}, drifting, t)


@pytest.mark.parametrize(
    "cv",
    [
        ms.GroupKFold(3),
        ms.LeaveOneGroupOut(),
        ms.GroupShuffleSplit(2, random_state=0),
        [(np.arange(60), np.arange(50, 90)), (np.arange(90).repeat(2)[:100], np.arange(-9, 0))],
    ],
)
def test_splitters_with_groups_and_weights(cv):
    params = {"groups": GROUPS, "sample_weight": WEIGHTS}
    assert_as_grid_search(kk.SVC(tol=1e-8), COSTS, X, y, cv=cv, params=params, scoring="roc_auc")


def looks_at_everything(model, rows, labels):
    return {"support": -len(model.support_), "first": rows["a"].sum() + model.score(rows, labels)}


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("scoring", "refit"),
    [(["accuracy", "f1"], "f1"), (looks_at_everything, "first"), (None, lambda results: 2)],
)
def test_scorers_on_frames(library, scoring, refit):
    frame = library.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.where(y > 0, "p", "q").tolist()})
    learner = kk.SVC(kk.RBF().on("a", "b") + 0.1 * kk.Overlap().on("c"), tol=1e-9)
    ours, theirs = assert_as_grid_search(
        learner,
        {"C": [0.3, 3, 30]},
        frame,
        y,
        scoring=scoring,
        refit=refit,
        return_train_score=True,
    )
    assert ours.best_index_ == theirs.best_index_
    assert ours.score(frame, y) == theirs.score(frame, y)
    assert list(ours.feature_names_in_) == ["a", "b", "c"]
    assert ours.explain(frame).keys() == {"rbf", "overlap", "intercept"}


def test_other_inputs():
    svc = kk.SVC(tol=1e-8)
    assert_as_grid_search(svc, COSTS, sparse.coo_array(X), y)
    assert_as_grid_search(svc, COSTS, X.tolist(), y.tolist())
    assert_as_grid_search(kk.SVC(kk.Precomputed(), tol=1e-8), {"C": [1, 9]}, rbf(X, X), y)
    grid = {f"svc__{name}": values for name, values in COSTS.items()}
    assert_as_grid_search(make_pipeline(StandardScaler(), svc), grid, X * [1, 9, 1, 1, 3], y)
    assert_as_grid_search(
        kk.OneClassSVM(tol=1e-9),
        {"nu": [0.5, 0.1]},
        X,
        scoring=lambda model, rows: model.score_samples(rows).mean(),
    )


def test_a_subclass_of_pipeline_is_fitted_its_own_way():
    class Undersampling(Pipeline):
        def fit(self, X, y):
            return super().fit(X[::2], y[::2])

    learner = Undersampling([("scale", StandardScaler()), ("svc", kk.SVC(tol=1e-8))])
    assert_as_grid_search(learner, {"svc__C": [1, 10]}, X, y, scoring="roc_auc")


def test_scorers_that_overlap_leave_the_warning_filters_as_they_were():
    turns, (first_in, second_in, first_out) = iter(range(2)), (threading.Event() for _ in range(3))

    def scorer(*_):
        if second := next(turns):
            first_in.wait(10)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            (second_in if second else first_in).set()
            (first_out if second else second_in).wait(10)
        first_out.set()
        return 0.0

    before = list(warnings.filters)
    with threadpool_limits(2):
        kk.KernelSearchCV(kk.SVC(), {"C": [1]}, cv=2, scoring=scorer).fit(X, y)
    assert warnings.filters == before


def test_a_scorer_may_pickle_the_model():
    def scorer(model, rows, labels):
        return pickle.loads(pickle.dumps(model)).score(rows, labels)

    assert_as_grid_search(kk.SVC(tol=1e-8), COSTS, X, y, scoring=scorer)


def test_a_failed_trial_is_reported_and_the_rest_go_on():
    grid = [{"C": [1, -1, 10]}, {"kernel__gamma": [-1]}, {"kernel": [kk.Sigmoid(coef0=-1)]}]
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FitFailedWarning) as caught:
        search = kk.KernelSearchCV(kk.SVC(), grid).fit(X, y)
    text = "".join(str(each.message) for each in caught)
    assert all(cause in text for cause in ("C must be", "gamma must be", "not a Mercer kernel"))
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [0, 1, 0, 1, 1]
    with pytest.raises(ValueError, match="C must be"):
        kk.KernelSearchCV(kk.SVC(), grid[0], error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match=r"(?s)All the 5 fits failed.*C must be"):
        kk.KernelSearchCV(kk.SVC(), {"C": [0]}).fit(X, y)


@pytest.mark.parametrize("name", ["gamma", "kernel__degree"])
def test_a_wrong_name_in_the_grid_is_an_error(name):
    with pytest.raises(ValueError, match="Invalid parameter"):
        kk.KernelSearchCV(kk.SVC(), [{}, {name: [1]}]).fit(X, y)


@pytest.fixture
def preparations(monkeypatch):
    """The sizes of the tables that fits were prepared on."""
    sizes, prepare = [], model_learner.prepare_exact

    def counting(examples, request):
        sizes.append(len(examples.source))
        return prepare(examples, request)

    monkeypatch.setattr(model_learner, "prepare_exact", counting)
    return sizes


def test_a_path_of_costs_is_prepared_once_a_fold(preparations):
    kk.KernelSearchCV(kk.SVC(), COSTS, cv=3).fit(X, y)
    assert preparations == [60] * 6 + [90]


@pytest.mark.parametrize(("memory", "shares"), [(1024, True), (0.01, False)])
def test_a_function_is_computed_once_for_all_folds_and_weights(memory, shares):
    entries, threads = [], set()

    def counting(A, B):
        entries.append(len(A) * len(B))
        threads.add(threading.current_thread())
        return rbf(A, B)

    learner = kk.SVC(kk.Function(counting).on(0, 1, 2) + kk.RBF().on(3), tol=1e-8)
    grid = {"C": [1, 10], "kernel__rbf__weight": [0.1, 1]}
    with config_context(working_memory=memory):
        kk.KernelSearchCV(learner, grid, cv=3, refit=False).fit(X, y)
        assert (entries.count(60 * 60) <= 6) == shares  # the diagonal of each fold and weight
        assert threads == {threading.current_thread()}
        assert_as_grid_search(learner, grid, X, y, scoring="roc_auc")


def test_functions_that_do_not_fit_together_do_not_displace_each_other():
    heights = []

    def counting(A, B):
        heights.append(len(A))
        return rbf(A, B)

    function = kk.Function(counting, mercer=True)
    learner = kk.SVC(function.on(0, 1) + function.on(2, 3))
    with config_context(working_memory=12 * 90**2 / 2**20):  # room for one
        kk.KernelSearchCV(learner, {"C": [1, 10]}, cv=3, refit=False).fit(X, y)
    assert heights.count(90) == 1


def test_a_bad_row_that_is_in_no_split_does_no_harm():
    rows, learner = np.vstack([X[:-1], np.full(5, np.nan)]), kk.SVC(kk.Function(rbf), tol=1e-8)
    splits = [(np.arange(60), np.arange(60, 89))]
    assert_as_grid_search(learner, {"C": [1, 10]}, rows, y, cv=splits, refit=False)


@pytest.mark.parametrize("standardize", [False, True])
def test_costly_distances_are_shared_but_what_a_fold_learns_is_not(standardize, monkeypatch):
    monkeypatch.setattr(shared, "SHARED_PRIMITIVE_FEWEST_COLUMNS", 0)
    monkeypatch.setattr(shared, "SHARED_PRIMITIVE_LEAST_COST", 0)
    kernel = kk.RBF().standardized() if standardize else kk.RBF()
    drifting = X * np.linspace(0.3, 3, 90)[:, None]
    grid = {"alpha": [0.1, 1], "kernel__gamma": [0.03, 0.1, "scale"]}
    assert_as_grid_search(kk.KernelRidge(kernel), grid, drifting, t)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("scoring", "target"),
    [
        ("neg_mean_squared_error", np.c_[t, 1e3 + y]),
        ("neg_median_absolute_error", t),
        ("neg_root_mean_squared_error", np.c_[t, y]),
        (make_scorer(mean_pinball_loss, alpha=0.2), t),
    ],
)
def test_leave_one_out_takes_one_decomposition(scoring, target, fit_intercept, preparations):
    rows, weights = np.r_[:20, 0, 0, 1], {"sample_weight": WEIGHTS[:23]}
    learner = kk.KernelRidge(kk.RBF(gamma=0.3) + kk.Linear(), fit_intercept=fit_intercept)
    data, grid = (X[rows] + 5, target[:23]), {"alpha": [0.01, 1]}
    settings = {"cv": ms.LeaveOneOut(), "scoring": scoring, "refit": False}
    kk.KernelSearchCV(learner, grid, **settings).fit(*data, **weights)
    assert preparations == [23]
    assert_as_grid_search(learner, grid, *data, params=weights, **settings)


@pytest.mark.parametrize(
    ("learner", "scoring"),
    [
        (kk.KernelRidge(kk.RBF()), "neg_mean_absolute_error"),
        (kk.KernelRidge(kk.RBF(gamma=1)), lambda model, *_: -np.abs(model.dual_coef_).sum()),
        (kk.KernelRidge(kk.RBF(gamma=1)), lambda model, rows, _: model.predict(rows + 1)[0]),
    ],
)
def test_leave_one_out_makes_the_fits_where_the_closed_form_would_differ(learner, scoring):
    grid = {"alpha": [0, 0.1]}
    assert_as_grid_search(learner, grid, X[:12], t[:12], cv=ms.LeaveOneOut(), scoring=scoring)


def test_leave_one_out_refuses_a_score_that_one_row_does_not_have():
    with pytest.raises(ValueError, match="neg_mean_squared_error"):
        kk.KernelSearchCV(kk.KernelRidge(), cv=ms.LeaveOneOut()).fit(X, t)


@pytest.mark.parametrize("grid", [COSTS, None])
def test_there_is_one_progress_bar(grid, monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    search = kk.KernelSearchCV(kk.SVC(progress=True), grid, progress=True).fit(X, y)
    assert screen.getvalue().count("\n") == 1
    assert "KernelSearchCV: 100%" in screen.getvalue()
    assert search.best_estimator_.progress is True


def test_an_interrupt_leaves_the_last_search_as_it_was():
    def interrupted(*_):
        raise KeyboardInterrupt

    search = kk.KernelSearchCV(kk.SVC(), COSTS).fit(X, y)
    before = search.best_estimator_
    with pytest.raises(KeyboardInterrupt):
        search.set_params(scoring=interrupted).fit(X, y)
    assert search.best_estimator_ is before
