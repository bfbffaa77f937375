"""Frames with any labels, rows as dicts, and targets in unusual types."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kernelkit as kk
from tests.expressions import assert_close

X = np.random.default_rng(0).standard_normal((30, 3)) * [1, 3, 9]
Y = np.sin(X[:, 0]) + X[:, 1]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
MIXED = FRAME.assign(job=["cook", "pilot", None] * 10, note="unread")
KERNEL = kk.RBF().standardized() + kk.Linear()
EXPECTED = kk.KernelRidge(KERNEL).fit(X, Y).predict(X)

LABELS = {
    "default": range(3),
    "permuted": [2, 0, 1],
    "years": [1990, 2000, 2010],
    "floats": [0.5, 1.0, 1.5],
    "dates": pd.date_range("2020-01-01", periods=3),
    "tuples": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    "mixed": ["a", 1, 2.5],
}
FRAMES = {
    "record batch": lambda frame: pa.RecordBatch.from_pandas(frame),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=2),
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "dicts": lambda frame: frame.to_dict("records"),
}


@pytest.mark.parametrize("labels", LABELS)
def test_any_labels_are_matched(labels, tmp_path):
    frame = pd.DataFrame(X, columns=LABELS[labels])
    model = kk.KernelRidge(KERNEL).fit(frame, Y)
    kk.save(model, tmp_path / "model.kk")
    for each in (model, kk.load(tmp_path / "model.kk")):
        for new in (frame.iloc[:, [1, 2, 0]], frame.iloc[:, ::-1].to_dict("records"), X):
            assert_close(each.predict(new), EXPECTED, 1e-9)
    with pytest.raises(ValueError, match=r"is missing|2 features"):
        model.predict(frame.iloc[:, 1:])


@pytest.mark.parametrize("kind", FRAMES)
def test_any_frame_is_matched_by_label(kind):
    make = FRAMES[kind]
    model = kk.KernelRidge(KERNEL).fit(make(FRAME), Y)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_close(model.predict(make(FRAME[["c", "a", "b"]])), EXPECTED, 1e-9)
    search = kk.KernelSearchCV(kk.KernelRidge(KERNEL), {"alpha": [1.0]}, cv=2).fit(make(FRAME), Y)
    assert_close(search.predict(make(FRAME[["c", "a", "b"]])), EXPECTED, 1e-6)


def test_default_labels_beside_names_go_by_position():
    for train, new in [(FRAME, pd.DataFrame(X)), (pd.DataFrame(X), FRAME)]:
        assert_close(kk.KernelRidge(KERNEL).fit(train, Y).predict(new), EXPECTED, 1e-9)
    assert not hasattr(kk.KernelRidge().fit(pd.DataFrame(X), Y), "feature_names_in_")


@pytest.mark.parametrize(
    ("labels", "choice"),
    [
        ("default", 1),
        ("years", 2000),
        ("years", 1),
        ("permuted", "0"),
        ("floats", "1"),
        ("dates", pd.Timestamp("2020-01-02")),
        ("dates", "2020-01-02"),
        ("tuples", [("a", 2)]),
    ],
)
def test_a_column_is_chosen_by_its_label(labels, choice):
    frame = pd.DataFrame(X, columns=LABELS[labels])
    assert_close(kk.Linear().on(choice)(frame), np.outer(X[:, 1], X[:, 1]))


def test_a_number_that_is_a_label_and_another_position_is_refused():
    with pytest.raises(ValueError, match=r'ambiguous: write "1" for .* or "0" for .* position 1'):
        kk.SVC(kk.RBF().on(1)).fit(pd.DataFrame(X, columns=[2, 0, 1]), Y > 0)


def test_one_row_as_a_dict_or_a_series():
    kernel = kk.RBF().on("a", "b") + kk.Overlap().on("job")
    for frame, k in [(MIXED, kernel), (FRAME, KERNEL), (pd.DataFrame(X), KERNEL)]:
        model = kk.KernelRidge(k).fit(frame, Y)
        for position in range(3):
            row, expected = frame.iloc[position], model.predict(frame)[[position]]
            assert_close(model.predict(row), expected)
            assert_close(model.predict(row[::-1].to_dict()), expected)
    with pytest.raises(ValueError, match='column "job" is missing'):
        kk.KernelRidge(kernel).fit(MIXED, Y).predict({"a": 1, "b": 2})
    with pytest.raises(ValueError, match="fitted without column names"):
        kk.KernelRidge().fit(X, Y).predict({"a": 1, "b": 2, "c": 3})


def test_a_column_is_not_taken_for_a_row():
    frame = pd.DataFrame(X)
    assert_close(kk.KernelRidge(KERNEL).fit(X, Y).predict(FRAME.iloc[0]), EXPECTED[:1])
    with pytest.raises(ValueError, match="Expected a 2D array"):
        kk.KernelRidge().fit(frame, Y).predict(frame[0])
    with pytest.raises(ValueError, match=r'column "job" holds objects \(list'):
        kk.KernelRidge(kk.Overlap().on("job")).fit(MIXED, Y).predict(MIXED.to_dict("list"))


def test_integers_of_128_bits():
    frame = pl.from_pandas(FRAME).with_columns(id=pl.Series(range(30), dtype=pl.Int128))
    assert_close(kk.Linear().on("a")(frame.with_columns(note=pl.lit("x"))), X[:, :1] * X[:, 0])
    assert_close(kk.KernelRidge(KERNEL.on("a", "b", "c")).fit(frame, Y).predict(frame), EXPECTED)
    assert_close(kk.Linear().on("id")(frame), np.outer(range(30), range(30)))


@pytest.mark.parametrize("settings", [{}, {"rank": 5}], ids=["exact", "landmarks"])
@pytest.mark.parametrize(
    "kernel", [kk.RBF(), kk.RBF().on("a", "b") + kk.Linear().on("c")], ids=repr
)
def test_all_columns_with_gaps_are_named(kernel, settings):
    bad = FRAME.copy()
    bad.iloc[3, 0] = bad.iloc[5:7, 2] = np.nan
    for train, new in [(bad, FRAME), (FRAME, bad)]:
        with pytest.raises(ValueError, match=r'"a" has 1 missing .* more in column "c" \(2\)$'):
            kk.KernelRidge(kernel, **settings).fit(train, Y).predict(new)


SPANS = np.arange(1, 31).astype("m8[s]")
SPANS[4] = np.timedelta64("NaT", "s")


@pytest.mark.parametrize(
    "times",
    [
        SPANS,
        np.datetime64("2020-01-01") + SPANS,
        np.fromiter(SPANS, dtype=object),
        pd.Series(SPANS),
        pd.Series(np.datetime64("2020-01-01") + SPANS).dt.tz_localize("UTC"),
        pl.Series(SPANS.astype("m8[ms]")),
    ],
)
def test_a_missing_time_is_refused(times):
    for model in (kk.KernelRidge(), kk.KernelRidge(rank=5), kk.SVR(), kk.SVC()):
        with pytest.raises(ValueError, match=r"NaT.* row 4"):
            model.fit(X, times)
    with pytest.raises(ValueError, match=r"sample_weight contains NaT .* row 4"):
        kk.SVR().fit(X, Y, sample_weight=times)


@pytest.mark.parametrize(
    "labels",
    [
        (Y > 0).astype(int).astype(object),
        (Y > 0).astype(object),
        np.where(Y > 0, "up", "down").astype(np.dtypes.StringDType()),
    ],
)
def test_labels_of_any_dtype(labels):
    expected = kk.SVC().fit(X, Y > 0).score(X, Y > 0)
    assert kk.SVC().fit(X, labels).score(X, labels) == expected
    grid = {"C": [1, 3]}
    expected = kk.KernelSearchCV(kk.SVC(), grid).fit(X, Y > 0).best_score_
    assert kk.KernelSearchCV(kk.SVC(), grid).fit(X, labels).best_score_ == expected
    search = kk.KernelSearchCV(kk.SVC(), grid, scoring="accuracy").fit(X, labels)
    assert search.score(X, labels) == search.best_estimator_.score(X, labels)


def test_several_labels_a_row_are_refused_with_the_cure():
    for labels in (X > 0, [[1], [1, 2]] * 15, pd.Series([{1}, {1, 2}] * 15)):
        with pytest.raises(ValueError, match=r"multi-label .* OneVsRestClassifier"):
            kk.SVC().fit(X, labels)
