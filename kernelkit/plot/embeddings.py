"""`embedding`: rows as a transformer maps them."""

import numbers
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.decomposition import PCA

from kernelkit.arrays import Floats
from kernelkit.data.read import read_table
from kernelkit.data.table import as_dense
from kernelkit.plot import canvas
from kernelkit.plot.models import Fitted
from kernelkit.plot.points import MOST_POINTS, Target, draw_points
from kernelkit.plot.rows import sample


def embedding(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    components: tuple[int, int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows X on two components of a fitted transformer.

    Features that come in no order of importance, such as `Nystroem`'s, are first turned to their
    principal axes. A single component is drawn against y, or against the rows' positions.

    Parameters
    ----------
    model : a fitted transformer, alone or at the end of a pipeline
    X : rows as the model takes them, of which 2,000 at most are drawn
    y : a class or a number for each row, which colours it
    components : the positions of the two to draw, counted from 0; by default the first two
    ax : the axes to draw on; by default, those of a new figure
    """
    fitted, table = Fitted.of(model, "transform", "embedding"), read_table(X)
    target = None if y is None else Target.of(y, len(table))
    shown = sample(len(table), MOST_POINTS, target.codes if target else None)
    target = target.take(shown.rows) if target else None
    features = fitted.call("transform", fitted.take(X, table, shown.rows))
    scores = read_table(features, "the model's output").numbers()
    chosen = _chosen(components, scores.shape[1])
    shares, turned = getattr(fitted.learner, "explained_variance_ratio_", None), ""
    is_ordered = shares is not None or hasattr(fitted.learner, "eigenvalues_")
    if scores.shape[1] > 2 and not is_ordered:
        turned = f"the principal axes of {scores.shape[1]:,} features"
        scores, shares = _principal(scores, max(chosen) + 1)
    points = as_dense(scores[:, chosen])
    names = [
        f"component {i + 1}" + ("" if shares is None else f" ({shares[i]:.1%} of the variance)")
        for i in chosen
    ]

    ax = canvas.axes(ax)
    if len(chosen) == 1:
        heights, name = _heights(ax, target, shown.rows)
        points, names = np.column_stack([points, heights]), [*names, name]
    entries = draw_points(ax, points, target)
    canvas.describe(ax, fitted.title, names[0], names[1], [turned, shown.note])
    canvas.legend(ax, entries, target.name if target else "")
    return ax


def _chosen(components: Any, count: int) -> list[int]:
    if components is None:
        return [0, 1][:count]
    if np.shape(components) != (2,) or not all(
        isinstance(each, numbers.Integral) and 0 <= int(each) < count for each in components
    ):
        raise ValueError(
            f"components must be two positions from 0 to {count - 1}, since the model gives "
            f"{count}; got {components!r}"
        )
    return list(components)


def _principal(features: Any, count: int) -> tuple[Floats, Floats]:
    """The scores on the first principal axes, and their shares of the variance."""
    if features.shape[0] <= count:
        raise ValueError(f"finding {count} principal axes takes more rows than X has")
    analysis = PCA(count, random_state=0)
    with np.errstate(invalid="ignore"):  # equal rows have no variance to share
        scores = analysis.fit_transform(as_dense(features) if features.shape[1] < 1e4 else features)
    return np.asarray(scores), np.nan_to_num(analysis.explained_variance_ratio_)


def _heights(ax: Axes, target: Target | None, rows: Any) -> tuple[Any, str]:
    """What a single component is drawn against, and its name."""
    if target is None:
        return rows, "row"
    if target.classes is None:
        return target.values, target.name or "y"
    canvas.name_ticks(ax.yaxis, range(len(target.classes)), target.classes)
    return target.values + canvas.jitter(len(rows)), target.name or "class"
