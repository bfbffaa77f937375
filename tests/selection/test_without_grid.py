"""`KernelSearchCV` choosing its own trials."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelkit as kk
from kernelkit.kernels.parameters import roles
from kernelkit.selection.ranges import axes_for
from tests.expressions import random_unit_free_kernel
from tests.hard_inputs.oracles import blobs, rbf

X, y = blobs(150, 3)
t = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * np.random.default_rng(1).normal(size=150)


def searched(learner, rows=X, target=t, **settings):
    return kk.KernelSearchCV(learner, cv=3, **settings).fit(rows, target)


def test_the_given_values_are_a_trial_and_every_score_is_a_true_one():
    learner = kk.KernelRidge(alpha=0.37)
    results = searched(learner).cv_results_
    assert results["params"][0] == {"alpha": 0.37, "kernel__gamma": "scale"}
    assert results["mean_test_score"][0] == pytest.approx(
        cross_val_score(learner, X, t, cv=3).mean()
    )
    grid = [{name: [value] for name, value in each.items()} for each in results["params"]]
    expected = GridSearchCV(learner, grid, cv=3).fit(X, t).cv_results_["mean_test_score"]
    assert_allclose(results["mean_test_score"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("learner", "name", "values", "target"),
    [(kk.SVC, "C", np.logspace(-1, 4, 6), y), (kk.KernelRidge, "alpha", np.logspace(-5, 1, 7), t)],
)
def test_it_is_as_good_as_a_wide_grid(learner, name, values, target):
    grid = {name: values, "kernel__gamma": np.logspace(-3, 1, 9)}
    expected = searched(learner(), X, target, param_grid=grid).best_score_
    assert searched(learner(), X, target).best_score_ > expected - 0.015


@pytest.mark.parametrize(
    "kernel",
    [
        kk.RBF(gamma=1),
        kk.RBF(gamma=[1, 1, 0.1]),
        kk.Laplacian(),
        kk.Matern(),
        kk.Matern(length_scale=[1, 1, 3]),
        kk.RationalQuadratic(),
        kk.Polynomial(),
        kk.Linear(),
        kk.RBF().on(0) + kk.Linear().on(1),
    ],
    ids=repr,
)
def test_the_units_of_the_rows_do_not_matter(kernel):
    usual, small, large = (searched(kk.KernelRidge(kernel), X * unit) for unit in (1, 1e-6, 1e5))
    assert_allclose([small.best_score_, large.best_score_], usual.best_score_, atol=0.005)
    assert usual.best_score_ > (0.5 if isinstance(kernel, kk.DotProductKernel) else 0.8)


@pytest.mark.parametrize("seed", range(10))
def test_every_width_of_a_random_kernel_has_an_axis_that_follows_the_unit(seed):
    kernel, _ = random_unit_free_kernel(np.random.default_rng(seed), 3, depth=2)
    widths = {f"kernel__{n}" for n, role in roles(kernel).items() if role.endswith("width")}
    matrices = []
    for rows in (np.abs(X), 1024 * np.abs(X)):
        axes = axes_for(kk.KernelRidge(kernel), rows, t, {})
        assert {axis.name for axis in axes if axis.role == "width"} == widths
        values = {axis.name: axis.value(max(axis.far_places, default=1)) for axis in axes}
        matrices.append(kk.KernelRidge(kernel).set_params(**values).kernel(rows))
    assert_allclose(*matrices, atol=0.03 * np.abs(matrices[0]).max())  # values have three digits


def test_the_units_of_the_target_do_not_matter():
    scores = [searched(kk.SVR(), X, t * unit).best_score_ for unit in (1e-5, 1, 1e6)]
    assert_allclose(scores, scores[1], atol=0.005)
    assert scores[1] > 0.9


def test_many_widths_and_weights_take_few_trials_and_structure_is_kept():
    frame = pd.DataFrame({"a": 50 * X[:, 0], "b": X[:, 1] / 90, "c": X[:, 2], "d": ["xyz"] * 150})
    kernel = (
        kk.Matern(nu=2.5).on("a")
        + kk.Polynomial(degree=2).on("b")
        + (kk.Periodic(period=3) * kk.RBF()).on("c").named("noise")
        + kk.Spectrum().on("d")
    )
    search = searched(kk.KernelRidge(kernel), frame)
    assert search.best_params_.keys() == {
        "alpha",
        "kernel__matern__length_scale",
        "kernel__polynomial__gamma",
        "kernel__noise__periodic__length_scale",
        "kernel__noise__rbf__gamma",
        "kernel__polynomial__weight",
        "kernel__noise__weight",
    }
    assert len(search.cv_results_["params"]) < 450 < 3**7
    assert search.best_score_ > 0.985


def test_pipelines_learned_weights_and_matrices():
    piped = searched(make_pipeline(StandardScaler(), kk.KernelRidge()), X * [1e4, 1, 1e-3])
    assert piped.best_params_.keys() == {"kernelridge__alpha", "kernelridge__kernel__gamma"}
    weighed = searched(kk.MultipleKernel(kk.KernelRidge(kk.RBF().on(0) + kk.Linear().on(1))))
    assert weighed.best_params_.keys() == {"learner__alpha", "learner__kernel__rbf__gamma"}
    stored = searched(kk.KernelRidge(kk.Precomputed()), 1e9 * rbf(X, X, 0.3))
    assert stored.best_params_.keys() == {"alpha"}
    assert min(piped.best_score_, weighed.best_score_, stored.best_score_) > 0.9


def test_what_it_cannot_search_is_named():
    with pytest.raises(ValueError, match=r"param_grid.*LogisticRegression"):
        searched(LogisticRegression(), X, y)
    with pytest.raises(ValueError, match="refit"):
        searched(kk.SVC(), X, y, scoring=["f1", "accuracy"], refit=False)
    with pytest.raises(ValueError, match=r"column 1 has 1 missing value.*row 7"):
        searched(kk.SVC(), np.where(np.arange(450).reshape(-1, 3) == 22, np.nan, X), y)


def test_whole_weights_give_the_trials_of_repeated_rows():
    weights, one_split = np.arange(150) % 3, [(np.arange(100), np.arange(100, 150))]
    weighted = kk.KernelSearchCV(kk.SVR(), cv=one_split).fit(X, t, weights)
    cut, rows = weights[:100].sum(), np.arange(150).repeat(weights)
    repeated = kk.KernelSearchCV(kk.SVR(), cv=[np.split(np.arange(len(rows)), [cut])])
    scans = [each.cv_results_["params"][:16] for each in (repeated.fit(X[rows], t[rows]), weighted)]
    assert scans[0] == scans[1]


def test_leave_one_out_needs_no_fit_but_the_last(monkeypatch):
    fits, fit_each = [], kk.KernelRidge.fit_path
    monkeypatch.setattr(kk.KernelRidge, "fit_path", lambda *a: fits.append(fit_each(*a)))
    search = kk.KernelSearchCV(kk.KernelRidge(), cv=LeaveOneOut(), scoring="neg_mean_squared_error")
    assert -search.fit(X, t).best_score_ < 0.1 * t.var()
    assert len(fits) == 1
