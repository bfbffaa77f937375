"""The curve or surface of a regressor, with an SVR's tube."""

from typing import Any

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from kernelkit.arrays import Floats
from kernelkit.plot import canvas
from kernelkit.plot.canvas import RED, SEQUENTIAL, Entry
from kernelkit.plot.models import chosen_target
from kernelkit.plot.plane import Plane
from kernelkit.plot.points import MOST_POINTS, Target, draw_points, draw_rings
from kernelkit.plot.rows import sample


def draw_regressor(plane: Plane, y: Any, output: int | None, ax: Axes | None) -> Axes:
    """Draw the predictions, and the rows at their targets or else at their predictions."""
    model, count = plane.model, len(plane.table)
    shown = sample(count, MOST_POINTS)
    rows = model.take(plane.X, plane.table, shown.rows)
    predicted = np.asarray(model.call("predict", rows)).reshape(len(shown.rows), -1)
    width = predicted.shape[1]
    position = chosen_target(output, width)
    target = Target(predicted) if y is None else Target.of_numbers(y, count).take(shown.rows)
    target = attrs.evolve(target, values=target.one_of(position, width))
    name = target.name or ("prediction" if y is None else "y")
    name += f" (target {position})" * (width > 1)
    values = plane.on_grid("predict")
    values = values[..., position] if values.ndim > len(plane.columns) else values

    ringed = model.is_support(rows, shown.rows)
    if y is not None and ringed.any():  # a row inside the tube only shares its x with one
        reach = getattr(model.learner, "epsilon", 0) - 2 * getattr(model.learner, "tol", 0)
        ringed &= np.abs(target.values - predicted[:, position]) >= reach
    points, ax = plane.points[shown.rows], canvas.axes(ax)
    if len(plane.columns) == 1:
        points, height = np.column_stack([points, target.values]), name
        draw_points(ax, points, None)
        entries = _draw_curve(ax, plane, values) + draw_rings(ax, points, ringed)
    else:
        entries, height = draw_rings(ax, points, ringed), plane.names[1]
        draw_points(ax, points, target, _draw_surface(ax, plane, values, target.values, name))
        for rings, _ in entries:  # the surface may be as dark as they are
            rings.set_path_effects([withStroke(linewidth=1.5, foreground="white")])
    canvas.describe(ax, model.title, plane.names[0], height, [plane.note, shown.note])
    canvas.legend(ax, entries)
    return ax


def _draw_curve(ax: Axes, plane: Plane, values: Floats) -> list[Entry]:
    x, learner = plane.ticks(len(values))[0], plane.model.learner
    entries: list[Entry] = [(ax.plot(x, values, color=RED, lw=1.8, zorder=4)[0], "prediction")]
    if hasattr(learner, "support_") and (epsilon := getattr(learner, "epsilon", 0)):
        edges = values[:, None] + [-epsilon, epsilon]
        tube = ax.plot(x, edges, color=RED, ls="--", lw=0.9, zorder=4)
        entries.append((tube[0], f"margin, ε = {epsilon:g}"))
    return entries


def _draw_surface(ax: Axes, plane: Plane, values: Floats, known: Floats, name: str) -> Normalize:
    """Fill the plane with colours whose scale, which is returned, also covers the known targets."""
    low, high = min(values.min(), known.min()), max(values.max(), known.max())
    levels = MaxNLocator(16).tick_values(*((low, high) if low < high else (low - 1, high + 1)))
    norm = Normalize(levels[0], levels[-1])
    surface = ax.contourf(*plane.ticks(len(values)), values, levels, cmap=SEQUENTIAL, norm=norm)
    canvas.colour_bar(ax, surface, name)
    return norm
