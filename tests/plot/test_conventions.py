"""What all pictures have in common."""

import importlib
import io
import sys

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelkit as kk
from kernelkit import plot
from kernelkit.plot.rows import sample
from tests.plot import reading as read
from tests.plot.reading import BLOBS, KINDS, MOONS, SIDES

ODD, HIDDEN = "$x^$", "_y"
X = pd.DataFrame(MOONS, columns=[ODD, HIDDEN])
LABELS = pd.Series(np.where(SIDES, ODD, HIDDEN), name=ODD)
KERNEL = kk.RBF().named(ODD) + kk.Linear().named(HIDDEN)


def tuned(**grid):
    grid |= {f"kernel__{ODD}__gamma": [1, 2]}
    return GridSearchCV(kk.SVC(KERNEL), grid, cv=2).fit(X, LABELS)


PICTURES = {
    "regions": lambda: plot.decision_boundary(kk.SVC(KERNEL).fit(X, LABELS), X, LABELS),
    "surface": lambda: plot.decision_boundary(kk.SVR().fit(X, X[ODD]), X, X[ODD]),
    "embedding": lambda: plot.embedding(kk.KernelPCA(KERNEL, 1).fit(X), X, LABELS),
    "gram": lambda: plot.gram(kk.Spectrum(), [ODD, HIDDEN]),
    "spectrum": lambda: plot.spectrum(KERNEL, X),
    "bars": lambda: plot.terms(kk.SVC(KERNEL).fit(X, LABELS), X[:2]),
    "strips": lambda: plot.terms(kk.SVC(KERNEL).fit(X, LABELS), X),
    "relevance": lambda: plot.relevance(kk.SVC(KERNEL).fit(X, LABELS)),
    "bands": lambda: plot.search(tuned(C=[1, 2], class_weight=[{ODD: 2}, {HIDDEN: 2}])),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_new_figure_is_labelled_keeps_text_as_text_and_changes_no_setting(name):
    plt.close(plt.figure())  # pyplot settles its backend on first use
    settings, drawing = dict(mpl.rcParams), io.StringIO()
    ax = PICTURES[name]()
    plt.close(ax.figure)
    assert dict(mpl.rcParams) == settings
    assert all([ax.get_title(), ax.get_xlabel(), ax.get_ylabel()])
    ax.figure.set_layout_engine("none")
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawing, format="svg")
    assert ODD in drawing.getvalue()
    assert HIDDEN in drawing.getvalue()
    assert "\\$" not in drawing.getvalue()


@pytest.mark.parametrize("layout", ["constrained", None])
def test_the_legend_and_the_note_are_in_the_figure_and_hide_no_label(layout):
    ax, before = Figure(layout=layout).add_subplot(), plt.get_fignums()
    plot.spectrum(kk.Sigmoid(), MOONS[:20], ax=ax).set_title("mine")
    ax.figure.draw_without_rendering()
    parts = [ax.get_legend(), ax.xaxis.label, ax.title, ax.child_axes[0].xaxis.label]
    boxes = [part.get_window_extent() for part in parts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1, 1, 1, 1]
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert plt.get_fignums() == before


@pytest.mark.parametrize("draw", [plot.decision_boundary, plot.embedding, plot.gram])
def test_a_sample_keeps_a_rare_class(draw, ax):
    rows = np.random.default_rng(0).normal(size=(100_000, 2))
    y = np.where(np.arange(100_000) % 40_000 == 7, 2, rows[:, 0] > 0)
    if draw is plot.gram:
        draw(kk.RBF(), rows, y, ax=ax)
        assert (read.ticks(ax.xaxis)[-1], ax.get_xticks()[-1]) == ("2", 398)
    else:
        model = kk.KernelPCA() if draw is plot.embedding else kk.SVC()
        draw(model.fit(BLOBS, KINDS), rows, y, ax=ax)
        assert (len(read.dots_named(ax, "2")), len(read.dots(ax))) == (3, 2000)
        assert len(read.scatters(ax)[-1].get_offsets()) == 3  # on top
    assert read.note(ax).endswith("of 100,000 rows, favouring rare classes")


def test_a_sample_is_fixed_and_in_proportion_and_never_too_large():
    classes = (np.arange(50_000) >= 40_000).astype(np.intp)
    found = sample(50_000, 2000, classes)
    np.testing.assert_array_equal(found.rows, sample(50_000, 2000).rows)
    assert classes[found.rows].mean() == pytest.approx(0.2, abs=0.03)
    assert found.note == "a sample of 2,000 of 50,000 rows"
    assert len(set(sample(50_000, 2000, np.arange(50_000)).rows)) == 2000


def test_an_error_in_a_sample_gives_the_row_of_x():
    rows = np.ones((3000, 2))
    rows[2500:, 0] = np.nan
    with pytest.raises(ValueError, match=r"the first in row 25\d\d"):
        plot.terms(kk.SVC().fit(MOONS, SIDES), rows)


@pytest.mark.parametrize("draw", [plot.decision_boundary, plot.embedding, plot.terms])
def test_what_is_no_fitted_model_is_refused_before_a_figure_is_made(draw):
    before = plt.get_fignums()
    for model in [kk.SVC(), make_pipeline(StandardScaler(), kk.KernelPCA())]:
        with pytest.raises(NotFittedError):
            draw(model, MOONS)
    with pytest.raises(TypeError, match="needs a fitted model, not RBF"):
        draw(kk.RBF(), MOONS)
    unsuited = kk.SVC() if draw is plot.embedding else kk.KernelPCA()
    with pytest.raises(TypeError, match=f"{type(unsuited).__name__} has none"):
        draw(unsuited.fit(MOONS, SIDES), MOONS)
    with pytest.raises(ValueError, match="refit=False"):
        draw(GridSearchCV(kk.SVC(), {}, cv=2, refit=False).fit(MOONS, SIDES), MOONS)
    assert plt.get_fignums() == before


def test_several_axes_are_refused():
    with pytest.raises(TypeError, match="one Matplotlib Axes or None, not ndarray"):
        plot.gram(kk.RBF(), MOONS, ax=Figure().subplots(2))


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "kernelkit.plot")
    with pytest.raises(ImportError, match=r"pip install \"\.\[plot\]\""):
        importlib.import_module("kernelkit.plot")
