"""The gradient of a plan with respect to the rows on its left: the chain rule, from the formula
through the primitives and the views."""

from collections import defaultdict
from typing import Any

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.table import as_dense
from kernelkit.formula.gradient import value_and_slopes
from kernelkit.gram.bind import bind
from kernelkit.gram.plan import InverseRootDiagonal, Metric, Plan, View
from kernelkit.gram.points import Points
from kernelkit.runtime.threads import spans


def feature_space_distance(
    plan: Plan, points: Points, centres: Points, weights: Floats
) -> tuple[Floats, Floats]:
    """k(z, z) − 2 Σᵢ wᵢ k(z, aᵢ) and its gradient, for each of the dense `points` z.

    That is the squared distance from φ(z) to Σᵢ wᵢ φ(aᵢ), less a constant. `weights` has a row for
    each point.
    """
    gradients = _Gradients(points)
    inputs = [bind(Plan(primitive()), points, centres).block() for primitive in plan.primitives]
    entries, slopes = value_and_slopes(plan.program, inputs)
    for primitive, slope in zip(plan.primitives, slopes, strict=True):
        x, y = points.features(primitive), centres.features(primitive)
        assert isinstance(primitive.measure, Metric)
        gradients.on[primitive.view] += along_metric(primitive.measure, x, y, -2 * weights * slope)
    own = gradients.add_diagonal(plan, np.ones(len(points)))
    return own - 2 * (weights * entries).sum(axis=1), gradients.on_rows()


class _Gradients:
    """Gradients with respect to each view of some points."""

    def __init__(self, points: Points) -> None:
        self.points = points
        self.on: defaultdict[View, Any] = defaultdict(float)

    def add_diagonal(self, plan: Plan, factors: Floats) -> Any:
        """Add the gradient of factors · k(z, z), and return k(z, z)."""
        values, slopes = value_and_slopes(plan.program, plan.diagonal_inputs(self.points))
        for primitive, slope in zip(plan.primitives, slopes, strict=True):
            if primitive.measure in (Metric.PRODUCT, Metric.MINIMUM):
                x = self.points.features(primitive)
                own = 2 * x if primitive.measure is Metric.PRODUCT else np.ones_like(x)
                self.on[primitive.view] += (factors * slope)[:, None] * own
        return values

    def on_rows(self) -> Floats:
        """Carry all gradients back to the rows themselves."""
        self.on[()] += np.zeros_like(self.points.table.values)
        while len(self.on) > 1:
            view = max(self.on, key=_distance_from_rows)
            gradient = self.on.pop(view)
            if isinstance(view[-1], InverseRootDiagonal):
                root = self.points.view(view).values[:, 0]
                self.add_diagonal(view[-1].plan, -0.5 * root**3 * gradient[:, 0])
            else:
                self.on[view[:-1]] += view[-1].pullback(self.points.view(view[:-1]), gradient)
        return self.on[()]  # type: ignore[no-any-return]


def _distance_from_rows(view: View) -> tuple[int, int]:
    """Orders views so that each comes after all that it is computed from."""
    nested = view and isinstance(view[-1], InverseRootDiagonal)
    return len(view[-1].plan.program.steps) if nested else 0, len(view)


def along_metric(metric: Metric, x: Floats, y: Any, factors: Floats) -> Any:
    """Σᵢ factors[:, i] · ∂metric(x, yᵢ)/∂x."""
    if metric is Metric.PRODUCT:
        return factors @ y
    if metric is Metric.SQUARED_DISTANCE:
        return 2 * (factors.sum(axis=1, keepdims=True) * x - factors @ y)
    y, gradient = as_dense(y), np.empty_like(x)
    for span in spans(len(x), 2**18 // y.size):
        difference = x[span, None] - y
        if metric is Metric.CHI2:
            total = x[span, None] + y
            ratio = np.divide(difference, total, out=np.ones_like(total), where=total > 0)
            slopes = ratio * (2 - ratio)
        else:
            slopes = np.sign(difference)
            slopes = slopes if metric is Metric.MANHATTAN else (1 - slopes) / 2
        gradient[span] = np.einsum("ij,ijk->ik", factors[span], slopes)
    return gradient
