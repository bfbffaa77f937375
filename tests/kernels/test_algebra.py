"""The operations on kernels, and kernels as values."""

import copy
import pickle

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import kernelkit as kk
from tests.expressions import NAMESPACE, assert_close, squared_distances

a, b, c = kk.RBF(gamma=0.5), kk.Polynomial(degree=2), kk.Linear()
X = np.random.default_rng(0).normal(1, [1, 2, 0.5], (12, 3))
Z = (X - X.mean(axis=0)) / X.std(axis=0)
A, B, C = np.exp(-0.5 * squared_distances(X, X)), (1 + X @ X.T) ** 2, X @ X.T

OPERATIONS = {
    "a + b": A + B,
    "a * b": A * B,
    "sum([a, b, c])": A + B + C,
    "3 * a": 3 * A,
    "a * 3": 3 * A,
    "0 * a + c": C,
    "np.float32(0.5) * a": A / 2,
    "np.int64(2) + a": A + 2,
    "a * np.float64(3)": 3 * A,
    "a / 4": A / 4,
    "a + 2": A + 2,
    "2 * (a + c)": 2 * (A + C),
    "(a + c) * b": (A + C) * B,
    "b * (a + c) * 2": 2 * (A + C) * B,
    "2 * ((a + c) * b)": 2 * (A + C) * B,
    "(2 * a) * (3 * c)": 6 * A * C,
    "c ** 1": C,
    "(a + c) ** 3": (A + C) ** 3,
    "(2 * a) ** 2": 4 * A**2,
    "(a ** 2) ** 3": A**6,
    "(2 * a).exp()": np.exp(2 * A),
    "(3 * b).normalized()": B / np.sqrt(np.outer(B.diagonal(), B.diagonal())),
    "c.on(0, 2)": X[:, [0, 2]] @ X[:, [0, 2]].T,
    "c.on(0).on(2, 1)": np.outer(X[:, 2], X[:, 2]),
    "c.standardized()": Z @ Z.T,
    "c.after(np.tanh)": np.tanh(X) @ np.tanh(X).T,
    "c.after(np.tanh).standardized()": np.tanh(Z) @ np.tanh(Z).T,
    "(2 * a).named('wide')": 2 * A,
}


@pytest.mark.parametrize("text", OPERATIONS)
def test_operation_has_its_meaning(text):
    assert_close(eval(text)(X), OPERATIONS[text])


@pytest.mark.parametrize("text", OPERATIONS)
def test_printed_kernel_builds_an_equal_one(text):
    for kernel in (eval(text), eval(text).resolve(X)):
        assert eval(repr(kernel), NAMESPACE) == kernel


@pytest.mark.parametrize(
    "text",
    [
        "RBF()",
        "RBF(gamma=(1.0, 2.0))",
        "0.7 * RBF(gamma=0.5) + 0.3 * Polynomial(degree=2)",
        "(Linear() + Cosine()) * Matern(nu=0.5)",
        "(Linear() * Cosine()) ** 2",
        "RBF().standardized().on('age', 'income').named('money')",
    ],
)
def test_kernel_prints_as_it_was_written(text):
    assert repr(eval(text, NAMESPACE)) == text


def test_kernels_are_equal_only_if_they_are_built_alike():
    first, second = ([eval(text) for text in ("a + b", *OPERATIONS)] for _ in range(2))
    assert first == second
    assert [*map(hash, first)] == [*map(hash, second)]
    different = [a, b, a + b, a * b, 2 * a, a**2, a.exp(), a.normalized(), a.on(0), a.on(1)]
    different += [a.named("x"), a.standardized(), kk.RBF(), kk.Laplacian(), kk.Chi2()]
    different += [a.after(np.tanh), a.after(np.exp), kk.Function(np.dot), kk.Function(np.inner)]
    assert len(set(different)) == len(different)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((a + b) + c, a + (b + c)),
        ((a * b) * c, a * (b * c)),
        (sum([a, b]), a + b),
        (sum([a]), a),
        (a / 2, 0.5 * a),
        (a.on([0, 2]), a.on(0, 2)),
        (a.on(np.array([0, 2])), a.on(0, 2)),
        (a.on(0, 2).standardized(), a.standardized().on(0, 2)),
        (kk.RBF(gamma=np.array([1, 2])), kk.RBF(gamma=[1.0, 2.0])),
        (kk.RBF(gamma=np.float32(0.5)), a),
    ],
)
def test_two_spellings_are_one_kernel(first, second):
    assert first == second
    assert hash(first) == hash(second)


def test_kernels_survive_pickling_and_copying():
    for kernel in map(eval, OPERATIONS):
        for other in (pickle.loads(pickle.dumps(kernel)), copy.deepcopy(kernel), clone(kernel)):
            assert other == kernel
            assert np.array_equal(other(X), kernel(X))


def test_kernels_are_immutable():
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        a.gamma = 2


def test_normalized_is_0_where_the_diagonal_is():
    assert_close(c.normalized()([[0, 0], [3, 4]]), [[0, 0], [0, 1]])


def test_columns_are_selected_by_name_and_the_rest_are_not_validated():
    frame = pd.DataFrame(X, columns=["u", "v", "w"]).assign(note="text", gap=np.nan)
    kernel = kk.RBF().on("w", "u").standardized() + c.on("v")
    assert_close(kernel(frame), (kk.RBF().on(2, 0).standardized() + c.on(1))(X))
