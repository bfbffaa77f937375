"""The regions of a classifier or an outlier detector, with an SVM's margins."""

import copy
from typing import Any

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy import ndimage
from sklearn.base import is_outlier_detector

from kernelkit.arrays import Floats, Indices
from kernelkit.plot import canvas
from kernelkit.plot.canvas import COLOURS, GREY, Entry, ink
from kernelkit.plot.plane import Plane
from kernelkit.plot.points import MOST_POINTS, Target, colour_of, draw_points, draw_rings
from kernelkit.plot.rows import sample

_TINT = 0.2
_BOUNDARY: dict[str, Any] = {"linestyle": "-", "linewidth": 1.1}
_MARGIN: dict[str, Any] = {"linestyle": "--", "linewidth": 0.8}


@attrs.frozen(eq=False)
class _Classifier:
    """A model that sorts the points of a plane into `classes`, each shaded in one of `colours`."""

    plane: Plane
    classes: Any
    colours: list[str | None]

    @property
    def is_signed(self) -> bool:
        """Whether it is an SVM that predicts the second class where one function is positive."""
        return len(self.classes) == 2 and hasattr(self.plane.model.learner, "support_")

    @property
    def has_margins(self) -> bool:
        """Whether it is an SVC, with few enough classes for margins to be legible."""
        is_svc = hasattr(self.plane.model.learner, "decision_function_shape")
        return is_svc and len(self.classes) <= len(COLOURS)

    def encode(self, labels: Any) -> Indices:
        codes: Indices = np.searchsorted(self.classes, labels)
        return codes

    def leads(self) -> list[Floats]:
        """On the grid, each class's least decision value against any other."""
        if self.is_signed:
            values = self.plane.on_grid("decision_function")
            return [-values, values]
        learner = copy.copy(self.plane.model.learner)
        learner.decision_function_shape = "ovo"
        model = attrs.evolve(self.plane.model, learner=learner)
        values = attrs.evolve(self.plane, model=model).on_grid("decision_function")
        first, second = np.triu_indices(len(self.classes), 1)
        return [
            np.dstack([values[..., first == code], -values[..., second == code]]).min(axis=2)
            for code in range(len(self.classes))
        ]


def draw_classifier(plane: Plane, y: Any, ax: Axes | None) -> Axes:
    """Draw the regions and the rows."""
    model, count = plane.model, len(plane.table)
    if detects := is_outlier_detector(model.learner):
        classifier = _Classifier(plane, np.array([-1, 1]), [None, GREY])
    elif (classes := getattr(model.learner, "classes_", None)) is not None:
        classifier = _Classifier(plane, classes, [colour_of(i) for i in range(len(classes))])
    else:
        raise TypeError(
            "decision_boundary needs a classifier, a regressor or an outlier detector, not "
            f"{type(model.learner).__name__}"
        )
    target = None
    if y is not None:
        target = Target.of(y, count) if detects else _among(classifier.classes, y, count)
    shown = sample(count, MOST_POINTS, target.codes if target else None)
    rows = model.take(plane.X, plane.table, shown.rows)
    predicted = classifier.encode(model.call("predict", rows))
    if target is not None:
        target = target.take(shown.rows)
    elif detects:
        target = Target(1 - predicted, ["inlier", "outlier"], "predicted")
    else:
        target = Target(predicted, classifier.classes.tolist(), "predicted")

    ringed = model.is_support(rows, shown.rows)
    points, ax = plane.points[shown.rows], canvas.axes(ax)
    if len(plane.columns) == 2:
        lines, height = _draw_areas(ax, classifier), plane.names[1]
    elif classifier.is_signed:
        lines, height = _draw_curve(ax, classifier), "decision value"
        points = np.column_stack([points, model.call("decision_function", rows)])
    else:
        names = ["outlier", "inlier"] if detects else target.classes or []
        lines, height = _draw_steps(ax, classifier, names), "class"
        codes = predicted if detects else target.values
        points = np.column_stack([points, codes + canvas.jitter(len(points))])
    entries = draw_points(ax, points, target) + draw_rings(ax, points, ringed) + lines
    if detects:
        entries.append((Patch(color=GREY, alpha=_TINT), "inside"))
    canvas.describe(ax, model.title, plane.names[0], height, [plane.note, shown.note])
    canvas.legend(ax, entries, target.name if target.classes else "")
    return ax


def _among(classes: Any, y: Any, count: int) -> Target:
    """Read y, and number its classes as the model does. Any that are new to it come last."""
    given = Target.of_classes(y, count)
    own, codes = given.classes or [], {name: code for code, name in enumerate(classes.tolist())}
    if codes.keys().isdisjoint(own):
        raise ValueError(
            f"y holds {own[:10]}, but the model's classes are {list(codes)[:10]}; pass labels "
            "like those that it was fitted on"
        )
    renumbered = np.array([codes.setdefault(name, len(codes)) for name in own])
    return Target(renumbered[given.values], list(codes), given.name)


def _draw_areas(ax: Axes, classifier: _Classifier) -> list[Entry]:
    plane = classifier.plane
    leads = classifier.leads() if classifier.is_signed or classifier.has_margins else []
    fields: Any = enumerate(leads)
    if not classifier.is_signed:
        codes = plane.regions(classifier.encode)
        # Blurring by about one cell takes the grid's steps out of the outline.
        fields = (
            (code, ndimage.gaussian_filter((codes == code) - 0.5, 1.3)) for code in np.unique(codes)
        )
    drawn = False
    for code, field in fields:
        if field.max() > 0 and classifier.colours[code]:
            ax.contourf(
                *plane.ticks(len(field)),
                field,
                levels=[0, 2 * field.max()],
                colors=classifier.colours[code],
                alpha=_TINT,
            )
        drawn |= _draw_level(ax, plane, field, 0, _BOUNDARY)
    margins = [_draw_level(ax, plane, f, 1, _MARGIN) for f in leads if classifier.has_margins]
    styles = [(drawn, _BOUNDARY, "boundary"), (any(margins), _MARGIN, "margin")]
    return [(Line2D([], [], color=ink(), **style), name) for seen, style, name in styles if seen]


def _draw_level(ax: Axes, plane: Plane, field: Floats, level: int, style: dict[str, Any]) -> bool:
    """Draw the line on which a field has a level, and say whether there is one."""
    if not field.min() < level < field.max():
        return False
    ax.contour(
        *plane.ticks(len(field)),
        field,
        levels=[level],
        colors=[ink()],
        zorder=3.5,
        linestyles=style["linestyle"],
        linewidths=style["linewidth"],
    )
    return True


def _draw_curve(ax: Axes, classifier: _Classifier) -> list[Entry]:
    values = classifier.leads()[1]
    _draw_bands(ax, classifier, (values > 0).astype(np.intp))
    (curve,) = ax.plot(classifier.plane.ticks(len(values))[0], values, color=ink(), lw=1)
    entries: list[Entry] = [(curve, "decision function")]
    ax.axhline(0, color=GREY, **_BOUNDARY)
    if classifier.has_margins:
        margins = [ax.axhline(level, color=ink(), **_MARGIN) for level in (-1, 1)]
        entries.append((margins[0], "margin"))
    return entries


def _draw_steps(ax: Axes, classifier: _Classifier, names: list[Any]) -> list[Entry]:
    codes = classifier.encode(classifier.plane.on_grid("predict"))
    _draw_bands(ax, classifier, codes)
    (steps,) = ax.plot(classifier.plane.ticks(len(codes))[0], codes, color=ink(), lw=1, zorder=3.5)
    canvas.name_ticks(ax.yaxis, range(len(names)), names)
    return [(steps, "prediction")]


def _draw_bands(ax: Axes, classifier: _Classifier, codes: Indices) -> None:
    x = classifier.plane.ticks(len(codes))[0]
    for code in np.unique(codes):
        if colour := classifier.colours[code]:
            ax.fill_between(
                x,
                0,
                1,
                where=codes == code,
                transform=ax.get_xaxis_transform(),
                facecolor=colour,
                alpha=_TINT,
            )
