"""The parameters that a search with no grid tries, and the values that suit the data."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.distinct import group_rows
from kernelkit.data.moments import column_moments
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.data.targets import read_targets, read_weights
from kernelkit.gram.bind import bind
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.gram.plan import Metric, Plan, Primitive
from kernelkit.gram.points import Points
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.kernels.parameters import isolated_parts, named_terms, roles, term_weights
from kernelkit.kernels.validation import is_number
from kernelkit.model.learner import KernelLearner
from kernelkit.selection.wrapped import FitCall, Wrapped, first_fit, learners_to_tune
from kernelkit.tuning import (
    SEARCH_EXTENT_QUANTILE,
    SEARCH_FAR_STEP,
    SEARCH_FEW_ROWS,
    SEARCH_FIRST_WIDTHS,
    SEARCH_MANY_ROWS,
    SEARCH_SAME_DISTANCE,
)


class Axis(NamedTuple):
    """A parameter with the value `centre` · 2^(`power` · x) at the place x.

    A higher place gives a more flexible model. One place up halves a squared width, or doubles C.

    Attributes
    ----------
    role : as the learner or its kernel declares it, except that an inverse width is a "width"
    far_places : where the data call for a look at a width, beyond the usual places
    """

    name: str
    role: str
    centre: Any
    power: float
    far_places: tuple[int, ...] = ()

    def value(self, place: float) -> Any:
        """The parameter at a place, to three digits; one for each column stays a tuple."""
        values = np.multiply(self.centre, 2 ** (self.power * place))
        rounded = [float(f"{each:.3g}") for each in np.ravel(values)]
        return tuple(rounded) if np.ndim(values) else rounded[0]


class _Rows(NamedTuple):
    """Two random samples of the distinct rows. The `few` are among the `many`."""

    many: Table
    few: Table


def axes_for(estimator: Any, X: Any, y: Any, params: dict[str, Any]) -> list[Axis]:
    """The axes for the kernel learners in an estimator, which is fitted with `params`."""
    axes = []
    for wrapped in learners_to_tune(estimator):
        KernelLearner._check_settings(wrapped.learner)
        _warn_of_undeclared(wrapped)
        for axis in _learners_axes(wrapped, first_fit(estimator, wrapped, X, y, params)):
            if axis.role not in wrapped.learned_roles:
                axes.append(axis._replace(name=wrapped.prefix + axis.name))
    return axes


def _warn_of_undeclared(wrapped: Wrapped) -> None:
    values = wrapped.learner.kernel.get_params()
    names = [
        f"{wrapped.prefix}kernel__{name}"
        for name, role in roles(wrapped.learner.kernel).items()
        if role is None and (is_number(values[name]) or isinstance(values[name], tuple))
    ]
    if names:
        warnings.warn(
            f"The search leaves {', '.join(names)} as given, for want of a declared role. In the "
            'kernel\'s class, write the field as kernelkit.extend.parameter(default, role="width") '
            'to have a length searched, or with role="fixed" to keep it; or pass a param_grid.',
            stacklevel=2,
        )


def _learners_axes(wrapped: Wrapped, call: FitCall) -> list[Axis]:
    """The kernel's axes, and then the learner's, which are centred for the kernel at its centre."""
    kernel, table = wrapped.learner.kernel, read_table(call.X)
    check_square(kernel, table)
    weights = read_weights(call.sample_weight, len(table))
    groups = group_rows(None if kernel._is_pairwise else table, weights)
    order = np.random.default_rng(0).permutation(groups.leaders)
    rows = _Rows(table.take(order[:SEARCH_MANY_ROWS]), table.take(order[:SEARCH_FEW_ROWS]))

    axes = [] if kernel._is_pairwise else _base_kernels_axes(kernel, rows)
    kernel = _at_centre(kernel, axes)._resolve(rows.many, None)
    if len(term_weights(kernel)) > 1:
        weight_axes = _term_weight_axes(kernel, rows.few)
        kernel = _at_centre(kernel, weight_axes)
        axes += weight_axes
    axes = [axis._replace(name=f"kernel__{axis.name}") for axis in axes]
    if "weight" in wrapped.learned_roles:  # the wrapper sets the kernel's scale
        kernel = call.kernel._resolve(rows.many, None)

    own_roles, unit = wrapped.learner.parameter_roles, 1.0
    if "target_unit" in own_roles.values():
        targets = read_targets(call.y, len(table)).reshape(len(table), -1)[groups.members, :1]
        unit = float(column_moments(targets, weights[groups.members]).variance[0]) ** 0.5 or 1.0
    size = (_variance(kernel, rows.few) or 1.0) * float(groups.weights.mean())
    centres_and_powers = {
        "target_unit": (unit / 10, -0.5),
        "cost": (unit / size, 1.0),
        "penalty": (size, -1.5),
    }
    for role, (centre, power) in centres_and_powers.items():
        axes += [Axis(name, role, centre, power) for name in own_roles if own_roles[name] == role]
    return axes


def _at_centre(kernel: Kernel, axes: list[Axis]) -> Kernel:
    return kernel.with_params(**{axis.name: axis.value(0) for axis in axes})


def _base_kernels_axes(kernel: Kernel, rows: _Rows) -> list[Axis]:
    """The widths of the base kernels, and the weights inside their formulas."""
    axes = []
    for prefix, part in isolated_parts(kernel).items():
        resolved = part._resolve(rows.many, None)
        primitives, values = Plan(resolved._lower(())).primitives, resolved.get_params()
        for name, role in roles(part).items():
            if role in ("width", "inverse_width") and primitives:
                axes.append(_width_axis(prefix + name, role, values[name], primitives[0], rows))
            elif role == "weight" and primitives:  # a constant only moves the intercept
                axes.append(Axis(prefix + name, role, values[name] or 1.0, 1.5))
    return axes


def _width_axis(name: str, role: str, given: Any, primitive: Primitive, rows: _Rows) -> Axis:
    """A width is centred where a usual pair of rows is neither alike nor unrelated."""
    metric = primitive.measure
    is_squared = metric in (Metric.SQUARED_DISTANCE, Metric.PRODUCT)
    power = 1.0 if role == "inverse_width" else -0.5 if is_squared else -1.0
    if not isinstance(metric, Metric):
        return Axis(name, "width", given, power)
    values = bind(Plan(primitive()), Points(rows.few)).block()
    values = values if metric.is_distance else values.diagonal()
    usual = float(np.median(values[values > 0])) if (values > 0).any() else 1.0
    # A value for each column is part of the distance already.
    centre = np.multiply(given if isinstance(given, tuple) else 1.0, usual**-power)
    far_places = _far_places(primitive, usual, rows) if metric.is_distance else ()
    return Axis(name, "width", centre, power, far_places)


def _far_places(distance: Primitive, usual: float, rows: _Rows) -> tuple[int, ...]:
    """Places that carry the scan down to the spacing of near rows, and up to the data's extent."""
    distances = bind(Plan(distance()), Points(rows.few), Points(rows.many)).block() / usual
    extent = max(1.0, np.quantile(distances[:, :SEARCH_FEW_ROWS], SEARCH_EXTENT_QUANTILE))
    nearest = distances.min(axis=1, where=distances > SEARCH_SAME_DISTANCE, initial=1.0)
    spacing = np.median(nearest)
    step, lowest, highest = SEARCH_FAR_STEP, min(SEARCH_FIRST_WIDTHS), max(SEARCH_FIRST_WIDTHS)
    wider = range(lowest - step, -int(np.log2(min(extent, 1 / SEARCH_SAME_DISTANCE))), -step)
    narrower = range(highest + step, -int(np.log2(spacing)), step)
    return (*wider, *narrower)


def _term_weight_axes(kernel: Kernel, few: Table) -> list[Axis]:
    """Each weight is centred where its term varies as much as the first. The cost scales that."""
    given = term_weights(kernel)
    unweighted = kernel.with_params(**{f"{name}__weight": 1.0 for name in given})
    variances = {name: _variance(term, few) for name, term in named_terms(unweighted).items()}
    varying = [name for name in given if variances[name]]
    first = next((name for name in varying if given[name]), None)
    size = 1.0 if first is None else _variance(named_terms(kernel)[first], few)
    return [Axis(f"{n}__weight", "weight", size / variances[n], 1.5) for n in varying if n != first]


def _variance(kernel: Kernel, rows: Table) -> float:
    """The rows' variance in feature space, or 0 if rounding hides it."""
    ones: Floats = np.ones(len(rows))
    centred = CentredGram(bind_kernel(kernel, rows).recentred(ones).gram(), ones)
    variance = float(centred.diagonal().mean())
    return variance if variance > 100 * centred.rounding().mean() else 0.0
