"""`MultipleKernel`, and the objective behind it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.optimize import minimize
from sklearn.base import RegressorMixin
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelkit as kk
from kernelkit import extend
from tests.hard_inputs.oracles import blobs, outputs, rbf

X, NEW = blobs(400, 14)[0], blobs(1000, 14, seed=1)[0]
KERNEL = (
    kk.RBF().on(0, 1).named("pair")
    + kk.Linear().on(2)
    + kk.RBF().on(3).named("smooth")
    + kk.RBF(gamma=2).on(range(4, 14)).named("rough")
)
SMALL = kk.RBF().on(0) + kk.Linear()


def truth(rows):
    return np.tanh(rows[:, 0] * rows[:, 1]) + 0.7 * rows[:, 2]


t = truth(X) + 0.2 * np.random.default_rng(2).normal(size=len(X))


@parametrize_with_checks(
    [kk.MultipleKernel(kind(kk.RBF() + kk.Linear())) for kind in (kk.SVC, kk.SVR, kk.KernelRidge)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("learner", "view"),
    [
        (kk.KernelRidge, np.asarray),
        (kk.SVR, np.asarray),
        (kk.SVC, np.sign),
        (kk.SVC, lambda values: np.digitize(values, [-0.5, 0.5]).astype(str)),
    ],
)
def test_terms_on_noise_get_little_weight(learner, view):
    model = kk.MultipleKernel(learner(KERNEL)).fit(X, view(t))
    weights, expected = model.weights_, view(truth(NEW))
    assert max(weights["smooth"], weights["rough"]) < 0.1 * min(weights["pair"], weights["linear"])
    assert model.score(NEW, expected) > learner(KERNEL).fit(X, view(t)).score(NEW, expected)
    factors = {name: model.kernel_.get_params()[f"{name}__weight"] for name in weights}
    assert factors == weights
    again = learner(model.kernel_).fit(X, view(t))
    assert np.array_equal(outputs(again, NEW), outputs(model, NEW))
    assert model.explain(NEW).keys() == {*weights, "intercept"}


def test_weights_minimise_the_documented_objective():
    rows, target = X[:120], t[:120] + X[:120, 3] ** 2 / 2
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 120)
    weights /= weights.mean()
    kernel = kk.RBF(gamma=1).on(0, 1) + kk.Linear().on(2) + kk.RBF(gamma=0.5).on(3)
    matrices = [rbf(rows[:, :2], rows[:, :2], 1), np.outer(rows[:, 2], rows[:, 2])]
    matrices.append(rbf(rows[:, 3:4], rows[:, 3:4], 0.5))
    contrasts = null_space(np.sqrt(weights)[None]).T * np.sqrt(weights)
    terms = np.array([contrasts @ K @ contrasts.T for K in matrices])
    variances, z = np.trace(terms, axis1=1, axis2=2) / 120, contrasts @ target
    z /= np.sqrt(z @ z / 120)

    def objective(theta):
        V = np.tensordot(theta[:3] / variances, terms, 1) + theta[3] * np.eye(119)
        return (np.linalg.slogdet(V)[1] + z @ np.linalg.solve(V, z)) / 2 + 10 * theta[:3].sum()

    theta = minimize(objective, [0.3] * 4, bounds=[(1e-4, None)] * 4).x[:3]
    model = kk.MultipleKernel(kk.KernelRidge(kernel)).fit(rows, target, weights)
    assert_allclose([*model.weights_.values()] * variances, 3 * theta / theta.sum(), atol=0.1)


def test_the_scales_of_the_terms_and_of_the_target_do_not_matter():
    usual = kk.MultipleKernel(kk.KernelRidge(KERNEL)).fit(X, t)
    units = np.r_[1, 1, 1e6, np.ones(11)]
    skewed = 7 * KERNEL.with_params(pair__weight=1e-9, rough__weight=1e5, smooth__weight=0)
    model = kk.MultipleKernel(kk.KernelRidge(skewed)).fit(X * units + 1e3 * units, 1e-8 * t)
    assert model.weights_["linear"] == pytest.approx(usual.weights_["linear"] / 1e12, rel=1e-6)
    assert_allclose(model.predict(NEW * units + 1e3 * units) * 1e8, usual.predict(NEW), atol=1e-5)


def test_many_rows_are_sampled_whatever_their_order():
    rows = blobs(1600, 14)[0]
    model = kk.MultipleKernel(kk.KernelRidge(KERNEL))
    weights = model.fit(rows, truth(rows)).weights_
    assert model.fit(rows[::-1], truth(rows)[::-1]).weights_ == weights
    assert weights["rough"] < 0.1 * weights["linear"]


def test_a_wrapped_sum_on_a_frame_with_a_constant():
    frame = pd.DataFrame({"a": 1e4 * X[:, 2], "b": X[:, 5], "c": np.where(X[:, 6] > 0, "p", "q")})
    kernel = 5 * (kk.RBF().on("a") + kk.RBF().on("b") + kk.Overlap().on("c") + 2).standardized()
    model = kk.MultipleKernel(kk.KernelRidge(kernel)).fit(frame, t + (X[:, 6] > 0))
    assert model.weights_["constant"] == 1
    assert model.weights_["rbf2"] < 0.1 * min(model.weights_["rbf1"], model.weights_["overlap"])
    assert list(model.feature_names_in_) == ["a", "b", "c"]


def test_a_target_that_favours_no_term_gives_equal_variances():
    model = kk.MultipleKernel(kk.KernelRidge(kk.Linear().on(0) + kk.Linear().on(1)))
    weights = model.fit(X * np.arange(1, 15), np.full(len(X), 3.0)).weights_
    assert_allclose([*weights.values()], 1 / (X[:, :2] * [1, 2]).var(axis=0))


def test_an_indefinite_term_is_the_learners_to_refuse():
    kernel = kk.Sigmoid(coef0=-1).on(0, 1, 2) + kk.Linear().on(3)
    with pytest.raises(kk.NotMercerError):
        kk.MultipleKernel(kk.SVC(kernel)).fit(X, t > 0)
    assert kk.MultipleKernel(kk.SVC(kernel, indefinite="clip")).fit(X, t > 0).score(X, t > 0) > 0.7


def test_what_it_cannot_weigh_is_named():
    with pytest.raises(TypeError, match="classifier or regressor"):
        kk.MultipleKernel(kk.KernelPCA(SMALL)).fit(X, t)
    with pytest.raises(ValueError, match="stands alone"):
        kk.MultipleKernel(kk.SVR(kk.Precomputed())).fit(rbf(X, X), t)


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("learner", [kk.SVC, kk.KernelRidge])
def test_few_distinct_rows_that_are_often_repeated_keep_their_useful_terms(learner, noise):
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(3000, 4))
    labels = ((rows - 0.5) @ [1.2, 1, 0.8, 0] + noise * rng.normal(size=3000) > 0).astype(int)
    kernel = sum(kk.Overlap().on(column) for column in range(4))
    *useful, useless = kk.MultipleKernel(learner(kernel)).fit(rows, labels).weights_.values()
    assert useless < 0.1 * min(useful)


def test_copies_of_rows_are_not_taken_for_a_target_without_noise():
    model = kk.MultipleKernel(kk.KernelRidge(KERNEL))
    weights = model.fit(X[:150].repeat(20, axis=0), t[:150].repeat(20)).weights_
    assert max(weights["smooth"], weights["rough"]) < 0.1 * min(weights["pair"], weights["linear"])


class BareRidge(RegressorMixin, extend.KernelLearner):
    """A learner with no parameter but its kernel."""

    def __init__(self, kernel):
        self.kernel = kernel

    def fit(self, X, y):
        with self.prepare(X, y) as rows:
            found = extend.solve_ridge(rows.gram, rows.targets, rows.weights, 1.0, rows.settings)
            return self.keep(rows, found)

    def predict(self, X):
        return self.evaluate(X)


def test_a_learner_needs_no_parameter_but_its_kernel():
    X = np.random.default_rng(0).standard_normal((60, 2))
    y, kernel = np.sin(2 * X[:, 0]), kk.RBF().on(0) + kk.RBF().on(1)
    expected = kk.MultipleKernel(kk.KernelRidge(kernel)).fit(X, y).predict(X)
    found = kk.MultipleKernel(BareRidge(kernel)).fit(X, y).predict(X)
    np.testing.assert_allclose(found, expected, atol=1e-6)
