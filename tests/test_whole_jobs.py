"""Whole jobs on public data, against results from NumPy and scikit-learn on stored matrices."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_validate

import kernelkit as kk
from tests.datasets import load, locate


def errors_on_every_fifth_row(model, X, y):
    test = np.arange(len(y)) % 5 == 0
    return (model.fit(X[~test], y[~test]).predict(X[test]) != y[test]).sum(), test.sum()


def test_german_credit():
    frame = pd.read_csv(locate("german_credit.csv"))
    y = frame.pop("class")
    numbers = list(frame.select_dtypes("number"))
    others = [name for name in frame if name not in numbers]
    kernel = kk.RBF().on(numbers).standardized() + kk.Overlap().on(others)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_validate(kk.SVC(kernel), frame, y, cv=folds, scoring=["roc_auc", "accuracy"])
    assert scores["test_roc_auc"].mean() == pytest.approx(0.7873, abs=2e-4)
    assert scores["test_accuracy"].mean() == pytest.approx(0.760, abs=1.1e-3)


def test_sms_spam():
    frame = pd.read_csv(locate("sms_spam.tsv"), sep="\t", quoting=3)
    model = kk.SVC(kk.Spectrum(length=3).normalized(), C=10)
    assert errors_on_every_fifth_row(model, frame.text, frame.label) == (18, 1115)


def test_splice_dna():
    frame = pd.read_csv(locate("splice_dna.csv"))
    bases = np.array([list(sequence) for sequence in frame.sequence])
    model = kk.SVC(kk.Overlap() ** 3, C=10)
    assert errors_on_every_fifth_row(model, bases, frame.label) == (22, 638)


def smooth(length):
    return kk.RBF(gamma=1 / (2 * length**2))


FOUR_PARTS = (
    66**2 * smooth(67)
    + 2.4**2 * smooth(90) * kk.Periodic(length_scale=1.3)
    + 0.66**2 * kk.RationalQuadratic(alpha=0.78, length_scale=1.2)
    + 0.18**2 * smooth(0.134)
)


@pytest.mark.parametrize(
    ("kernel", "alpha", "expected"),
    [(smooth(30) + kk.Periodic(), 0.01, 1.2261), (FOUR_PARTS, 0.0361, 1.3941)],
    ids=["two parts", "four parts"],
)
def test_co2(kernel, alpha, expected):
    frame = pd.read_csv(locate("co2.csv"))
    past, future = frame[frame.year < 1992], frame[frame.year >= 1992]
    model = kk.KernelRidge(kernel, alpha=alpha).fit(past[["year"]], past.ppm)
    misses = model.predict(future[["year"]]) - future.ppm
    assert np.sqrt(np.mean(misses**2)) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("kernel", "components", "expected"),
    [(kk.RBF(gamma=1 / 256), 256, 0.078), (kk.Linear(), 64, 0.104)],
    ids=["rbf", "linear"],
)
def test_usps_denoising(kernel, components, expected):
    data = load("usps")
    clean = data.X_test[:500]
    noisy = clean + 0.5 * np.random.default_rng(0).standard_normal(clean.shape)
    model = kk.KernelPCA(kernel, n_components=components).fit(data.X[:2000])
    restored = model.inverse_transform(model.transform(noisy))
    assert np.mean((restored - clean) ** 2) == pytest.approx(expected, abs=1e-3)
