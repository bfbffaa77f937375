"""`terms`: what each term of a kernel's sum adds to a model's output."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kernelkit.arrays import Floats
from kernelkit.data.read import read_table
from kernelkit.data.table import as_dense
from kernelkit.plot import canvas
from kernelkit.plot.canvas import BLUE, COLOURS, GREY, RED, Entry, ink
from kernelkit.plot.models import Fitted, chosen_target
from kernelkit.plot.points import MOST_POINTS
from kernelkit.plot.rows import column_name, row_names, sample

_MOST_BARRED_ROWS, _MOST_COLOURED_TERMS, _MOST_STRIPS = 10, 6, 30
_DASHES = ("-", "-", "--", "-.", ":", (0, (6, 1)))


def terms(model: Any, X: Any, *, output: Any = None, ax: Axes | None = None) -> Axes:
    """Draw `model.explain(X)`: each term's share of the output.

    Up to ten rows get bars. More get a curve for each term if the model reads one numeric column,
    and otherwise a strip for each term with a point for each row, the largest term first.

    Parameters
    ----------
    model : a fitted learner with `explain`, alone or in a pipeline or a search
    X : rows as the model takes them, of which 2,000 at most are drawn
    output : for a classifier, two classes, of which positive shares favour the second; without it,
        three or more classes give the mean size over all pairs. For a regressor with several
        targets, the position of one.
    ax : the axes to draw on; by default, those of a new figure
    """
    fitted, table = Fitted.of(model, "explain", "terms"), read_table(X)
    shown = sample(len(table), MOST_POINTS)
    count = len(shown.rows)
    explained = fitted.call("explain", fitted.take(X, table, shown.rows))
    stacked = np.stack([np.reshape(share, (count, -1)) for share in explained.values()])
    values, label = _one_output(fitted.learner, stacked, output)
    shares = dict(zip(explained, values, strict=True))
    intercept = shares.pop("intercept")
    read, few = fitted.columns_read(table), len(shares) <= _MOST_COLOURED_TERMS
    notes = [f"not drawn: the intercept, {intercept[0]:z.4g}", shown.note]

    if few and count <= _MOST_BARRED_ROWS:
        ax, notes = canvas.axes(ax, 1.5 + 0.12 * count * (len(shares) + 2)), []
        entries = _draw_bars(ax, shares | {"intercept": intercept})
        canvas.name_ticks(ax.yaxis, range(count), row_names(X, table, shown.rows))
        labels = label, "row"
    elif few and len(read) == 1 and read[0] not in table.other:
        x = as_dense(table.take(shown.rows).select(read).values)[:, 0]
        ax = canvas.axes(ax)
        entries, labels = _draw_curves(ax, x, shares), (column_name(table, read[0]), label)
    else:
        names = sorted(shares, key=lambda name: -np.abs(shares[name]).mean())[:_MOST_STRIPS]
        if len(names) < len(shares):
            notes.append(f"the largest {len(names)} of {len(shares)} terms")
        ax = canvas.axes(ax, 1.5 + 0.2 * len(names))
        entries, labels = _draw_strips(ax, {name: shares[name] for name in names}), (label, "term")
    canvas.describe(ax, f"The terms of {type(fitted.learner).__name__}", *labels, notes)
    canvas.legend(ax, entries)
    return ax


def _one_output(learner: Any, shares: Floats, output: Any) -> tuple[Floats, str]:
    """From shares by term, row and output to those by term and row, with the words for them."""
    width = shares.shape[2]
    if not hasattr(learner, "classes_"):
        position = chosen_target(output, width)
        what = "decision value" if hasattr(learner, "decision_function") else "prediction"
        return shares[..., position], f"share of the {what}" + f" (target {position})" * (width > 1)
    classes = learner.classes_.tolist()
    first, second = np.triu_indices(len(classes), 1)
    if width > 1 and not hasattr(learner, "decision_function_shape"):  # an output for each class
        shares, width = shares[..., first] - shares[..., second], len(first)
    if output is None and width > 1:
        return np.abs(shares).mean(axis=2), f"absolute share, mean of {width} pairs of classes"
    pair = classes if output is None else list(output) if np.iterable(output) else []
    if len(pair) != 2 or pair[0] == pair[1] or not all(each in classes for each in pair):
        raise ValueError(f"output must be two of the classes {classes[:20]}, not {output!r}")
    against, favoured = map(classes.index, pair)
    (column,) = np.flatnonzero(
        (first == min(against, favoured)) & (second == max(against, favoured))
    )
    # As in scikit-learn, a positive value favours the later of two classes, but the earlier of a
    # pair among more.
    sign = 1 if (favoured > against) == (width == 1) else -1
    return sign * shares[..., column], f"share of the decision for {pair[1]} over {pair[0]}"


def _draw_bars(ax: Axes, shares: dict[str, Floats]) -> list[Entry]:
    height, entries = 0.8 / len(shares), list[Entry]()
    colours = [*COLOURS[: len(shares) - 1], GREY]
    for place, (name, values) in enumerate(shares.items()):
        middles = np.arange(len(values)) - 0.4 + (place + 0.5) * height
        entries.append((ax.barh(middles, values, 0.9 * height, color=colours[place]), name))
    ax.axvline(0, color=ink(), lw=0.8)
    count = len(shares["intercept"])
    for edge in np.arange(1, count) - 0.5:
        ax.axhline(edge, color=GREY, lw=0.4)
    ax.use_sticky_edges = False
    ax.set_ylim(count - 0.5, -0.5)
    return entries


def _draw_curves(ax: Axes, x: Floats, shares: dict[str, Floats]) -> list[Entry]:
    order = np.argsort(x)
    entries: list[Entry] = [
        (ax.plot(x[order], values[order], color=colour, ls=dashes)[0], name)
        for (name, values), colour, dashes in zip(shares.items(), COLOURS, _DASHES, strict=False)
    ]
    ax.axhline(0, color=GREY, lw=0.8, zorder=1)
    return entries


def _draw_strips(ax: Axes, shares: dict[str, Floats]) -> list[Entry]:
    values, places = np.array(list(shares.values())), np.arange(len(shares))
    count = values.shape[1]
    heights = places[:, None] + canvas.jitter(count)
    dots = ax.scatter(values, heights, 12, color=BLUE, lw=0, alpha=np.clip(12 / count**0.5, 0, 0.9))
    sizes = ax.scatter(np.abs(values).mean(axis=1), places, 50, color=RED, marker="D", ec="white")
    ax.axvline(0, color=ink(), lw=0.8)
    canvas.name_ticks(ax.yaxis, places, list(shares))
    ax.set_ylim(len(shares) - 0.4, -0.6)
    return [(dots, "a row"), (sizes, "mean absolute share")]
