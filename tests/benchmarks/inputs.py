"""The rows that benchmark cases run on."""

import csv

import numpy as np
from scipy import sparse

from tests.datasets import Data, load, locate, standardized


def rows(name, count=None, *, std=False, csr=False):
    """A data set, or `count` seeded random rows of it with the rest as its test rows."""
    data = _DERIVED[name]() if name in _DERIVED else load(name)
    if count is not None:
        chosen, rest = np.split(np.random.default_rng(0).permutation(len(data.y)), [count])
        data = Data(data.X[chosen], data.y[chosen], data.X[rest], data.y[rest])
    if std:
        data = standardized(data)
    if data.X_test is None or not data.X_test.shape[0]:
        data = data._replace(X_test=data.X, y_test=data.y)
    if csr:
        data = data._replace(X=sparse.csr_matrix(data.X), X_test=sparse.csr_matrix(data.X_test))
    return data


def _above_median(name):
    data = load(name)
    return Data(data.X, (data.y > np.median(data.y)).astype(float))


def _with_test_rows(name):
    X, y, X_test, y_test = load(name)
    return Data(np.vstack([X, X_test]), np.concatenate([y, y_test]))


def _abalone():
    with locate("abalone.csv").open() as file:
        table = np.array([line[1:] for line in csv.reader(file)][1:], dtype=float)
    return Data(table[:, :-1], table[:, -1])


def _synthetic():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100_000, 8))
    return Data(X, np.sign(X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + 0.3 * rng.normal(size=len(X))))


_DERIVED = {
    "protein_classes": lambda: _above_median("protein_casp"),
    "california_classes": lambda: _above_median("california"),
    "kin40k_classes": lambda: _above_median("kin40k"),
    "svmguide1_whole": lambda: _with_test_rows("svmguide1"),
    "abalone": _abalone,
    "synthetic": _synthetic,
}
