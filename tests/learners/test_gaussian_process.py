"""The Gaussian process against dense formulas, scikit-learn's process and ridge."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats
from sklearn import gaussian_process
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import kernels
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelkit as kk
from kernelkit import GaussianProcessRegressor as Process
from tests.expressions import random_kernel

SOLVERS = ["cholesky", "cg"]


def data(count, width=3, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(count, width)), rng.normal(size=(12, width))
    return X, 3 + np.sin(2 * X[:, 0]) + noise * rng.normal(size=count), new


X, y, NEW = data(150)


def kriging(kernel, X, y, new, noises, intercept):
    """The mean and the covariance, from the equations with a Lagrange multiplier for b."""
    matrix, cross = kernel(X) + np.diag(np.broadcast_to(noises, len(y))), kernel(X, new)
    if intercept:
        matrix, cross = (
            np.pad(m, ((0, 1), (0, k)), constant_values=1) for m, k in [(matrix, 1), (cross, 0)]
        )
        matrix[-1, -1] = 0
    weights = np.linalg.solve(matrix, cross)
    return y @ weights[: len(y)], kernel(new) - cross.T @ weights


def log_density(kernel, X, y, noises, intercept):
    """That of the targets, or of orthonormal differences among them."""
    matrix = kernel(X) + np.diag(np.broadcast_to(noises, len(y)))
    basis = linalg.null_space(np.ones((1, len(y)))) if intercept else np.eye(len(y))
    return stats.multivariate_normal.logpdf(y @ basis, cov=basis.T @ matrix @ basis)


@parametrize_with_checks([Process(), Process(kk.RBF() + kk.Linear(), 0.1, False, solver="cg")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("targets", [y, np.column_stack([y, y**2])], ids=["one", "two"])
def test_it_equals_scikit_learns_process(targets):
    rows, targets = np.vstack([X, X[:5]]), np.concatenate([targets, targets[:5] + 0.1])
    ours = Process(2 * kk.Matern(length_scale=1.5), 0.02, False, False).fit(rows, targets)
    theirs = gaussian_process.GaussianProcessRegressor(
        2 * kernels.Matern(1.5), alpha=0.02, optimizer=None
    ).fit(rows, targets)
    for option in ("return_std", "return_cov"):
        found, wanted = (model.predict(NEW, **{option: True}) for model in (ours, theirs))
        assert_allclose(found[0], wanted[0], atol=1e-10, strict=True)
        assert_allclose(found[1], wanted[1], atol=1e-10, strict=True)
    assert_allclose(ours.log_marginal_likelihood_, theirs.log_marginal_likelihood_value_)
    assert ours.sample_y(NEW, 3).shape == theirs.sample_y(NEW, 3).shape


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("solver", SOLVERS)
def test_random_kernels_match_the_dense_formulas_and_ridge(seed, solver):
    rng, intercept = np.random.default_rng(seed), bool(seed % 2)
    kernel, weights = random_kernel(rng, 3, depth=2)[0], rng.uniform(0.2, 3, len(y))
    rows, new = np.abs(X), np.abs(NEW)
    model = Process(kernel, 0.3, False, intercept, solver=solver, tol=1e-9).fit(rows, y, weights)
    ridge = kk.KernelRidge(kernel, 0.3, intercept).fit(rows, y, weights)
    mean, covariance = kriging(model.kernel_, rows, y, new, 0.3 / weights, intercept)
    assert_allclose(model.predict(new), ridge.predict(new), rtol=1e-6)
    assert_allclose(model.predict(new), mean, rtol=1e-6)
    assert_allclose(model.predict(new, return_std=True)[1] ** 2, covariance.diagonal(), rtol=1e-6)
    assert_allclose(
        model.predict(new, return_cov=True)[1], covariance, atol=1e-6 * covariance.max()
    )
    wanted = log_density(model.kernel_, rows, y, 0.3 / weights, intercept)
    assert_allclose(model.log_marginal_likelihood_, wanted, rtol=1e-8)
    assert_allclose(sum(model.explain(new).values()), mean, rtol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kernel", [kk.RBF(gamma=0.5), kk.Linear()])
def test_whole_weights_are_repeats(kernel, intercept):
    rows, targets = np.vstack([X[:40], X[:9]]), np.append(y[:40], y[:9] + 0.2)
    counts = np.arange(49) % 4
    model = Process(kernel, 0.05, False, intercept).fit(rows, targets, counts)
    rows, targets = rows.repeat(counts, axis=0), targets.repeat(counts)
    wanted = log_density(kernel, rows, targets, 0.05, intercept)
    assert_allclose(model.log_marginal_likelihood_, wanted)
    covariance = kriging(kernel, rows, targets, NEW, 0.05, intercept)[1]
    assert_allclose(model.predict(NEW, return_cov=True)[1], covariance, atol=1e-10)


@pytest.mark.parametrize(
    ("kernel", "noise", "width"),
    [(kk.Matern(length_scale=3), 0.0, 4), (kk.RBF(gamma=0.3), 0.01, 5), (kk.Laplacian(), 0.1, 1)],
)
def test_without_the_matrix_deviations_meet_their_tol_in_any_batch(kernel, noise, width):
    rows, targets, new = data(1000, width)
    exact = Process(kernel, noise, False).fit(rows, targets).predict(new, return_std=True)[1]
    for tol in (0.05, 1e-3, 1e-6):
        with sklearn.config_context(working_memory=6):
            model = Process(kernel, noise, False, std_tol=tol).fit(rows, targets)
            deviations = model.predict(new, return_std=True)[1]
        assert model.converged_
        assert (deviations / exact - 1).min() > -tol / 4
        assert (deviations / exact - 1).max() < tol
        assert_allclose(model.predict(new[3:4], return_std=True)[1], deviations[3], rtol=tol / 50)


def test_memory_grows_with_the_rows_and_not_their_square():
    rows, targets, new = data(4000, 2)
    model = Process(kk.RBF(gamma=0.5), 0.01, False)
    with sklearn.config_context(working_memory=16):
        model.fit(rows[:2000], targets[:2000]).predict(new, return_std=True)  # it compiles
        tracemalloc.start()
        model.fit(rows, targets).predict(new, return_std=True)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 8 * 4000**2 / 3


def test_the_likelihood_of_many_rows_is_a_close_estimate(monkeypatch):
    rows, targets, _ = data(600)
    exact = Process(kk.Matern(), 0.01, False).fit(rows, targets).log_marginal_likelihood_
    monkeypatch.setattr("kernelkit.learning.posterior.FEW_ROWS", 0)
    model = Process(kk.Matern(), 0.01, False, solver="cg").fit(rows, targets)
    assert 0 < abs(model.log_marginal_likelihood_ - exact) < 1


def test_deviations_that_miss_their_tol_warn(monkeypatch):
    model = Process(kk.Matern(), 0.01, False, solver="cg").fit(*data(600)[:2])
    monkeypatch.setattr("kernelkit.solvers.posterior.iterative.POSTERIOR_MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="std_tol=1e-06"):
        model.predict(NEW, return_std=True)


@pytest.mark.parametrize("noise", [0.0, 1e-14])
@pytest.mark.parametrize("solver", SOLVERS)
def test_with_no_noise_it_interpolates_and_no_variance_is_negative(noise, solver):
    rows = np.linspace(0, 5, 200)[:, None]  # so dense that the matrix is singular in float64
    model = Process(kk.RBF(gamma=1), noise, False, solver=solver).fit(rows, np.sin(rows[:, 0]))
    new = np.vstack([rows, rows + 0.01, [[20.0]]])
    mean, deviation = model.predict(new, return_std=True)
    assert_allclose(mean[:-1], np.sin(new[:-1, 0]), atol=1e-4)
    assert (deviation[:-1] < 1e-4).all()
    assert deviation[-1] > 1
    assert model.predict(new[::10], return_cov=True)[1].diagonal().min() >= 0
    assert np.isfinite(model.sample_y(new[::10])).all()


def test_one_row_leaves_the_uncertainty_of_the_intercept():
    model = Process(kk.RBF(gamma=1), 0.5, False).fit([[0.0]], [7.0])
    assert_allclose(model.predict([[0.0], [50.0]], return_std=True), [[7, 7], [0.5**0.5, 2.5**0.5]])


def test_a_linear_kernel_keeps_columns_of_any_scale():
    scales = np.array([1e9, 1.0, 1e-3])
    model = Process(kk.Linear(), 0.01, False).fit(X * scales, y)
    ones, new = (np.column_stack([rows, np.ones(len(rows))]) for rows in (X, NEW))
    precision = ones.T @ ones / 0.01 + np.diag([*scales**-2, 0])
    wanted = np.sqrt(np.diag(new @ np.linalg.solve(precision, new.T)))
    assert_allclose(model.predict(NEW * scales, return_std=True)[1], wanted, rtol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_frames_and_text(solver):
    words = [f"{'ab' * (k % 5)}{'c' * (k % 3)}x{k % 7}" for k in range(70)]
    frame = pd.DataFrame({"a": X[:70, 0], "kind": list("pqrstuv") * 10, "note": words})
    frame.loc[65:, ["kind", "note"]] = "unseen"
    kernel = kk.RBF().on("a") * kk.Overlap().on("kind") + 0.1 * kk.Spectrum(length=2).on("note")
    model = Process(kernel, 0.1, False, solver=solver).fit(frame[:60], y[:60])
    covariance = kriging(model.kernel_, frame[:60], y[:60], frame[60:], 0.1, True)[1]
    deviation = model.predict(frame[60:][["note", "a", "kind"]], return_std=True)[1]
    assert_allclose(deviation**2, covariance.diagonal(), rtol=1e-5)
    assert_allclose(model.predict(frame[60:], return_cov=True)[1], covariance, atol=1e-5)


def test_a_precomputed_matrix_gives_means_and_no_deviations():
    kernel = kk.RBF(gamma=0.5)
    model, plain = (
        Process(kk.Precomputed()).fit(kernel(X), y),
        Process(kernel, learn=False).fit(X, y),
    )
    assert_allclose(model.predict(kernel(NEW, X)), plain.predict(NEW), atol=1e-3)
    assert_allclose(model.log_marginal_likelihood_, plain.log_marginal_likelihood_, atol=1e-2)
    assert len(pickle.dumps(model)) < 150**2
    with pytest.raises(ValueError, match=r"does not hold k\(x, x\)"):
        model.predict_interval(kernel(NEW, X))


def test_learning_reaches_scikit_learns_likelihood():
    ours = Process(kk.Matern().per_column(), fit_intercept=False).fit(X, y - 3)
    start = 1.0 * kernels.Matern([1.0] * 3, (1e-9, 1e9)) + kernels.WhiteKernel()
    theirs = gaussian_process.GaussianProcessRegressor(start).fit(X, y - 3)
    assert ours.converged_
    assert ours.log_marginal_likelihood_ > theirs.log_marginal_likelihood_value_ - 0.1
    assert_allclose(ours.noise_, theirs.kernel_.k2.noise_level, rtol=0.05)


@pytest.mark.parametrize("kernel", [kk.RBF().per_column(), kk.Matern().per_column()])
def test_a_straight_trend_does_not_drive_the_kernel_into_rounding(kernel):
    model = Process(kernel).fit(X, X @ [1, 2, 0] + 0.1 * np.random.default_rng(1).normal(size=150))
    assert model.converged_
    assert model.kernel_(X[:1]).item() < 1e10 * model.noise_
    assert_allclose(model.predict(NEW), NEW @ [1, 2, 0], atol=0.1)


@pytest.mark.filterwarnings("error")
def test_a_column_that_has_learned_to_dominate_is_no_cause_for_a_warning():
    noisy = np.sin(2 * X[:, 0]) + np.random.default_rng(1).normal(size=150)
    scales = Process(kk.RBF().per_column()).fit(X, noisy).kernel_.get_params()["scales"]
    assert scales[0] > 5 * max(scales[1:])


def test_what_is_given_stays():
    kernel = 2 * kk.RBF(gamma=0.5)
    assert Process(kernel, learn=False).fit(X, y).kernel_ == kernel
    assert Process(kernel, noise=0.3).fit(X, y).noise_ == 0.3
    learned = Process(kernel, fixed="gamma").fit(X, y).kernel_.get_params()
    assert learned["gamma"] == 0.5
    assert learned["weight"] != 2


def test_the_targets_unit_scales_the_results():
    first, second = (Process(kk.Matern()).fit(X, y * unit) for unit in (1, 1e6))
    assert_allclose(second.predict_interval(NEW), 1e6 * first.predict_interval(NEW), rtol=1e-4)


def test_a_kernel_that_is_learned_outside_keeps_the_targets_unit():
    outside = kk.LearnedKernel(Process(noise=1.0, learn=False)).fit(X, 100 * y)
    wanted = Process().fit(X, 100 * y).predict(NEW, return_std=True)
    assert_allclose(outside.predict(NEW, return_std=True), wanted, rtol=0.1)


def test_intervals_cover_new_observations_and_draws_follow_the_covariance():
    rows, targets, _ = data(2300, 1, noise=0.3)
    model = Process().fit(rows[:300], targets[:300])
    low, high = model.predict_interval(rows[300:], coverage=0.8).T
    assert abs(np.mean((low < targets[300:]) & (targets[300:] < high)) - 0.8) < 0.04
    new = np.array([[0.0], [0.2], [5.0]])
    draws, (mean, covariance) = model.sample_y(new, 20_000), model.predict(new, return_cov=True)
    scales = np.sqrt(covariance.diagonal())
    assert_allclose((draws.mean(axis=1) - mean) / scales, 0, atol=0.03)
    assert_allclose((np.cov(draws) - covariance) / np.outer(scales, scales), 0, atol=0.04)
    assert_array_equal(model.sample_y(new, 2, 5), model.sample_y(new, 2, 5))


def test_pickles_and_files_hold_no_factor(tmp_path):
    rows, targets, new = data(400)
    model = Process(noise=0.1, learn=False).fit(rows, targets)
    wanted = model.predict_interval(new)
    kk.save(model, tmp_path / "model.kk")
    assert max(len(pickle.dumps(model)), (tmp_path / "model.kk").stat().st_size) < 400**2
    for copy in (pickle.loads(pickle.dumps(model)), kk.load(tmp_path / "model.kk")):
        assert_array_equal(copy.predict_interval(new), wanted)
        assert copy.log_marginal_likelihood_ == model.log_marginal_likelihood_


def test_a_dask_array_gives_lazy_results():
    lazy = pytest.importorskip("dask.array").from_array(NEW, chunks=(5, 3))
    model = Process(noise=0.1, learn=False).fit(X, y)
    assert_allclose(model.predict_interval(lazy).compute(), model.predict_interval(NEW))


def test_a_search_tunes_only_what_is_not_learned():
    search = kk.KernelSearchCV(Process(noise=1.0, learn=False), cv=2).fit(X[:60], y[:60])
    assert search.best_params_.keys() == {"noise", "kernel__gamma"}
    search = kk.KernelSearchCV(Process(), {"kernel": [kk.Linear(), kk.RBF()]}, cv=2).fit(X, y)
    assert search.best_params_ == {"kernel": kk.RBF()}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Process(noise="auto").fit(X, y), 'noise must be a number or "learn"'),
        (lambda: Process(noise=-1).fit(X, y), "noise must be"),
        (lambda: Process(std_tol=0).fit(X, y), "std_tol must be"),
        (lambda: Process(learn="yes").fit(X, y), "learn must be"),
        (lambda: Process(fixed=["gama"]).fit(X, y), "gama"),
        (lambda: Process(kk.Sigmoid(), 1.0, False).fit(X, y), "not a Mercer kernel(?!.*clip)"),
        (lambda: Process().predict(X, return_std=True), "not fitted"),
        (lambda: Process().predict(X, return_std=True, return_cov=True), "not for both"),
        (lambda: Process().predict_interval(X, coverage=90), "between 0 and 1"),
        (lambda: Process().sample_y(X, 0), "n_samples"),
    ],
)
def test_slips_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
