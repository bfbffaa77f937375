"""What Newton's method needs of the functions that it searches among."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.solvers.linalg.dense import ratio
from kernelkit.solvers.logistic.loss import LossAt
from kernelkit.solvers.solution import Solution


class Function(NamedTuple):
    """f = Φv + Kc, with a column for each output. The first feature in Φ is 1, for the intercept.

    Attributes
    ----------
    outputs : f on the training rows
    weights : v
    coefficients, kernel_outputs : c and Kc; they have no rows if there is no K
    multipliers : the coefficients of the penalty on v, as in `dual_equations.py`
    """

    outputs: Floats
    weights: Floats
    coefficients: Floats
    kernel_outputs: Floats
    multipliers: Floats

    @classmethod
    def of_features(cls, outputs: Floats, weights: Floats) -> Function:
        """Φv alone."""
        nothing = outputs[:0]
        return cls(outputs, weights, nothing, nothing, nothing)

    def moved(self, step: Function, length: float) -> Function:
        """This function plus a multiple of another."""
        return Function(*(own + length * other for own, other in zip(self, step, strict=True)))

    def dot(self, other: Function) -> float:
        """The inner product in feature space, where the intercept has no part."""
        explicit = np.vdot(self.weights[1:], other.weights[1:])
        return float(explicit + np.vdot(self.coefficients, other.kernel_outputs))


class NewtonStep(NamedTuple):
    """A step, solved inexactly.

    Attributes
    ----------
    decrement : how fast the objective falls along it: the square of Newton's decrement
    shortfall : about the most by which that is below the exact step's
    """

    change: Function
    decrement: float
    shortfall: float


class Space(Protocol):
    """A way to hold functions, and to solve for a Newton step among them."""

    def constant(self, intercepts: Floats) -> Function:
        """The function that has these outputs everywhere."""

    def size(self, weights: Floats) -> float:
        """The weighted trace of K, which bounds the condition of a step's equations."""

    def newton_step(self, function: Function, loss: LossAt) -> NewtonStep:
        """The step from a function, where the loss is as given."""

    def noise(self, function: Function) -> float:
        """About how far rounding moves the function's outputs."""

    def imbalance(self, function: Function, loss: LossAt) -> float:
        """As the function of that name, for those features that are held."""

    def solution(self, function: Function, loss: LossAt) -> Solution:
        """The function as learners take it."""


def decrement(function: Function, change: Function, loss: LossAt) -> float:
    """Minus the slope of ½‖f‖² + loss along a change."""
    return float(np.vdot(loss.residuals, change.outputs)) - function.dot(change)


def imbalance(features: Floats, function: Function, loss: LossAt) -> float:
    """The largest gradient in the weights of a row of `features`, beside the sum of its terms.

    It shows where rounding has hidden a direction from the Hessian, and so from the steps.
    """
    gradients, sizes = features @ loss.residuals, np.abs(features) @ np.abs(loss.residuals)
    gradients[1:] -= function.weights[1:]
    return float(ratio(np.abs(gradients).max(axis=1), sizes.max(axis=1)).max())
