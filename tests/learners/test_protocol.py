"""What all learners share: scikit-learn's protocol, settings, and progress bars."""

import io
import pickle
import sys
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelkit as kk
from kernelkit.runtime import progress
from tests.expressions import assert_close

LEARNERS = [kk.SVC, kk.SVR, kk.OneClassSVM, kk.KernelRidge, kk.KernelPCA]
EVERY_KIND = [
    *LEARNERS,
    kk.Nystroem,
    kk.KernelLogisticRegression,
    pytest.param(partial(kk.KernelLogisticRegression, rank=30), id="Logistic-rank"),
    pytest.param(partial(kk.KernelRidge, rank=30), id="KernelRidge-rank"),
    pytest.param(partial(kk.KernelPCA, rank=30), id="KernelPCA-rank"),
]
COMPOUND = 0.7 * kk.RBF().standardized() + 0.3 * kk.Polynomial(degree=2).normalized()
X = np.random.default_rng(0).standard_normal((120, 3))
y = (X[:, 0] * X[:, 1] > 0).astype(int)

each_learner = pytest.mark.parametrize("learner", EVERY_KIND)


def output(model, rows=X):
    names = ("decision_function", "predict", "transform")
    return next(getattr(model, name) for name in names if hasattr(model, name))(rows)


def expected_failures(model):
    reason = "these checks pass rows where the pairwise tag asks for a square matrix"
    if isinstance(model, kk.OneClassSVM) and model.kernel == kk.Precomputed():
        return dict.fromkeys(["check_outliers_fit_predict", "check_outliers_train"], reason)
    if hasattr(model, "predict_proba") and model.kernel == kk.Precomputed():
        return {"check_decision_proba_consistency": reason}
    return {}


@parametrize_with_checks(
    [
        model
        for learner in (*LEARNERS, kk.KernelLogisticRegression)
        for model in (learner(), learner(COMPOUND), learner(kk.Precomputed(), indefinite="allow"))
    ]
    + [
        kk.Nystroem(COMPOUND, 8),
        kk.Nystroem(kk.Precomputed(), indefinite="clip"),
        kk.KernelRidge(rank=100),
        kk.KernelLogisticRegression(rank=100),
        kk.KernelPCA(COMPOUND, rank=8),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_precomputed_matrix_gives_probabilities_that_follow_the_decision_values():
    """What `check_decision_proba_consistency` asks, on a matrix that is square."""
    model = kk.KernelLogisticRegression(kk.Precomputed()).fit(COMPOUND(X), y)
    decisions, probabilities = output(model, COMPOUND(X)), model.predict_proba(COMPOUND(X))
    assert_close(probabilities[:, 1], 1 / (1 + np.exp(-decisions)), 1e-12)


@each_learner
def test_kernel_defaults_to_rbf_and_is_resolved_by_fit(learner):
    model = learner().fit(X, y)
    assert model.kernel == kk.RBF()
    assert model.kernel_.gamma == pytest.approx(1 / X.var(axis=0).sum())


@each_learner
def test_kernel_parameters_are_the_learners(learner):
    model = learner(COMPOUND)
    for name, value in COMPOUND.get_params().items():
        assert model.get_params()[f"kernel__{name}"] == value
    assert model.set_params(kernel__rbf__gamma=2, progress=False) is model
    assert (model.kernel, model.progress) == (COMPOUND.with_params(rbf__gamma=2), False)
    model.set_params(kernel__gamma=3, kernel=kk.Laplacian())
    assert clone(model).kernel == kk.Laplacian(gamma=3)
    assert "Laplacian(gamma=3.0)" in repr(model)
    with pytest.raises(ValueError, match="degree"):
        model.set_params(kernel__degree=2)


@each_learner
def test_clone_pickle_and_joblib_give_the_same_bits(learner, tmp_path, path):
    model = learner(kk.RBF().standardized()).fit(X, y)
    expected = output(model)
    joblib.dump(model, tmp_path / "model")
    stored = joblib.load(tmp_path / "model", mmap_mode="r")
    for twin in (clone(model).fit(X, y), pickle.loads(pickle.dumps(model)), stored):
        assert np.array_equal(output(twin), expected)


def test_grid_search_over_a_pipeline_scores_as_with_scikit_learns_svc():
    def search(model, gamma):
        grid = {"svc__C": [0.5, 10], f"svc__{gamma}": [0.01, 1]}
        return GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3).fit(X, y)

    ours, theirs = search(kk.SVC(tol=1e-6), "kernel__gamma"), search(svm.SVC(tol=1e-6), "gamma")
    assert_close(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.best_estimator_[-1].kernel_ == kk.RBF(gamma=1)


def test_grid_search_tunes_the_weights_of_a_sum():
    model = kk.KernelRidge(kk.Linear() + kk.Polynomial(degree=2).named("curved"))
    grid = {"kernel__curved__weight": [0, 1]}
    search = GridSearchCV(model, grid, cv=3).fit(X, X[:, 0] * X[:, 1])
    without, with_curve = search.cv_results_["mean_test_score"]
    assert without < 0.2
    assert with_curve > 0.99


def test_kernel_pca_feeds_a_pipeline_and_can_return_frames():
    lifted = make_pipeline(kk.KernelPCA(kk.Polynomial(degree=2), 9), kk.SVC(kk.Linear(), C=10))
    assert cross_val_score(lifted, X, y, cv=3).mean() > 0.85
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    scores = kk.KernelPCA().set_output(transform="pandas").fit_transform(frame)
    assert list(scores.columns) == ["kernelpca0", "kernelpca1"]


@pytest.mark.parametrize("labels", [y, y + (X[:, 2] > 0)], ids=["2 classes", "3 classes"])
def test_calibrated_probabilities_are_those_of_scikit_learns_svc(labels):
    ours, theirs = (
        CalibratedClassifierCV(model, cv=3).fit(X, labels).predict_proba(X)
        for model in (kk.SVC(kk.RBF(gamma=0.5), tol=1e-8), svm.SVC(gamma=0.5, tol=1e-8))
    )
    assert_close(ours, theirs, 1e-3)


@pytest.mark.parametrize(
    ("learner", "name", "value"),
    [
        *(
            (learner, name, value)
            for learner in LEARNERS
            for name, value in [("tol", 0), ("solver", "x"), ("indefinite", "x"), ("progress", "x")]
        ),
        *((kind, "backend", name) for kind in (*LEARNERS, kk.Nystroem) for name in ("x", "cuda")),
        (kk.Nystroem, "indefinite", "x"),
        (kk.SVC, "C", 0),
        (kk.SVC, "C", np.nan),
        (kk.SVC, "class_weight", "even"),
        (kk.SVC, "class_weight", {7: 1}),
        (kk.SVC, "class_weight", {0: -1}),
        (kk.SVC, "decision_function_shape", "x"),
        (kk.KernelLogisticRegression, "C", 0),
        (kk.KernelLogisticRegression, "C", np.inf),
        (kk.SVR, "C", -1),
        (kk.SVR, "epsilon", -1),
        (kk.OneClassSVM, "nu", 0),
        (kk.OneClassSVM, "nu", 1.5),
        (kk.KernelRidge, "alpha", -1),
        (kk.KernelRidge, "fit_intercept", "yes"),
        (kk.KernelPCA, "n_components", 0),
        (kk.KernelPCA, "n_components", 1.5),
    ],
)
def test_bad_setting_is_named(learner, name, value):
    model = learner(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit(X, y)


@each_learner
@pytest.mark.parametrize(
    ("kernel", "hint"), [("poly", "Polynomial"), (kk.RBF, "RBF"), (np.inner, "Function")]
)
def test_what_is_not_a_kernel_gets_a_hint(learner, kernel, hint):
    with pytest.raises(TypeError, match=rf"kk\.{hint}\("):
        learner(kernel).fit(X, y)


@each_learner
@pytest.mark.parametrize(
    ("mode", "terminal", "delay", "shown"),
    [
        (True, False, np.inf, True),
        (False, True, 0, False),
        ("auto", True, 0, True),
        ("auto", True, 1e6, False),
        ("auto", False, 0, False),
    ],
)
def test_progress_bar(learner, mode, terminal, delay, shown, monkeypatch):
    class Screen(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", screen := Screen())
    monkeypatch.setattr(progress, "_AUTO_DELAY", delay)
    title = type(learner(progress=mode).fit(X, y)).__name__
    assert f"{title}: 100%" in screen.getvalue() if shown else not screen.getvalue()


@each_learner
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_kernel_that_reads_no_column_gives_a_constant_model(learner, container):
    values = output(learner(kk.Constant()).fit(container(X), y))
    assert len(values) == len(X)
    assert np.ptp(values, axis=0).max() == 0
