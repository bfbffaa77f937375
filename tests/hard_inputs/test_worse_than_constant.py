"""No fit returns a model that is worse than a constant by its own objective."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

import kernelkit as kk
from tests.expressions import random_kernel

RNG = np.random.default_rng(0)
Z = RNG.standard_normal((80, 4))
T = Z[:, 3] + np.sin(2 * Z[:, 0]) + 0.1 * RNG.standard_normal(len(Z))
LEARNERS = [kk.SVC, kk.SVR, kk.KernelRidge]


def loss(learner, outputs):
    """Twice the default loss for ridge, whose penalty has no ½."""
    if learner is kk.SVC:
        return np.maximum(0, 1 - np.sign(T) * outputs).sum(axis=-1)
    if learner is kk.SVR:
        return np.maximum(0, np.abs(T - outputs) - 0.1).sum(axis=-1)
    return np.square(T - outputs).sum(axis=-1) / 2


def refusal_or_a_good_fit(learner, kernel, X):
    """The error's text; or `None`, after checking the objective of the function that predicts."""
    model = learner(kernel)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model.fit(X, np.sign(T) if learner is kk.SVC else T)
        except ValueError as error:
            if "better than a constant" not in str(error):
                raise
            return str(error)
    outputs = getattr(model, "decision_function", model.predict)(X)
    rows = getattr(model, "support_", slice(None))
    squared_norm = model.dual_coef_.ravel() @ (outputs - outputs.mean())[rows]
    constants = np.r_[T - 0.1, T + 0.1, T.mean(), -1, 1][:, None]
    assert (
        max(squared_norm, 0) / 2 + loss(learner, outputs) <= 1.002 * loss(learner, constants).min()
    )
    return None


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_polynomial_of_unix_seconds(learner):
    frame = pd.DataFrame({"a": Z[:, 0], "b": Z[:, 1], "time": 1.7e9 + 3e7 * Z[:, 3]})
    if refusal := refusal_or_a_good_fit(learner, kk.Polynomial(degree=2), frame):
        assert 'column "time"' in refusal
        assert ".standardized()" in refusal
    assert refusal_or_a_good_fit(learner, kk.Polynomial(degree=2).standardized(), frame) is None


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("seed", range(6))
def test_any_kernel_beside_a_polynomial_of_any_scale(learner, seed):
    rng = np.random.default_rng(seed)
    other = random_kernel(rng, 3, depth=seed % 2)[0].resolve(Z[:, :3]).on(0, 1, 2)
    X = np.c_[Z[:, :3], 10 ** rng.uniform(2, 9) * (Z[:, 3] + rng.choice([0, 50]))]
    if refusal := refusal_or_a_good_fit(learner, other + kk.Polynomial(degree=2).on(3), X):
        assert "column 3" in refusal


@pytest.mark.parametrize("unit", [30, 100])
def test_a_cubic_of_a_raw_column_is_fitted_though_rounding_hides_the_optimum(unit):
    X = unit * (Z[:, 3:] + 3)
    with pytest.warns(ConvergenceWarning, match="column 0"):
        model = kk.SVR(kk.Polynomial(degree=3)).fit(X, T)
    line = np.polynomial.Polynomial.fit(X[:, 0], T, 1)(X[:, 0])
    assert loss(kk.SVR, model.predict(X)) < 1.3 * loss(kk.SVR, line) < loss(kk.SVR, T.mean())
