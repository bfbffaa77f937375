"""What is loaded is what was saved, to the bit."""

import copy
import datetime as dt
import inspect
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelkit as kk
from kernelkit.kernels.compound import MAX_DEPTH
from kernelkit.registry import TAGS
from tests.storage import cases, raw
from tests.storage.cases import CASES, ROWS, TARGETS, outputs, state

X, NEW = cases.data("dense")
TWO, NUMBER = TARGETS["two"], TARGETS["number"]


def assert_same(loaded, model, rows=NEW):
    assert state(loaded) == state(model)
    assert state(outputs(loaded, rows)) == state(outputs(model, rows))


@pytest.mark.parametrize("name", CASES)
def test_all_state_and_outputs_are_identical(name, reloaded, file):
    """This fails if a learner, or any object in it, gains something that is not stored."""
    model, rows = cases.model(name), CASES[name][1]
    loaded, first = reloaded(model), file.read_bytes()
    assert state(loaded) == state(model)
    if rows is not None:
        assert_same(loaded, model, cases.data(rows)[1])
    kk.save(loaded, file)
    assert file.read_bytes() == first


def test_every_public_class_is_registered():
    classes = {kind for kind in map(vars(kk).get, kk.__all__) if inspect.isclass(kind)}
    models = {kind for kind in classes if issubclass(kind, BaseEstimator | kk.Kernel)}
    assert {kind for kind in models - set(TAGS) if not inspect.isabstract(kind)} == {kk.Function}


@pytest.mark.parametrize("name", ["svc_six_classes", "svr", "pca", "nystroem", "multiple"])
def test_warm_start_refit_clone_and_pickle(name, reloaded):
    model, (_, rows, targets) = copy.deepcopy(cases.model(name)), CASES[name]
    loaded, (train, new) = reloaded(model), cases.data(rows)
    assert state(clone(loaded)) == state(clone(model))
    assert_same(pickle.loads(pickle.dumps(loaded)), model, new)
    assert_same(loaded.fit(train, TARGETS[targets]), model.fit(train, TARGETS[targets]), new)


@pytest.mark.parametrize(
    "learner",
    [
        kk.SVC(kk.RBF() + kk.Linear()),
        kk.KernelRidge(),
        kk.KernelRidge(rank=60, solver="cg"),
        kk.KernelPCA(n_components=50, solver="krylov"),
        kk.KernelPCA(kk.Linear(), rank=20),
        kk.Nystroem(rank=300),
    ],
    ids=repr,
)
def test_larger_fits_through_the_compiled_loop(learner, reloaded):
    rows = np.random.default_rng(0).standard_normal((700, 5)).astype(np.float32)
    model = learner.fit(rows, (rows[:, 0] * 2).round().clip(-3, 3))
    loaded = reloaded(model)
    assert state(loaded) == state(model)
    method = next(m for m in ("decision_function", "predict", "transform") if hasattr(model, m))
    np.testing.assert_array_equal(getattr(loaded, method)(rows), getattr(model, method)(rows))


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([-1.0, 1.0], np.float32),
        np.array([2**63, 2**64 - 1], np.uint64),
        np.array([-(10**30), 10**30], object),
        np.array(["a\0", "\ud83d\ude00"], object),
        np.array(["", "\U0001f600"]),
        np.array([1, 2], ">i2"),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        np.array([1, 2], "timedelta64[h]"),
    ],
    ids=lambda classes: classes.dtype.str,
)
def test_labels(classes, reloaded):
    model = kk.SVC(class_weight={classes.tolist()[0]: 3}).fit(X, classes[TWO])
    loaded = reloaded(model)
    assert loaded.class_weight == model.class_weight
    assert loaded.classes_.dtype == model.classes_.dtype.newbyteorder("=")
    assert loaded.predict(NEW).tolist() == model.predict(NEW).tolist()


def test_categories_of_every_type(reloaded):
    steps = np.arange(ROWS) % 3
    times = pd.to_datetime(steps * 10**12 + (steps == 1))  # one has a nanosecond
    table = pd.DataFrame(
        {
            "category": pd.Categorical(np.array(["a", None, "b"])[steps]),
            "numbered": pd.Categorical(steps),
            "bins": pd.cut(steps, 3),
            "month": pd.period_range("2020-01", periods=3, freq="M")[steps],
            "time": times,
            "zoned": times.round("s").tz_localize("Europe/Oslo"),
            "span": times - times[0],
            "nullable": pd.array([1, None, 2], dtype="Int64")[steps],
            "mixed": np.array([dt.date(2020, 1, 1), 2**60, (1, "a")], object)[steps],
            "lists": [[k] for k in steps.tolist()],
        }
    )
    polars = pl.DataFrame(
        {"day": [dt.date(2020, 1, k + 1) for k in steps], "raw": [bytes(int(k)) for k in steps]}
    )
    for rows in (table, polars):
        model = kk.SVC(kk.Overlap()).fit(rows, steps)
        assert state(outputs(reloaded(model), rows)) == state(outputs(model, rows))


def test_corners(reloaded):
    no_support = kk.SVR(epsilon=10).fit(X, NUMBER)
    assert not len(no_support.support_)
    weighted = kk.KernelRidge(kk.Precomputed()).fit(kk.RBF()(X), NUMBER, sample_weight=TWO)
    unsupported = kk.SVR(kk.Precomputed(), epsilon=10).fit(kk.RBF()(X), NUMBER)
    assert_same(reloaded(unsupported), unsupported, kk.RBF()(X))
    assert_same(reloaded(weighted), weighted, kk.RBF()(X))
    for model in (
        no_support,
        kk.SVC().fit(np.vstack([X, X[:5]]), np.r_[TWO, TWO[:5]]),
        kk.SVC(kk.RBF().on(0)).fit(X, TWO),
        kk.KernelRidge(kk.Constant()).fit(X, NUMBER),
        kk.KernelRidge(kk.Constant().normalized() + kk.Linear()).fit(X, NUMBER[:, None]),
        kk.KernelPCA(n_components=5).fit(X[:1]),
        kk.KernelPCA(cases.SIGMOID, rank=5, indefinite="allow").fit(X),
        kk.Nystroem(kk.Linear()).fit(X),
        kk.MultipleKernel(kk.KernelRidge(2 * kk.RBF(), rank=5)).fit(X, NUMBER),
        make_pipeline(StandardScaler(), kk.SVC()).fit(X, TWO)[-1],
        kk.SVC().fit(X, TWO).set_params(kernel=kk.Linear(), C=-1),
    ):
        assert_same(reloaded(model), model)


def test_the_deepest_kernel_in_the_deepest_model(reloaded):
    kernel = kk.Linear()
    for level in range(MAX_DEPTH):
        kernel = kernel * kk.Cosine() if level % 2 else kernel + kk.RBF()
    search = kk.KernelSearchCV(kk.MultipleKernel(kk.SVC(kernel)), [{"learner": [kk.SVC(kernel)]}])
    assert reloaded(search).learner.learner.kernel == kernel


@pytest.mark.parametrize(
    "search",
    [
        kk.KernelSearchCV(kk.KernelRidge(kk.Linear()), cv=2, return_train_score=True),
        kk.KernelSearchCV(kk.SVC(), {"C": (1, 2)}, ms.GroupKFold(2), "roc_auc"),
        kk.KernelSearchCV(kk.SVC(), {"C": [1]}, 2, {"a": "f1_macro", "b": "recall"}, refit=False),
        kk.KernelSearchCV(kk.SVC(), {"class_weight": [None, {0: 2}], "C": [-1, 1]}, 2),
        kk.KernelSearchCV(kk.SVC(), {"C": [1]}, list(ms.KFold(2).split(X)), refit=False),
        kk.KernelSearchCV(kk.MultipleKernel(kk.SVC(cases.SUM)), {"learner__C": [1]}, 2),
    ],
    ids=["no grid", "groups", "several scores", "failures", "splits", "nested"],
)
def test_searches(search, reloaded):
    def fit(each):
        return cases.quietly(lambda: each.fit(X, TWO, groups=np.arange(ROWS) // 6))

    loaded = reloaded(fit(search))
    assert state(loaded) == state(search)
    if search.refit:
        assert loaded.score(X, TWO) == search.score(X, TWO)
    assert state(fit(loaded).cv_results_["params"]) == state(search.cv_results_["params"])


def test_a_search_keeps_the_scorer_that_it_was_fitted_with(reloaded):
    search = copy.copy(cases.model("search")).set_params(scoring="f1_macro")
    assert state(reloaded(search)) == state(search)


def test_a_model_from_a_cluster_needs_none_to_load(reloaded):
    distributed = pytest.importorskip("distributed")
    local = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=1, **local):
        models = [kk.KernelRidge(rank=r, backend="dask").fit(X, NUMBER) for r in (None, 5)]
    for model in models:
        assert_same(reloaded(model), model)


def test_equal_arrays_are_stored_once_and_come_back_apart(reloaded, file):
    model = cases.model("pca_rank")
    loaded = reloaded(model)
    assert raw.parts(file.read_bytes())[1].count(model.landmarks_.data.tobytes()) == 1
    loaded.landmarks_.data[:] = 0
    rows = cases.data("sparse")[1]
    np.testing.assert_array_equal(loaded.transform(rows), model.transform(rows))


def test_support_vectors_are_stored_once(file):
    model = kk.SVC().fit(np.pad(X, ((0, 0), (0, 997))), TWO)
    kk.save(model, file)
    assert file.stat().st_size < 8000 * (len(model.support_) + 1)


def test_an_array_that_recurs_very_often(reloaded, file):
    search = kk.KernelSearchCV(kk.KernelRidge(), {"alpha": [np.ones(2)] * 40})
    assert state(reloaded(search)) == state(search)
    assert len(raw.parts(file.read_bytes())[0]["arrays"]) == 3


def test_other_dicts_come_back_as_plain_ones(reloaded):
    assert reloaded(kk.SVC(class_weight=Counter("aab"))).class_weight == {"a": 2, "b": 1}
