import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelkit as kk
from kernelkit.plot import embedding
from tests.plot import reading as read
from tests.plot.reading import BLOBS, FRAME, KINDS, NAMES


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (kk.KernelPCA(), sparse.coo_array(BLOBS)),
        (kk.KernelPCA(kk.RBF().on("age") + kk.Overlap().on("job")), FRAME),
        (kk.KernelPCA(kk.Spectrum(length=2)), list(NAMES + FRAME["job"].to_numpy(str))),
        (kk.KernelPCA(kk.Precomputed()), kk.RBF()(BLOBS)),
        (make_pipeline(StandardScaler(), kk.KernelPCA()).set_output(transform="pandas"), BLOBS),
    ],
)
def test_each_class_is_drawn_at_its_scores(model, X, ax):
    scores = np.asarray(model.fit_transform(X))
    assert embedding(model, X, NAMES, ax=ax) is ax
    for name in ("ant", "bee", "cat"):
        read.assert_same_rows(read.dots_named(ax, name), scores[name == NAMES])


def test_chosen_components_are_labelled_with_their_shares(ax):
    model = kk.KernelPCA(n_components=4).fit(BLOBS)
    embedding(model, BLOBS, components=(3, 0), ax=ax)
    np.testing.assert_allclose(read.dots(ax), model.transform(BLOBS)[:, [3, 0]])
    assert ax.get_xlabel().startswith(f"component 4 ({model.explained_variance_ratio_[3]:.1%}")
    assert ax.get_legend() is None


@pytest.mark.parametrize("y", [BLOBS[:, 0], np.arange(90)])
def test_numbers_get_a_colour_bar(y, ax):
    embedding(kk.KernelPCA().fit(BLOBS), BLOBS, pd.Series(y, name="age"), ax=ax)
    (points,) = read.scatters(ax)
    np.testing.assert_array_equal(points.get_array(), y)
    assert points.colorbar.ax.get_ylabel() == "age"


def test_classes_beyond_the_colours_differ_by_marker(ax):
    y = pd.Series(np.arange(90) % 45, dtype="category")
    embedding(kk.KernelPCA().fit(BLOBS), BLOBS, y, ax=ax)
    styles = {
        (tuple(s.get_facecolor()[0]), s.get_paths()[0].vertices.tobytes())
        for s in read.scatters(ax)
    }
    assert len(styles) == 45
    assert read.legend(ax)[-2:] == ["29", "15 more"]


def test_unordered_features_are_turned_to_their_principal_axes(ax):
    embedding(Nystroem(gamma=0.2, n_components=90).fit(BLOBS), BLOBS, ax=ax)
    exact = kk.KernelPCA(kk.RBF(gamma=0.2)).fit_transform(BLOBS)
    np.testing.assert_allclose(np.abs(read.dots(ax)), np.abs(exact), atol=1e-4)
    assert read.note(ax) == "the principal axes of 90 features"


@pytest.mark.parametrize(
    ("y", "heights", "label"),
    [(None, np.arange(90), "row"), (NAMES, KINDS, "class"), (BLOBS[:, 1], BLOBS[:, 1], "y")],
)
def test_one_component_is_drawn_against_y(y, heights, label, ax):
    model = kk.KernelPCA(n_components=1).fit(BLOBS)
    embedding(model, BLOBS, y, ax=ax)
    x, drawn = read.dots(ax).T
    read.assert_same_rows(np.c_[x, drawn.round()], np.c_[model.transform(BLOBS), heights.round()])
    assert ax.get_ylabel() == label


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"components": (0, 2)}, "two positions from 0 to 1"),
        ({"components": 1}, "two positions"),
        ({"y": BLOBS}, "one value a row"),
        ({"y": [None, *NAMES[1:]]}, "None in row 0"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        embedding(kk.KernelPCA().fit(BLOBS), BLOBS, **options)
