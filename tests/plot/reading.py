"""Reading back what is on the axes, and the data that the tests draw."""

import numpy as np
import pandas as pd
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.contour import ContourSet
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_blobs, make_moons

MOONS, SIDES = make_moons(80, noise=0.2, random_state=0)
BLOBS, KINDS = make_blobs(90, centers=[[0, 0], [4, 0], [2, 3]], random_state=0)
NAMES = np.array(["ant", "bee", "cat"])[KINDS]
FRAME = pd.DataFrame(
    {
        "job": np.where(np.arange(90) % 3, "cook", "nurse"),
        "age": BLOBS[:, 0],
        "noise": np.arange(90) % 7,
        "pay": BLOBS[:, 1],
    },
    index=np.arange(90) + 100,
)


class Reweighted(BaseEstimator):
    """A wrapper that keeps its learner as `estimator_`, beside the kernel that it has learned."""

    def __init__(self, learner):
        self.learner = learner

    def fit(self, X, y):
        self.estimator_ = clone(self.learner).fit(X, y)
        self.kernel_ = self.estimator_.kernel_
        return self


def scatters(ax):
    return [each for each in ax.collections if isinstance(each, PathCollection)]


def labelled(ax, label):
    """The points of the scatter with that label."""
    found = [each.get_offsets() for each in scatters(ax) if each.get_label() == label]
    return np.asarray(found[0]) if found else np.empty((0, 2))


def dots(ax):
    """All points but the rings."""
    return np.vstack([s.get_offsets() for s in scatters(ax) if s.get_label() != "support vector"])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def colour_named(ax, name):
    return to_hex(ax.get_legend().legend_handles[legend(ax).index(name)].get_color())


def dots_named(ax, name):
    """The points in the colour that the legend gives to a name."""
    filled = [each for each in scatters(ax) if len(each.get_facecolor())]
    (found,) = [s for s in filled if to_hex(s.get_facecolor()[0]) == colour_named(ax, name)]
    return np.asarray(found.get_offsets())


def contours(ax, filled):
    return [c for c in ax.collections if isinstance(c, ContourSet) and c.filled == filled]


def level(ax, value):
    """The vertices of all contour lines at a level."""
    lines = [c.get_paths()[0] for c in contours(ax, filled=False) if c.levels[0] == value]
    return np.vstack([line.vertices for line in lines])


def shade_at(ax, points):
    """The colour of the region that holds each point."""
    shades = np.full(len(points), "", dtype=object)
    for region in contours(ax, filled=True):
        rings = [type(p)(ring) for p in region.get_paths() for ring in p.to_polygons()]
        inside = sum(ring.contains_points(points).astype(int) for ring in rings) % 2 == 1
        shades[inside] = to_hex(region.get_facecolor()[0])
    return shades


def note(ax):
    return " ".join(" ".join(child.get_xlabel() for child in ax.child_axes).split())


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def assert_same_rows(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_allclose(
        actual[np.lexsort(actual.round(6).T)], expected[np.lexsort(expected.round(6).T)], atol=1e-8
    )
