"""`gram` and `spectrum`: a kernel's matrix on some rows, and its eigenvalues."""

from typing import Any

import numpy as np
import scipy.linalg
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, StrMethodFormatter

from kernelkit.arrays import EPSILON, Floats, Indices
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.gram.symmetry import SYMMETRY_TOLERANCE, largest_asymmetry
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.mercer.search import precision_of
from kernelkit.plot import canvas
from kernelkit.plot.canvas import BLUE, DIVERGING, GREY, RED, SEQUENTIAL, Entry
from kernelkit.plot.points import Target
from kernelkit.plot.rows import row_names, sample

_MOST_IN_GRAM, _MOST_IN_SPECTRUM = 400, 1000
_MOST_NAMED, _MOST_WRITTEN = 30, 8


def gram(kernel: Kernel, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the Gram matrix `kernel(X)` as a heat map.

    Parameters
    ----------
    kernel : any kernel; it resolves on all rows of X
    X : rows as the kernel takes them, of which 400 at most are drawn
    y : a class or a number for each row, by which the rows are sorted
    ax : the axes to draw on; by default, those of a new figure
    """
    table = _rows_for(kernel, X)
    target = None if y is None else Target.of(y, len(table))
    shown = sample(len(table), _MOST_IN_GRAM, target.codes if target else None)
    rows, label = shown.rows, "row"
    if target is not None:
        rows = rows[np.argsort(target.values[rows], kind="stable")]
        label = f"rows, sorted by {target.name or ('class' if target.classes else 'y')}"
    matrix = _matrix(kernel, table, rows)

    ax = canvas.axes(ax)
    # A large diagonal would leave all the other entries in one colour.
    scaled = matrix if len(rows) <= _MOST_NAMED else matrix[~np.eye(len(rows), dtype=bool)]
    scaled = scaled if np.ptp(scaled) else matrix
    low, high, colours = scaled.min(), scaled.max(), SEQUENTIAL
    if low < 0 < high:
        low, high, colours = -max(-low, high), max(-low, high), DIVERGING
    image = ax.imshow(
        matrix,
        colours,
        vmin=low,
        vmax=high,
        origin="upper",
        aspect="equal",
        interpolation="nearest" if len(rows) <= _MOST_IN_GRAM / 2 else None,
    )
    beyond = int(matrix.min() < low) + 2 * int(matrix.max() > high)
    canvas.colour_bar(ax, image, "kernel value", ("neither", "min", "max", "both")[beyond])
    if len(rows) <= _MOST_WRITTEN:
        canvas.write_cells(ax, image, matrix, "z.3g")
    ax.grid(False)
    if len(rows) <= _MOST_NAMED:
        for axis in (ax.xaxis, ax.yaxis):
            canvas.name_ticks(axis, range(len(rows)), row_names(X, table, rows), 18)
    elif target is not None and target.classes is not None:
        _mark_classes(ax, target.classes, target.values[rows])
    else:
        _number_rows(ax, rows if target is None else target.values[rows])
    canvas.describe(ax, repr(kernel), label, label, [shown.note])
    return ax


def spectrum(kernel: Kernel, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the sizes of the eigenvalues of `kernel(X)`, largest first, and mark the negative ones.

    Those that rounding could explain, by the rule of `check_mercer`, are grey whatever their sign.

    Parameters
    ----------
    kernel : any kernel; it resolves on all rows of X
    X : rows as the kernel takes them, of which 1,000 at most are used
    ax : the axes to draw on; by default, those of a new figure
    """
    table = _rows_for(kernel, X)
    shown = sample(len(table), _MOST_IN_SPECTRUM)
    matrix = _matrix(kernel, table, shown.rows)
    i, j, asymmetry = largest_asymmetry(matrix)
    if asymmetry > SYMMETRY_TOLERANCE:
        a, b = shown.rows[[i, j]]
        raise ValueError(
            f"spectrum needs a symmetric matrix, but K[{a}, {b}] = {matrix[i, j]:.9g} and "
            f"K[{b}, {a}] = {matrix[j, i]:.9g}; gram() draws it as it is"
        )
    values = scipy.linalg.eigvalsh(matrix / 2 + matrix.T / 2)
    values = values[np.argsort(-np.abs(values), kind="stable")]
    norm = float(scipy.linalg.norm(values)) or 1.0
    rounding = precision_of(kernel) * norm
    # A logarithmic axis has no place for 0.
    ranks, sizes = np.arange(1, len(values) + 1), np.maximum(np.abs(values), EPSILON * norm)

    ax, entries = canvas.axes(ax), list[Entry]()
    for chosen, name, colour, marker, area in [
        (values > rounding, "positive", BLUE, "o", 16),
        (values < -rounding, "negative", RED, "v", 34),
        (np.abs(values) <= rounding, "zero within rounding", GREY, ".", 16),
    ]:
        if chosen.any():
            dots = ax.scatter(
                ranks[chosen], sizes[chosen], area, color=colour, marker=marker, lw=0, label=name
            )
            entries.append((dots, f"{chosen.sum():,} {name}"))
    ax.set_yscale("log")
    if len(values) > _MOST_NAMED:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.grid(alpha=0.25)
    finding = "no negative eigenvalue"
    if values.min() < -rounding:
        finding = f"not Mercer: the lowest eigenvalue is {values.min():.3g}"
    canvas.describe(ax, repr(kernel), "rank", "absolute eigenvalue", [finding, shown.note])
    canvas.legend(ax, entries)
    return ax


def _rows_for(kernel: Any, X: Any) -> Table:
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"the first argument must be a kernel, not {type(kernel).__name__}; pass a fitted "
            "model's kernel_, a function as kk.Function(f), or a matrix as kk.Precomputed(), K"
        )
    table = read_table(X)
    check_square(kernel, table)
    return table


def _matrix(kernel: Kernel, table: Table, rows: Indices) -> Floats:
    """The matrix among some rows. It is not mirrored, so that any asymmetry shows."""
    some = table.take(rows)
    return bind_kernel(kernel.resolve(table), some).against(some).block()


def _mark_classes(ax: Axes, classes: list[Any], codes: Indices) -> None:
    present, starts, sizes = np.unique(codes, return_index=True, return_counts=True)
    for axis in (ax.xaxis, ax.yaxis):
        canvas.name_ticks(axis, starts + (sizes - 1) / 2, [classes[code] for code in present], 18)
    for start in starts[1:] if len(starts) <= _MOST_NAMED else ():
        ax.axhline(start - 0.5, color="white", lw=0.8)
        ax.axvline(start - 0.5, color="white", lw=0.8)


def _number_rows(ax: Axes, numbers: Any) -> None:
    """Label places in the matrix by a number of the row that is drawn there."""
    form = "," if numbers.dtype.kind == "i" else ".4g"

    def label(place: float, _: Any) -> str:
        return format(numbers[round(place)], form) if 0 <= round(place) < len(numbers) else ""

    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))
        axis.set_major_formatter(FuncFormatter(label))
