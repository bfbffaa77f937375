"""`table_kernel` reads a table in any of its usual forms, and is a kernel like any other."""

import datetime
import io
import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import kernelkit as kk
from kernelkit.data.read import read_table
from kernelkit.learning.derivative import Derivative
from tests.raw_tables.frames import people

FRAME, TRUTH = people(60)
KERNEL = kk.table_kernel(FRAME)
MATRIX = KERNEL(FRAME)


def names_of(**columns):
    return kk.table_kernel(pd.DataFrame(columns)).feature_names


def test_features_follow_the_columns():
    calendar = ["", ": weekday", ": day of month", ": sine of year", ": cosine of year"]
    assert KERNEL.feature_names == [
        *("age", "income", "income: missing", "job", "member"),
        *(f"joined{part}" for part in calendar),
        *("note", "note: length", "income: linear", "note: text"),
    ]


def test_it_is_proved_and_prints_briefly():
    assert kk.check_mercer(KERNEL).verdict == "proved"
    assert np.linalg.eigvalsh(MATRIX).min() > 0
    wide = kk.table_kernel(np.random.default_rng(0).normal(size=(20, 2000)))
    skewed = kk.table_kernel(np.random.default_rng(0).lognormal(0, 2, (40, 300)))
    assert max(len(repr(KERNEL)), len(repr(wide)), len(repr(skewed))) < 800
    assert ".on(range(0, 300))" in repr(skewed)


def test_any_learner_takes_it_unlearned():
    frame, truth = people(300)
    new, new_truth = people(200, seed=1)
    kernel, middle = kk.table_kernel(frame), np.median(truth)
    assert kk.SVC(kernel).fit(frame, truth > middle).score(new, new_truth > middle) > 0.75
    assert np.isfinite(kk.KernelPCA(kernel).fit(frame).transform(new)).all()
    detector = kk.OneClassSVM(kernel, nu=0.1).fit(frame)
    odd = {
        **new.iloc[0],
        "age": 400,
        "income": -1e12,
        "job": "?",
        "note": "zzz",
        "joined": "1850-01-01",
    }
    assert detector.score_samples(odd)[0] < detector.score_samples(new).min()


def read_back(**options):
    return pd.read_csv(io.StringIO(FRAME.to_csv(index=False)), **options)


FORMS = {
    "polars": lambda: pl.from_pandas(FRAME),
    "lazy": lambda: pl.from_pandas(FRAME).lazy(),
    "arrow": lambda: pa.Table.from_pandas(FRAME),
    "nullable": FRAME.convert_dtypes,
    "objects": lambda: FRAME.astype(object),
    "array": FRAME.to_numpy,
    "dicts": lambda: FRAME.to_dict("records"),
    "categorical": lambda: FRAME.astype({"job": "category"}),
    "csv": read_back,
    "all text": lambda: read_back(dtype=str, keep_default_na=False),
    "padded text": lambda: read_back(dtype=str, keep_default_na=False).map("\xa0{} ".format),
    "word for missing": lambda: FRAME.assign(
        income=FRAME["income"].astype(object).fillna("unknown")
    ),
    "dates": lambda: FRAME.assign(joined=FRAME["joined"].dt.date),
    "slashes": lambda: FRAME.assign(joined=FRAME["joined"].dt.strftime("%Y/%m/%d")),
    "periods": lambda: FRAME.assign(joined=FRAME["joined"].dt.to_period("D")),
    "zone": lambda: FRAME.assign(joined=FRAME["joined"].dt.tz_localize("UTC").dt.tz_convert("EST")),
    "durations": lambda: FRAME.assign(age=pd.to_timedelta(FRAME["age"], "D")),
    "other units": lambda: FRAME.assign(age=FRAME["age"] + 1e9, income=FRAME["income"] * 1e200),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_one_matrix(form):
    X = FORMS[form]()
    assert_allclose(kk.table_kernel(X)(X), MATRIX, atol=1e-7)


@pytest.mark.parametrize("form", ["polars", "dicts", "csv", "all text", "zone"])
def test_new_rows_may_come_in_another_form(form):
    assert_allclose(KERNEL(FORMS[form](), FRAME), MATRIX, atol=1e-12)


def test_sparse_rows_equal_dense_ones():
    X = np.random.default_rng(0).poisson(0.5, (30, 4)).astype(float)
    assert_allclose(
        kk.table_kernel(sparse.csr_array(X))(sparse.csr_array(X)), kk.table_kernel(X)(X)
    )


@pytest.mark.parametrize(
    ("spell", "cure"),
    [
        (lambda k: f"{1000 * k + 0.5:,}", "thousands="),
        (lambda k: f"{k},5", "decimal="),
        (lambda k: f"${k}.99", "to_numeric"),
        (lambda k: f"{k}%", "to_numeric"),
        (lambda k: f"{k} kg", "to_numeric"),
        (lambda k: "12O" if k == 7 else str(k), "to_numeric"),
        (lambda k: f"{k % 28 + 1:02d}/{k % 12 + 1:02d}/2024", "format="),
        (lambda k: f"{k % 28 + 1}.{k % 12 + 1}.2024 10:30", "format="),
        (lambda k: f"March {k % 28 + 1}, 2024", "format="),
        (lambda k: f"{k % 28 + 1}-Mar-24", "format="),
        (lambda k: str(pd.Timedelta(hours=7 * k)), "to_timedelta"),
    ],
)
def test_unreadable_numbers_and_dates_name_the_column_and_the_cure(spell, cure):
    frame = pd.DataFrame({"x": range(80), "amount": [spell(k % 40) for k in range(80)]})
    with pytest.raises(ValueError, match=f'column "amount" seems to hold.*{cure}'):
        kk.table_kernel(frame)
    assert "amount" in kk.table_kernel(frame.astype({"amount": "category"})).feature_names


@pytest.mark.parametrize(
    ("column", "value"), [("age", "forty"), ("joined", "01/02/2024"), ("joined", 7)]
)
def test_a_new_value_of_the_wrong_kind_is_refused(column, value):
    rows = FRAME.head(3).astype({column: object})
    rows.loc[2, column] = value
    with pytest.raises(ValueError, match=f'column "{column}" holds .* row 2 has'):
        KERNEL(rows, FRAME)


def test_postal_codes_are_categories_whether_they_come_as_text_or_numbers():
    frame = pd.DataFrame({"code": ["01234", "01235", "99999"] * 2})
    kernel = kk.table_kernel(frame)
    matrix = kernel(pd.DataFrame({"code": [1234]}), frame)[0]
    assert matrix[0] > matrix[1] == pytest.approx(matrix[2])


@pytest.mark.parametrize("frequency", ["h", "D", "W", "M", "Q", "Y"])
def test_a_period_is_its_first_day_in_a_loaded_model_too(frequency, tmp_path):
    periods = pd.period_range("2020-01-06", periods=20, freq=frequency)
    frame, starts = pd.DataFrame({"when": periods}), pd.DataFrame({"when": periods.start_time})
    model = kk.KernelRidge(kk.table_kernel(frame)).fit(frame, np.arange(20))
    kk.save(model, tmp_path / "model.kk")
    assert model.kernel_ == kk.table_kernel(starts)
    assert_allclose(kk.load(tmp_path / "model.kk").predict(starts), model.predict(frame))


@pytest.mark.parametrize("frequency", ["W", "M", "Q"])
def test_weeks_months_and_quarters_as_text_are_dates(frequency):
    periods = pd.period_range("2020-01-06", periods=20, freq=frequency)
    assert kk.table_kernel(pd.DataFrame({"when": periods.astype(str)})) == kk.table_kernel(
        pd.DataFrame({"when": periods.start_time})
    )


@pytest.mark.parametrize(
    "levels",
    [
        pd.date_range("2024-01-01", periods=3),
        pd.interval_range(0, 3),
        pd.period_range("2020", periods=3, freq="Y"),
        [uuid.UUID(int=number) for number in range(3)],
    ],
)
def test_a_category_matches_its_text_from_a_file(levels):
    frame = pd.DataFrame({"group": pd.Categorical([*levels, *levels])})
    kernel = kk.table_kernel(frame)
    assert_allclose(
        kernel(pd.read_csv(io.StringIO(frame.to_csv(index=False))), frame), kernel(frame)
    )


def test_a_code_that_float64_would_round_must_come_as_text():
    frame = pd.DataFrame({"shop": pd.Categorical([2**60 + 1, 2**60 + 2] * 2)})
    kernel = kk.table_kernel(frame)
    assert_allclose(kernel({"shop": str(2**60 + 1)}, frame), kernel(frame)[:1])
    with pytest.raises(ValueError, match=r'column "shop" has .* pass them as strings'):
        kernel({"shop": 2**60 + 1}, frame)


def test_a_dict_of_columns_is_told_to_be_one_row():
    with pytest.raises(ValueError, match="a dict is one row"):
        KERNEL(FRAME.to_dict("list"), FRAME)


def test_an_outlier_leaves_the_other_values_apart():
    X = np.append(np.arange(30.0), [1e300, np.inf])[:, None]
    similarities = kk.table_kernel(X)(X)[0]
    assert (np.diff(similarities[:30]) < -1e-3).all()
    assert np.isfinite(similarities).all()


def test_a_time_has_its_daily_cycle():
    times = [datetime.datetime(2024, 1, 1, hour) for hour in range(24)]
    assert names_of(at=times) == ["at", "at: time of day"]


def test_a_table_in_which_nothing_varies_has_a_constant_kernel():
    frame = pd.DataFrame({"a": [1.0] * 5, "b": [None] * 5})
    assert np.ptp(kk.table_kernel(frame)(frame)) == 0


def test_the_derivative_for_mixing_equals_a_difference():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 3))).assign(kind=rng.choice(["a", "b"], 1000))
    whole = kk.table_kernel(frame)
    rows, mixing, step = whole.encode(read_table(frame.head(40))), *rng.normal(size=(2, 9))
    triangle = np.triu(rng.normal(size=(40, 40)))

    def at(distance):
        return whole.kernel.with_params(smooth__mixing=mixing + distance * step)

    found = Derivative(at(0), ["smooth__mixing"]).weighted_sum(rows, triangle)["smooth__mixing"]
    expected = np.vdot(triangle, at(1e-5)(rows) - at(-1e-5)(rows)) / 2e-5
    assert found @ step == pytest.approx(expected, rel=1e-5)


def test_it_is_a_value_that_can_be_saved(tmp_path):
    kk.save(KERNEL, tmp_path / "kernel.kk")
    for copy in (kk.load(tmp_path / "kernel.kk"), pickle.loads(pickle.dumps(KERNEL))):
        assert copy == KERNEL == kk.table_kernel(FRAME)
        assert_allclose(copy(FRAME), MATRIX, rtol=0)
