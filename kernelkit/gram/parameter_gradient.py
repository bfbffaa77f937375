"""The gradient of Σᵢⱼ Wᵢⱼ Kᵢⱼ with respect to a plan's numbers and maps.

A map with parameters is of one of two kinds. One that multiplies each column by a factor has
`factors` and `factor_gradient`, as `data/column_scales.py` describes, and its coordinates are the
factors' logarithms. Any other has a vector of `coordinates`, and `coordinate_gradient(table,
gradient)`, which takes the same arguments as its `pullback`.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Matrix
from kernelkit.data.sparse_columns import take_columns, used_columns
from kernelkit.data.table import Table, as_dense
from kernelkit.data.transforms import NonNegative
from kernelkit.formula.expression import NUMBER, walk
from kernelkit.formula.gradient import value_and_slopes, with_numbers_as_inputs
from kernelkit.gram.backends.cpu.derivative import Columns, weighted_slopes
from kernelkit.gram.backends.cpu.generate import can_compile
from kernelkit.gram.bind import bind
from kernelkit.gram.operators.planned import pairwise
from kernelkit.gram.plan import InverseRootDiagonal, Metric, Plan, Primitive, View
from kernelkit.gram.points import Points
from kernelkit.gram.row_gradient import along_metric
from kernelkit.runtime import memory
from kernelkit.tuning import DERIVATIVE_COMPILED_FROM, DERIVATIVE_MOST_STEPS

_QUADRATIC = (Metric.PRODUCT, Metric.SQUARED_DISTANCE)


def number_keys(plan: Plan) -> list[int]:
    """A key for each of a plan's numbers, which it shares with the plans that are nested in it."""
    return [id(node) for node in walk(plan.formula) if node.operation is NUMBER]


def coordinates_of(own: Any) -> Floats:
    """The coordinates of a map, which are none if it has no derivative. A factor of 0 gives 0."""
    if hasattr(own, "factors"):
        return np.log(np.where(own.factors, own.factors, 1.0))
    return np.asarray(getattr(own, "coordinates", ()))


def is_differentiable(primitive: Primitive, position: int) -> bool:
    """Whether the chain rule leads from a primitive to the map at this position in its view."""
    later = primitive.view[position + 1 :]
    return isinstance(primitive.measure, Metric) and all(hasattr(m, "pullback") for m in later)


def plan_gradient(
    plan: Plan, points: Points, triangle: Floats, moving: Collection[Any]
) -> defaultdict[Any, Any]:
    """The gradient of Σ triangle · K, where `triangle` has only zeros below its diagonal.

    `moving` holds keys of numbers, and maps. The result has the derivative for each such number,
    and for each map a vector, with the derivative for each of its coordinates.
    """
    gradient: defaultdict[Any, Any] = defaultdict(float)
    keys = number_keys(plan)
    numbers = tuple(k for k, key in enumerate(keys) if key in moving)
    moved = [_moved_maps(primitive.view, moving) for primitive in plan.primitives]
    if not numbers and not any(moved):
        return gradient
    slopes, totals = _slopes(plan, points, triangle, numbers, moved)
    gradient.update(zip([keys[k] for k in numbers], totals, strict=True))
    for primitive, positions, slope in zip(plan.primitives, moved, slopes, strict=True):
        if not positions:
            continue
        found: dict[Any, Any]
        if isinstance(root := primitive.view[0], InverseRootDiagonal):
            roots = points.features(primitive)[:, 0]
            on_diagonal = np.diag(-0.5 * roots**3 * (slope @ roots + roots @ slope))
            found = plan_gradient(root.plan, points, on_diagonal, moving)
        elif _ends_in_its_scales(primitive, positions):
            found = _through_sums(primitive, positions[0], points, slope)
        else:
            found = _through_rows(primitive, positions, points, slope)
        for key, value in found.items():
            gradient[key] += value
    return gradient


def _moved_maps(view: View, moving: Collection[Any]) -> list[int]:
    """The positions of the maps that change with the parameters."""
    if view and isinstance(view[0], InverseRootDiagonal):
        inner = view[0].plan
        has_number = any(key in moving for key in number_keys(inner))
        has_map = any(_moved_maps(primitive.view, moving) for primitive in inner.primitives)
        return [0] if has_number or has_map else []
    return [position for position, each in enumerate(view) if each in moving]


def _ends_in_its_scales(primitive: Primitive, positions: list[int]) -> bool:
    """Whether all that moves is a factor on each of the columns that the primitive sums over."""
    first, *later = primitive.view[positions[0] :]
    return hasattr(first, "factor_gradient") and all(isinstance(m, NonNegative) for m in later)


def _slopes(
    plan: Plan, points: Points, triangle: Floats, numbers: tuple[int, ...], moved: list[list[int]]
) -> tuple[list[Floats], Floats]:
    """As `weighted_slopes`. Small jobs and formulas that can't be compiled are left to NumPy."""
    program = plan.program
    width = max((points.features(each).shape[1] for each in plan.primitives), default=0)
    is_large = triangle.size * (min(width, len(points)) + 16) >= DERIVATIVE_COMPILED_FROM
    if width and is_large and can_compile(program) and len(program.steps) <= DERIVATIVE_MOST_STEPS:
        sources = [_source(*each, points) for each in zip(plan.primitives, moved, strict=True)]
        return weighted_slopes(program, sources, numbers, triangle)
    inputs = [bind(Plan(primitive()), points).block() for primitive in plan.primitives]
    values = np.array(program.numbers)[list(numbers)]
    slopes = value_and_slopes(with_numbers_as_inputs(program, numbers), [*inputs, *values])[1]
    slopes = [triangle * slope for slope in slopes]
    return slopes[: len(inputs)], np.array([slope.sum() for slope in slopes[len(inputs) :]])


def _source(primitive: Primitive, positions: list[int], points: Points) -> Columns | Floats:
    """A primitive's columns where the loop can finish with it, and otherwise its matrix."""
    features = points.features(primitive)
    is_dense_sum = isinstance(primitive.measure, Metric) and not sparse.issparse(features)
    if is_dense_sum and (not positions or _ends_in_its_scales(primitive, positions)):
        return Columns(primitive.measure, features, summed=bool(positions))  # type: ignore[arg-type]
    return bind(Plan(primitive()), points).block()


def _through_sums(
    primitive: Primitive, position: int, points: Points, slope: Floats
) -> dict[Any, Floats]:
    """Every metric is homogeneous in a column, so its own sum is the slope along a log factor."""
    metric, view = primitive.measure, primitive.view
    assert isinstance(metric, Metric)
    sums = slope if slope.ndim == 1 else _column_sums(metric, points.features(primitive), slope)
    if metric is Metric.MISMATCH:
        sums = sums[: len(sums) // 2]
    degree = 2 if metric in _QUADRATIC else 1
    table = points.view(view[:position])
    return {view[position]: view[position].factor_gradient(table, degree * sums)}


def _column_sums(metric: Metric, x: Matrix, slope: Floats) -> Floats:
    """Σᵢⱼ slopeᵢⱼ metric(xᵢₖ, xⱼₖ) for each column k."""
    sums = np.zeros(x.shape[1])
    used = used_columns(x)[0] if sparse.issparse(x) else np.arange(x.shape[1])
    x = take_columns(x, used)
    if metric is Metric.MISMATCH:
        half = len(used) // 2
        sums[:half] = [slope[keys[:, None] != keys].sum() for keys in x.T[:half]] * x[0, half:]
    elif metric is Metric.PRODUCT:
        sums[used] = (x * (slope @ x)).sum(axis=0)
    elif metric is Metric.SQUARED_DISTANCE:
        x = x if sparse.issparse(x) else x - x.mean(axis=0)
        margins = slope.sum(axis=0) + slope.sum(axis=1)
        sums[used] = margins @ (x * x) - 2 * (x * (slope @ x)).sum(axis=0)
    else:
        columns = as_dense(x).T[:, :, None]
        sums[used] = [np.vdot(slope, pairwise(metric, column, column)) for column in columns]
    return sums


def _through_rows(
    primitive: Primitive, positions: list[int], points: Points, slope: Floats
) -> dict[Any, Floats]:
    """Take the gradient for the primitive's features, and pull it back through the maps."""
    metric, view = primitive.measure, primitive.view
    assert isinstance(metric, Metric)
    if metric is Metric.MISMATCH:  # no map before the last changes which categories are equal
        return _through_sums(primitive, len(view) - 1, points, slope)
    x = _dense(points.view(view)).values
    gradient = along_metric(metric, x, x, slope + slope.T)
    found: defaultdict[Any, Any] = defaultdict(float)
    for position in reversed(range(positions[0], len(view))):
        own, table = view[position], _dense(points.view(view[:position]))
        if position in positions and hasattr(own, "coordinates"):
            found[own] += own.coordinate_gradient(table, gradient)
        elif position in positions:
            result = _dense(points.view(view[: position + 1])).values
            found[own] += own.factor_gradient(table, (gradient * result).sum(axis=0))
        gradient = own.pullback(table, gradient)
    return found


def _dense(table: Table) -> Table:
    if sparse.issparse(table.values):
        advice = "put per_column() on the kernel that reads the columns, or fix its scales"
        memory.require(32 * len(table) * table.width, "a gradient for sparse rows", advice)
    return table.with_values(as_dense(table.values))
