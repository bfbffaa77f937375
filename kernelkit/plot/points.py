"""Rows as points, coloured by their classes or by a number."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kernelkit.arrays import Floats, Indices
from kernelkit.data.targets import read_labels, read_targets
from kernelkit.plot.canvas import BLUE, COLOURS, SEQUENTIAL, Entry, colour_bar, ink

MOST_POINTS = 2000

_MARKERS = "os^DvPX"  # their number shares no factor with the colours', so all pairs come up
_WEIGHTS = (1.0, 0.8, 1.35, 0.7, 1.35, 1.3, 1.3)  # so that they look equally large
_STYLES = len(_MARKERS) * len(COLOURS)
_MOST_IN_LEGEND = 30


@attrs.frozen(eq=False)
class Target:
    """What is known of each row: a position among `classes` or, if there are none, a number."""

    values: Any
    classes: list[Any] | None = None
    name: str = ""

    @classmethod
    def of_classes(cls, y: Any, count: int) -> Target:
        """Read y as labels."""
        classes, codes = read_labels(y, count)
        return cls(codes, classes.tolist(), _name(y))

    @classmethod
    def of_numbers(cls, y: Any, count: int) -> Target:
        """Read y as numbers, with a column for each target if there are several."""
        numbers = read_targets(y, count)
        return cls(numbers.ravel() if numbers.size == count else numbers, None, _name(y))

    @classmethod
    def of(cls, y: Any, count: int) -> Target:
        """Read y as numbers if it has fractions or too many numbers for classes, else as labels."""
        values = np.asarray(y)
        if values.ndim == 0 or values.size != len(values):
            raise ValueError(f"y must have one value a row, but its shape is {values.shape}")
        if values.dtype.kind in "iuf" and str(getattr(y, "dtype", "")) != "category":
            numbers = cls.of_numbers(y, count)
            if (numbers.values % 1).any() or len(np.unique(values)) > _MOST_IN_LEGEND:
                return numbers
        return cls.of_classes(y, count)

    @property
    def codes(self) -> Indices | None:
        """Each row's class, if the rows have classes."""
        return None if self.classes is None else self.values

    def one_of(self, position: int, count: int) -> Floats:
        """The numbers for one of a model's `count` targets: those at `position`, or the only."""
        known: Floats = self.values.reshape(len(self.values), -1)
        if known.shape[1] not in (1, count):
            raise ValueError(f"y has {known.shape[1]} targets, but the model predicts {count}")
        return known[:, position % known.shape[1]]

    def take(self, rows: Indices) -> Target:
        """The same for some rows."""
        return attrs.evolve(self, values=self.values[rows])


def colour_of(code: int) -> str:
    """The colour of a class."""
    return COLOURS[code % len(COLOURS)]


def draw_points(ax: Axes, points: Floats, target: Target | None, norm: Any = None) -> list[Entry]:
    """Scatter the points. Numbers get a colour bar, unless they share the `norm` of another."""
    x, y = points.T
    look: dict[str, Any] = {"s": _area(points), "edgecolors": "white", "lw": 0.4, "zorder": 3}
    if target is None:
        ax.scatter(x, y, color=BLUE, **look)
        return []
    if target.classes is None:
        dots = ax.scatter(x, y, c=target.values, cmap=SEQUENTIAL, norm=norm, **look)
        if norm is None:
            colour_bar(ax, dots, target.name or "y")
        return []
    styles = target.values % _STYLES
    present, sizes = np.unique(styles, return_counts=True)
    for style in present[np.argsort(-sizes, kind="stable")]:  # the rarest ends up on top
        own = _style(style) | look | {"s": look["s"] * _WEIGHTS[style % len(_MARKERS)]}
        ax.scatter(x[styles == style], y[styles == style], **own)
    named = target.classes[:_MOST_IN_LEGEND]
    entries = [(Line2D([], [], ls="", **_style(i)), str(name)) for i, name in enumerate(named)]
    if rest := len(target.classes) - len(named):
        entries.append((Line2D([], [], ls=""), f"{rest:,} more"))
    return entries


def draw_rings(ax: Axes, points: Floats, ringed: Any) -> list[Entry]:
    """Ring the points that are support vectors."""
    if not ringed.any():
        return []
    (x, y), crowded = points[ringed].T, ringed.sum() > 150
    rings = ax.scatter(
        x,
        y,
        s=(2.2 if crowded else 3.6) * _area(points),
        facecolors="none",
        edgecolors=ink(),
        lw=0.35 if crowded else 0.7,
        zorder=2.5,
        label="support vector",
    )
    return [(rings, "support vector")]


def _style(code: int) -> dict[str, Any]:
    return {"color": colour_of(code), "marker": _MARKERS[code % len(_MARKERS)]}


def _area(points: Floats) -> float:
    return float(np.clip(450 / np.sqrt(len(points)), 12, 70))


def _name(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) else ""
