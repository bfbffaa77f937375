"""What a model has learned: `relevance` of its columns, and `prediction` with its band."""

from typing import Any

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from kernelkit.arrays import Floats, evenly_spaced
from kernelkit.data.read import read_table
from kernelkit.data.table import Table, as_dense
from kernelkit.model.explain import shuffled_changes
from kernelkit.plot import canvas
from kernelkit.plot.canvas import BLUE, RED
from kernelkit.plot.models import Fitted, chosen_target
from kernelkit.plot.plane import Plane
from kernelkit.plot.points import MOST_POINTS, Target, draw_points
from kernelkit.plot.rows import column_name, sample

_MOST_BARS, _MOST_COLUMNS = 30, 5000
_SHUFFLED_ROWS = (16, 500)  # the fewest and the most
_SHUFFLED_VALUES = 1e10  # columns × entries of the kernel, for all the shuffles together
_BAND_POINTS = 600


def relevance(model: Any, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a bar for each column: how much the model's outputs change when it is shuffled.

    The bars are shares of the summed squared change, so they do not depend on the columns' units.
    A column that a learned kernel has scaled away has none. The longest thirty are drawn.

    Parameters
    ----------
    model : a fitted learner, alone or in a wrapper. In a pipeline, the columns are the last step's.
    X : rows as the model takes them; by default, training rows that the model has kept
    ax : the axes to draw on; by default, those of a new figure
    """
    fitted = Fitted.of(model, "explain", "relevance")
    fitted.refuse_precomputed("relevance asks the model about new rows")
    rows = _kept_rows(fitted.learner) if X is None else fitted.call("_new_rows", X)
    columns = sorted(fitted.learner._columns[1] or range(rows.width))
    if rows.width > _MOST_COLUMNS:
        raise ValueError(f"relevance takes {_MOST_COLUMNS:,} columns at most, not {rows.width:,}")
    centres = max(1, len(fitted.learner._expansion.bound))
    count = int(np.clip(_SHUFFLED_VALUES / centres / len(columns) ** 2, *_SHUFFLED_ROWS))
    rows = rows.take(evenly_spaced(len(rows), count))
    rows = attrs.evolve(rows, values=as_dense(rows.values), shared=None)
    changes = shuffled_changes(fitted.learner._function, rows, columns)
    shares = changes / (changes.sum() or 1.0)

    order = np.argsort(-shares, kind="stable")[:_MOST_BARS]
    ax, places = canvas.axes(ax, 1.5 + 0.2 * len(order)), np.arange(len(order))
    bars = ax.barh(places, shares[order], color=BLUE)
    ax.bar_label(bars, [f"{share:.1%}" for share in shares[order]], padding=3, size="small")
    canvas.name_ticks(ax.yaxis, places, [column_name(rows, columns[each]) for each in order])
    ax.set(xlim=(0, 1.15 * (shares.max() or 1.0)), ylim=(len(order) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    notes = [f"the largest {len(order)} of {len(columns):,}"] if len(order) < len(columns) else []
    title = f"The columns that {type(fitted.learner).__name__} relies on"
    canvas.describe(ax, title, "share of the change from shuffling one column", "column", notes)
    return ax


def prediction(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    column: Any = None,
    coverage: float = 0.9,
    output: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a regressor's prediction over one column, in the band of its `predict_interval`.

    Parameters
    ----------
    model : a fitted regressor with `predict_interval`, alone or in a pipeline or a search
    X : rows as the model takes them, which set the range; 2,000 at most are drawn
    y : their targets; without it, the rows are marked along the axis
    column : by name or position; needed if the model reads more than one. The picture is then a
        slice, with each other column at its median or its commonest category.
    coverage : the chance that a new observation falls within the band
    output : the position of the target to draw, if there are several
    ax : the axes to draw on; by default, those of a new figure
    """
    fitted, table = Fitted.of(model, "predict_interval", "prediction"), read_table(X)
    fitted.refuse_precomputed("prediction asks the model about new points")
    read = fitted.columns_read(table)
    if np.ndim(column) or (column is None and len(read) != 1):
        example = table.names[read[0]] if table.names else read[0]
        raise ValueError(
            f"the model reads {len(read):,} columns, and this picture has room for one; choose it "
            f"with column={example!r} or the like"
        )
    plane = Plane.through(fitted, X, table, column)
    x = plane.ticks(_BAND_POINTS)[0]
    means = plane.at("predict", x[:, None]).reshape(len(x), -1)
    width = means.shape[1]
    position = chosen_target(output, width)
    target = None if y is None else Target.of_numbers(y, len(table))
    heights = None if target is None else target.one_of(position, width)
    bounds: Floats = plane.at("predict_interval", x[:, None], coverage=coverage)
    low, high = bounds.reshape(len(x), width, 2)[:, position].T

    ax, shown = canvas.axes(ax), sample(len(table), MOST_POINTS)
    band = ax.fill_between(x, low, high, color=RED, alpha=0.25, lw=0)
    (curve,) = ax.plot(x, means[:, position], color=RED, lw=1.4, zorder=4)
    places = plane.points[shown.rows, 0]
    if heights is None:
        along_axis = ax.get_xaxis_transform()
        ax.plot(places, np.full(len(places), 0.02), "|", color=BLUE, transform=along_axis)
    else:
        draw_points(ax, np.column_stack([places, heights[shown.rows]]), None)
    ax.set_xlim(*plane.limits[0])
    name = "prediction" if target is None else target.name or "y"
    name += f" (target {position})" * (width > 1)
    canvas.describe(ax, fitted.title, plane.names[0], name, [plane.note, shown.note])
    canvas.legend(ax, [(curve, "prediction"), (band, f"{100 * coverage:g}% of new observations")])
    return ax


def _kept_rows(learner: Any) -> Table:
    rows: Table = learner._expansion.bound.points.table
    if len(rows) < 2:
        raise ValueError("this model keeps no training rows to shuffle; pass some as X")
    return rows
