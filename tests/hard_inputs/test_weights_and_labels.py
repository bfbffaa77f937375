"""Weights that remove or repeat rows, and labels of every kind."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernelkit as kk
from tests.hard_inputs import oracles
from tests.hard_inputs.oracles import blobs, each, each_container, outputs, rbf

pytestmark = pytest.mark.usefixtures("path")


def three_classes():
    X, _ = blobs(90)
    return X, X[:, :3].argmax(axis=1)


@each()
@each_container
def test_zero_weights_remove_rows(make, container):
    X, y = blobs()
    kept = np.random.default_rng(0).random(200) < 0.6
    X[~kept] *= 1000
    model = make(kk.RBF()).fit(container(X), y, sample_weight=kept)
    expected = make(kk.RBF()).fit(X[kept], y[kept])
    assert_allclose(outputs(model, X), outputs(expected, X), atol=1e-6)
    if isinstance(model, kk.SVC):
        assert_array_equal(model.support_, np.flatnonzero(kept)[expected.support_])


@each()
def test_zero_weights_remove_rows_and_columns_of_a_matrix(make):
    X, y = blobs()
    K, kept = rbf(X, X), np.arange(200) % 3 > 0
    expected = oracles.reference_outputs(make, K[kept][:, kept], y[kept], K[:, kept])
    assert_allclose(oracles.reference_outputs(make, K, y, K, kept), expected, atol=1e-6)


@each(kk.SVC)
@pytest.mark.parametrize("absent", "abc")
@pytest.mark.parametrize("through", ["sample_weight", "class_weight"])
def test_a_class_without_weight_is_never_predicted(make, absent, through):
    X, codes = three_classes()
    y = np.array(list("abc"))[codes]
    kept = y != absent
    if through == "sample_weight":
        model = make(kk.RBF()).fit(X, y, sample_weight=kept)
    else:
        model = make(kk.RBF(), class_weight={absent: 0}).fit(X, y)
    assert set(model.predict(X)) == set("abc") - {absent}
    assert_array_equal(model.predict(X), make(kk.RBF()).fit(X[kept], y[kept]).predict(X))
    assert model.score(X[kept], y[kept]) > 0.9


@each()
@each_container
@pytest.mark.parametrize("kernel", [kk.RBF(), kk.RBF(gamma=0.2).standardized()], ids=repr)
def test_whole_weights_repeat_rows(make, container, kernel):
    X, y = blobs(60)
    X, weights = X * [1, 2, 3, 4, 5], np.random.default_rng(0).integers(4, size=60)
    repeated = np.repeat(X, weights, axis=0)
    if kernel == kk.RBF():
        deviation = np.sqrt(repeated.var(axis=0).sum())
    else:
        deviation = np.sqrt(5) * repeated.std(axis=0)
    K = rbf(X / deviation, repeated / deviation, 1)
    expected = oracles.reference_outputs(make, K.repeat(weights, axis=0), y.repeat(weights), K)
    for model in (
        make(kernel).fit(container(X), y, sample_weight=weights),
        make(kernel).fit(container(repeated), y.repeat(weights)),
    ):
        assert_allclose(outputs(model, X), expected, atol=1e-6)


@pytest.mark.parametrize("kind", oracles.SOLVERS)
@pytest.mark.parametrize(
    ("rows", "value", "cause"),
    [(4, -1, "negative.*row 4"), (4, np.nan, "NaN.*row 4"), (4, np.inf, "inf"), (..., 0, "zero")],
)
def test_bad_weights_are_named(kind, rows, value, cause):
    weights = np.ones(200)
    weights[rows] = value
    with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
        kind().fit(*blobs(), sample_weight=weights)


def test_bad_labels_are_named():
    X, y = blobs()
    with pytest.raises(ValueError, match="1 class"):
        kk.SVC().fit(X, np.ones(200))
    with pytest.raises(ValueError, match="1 class with any weight"):
        kk.SVC().fit(X, y, sample_weight=y > 0)
    with pytest.raises(ValueError, match="continuous"):
        kk.SVC().fit(X, X[:, 0])


@pytest.mark.parametrize(
    ("names", "holder"),
    [
        (["yes", "no"], list),
        (["yes", "no"], np.array),
        (["yes", "no"], pd.Series),
        (["yes", "no"], pd.Categorical),
        (["yes", "no"], lambda y: pl.Series(y, dtype=pl.Categorical)),
        ([True, False], np.array),
        ([True, False], lambda y: pd.Series(y, dtype="boolean")),
        ([2**62 + 1, 2**62], np.array),
        ([7, -3], pd.Categorical),
    ],
)
def test_labels_come_back_as_they_went_in(names, holder):
    X, y = blobs()
    labels = holder([names[int(sign > 0)] for sign in y])
    predicted = kk.SVC(tol=1e-8).fit(X, labels).predict(X).tolist()
    assert predicted == [names[int(sign > 0)] for sign in kk.SVC(tol=1e-8).fit(X, y).predict(X)]
    assert {type(label) for label in predicted} == {type(names[0])}


@each(kk.SVC)
def test_a_class_of_one_row(make):
    X, y = blobs()
    X[5], y[5] = 4, 9
    model = make(kk.RBF(gamma=0.2), C=10).fit(X, y)
    assert_array_equal(np.flatnonzero(model.predict(X) == 9), [5])
    assert oracles.kkt_gap(model, rbf(X, X), y) <= model.tol


@each(kk.SVC)
@pytest.mark.parametrize("count", [3, 6])
def test_tied_votes_do_not_depend_on_names(make, count):
    X, new = blobs(60)[0], blobs(1000, seed=1)[0]
    y = np.arange(60) % count
    model = make(kk.RBF(gamma=0.2), C=10).fit(X, y)
    predicted, scores = model.predict(new), model.decision_function(new)
    votes = np.sort(scores.round(), axis=1)
    assert np.count_nonzero(votes[:, -1] == votes[:, -2]) >= 5
    assert_array_equal(predicted, scores.argmax(axis=1))
    for names in np.arange(count)[::-1], np.roll(np.arange(count), 1):
        renamed = make(kk.RBF(gamma=0.2), C=10).fit(X, names[y])
        assert_array_equal(renamed.predict(new), names[predicted])


@each(kk.SVC)
def test_intercept_without_a_free_support_vector(make):
    X, y = blobs()[0], np.tile([-1, 1], 100)
    for C, weight in itertools.product([1e-3, 1e-6], [1, 0.1]):
        model = make(kk.RBF(gamma=0.2), C=C).fit(X, y, sample_weight=np.full(200, weight))
        assert_allclose(np.abs(model.dual_coef_), np.full((1, 200), C * weight))
        residual = y - rbf(X, X) @ (C * weight * y)
        middle = (residual[y < 0].max() + residual[y > 0].min()) / 2
        assert model.intercept_[0] == pytest.approx(middle, abs=1e-12)
