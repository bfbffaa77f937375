import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import kernelkit as kk
from kernelkit.plot import decision_boundary
from tests.plot import reading as read
from tests.plot.reading import BLOBS, FRAME, KINDS, MOONS, NAMES, SIDES

LINE = np.linspace(0, 6, 50)[:, None]
WAVE = np.sin(LINE[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 50)


def assert_regions_match(ax, predict):
    ends = np.transpose([ax.get_xlim(), ax.get_ylim()])
    probes = np.random.default_rng(0).uniform(*ends, (300, 2))
    expected = [read.colour_named(ax, str(label)) for label in predict(probes)]
    assert len(set(expected)) > 1
    assert np.mean(read.shade_at(ax, probes) == expected) >= 0.98


def test_two_classes_have_their_boundary_margins_and_support_vectors(ax):
    model = kk.SVC(C=10).fit(MOONS, SIDES)
    assert decision_boundary(model, MOONS, SIDES, ax=ax) is ax
    assert_regions_match(ax, model.predict)
    for value in (0, 1):
        values = model.decision_function(read.level(ax, value))
        np.testing.assert_allclose(np.abs(values), value, atol=0.02)
    assert values.min() < 0 < values.max()
    read.assert_same_rows(read.labelled(ax, "support vector"), model.support_vectors_)
    read.assert_same_rows(read.dots_named(ax, "1"), MOONS[SIDES == 1])
    assert (ax.get_xlabel(), ax.get_ylabel(), read.note(ax)) == ("column 0", "column 1", "")


def test_three_classes_have_a_margin_where_one_leads_both_others_by_one(ax):
    model = kk.SVC().fit(BLOBS, NAMES)
    decision_boundary(model, BLOBS, NAMES, ax=ax)
    assert model.decision_function_shape == "ovr"
    assert_regions_match(ax, model.predict)
    ab, ac, bc = (
        model.set_params(decision_function_shape="ovo").decision_function(read.level(ax, 1)).T
    )
    leads = np.array([np.minimum(ab, ac), np.minimum(-ab, bc), np.minimum(-ac, -bc)])
    np.testing.assert_allclose(leads.max(axis=0), 1, atol=0.03)
    assert set(leads.argmax(axis=0)) == {0, 1, 2}


def test_any_classifier_has_regions_and_without_y_its_predictions_colour_the_rows(ax):
    model = KNeighborsClassifier(15).fit(BLOBS, NAMES)
    decision_boundary(model, BLOBS, ax=ax)
    assert_regions_match(ax, model.predict)
    read.assert_same_rows(read.dots_named(ax, "bee"), BLOBS[model.predict(BLOBS) == "bee"])
    assert read.legend(ax) == ["ant", "bee", "cat", "boundary"]


def test_classes_keep_their_colours_when_y_lacks_one_and_adds_another(ax):
    model, rows = kk.SVC().fit(BLOBS, NAMES), BLOBS[KINDS > 0] + 0.01
    y = np.where(NAMES[KINDS > 0] == "bee", "aardvark", "cat")
    decision_boundary(model, rows, y, ax=ax)
    assert_regions_match(ax, model.predict)
    read.assert_same_rows(read.dots_named(ax, "aardvark"), rows[y == "aardvark"])
    assert "support vector" not in read.legend(ax)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda svc: make_pipeline(StandardScaler(), "passthrough", PCA(), svc),
        lambda svc: GridSearchCV(make_pipeline(StandardScaler(), svc), {"svc__C": [2]}, cv=2),
    ],
)
def test_wrapped_models_are_drawn_in_the_units_of_x_in_any_order_of_rows(wrap, ax):
    X = MOONS * [1000, 1] + [5000, 0]
    model = wrap(kk.SVC()).fit(X, SIDES)
    decision_boundary(model, X[::-1], SIDES[::-1], ax=ax)
    assert_regions_match(ax, model.predict)
    support = getattr(model, "best_estimator_", model)[-1].support_
    read.assert_same_rows(read.labelled(ax, "support vector"), X[support])


def test_a_wrapper_that_learns_the_kernel_is_seen_through(ax):
    model = read.Reweighted(kk.SVC()).fit(MOONS, SIDES)
    decision_boundary(model, MOONS, SIDES, ax=ax)
    read.assert_same_rows(read.labelled(ax, "support vector"), model.estimator_.support_vectors_)


@pytest.mark.parametrize("given", [FRAME, pl.from_pandas(FRAME), FRAME[["pay", "age"]]])
def test_the_axes_are_the_columns_that_the_kernel_reads(given, ax):
    model = kk.SVC(kk.RBF().on("age", "pay")).fit(FRAME, KINDS == 0)
    decision_boundary(model, given, KINDS == 0, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel(), read.note(ax)) == ("age", "pay", "")
    assert_regions_match(ax, lambda p: model.predict(pl.DataFrame(p, ["age", "pay"], orient="row")))


@pytest.mark.parametrize(
    "model",
    [
        kk.SVC(kk.RBF().on("age", "noise", "pay") * (kk.Overlap().on("job") + 0.1)),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler()),
            kk.SVC(),
        ),
    ],
)
def test_a_slice_holds_other_columns_at_their_median_or_commonest_value(model, ax):
    model.fit(FRAME, KINDS == 0)
    decision_boundary(model, FRAME, KINDS == 0, columns=("pay", 1), ax=ax)
    pay, age = read.level(ax, 0).T
    rows = FRAME.iloc[[0] * len(pay)].assign(job="cook", noise=3, pay=pay, age=age)
    np.testing.assert_allclose(model.decision_function(rows), 0, atol=0.01)
    assert "a slice with 2 other columns" in read.note(ax)
    assert len(read.labelled(ax, "support vector"))


@pytest.mark.parametrize("container", [np.asarray, sparse.coo_array, sparse.csr_matrix])
def test_a_slice_of_dense_or_sparse_rows(container, ax):
    X = np.column_stack([np.arange(80) % 3 + 1, MOONS, np.arange(80) % 5 == 0])
    model = kk.SVC(C=10).fit(container(X), SIDES)
    decision_boundary(model, container(X), SIDES, columns=[2, 1], ax=ax)
    up, across = read.level(ax, 0).T
    rows = np.column_stack([0 * up + 2, across, up, 0 * up])
    np.testing.assert_allclose(model.decision_function(rows), 0, atol=0.02)
    read.assert_same_rows(read.labelled(ax, "support vector"), X[model.support_][:, [2, 1]])


def test_the_grid_stays_where_the_kernel_is_defined(ax):
    X = MOONS - MOONS.min(axis=0)
    model = kk.SVC(kk.Chi2()).fit(X, SIDES)
    decision_boundary(model, X, SIDES, ax=ax)
    np.testing.assert_allclose(model.decision_function(read.level(ax, 0)), 0, atol=0.1)
    assert ax.get_xlim()[0] < 0


def test_one_class_shades_only_the_inside(ax):
    model = kk.OneClassSVM(nu=0.2).fit(MOONS)
    decision_boundary(model, MOONS, ax=ax)
    values = model.decision_function(MOONS)
    clear = np.abs(values) > 0.05
    np.testing.assert_array_equal(read.shade_at(ax, MOONS[clear]) != "", values[clear] > 0)
    read.assert_same_rows(read.dots_named(ax, "outlier"), MOONS[values < 0])
    assert "margin" not in read.legend(ax)


@pytest.mark.parametrize("model", [kk.SVC(), kk.OneClassSVM()])
def test_one_column_gives_the_decision_function(model, ax):
    decision_boundary(model.fit(LINE, WAVE > 0), LINE, WAVE > 0, ax=ax)
    x, values = ax.lines[0].get_data()
    np.testing.assert_allclose(values, model.decision_function(x[:, None]), atol=1e-9)
    read.assert_same_rows(read.dots(ax), np.column_stack([LINE, model.decision_function(LINE)]))


def test_one_column_and_three_classes_give_steps(ax):
    model = kk.SVC().fit(BLOBS[:, :1], NAMES)
    decision_boundary(model, BLOBS[:, :1], NAMES, ax=ax)
    x, steps = ax.lines[0].get_data()
    np.testing.assert_array_equal(np.array(read.ticks(ax.yaxis))[steps], model.predict(x[:, None]))


def test_svr_has_its_tube_and_rings_the_rows_outside(ax):
    model = kk.SVR(epsilon=0.25).fit(LINE, WAVE)
    decision_boundary(model, LINE, WAVE, ax=ax)
    for line, offset in zip(ax.lines, (0, -0.25, 0.25), strict=True):
        x, values = line.get_data()
        np.testing.assert_allclose(values, model.predict(x[:, None]) + offset, atol=1e-9)
    rings = read.labelled(ax, "support vector")
    read.assert_same_rows(rings, np.column_stack([LINE, WAVE])[model.support_])


@pytest.mark.parametrize("step", [1, -1])
def test_a_row_is_not_ringed_for_sharing_its_x_with_a_support_vector(step, ax):
    X = LINE.round()
    model = kk.SVR(epsilon=0.25).fit(X, WAVE)
    decision_boundary(model, X[::step], WAVE[::step], ax=ax)
    read.assert_same_rows(read.labelled(ax, "support vector"), np.c_[X, WAVE][model.support_])


def test_a_surface_and_its_rows_share_one_scale(ax):
    targets = np.column_stack([MOONS[:, 0], 50 + MOONS[:, 0] * MOONS[:, 1]])
    model = kk.KernelRidge().fit(MOONS, targets)
    decision_boundary(model, MOONS, targets, output=1, ax=ax)
    (surface,), (rows,) = read.contours(ax, filled=True), read.scatters(ax)
    np.testing.assert_array_equal(rows.get_array(), targets[:, 1])
    assert rows.norm is surface.norm
    for low, high, band in zip(
        surface.levels, surface.levels[1:], surface.get_paths(), strict=False
    ):
        if len(band.vertices):
            values = model.predict(band.vertices)[:, 1]
            assert low - 0.01 <= values.min() <= values.max() <= high + 0.01


def test_constant_columns_and_targets_still_give_a_picture(ax):
    X = np.column_stack([LINE, np.full(50, 7.0)])
    decision_boundary(kk.KernelRidge().fit(X, np.ones(50)), X, np.ones(50), ax=ax)
    (surface,) = read.contours(ax, filled=True)
    assert surface.levels[0] < 1 < surface.levels[-1]
    assert ax.get_ylim()[0] < 7 < ax.get_ylim()[1]


WIDE = FRAME[["age", "noise", "pay"]]
GAP = np.where(np.arange(90)[:, None] == 5, np.nan, BLOBS)


@pytest.mark.parametrize(
    ("model", "X", "options", "message"),
    [
        (kk.SVC(), WIDE, {}, r"reads 3 columns.*columns=\('age', 'noise'\)"),
        (kk.SVC(), WIDE, {"columns": ("age", "wage")}, "wage.*not among X's"),
        (kk.SVC(), WIDE, {"columns": ("age", 0)}, "two different ones"),
        (kk.SVC(kk.Spectrum()), list(NAMES), {}, "column 0 holds categories or text"),
        (kk.SVC(kk.RBF().on("age") + kk.Overlap().on("noise")), WIDE, {}, '"noise" holds categ'),
        (kk.SVC(kk.Precomputed()), kk.RBF()(BLOBS), {}, "precomputed kernel"),
        (kk.SVC(), BLOBS, {"y": NAMES}, r"y holds \['ant'.*classes are \[0, 1, 2\]"),
        (kk.SVC(), BLOBS, {"y": KINDS[1:]}, "X has 90 rows, and y 89"),
        (kk.SVC(), BLOBS, {"output": 0}, "a regressor's targets"),
        (kk.SVC(), BLOBS, {"X": GAP}, "missing value.*row 5"),
        (kk.SVC(), BLOBS, {"X": BLOBS[:, :1]}, "expecting 2 features"),
        (kk.SVR(), BLOBS, {"output": 1}, "predicts 1 target;"),
        (kk.SVR(), BLOBS, {"y": BLOBS}, "y has 2 targets"),
    ],
)
def test_what_can_not_be_drawn_is_refused(model, X, options, message):
    with pytest.raises(ValueError, match=message):
        decision_boundary(model.fit(X, KINDS), **{"X": X} | options)


def test_learned_weights_are_short_in_the_title(ax):
    model = kk.MultipleKernel(kk.SVC(kk.RBF(gamma=0.12345) + kk.Linear())).fit(MOONS, SIDES)
    title = decision_boundary(model, MOONS, SIDES, ax=ax).get_title().replace("\n", " ")
    assert f"{model.weights_['rbf']:.3g} * RBF(gamma=0.12345)" in title
