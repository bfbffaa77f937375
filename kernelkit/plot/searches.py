"""`search`: the scores of a search's trials, over its parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Rectangle

from kernelkit.arrays import Floats, Indices
from kernelkit.plot import canvas
from kernelkit.plot.canvas import BLUE, GREY, RED, SEQUENTIAL, Entry, ink
from kernelkit.plot.trials import Parameter, Trials

_BEST: dict[str, Any] = {"s": 220, "marker": "*", "color": RED, "ec": "white", "zorder": 5}
_FAILED: dict[str, Any] = {"s": 30, "marker": "x", "color": GREY, "lw": 1.2}


def search(
    search: Any,
    *,
    params: str | Sequence[str] | None = None,
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the scores of a fitted search, with its best trial and its failed ones marked.

    One parameter gives a curve. Two give a heat map, or points if the trials are not on a grid.
    More give a band for each, in which the higher points are the better trials.

    Parameters
    ----------
    search : anything with `cv_results_`, such as `KernelSearchCV` or `GridSearchCV`
    params : the names of those to draw; by default, all that vary. Of trials that agree in one or
        two of them, the best is drawn.
    metric : which score to draw, if there are several; by default the one that chose the best
    ax : the axes to draw on; by default, those of a new figure
    """
    trials = Trials.of(search, metric)
    drawn = _chosen(trials, params)
    count, failures = len(trials.scores), trials.failed.sum()
    notes = [
        f"{count:,} trial{'s' * (count > 1)}" + f", of which {failures:,} failed" * bool(failures)
    ]
    if len(drawn) > 2:
        ax = canvas.axes(ax, 1.6 + 0.65 * len(drawn))
        entries, labels = _draw_bands(ax, trials, drawn), ("value tried", "parameter")
        notes.append("in each band, higher is better")
    else:
        ax, kept = canvas.axes(ax), trials.best_at_each(drawn)
        if len(kept) < count:
            notes.append("the best is drawn where several coincide")
        labels = drawn[0].name, drawn[1].name if len(drawn) == 2 else trials.score_name
        if len(drawn) == 1:
            entries = _draw_curve(ax, trials, drawn[0], kept)
            labels = labels[::-1] if drawn[0].numbers is None else labels
        elif len(drawn[0].labels) * len(drawn[1].labels) <= 2 * len(kept):
            entries = _draw_grid(ax, trials, drawn[0], drawn[1], kept)
        else:
            x, y = (each.places[each.codes] for each in drawn)
            entries = _draw_dots(ax, trials, x[None], y[None], kept)
            _scale(ax.xaxis, drawn[0])
            _scale(ax.yaxis, drawn[1])
    winners = ", ".join(f"{each.name}={each.labels[each.codes[trials.best]]}" for each in drawn)
    title = f"Best: {trials.scores[trials.best]:.4g}" + f" at {winners}" * (len(drawn) <= 2)
    canvas.describe(ax, title, *labels, notes)
    slanted = any(label.get_rotation() for label in ax.get_xticklabels())
    canvas.legend(ax, entries, inside=slanted)
    return ax


def _chosen(trials: Trials, params: str | Sequence[str] | None) -> list[Parameter]:
    known = trials.parameters
    if params is None:
        varied = [each for each in known.values() if len(each.labels) > 1]
        if len(varied) == 2 and max(map(len, varied[0].labels)) > 10:
            varied.sort(key=lambda each: max(map(len, each.labels)))  # long names go up the side
        return varied or [Parameter.of("trial", [str(i) for i in range(len(trials.scores))])]
    names = [params] if isinstance(params, str) else list(dict.fromkeys(params))
    if not names or not known.keys() >= set(names):
        raise ValueError(f"params must name some of {list(known)}, not {params!r}")
    return [known[name] for name in names]


def _scale(axis: Axis, parameter: Parameter) -> None:
    if parameter.numbers is None:
        canvas.name_ticks(axis, parameter.places, parameter.labels, 30)
    elif parameter.is_logarithmic:
        (axis.axes.set_xscale if axis is axis.axes.xaxis else axis.axes.set_yscale)("log")
    elif len(parameter.labels) <= 6 and not (parameter.numbers % 1).any():
        axis.set_ticks(parameter.numbers)


def _draw_curve(ax: Axes, trials: Trials, parameter: Parameter, kept: Indices) -> list[Entry]:
    """Numbers run across, and are joined. Names run down, where they have room."""
    places, scores, deviations = parameter.places, trials.scores[kept], trials.deviations[kept]
    look: dict[str, Any] = {"color": BLUE, "marker": "o", "markersize": 4, "elinewidth": 0.7}
    failed = places[trials.failed[kept]]
    best = places[parameter.codes[trials.best]], trials.scores[trials.best]
    edge = np.full(len(failed), 0.03)
    if parameter.numbers is None:
        curve = ax.errorbar(scores, places, xerr=deviations, ls="", **look)
        best, crosses, along_edge = best[::-1], (edge, failed), ax.get_yaxis_transform()
        _scale(ax.yaxis, parameter)
        ax.set_ylim(len(places) - 0.5, -0.5)
    else:
        curve = ax.errorbar(places, scores, yerr=deviations, **look)
        crosses, along_edge = (failed, edge), ax.get_xaxis_transform()
        _scale(ax.xaxis, parameter)
    star = ax.scatter(best[0], best[1], **_BEST)
    entries: list[Entry] = [(curve, "mean ± deviation of the folds"), (star, "best")]
    if len(failed):
        entries.append((ax.plot(*crosses, "x", color=GREY, transform=along_edge)[0], "failed"))
    ax.grid(alpha=0.25)
    return entries


def _draw_grid(ax: Axes, trials: Trials, x: Parameter, y: Parameter, kept: Indices) -> list[Entry]:
    cells = np.full((len(y.labels), len(x.labels)), np.nan)
    cells[y.codes[kept], x.codes[kept]] = trials.scores[kept]
    low, high = trials.score_range
    image = ax.imshow(
        cells,
        SEQUENTIAL,
        vmin=low,
        vmax=high,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    _colour_bar(ax, trials, image)
    if len(y.labels) <= 15 and 8 * len(x.labels) <= canvas.letters_across(ax, 0.8):
        canvas.write_cells(ax, image, cells, "#.3g" if abs(high) < 100 else ".3g")
    corner = x.codes[trials.best] - 0.5, y.codes[trials.best] - 0.5
    frame = Rectangle(corner, 1, 1, fill=False, ec=RED, lw=2.5, clip_on=False, zorder=5)
    entries: list[Entry] = [(ax.add_patch(frame), "best")]
    if len(failed := kept[trials.failed[kept]]):
        entries.append((ax.scatter(x.codes[failed], y.codes[failed], **_FAILED), "failed"))
    for axis, parameter in [(ax.xaxis, x), (ax.yaxis, y)]:
        canvas.name_ticks(axis, range(len(parameter.labels)), parameter.labels)
    ax.grid(False)
    return entries


def _draw_dots(ax: Axes, trials: Trials, x: Floats, y: Floats, kept: Indices) -> list[Entry]:
    """Draw each trial at its column of x and y, the better ones on top."""
    kept = kept[np.argsort(trials.scores[kept], kind="stable")]
    good, failed = kept[~trials.failed[kept]], kept[trials.failed[kept]]
    low, high = trials.score_range
    dots = ax.scatter(
        x[:, good],
        y[:, good],
        45 if len(x) == 1 else 20,
        np.tile(trials.scores[good], len(x)),
        cmap=SEQUENTIAL,
        vmin=low,
        vmax=high,
        edgecolors=ink(),
        linewidths=0.3,
        zorder=3,
    )
    _colour_bar(ax, trials, dots)
    entries: list[Entry] = [(ax.scatter(x[:, trials.best], y[:, trials.best], **_BEST), "best")]
    if len(failed):
        entries.append((ax.scatter(x[:, failed], y[:, failed], **_FAILED), "failed"))
    return entries


def _draw_bands(ax: Axes, trials: Trials, parameters: list[Parameter]) -> list[Entry]:
    low, high = trials.score_range
    heights = np.nan_to_num((trials.scores - low) / (high - low)).clip(0, 1)
    letters, x = canvas.letters_across(ax, 0.95), []
    for band, parameter in enumerate(parameters):
        places = np.log(parameter.places) if parameter.is_logarithmic else parameter.places
        places = (places - places[0]) / np.ptp(places) if len(places) > 1 else np.array([0.5])
        if parameter.numbers is None:  # names need room on both sides
            places = (np.arange(len(places)) + 0.5) / len(places)
        spread = 0.3 / len(places) if len(places) <= 8 and parameter.numbers is None else 0
        x.append(places[parameter.codes] + spread * canvas.jitter(len(heights)))
        ax.axhspan(band - 0.36, band + 0.3, color=GREY, alpha=0.14, lw=0)
        room = 1 / 5 if parameter.numbers is not None else max(1 / 7, 1 / len(places))
        for code in _spaced(places, parameter.codes[trials.best], room):
            text = canvas.plain(parameter.labels[code], max(9, int(room * letters)))
            ax.text(places[code], band + 0.34, text, ha="center", va="top", size="x-small")
    bands = np.arange(len(parameters))
    y = bands[:, None] + 0.22 - 0.48 * heights
    canvas.name_ticks(ax.yaxis, bands, [each.name for each in parameters])
    ax.set(xticks=[], xlim=(-0.08, 1.08), ylim=(len(bands) - 0.36, -0.45))
    ax.grid(False)
    return _draw_dots(ax, trials, np.array(x), y, np.arange(len(heights)))


def _spaced(places: Floats, first: int, room: float) -> list[int]:
    """The places to label, about `room` apart: the first given, the ends, and others that fit."""
    chosen = [first]
    for code in (0, len(places) - 1, *range(len(places))):
        if np.abs(places[chosen] - places[code]).min() >= 0.99 * room:
            chosen.append(code)
    return chosen


def _colour_bar(ax: Axes, trials: Trials, coloured: Any) -> None:
    clipped = np.nanmin(trials.scores) < trials.score_range[0]
    canvas.colour_bar(ax, coloured, trials.score_name, "min" if clipped else "neither")
