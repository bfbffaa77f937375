"""Where learning starts: at the given values, or at ones that suit the rows' units."""

from collections.abc import Collection

import attrs
import numpy as np

from kernelkit.data.moments import column_moments
from kernelkit.gram.bind import bind
from kernelkit.gram.plan import Metric, Plan
from kernelkit.gram.points import Points
from kernelkit.kernels.algebra import Sum, split_weight, terms_of
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.parameters import (
    continuous_parameters,
    isolated_parts,
    named_terms,
    part_names,
    term_weights,
    with_term_weights,
)
from kernelkit.learning.coordinates import Coordinates, free_names, plain
from kernelkit.learning.objective import Model, Objective, matrix_of
from kernelkit.learning.observations import Observations
from kernelkit.learning.options import Options
from kernelkit.solvers.likelihood.process import variance_of
from kernelkit.tuning import (
    LEARNING_FIRST_NOISE,
    LEARNING_OTHER_START_GAIN,
    LEARNING_PERIOD_RANGE,
    LEARNING_PERIOD_STEPS,
)


def starting_models(
    given: Kernel, resolved: Kernel, sample: Observations, options: Options
) -> list[Model]:
    """A model that starts from the user's values, and if there are any, one that ignores them."""
    names = free_names(resolved, options.fixed)
    scales_freely = options.noise is None and set(_outer_weights(resolved)) <= set(names)
    free_variance = options.relative or scales_freely
    usual_weight = sample.usual_weight
    centre = sample.targets.mean(axis=0) if options.free_mean else 0.0
    variance = 1.0 if free_variance else float(np.mean(np.square(sample.targets - centre))) or 1.0
    if options.relative and options.noise:
        variance = options.noise / usual_weight / LEARNING_FIRST_NOISE

    def equalised(kernel: Kernel) -> Kernel:
        return _with_equal_shares(kernel, names, sample, variance, options.free_mean)

    def model(kernel: Kernel) -> Model:
        own = variance_of(matrix_of(kernel, sample, True), True) if free_variance else variance
        noise = LEARNING_FIRST_NOISE * (own or 1.0) * usual_weight
        # Beside a free variance and a free noise, the weight of the whole would change nothing.
        moving = [name for name in names if not (scales_freely and name == "weight")]
        first = Model(
            Coordinates(kernel, moving, sample.table),
            noise=noise if options.noise is None else options.noise,
            learns_noise=options.noise is None,
            free_variance=free_variance,
            scales_freely=scales_freely,
            free_mean=options.free_mean,
            floor=options.least_noise,
        )
        return _with_best_periods(first, sample)

    starts = [resolved if _is_weighted(resolved) else equalised(resolved)]
    other = equalised(_with_usual_widths(given, resolved, names, sample))
    if other != starts[0]:
        starts.append(other)
    return [model(kernel) for kernel in starts]


def _with_best_periods(model: Model, sample: Observations) -> Model:
    """Scan about each period. Over many cycles, the likelihood has many narrow peaks."""
    for name, axis in model.coordinates.axes.items():
        if axis.role != "period" or axis.start.ndim:
            continue
        objective = Objective(model, [sample], np.zeros(model.size))
        reach = min(LEARNING_PERIOD_STEPS, int(2 * LEARNING_PERIOD_RANGE / axis.unit))
        points = np.zeros((2 * reach + 1, model.size))
        points[:, axis.place.start] = np.arange(-reach, reach + 1) / 2
        values = np.array([objective(point).value for point in points]) * sample.size
        if values.min() < values[reach] - LEARNING_OTHER_START_GAIN:
            period = plain(axis.value(points[values.argmin()]))
            kernel = model.coordinates.kernel.with_params(**{name: period})
            coordinates = Coordinates(kernel, model.coordinates.axes, sample.table)
            model = attrs.evolve(model, coordinates=coordinates)
    return model


def _outer_weights(kernel: Kernel) -> list[str]:
    """The names of the factors that together scale the whole kernel."""
    if isinstance(kernel, Sum):
        return [f"{name}__weight" for name in part_names(kernel.terms)]
    return ["weight"]


def _is_weighted(kernel: Kernel) -> bool:
    """Whether the user has given any term a weight."""
    given = [split_weight(term)[0] for term in terms_of(kernel)]
    return any(weight != 1 for weight in [*given, *term_weights(kernel).values()])


def _with_equal_shares(
    kernel: Kernel, names: Collection[str], sample: Observations, total: float, free_mean: bool
) -> Kernel:
    """The kernel with free weights under which each term has the same share of a variance."""
    terms = named_terms(kernel)
    if not any(name.endswith("weight") for name in names):
        return kernel
    weights = term_weights(kernel)
    unit = split_weight(kernel)[0] if len(terms) > 1 else 1.0
    for name, term in terms.items():
        if (f"{name}__weight" if len(terms) > 1 else "weight") in names:
            matrix = matrix_of(term, sample, free_mean)
            variance = variance_of(matrix, free_mean)
            if variance > 1e-12 * np.abs(matrix.diagonal()).max():  # else it only moves the mean
                weights[name] *= total / len(terms) / variance
        weights[name] *= unit
    return with_term_weights(kernel, list(weights.values()))


def _with_usual_widths(
    given: Kernel, resolved: Kernel, names: Collection[str], sample: Observations
) -> Kernel:
    """The kernel with the free scales and widths that the user gave replaced by usual ones.

    Then a usual pair of rows is neither alike nor unrelated.
    """
    rows = sample.table
    parameters = continuous_parameters(given)
    given_names = [name for name in names if not isinstance(parameters[name].value, str | None)]
    chosen = {name: parameters[name].role for name in given_names}
    scales = {name: None for name, role in chosen.items() if role == "column_scales"}
    widths = {name: role for name, role in chosen.items() if role in ("width", "inverse_width")}
    if not (scales or widths):
        return resolved
    kernel = given.with_params(**scales)._resolve(rows, None) if scales else resolved
    parts = isolated_parts(kernel)
    changes = {}
    for name, role in widths.items():
        prefix = name.rpartition("__")[0]
        primitives = Plan(parts[prefix and f"{prefix}__"]._lower(())).primitives
        if not (primitives and isinstance(primitives[0].measure, Metric)):
            continue
        primitive, value = primitives[0], np.array(parameters[name].value)
        is_squared = primitive.measure in (Metric.SQUARED_DISTANCE, Metric.PRODUCT)
        width_power = 0.5 if is_squared else 1.0
        power = -1.0 if role == "inverse_width" else width_power
        if value.ndim and primitive.view and hasattr(primitive.view[-1], "factors"):
            columns, _, variances = column_moments(Points(rows).features(primitive))
            value[columns] *= np.where(variances > 0, variances * len(value), 1.0) ** power
        elif not value.ndim:
            block = bind(Plan(primitive()), Points(rows)).block()
            value = np.array((np.abs(block).mean() / 2 or 1.0) ** power)
        changes[name] = plain(value)
    return kernel.with_params(**changes)
