from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

import kernelkit as kk
from kernelkit.plot import search
from tests.plot import reading as read
from tests.plot.reading import MOONS, SIDES


def searched(grid, kind=GridSearchCV, **options):
    return kind(kk.SVC(), grid, cv=2, **options).fit(MOONS, SIDES)


def results(scores, **values):
    """The least that a search can offer."""
    trials = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    return SimpleNamespace(cv_results_={"params": trials, "mean_test_score": scores})


def test_one_number_gives_a_sorted_curve_with_its_deviations(ax):
    found = searched({"C": [100, 0.01, 1], "tol": [1e-3]})
    assert search(found, ax=ax) is ax
    means, deviations = (found.cv_results_[f"{s}_test_score"][[1, 2, 0]] for s in ("mean", "std"))
    curve, _, (bars,) = ax.containers[0]
    np.testing.assert_allclose(curve.get_xydata(), np.c_[[0.01, 1, 100], means])
    np.testing.assert_allclose([np.ptp(bar[:, 1]) for bar in bars.get_segments()], 2 * deviations)
    assert read.dots(ax).tolist() == [[found.best_params_["C"], found.best_score_]]
    assert (ax.get_xlabel(), ax.get_xscale()) == ("C", "log")


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([kk.RBF(), None, {0: 2}], ["RBF()", "None", "{0: 2}"]),
        ([0.5, 2, "scale"], ["0.5", "2", "scale"]),
        ([0, 0.001, 0.1, 10], ["0", "0.001", "0.1", "10"]),
        ([1.0001, 1.0002, True], ["1.0001", "1.0002", "True"]),
    ],
)
def test_other_values_are_named(values, names, ax):
    scores = [np.nan, *range(1, len(values))]
    search(results(scores, p=values), ax=ax)
    assert read.ticks(ax.yaxis) == names
    np.testing.assert_equal(ax.lines[0].get_xydata(), np.c_[scores, range(len(values))])
    assert ax.lines[-1].get_ydata().tolist() == [0]
    assert "of which 1 failed" in read.note(ax)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
def test_a_grid_gives_a_heat_map_with_failures_crossed(ax):
    found = searched({"C": [-1, 0.1, 10], "kernel__gamma": [0.1, 3]})
    search(found, ax=ax)
    expected = found.cv_results_["mean_test_score"].reshape(3, 2).T
    np.testing.assert_equal(ax.images[0].get_array().filled(np.nan), expected)
    assert (read.ticks(ax.xaxis), read.ticks(ax.yaxis)) == (["-1", "0.1", "10"], ["0.1", "3"])
    assert tuple(ax.patches[0].get_center()) == divmod(found.best_index_, 2)
    assert read.dots(ax).tolist() == [[0, 0], [0, 1]]


def test_a_list_of_grids_leaves_cells_blank(ax):
    search(searched([{"C": [1, 2]}, {"C": [1], "kernel__gamma": [3]}]), ax=ax)
    assert read.ticks(ax.yaxis) == ["3", "(not set)"]
    assert ax.images[0].get_array().mask.tolist() == [[False, True], [False, False]]
    assert read.legend(ax) == ["best"]


def test_scattered_trials_are_points_coloured_by_score(ax):
    ranges = {"C": loguniform(0.01, 100), "kernel__gamma": loguniform(0.01, 100)}
    found = searched(ranges, RandomizedSearchCV, n_iter=8, random_state=0)
    search(found, ax=ax)
    points, best = read.scatters(ax)
    columns = [found.cv_results_[k] for k in ("param_C", "param_kernel__gamma", "mean_test_score")]
    read.assert_same_rows(np.c_[points.get_offsets(), points.get_array()], np.transpose(columns))
    assert best.get_offsets().tolist() == [list(found.best_params_.values())]
    assert ax.get_xscale() == ax.get_yscale() == "log"


def test_ten_parameters_get_a_band_each(ax):
    values = np.random.default_rng(0).random((9, 20))
    scores = np.r_[np.nan, values[4, 1:]]
    named = {f"p{j}": row for j, row in enumerate(values)} | {"kind": [None, kk.RBF()] * 10}
    search(results(scores, **named), ax=ax)
    assert read.ticks(ax.yaxis) == list(named)
    points, best, failed = (np.asarray(each.get_offsets()) for each in read.scatters(ax))
    assert (len(points), len(best), len(failed)) == (190, 10, 10)
    across, down = points[points[:, 1].round() == 4].T
    np.testing.assert_allclose(across, (np.sort(scores)[:-1] - values[4].min()) / np.ptp(values[4]))
    assert np.corrcoef(across, down)[0, 1] == pytest.approx(-1)
    assert ax.yaxis_inverted()
    assert {"None", "RBF()"} <= {text.get_text() for text in ax.texts}


def test_params_keeps_the_best_over_the_others(ax):
    found = results([0.1, 0.7, np.nan, 0.4], a=[1, 1, 2, 2], b=[1, 2, 1, 2])
    search(found, params="a", ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 0.7], [2, 0.4]]
    assert "the best is drawn" in read.note(ax)


def test_a_dreadful_score_does_not_take_up_the_colours(ax):
    search(results([-1e9, 0.7, 0.8, 0.9], a=[1, 1, 2, 2], b=[1, 2, 1, 2]), ax=ax)
    assert -1 < ax.images[0].get_clim()[0] < 0.7
    assert ax.images[0].colorbar.extend == "min"


def test_a_lone_trial_is_drawn(ax):
    search(results([0.5], C=[1]), ax=ax)
    assert read.dots(ax).tolist() == [[0.5, 0]]


@pytest.mark.parametrize(("metric", "drawn"), [(None, "f1"), ("recall", "recall")])
def test_of_several_metrics_the_decisive_one_is_the_default(metric, drawn, ax):
    found = searched({"C": [0.1, 10]}, scoring=["recall", "f1"], refit="f1")
    search(found, metric=metric, ax=ax)
    np.testing.assert_equal(ax.lines[0].get_xydata()[:, 1], found.cv_results_[f"mean_test_{drawn}"])
    assert ax.get_ylabel() == f"mean test {drawn}"


@pytest.mark.parametrize(
    ("given", "options", "error", "message"),
    [
        (GridSearchCV(kk.SVC(), {}), {}, NotFittedError, "not fitted"),
        (kk.SVC(), {}, TypeError, "cv_results_.*not SVC"),
        (results([np.nan, -np.inf], C=[1, 2]), {}, ValueError, "all 2 trials failed"),
        (results([1], C=[1]), {"params": "gamma"}, ValueError, r"some of \['C'\]"),
        (results([1], C=[1]), {"metric": "f1"}, ValueError, r"\['score'\], not 'f1'"),
    ],
)
def test_bad_input_is_refused(given, options, error, message):
    with pytest.raises(error, match=message):
        search(given, **options)
