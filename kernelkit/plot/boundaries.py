"""`decision_boundary`: what a model predicts over one or two columns."""

from typing import Any

from matplotlib.axes import Axes
from sklearn.base import is_regressor

from kernelkit.data.read import read_table
from kernelkit.plot.models import Fitted
from kernelkit.plot.plane import Plane
from kernelkit.plot.regions import draw_classifier
from kernelkit.plot.surfaces import draw_regressor


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    columns: Any = None,
    output: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a fitted model's predictions over one or two columns, with the rows X on top.

    A classifier or a one-class SVM gives regions, and a regressor a surface; over one column they
    give a curve. An SVM's margins are dashed, and the rows that are support vectors are ringed.

    Parameters
    ----------
    model : a fitted learner, alone or in a pipeline or a search
    X : rows as the model takes them, of which 2,000 at most are drawn
    y : their classes or targets; without it, a classifier's predictions colour the rows
    columns : one or two, by name or position; needed if the model reads more. The picture is then
        a slice, with each other column at its median or its commonest category.
    output : the position of the target to draw, if a regressor has several
    ax : the axes to draw on; by default, those of a new figure
    """
    fitted = Fitted.of(model, "predict", "decision_boundary")
    fitted.refuse_precomputed("decision_boundary asks the model about new points")
    plane = Plane.through(fitted, X, read_table(X), columns)
    if is_regressor(fitted.learner):
        ax = draw_regressor(plane, y, output, ax)
    elif output is not None:
        raise ValueError("output chooses among a regressor's targets, and this model has none")
    else:
        ax = draw_classifier(plane, y, ax)
    ax.set(**dict(zip(("xlim", "ylim"), plane.limits, strict=False)))
    return ax
