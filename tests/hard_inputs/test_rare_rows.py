"""With landmarks to spare the model is exact, however few rows hold a part of the kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernelkit as kk
from kernelkit.model.low_rank import landmarks


def categories(count, common, rare, each, rng):
    codes = rng.integers(common, size=count)
    codes[rng.choice(count, rare * each, replace=False)] = common + np.arange(rare).repeat(each)
    return codes


def ridge_values(features, y, alpha, weights):
    centred = features - np.average(features, axis=0, weights=weights)
    mean = np.average(y, weights=weights)
    normal = centred.T * weights @ centred + alpha * np.eye(features.shape[1])
    return mean + centred @ np.linalg.solve(normal, centred.T @ (weights * (y - mean)))


@pytest.mark.parametrize(("count", "common"), [(100_000, 20), (30_000, 200)])
def test_rare_categories_get_landmarks(count, common):
    rng = np.random.default_rng(0)
    codes, x = categories(count, common, 20, 3, rng), rng.normal(size=count)
    X, y = np.column_stack([codes, x]), 3 * rng.normal(size=common + 20)[codes] + x
    model = kk.KernelRidge(kk.Overlap().on(0) + kk.Linear().on(1), alpha=0.01, rank=400).fit(X, y)
    features = np.column_stack([np.eye(common + 20)[codes], x])
    expected = ridge_values(features, y, 0.01, np.ones(count))
    assert_allclose(model.predict(X), expected, atol=1e-3)


@pytest.mark.parametrize("rank", [253, 400])
def test_one_hot_columns(rank):
    rng = np.random.default_rng(1)
    X = np.column_stack([np.eye(252)[categories(15_000, 232, 20, 1, rng)], rng.normal(size=15_000)])
    model = kk.Nystroem(kk.Linear(), rank).fit(X)
    assert model.rank_ == 253
    assert_allclose(np.square(model.transform(X)).sum(axis=1), np.square(X).sum(axis=1))


@pytest.mark.parametrize("rank", [151, 155])
def test_the_error_estimate_sees_rare_rows(rank, monkeypatch):
    monkeypatch.setattr(landmarks, "LANDMARK_SMALL_POOL", 1)
    rng = np.random.default_rng(2)
    X = np.column_stack([categories(60_000, 150, 8, 1, rng), rng.normal(size=60_000)])
    model = kk.Nystroem(kk.Overlap().on(0) + kk.Linear().on(1), rank).fit(X)
    error = 1 - np.square(model.transform(X)).sum() / (1 + X[:, 1] ** 2).sum()
    assert error > 1e-6
    assert_allclose(model.relative_error_, error, rtol=0.05)


@pytest.mark.parametrize("seed", range(9))
def test_a_rank_that_is_enough_gives_the_exact_model(seed, monkeypatch):
    monkeypatch.setattr(landmarks, "LANDMARK_SMALL_POOL", 1)
    rng = np.random.default_rng(seed)
    count, common, rare = rng.choice([3000, 9000]), rng.choice([3, 40, 120]), rng.integers(1, 20)
    codes = categories(count, common, rare, rng.integers(1, 4), rng)
    x = rng.normal(rng.choice([0, 6]), size=count)
    spike = np.where(np.arange(count) == rng.integers(count), 2.0, 0.0)
    X, hot = np.column_stack([codes, x, spike]), np.eye(common + rare)[codes]
    kernel, features = [
        (kk.Overlap().on(0) + kk.Linear().on(1, 2), np.column_stack([hot, x, spike])),
        (kk.Overlap().on(0) * kk.Linear().on(1), hot * x[:, None]),
        (4 * kk.Overlap().on(0) + kk.Linear().on(1) ** 2, np.column_stack([2 * hot, x**2])),
    ][seed % 3]
    weights = rng.choice([0, 0.01, 1, 30], count) if seed % 2 else np.ones(count)
    rank = np.linalg.matrix_rank(features[weights > 0]) + rng.choice([0, 1, 50])
    y = features @ rng.normal(size=features.shape[1]) + rng.normal(size=count)
    model = kk.KernelRidge(kernel, alpha=0.1, rank=rank, tol=1e-8, random_state=seed)
    found = model.fit(X, y, weights).predict(X)
    assert_allclose(found, ridge_values(features, y, 0.1, weights), atol=1e-5 * y.std())
