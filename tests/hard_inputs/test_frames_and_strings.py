"""Frames, categories and strings in every container, and in every learner."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kernelkit as kk
from tests.expressions import assert_close
from tests.tables import LEARNERS, MIXED, counted, fit_and_apply, mixed_terms, people, substrings

(FRAME, TARGET), NEW = people(40), people(9, seed=1)[0]
TEXT = ["job", "housing", "note"]
each_learner = pytest.mark.parametrize("learner", LEARNERS)


def polars(frame):
    return pl.DataFrame(frame.to_dict("list"))


FRAMES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda frame: frame.astype(dict.fromkeys(TEXT, "category")),
    "dictionary": lambda frame: frame.astype(
        dict.fromkeys(TEXT, pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string())))
    ),
    "indexed": lambda frame: frame.set_axis([7] * len(frame)),
    "polars": polars,
    "polars categorical": lambda frame: polars(frame).cast(dict.fromkeys(TEXT, pl.Categorical)),
    "polars decimal": lambda frame: polars(frame).cast({"age": pl.Decimal(10, 2)}),
    "pyarrow": lambda frame: pa.table(frame.to_dict("list")),
}
COLUMNS = {
    "list": list,
    "tuple": tuple,
    "nested": lambda values: [[value] for value in values],
    "objects": lambda values: np.array(values, dtype=object),
    "StringDType": lambda values: np.array(values, dtype=np.dtypes.StringDType(na_object=None)),
    "pandas": pd.Series,
    "nullable": lambda values: pd.Series(values, dtype="string"),
    "arrow": lambda values: pd.Series(values, dtype=pd.ArrowDtype(pa.string())),
    "categorical": lambda values: pd.Series(values, dtype="category"),
    "Categorical": pd.Categorical,
    "polars": pl.Series,
    "polars enum": lambda values: pl.Series(values, dtype=pl.Enum(sorted(set(values) - {None}))),
}


@each_learner
def test_every_frame_gives_the_model_of_the_matrix(learner, path):
    K, K_new = (sum(mixed_terms(rows, FRAME).values()) for rows in (FRAME, NEW))
    expected = fit_and_apply(learner, kk.Precomputed(), K, TARGET, K_new)
    shuffled = NEW[NEW.columns[::-1]].assign(extra=np.nan)
    train = FRAME.assign(seen=pd.Timestamp("2020-01-01"), unused=np.inf)
    kinds = list(FRAMES.values())
    for first, second in zip(kinds, kinds[1:] + kinds[:1], strict=True):
        found = fit_and_apply(learner, MIXED, first(train), TARGET, second(shuffled))
        assert_close(found, expected, 1e-6)


@each_learner
def test_every_column_of_strings_gives_the_model_of_the_matrix(learner, path):
    train, new = list(FRAME.note), list(NEW.note)
    K, K_new = (counted(substrings, rows, train, 3) for rows in (train, new))
    expected = fit_and_apply(learner, kk.Precomputed(), K, TARGET, K_new)
    for kind in [*COLUMNS.values(), np.array]:
        found = fit_and_apply(learner, kk.Spectrum(), kind(train), TARGET, kind(new))
        assert_close(found, expected, 1e-6)


@pytest.mark.parametrize("kind", COLUMNS)
def test_unseen_missing_and_recoded_categories(kind, path):
    new = COLUMNS[kind]([None, "z", "b", "None", "nan", ""])
    expected = np.zeros((6, 3))
    expected[0, 2] = expected[2, 1] = 1
    for other in COLUMNS.values():
        np.testing.assert_array_equal(kk.Overlap()(new, other(["a", "b", None])), expected)


@each_learner
def test_a_learner_treats_unseen_categories_alike(learner, path):
    train = FRAME.assign(job=FRAME.job.where(FRAME.job != "cook"))
    new = NEW.iloc[[0] * 4].assign(job=["poet", "judge", None, "nurse"])
    found = fit_and_apply(learner, MIXED, train, TARGET, new)
    expected = fit_and_apply(learner, MIXED, FRAME, TARGET, new.fillna("cook"))
    assert_close(found, expected, 1e-6)
    assert_close(found[0], found[1])
    assert np.abs(found[0] - found[2]).max() > 1e-3


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1, 0, None], dtype="Int8"),
        pd.Series([True, False, None], dtype="boolean"),
        pd.Series([True, False, None], dtype="bool[pyarrow]"),
        pd.Series([1, 0, None], dtype="category"),
        pd.Series([Decimal(1), Decimal(0), None], dtype="category"),
        pd.Series([1.0, -0.0, np.nan]),
        pl.Series([True, False, None]),
        pl.Series([1, 0, None]),
    ],
)
def test_numbers_as_categories_match_by_value(column):
    found = kk.Overlap()(column.to_frame(), [[1.0], [0.0], [np.nan]])
    np.testing.assert_array_equal(found, np.eye(3))


def test_dates_as_categories_match_by_value():
    days = [datetime.datetime(2020, 1, 1), datetime.datetime(2020, 1, 1, 6), None]
    arrays = [np.array(days, dtype=f"datetime64[{unit}]")[:, None] for unit in ("s", "ns")]
    dates = pl.Series([datetime.date(2020, 1, 1)])
    for column in [pd.Series(days), pl.Series(days), *arrays]:
        np.testing.assert_array_equal(kk.Overlap()(column, pd.Series(days)), np.eye(3))
        np.testing.assert_array_equal(kk.Overlap()(dates, column), [[1, 0, 0]])
    aware = pd.Series(days).dt.tz_localize("UTC")
    elsewhere = aware.dt.tz_convert(datetime.timezone(datetime.timedelta(hours=9)))
    np.testing.assert_array_equal(kk.Overlap()(aware, elsewhere), np.eye(3))


def test_durations_as_categories_match_by_value():
    spans = [datetime.timedelta(days=1), datetime.timedelta(seconds=-1), None]
    for column in (pl.Series(spans), np.array(spans, dtype="timedelta64[ns]")[:, None]):
        np.testing.assert_array_equal(kk.Overlap()(column, pd.Series(spans)), np.eye(3))


def test_long_identifiers_are_never_confused():
    identifiers = [2**53, 2**53 + 1]
    with pytest.raises(ValueError, match="pass them as strings"):
        kk.Overlap()(np.array(identifiers)[:, None])
    found = kk.Overlap()(pd.Series(identifiers, dtype="category"))
    np.testing.assert_array_equal(found, np.eye(2))


def with_income(value):
    incomes = list(FRAME.income)
    incomes[3] = incomes[30] = value
    return FRAME.assign(income=incomes)


@each_learner
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (FRAME.drop(columns="job"), 'column "job" is missing'),
        (with_income("1,5"), "column \"income\" is not numeric: row 3 holds '1,5'"),
        (with_income("1,5").astype({"income": str}), "column \"income\" .* row 3 holds '1,5'"),
        (with_income(np.nan), r'column "income" has 2 missing .* row 3\)'),
        (with_income(np.nan).convert_dtypes(), r'"income" has 2 missing .* row 3\)'),
        (FRAMES["arrow"](with_income(np.nan)), r'"income" has 2 missing .* row 3\)'),
        (polars(with_income(np.nan)).fill_nan(None), r'"income" has 2 missing .* row 3\)'),
        (with_income(np.inf), r'column "income" has 2 infinite .* row 3\)'),
        (FRAME.assign(age=pd.Timestamp("2020-01-01")), 'column "age" .* row 0 .* such as days'),
        (polars(FRAME).cast({"age": pl.Date}), 'column "age" .* row 0 .* such as days'),
        (FRAME.assign(note=FRAME.note.where(FRAME.index < 5)), 'row 5 of column "note" is missing'),
        (FRAME[:0], "no rows"),
        (polars(FRAME)[:0], "no rows"),
    ],
)
def test_errors_name_the_column_and_the_row(learner, bad, message):
    for train, new in [(bad, NEW), (FRAME, bad)]:
        with pytest.raises(ValueError, match=message):
            fit_and_apply(learner, MIXED, train, TARGET, new)


@each_learner
def test_an_array_follows_a_frame_by_position(learner):
    expected = fit_and_apply(learner, MIXED, FRAME, TARGET, NEW)
    assert_close(fit_and_apply(learner, MIXED, FRAME, TARGET, NEW.to_numpy()), expected)
    with pytest.raises(ValueError, match=r"4 features, but .* 5"):
        fit_and_apply(learner, MIXED, FRAME, TARGET, NEW.to_numpy()[:, :4])


@pytest.mark.parametrize("kind", ["nullable", "arrow", "polars"])
def test_a_frame_of_numbers_alone_names_its_gaps(kind):
    frame = FRAMES[kind](with_income(np.nan)[["age", "income"]])
    with pytest.raises(ValueError, match=r'"income" has 2 missing .* row 3\)'):
        kk.RBF()(frame)


@each_learner
def test_a_model_outlives_pickling_and_changes_to_its_frame(learner):
    frame, kernel = FRAME.astype(object), MIXED + kk.Subsequence().on("note")
    model = learner(kernel).fit(frame, TARGET > 0)
    method = "reconstruction_error" if learner is kk.KernelPCA else "explain"
    before = getattr(model, method)(NEW)
    frame.iloc[:, 2:] = "changed"
    np.testing.assert_equal(getattr(pickle.loads(pickle.dumps(model)), method)(NEW), before)
