"""Objects that print alike, and ids whose type changes."""

import dataclasses
import datetime
import enum
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest

import kernelkit as kk
from tests.expressions import assert_close

VALUES = np.random.default_rng(0).standard_normal(30)


class Graph:
    def __init__(self, size):
        self.size = size

    def __repr__(self):
        return "a graph"


@dataclasses.dataclass(frozen=True, repr=False)
class Code(Graph):
    size: float


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


def column(values):
    return np.fromiter(values, dtype=object)[:, None]


def long_array(value):
    return np.r_[np.zeros(600), value, np.zeros(599)]


#: How to hide a number in an object, and how to read it back.
HOLDERS = {
    "plain": (Graph, lambda graph: graph.size),
    "frozen": (Code, lambda code: code.size),
    "array": (long_array, lambda array: array[600]),
    "nested": (lambda value: [(Graph(value),)], lambda nested: nested[0][0].size),
    "dict": (lambda value: {"a": long_array(value)}, lambda mapping: mapping["a"][600]),
}


@pytest.mark.parametrize("settings", [{}, {"rank": 30}], ids=["exact", "landmarks"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_objects_that_print_alike_stay_apart(holder, settings):
    hide, read = HOLDERS[holder]

    def numbers(rows):
        return np.array([[read(row[0])] for row in rows])

    rbf, y = kk.RBF(gamma=30), np.sin(VALUES)
    K = np.exp(-30 * np.square(VALUES[:, None] - VALUES))
    expected = K @ np.linalg.solve(K + np.eye(30), y)
    for kernel in (rbf.after(numbers), kk.Function(lambda X, Y: rbf(numbers(X), numbers(Y)))):
        model = kk.KernelRidge(kernel, fit_intercept=False, **settings)
        X, again = (column(map(hide, VALUES)) for _ in range(2))
        found = model.fit(X, y).predict(X)
        assert_close(found, expected, 1e-4)
        np.testing.assert_array_equal(model.fit(again, y).predict(X), found)


def test_overlap_compares_objects_as_python_does():
    graph = Graph(1)
    values = [
        *(graph, graph, Graph(1), Code(1), Code(1.0), Code(-1), Code(-2), Colour.RED, Colour.BLUE),
        *((1, "a"), (1.0, "a"), "(1, 'a')", [1, "a"], [1, "a"], {"a": 1, "b": 2}, {"b": 2, "a": 1}),
        *(PurePosixPath("a"), PurePosixPath("a"), PurePosixPath("b"), "a", None, {1}, {2}),
    ]
    expected = [[a == b for b in values[::-1]] for a in values]
    np.testing.assert_array_equal(kk.Overlap()(column(values), column(values[::-1])), expected)
    arrays = column(map(long_array, [1, 2, 1]))
    np.testing.assert_array_equal(kk.Overlap()(arrays), [[1, 0, 1], [0, 1, 0], [1, 0, 1]])


IDS = pd.Series(np.arange(40) % 8)
DAYS = IDS.map(lambda day: datetime.date(2020, 1, day + 1))


@pytest.mark.parametrize("settings", [{}, {"rank": 8}], ids=["exact", "landmarks"])
@pytest.mark.parametrize(
    ("one", "other", "kinds"),
    [
        (IDS, IDS.astype(str), ("int", "str")),
        (IDS.astype("category"), IDS.map("{:03}".format), ("int", "str")),
        (IDS, IDS.map("abcdefgh".__getitem__), ("int", "str")),
        (DAYS, DAYS.astype(str), ("date", "str")),
    ],
)
def test_ids_of_another_type_are_refused(one, other, kinds, settings):
    for train, new, names in [(one, other, kinds[::-1]), (other, one, kinds)]:
        model = kk.KernelRidge(kk.Overlap().on("shop"), **settings).fit(train.to_frame("shop"), IDS)
        with pytest.raises(ValueError, match='column "shop" holds .*{}.*{}'.format(*names)):
            model.predict(new.to_frame("shop")[:1])


def test_leading_gaps_hide_no_change_of_type():
    with pytest.raises(ValueError, match=r"holds text .* hold numbers"):
        kk.Overlap()(pd.Series([None, "1"]), pd.Series([None, 1], dtype="category"))


def test_missing_values_and_words_among_ids_are_not_refused():
    model = kk.KernelRidge(kk.Overlap(), alpha=1e-9).fit(
        column([1, 2, "other", None]), [1, 2, 3, 4]
    )
    found = [model.predict(column([value]))[0] for value in (1, "other", None)]
    assert_close(found, [1, 3, 4], 1e-6)
