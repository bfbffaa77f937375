"""What ridge regression is asked to fit."""

from typing import Any, NamedTuple

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.solvers.ridge.conjugate_gradients import Stage


class RidgeProblem(NamedTuple):
    """Minimise Σ wᵢ(yᵢ − f(xᵢ) − b)² + α‖f‖², for each column y of `targets`.

    Attributes
    ----------
    gram : the kernel's matrix among the rows
    targets, weights : a row of targets and a weight for each row
    alphas : an α for each target; each of its rows asks for one solution
    intercept : whether to fit b
    stage : a preconditioner that the caller has for the system of `dual.py`, to be tried first
    """

    gram: Gram
    targets: Any
    weights: Any
    alphas: Floats
    intercept: bool = True
    stage: Stage | None = None
