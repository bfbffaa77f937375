"""The axes, and the words around a picture. All of the user's text goes through `plain`."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from kernelkit.arrays import Floats

#: The palette of Okabe and Ito, made for colour-blind readers; grey stands in for its black.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555", "#F0E442")
BLUE, RED, GREY = COLOURS[0], COLOURS[5], "#999999"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

#: What a legend shows, and the name beside it.
Entry = tuple[Any, str]

_LETTER = 0.52  # the mean width of a letter, as a share of the font's size


def axes(ax: Axes | None, height: float = 0.0) -> Axes:
    """The axes given, or those of a new figure that is at least `height` inches high."""
    if ax is None:
        from matplotlib import pyplot  # it picks a backend, which a caller with axes has no use for

        width, usual = mpl.rcParams["figure.figsize"]
        return pyplot.figure(figsize=(width, max(usual, height)), layout="constrained").gca()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes or None, not {type(ax).__name__}")
    return ax


def ink() -> Any:
    """The colour for lines that must stand out from the background, whatever the style."""
    return mpl.rcParams["text.color"]


def plain(value: Any, most: int = 60, lines: int = 1) -> str:
    """Text of about `most` letters a line, which Matplotlib will not read as mathematics.

    An escape, unlike `parse_math=False`, also holds for ticks that are made at draw time.
    """
    text, room = " ".join(str(value).split()), most * lines
    if len(text) > room:
        text = f"{text[: room * 2 // 3]}…{text[len(text) - (room - 1) // 3 :]}"
    if len(text) > most:  # a tab marks where a kernel's chain of methods may break
        text = textwrap.fill(
            text.replace(").", ")\t."),
            most,
            expand_tabs=False,
            replace_whitespace=False,
            break_long_words=False,
        ).replace("\t", "")
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def letters_across(ax: Axes, size: float = 1.0) -> int:
    """How many letters, of `size` times the usual, fit across the axes."""
    points = ax.bbox.width * 72 / ax.figure.dpi
    return max(12, int(points / (_LETTER * size * mpl.rcParams["font.size"])))


def describe(ax: Axes, title: Any, x: str, y: str, notes: Iterable[str] = ()) -> None:
    """Label the picture. The notes stand under the title, and stay if that is replaced."""
    ax.set_title(plain(title, letters_across(ax, 1.2), lines=2))
    ax.set_xlabel(plain(x, letters_across(ax), lines=2))
    ax.set_ylabel(plain(y, 45, lines=2))
    if note := "; ".join(filter(None, notes)):
        top = ax.secondary_xaxis("top")  # a title makes way for the label of an axis
        top.tick_params(which="both", top=False, labeltop=False)
        top.spines[:].set_visible(False)
        top.set_xlabel(plain(note, letters_across(ax, 0.8), lines=8), size="small", alpha=0.75)


def name_ticks(axis: Axis, places: Any, names: Sequence[Any], most: int = 24) -> None:
    """Put names along an axis: every few of them if they are many, slanted if they are long."""
    step = -(-len(names) // 30)
    across = axis is axis.axes.xaxis
    labels = [plain(name, most, lines=1 if across or len(names) > 12 else 2) for name in names]
    axis.set_ticks(places[::step], labels[::step], size="small" if len(names) > 8 else None)
    needed = (max(map(len, labels)) + 1) * len(labels[::step])
    if across and needed > 0.8 * letters_across(axis.axes):
        for label in axis.get_ticklabels():
            label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")


def legend(ax: Axes, entries: Sequence[Entry], title: str = "", inside: bool = False) -> None:
    """A legend under the axes if the figure's layout will make room for it, else inside them."""
    if not entries:
        return
    handles, names = [handle for handle, _ in entries], [plain(name, 40) for _, name in entries]
    place: dict[str, Any] = {"loc": "best", "ncols": -(-len(names) // 12)}
    if not inside and ax.figure.figure.get_layout_engine() is not None:
        drop = 4.4 + 1.4 * ax.get_xlabel().count("\n")
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": drop}
        place |= {"ncols": _columns(names, letters_across(ax, 0.8)), "frameon": False}
    # Some versions of Matplotlib drop a name that starts with "_", so the names come afterwards.
    box = ax.legend(
        handles,
        ["name"] * len(names),
        title=plain(title) or None,
        fontsize="small",
        title_fontsize="small",
        alignment="left",
        handlelength=1.6,
        handletextpad=0.4,
        columnspacing=1.2,
        **place,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(name)


def colour_bar(ax: Axes, coloured: Any, label: str, extend: str = "neither") -> None:
    """The scale of a picture's colours."""
    ax.figure.colorbar(coloured, ax=ax, label=plain(label, 45, lines=2), extend=extend)


def write_cells(ax: Axes, image: Any, values: Floats, form: str) -> None:
    """Write each finite value of a heat map in its cell, in black or white to suit the colour."""
    for row, column in np.argwhere(np.isfinite(values)):
        value = values[row, column]
        light = np.dot(image.to_rgba(value)[:3], (0.3, 0.6, 0.1)) > 0.5
        ax.text(
            column,
            row,
            format(value, form),
            ha="center",
            va="center",
            size="small",
            color="black" if light else "white",
        )


def jitter(count: int) -> Floats:
    """Fixed offsets that spread points across a strip of height 1."""
    return np.random.default_rng(0).uniform(-0.3, 0.3, count)


def _columns(names: list[str], room: int) -> int:
    """The fewest columns that give a legend of `room` letters across its fewest lines."""
    widths = np.array([len(name) + 5 for name in names])
    for lines in range(1, len(names)):
        columns = np.array_split(widths, -(-len(names) // lines))
        if sum(column.max() for column in columns) <= room:
            return len(columns)
    return 1
