"""`LearnedKernel`."""

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelkit as kk
from kernelkit.learning.options import Effort
from tests.hard_inputs.oracles import outputs, rbf
from tests.test_extend import KernelFisher

X, NEW = np.random.default_rng(0).normal(size=(2, 300, 10))
NOISE = 0.1 * np.random.default_rng(1).normal(size=300)
KERNEL = kk.RBF().per_column()


def truth(rows):
    return np.sin(2 * rows[:, 0]) + rows[:, 1]


y = truth(X) + NOISE


@parametrize_with_checks([kk.LearnedKernel(kind(KERNEL)) for kind in (kk.SVC, kk.KernelRidge)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("learner", "view", "least"),
    [
        (kk.KernelRidge, np.asarray, 0.99),
        (kk.SVR, np.asarray, 0.99),
        (kk.SVC, np.sign, 0.94),
        (kk.SVC, lambda values: np.digitize(values, [-0.5, 0.5]).astype(str), 0.92),
    ],
)
def test_it_finds_the_columns_that_matter(learner, view, least):
    model = kk.LearnedKernel(learner(KERNEL)).fit(X, view(y))
    scales = np.array(model.kernel_.get_params()["scales"])
    assert scales[2:].max() < 0.4 * scales[:2].min()
    assert model.score(NEW, view(truth(NEW))) > least
    assert model.converged_
    again = learner().set_params(**model.estimator_.get_params(deep=False)).fit(X, view(y))
    assert np.array_equal(outputs(again, NEW), outputs(model, NEW))
    assert model.explain(NEW).keys() == {"rbf", "intercept"}


@pytest.mark.parametrize("learner", [kk.KernelRidge, kk.SVR])
def test_units_and_the_order_of_the_rows_do_not_matter(learner):
    rows, target = np.vstack([X, NEW]), np.append(y, truth(NEW) - NOISE)
    units, kernel = np.geomspace(1e-6, 1e7, 10), kk.Matern().per_column() + kk.Linear().on(1)
    usual = kk.LearnedKernel(learner(kernel)).fit(rows, target).predict(X + 0.1)
    model = kk.LearnedKernel(learner(kernel)).fit(rows[::-1] * units, 1e5 * target[::-1] + 1e7)
    assert_allclose((model.predict((X + 0.1) * units) - 1e7) / 1e5, usual, atol=2e-3)


@pytest.mark.parametrize(
    "kernel", [kk.RBF(gamma=1), kk.Matern(length_scale=[1, 1]), kk.RBF().per_column([1, 1e-9])]
)
def test_given_widths_that_are_far_off_are_no_trap(kernel):
    model = kk.LearnedKernel(kk.KernelRidge(kernel)).fit(1e5 * X[:, :2], y)
    assert model.score(1e5 * NEW[:, :2], truth(NEW)) > 0.98


@pytest.mark.parametrize("learner", [kk.KernelRidge, kk.SVR, kk.GaussianProcessRegressor])
@pytest.mark.parametrize(
    ("errors", "gross", "least"),
    [([1e3, -50, 1e200], 3, 0.99), ([9, 8, -9, 10, 9], 5, 0.99), ([2, -2, 1, 1.5], 0, 0.98)],
)
def test_a_few_wrong_targets_do_not_ruin_it(learner, errors, gross, least):
    target = y.copy()
    target[: len(errors)] += errors
    model = kk.LearnedKernel(learner(KERNEL)).fit(X, target)
    assert model.outliers_.tolist() == list(range(gross))
    assert model.score(NEW, truth(NEW)) > least


def test_extreme_targets_that_other_rows_bear_out_are_kept():
    rows = np.linspace(-2, 2, 400)[:, None]
    peak = 100 * np.exp(-400 * rows[:, 0] ** 2) + rows[:, 0]
    model = kk.LearnedKernel(kk.KernelRidge(kk.Matern())).fit(rows, peak)
    assert not model.outliers_.size
    assert model.score(rows, peak) > 0.99


def test_a_heavy_tail_is_kept():
    model = kk.LearnedKernel(kk.KernelRidge(KERNEL)).fit(X[:, :2], np.exp(2 * y))
    assert not model.outliers_.size


def test_a_penalty_of_zero_may_be_fixed():
    learner = kk.KernelRidge(kk.Laplacian(), alpha=0)
    assert kk.LearnedKernel(learner, "alpha").fit(X[:50], y[:50]).score(X[:50], y[:50]) > 0.9999


def test_fixed_names_keep_their_values():
    kernel = kk.RBF(gamma=0.3).on(0) + 2 * kk.Matern(length_scale=5).on(1).named("trend")
    model = kk.LearnedKernel(kk.KernelRidge(kernel, alpha=0.02), ["alpha", "trend"]).fit(X, y)
    found = model.kernel_.get_params()
    assert (model.estimator_.alpha, found["trend__weight"], found["trend__length_scale"]) == (
        0.02,
        2,
        5,
    )
    assert found["rbf__gamma"] != 0.3
    model = kk.LearnedKernel(kk.SVR(kernel, C=7), ["C", "kernel__rbf__gamma"]).fit(X, y)
    assert (model.estimator_.C, model.kernel_.get_params()["rbf__gamma"]) == (7, 0.3)
    with pytest.raises(ValueError, match=r"'gamma'.*rbf__gamma"):
        kk.LearnedKernel(kk.SVR(kernel), ["gamma"]).fit(X, y)


def test_a_period_is_refined_over_many_cycles():
    days = np.random.default_rng(0).uniform(0, 300, (300, 1))
    model = kk.LearnedKernel(kk.KernelRidge(kk.Periodic(period=7.6)))
    found = model.fit(days, np.sin(2 * np.pi * days[:, 0] / 7) + NOISE).kernel_
    assert found.get_params()["period"] == pytest.approx(7, abs=0.01)


def test_an_offset_stays_where_the_kernel_is_proved():
    model = kk.LearnedKernel(kk.KernelRidge(kk.Polynomial(degree=2)))
    assert model.fit(X[:, :2], X[:, 0] ** 2 + NOISE).kernel_.get_params()["coef0"] >= 0


def test_categories_are_weighed_beside_numbers():
    frame = pd.DataFrame({"x": X[:, 0], "real": np.where(X[:, 1] > 0, "p", "q")})
    frame["useless"] = np.where(X[:, 2] > 0, "p", None)
    model = kk.LearnedKernel(kk.KernelRidge(KERNEL)).fit(frame, X[:, 0] * np.sign(X[:, 1]) + NOISE)
    _, real, useless = model.kernel_.get_params()["scales"]
    assert useless < 0.2 * real


def test_many_repeats_of_few_rows_show_the_noise():
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(3000, 4))
    target = rows[:, 0] + 0.5 * rows[:, 1] + rng.normal(size=3000).round()
    model = kk.LearnedKernel(kk.KernelRidge(KERNEL)).fit(rows, target)
    assert model.score(rows, rows[:, 0] + 0.5 * rows[:, 1]) > 0.98


def test_sparse_rows_give_the_same_kernel():
    rows = X[:120, :4].clip(min=0)
    model = kk.LearnedKernel(kk.KernelRidge(KERNEL))
    expected = model.fit(rows, y[:120]).predict(NEW[:, :4])
    assert_allclose(
        model.fit(sparse.csr_array(rows), y[:120]).predict(NEW[:, :4]), expected, atol=0.01
    )


def test_a_precomputed_kernel_gets_its_penalty():
    matrix = rbf(X[:, :2], X[:, :2], 0.5)
    given = kk.LearnedKernel(kk.KernelRidge(kk.Precomputed())).fit(matrix, y)
    own = kk.LearnedKernel(kk.KernelRidge(kk.RBF(gamma=0.5)), ["gamma"]).fit(X[:, :2], y)
    assert given.estimator_.alpha == pytest.approx(own.estimator_.alpha, rel=0.05)


def test_running_out_of_steps_is_reported(monkeypatch):
    monkeypatch.setattr("kernelkit.selection.learned.Effort", lambda *_, **__: Effort(most_steps=1))
    with pytest.warns(ConvergenceWarning, match="ran out of steps"):
        assert not kk.LearnedKernel(kk.KernelRidge(KERNEL)).fit(X, y).converged_


def test_the_search_takes_it():
    learner = kk.LearnedKernel(kk.KernelRidge(kk.Linear()))
    grid = {"learner__kernel": [kk.Linear(), kk.RBF()]}
    search = kk.KernelSearchCV(learner, grid, cv=2).fit(X[:80, :2], y[:80])
    assert search.best_params_ == {"learner__kernel": kk.RBF()}
    assert kk.KernelSearchCV(learner, cv=2).fit(X[:80, :2], y[:80]).best_params_ == {}
    search = kk.KernelSearchCV(learner.set_params(fixed=["alpha"]), cv=2).fit(X[:80, :2], y[:80])
    assert list(search.best_params_) == ["learner__alpha"]


@pytest.mark.parametrize("learner", [KernelFisher, kk.KernelLogisticRegression])
def test_any_learner_is_served_through_its_roles(learner):
    model = kk.LearnedKernel(learner(KERNEL)).fit(X, np.sign(y))
    assert np.mean(np.sign(model.predict(NEW)) == np.sign(truth(NEW))) > 0.93
    assert hasattr(model, "predict_proba") == hasattr(model.learner, "predict_proba")
    for name in learner.parameter_roles:
        assert getattr(model.estimator_, name) != getattr(model.learner, name)


def test_one_bar_shows_the_whole_fit(capsys):
    model = kk.LearnedKernel(kk.SVC(KERNEL, progress=True)).fit(X[:60], y[:60] > 0)
    shown = capsys.readouterr().err
    assert "LearnedKernel: 100%" in shown
    assert "SVC" not in shown
    assert model.estimator_.progress is True


def test_routed_weights_reach_the_learning():
    weights, target = np.arange(100) % 2, np.where(np.arange(100) % 2, y[:100], X[:100, 5])
    expected = kk.LearnedKernel(kk.KernelRidge(KERNEL)).fit(X[1:100:2], y[1:100:2]).predict(NEW)
    with config_context(enable_metadata_routing=True):
        learner = kk.KernelRidge(KERNEL).set_fit_request(sample_weight="exposure")
        model = kk.LearnedKernel(learner).fit(X[:100], target, exposure=weights)
    assert_allclose(model.predict(NEW), expected, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_svrs_tolerance_follows_the_targets_unit(unit):
    model = kk.LearnedKernel(kk.SVR(KERNEL))
    usual = model.fit(X[:150, :3], y[:150]).predict(NEW[:, :3])
    model.fit(X[:150, :3], unit * (y[:150] + 1000))
    assert model.converged_
    assert_allclose(model.predict(NEW[:, :3]) / unit - 1000, usual, atol=5e-3)


def test_a_process_keeps_what_either_of_them_fixes():
    kernel = kk.RBF(gamma=0.01) + kk.Matern(length_scale=2.0)
    process = kk.GaussianProcessRegressor(kernel, noise=0.5, fixed=["kernel__matern"])
    model = kk.LearnedKernel(process, ["rbf__gamma", "noise"]).fit(X[:80, :2], y[:80])
    found = model.kernel_.get_params()
    assert (found["rbf__gamma"], found["matern__length_scale"]) == (0.01, 2.0)
    assert model.estimator_.noise_ == 0.5
    assert model.sample_y(NEW[:4, :2], 3).shape == (4, 3)


def test_the_whole_kernel_can_be_fixed():
    model = kk.LearnedKernel(kk.KernelRidge(kk.RBF(gamma=0.01)), ["kernel"]).fit(X[:80], y[:80])
    assert model.kernel_ == kk.RBF(gamma=0.01)
    with pytest.raises(TypeError, match="list of names"):
        model.set_params(fixed=iter(["gamma"])).fit(X[:80], y[:80])


@attrs.frozen(kw_only=True)
class PoweredExponential(kk.DistanceKernel):
    width: float = 1.0
    power: float = 1.5

    def formula(self, squared_distance):
        return np.exp(-((np.sqrt(squared_distance) / self.width) ** self.power))


@pytest.mark.parametrize("kernel", [PoweredExponential(), PoweredExponential().per_column()])
def test_a_formula_is_learned_within_the_range_where_it_is_a_kernel(kernel):
    for model in (kk.LearnedKernel(kk.KernelRidge(kernel)), kk.GaussianProcessRegressor(kernel)):
        model.fit(X[:150, :3], y[:150])
        assert 1.9 < model.kernel_.get_params()["power"] <= 2
        assert model.score(NEW[:, :3], truth(NEW)) > 0.9


def test_rare_ones_among_zeros_are_no_wrong_targets():
    target = (np.arange(300) % 18 == 0).astype(float)
    assert not len(kk.LearnedKernel(kk.KernelRidge(KERNEL)).fit(X[:, :3], target).outliers_)
