"""Minus the log-likelihood of some batches of rows, as a function of a kernel's coordinates."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.learning.coordinates import Coordinates
from kernelkit.learning.derivative import Derivative
from kernelkit.learning.observations import Observations
from kernelkit.runtime.threads import run_all
from kernelkit.solvers.likelihood.process import Process
from kernelkit.solvers.likelihood.quasi_newton import Evaluation
from kernelkit.tuning import LEARNING_SIGNAL_PRICE, LEARNING_WIDER_PRIOR

T = TypeVar("T")
R = TypeVar("R")


class Fit(NamedTuple):
    """The processes on the batches, whose covariance is variance · (kernel + noise / weight)."""

    kernel: Kernel
    noise: float
    variance: float
    processes: list[Process]
    value: float


@attrs.frozen(eq=False)
class Model:
    """A family of Gaussian processes. Its last coordinate is the noise's, if that is learned.

    Attributes
    ----------
    noise : its value at the start
    free_variance : whether the factor on the whole covariance is set to its best value, or is 1
    scales_freely : whether kernel and noise may both be multiplied by any factor
    floor : the least noise, as a share of the kernel's variance
    """

    coordinates: Coordinates
    noise: float
    learns_noise: bool
    free_variance: bool
    scales_freely: bool
    free_mean: bool
    floor: float

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.coordinates.size + self.learns_noise

    def noise_at(self, x: Floats) -> float:
        """The noise at a point."""
        return float(self.noise * np.exp(x[-1])) if self.learns_noise else self.noise

    def fit(self, x: Floats, batches: Sequence[Observations]) -> Fit:
        """Factor each batch's matrix at a point. The batches count as independent."""
        kernel = self.coordinates.kernel_at(x)
        noise = self.noise_at(x)

        def process(batch: Observations) -> Process:
            matrix = matrix_of(kernel, batch, self.free_mean)
            noises = noise / batch.weights
            return Process(
                matrix, batch.targets, noises, self.free_mean, self.floor, LEARNING_SIGNAL_PRICE
            )

        processes = for_each(kernel, process, batches)
        repeats, scatter = _repeats_and_scatter(batches, noise)
        variance = 1.0
        squares = sum(each.squares for each in processes) + scatter
        if self.free_variance and squares > 0:  # constant targets say nothing of it
            variance = squares / (sum(each.count for each in processes) + repeats)
        value = sum(each.value(variance) for each in processes)
        if repeats:
            value += (repeats * np.log(2 * np.pi * variance * noise) + scatter / variance) / 2
        return Fit(kernel, noise, variance, processes, value)

    def gradient(self, x: Floats, batches: Sequence[Observations], fit: Fit) -> Floats:
        """The gradient of `fit.value`."""
        derivative = Derivative(fit.kernel, self.coordinates.axes)

        def own_gradient(pair: tuple[Observations, Process]) -> Floats:
            batch, process = pair
            slopes = process.slopes(fit.variance)
            found = derivative.weighted_sum(batch.table, slopes.triangle)
            along_noise = fit.noise * slopes.noise @ (1 / batch.weights)
            return np.append(self.coordinates.gradient(x, found), along_noise)

        pairs = list(zip(batches, fit.processes, strict=True))
        gradient: Floats = np.sum(for_each(fit.kernel, own_gradient, pairs), axis=0)
        repeats, scatter = _repeats_and_scatter(batches, fit.noise)
        gradient[-1] += (repeats - scatter / fit.variance) / 2
        return gradient[: self.size]

    def prior_precisions(self, deviation: float | None) -> Floats:
        """Those of a normal prior about the start, with this deviation for widths and scales."""
        if deviation is None:
            return np.zeros(self.size)
        deviations = np.full(self.size, deviation * LEARNING_WIDER_PRIOR)
        for axis in self.coordinates.axes.values():
            if axis.role not in ("weight", "period", "offset"):
                deviations[axis.place] = deviation
        precisions: Floats = deviations**-2
        return precisions


@attrs.define(eq=False)
class Objective:
    """Minus the log-posterior for each row, which keeps its curvature as the batches grow.

    `best` holds the lowest point so far, without its processes.
    """

    model: Model
    batches: Sequence[Observations]
    precisions: Floats
    best: Fit | None = None
    least: float = np.inf

    @property
    def rows(self) -> int:
        """The number of rows in all batches."""
        return sum(batch.size for batch in self.batches)

    def __call__(self, x: Floats) -> Evaluation:
        try:
            fit = self.model.fit(x, self.batches)
        except ValueError:  # a parameter is out of range, or the matrix has no factor
            return Evaluation(np.inf, lambda: np.zeros(len(x)))
        value = (fit.value + self.precisions @ np.square(x) / 2) / self.rows

        def gradient() -> Floats:
            total: Floats = self.model.gradient(x, self.batches, fit) + self.precisions * x
            return total / self.rows

        if value < self.least:
            added = np.mean([each.added_noise for each in fit.processes])
            weight = self.batches[0].usual_weight if self.model.learns_noise else 0.0
            self.best = fit._replace(noise=float(fit.noise + added * weight), processes=[])
            self.least = value
        return Evaluation(value if np.isfinite(value) else np.inf, gradient)


def matrix_of(kernel: Kernel, batch: Observations, free_mean: bool) -> Floats:
    """A batch's Gram matrix, or beside a free mean an equivalent that loses less to rounding."""
    bound = bind_kernel(kernel, batch.table)
    matrix = (bound.recentred(batch.weights) if free_mean else bound).gram().block()
    return np.ascontiguousarray(matrix)


def for_each(kernel: Kernel, function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """As `run_all`, but a user's function is called from one thread only."""
    return list(map(function, tasks)) if kernel._runs_user_code else run_all(function, tasks)


def _repeats_and_scatter(batches: Sequence[Observations], noise: float) -> tuple[float, float]:
    """What repeated rows add to the count of values, and to the squares."""
    repeats = sum(batch.repeats.sum() * batch.targets.shape[1] for batch in batches)
    if not (repeats and noise):
        return 0.0, 0.0
    return repeats, sum(batch.scatter.sum() for batch in batches) / noise
