"""What the learners achieve on made-up tables, beside the truth that these were made from."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score

import kernelkit as kk
from tests.raw_tables.frames import people


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_every_kind_of_column_is_put_to_use(rng):
    (frame, truth), (new, new_truth) = people(250), people(200, seed=1)
    model = kk.KernelRegressor().fit(frame, truth + rng.normal(0, 0.2, len(truth)))
    assert model.score(new, new_truth) > 0.98
    importances = pd.Series(model.feature_importances_, frame.columns)
    assert importances.sum() == pytest.approx(1)
    assert set(importances.index[importances > 0.02]) == {"age", "income", "job", "joined", "note"}


def test_intervals_follow_noise_that_the_mean_does_not(rng):
    X = rng.uniform(-1, 1, (4800, 3))
    y = 3 * X[:, 0] + np.where(X[:, 1] > 0, 1.0, 0.2) * rng.normal(size=len(X))
    model = kk.KernelRegressor().fit(X[:800], y[:800])
    low, high = model.predict_interval(X[800:]).T
    inside, noisy = (low <= y[800:]) & (y[800:] <= high), X[800:, 1] > 0
    assert 0.87 < inside.mean() < 0.93
    assert min(inside[noisy].mean(), inside[~noisy].mean()) > 0.84
    assert np.median((high - low)[noisy]) > 3 * np.median((high - low)[~noisy])


def test_a_skewed_target_gets_its_mean_and_not_its_median(rng):
    X = rng.normal(size=(1300, 2))
    y = np.exp(X[:, 0] + rng.normal(0, 0.8, len(X)))
    model = kk.KernelRegressor().fit(X[:300], y[:300])
    ratios = model.predict(X[300:]) / np.exp(X[300:, 0] + 0.8**2 / 2)
    assert np.median(ratios) == pytest.approx(1, abs=0.12)  # the median would give 0.73
    assert model.predict_interval(X[300:], 0.99).min() >= 0


def test_heavy_tails_and_a_wrong_target_spoil_little(rng):
    X = rng.standard_cauchy((400, 3))
    truth = np.arctan(X[:, 0]) + (X[:, 1] > 0)
    y = truth[:200] + rng.normal(0, 0.1, 200)
    y[0] = -9999
    assert r2_score(truth[200:], kk.KernelRegressor().fit(X[:200], y).predict(X[200:])) > 0.95


def test_an_effect_stays_in_proportion_along_a_long_tail(rng):
    X = np.column_stack([rng.lognormal(0, 1.5, 600), rng.uniform(-2, 2, 600)])
    truth = X[:, 0] + np.sin(2 * X[:, 1])
    X[0, 0], truth[0] = X[0, 0] + 80, truth[0] + 80
    model = kk.KernelRegressor().fit(X[:150], truth[:150] + rng.normal(0, 0.3, 150))
    inside = X[:, 0] < 1.3 * X[:150, 0].max()
    assert np.abs(model.predict(X) - truth)[inside].max() < 1


def test_fifty_rows(rng):
    X = rng.normal(size=(550, 8))
    y = X[:, 0] + rng.normal(0, 0.3, len(X))
    model = kk.KernelRegressor().fit(X[:50], y[:50])
    low, high = model.predict_interval(X[50:]).T
    assert model.score(X[50:], X[50:, 0]) > 0.9
    assert np.mean((low <= y[50:]) & (y[50:] <= high)) > 0.8


def test_two_thousand_columns(rng, few_steps):
    hidden = rng.normal(size=(100, 1))
    X = hidden * rng.normal(size=2000) + 3 * rng.normal(size=(100, 2000))
    model = kk.KernelClassifier().fit(X[:60], hidden[:60, 0] > 0)
    assert model.score(X[60:], hidden[60:, 0] > 0) > 0.85


def test_fifty_thousand_levels_of_which_few_recur(rng):
    levels = np.where(
        rng.random(600) < 0.7, rng.integers(15, size=600), rng.integers(50_000, size=600)
    )
    frame = pd.DataFrame({"shop": pd.Categorical(levels, range(50_000))})
    truth = np.where(levels < 15, rng.normal(size=15)[levels % 15], 0)
    model = kk.KernelRegressor().fit(frame[:250], truth[:250] + rng.normal(0, 0.2, 250))
    assert model.score(frame[250:], truth[250:]) > 0.9


def test_a_rare_class_has_calibrated_probabilities(rng):
    X = rng.normal(size=(5600, 3))
    truth = expit(1.5 * X[:, 0] - 3.5)
    y = rng.random(len(X)) < truth
    found = kk.KernelClassifier().fit(X[:600], y[:600]).predict_proba(X[600:])[:, 1]
    oracle = LogisticRegression(C=1e6).fit(X[:600, :1], y[:600]).predict_proba(X[600:, :1])[:, 1]
    assert found.mean() == pytest.approx(oracle.mean(), rel=0.1)
    assert log_loss(y[600:], found) < 1.04 * log_loss(y[600:], oracle)


def test_a_class_of_one_row_has_a_small_probability(rng):
    X = rng.normal(size=(300, 2))
    y = np.append("rare", np.where(X[1:, 0] > 0, "east", "west"))
    model = kk.KernelClassifier().fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > 0.93
    assert 0 < model.predict_proba(X[100:])[:, 1].mean() < 0.04


def test_labels_that_are_noise_give_no_confidence(rng):
    X, y = rng.normal(size=(1100, 10)), rng.random(1100) < 0.5
    found = kk.KernelClassifier().fit(X[:100], y[:100]).predict_proba(X[100:])
    assert log_loss(y[100:], found) < 1.06 * np.log(2)


def test_a_target_that_a_few_categories_fix_exactly_is_learned(rng):
    X = rng.integers(2, size=(100, 2))
    y = X[:, 0] ^ X[:, 1]
    assert kk.KernelClassifier().fit(X, y).predict_proba(X)[np.arange(100), y].min() > 0.9
    frame = pd.DataFrame({"shop": [f"shop {number % 20}" for number in range(100)]})
    prices = np.tile(rng.normal(size=20), 5)
    assert kk.KernelRegressor().fit(frame, prices).score(frame, prices) > 0.999


def test_counts_as_weights_teach_a_target_that_categories_fix_exactly():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert kk.KernelClassifier().fit(X, y, sample_weight=[30, 20, 25, 25]).predict(X).tolist() == y


@pytest.mark.parametrize("difference", ["row number", "edited targets"])
def test_copies_that_differ_a_little_leave_the_intervals_wide(rng, difference):
    X = pd.DataFrame(rng.normal(size=(600, 3))).add_prefix("x")
    y = X["x0"].to_numpy() + rng.normal(size=600)
    rows = np.tile(np.arange(150), 2)
    doubled, targets, new = X.iloc[rows], y[rows], X[150:]
    if difference == "row number":
        doubled, new = doubled.assign(row=rng.permutation(300)), new.assign(row=150)
    else:
        targets[:10] += 0.01
    low, high = kk.KernelRegressor().fit(doubled, targets).predict_interval(new).T
    assert np.mean((low < y[150:]) & (y[150:] < high)) > 0.8


def test_a_counter_that_tells_equal_rows_apart_is_learned_from():
    days = pd.DataFrame({"day": np.arange(120), "shift": np.arange(120) % 3})
    late = days["day"] > 70
    assert kk.KernelClassifier().fit(days, late).score(days, late) > 0.97


def test_counts_as_weights_give_the_shares_of_their_cells():
    frame = pd.DataFrame({"deck": ["upper", "upper", "lower", "lower"]})
    model = kk.KernelClassifier().fit(frame, [1, 0, 1, 0], sample_weight=[80, 20, 30, 70])
    assert model.predict_proba(frame)[::2, 1] == pytest.approx([0.8, 0.3], abs=0.03)
