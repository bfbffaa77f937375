"""Kernels on strings and categories, against brute-force counts."""

import pickle

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.gram.backends.cpu import subsequence
from tests.expressions import assert_close
from tests.tables import (
    LEARNERS,
    MIXED,
    counted,
    fit_and_apply,
    mixed_terms,
    people,
    random_strings,
    subsequences,
    substrings,
)


@pytest.mark.parametrize("length", [1, 2, 3, 4, 7])
def test_spectrum_counts_substrings(length, path):
    texts = [*random_strings(np.random.default_rng(0), 40, 30, "a🙂"), "\0a\0\0", "\ud800aé", ""]
    expected, kernel = counted(substrings, texts, texts, length), kk.Spectrum(length=length)
    assert np.triu(expected, 1).any()
    np.testing.assert_array_equal(kernel(texts), expected)
    np.testing.assert_array_equal(kernel(texts[:7], texts[5:]), expected[:7, 5:])
    np.testing.assert_array_equal(kernel.diag(texts), expected.diagonal())


@pytest.mark.parametrize(("length", "decay"), [(1, 0.3), (2, 1.0), (3, 0.5), (5, 0.9)])
@pytest.mark.parametrize("task_cells", [5e6, 200])
def test_subsequence_counts_subsequences(length, decay, task_cells, monkeypatch):
    monkeypatch.setattr(subsequence, "SUBSEQUENCE_TASK_CELLS", task_cells)
    texts = [*random_strings(np.random.default_rng(1), 70, 9), "\0\0a\0\0", ""]
    expected = counted(subsequences, texts, texts, length, decay)
    kernel = kk.Subsequence(length=length, decay=decay)
    assert np.triu(expected, 1).any()
    assert_close(kernel(texts), expected)
    assert_close(kernel(texts[:19], texts[5:]), expected[:19, 5:])
    assert_close(kernel.diag(texts), expected.diagonal())


def test_the_example_of_lodhi_and_others():
    """Their four words, with k(car, cat) = λ⁴ and k(car, car) = 2λ⁴ + λ⁶."""
    decay, words = 0.4, ["cat", "car", "bat", "bar"]
    kernel = kk.Subsequence(length=2, decay=decay)
    shared = np.array([[0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0]])
    assert_close(kernel(words), decay**4 * shared + (2 * decay**4 + decay**6) * np.eye(4))
    assert kernel.normalized()(words)[0, 1] == pytest.approx(1 / (2 + decay**2))


@pytest.mark.parametrize("kernel", [kk.Spectrum(), kk.Subsequence()], ids=repr)
def test_short_strings_give_zero(kernel, path):
    matrix = kernel.normalized()(["", "é", "🙂🙂", "🙂🙂🙂", "été"])
    assert_close(matrix, np.diag([0.0, 0, 0, 1, 1]))
    assert not kernel.normalized()(["", ""]).any()
    assert not kernel(["", "ab"], ["abc"]).any()
    assert not kernel(["abc"], [""]).any()


@pytest.mark.parametrize("kind", [kk.Spectrum, kk.Subsequence])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["abc", None], "row 1 .* is missing"),
        ([np.nan, "abc"], "row 0 .* is missing"),
        (["abc", 7], "row 1 .* not a string"),
        ([["a", "b"]], "one column of text"),
    ],
)
def test_what_is_not_text_is_refused(kind, X, message):
    with pytest.raises(ValueError, match=message):
        kind()(X)


def test_the_limit_on_length():
    assert kk.Subsequence(length=1, decay=1)(["a" * 10_000], ["a"]) == 10_000
    with pytest.raises(ValueError, match=r"row 1 .* 10,001 characters"):
        kk.Subsequence()(["a", "a" * 10_001])


def test_text_composes_with_numbers(path):
    train, new = people(40)[0], people(9, seed=1)[0]
    terms = mixed_terms(new, train)
    gaps = counted(subsequences, new.note, train.note, 2, 0.5, normalized=True)
    money, life, notes = MIXED.terms
    kernel = money * (life + 1) ** 2 + notes.exp() * kk.Subsequence(length=2).normalized().on(
        "note"
    )
    expected = terms["money"] * (terms["life"] + 1) ** 2 + np.exp(terms["spectrum"]) * gaps
    for each in (kernel, kernel.standardized()):
        resolved = pickle.loads(pickle.dumps(each.resolve(train)))
        assert_close(resolved(new, train), expected)
        assert_close(resolved.matmul(new, train, np.arange(40)), expected @ np.arange(40))


@pytest.mark.parametrize("learner", LEARNERS)
def test_weights_are_repeats_and_order_is_nothing(learner, path):
    (frame, target), new = people(40), people(9, seed=1)[0]
    kernel = MIXED + kk.Subsequence().normalized().on("note")
    frame.loc[1:5, ["age", "income", "job", "housing"]] = (
        30,
        1e4,
        "cook",
        "own",
    )  # only text differs
    target = np.sign(target) if learner is kk.SVC else target
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, 40)
    rows = rng.permutation(np.arange(40).repeat(weights))

    def outputs(X, y, sample_weight=None):
        model = learner(kernel, tol=1e-9).fit(X, y, sample_weight)
        names = ("decision_function", "predict", "transform")
        return next(getattr(model, name) for name in names if hasattr(model, name))(new)

    weighted = outputs(frame, target, weights)
    assert_close(outputs(frame.iloc[rows], target[rows]), weighted, 1e-7)
    assert np.abs(outputs(frame, target) - weighted).max() > 0.01


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("count", [60, 900])
def test_a_fit_compares_two_strings_once(learner, count, monkeypatch):
    blocks, block = [], subsequence.CommonSubsequences.block

    def counting(self, x, y):
        blocks.append((len(x), len(y), x is y))
        return block(self, x, y)

    monkeypatch.setattr(subsequence.CommonSubsequences, "block", counting)
    texts = [f"{number * 7919:b}"[-11:] + f"{number}" for number in range(count)]
    learner(kk.Subsequence().normalized()).fit(texts, np.arange(count) % 3)
    assert blocks == [(count, count, True)]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("count", [60, 900])
def test_a_fit_asks_a_function_for_an_entry_once(learner, count):
    calls = np.zeros((count, count), dtype=int)

    def counting(X, Y):
        calls[np.ix_(X[:, 0].astype(int), Y[:, 0].astype(int))] += 1
        return np.exp(-np.abs(X - Y.T) / 5)

    X = np.arange(count)[:, None]
    learner(kk.Function(counting, mercer=True)).fit(X, np.arange(count) // 7 % 3)
    assert (calls + calls.T).min() >= 1
    assert calls.max() == 1


@pytest.mark.parametrize("learner", LEARNERS)
def test_strings_with_no_features_give_a_constant_model(learner, path):
    outputs = fit_and_apply(
        learner, kk.Spectrum(), ["", "a", "b", "ab"], np.arange(4.0), ["abc", ""]
    )
    np.testing.assert_allclose(outputs[0], outputs[1], equal_nan=False)
