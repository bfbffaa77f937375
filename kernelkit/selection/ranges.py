"""Which of a learner's parameters to search, and the values that suit the data's units."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from kernelkit.arrays import Floats
from kernelkit.data.distinct import group_rows
from kernelkit.data.moments import column_moments
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.data.targets import read_targets, read_weights
from kernelkit.gram.bind import bind
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.gram.plan import Metric, Plan
from kernelkit.gram.points import Points
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.kernels.opaque import Precomputed
from kernelkit.kernels.parameters import isolated_parts, named_terms, term_weights
from kernelkit.kernels.validation import is_number
from kernelkit.learners.svr import SVR
from kernelkit.model.learner import KernelLearner
from kernelkit.selection.multiple import MultipleKernel

#: The parameters that are widths, and the power of a squared distance that each goes as.
_WIDTHS = {"gamma": -1.0, "length_scale": 0.5, "width": 0.5, "sigma": 0.5, "bandwidth": 0.5}
_SAMPLE_ROWS, _RESOLVING_ROWS = 200, 5000


class Axis(NamedTuple):
    """A parameter with the value `centre` · 2^(`power` · x) at the place x.

    A higher place gives a more flexible model. `kind` is "C", "alpha", "width" or "other".
    """

    name: str
    kind: str
    centre: Any
    power: float

    def value(self, place: float) -> Any:
        """The parameter at a place, to three digits; one for each column stays a tuple."""
        values = np.multiply(self.centre, 2 ** (self.power * place))
        rounded = [float(f"{each:.3g}") for each in np.ravel(values)]
        return tuple(rounded) if np.ndim(values) else rounded[0]


def axes_for(estimator: Any, X: Any, y: Any, sample_weight: Any) -> list[Axis]:
    """The axes for a learner, which may stand in `MultipleKernel` or at the end of a pipeline."""
    prefix, weighs = "", True
    while not isinstance(estimator, KernelLearner):
        if isinstance(estimator, Pipeline):
            X = clone(estimator[:-1]).fit_transform(X, y) if len(estimator) > 1 else X
            prefix, estimator = f"{prefix}{estimator.steps[-1][0]}__", estimator.steps[-1][1]
        elif isinstance(estimator, MultipleKernel):
            prefix, estimator, weighs = f"{prefix}learner__", estimator.learner, False
        else:
            raise ValueError(
                f"without a param_grid, the learner must be kernelkit's, or a pipeline that ends "
                f"in one; {type(estimator).__name__} is not"
            )
    KernelLearner._check_settings(estimator)
    table, kernel = read_table(X), estimator.kernel
    check_square(kernel, table)
    weights = read_weights(sample_weight, len(table))
    groups = group_rows(None if isinstance(kernel, Precomputed) else table, weights)
    order = np.random.default_rng(0).permutation(groups.leaders)
    many, few = table.take(order[:_RESOLVING_ROWS]), table.take(order[:_SAMPLE_ROWS])
    axes = [] if isinstance(kernel, Precomputed) else _width_axes(kernel, many, few)
    kernel = kernel.with_params(**{axis.name: axis.value(0) for axis in axes})._resolve(many, None)
    if len(given := term_weights(kernel)) > 1 and weighs:
        axes += (found := _weight_axes(kernel, few))
        kernel = kernel.with_params(**{axis.name: axis.value(0) for axis in found})
    variance = (_variance(kernel, few) if weighs else len(given)) or 1.0
    axes = [axis._replace(name=f"kernel__{axis.name}") for axis in axes]
    unit, mean_weight = 1.0, float(groups.weights.mean())
    if isinstance(estimator, SVR):
        targets = read_targets(y, len(table)).reshape(len(table), -1)[groups.members, :1]
        unit = float(column_moments(targets, weights[groups.members]).variance[0]) ** 0.5 or 1.0
        axes.append(Axis("epsilon", "other", unit / 10, -0.5))
    if hasattr(estimator, "C"):
        axes.append(Axis("C", "C", unit / variance / mean_weight, 1.0))
    elif hasattr(estimator, "alpha"):
        axes.append(Axis("alpha", "alpha", variance * mean_weight, -1.5))
    return [axis._replace(name=prefix + axis.name) for axis in axes]


def _width_axes(kernel: Kernel, many: Table, few: Table) -> list[Axis]:
    """Each width is centred where a usual pair of rows is neither alike nor unrelated."""
    axes = []
    for prefix, part in isolated_parts(kernel).items():
        for name, value in part.get_params().items():
            if name not in _WIDTHS or not (is_number(value) or isinstance(value, str | tuple)):
                continue
            plan = Plan(part._resolve(many, None)._lower(()))
            if not plan.primitives or not isinstance(measure := plan.primitives[0].measure, Metric):
                continue
            primitive, power = plan.primitives[0], _WIDTHS[name]
            values = bind(Plan(primitive()), Points(few)).block()
            values = values if measure.is_distance else values.diagonal()
            usual = float(np.median(values[values > 0])) if (values > 0).any() else 1.0
            # A value for each column is part of the distance already.
            centre = np.multiply(value if isinstance(value, tuple) else 1.0, usual**power)
            axes.append(Axis(prefix + name, "width", centre, -power))
    return axes


def _weight_axes(kernel: Kernel, few: Table) -> list[Axis]:
    """Each weight is centred where its term varies as much as the first. The cost scales that."""
    names, terms = list(term_weights(kernel)), named_terms(kernel)
    used = kernel.with_params(**{f"{name}__weight": 1.0 for name in names})
    variances = {name: _variance(term, few) for name, term in named_terms(used).items()}
    varying = [name for name in names if variances[name]]
    first = next((name for name in varying if term_weights(kernel)[name]), None)
    size = 1.0 if first is None else _variance(terms[first], few)
    return [Axis(f"{n}__weight", "other", size / variances[n], 1.5) for n in varying if n != first]


def _variance(kernel: Kernel, rows: Table) -> float:
    """The rows' variance in feature space, or 0 if rounding hides it."""
    ones: Floats = np.ones(len(rows))
    centred = CentredGram(bind_kernel(kernel, rows).recentred(ones).gram(), ones)
    variance = float(centred.diagonal().mean())
    return variance if variance > 100 * centred.rounding().mean() else 0.0
