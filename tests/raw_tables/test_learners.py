"""`KernelRegressor` and `KernelClassifier` keep the promises of every learner."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelkit as kk
from kernelkit.tables import classifier, fitting
from tests.raw_tables.frames import people

pytestmark = pytest.mark.usefixtures("few_steps")

FRAME, TRUTH = people(90)
NEW = people(20, seed=1)[0]
TASKS = {
    "number": (kk.KernelRegressor(), TRUTH),
    "skewed": (kk.KernelRegressor(), np.exp(TRUTH)),
    "two classes": (kk.KernelClassifier(), np.where(TRUTH > 3.5, "high", "low")),
    "three classes": (kk.KernelClassifier(), np.digitize(TRUTH, [3, 4.5])),
}
each_task = pytest.mark.parametrize("task", TASKS)


def fitted(task, **options):
    learner, y = TASKS[task]
    return clone(learner).set_params(**options).fit(FRAME, y)


@parametrize_with_checks([kk.KernelRegressor(), kk.KernelClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_task
def test_a_saved_model_predicts_and_explains_alike(task, tmp_path):
    model = fitted(task)
    kk.save(model, tmp_path / "model.kk")
    loaded = kk.load(tmp_path / "model.kk")
    assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    assert_array_equal(loaded.feature_names_in_, FRAME.columns)
    if hasattr(model, "predict_interval"):
        assert_array_equal(loaded.predict_interval(NEW), model.predict_interval(NEW))
    shares = loaded.explain(NEW)
    assert list(shares) == ["rough", "smooth", "linear", "text1", "intercept"]
    assert_allclose(sum(shares.values()), model.evaluate(NEW), atol=1e-9)
    assert FRAME["id"][0].encode() not in (tmp_path / "model.kk").read_bytes()


def test_a_dict_may_lack_values_and_hold_new_ones():
    model = fitted("three classes")
    row = NEW.iloc[0].to_dict()
    assert_allclose(model.predict_proba(row), model.predict_proba(NEW)[:1])
    strange = row | {"age": None, "job": "astronaut", "joined": None, "note": None, "member": "n/a"}
    del strange["id"]
    probabilities = model.predict_proba(strange)
    assert_allclose(probabilities, softmax(model.decision_function(strange), axis=1))
    assert model.predict(strange) == probabilities.argmax()


@pytest.mark.parametrize("weight", [1, 0.5])
def test_the_order_of_the_rows_and_copies_of_them_change_nothing(weight):
    order = np.random.default_rng(0).permutation(np.tile(np.arange(len(FRAME)), 3))
    X = FRAME.drop(columns=["id", "note"])
    once = kk.KernelRegressor().fit(X, TRUTH)
    thrice = kk.KernelRegressor().fit(X.iloc[order], TRUTH[order], np.full(len(order), weight))
    assert_allclose(thrice.predict_interval(NEW), once.predict_interval(NEW), rtol=1e-6)


def test_a_constant_target_is_predicted_with_no_column_preferred(tmp_path):
    kk.save(kk.KernelRegressor().fit(FRAME, np.full(len(FRAME), 3.0)), tmp_path / "model.kk")
    model = kk.load(tmp_path / "model.kk")
    assert_allclose(model.predict_interval(NEW), 3)
    assert_allclose(model.feature_importances_, 1 / FRAME.shape[1])


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_importances_do_not_depend_on_the_unit_of_the_target(unit):
    model = kk.KernelRegressor().fit(FRAME, unit * TRUTH)
    assert_allclose(model.feature_importances_, fitted("number").feature_importances_, atol=1e-6)


def test_the_estimator_is_the_ridge_that_its_parameters_give():
    model = fitted("number")
    y = model._link.warp(TRUTH)
    refitted = clone(model.estimator_).fit(FRAME, y)
    assert_allclose(model.estimator_.predict(NEW), refitted.predict(NEW), atol=1e-7)
    assert (model.converged_, model.rank_, model.kernel_) == (True, None, refitted.kernel_)


def test_rows_are_left_out_as_by_fits_without_them(monkeypatch):
    monkeypatch.setattr(fitting, "TABLE_LEFT_OUT_ROWS", 7)
    rng = np.random.default_rng(0)
    X, y, noise = rng.normal(size=(12, 2)), rng.normal(size=(12, 1)), rng.uniform(0.1, 1, 12)
    kernel = kk.RBF(gamma=0.5)
    left_out = fitting.StoredFit.of(kernel, kk.data.read.read_table(X), y, noise, 12).left_out
    for row in range(7):
        weights = np.where(np.arange(12) == row, 0, 1 / noise)
        assert_allclose(left_out[row], kk.KernelRidge(kernel).fit(X, y, weights).predict(X)[row])


def test_a_given_kernel_is_learned():
    kernel = kk.RBF(gamma=1e3).on("age") + kk.Linear().on("member") + kk.Overlap().on("job")
    y = np.sin(FRAME["age"] / 8) + (FRAME["job"] == "cook")
    model = kk.KernelRegressor(kernel).fit(FRAME, y)
    assert model.score(NEW, np.sin(NEW["age"] / 8) + (NEW["job"] == "cook")) > 0.99
    assert set(FRAME.columns[model.feature_importances_ > 0.01]) == {"age", "job"}


@pytest.mark.parametrize("task", ["skewed", "two classes"])
@pytest.mark.parametrize(("exact", "rank"), [(True, None), (False, 50)])
def test_many_rows_are_held_out_and_very_many_approximated(task, exact, rank, monkeypatch):
    sizes = {"STORED_ROWS": 40, "LEFT_OUT_ROWS": 30, "HELD_OUT_ROWS": 25}
    whole = fitted(task)
    monkeypatch.setattr(classifier, "TABLE_STORED_ROWS", 40)
    monkeypatch.setattr("kernelkit.tables.learner.TABLE_EXACT_ROWS", 60)
    monkeypatch.setattr("kernelkit.tables.learner.TABLE_LANDMARKS", 50)
    for name, size in sizes.items():
        monkeypatch.setattr(fitting, f"TABLE_{name}", size)
    model = fitted(task, exact=exact)
    assert model.rank_ == rank
    assert np.corrcoef(model.evaluate(NEW), whole.evaluate(NEW))[0, 1] > 0.8


def test_progress_is_shown_to_its_end(capsys):
    fitted("number", progress=True)
    assert "KernelRegressor: 100%" in capsys.readouterr().err


def test_an_interrupt_leaves_the_last_fit(monkeypatch):
    model = fitted("number")
    before = model.predict(NEW)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting.Task, "as_learner", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(FRAME[["age"]], -TRUTH)
    assert_array_equal(model.predict(NEW), before)


def test_the_search_takes_it():
    kernels = [kk.RBF().on("member"), kk.RBF().on("age")]
    search = kk.KernelSearchCV(kk.KernelRegressor(), {"kernel": kernels}, cv=2)
    assert search.fit(FRAME, FRAME["age"]).best_params_ == {"kernel": kernels[1]}


def test_bad_settings_name_their_cause():
    with pytest.raises(ValueError, match="coverage must be a number between 0 and 1"):
        fitted("number").predict_interval(NEW, 90)
    with pytest.raises(ValueError, match="nothing to learn"):
        kk.KernelRegressor(kk.Precomputed()).fit(np.eye(5), range(5))


def test_pictures_show_the_learner_and_not_its_ridge():
    pytest.importorskip("matplotlib")
    from matplotlib.figure import Figure

    from kernelkit import plot

    model = fitted("two classes")
    assert "KernelClassifier" in plot.relevance(model, ax=Figure().subplots()).get_title()
    plot.terms(model, NEW, ax=Figure().subplots())
    X = FRAME[["age", "income"]].dropna()
    model.fit(X, X["age"] > 40)
    assert (
        "KernelClassifier" in plot.decision_boundary(model, X, ax=Figure().subplots()).get_title()
    )
