"""The likelihood of a Gaussian process, and its optimiser, against SciPy and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import kernelkit as kk
from kernelkit.data.read import read_table
from kernelkit.learning.learn import learn_kernel
from kernelkit.learning.objective import Objective
from kernelkit.learning.observations import Observations, draw_batches
from kernelkit.learning.options import Effort, Options
from kernelkit.learning.start import starting_models
from kernelkit.solvers.likelihood.process import Process
from tests.hard_inputs.oracles import rbf

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2400, 3))
y = 5 * np.sin(2 * X[:, 0]) + 3 * X[:, 1] + 0.5 * RNG.normal(size=len(X))


def learn(kernel, rows, target, **options):
    weights = np.ones(len(target))
    return learn_kernel(kernel, read_table(rows), target[:, None], weights, Options(**options))


@pytest.mark.parametrize("free_mean", [False, True])
def test_the_value_is_a_normal_density(free_mean):
    matrix, noise = rbf(X[:200], X[:200], 0.5), np.linspace(0.1, 1, 200)
    targets = np.column_stack([y[:200], X[:200, 2]])
    basis = null_space(np.ones((1, 200))) if free_mean else np.eye(200)
    covariance = basis.T @ (matrix + np.diag(noise)) @ basis
    expected = -multivariate_normal(cov=3 * covariance).logpdf(targets.T @ basis).sum()
    process = Process(matrix, targets, noise, free_mean)
    assert process.value(3.0) == pytest.approx(expected, rel=1e-10)
    precision = basis @ np.linalg.solve(covariance, basis.T)
    assert_allclose(process.slopes().precision, precision.diagonal())


@pytest.mark.parametrize(
    "options",
    [
        Options(least_noise=0.05),
        Options(free_mean=False, fixed=["rbf"], prior=1.0),
        Options(noise=0.3, relative=True),
    ],
)
def test_the_gradient_is_the_objectives(options, monkeypatch):
    monkeypatch.setattr("kernelkit.learning.objective.LEARNING_SIGNAL_PRICE", 0.1)
    rows, weights = np.vstack([X[:50], X[:10]]), np.arange(60.0) % 3
    kernel = kk.RBF().per_column() + kk.Polynomial(degree=2) + kk.Periodic(period=3).on(0)
    targets = np.column_stack([y[:60], X[:60, 2]])
    observed = Observations.of(kernel, read_table(rows), targets, weights)
    model = starting_models(kernel, kernel.resolve(rows), observed, options)[0]
    batches = [observed.take(np.arange(20)), observed.take(np.arange(20, observed.size))]
    objective = Objective(model, batches, model.prior_precisions(options.prior))
    x = np.linspace(-0.3, 0.3, model.size)
    steps = 1e-5 * np.eye(model.size)
    expected = [(objective(x + s).value - objective(x - s).value) / 2e-5 for s in steps]
    assert_allclose(objective(x).gradient(), expected, rtol=1e-5, atol=1e-7)


def test_it_reaches_scikit_learns_optimum():
    rows, target = X[:150], y[:150]
    kernel = kernels.ConstantKernel() * kernels.Matern([1, 1], nu=2.5) + kernels.WhiteKernel()
    theirs = GaussianProcessRegressor(kernel).fit(rows[:, :2], target)
    ours = learn(kk.Matern(nu=2.5, length_scale=[1, 1]), rows[:, :2], target, free_mean=False)
    found = ours.kernel.get_params()
    theta = np.log([found["weight"], *found["length_scale"], ours.noise])
    assert theirs.log_marginal_likelihood(theta) > theirs.log_marginal_likelihood_value_ - 1e-3
    assert_allclose(theta, theirs.kernel_.theta, atol=0.05)


def test_batches_find_the_noise_and_the_useless_column():
    learned = learn(kk.RBF().per_column(), X, y, effort=Effort(500, 450, batches=4))
    assert learned.noise == pytest.approx(0.25, rel=0.1)
    first, _, useless = learned.kernel.get_params()["scales"]
    assert useless < 0.02 * first


def test_a_neighbourhood_is_compact_in_the_columns_that_the_kernel_reads():
    kernel = kk.RBF(gamma=[1, 0, 0])
    uniform, near = draw_batches(kernel, read_table(X), 100, 2, np.random.default_rng(0))
    assert X[near, 0].std() < 0.3 * X[uniform, 0].std()
    assert X[near, 1].std() > 0.7


@pytest.mark.parametrize("target", [np.sin(X[:80, 0]), np.ones(80)], ids=["smooth", "constant"])
def test_targets_without_noise(target):
    learned = learn(kk.RBF(), X[:80, :1], target)
    assert learned.converged
    assert 0 <= learned.noise < 1e-6


def test_a_kernel_that_no_noise_may_mend_is_named():
    with pytest.raises(ValueError, match="not positive definite"):
        learn(kk.Sigmoid(coef0=-1), X[:80], y[:80], noise=1e-6)
    assert learn(kk.Sigmoid(coef0=-1), X[:80], y[:80]).noise > 0
