"""Learning a kernel in a fixed, short time: Adam (Kingma and Ba, 2015) on small batches of rows.

It lowers minus the log-posterior of the kernel's parameters. Unlike `learn_kernel`, it sees new
rows at each step, so it suits a kernel with hundreds of parameters, and a likelihood whose
observations change on the way.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.gram.plan import Metric, Plan
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.kernels.parameters import continuous_parameters, isolated_parts
from kernelkit.learning.coordinates import Coordinates, plain
from kernelkit.learning.derivative import Derivative
from kernelkit.learning.objective import for_each
from kernelkit.learning.observations import draw_batches
from kernelkit.runtime.progress import Report
from kernelkit.solvers.likelihood.process import Process
from kernelkit.tables.kernel import significant
from kernelkit.tables.likelihoods import Normal
from kernelkit.tuning import (
    TABLE_BATCH_ROWS,
    TABLE_LEAST_NOISE,
    TABLE_MIXING_DEVIATION,
    TABLE_MIXING_FULL_ROWS,
    TABLE_MOMENTS,
    TABLE_SCALE_DEVIATION,
    TABLE_SQUARED_SHARE,
    TABLE_STEP,
    TABLE_STEPS_A_DRAW,
    TABLE_WEIGHT_DEVIATION,
)


class Learned(NamedTuple):
    """A kernel, and the noise of each row beside it.

    `used_up` estimates how many values the parameters have fitted (MacKay, 1992). The rows that
    are left out afterwards look better than new ones, by about that many.
    """

    kernel: Kernel
    noise: Floats
    used_up: float

    @property
    def optimism(self) -> float:
        """The factor by which errors are larger on new rows than on those that are left out."""
        return 1 + self.used_up / len(self.noise)


def descend(
    kernel: Kernel, table: Table, observed: Normal, steps: int, rng: Any, report: Report
) -> Learned:
    """Learn a resolved kernel of a variance near 1. `observed` is updated on the way."""
    problem = _Problem(kernel, table, observed)
    deviations = problem.deviations()
    point, mean, square = np.zeros((3, len(deviations)))
    lengths = TABLE_STEP * deviations
    keep_mean, keep_square = TABLE_MOMENTS
    batches: list[Indices] = []
    for step in range(1, steps + 1):
        if not batches:
            current = problem.kernel_at(point)
            batches = draw_batches(current, table, TABLE_BATCH_ROWS, 2 * TABLE_STEPS_A_DRAW, rng)
        pair = [batches.pop(0)]
        if batches:
            pair.append(batches.pop())
        gradient = problem.gradient(point, pair) + point / deviations**2
        mean += (1 - keep_mean) * (gradient - mean)
        square += (1 - keep_square) * (gradient**2 - square)
        size = np.sqrt(square / (1 - keep_square**step)) + 1e-8
        slowing = min(1.0, 2 * (1 - (step - 1) / steps))
        point -= slowing * lengths * mean / (1 - keep_mean**step) / size
        report(step / steps)
    used_up = float(np.minimum(1.0, np.square(point / deviations)).sum())
    return Learned(problem.rounded_kernel_at(point), problem.noise_at(point), used_up)


class _Problem:
    """A point has the kernel's coordinates, a level for each vector of scales, and the noise."""

    def __init__(self, kernel: Kernel, table: Table, observed: Normal) -> None:
        self.table, self.observed = table, observed
        sample = table.take(np.arange(min(len(table), TABLE_BATCH_ROWS)))
        self.coordinates = Coordinates(kernel, _free_names(kernel), sample)
        axes = self.coordinates.axes.items()
        self.scales = {name: axis.place for name, axis in axes if axis.role == "column_scales"}

    def deviations(self) -> Floats:
        """Those of the normal prior about the start."""
        deviations = np.full(self.coordinates.size + len(self.scales) + 1, TABLE_WEIGHT_DEVIATION)
        for level, (name, place) in enumerate(self.scales.items(), self.coordinates.size):
            share = 1.0 if _adds_distances(self.coordinates.kernel, name) else TABLE_SQUARED_SHARE
            deviations[place] = share * TABLE_SCALE_DEVIATION
            deviations[level] *= share
        trust = min(1.0, len(self.table) / TABLE_MIXING_FULL_ROWS)
        for name, axis in self.coordinates.axes.items():
            if name.endswith("mixing"):  # each mixed column moves as far, however many there are
                order = math.isqrt(axis.start.size)
                deviations[axis.place] = trust * TABLE_MIXING_DEVIATION / order**0.5 / axis.unit
        return deviations

    def kernel_at(self, point: Floats) -> Kernel:
        return self.coordinates.kernel_at(self._coordinates_at(point))

    def rounded_kernel_at(self, point: Floats) -> Kernel:
        """Weights and scales keep three digits. A period, say, needs all of its own."""
        kernel = self.kernel_at(point)
        rounded = {
            name: plain(significant(value))
            for name, (value, role) in continuous_parameters(kernel).items()
            if role in ("weight", "column_scales")
        }
        return kernel.with_params(**rounded)

    def noise_at(self, point: Floats) -> Floats:
        return self.observed.noise * (math.exp(point[-1]) + TABLE_LEAST_NOISE)

    def gradient(self, point: Floats, batches: list[Indices]) -> Floats:
        """An estimate from some batches of the gradient of minus the log-likelihood of all rows."""
        x = self._coordinates_at(point)
        kernel, noise = self.coordinates.kernel_at(x), self.noise_at(point)
        derivative = Derivative(kernel, self.coordinates.axes)
        targets = self.observed.targets

        def on_batch(rows: Indices) -> tuple[Floats, Floats, Floats]:
            batch = self.table.take(rows)
            process = process_on(kernel, batch, targets[rows], noise[rows])
            slopes = process.slopes()
            found = self.coordinates.gradient(x, derivative.weighted_sum(batch, slopes.triangle))
            along_noise = math.exp(point[-1]) * slopes.noise @ self.observed.noise[rows]
            levels = [found[place].sum() for place in self.scales.values()]
            gradient = np.concatenate([found, levels, [along_noise * self.observed.learns_noise]])
            means = targets[rows] - process.solved / slopes.precision[:, None]
            return gradient, means, (1 / slopes.precision - noise[rows]).clip(min=0)

        total = np.zeros(len(point))
        for rows, result in zip(batches, for_each(kernel, on_batch, batches), strict=True):
            total += result[0]
            self.observed.update(rows, *result[1:])
        return total * (len(self.table) / sum(map(len, batches)))

    def _coordinates_at(self, point: Floats) -> Floats:
        x = point[: self.coordinates.size].copy()
        for place, level in zip(
            self.scales.values(), point[self.coordinates.size : -1], strict=True
        ):
            x[place] += level
        return x


def process_on(kernel: Kernel, table: Table, targets: Floats, noise: Floats) -> Process:
    """The Gaussian process with a free mean on some rows."""
    matrix = np.ascontiguousarray(bind_kernel(kernel, table).gram().block())
    return Process(matrix, targets, noise, free_mean=True)


def _free_names(kernel: Kernel) -> list[str]:
    """A width beside scales adds nothing to them, and a shape too little for its time."""
    parameters = continuous_parameters(kernel)
    return [
        name
        for name, (_, role) in parameters.items()
        if role not in ("width", "inverse_width", "shape")
        or name.removesuffix(name.rpartition("__")[2]) + "scales" not in parameters
    ]


def _adds_distances(kernel: Kernel, name: str) -> bool:
    """Whether the scales of this name multiply absolute differences, and so are not squared."""
    part = isolated_parts(kernel).get(name.removesuffix("scales"), kernel)
    return any(each.measure is Metric.MANHATTAN for each in Plan(part._lower(())).primitives)
